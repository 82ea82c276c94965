"""Two analyses in space: temperature on pressure levels from a model's own levels, and the chance of rain nearby."""

from collections.abc import Collection
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import eccodes
import numpy as np
import scipy.ndimage
import xarray as xr
from earthkit.meteo.vertical.array import hybrid_level_parameters, interpolate_hybrid_to_pressure_levels

from bench import grib
from bench.common import Array, cached, on_all_cores
from bench.jobs import Job, Request
from bench.peers import LZ4
from bench.programs import Programs
from bench.race import Contender, Tolerance
from bench.report import XARRAY, tuned
from bench.studies import TEN_TIMES, on_xarray
from bench.weather import EUROPE, GLOBE, REGIONAL, SPACING, Forecast, Weather, shifted

# Temperature at 10 pressures, from the 137 hybrid levels of a global run.

LEVELS, PRESSURES = 137, [1000, 925, 850, 700, 500, 400, 300, 250, 200, 100]
HALF_A, HALF_B = hybrid_level_parameters(LEVELS)
A, B = ((half[1:] + half[:-1]) / 2 for half in (HALF_A, HALF_B))


def write_model_levels(weather: Weather, forecast: Forecast, folder: Path) -> None:
    """Where the field is colder than its latitude, the ground is high. The air cools upwards, to a tropopause."""

    def write_lead(lead: int) -> None:
        surface = 101_325 * np.exp(np.clip(weather.anomaly, -25, 0) / 40) + 60 * shifted(weather.anomaly, GLOBE, lead)
        message = grib.template(forecast, "t2m", 0)

        def encode(values: Array, bits: int, **keys: object) -> bytes:
            for key, value in (keys | {"step": lead, "bitsPerValue": bits}).items():
                eccodes.codes_set(message, key, value)
            eccodes.codes_set_values(message, values.ravel())
            return bytes(eccodes.codes_get_message(message))

        grib.file_of(folder, "sp", lead).write_bytes(encode(surface, 16, typeOfLevel="surface", paramId=134))
        eccodes.codes_set(message, "PVPresent", 1)
        eccodes.codes_set_array(message, "pv", np.concatenate([HALF_A, HALF_B]))
        with grib.file_of(folder, "t", lead).open("wb") as stream:
            for level, (a, b) in enumerate(zip(A, B, strict=True), 1):
                air = np.maximum(weather.field * (a / surface + b) ** 0.19, 215)
                air += 0.2 * shifted(weather.anomaly, GLOBE, 3 * level + lead)
                stream.write(encode(air, grib.BITS, paramId=130, typeOfLevel="hybrid", level=level))
        eccodes.codes_release(message)

    on_all_cores(write_lead, forecast.leads)


MODEL_LEVELS = Forecast("model_levels", GLOBE, ("t", "sp"), leads=range(0, 12, 6), write=write_model_levels)


def write_zarr(source: Path, folder: Path) -> None:
    """A chunk is one field. Chunks that hold whole columns were no quicker for these peers."""

    def read(variable: str, lead: int) -> Array:
        fields = []
        with grib.file_of(source, variable, lead).open("rb") as stream:
            while (message := eccodes.codes_grib_new_from_file(stream)) is not None:
                fields.append(eccodes.codes_get_array(message, "values", np.float32).reshape(GLOBE.rows, GLOBE.cols))
                eccodes.codes_release(message)
        return np.array(fields)

    t, sp = (np.array(on_all_cores(partial(read, name), MODEL_LEVELS.leads)) for name in MODEL_LEVELS.variables)
    run = xr.Dataset({"t": (("lead", "level", "lat", "lon"), t), "sp": (("lead", "lat", "lon"), sp[:, 0])})
    encoding = {
        name: {
            "chunks": (*[1] * (run[name].ndim - 2), GLOBE.rows, GLOBE.cols),
            "compressors": [LZ4],
            "_FillValue": None,
        }
        for name in MODEL_LEVELS.variables
    }
    run.to_zarr(folder, encoding=encoding, consolidated=False)


def levels_request(lead: int) -> Request:
    return {"variables": "t", "lead": MODEL_LEVELS.leads[lead], "vertical": "pressure", "level": PRESSURES}


def levels(run: xr.Dataset, lead: int) -> Array:
    """earthkit-meteo does this several times as quickly as MetPy. On bands of rows it needs less time and memory."""
    t, sp = run.t[lead].values, run.sp[lead].values

    def band(rows: slice) -> Array:
        wanted = 100.0 * np.array(PRESSURES)
        found: Array = interpolate_hybrid_to_pressure_levels(t[:, rows], wanted, sp[rows], HALF_A, HALF_B, "ifs", "log")
        # It also fills what lies up to 1 Pa below the lowest level, which the others leave missing.
        return np.where(wanted[:, None, None] <= A[-1] + B[-1] * sp[rows], found, np.nan)

    whole: Array = np.concatenate(on_all_cores(band, [slice(r, r + 8) for r in range(0, GLOBE.rows, 8)]), axis=1)
    return np.nan_to_num(whole)


