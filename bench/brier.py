"""The Brier score of frost by area and month, of an archive of 200 runs against an hourly analysis."""

import numpy as np
import shapely
import xarray as xr

from bench.common import Array, on_all_cores
from bench.jobs import Job, Request
from bench.race import Tolerance
from bench.studies import HOUR, RUNS, TEN_TIMES, on_xarray
from bench.weather import ARCHIVE, EUROPE, SPACING, Forecast

HOURS = ARCHIVE.hours_between_runs * (ARCHIVE.runs - 1) + len(ARCHIVE.leads)
HOURLY = Forecast("hourly", EUROPE, runs=HOURS, hours_between_runs=1, ingest_flags=("--analysis",))
FROST = 273.149
# Twenty-four squares of whole cells.
SIDE, ROWS, COLS = 40, 4, 6


def request(_: None) -> Request:
    north, west, side = EUROPE.north + SPACING / 2, EUROPE.west - SPACING / 2, SIDE * SPACING
    corners = [(west + col * side, north - row * side) for row in range(ROWS) for col in range(COLS)]
    areas = [shapely.box(x, y - side, x + side, y).wkt for x, y in corners]
    verify = {"against": HOURLY.name, "scores": [f"brier<{FROST}"], "by": ["area", "month"]}
    return {"variables": "t2m", "run": "all", "areas": areas, "reduce": "none", "verify": verify}


def with_xarray(archive: xr.Dataset, analysis: xr.Dataset, _: None) -> Array:
    cells = {"lat": slice(ROWS * SIDE), "lon": slice(COLS * SIDE)}
    valid = archive.run + archive.lead * HOUR
    truth = (analysis.t2m.isel(cells).isel(lead=0, drop=True) < FROST).rename(run="time").sel(time=valid)
    wrong = (archive.t2m.isel(cells) < FROST) != truth
    by_month = wrong.groupby(valid.dt.month).mean(("run", "lead"))
    weights = np.cos(np.radians(by_month.lat)) * xr.ones_like(by_month.lon)
    sums = [part.coarsen(lat=SIDE, lon=SIDE).reduce(np.sum) for part in (by_month * weights, weights)]
    return np.asarray((sums[0] / sums[1]).transpose("month", "lat", "lon")).reshape(-1, ROWS * COLS)


def by_hand(archive: xr.Dataset, analysis: xr.Dataset, _: None) -> Array:
    cells = slice(ROWS * SIDE), slice(COLS * SIDE)
    truth = analysis.t2m.variable[:, 0, *cells].values < FROST
    weights = np.cos(np.radians(EUROPE.lats[cells[0]])).reshape(ROWS, SIDE)

    def score(run: int) -> Array:
        first = run * ARCHIVE.hours_between_runs
        wrong = (archive.t2m.variable[run, :, *cells].values < FROST) != truth[first : first + len(ARCHIVE.leads)]
        counts = wrong.view(np.uint8).reshape(-1, ROWS, SIDE, COLS, SIDE).sum(axis=-1, dtype=np.uint8)
        shares: Array = np.einsum("trsc,rs->trc", counts, weights / weights.sum(axis=1, keepdims=True) / SIDE)
        return shares

    scores = np.array(on_all_cores(score, range(ARCHIVE.runs))).reshape(-1, ROWS * COLS)
    months = (RUNS[:, None] + np.array(ARCHIVE.leads) * HOUR).astype("datetime64[M]").ravel()
    return np.array([scores[months == month].mean(axis=0) for month in np.unique(months)])


BRIER = Job(
    "brier",
    (ARCHIVE, HOURLY),
    lambda _: [None],
    request,
    on_xarray(with_xarray, by_hand, ("map",)),
    TEN_TIMES,
    Tolerance(1e-6),
    compared=lambda score_and_count: score_and_count[0],
)
