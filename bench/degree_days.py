"""Deciles of heating degree days in 20 zones, and their change since the run of the day before."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import xarray as xr

from bench.common import Array, on_all_cores
from bench.jobs import Job, Request
from bench.race import Tolerance
from bench.studies import DECILES, TEN_TIMES, Catchments, on_xarray
from bench.weather import FIRST_RUN, REGIONAL

# The peer's copies hold one run of an ensemble each, so the earlier run is a dataset of its own on both sides.
BEFORE = replace(REGIONAL, name="regional_before", variables=("t2m",), first_run=FIRST_RUN - timedelta(days=1))
STEPS_A_DAY, BASE = 24 // REGIONAL.leads.step, 291.15
NAMES = ["q10", "q50", "q90"]


def request(zones: Catchments) -> Request:
    daily = {"variables": "t2m", "areas": zones.wkt, "over": "1d:mean"}
    deciles = {"variables": {"hdd": f"max({BASE} - t2m, 0)"}, "ensemble": NAMES}
    columns = {name: f"hdd_{name}" for name in NAMES} | {f"change_{n}": f"hdd_{n} - before.hdd_{n}" for n in NAMES}
    before = daily | {"dataset": BEFORE.name, "then": deciles}
    return daily | {"then": deciles | {"then": {"variables": columns, "inputs": {"before": before}}}}


def with_change(now: Array, before: Array) -> Array:
    """Both are by decile, day and zone. The earlier run lacks the last day."""
    return np.concatenate([now[:, :-1], now[:, :-1] - before[:, 1:]])


def degree_days(forecast: xr.Dataset, before: xr.Dataset, zones: Catchments) -> Array:
    def deciles(run: xr.Dataset) -> Array:
        means = xr.dot(run.t2m.isel(lead=slice(1, None)), zones.dense, optimize=True)
        daily = means.coarsen(lead=STEPS_A_DAY).reduce(np.mean)
        return np.asarray((BASE - daily).clip(0).quantile(DECILES, "member").transpose("quantile", "lead", "area"))

    return with_change(deciles(forecast), deciles(before))


def degree_days_by_hand(forecast: xr.Dataset, before: xr.Dataset, zones: Catchments) -> Array:
    def deciles(run: xr.Dataset) -> Array:
        def means(lead: int) -> Array:
            return np.array([zones.sparse @ field.ravel() for field in run.t2m.variable[:, lead].values])

        steps = np.array(on_all_cores(means, range(1, run.sizes["lead"])))
        daily = steps.reshape(-1, STEPS_A_DAY, *steps.shape[1:]).mean(axis=1)
        return np.asarray(np.quantile(np.maximum(BASE - daily, 0), DECILES, axis=1))

    return with_change(deciles(forecast), deciles(before))


DEGREE_DAYS = Job(
    "degree-days",
    (REGIONAL, BEFORE),
    lambda random: [Catchments(random, count=20, degrees=(2, 5)) for _ in range(2)],
    request,
    on_xarray(degree_days, degree_days_by_hand, ("map",)),
    TEN_TIMES,
    Tolerance(5e-3),
    compared=lambda columns: columns[:, -10:-1],
)