def levels_by_hand(run: xr.Dataset, lead: int) -> Array:
    """A level's pressure grows with the surface's, so one search of that finds the level. Only those found are read."""
    sp = run.sp.variable[lead].values.ravel()
    a, b, cells = A.astype(np.float32), B.astype(np.float32), np.arange(sp.size)

    def at(hectopascals: int) -> Array:
        target = np.float32(100 * hectopascals)
        with np.errstate(divide="ignore"):
            reaches = np.where(B > 0, (target - A) / B, np.where(target >= A, np.inf, -np.inf))
        above = (LEVELS - 1 - np.searchsorted(reaches[::-1], sp)).clip(0, LEVELS - 2)
        first = int(above.min())
        t = run.t.variable[lead, first : int(above.max()) + 2].values.ravel()
        upper, lower = a[above] + b[above] * sp, a[above + 1] + b[above + 1] * sp
        place = (above - first) * sp.size + cells
        top = t[place]
        found = top + np.log(target / upper) / np.log(lower / upper) * (t[place + sp.size] - top)
        return np.where(target <= lower, found, 0).reshape(GLOBE.rows, GLOBE.cols)

    # The low levels take longest, so each thread gets some of them.
    order = [*PRESSURES[::2], *PRESSURES[1::2]]
    found = dict(zip(order, on_all_cores(at, order), strict=True))
    return np.array([found[pressure] for pressure in PRESSURES])


def levels_rivals(_: Job, programs: Programs, peers: Collection[str]) -> list[Contender]:
    if "xarray" not in peers:
        return []
    workspace = programs.workspace
    folder = workspace.folder / "peers" / MODEL_LEVELS.name / "xarray-map"
    cached(folder, partial(write_zarr, workspace.grib(MODEL_LEVELS)))
    run = xr.open_dataset(folder, engine="zarr", cache=False, consolidated=False)
    return [
        Contender(XARRAY, "map chunks, earthkit-meteo", partial(levels, run)),
        Contender(tuned(XARRAY), "map chunks, numpy", partial(levels_by_hand, run)),
    ]


# The chance of more than 10 mm in 24 h within 25 km, for every day that ends at a lead.

KILOMETRES, STEPS_A_DAY = 25, 24 // REGIONAL.leads.step


def chance_request(_: None) -> Request:
    day = {"variables": "tp", "units": "mm", "period": "24h", "lead": slice("24h", None)}
    return day | {"neighbourhood": f"{KILOMETRES}km:max", "ensemble": "p>10"}


@cache
def bands() -> list[tuple[slice, int]]:
    """Rows, and how many columns 25 km reach in them. The next row is 28 km away, so only its own counts."""
    half_angle = np.arcsin(np.sin(KILOMETRES / 6371 / 2) / np.cos(np.radians(EUROPE.lats)))
    reach = (2 * np.degrees(half_angle) / SPACING).astype(int)
    groups = [list(rows) for _, rows in groupby(range(EUROPE.rows), lambda row: reach[row])]
    return [(slice(rows[0], rows[-1] + 1), int(reach[rows[0]])) for rows in groups]


def chance(forecast: xr.Dataset, _: None) -> Array:
    total = forecast.tp.load()
    wet = (total - total.shift(lead=STEPS_A_DAY)).isel(lead=slice(STEPS_A_DAY, None)) > 0.01
    nearby = [
        xr.apply_ufunc(partial(scipy.ndimage.maximum_filter1d, size=2 * reach + 1), wet.isel(lat=rows))
        for rows, reach in bands()
    ]
    return np.asarray(xr.concat(nearby, "lat").mean("member"))


def chance_by_hand(forecast: xr.Dataset, _: None) -> Array:
    totals = on_all_cores(lambda lead: forecast.tp.variable[:, lead].values, range(forecast.sizes["lead"]))

    def day(end: int) -> Array:
        wet = totals[end] - totals[end - STEPS_A_DAY] > 0.01
        nearby = wet.copy()
        for rows, reach in bands():
            for step in range(1, reach + 1):
                nearby[:, rows, step:] |= wet[:, rows, :-step]
                nearby[:, rows, :-step] |= wet[:, rows, step:]
        counts: Array = nearby.view(np.uint8).sum(axis=0, dtype=np.uint8)
        return counts / np.float32(REGIONAL.members)

    return np.array(on_all_cores(day, range(STEPS_A_DAY, len(totals))))


SPACE = (
    Job(
        "levels",
        (MODEL_LEVELS,),
        lambda _: range(len(MODEL_LEVELS.leads)),
        levels_request,
        levels_rivals,
        TEN_TIMES,
        Tolerance(2e-3),
        compared=partial(np.nan_to_num, copy=True),
    ),
    Job(
        "nearby",
        (REGIONAL,),
        lambda _: [None],
        chance_request,
        on_xarray(chance, chance_by_hand, ("map",)),
        TEN_TIMES,
        # Rounding may put a member that lies on the threshold on either side of it.
        Tolerance(each=2.01 / REGIONAL.members, mean=1e-5),
    ),
)
