"""NetCDF that the tests write, against what xarray and netCDF4 read from it."""

import bz2
import gzip
import itertools

import netCDF4
import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
from netcdf_files import LATS, LONS, TIMES, cube, keys, loader

load = pytest.fixture(loader, name="load")


def raw_file(path, variables, width=256):
    """Writes stored numbers as they are. `variables` has (numbers, attributes) by name."""
    with netCDF4.Dataset(path, "w") as file:
        for name, axis in {"time": [0], "lat": np.linspace(50, 40, 16), "lon": np.linspace(0, 51, width)}.items():
            file.createDimension(name, len(axis))
            file.createVariable(name, "f8", [name])[:] = axis
        file["time"].units = "hours since 2024-01-31"
        for name, (numbers, attributes) in variables.items():
            fill = attributes.get("_FillValue")
            variable = file.createVariable(name, numbers.dtype, ["time", "lat", "lon"], fill_value=fill)
            variable.set_auto_maskandscale(False)
            variable.setncatts({key: value for key, value in attributes.items() if key != "_FillValue"})
            variable[0] = np.resize(numbers, (16, width))
    return path


@pytest.mark.filterwarnings("ignore:variable .* has multiple fill values")
def test_packed_values_equal_xarrays_bit_for_bit(load, client, dataset, tmp_path):
    random, variables = np.random.default_rng(7), {}
    reals = None, np.float32, np.float64
    kinds = "i1", "u1", "i2", "u2", "i4", "f4", "f8", "i1 unsigned", "i2 unsigned"
    for kind, scale, offset, filled in itertools.product(kinds, reals, reals, (False, True)):
        numbers = random.integers(-(2**31), 2**31, 4096).astype(kind[:2])
        numbers[5:7] = 99, 101  # xarray compares fills after rounding, which loses those of wide integers
        attributes = {"_FillValue": numbers[5], "missing_value": numbers[6]} if filled else {}
        attributes |= {"scale_factor": scale(0.00137827)} if scale else {}
        attributes |= {"add_offset": offset(265.92724)} if offset else {}
        if "unsigned" in kind:
            attributes["_Unsigned"] = "true"
            attributes.pop("missing_value", None)
        variables[f"v{len(variables)}"] = numbers, attributes
    load(raw_file(tmp_path / "packed.nc", variables), "--layouts", "map")
    with xr.open_dataset(tmp_path / "packed.nc") as file:
        for name, (numbers, attributes) in variables.items():
            got, wanted = client.read(dataset, name).to_numpy().ravel(), file[name].values.astype("float32").ravel()
            np.testing.assert_array_equal(got, wanted, f"{numbers.dtype} {attributes}")


def test_valid_ranges_and_default_fills_are_missing(load, client, dataset, tmp_path):
    short, nan = np.int16([-5, 0, 10, 11]), np.nan
    cases = {
        "ranged": (short, {"valid_range": np.int16([0, 10]), "scale_factor": 2.0}, [nan, 0, 20, nan]),
        "least": (short, {"valid_min": np.int16(0)}, [nan, 0, 10, 11]),
        "unpacked": (short, {"valid_range": np.float32([100, 200]), "add_offset": 100.0}, [nan, 100, 110, 111]),
        "unwritten": (np.float32([1, 2, 3, netCDF4.default_fillvals["f4"]]), {}, [1, 2, 3, nan]),
        "short": (np.int16([1, 2, 3, -32767]), {"scale_factor": 2.0}, [2, 4, 6, nan]),
        "ushort": (np.uint16([1, 2, 3, 65535]), {}, [1, 2, 3, nan]),
        "whole": (np.int32([1, 2, 3, -2147483647]), {}, [1, 2, 3, nan]),
        "byte": (np.uint8([1, 2, 3, 255]), {}, [1, 2, 3, 255]),
        "full": (np.uint16([1, 2, 3, 65535]), {"scale_factor": 2.0, "missing_value": 3.0}, [2, 4, nan, 131070]),
        "text": (np.float32([1, 2, 3, -999]), {"missing_value": "-999"}, [1, 2, 3, nan]),
        "wider": (np.float32([1, 2, 3, 1e20]), {"missing_value": 1e20}, [1, 2, 3, nan]),
    }
    load(raw_file(tmp_path / "ranges.nc", {name: case[:2] for name, case in cases.items()}, width=4))
    for name, (*_, wanted) in cases.items():
        np.testing.assert_array_equal(client.read(dataset, name).to_numpy().ravel()[:4], wanted, name)


