"""Hourly output of 300 solar farms, for each member, from radiation that is accumulated over steps of 6 hours.

The sky's clearness is taken to be constant within a step, so each hour gets its share by the height of the sun.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from pvlib.solarposition import spa_python

from bench.common import Array
from bench.jobs import Job, Request
from bench.race import Tolerance
from bench.studies import TEN_TIMES, Farms, gather, interp, on_xarray, some_farms
from bench.weather import SOLAR

STEP = SOLAR.leads.step
HOUR_ANGLE = np.pi / 12


def solar_request(farms: Farms) -> Request:
    return {
        "variables": {"overhead": "min(ssrd / max(cos_zenith(), 0.01), 1200)"},
        "units": {"ssrd": "W m-2"},
        "points": {"lat": farms.points[:, 0], "lon": farms.points[:, 1], "mw": farms.megawatts},
        "then": {"variables": {"output": "point.mw / 1000 * overhead * cos_zenith()"}, "step": "1h"},
    }


def hourly_cos_zenith(points: Array) -> Array:
    """Means by hour and point. pvlib places the sun once for each hour, which is far quicker than for each site."""
    middles = pd.date_range(SOLAR.first_run, periods=SOLAR.leads[-1], freq="h", tz="UTC") + pd.Timedelta("30min")
    sun = spa_python(middles, 90, 0)
    declination = np.radians(sun.elevation.to_numpy())[:, None]
    greenwich = (middles.hour.to_numpy() + sun.equation_of_time.to_numpy() / 60 - 12) * HOUR_ANGLE
    lat, lon = np.radians(points.T)
    a, b = np.sin(lat) * np.sin(declination), np.cos(lat) * np.cos(declination)
    sunset, start = np.arccos(np.clip(-a / b, -1, 1)), (greenwich[:, None] + lon + np.pi) % (2 * np.pi) - np.pi
    first, last = np.clip(start, -sunset, sunset), np.clip(start + HOUR_ANGLE, -sunset, sunset)
    return np.asarray((a * (last - first) + b * (np.sin(last) - np.sin(first))) / HOUR_ANGLE, np.float32)


def solar_with(at_points: Callable[[xr.DataArray, Array], Array], forecast: xr.Dataset, farms: Farms) -> Array:
    sun = hourly_cos_zenith(farms.points).reshape(-1, STEP, len(farms.points))
    flux = np.diff(at_points(forecast.ssrd, farms.points), axis=1) / np.float32(STEP * 3600)
    overhead = np.minimum(flux / np.maximum(sun.mean(axis=1), 0.01), 1200)
    output: Array = overhead[:, :, None] * (sun * (farms.megawatts / 1000).astype(np.float32))
    return output.reshape(SOLAR.members, -1, len(farms.points))


SOLAR_OUTPUT = Job(
    "solar",
    (SOLAR,),
    some_farms,
    solar_request,
    on_xarray(
        partial(solar_with, lambda data, points: interp(data, points).transpose("member", "lead", "point").values),
        partial(solar_with, gather),
        ("map", "series"),
    ),
    TEN_TIMES,
    # In MW, of up to 200. The two place the sun a hundredth of a degree apart.
    Tolerance(each=0.1, mean=0.003),
)
