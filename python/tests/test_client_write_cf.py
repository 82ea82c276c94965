"""What `write` makes of data that describes itself by the CF conventions."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import isotach

START = np.datetime64("2027-01-01T00", "ns")
HOUR = np.timedelta64(3600 * 10**9, "ns")
GRID = {"lat": [51.0, 50.0], "lon": [10.0, 11.0]}
POINT = {"points": [(50, 10)]}


def series(values, dim="time", **attrs):
    return xr.DataArray(np.multiply.outer(values, np.ones((2, 2))), GRID, (dim, *GRID), attrs=attrs)


def described(client, dataset, name):
    return client.read(dataset, name).to_xarray()[name].attrs


@pytest.mark.parametrize("opening", [{}, {"decode_coords": "all"}, {"decode_cf": False}, {"use_cftime": True}], ids=str)
@pytest.mark.parametrize("time", ["time", "time1"])
def test_bounds_give_periods_and_their_ends(client, dataset, tmp_path, opening, time):
    """Totals of 1 mm an hour that restart after six hours, labelled by their middles."""
    edges = np.array([[0, 3], [0, 6], [6, 9], [6, 12]])
    about = {"units": "hours since 2027-01-01", "bounds": "edges"}
    rain = series([3, 6, 3, 6], time, units="mm", cell_methods=f"area: mean {time}: sum (interval: 1 h)")
    data = xr.Dataset({"rain": rain, "edges": ((time, "nv"), edges)}, {time: (time, edges.mean(axis=1), about)})
    data.to_netcdf(tmp_path / "rain.nc")
    if "use_cftime" in opening:
        opening = {"decode_times": xr.coders.CFDatetimeCoder(**opening)}
    client.write(dataset, xr.load_dataset(tmp_path / "rain.nc", **opening))
    got = client.read(dataset, "rain", over="12h:sum", **POINT).to_pandas()
    assert (got.rain.tolist(), got.valid_time.dt.hour.tolist()) == ([12], [12])


@pytest.mark.parametrize("bounded", ["time", "forecast_period"])
def test_a_forecast_has_bounds_on_its_time_or_its_lead(client, dataset, bounded):
    minutes = np.array([[0, 360], [360, 1440]])
    coords = {
        "time": START + HOUR * np.array([3, 15]),
        "forecast_period": ("time", minutes.mean(axis=1), {"units": "minutes"}),
        "edges": (("time", "nv"), START + HOUR * minutes // 60 if bounded == "time" else minutes),
    }
    data = xr.Dataset({"flux": series([100, 200], units="W m-2", cell_methods="time: mean")}, coords)
    data[bounded].attrs["bounds"] = "edges"
    client.write(dataset, data)
    got = client.read(dataset, "flux", lead=24, period="24h", **POINT).to_xarray()
    assert (got.run, got.flux.item()) == (START, 175)


@pytest.mark.parametrize(
    "attrs",
    [
        {"standard_name": "precipitation_amount"},
        {"long_name": "Total precipitation"},
        {"GRIB_stepType": "accum"},
        {"cell_methods": "time: sum"},
    ],
    ids=str,
)
def test_an_amount_without_a_period_is_never_added_up(client, dataset, attrs):
    total = series([6, 12, 18, 24], "lead", units="kg m-2", **attrs).rename("x")
    total = total.assign_coords(run=START, lead=[6, 12, 18, 24])
    with pytest.warns(UserWarning, match=r"x is a sum .* period=\{'x': '1h'\}"):
        client.write(dataset, total)
    assert_array_equal(client.read(dataset, "x").to_numpy(), total)
    with pytest.raises(isotach.IsotachError, match="period"):
        client.read(dataset, "x", over="24h:sum").to_numpy()
    client.write(f"{dataset}told", total, period={"x": "lead"})
    assert client.read(f"{dataset}told", "x", over="24h:sum", **POINT).to_numpy().item() == 24


@pytest.mark.parametrize(
    ("attrs", "celsius"),
    [
        ({"units_metadata": "temperature: difference"}, 1.5),
        ({"standard_name": "air_temperature_anomaly"}, 1.5),
        ({"cell_methods": "realization: standard_deviation"}, 1.5),
        ({"difference": True}, 1.5),
        ({"standard_name": "air_temperature"}, -271.65),
    ],
    ids=str,
)
def test_differences_convert_without_an_offset(client, dataset, attrs, celsius):
    client.write(dataset, series([1.5], units="K", **attrs).assign_coords(time=[START]).rename("x"))
    assert_allclose(client.read(dataset, "x", units="degC").to_numpy(), celsius, rtol=1e-6)


def test_a_total_of_wrf_without_its_buckets_is_refused(client, dataset):
    rain = series([40, 80, 20], "lead", units="mm").assign_coords(run=START, lead=[1, 2, 3])
    wrf = xr.Dataset({"RAINNC": rain}, attrs={"WEST-EAST_GRID_DIMENSION": 3, "BUCKET_MM": np.float32(100)})
    with pytest.raises(isotach.InvalidError, match="I_RAINNC"):
        client.write(dataset, wrf, period={"RAINNC": "lead"})


def test_totals_that_restart_take_a_coordinate(client, dataset):
    hours = np.arange(1, 49)
    land = series((hours - 1) % 24 + 1, "valid_time", units="mm").assign_coords(valid_time=START + hours * HOUR)
    client.write(dataset, land.rename("tp").assign_coords(period=(land.valid_time.dt.hour - 1) % 24 + 1))
    assert client.read(dataset, "tp", over="24h:sum", **POINT).to_numpy().ravel().tolist() == [24, 24]


def test_a_field_without_a_time_is_static(client, dataset):
    people = series([1000])[0]
    client.write(dataset, people.rename("people"))
    client.write(dataset, series([1, 2], "lead").assign_coords(run=START, lead=[0, 24]).rename("need"))
    assert client.read(dataset, "people").to_xarray().people.dims == ("lat", "lon")
    assert client.read(dataset, {"all": "need * people"}, lead=24, **POINT).to_numpy().item() == 2000

    client.write(f"{dataset}dated", people.assign_coords(date=START).rename("people"))
    assert "static" not in described(client, f"{dataset}dated", "people")


@pytest.mark.parametrize(
    "arrange",
    [lambda d: d, lambda d: d.transpose("x", "y"), lambda d: d.isel(x=slice(None, None, -1))],
    ids=["plain", "transposed", "mirrored"],
)
def test_each_vector_along_the_grid_is_turned_with_its_own_partner(client, dataset, arrange):
    """Along 90E of this projection, x points south and y east."""
    x, y = np.array([2.9e6, 3e6, 3.1e6]), np.array([-1e5, 0, 1e5])
    lon, lat = pyproj.Proj("+proj=stere +lat_0=90 +lon_0=0 +R=6371229")(*np.meshgrid(x, y), inverse=True)
    components = {"ua": ("x_wind", 1), "va": ("y_wind", 2), "uas": ("x_wind", 3), "vas": ("y_wind", 4)}
    components |= {"uo": ("sea_water_x_velocity", 5), "vo": ("sea_water_y_velocity", 6)}
    variables = {
        name: (("y", "x"), np.full((3, 3), value), {"standard_name": standard_name, "units": "m s-1"})
        for name, (standard_name, value) in components.items()
    }
    coords = {"time": START, "lat": (("y", "x"), lat), "lon": (("y", "x"), lon), "x": ("x", x, {"units": "m"}), "y": y}
    client.write(dataset, arrange(xr.Dataset(variables, coords)))
    got = client.read(dataset, list(components), points=[(lat[1, 1], lon[1, 1])]).to_numpy()
    assert_allclose(got.ravel(), [2, -1, 4, -3, 6, -5], atol=1e-3)


@pytest.mark.parametrize("name", ["init", "start_date"])
def test_dates_beside_leads_are_runs_whatever_their_name(client, name):
    runs, leads = pd.date_range("2024-01-01", periods=2), pd.to_timedelta([0, 12], "h")
    axes = {name: runs, "lead": leads, "lat": [1.0, 0], "lon": [0.0, 1]}
    client.write(f"hindcast_{name}", xr.DataArray(np.arange(16.0).reshape(2, 2, 2, 2), axes, name="t2m"))
    back = client.read(f"hindcast_{name}", "t2m", run="all").to_xarray().t2m
    np.testing.assert_array_equal(back.run, runs)
    np.testing.assert_array_equal(back.values.ravel(), np.arange(16))
