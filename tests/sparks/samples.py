"""Data and small helpers for the Spark tests."""

import os
import shutil

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

FIRST_RUN = np.datetime64("2027-01-01T00", "s")
HOUR = np.timedelta64(3600, "s")
GRID = {"lat": np.linspace(60, -60, 9), "lon": np.arange(0, 360, 30.0)}
ABOUT = ["name", "full_name", "units", "level_type", "statistic"]


def need(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the Spark tests need {program}, which is not on PATH")


def forecast(hours_late, members, leads, levels, seed):
    """One run: t2m with holes, running totals of rain, t on levels, and a mask without members."""
    random = np.random.default_rng(seed)
    leads = np.array(leads) * HOUR
    shape = (len(members), len(leads), *map(len, GRID.values()))
    dims = ("member", "lead", *GRID)
    t2m = random.normal(280, 10, shape).round(1)
    t2m[..., 2, 3:5] = np.nan
    rain = random.gamma(1, 2, shape).cumsum(axis=1) * (leads > 0 * HOUR)[:, None, None]
    variables = {
        "t2m": (dims, t2m, {"units": "K", "long_name": "2 metre temperature"}),
        "tp": (dims, rain, {"units": "kg m**-2", "statistic": "sum"}),
        "t": (("level", *dims), random.normal(250, 10, (len(levels), *shape)), {"units": "K"}),
        "lsm": (dims[1:], random.integers(0, 2, shape[1:])),
    }
    level = ("level", levels, {"units": "hPa"})
    coords = {"run": FIRST_RUN + hours_late * HOUR, "member": members, "lead": leads, "level": level}
    return xr.Dataset(variables, coords | GRID)


def assert_same_rows(got, want):
    """Compares two Arrow tables exactly, whatever the order of their rows."""
    assert got.schema.names == want.schema.names, got.schema.names
    assert got.schema.types == want.schema.types, f"{got.schema}\nis not\n{want.schema}"
    order = [(name, "ascending") for name in want.schema.names]
    got, want = (pa.table(table.columns, table.schema.names).sort_by(order) for table in (got, want))
    assert got.num_rows == want.num_rows, f"{got.num_rows} rows are not {want.num_rows}"
    assert got.equals(want), f"{got}\ndiffers from\n{want}"


def scans_of(frame):
    """Returns the connector's scans in the plan of a DataFrame."""
    leaves = frame._jdf.queryExecution().executedPlan().collectLeaves()
    return [leaf for i in range(leaves.size()) if "Isotach" in (leaf := leaves.apply(i)).toString()]


def rows_scanned(frame):
    """Runs a DataFrame, and counts the rows that the gateway has sent for it."""
    frame.collect()
    return sum(scan.metrics().apply("numOutputRows").value() for scan in scans_of(frame))


def commits_to(client, dataset):
    with client.subscribe(dataset, after=1, timeout=0.6) as later:
        return 1 + len({event.commit for event in later})
