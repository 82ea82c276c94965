"""Four whole analyses, each one request to Isotach, against xarray on Zarr.

Each is written twice for xarray: with its own operations, and tuned by hand with numpy and threads.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import scoringrules
import shapely
import xarray as xr

from bench.common import Array, on_all_cores
from bench.jobs import ROUNDING, Job, Request, Rivals
from bench.programs import Programs
from bench.race import Contender, Tolerance
from bench.report import XARRAY, Target, tuned
from bench.weather import ANALYSIS, ARCHIVE, EUROPE, PUBLISHED_AFTER_HOURS, REGIONAL, SPACING

Way = Callable[..., Array]
HOUR = np.timedelta64(1, "h")
TEN_TIMES = (Target(XARRAY, ahead=10, ahead_of_tuned=1),)


def on_xarray(plain: Way, by_hand: Way, shapes: tuple[str, ...]) -> Rivals:
    """Both ways, on the shapes of chunk that can suit them. A way takes the job's datasets, then a case."""

    def rivals(job: Job, programs: Programs, peers: Collection[str]) -> list[Contender]:
        found = []
        for shape in shapes if "xarray" in peers else ():
            datasets = [programs.workspace.dataset(forecast, shape) for forecast in job.forecasts]
            if shape == "map":  # interp reads the box around all points, which takes ten times as long from series
                found.append(Contender(XARRAY, f"{shape} chunks", partial(plain, *datasets)))
            found.append(Contender(tuned(XARRAY), f"{shape} chunks, numpy", partial(by_hand, *datasets)))
        return found

    return rivals


def interp(data: Any, points: Array) -> Any:
    return data.interp(lat=("point", points[:, 0]), lon=("point", points[:, 1]))


def gather(data: xr.DataArray, points: Array) -> Array:
    """Interpolates chunk by chunk. The result is by member or run, lead and point."""
    stencils = [EUROPE.stencil(lat, lon) for lat, lon in points.tolist()]
    if data.dims[0] == "lat":
        series = on_all_cores(lambda s: s[2].dot(data.variable[s[0], s[1]].values.reshape(4, -1)), stencils)
        return np.array(series).T.reshape(*data.shape[2:], len(points))
    corners = np.array([[rows.start * EUROPE.cols + cols.start] for rows, cols, _ in stencils])
    corners = corners + np.array([0, 1, EUROPE.cols, EUROPE.cols + 1])
    weights = np.array([weights for _, _, weights in stencils])

    def from_chunk(axis: int, position: int) -> Array:
        maps = data.variable.isel({data.dims[axis]: position}).values
        values: Array = np.einsum("fpc,pc->fp", maps.reshape(len(maps), -1).take(corners, axis=1), weights)
        return values

    axis = 1 if data.dims[0] == "member" else 0
    return np.stack(on_all_cores(partial(from_chunk, axis), range(data.shape[axis])), axis=axis)


# A wind portfolio: P10, P50 and P90 of the summed power of 300 farms.

SPEEDS, SHARES = (3, 5, 7, 9, 11, 13, 24, 25), (0, 0.08, 0.27, 0.58, 0.9, 1, 1, 0)
DECILES = [0.1, 0.5, 0.9]


@dataclass(frozen=True)
class Farms:
    points: Array
    megawatts: Array


def some_farms(random: np.random.Generator) -> list[Farms]:
    return [Farms(EUROPE.scatter(random, 300).round(4), random.uniform(10, 200, 300).round(1)) for _ in range(2)]


def portfolio_request(farms: Farms) -> Request:
    return {
        "variables": {"power": f"curve(hypot(u100, v100), {list(SPEEDS)}, {list(SHARES)})"},
        "points": {"lat": farms.points[:, 0], "lon": farms.points[:, 1], "weight": farms.megawatts},
        "reduce": "sum",
        "ensemble": ["q10", "q50", "q90"],
    }


def portfolio(forecast: xr.Dataset, farms: Farms) -> Array:
    wind = interp(forecast[["u100", "v100"]], farms.points)
    share = xr.apply_ufunc(lambda speed: np.interp(speed, SPEEDS, SHARES), np.hypot(wind.u100, wind.v100))
    return np.asarray(share.dot(xr.DataArray(farms.megawatts, dims="point")).quantile(DECILES, "member"))


