"""What NetCDF variables mean: periods, differences, vectors, static fields and calendars, as producers write them."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
from netcdf_files import LATS, LONS, TIMES, cube, keys, loader

import isotach

load = pytest.fixture(loader, name="load")

PLACE = [(LATS[0], LONS[0])]
HOURS = pd.date_range("2024-06-01T01", periods=48, freq="h")
SINCE_MIDNIGHT = np.arange(48) % 24 + 1.0


def series(dimension, labels, **variables):
    """Each variable is (a value for each label, attributes), and the same in all cells."""
    data = cube(**{dimension: labels})
    for name, (values, attrs) in variables.items():
        data[name] = data.t.dims, np.ones(data.t.shape, "f4") * np.float32(values)[:, None, None], attrs
    return data.drop_vars("t")


@pytest.fixture
def read(client, dataset):
    return lambda variable, **keys: client.read(dataset, variable, points=PLACE, **keys).to_numpy().ravel()


@pytest.mark.parametrize("flags", [[], ["--restart", "24h"], ["--statistic", "sum", "--period", "1h"]])
def test_era5_lands_totals_restart_each_day(load, read, flags):
    attrs = {"units": "m", "GRIB_stepType": "accum"}
    swings = np.sin(SINCE_MIDNIGHT) - SINCE_MIDNIGHT / 12 - np.sin(24)
    load(series("valid_time", HOURS, tp=(SINCE_MIDNIGHT / 1e3, attrs), e=(swings / 1e3, attrs)), "--analysis", *flags)
    assert read("tp", over="24h:sum", units="mm") == pytest.approx([24, 24])
    assert read("e", over="24h:sum", units="mm") == pytest.approx([-2, -2])


@pytest.mark.parametrize(
    "amounts",
    [np.ones(48), np.arange(48.0), np.cos(SINCE_MIDNIGHT * np.pi / 12).clip(0), 1.0 * (SINCE_MIDNIGHT == 24)],
    ids=["steady", "ever more", "noon at 00 UTC", "a shower at midnight"],
)
def test_era5s_hourly_amounts_are_not_taken_for_running_totals(load, read, amounts):
    data = series("time", HOURS, tp=(amounts, {"units": "m", "long_name": "Total precipitation"}))
    load(data, "--analysis", "--period", "1h")
    assert read("tp", over="24h:sum") == pytest.approx(amounts.reshape(2, 24).sum(axis=1))


def test_a_running_total_without_bounds_is_refused_until_its_period_is_given(load, read, client, dataset):
    attrs = {"standard_name": "precipitation_amount", "units": "kg m-2"}
    data = series("step", pd.to_timedelta([0, 3, 6, 9, 12], "h"), rain=([0, 3, 6, 3, 6], attrs))
    data = data.assign_coords(time=TIMES[0])
    assert "--period" in load(data)
    assert read("rain").tolist() == [0, 3, 6, 3, 6]
    with pytest.raises(isotach.NotFoundError, match="--period"):
        read("rain", over="12h:sum")
    load(data, "--restart", "6h", name=f"{dataset}_told")
    assert client.read(f"{dataset}_told", "rain", points=PLACE, over="12h:sum").to_numpy().ravel().tolist() == [12]
    assert keys(client, f"{dataset}_told", "lead_hours", "period_hours")[1:] == [(3, 3), (6, 6), (9, 3), (12, 6)]


@pytest.mark.parametrize(
    "attrs",
    [
        {"Grib_Statistical_Interval_Type": "Accumulation"},
        {"standard_name": "integral_wrt_time_of_surface_downwelling_shortwave_flux_in_air"},
    ],
)
def test_an_amount_without_cell_methods_is_a_sum_over_its_bounds(load, read, attrs):
    data = series("time1", [3.0, 6, 9, 12], amount=([3, 6, 3, 6], attrs))
    data["edges"] = ("time1", "two"), [[0.0, 3], [0, 6], [6, 9], [6, 12]]
    data.time1.attrs = {"units": "Hour since 2024-06-01T00:00:00Z", "bounds": "edges"}
    load(data, "--run", "2024-06-01")
    assert read("amount", over="12h:sum").tolist() == [12]


def test_wrfs_buckets_and_period_sums(load, read):
    halves, total = np.arange(9), {"description": "ACCUMULATED TOTAL"}
    data = series(
        "Time",
        pd.date_range("2024-06-01T00:10", periods=9, freq="30min"),
        RAINNC=(20 * halves % 100, total),
        I_RAINNC=(20 * halves // 100, {}),
        ACSWDNB=(3e5 * halves % 1e6, total),
        I_ACSWDNB=(3e5 * halves // 1e6, {}),
        PREC_ACC_NC=([0] + [20, 40] * 4, total),
        SFROFF=(halves, {"description": "SURFACE RUNOFF"}),
    )
    data.attrs = {"WEST-EAST_GRID_DIMENSION": 5, "SIMULATION_START_DATE": "2024-06-01_00:10:00"}
    data.attrs |= {"BUCKET_MM": 100.0, "BUCKET_J": 1e6, "PREC_ACC_DT": 60.0}
    assert "lacks I_RAINNC" in load(data.drop_vars("I_RAINNC"), code=2)
    load(data)
    for name, hourly in {"RAINNC": 40, "PREC_ACC_NC": 40, "ACSWDNB": 6e5, "SFROFF": 2}.items():
        assert read(name, period="1h", lead=[1, 2, 3, 4]).tolist() == [hourly] * 4, name


def test_anomalies_and_spreads_convert_without_an_offset(load, read):
    kinds = {
        "said": {"units_metadata": "temperature: difference"},
        "anomaly": {"standard_name": "air_temperature_anomaly"},
        "sd": {"cell_methods": "time: standard_deviation"},
        "among": {"cell_methods": "realization: standard_deviation"},
        "plain": {},
    }
    load(series("time", TIMES[:1], **{name: ([1.5], attrs | {"units": "K"}) for name, attrs in kinds.items()}))
    assert [read(name, units="degC")[0] for name in kinds] == pytest.approx([1.5] * 4 + [-271.65])


def lambert(**variables):
    """A grid 1,000 km east of its central meridian. Each variable is (its value, its standard name)."""
    described = {
        name: ([value], {"standard_name": kind, "grid_mapping": "crs"}) for name, (value, kind) in variables.items()
    }
    crs = {"grid_mapping_name": "lambert_conformal_conic", "standard_parallel": 63.3, "earth_radius": 6371e3}
    crs |= {"longitude_of_central_meridian": 15.0, "latitude_of_projection_origin": 63.3}
    data = series("time", TIMES[:1], **described).rename(lat="y", lon="x").assign(crs=((), 0, crs))
    return data.assign_coords(
        y=("y", [0, -10, -20], {"units": "km"}), x=("x", [1000, 1010, 1020, 1030], {"units": "km"})
    )


def test_each_component_is_turned_with_its_own_partner(load, client, dataset):
    vectors = {
        ("x_wind_10m", "y_wind_10m"): ("{}_wind", 10),
        ("x_wind_100m", "y_wind_100m"): ("{}_wind", 20 + 30j),
        ("uo", "vo"): ("sea_water_{}_velocity", 1 - 2j),
        ("tauu", "tauv"): ("surface_downward_{}_stress", -3 + 1j),
    }
    # Each file has one component of every vector.
    load(lambert(**{x: (value.real, kind.format("x")) for (x, _), (kind, value) in vectors.items()}))
    load(lambert(**{y: (value.imag, kind.format("y")) for (_, y), (kind, value) in vectors.items()}))
    turn = np.exp(-1j * np.arctan2(1000, 6371 / np.tan(np.radians(63.3))))
    for names, (_, value) in vectors.items():
        east, north = client.read(dataset, list(names)).to_numpy().reshape(2, -1)[:, 0]
        assert complex(east, north) == pytest.approx(value * turn, rel=2e-3), names


def test_a_field_with_no_time_is_static(load, read, client, dataset):
    assert "static field" in load(cube().rename(t="depth_of_soil") + 5)
    assert set(client.read(dataset, "depth_of_soil").to_xarray().coords) == {"lat", "lon"}
    load(cube(time=TIMES[:1], step=pd.to_timedelta([0, 6], "h")))
    assert read({"both": "t + depth_of_soil"}).tolist() == [5, 17]


def test_a_field_without_the_time_of_its_neighbours_is_static(load, read):
    for day, mask in enumerate([2, 3]):
        load(cube(time=TIMES + pd.Timedelta(days=day)).assign(mask=cube().t + mask), "--analysis")
    assert read({"both": "t + mask"}).tolist() == [2, 14, 3, 15]


def test_weather_that_lost_its_time_is_not_taken_for_static(load):
    data = cube(time=TIMES[:1]).drop_vars("time")
    assert "--run" in load(data, code=2)
    assert "added 1 field" in load(data, "--static")


def test_leads_in_months_are_monthly_means(load, client, dataset):
    runs = pd.to_datetime(["2024-01-01", "2024-12-01"])
    load(cube(number=[0, 1], forecast_reference_time=runs, forecastMonth=[1, 2]))
    assert client.read(dataset, "t_surface_mean").to_numpy().shape == (2, 2, 3, 4)
    days = [(31, 31), (31, 31), (60, 29), (62, 31)]
    wanted = [(member, 24 * lead, 24 * period) for member in (0, 1) for lead, period in days]
    assert keys(client, dataset, "member", "lead_hours", "period_hours") == wanted


@pytest.mark.parametrize(
    ("number", "attrs"),
    [
        (1389312000, {"units": "seconds since 1980-01-06 00:00:00 UTC", "calendar": "julian"}),
        (20240115.0, {"units": "day as %Y%m%d.%f"}),
        (13, {"units": "months since 2022-12-15"}),
    ],
)
def test_dates_are_read_as_their_producers_mean_them(load, client, dataset, number, attrs):
    data = cube(time=[number])
    data.time.attrs = attrs
    load(data)
    assert keys(client, dataset, "run") == [(pd.Timestamp("2024-01-15", tz="UTC"),)]


@pytest.mark.parametrize(("sweep", "units"), [("x", "rad"), ("y", "rad"), ("x", "m")])
def test_a_satellites_view_is_placed_as_proj_does(load, client, dataset, sweep, units):
    crs = {"grid_mapping_name": "geostationary", "perspective_point_height": 35786023.0, "sweep_angle_axis": sweep}
    crs |= {"semi_major_axis": 6378137.0, "semi_minor_axis": 6356752.31414, "longitude_of_projection_origin": -75.0}
    x, y = np.linspace(-0.024, 0.14, 80), np.linspace(0.11, -0.05, 70)
    scale = crs["perspective_point_height"] if units == "m" else 1
    coords = {"y": ("y", y * scale, {"units": units}), "x": ("x", x * scale, {"units": units}), "time": TIMES[0]}
    numbers = np.arange(y.size * x.size, dtype="f4").reshape(y.size, x.size)
    load(xr.Dataset({"CMI": (("y", "x"), numbers, {"grid_mapping": "view"}), "view": ((), 0, crs)}, coords))
    view = pyproj.Proj(proj="geos", h=35786023, a=6378137, b=6356752.31414, lon_0=-75, sweep=sweep)
    lons, lats = np.nan_to_num(view(*np.meshgrid(x * 35786023, y * 35786023), inverse=True), posinf=np.nan)
    got = client.read(dataset, "CMI").to_xarray()
    assert np.isnan(lats).any()
    np.testing.assert_allclose([got.lat, (got.lon + 180) % 360 - 180], [lats, lons], atol=1e-4)
    np.testing.assert_array_equal(got.CMI.values.squeeze()[~np.isnan(lats)], numbers[~np.isnan(lats)])


@pytest.mark.parametrize(
    "write",
    [lambda selection, path: selection.to_netcdf(path), lambda selection, path: selection.to_xarray().to_netcdf(path)],
    ids=["to_netcdf", "xarray"],
)
def test_what_isotach_writes_comes_back_with_its_description(load, client, dataset, tmp_path, write):
    def grow(data, **dimensions):
        return data.drop_vars("crs").isel(time=0, drop=True).expand_dims(**dimensions).assign(crs=data.crs)

    steps, named = pd.to_timedelta([3, 6], "h"), {"standard_name": "precipitation_amount", "grid_mapping": "crs"}
    base = lambert(u=(1, "x_wind"), v=(2, "y_wind"), warm=(3, "air_temperature_anomaly"), high=(4, "surface_altitude"))
    base.warm.attrs["units"] = "K"
    base["total"] = base["recent"] = base.u.copy().assign_attrs(named)
    data = grow(base, time=TIMES, number=[0, 2], step=steps)
    load(data.drop_vars(["recent", "u", "v"]), "--period", "run")
    load(data[["recent", "crs"]].isel(step=[1]), "--period", "2h")
    load(grow(base[["u", "v", "crs"]], time=TIMES, number=[0, 2], step=steps, isobaricInhPa=[500, 850]))

    asked = {"variables": ["u", "v", "warm", "high", "total", "recent"], "run": "all", "winds": "grid"}
    write(client.read(dataset, **asked), tmp_path / "out.nc")
    load(tmp_path / "out.nc", name=f"{dataset}_again")
    for more in {}, {"winds": None}, {"variables": "total", "over": "6h:sum"}, {"variables": "warm", "units": "degF"}:
        first, again = (client.read(name, **asked | more).to_xarray() for name in (dataset, f"{dataset}_again"))
        xr.testing.assert_allclose(first, again, atol=1e-3)
        assert {name: first[name].attrs for name in first} == {name: again[name].attrs for name in again}


@pytest.mark.parametrize(
    "flags",
    [
        ["--dimension", "absent=member"],
        ["--timezone", "+08:00"],
        ["--period", "1h"],
        ["--level", "500"],
        ["--level-type", "height"],
        ["--units", "m"],
        ["--variables", "t,absent"],
        ["--period", "run", "--statistic", "sum"],
    ],
    ids=" ".join,
)
def test_a_flag_that_has_no_use_is_refused(load, flags):
    data = cube(time=[0.0], level=[850])
    data.time.attrs["units"], data.level.attrs["units"], data.t.attrs["units"] = "hours since 2024-01-31Z", "hPa", "K"
    refusal = load(data, *flags, code=None)
    assert flags[0] in refusal
    assert "Nothing was stored" in refusal