def test_any_order_of_dimensions_and_direction_of_axes_is_the_same_data(load, client, dataset, tmp_path):
    data = cube(time=TIMES, level=[500, 850])
    data.level.attrs["units"] = "millibars"
    formats = itertools.cycle(["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA", "NETCDF4"])
    for number, order in enumerate(itertools.permutations(data.t.dims)):
        turned = data.transpose(*order).isel(lat=slice(None, None, (-1) ** number))
        turned = turned.isel(lon=slice(None, None, (-1) ** (number // 5)))
        if number % 3:  # in Pa, and with coordinates that float32 has rounded
            turned = turned.assign_coords(level=("level", [50000, 85000], {"units": "Pa"}), lat=turned.lat.astype("f4"))
        turned.to_netcdf(tmp_path / f"{number}.nc", format=next(formats), engine="netcdf4")
    assert "added 4 fields" in load(tmp_path, "--analysis")
    got = client.read(dataset, "t_isobaric", level=[500, 850]).to_xarray()
    np.testing.assert_array_equal(got["t_isobaric"].transpose("valid_time", "level", ...), data.t)
    assert (got.lat.values.tolist(), got.lon.values.tolist()) == (LATS, LONS)


def test_cfgribs_members_runs_steps_and_accumulations(load, client, dataset):
    data = cube(number=[0, 3], time=TIMES[:1], step=pd.to_timedelta(["15min", "6h"]))
    data = data.assign_coords(valid_time=data.time + data.step, surface=0.0)
    data.t.attrs = {"GRIB_stepType": "accum", "GRIB_typeOfLevel": "surface"}
    assert "t_surface_sum" in load(data, "--period", "run")
    wanted = [(member, lead, lead) for member in (0, 3) for lead in (0.25, 6)]
    assert keys(client, dataset, "member", "lead_hours", "period_hours") == wanted


def test_bounds_and_cell_methods_give_periods(load, client, dataset):
    data = cube(time=[3.0, 9.0]).assign(edges=(("time", "two"), [[0.0, 6], [6, 12]]))
    data.time.attrs = {"units": "hours since 2024-01-31 08:00 +08:00", "bounds": "edges"}
    data.t.attrs["cell_methods"] = "area: mean time: maximum (interval: 1 hour)"
    assert "t_surface_max" in load(data, "--run", "2024-01-31")
    assert keys(client, dataset, "lead_hours", "period_hours") == [(6, 6), (12, 6)]


def test_era5s_two_versions_are_one_series(load, client, dataset):
    data = cube(time=TIMES, expver=[1, 5])
    data.t[0, 1] = data.t[1, 0] = np.nan
    load(data, "--analysis")
    np.testing.assert_array_equal(client.read(dataset, "t").to_numpy(), [data.t[0, 0], data.t[1, 1]])


def test_the_new_era5_has_no_member(load, client, dataset):
    data = cube(valid_time=TIMES).assign_coords(number=0, expver=("valid_time", ["0001", "0005"]))
    data.t.attrs["GRIB_totalNumber"] = 0
    load(data, "--analysis")
    assert "member" not in client.read(dataset, "t", member=None).to_xarray().dims


def test_wrfs_staggered_winds_are_turned_at_the_mass_points(load, client, dataset):
    def place(rows, cols, suffix, names):  # x points to the north, and y to the west
        y, x = np.meshgrid(np.arange(rows) - rows / 2, np.arange(cols) - cols / 2, indexing="ij")
        return {f"XLAT{suffix}": (names, [0.01 * x]), f"XLONG{suffix}": (names, [20 - 0.01 * y])}

    mass, along_x = ("Time", "south_north", "west_east"), ("Time", "south_north", "west_east_stag")
    along_y = "Time", "south_north_stag", "west_east"
    u = np.broadcast_to(np.float32([1, 3, 5, 7, 9]), (1, 4, 5))
    data = xr.Dataset(
        place(4, 4, "", mass) | place(4, 5, "_U", along_x) | place(5, 4, "_V", along_y),
        attrs={"WEST-EAST_GRID_DIMENSION": 5, "SIMULATION_START_DATE": "2024-01-31_00:00:00"},
    ).assign(
        Times=("Time", [b"2024-01-31_03:00:00"]),
        U=(along_x, u, {"stagger": "X"}),
        V=(along_y, np.ones((1, 5, 4), "float32"), {"stagger": "Y"}),
    )
    load(data)
    east, north = client.read(dataset, ["ua", "va"], lead="3h").to_numpy()
    np.testing.assert_allclose(east, -1, atol=1e-2)
    np.testing.assert_allclose(north, [[2, 4, 6, 8]] * 4, atol=1e-2)
    np.testing.assert_array_equal(client.read(dataset, "U", lead="3h", winds="grid").to_numpy(), u[0])


# Snyder's worked examples, on Clarke's spheroid of 1866.
@pytest.mark.parametrize(
    ("name", "parameters", "x", "y", "place"),
    [
        ("lambert_conformal_conic", {"standard_parallel": [33.0, 45]}, 1894410.9, 1564649.5, (35, -75)),
        ("albers_conical_equal_area", {"standard_parallel": [29.5, 45.5]}, 1885472.7, 1535925.0, (35, -75)),
        (
            "mercator",
            {"longitude_of_projection_origin": -180.0, "standard_parallel": 0.0},
            11688673.7,
            4139145.6,
            (35, -75),
        ),
    ],
)
def test_projections_place_their_cells(load, client, dataset, name, parameters, x, y, place):
    crs = parameters | {"grid_mapping_name": name, "semi_major_axis": 6378206.4, "semi_minor_axis": 6356583.8}
    crs |= {"longitude_of_central_meridian": -96.0, "latitude_of_projection_origin": 23.0, "false_easting": 500.0}
    data = cube(time=TIMES[:1]).rename(lat="y", lon="x").assign(crs=((), 0, crs))
    data["y"], data["x"] = y / 1000 - np.arange(3), 500 + x / 1000 + np.arange(4)
    data.x.attrs["units"] = data.y.attrs["units"] = "km"
    data.t.attrs["grid_mapping"] = "crs"
    load(data)
    corner = client.read(dataset, "t").to_arrow().to_pylist()[0]
    assert (corner["lat"], (corner["lon"] + 180) % 360 - 180, corner["t"]) == pytest.approx((*place, 0), abs=1e-4)


@pytest.mark.parametrize(
    "words", ["+proj=tmerc +lat_0=49 +lon_0=-2 +k=0.9996", "+proj=stere +lat_0=-52 +lon_0=5 +k=0.99"]
)
def test_projections_agree_with_proj(load, client, dataset, words):
    proj = pyproj.Proj(f"{words} +x_0=400000 +y_0=-100000 +ellps=airy")
    x, y = np.linspace(-5e5, 9e5, 4), np.linspace(12e5, -3e5, 3)
    data = cube(time=TIMES[:1]).rename(lat="y", lon="x").assign(crs=((), 0, proj.crs.to_cf()))
    data.t.attrs["grid_mapping"] = "crs"
    load(data.assign_coords(y=("y", y, {"units": "m"}), x=("x", x, {"units": "m"})))
    got = client.read(dataset, "t").to_xarray()
    np.testing.assert_allclose(
        [(got.lon + 180) % 360 - 180, got.lat], proj(*np.meshgrid(x, y), inverse=True), atol=2e-6
    )


def test_flags_say_what_a_file_does_not(load, client, dataset):
    data = cube(n=[10, 20])
    assert "--dimension n=ROLE" in load(data, code=2)
    assert "--run" in load(data, "--dimension", "n=member", code=2)
    said = "--run", "2024-01-31", "--lead", "6h", "--level", "850", "--level-type", "isobaric", "--variable", "q"
    assert "q_isobaric" in load(data, "--dimension", "n=member", *said)
    assert keys(client, dataset, "member", "level", "lead_hours") == [(10, 850, 6), (20, 850, 6)]


def test_one_bad_variable_does_not_bar_the_others(load):
    data = cube(time=TIMES).assign(spectrum=cube(time=TIMES, band=[1, 2]).t)
    assert "Nothing was stored" in load(data, code=2)
    said = load(data, "--keep-going", code=2)
    assert "variable spectrum" in said
    assert "added 2 fields" in said
    assert "found 2 already stored" in load(data, "--variables", "t")


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA", "NETCDF4"])
def test_a_cut_off_file_is_refused_rather_than_read_as_zeros(load, tmp_path, form):
    path = tmp_path / "cut.nc"
    cube(time=TIMES).to_netcdf(path, format=form, engine="netcdf4", unlimited_dims=["time"])
    whole = path.read_bytes()
    for length in (40, len(whole) - 4):
        path.write_bytes(whole[:length])
        assert "cut off" in load(path, code=2)
    for pack in (bytes, gzip.compress, bz2.compress):
        path.write_bytes(pack(whole))
        assert "read 2 fields" in load(path)


def test_a_missing_library_says_how_to_get_it(cli, tmp_path):
    cube(time=TIMES).to_netcdf(tmp_path / "a.nc")
    command = "ingest", "--store", tmp_path / "store", "--dataset", "d", tmp_path / "a.nc"
    assert "pip install netCDF4" in cli(*command, env={"ISOTACH_NETCDF": tmp_path / "absent.so"}, code=10).stderr


def test_a_grid_past_the_limit_is_refused(load, tmp_path):
    with netCDF4.Dataset(tmp_path / "vast.nc", "w") as file:
        for name in ("lat", "lon"):
            file.createDimension(name, 1 << 20)
            file.createVariable(name, "f4", [name], zlib=True)
        file.createVariable("t", "f4", ["lat", "lon"], zlib=True)
    assert "the limit is 134217728" in load(tmp_path / "vast.nc", code=6)


@pytest.mark.parametrize("compression", ["zlib", "zstd", None])
def test_chunks_of_any_shape_and_filter(load, client, dataset, compression):
    data = cube(time=pd.date_range("2024-01-31", periods=7, freq="h"))
    load(
        data,
        "--analysis",
        encoding={"t": {"compression": compression, "chunksizes": (3, 2, 3), "dtype": "int16", "_FillValue": -1}},
    )
    np.testing.assert_array_equal(client.read(dataset, "t").to_numpy(), data.t)


@pytest.mark.parametrize("order", [("time", "lat", "lon"), ("lon", "lat", "time")])
def test_chunks_along_time_that_span_more_than_is_kept_in_memory(load, client, dataset, order):
    shape = {"time": 270, "lat": 250, "lon": 255}  # 138 MB of float64
    values = (np.arange(np.prod(list(shape.values()))) % 9973).astype("float64").reshape(*shape.values())
    coords = {"time": pd.date_range("2024", periods=270, freq="h"), "lat": -np.arange(250) / 4, "lon": np.arange(255)}
    data = xr.Dataset({"t": (list(shape), values)}, coords).transpose(*order)
    chunks = {"t": {"chunksizes": (270, 100, 70)}} if order[0] == "time" else {}
    load(data, "--analysis", "--layouts", "map", encoding=chunks)
    assert np.array_equal(client.read(dataset, "t").to_numpy(), values)


def test_large_deflated_chunks_equal_the_librarys_and_damage_is_caught(load, client, dataset, tmp_path):
    path, random = tmp_path / "deflated.nc", np.random.default_rng(3)
    shapes = itertools.cycle([(1, 200, 300), (2, 128, 256), (3, 64, 300)])
    with netCDF4.Dataset(path, "w") as file:
        for name, axis in {"time": np.arange(5), "lat": -np.arange(200) / 4, "lon": np.arange(300)}.items():
            file.createDimension(name, len(axis))
            file.createVariable(name, "f8", [name])[:] = axis
        file["time"].units = "hours since 2024-01-31"
        for kind, shuffle, written in itertools.product(["i1", "<i2", ">i2", "f4", "f8"], [True, False], [5, 2]):
            options = {"shuffle": shuffle, "chunksizes": next(shapes), "endian": "big" if ">" in kind else "little"}
            name = f"v{len(file.variables)}"
            variable = file.createVariable(
                name, kind, ["time", "lat", "lon"], "zlib", complevel=1, fill_value=-1, **options
            )
            variable[:written] = random.integers(0, 16, (written, 200, 300)) * (7 if kind == "i1" else 1001)
    load(path, "--analysis", "--layouts", "map")
    with xr.open_dataset(path) as file:
        for name, variable in file.items():
            np.testing.assert_array_equal(client.read(dataset, name).to_numpy(), variable, name)
    data = bytearray(path.read_bytes())
    for at in range(len(data) // 2, len(data), 30011):
        data[at] ^= 1
    path.write_bytes(data)
    assert "damaged" in load(path, "--analysis", name=f"{dataset}_damaged", code=2)