def portfolio_by_hand(forecast: xr.Dataset, farms: Farms) -> Array:
    speed = np.hypot(gather(forecast.u100, farms.points), gather(forecast.v100, farms.points))
    return np.asarray(np.quantile(np.interp(speed, SPEEDS, SHARES) @ farms.megawatts, DECILES, axis=0))


# The chance of more than 100 mm in 72 h, in 500 catchments.

STEPS_IN_72H = 72 // REGIONAL.leads.step


class Catchments:
    """Irregular polygons, by default 50 to 200 km across. xarray is given their weights ready made."""

    def __init__(self, random: np.random.Generator, count: int = 500, degrees: tuple[float, float] = (0.3, 1)) -> None:
        corners, margin = 40, 2 * degrees[1]
        least, most = np.array([EUROPE.west, EUROPE.lats[-1]]), np.array([EUROPE.lons[-1], EUROPE.north])
        centres = random.uniform(least + margin, most - margin, (count, 2))
        angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
        radii = random.uniform(*degrees, (count, 1)) * random.uniform(0.8, 1.2, (count, corners))
        rings = centres[:, None] + radii[..., None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        shapes = shapely.polygons(rings.round(4))
        self.wkt = shapely.to_wkt(shapes).tolist()

        lons, lats = (axis.ravel() for axis in np.meshgrid(EUROPE.lons, EUROPE.lats))
        cells = shapely.box(lons - SPACING / 2, lats - SPACING / 2, lons + SPACING / 2, lats + SPACING / 2)
        area, cell = shapely.STRtree(cells).query(shapes, "intersects")
        overlaps = shapely.intersection(shapes[area], cells[cell])
        sizes = shapely.area(overlaps) * np.cos(np.radians(shapely.get_y(shapely.centroid(overlaps))))
        shares = (sizes / np.bincount(area, sizes)[area]).astype(np.float32)
        self.sparse = scipy.sparse.csr_array((shares, (area, cell)), shape=(count, len(cells)))
        self.dense = xr.DataArray(self.sparse.toarray().reshape(count, EUROPE.rows, -1), dims=("area", "lat", "lon"))


def flood_request(catchments: Catchments) -> Request:
    return {
        "variables": "tp",
        "units": "mm",
        "areas": catchments.wkt,
        "over": "72h:sum",
        "rolling": True,
        "ensemble": "p>100",
    }


def new_flood_request(catchments: Catchments) -> Request:
    """Adds a speck outside the grid, so that the gateway has neither read nor overlaid these areas before."""
    corner = np.random.default_rng().uniform(0, 1, 2) + np.array([EUROPE.west - 2, 0])
    speck = shapely.box(*corner, *(corner + 0.1))
    first = shapely.MultiPolygon([shapely.from_wkt(catchments.wkt[0]), speck])
    return flood_request(catchments) | {"areas": [first.wkt, *catchments.wkt[1:]]}


def flood(forecast: xr.Dataset, catchments: Catchments) -> Array:
    total = xr.dot(forecast.tp, catchments.dense, optimize=True)
    rain = (total - total.shift(lead=STEPS_IN_72H)).isel(lead=slice(STEPS_IN_72H, None))
    return np.asarray((rain > 0.1).mean("member").transpose("lead", "area"))


def flood_by_hand(forecast: xr.Dataset, catchments: Catchments) -> Array:
    def totals(lead: int) -> Array:
        return np.array([catchments.sparse @ field.ravel() for field in forecast.tp.variable[:, lead].values])

    total = np.array(on_all_cores(totals, range(forecast.sizes["lead"])))
    return np.asarray((total[STEPS_IN_72H:] - total[:-STEPS_IN_72H] > 0.1).mean(axis=1))


# A day-ahead backtest: every hour at 50 sites, as it was forecast by 10:00 the day before, from 200 runs.

RUNS = np.array(ARCHIVE.run_times, "datetime64[h]")
HOURS = np.arange(RUNS[0] + 24 * HOUR, RUNS[-1] + 36 * HOUR)


def backtest_request(points: Array) -> Request:
    hours = slice(HOURS[0].item(), HOURS[-1].item())
    return {"variables": "t2m", "points": points.tolist(), "run": "best", "time": hours, "as_of": "-1d@10:00"}


def known_the_day_before() -> tuple[Array, Array]:
    """Returns the run and the lead of each hour."""
    deadlines = HOURS.astype("datetime64[D]") - 14 * HOUR
    run = np.searchsorted(RUNS + PUBLISHED_AFTER_HOURS * HOUR, deadlines, side="right") - 1
    return run, (HOURS - RUNS[run]) // HOUR


def backtest_with(at_points: Callable[[xr.DataArray, Array], Array], archive: xr.Dataset, points: Array) -> Array:
    run, lead = known_the_day_before()
    needed = archive.t2m.isel(run=slice(run[0], run[-1] + 1, 2), lead=slice(lead.min(), lead.max() + 1))
    return np.asarray(at_points(needed, points)[(run - run[0]) // 2, lead - lead.min()])


backtest = partial(backtest_with, lambda data, points: interp(data, points).transpose("run", "lead", "point").values)
backtest_by_hand = partial(backtest_with, gather)


# CRPS by lead against an analysis, weighted by area.


def crps_request(_: None) -> Request:
    return {"variables": "t2m", "verify": {"against": ANALYSIS.name, "scores": ["crps"]}}


def crps(forecast: xr.Dataset, analysis: xr.Dataset, _: None) -> Array:
    truth = analysis.t2m.isel(lead=0, drop=True).sel(run=RUNS[0] + forecast.lead * HOUR)
    scores = xr.apply_ufunc(scoringrules.crps_ensemble, truth, forecast.t2m, input_core_dims=[[], ["member"]])
    return np.asarray(scores.weighted(np.cos(np.radians(forecast.lat))).mean(("lat", "lon")))


def crps_by_hand(forecast: xr.Dataset, analysis: xr.Dataset, _: None) -> Array:
    members = REGIONAL.members
    by_rank = ((2 * np.arange(members) + 1 - members) / members**2).astype(np.float32)

    def score(lead: int) -> float:
        values, truth = forecast.t2m.variable[:, lead].values, analysis.t2m.variable[lead, 0].values
        by_row = []
        for rows in np.array_split(np.arange(EUROPE.rows), 14):
            band = slice(rows[0], rows[-1] + 1)
            errors = np.ascontiguousarray((values[:, band] - truth[band]).transpose(1, 2, 0))
            errors.sort()
            pairs = np.einsum("rcm,m->r", errors, by_rank)
            by_row.append(np.abs(errors, out=errors).sum(axis=(1, 2)) / members - pairs)
        return float(np.average(np.concatenate(by_row), weights=np.cos(np.radians(EUROPE.lats))) / EUROPE.cols)

    return np.array(on_all_cores(score, range(forecast.sizes["lead"])))


CATCHMENTS = Job(
    "catchments",
    (REGIONAL,),
    lambda random: [Catchments(random) for _ in range(2)],
    flood_request,
    on_xarray(flood, flood_by_hand, ("map",)),
    TEN_TIMES,
    # Rounding may put a member that lies on the threshold on either side of it.
    Tolerance(each=1.01 / REGIONAL.members, mean=1e-5),
    compared=lambda chances: chances[STEPS_IN_72H - len(REGIONAL.leads) :],
)

STUDIES = (
    Job(
        "portfolio",
        (REGIONAL,),
        some_farms,
        portfolio_request,
        on_xarray(portfolio, portfolio_by_hand, ("map", "series")),
        TEN_TIMES,
        Tolerance(0.05),
    ),
    CATCHMENTS,
    replace(CATCHMENTS, name="new-catchments", request=new_flood_request, targets=(Target(XARRAY),)),
    Job(
        "backtest",
        (ARCHIVE,),
        lambda random: [EUROPE.scatter(random, 50).round(4) for _ in range(3)],
        backtest_request,
        on_xarray(backtest, backtest_by_hand, ("map", "series")),
        TEN_TIMES,
        ROUNDING,
    ),
    Job(
        "crps",
        (REGIONAL, ANALYSIS),
        lambda _: [None],
        crps_request,
        on_xarray(crps, crps_by_hand, ("map",)),
        TEN_TIMES,
        Tolerance(1e-4),
        compared=lambda score_and_count: score_and_count[0],
    ),
)
