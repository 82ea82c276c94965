"""Data for the client's tests, made with numpy and xarray alone."""

import numpy as np
import xarray as xr

RUNS = np.array(["2027-01-01T00", "2027-01-01T12"], "datetime64[ns]")
LEADS = np.array([0, 6, 12, 18, 24], "timedelta64[h]").astype("timedelta64[ns]")


def forecast(seed=0):
    """Two runs of three members: true floats with holes on one level, and packed values on three."""
    random = np.random.default_rng(seed)
    coords = {
        "run": RUNS,
        "member": [0, 1, 2],
        "level": ("level", [250.0, 500.0, 850.0], {"units": "hPa"}),
        "lead": LEADS,
        "lat": np.linspace(90, -90, 37),
        "lon": np.arange(0, 360, 5.0),
    }
    t2m = random.normal(280, 10, (2, 3, 5, 37, 72)).astype(np.float32)
    t2m[..., 30:33, 3:9] = np.nan
    t = (random.integers(0, 4096, (2, 3, 3, 5, 37, 72)) / 64 + 220).astype(np.float32)
    variables = {
        "t2m": (("run", "member", "lead", "lat", "lon"), t2m, {"units": "K", "long_name": "2 metre temperature"}),
        "t": (("run", "member", "level", "lead", "lat", "lon"), t, {"units": "K"}),
    }
    return xr.Dataset(variables, coords)


def assert_same(got, want):
    """Compares dimensions, their labels, and values bit for bit."""
    assert got.dims == want.dims
    for dim in want.dims:
        np.testing.assert_array_equal(got[dim].values, want[dim].values, err_msg=dim)
    assert got.dtype == np.float32
    np.testing.assert_array_equal(bits(got.values), bits(want.values))


def bits(values):
    return np.where(np.isnan(values), np.float32("nan"), values).astype(np.float32).view(np.uint32)
