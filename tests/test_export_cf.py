"""NetCDF and Zarr as other programs see them: GDAL, netCDF4, xarray and PROJ."""

import json
import sys

import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import reproject

RUN = np.datetime64("2027-01-01T00", "ns")
HOUR = np.timedelta64(3600 * 10**9, "ns")
ROWS, COLUMNS = 30, 40

# A projection, its top left centre, and its step.
PROJECTED = {
    "tangent": ("+proj=lcc +lat_1=38.5 +lat_0=38.5 +lon_0=-97.5 +R=6371229", -2.6e6, 1.5e6, 3e3),
    "secant": ("+proj=lcc +lat_1=30 +lat_2=60 +lat_0=45 +lon_0=175 +ellps=WGS84", -1e6, 1e6, 6e4),
    "southern": ("+proj=lcc +lat_1=-25 +lat_2=-35 +lon_0=135 +R=6370000", 2e5, -3e6, 2e4),
    "arctic": ("+proj=stere +lat_0=90 +lat_ts=60 +lon_0=-105 +R=6371229", -1e6, 8e5, 5e4),
    "antarctic": ("+proj=stere +lat_0=-90 +lat_ts=-71 +lon_0=0 +ellps=WGS84", -2e6, -5e5, 2.5e4),
    "rotated": ("+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +R=6371229", -8, 5, 0.4),
}
EQUAL_AREA = ("+proj=laea +lat_0=52 +lon_0=10 +R=6371229", -2e6, 1.5e6, 1e5)


def numbered(crs, left, top, step):
    """A field whose cells hold their own numbers."""
    x, y = np.meshgrid(left + step * np.arange(COLUMNS), top - step * np.arange(ROWS))
    crs = pyproj.CRS(crs)
    lon, lat = pyproj.Transformer.from_crs(crs, crs.source_crs, always_xy=True).transform(x, y)
    coords = {"lat": (("y", "x"), lat), "lon": (("y", "x"), lon), "valid_time": RUN}
    return xr.DataArray(np.arange(x.size).reshape(x.shape), coords, ("y", "x"), "cell")


def open_in_gdal(selection, folder):
    selection.to_netcdf(folder / "result.nc")
    return rasterio.open(f'NETCDF:"{folder}/result.nc":cell')


def assert_placed(raster, field):
    """GDAL finds each cell's value at its latitude and longitude."""
    to_raster = pyproj.Transformer.from_crs("EPSG:4326", raster.crs.to_wkt(version="WKT2_2019"), always_xy=True)
    lat, lon = xr.broadcast(field.lat, field.lon)
    columns, rows = ~raster.transform @ to_raster.transform(lon.values, lat.values)
    assert_array_equal(raster.read(1)[rows.astype(int), columns.astype(int)], field)
    return rows % 1, columns % 1


def test_gdal_places_latitudes_and_longitudes(client, dataset, tmp_path):
    coords = {"lat": 60 - 0.5 * np.arange(ROWS), "lon": 0.25 * np.arange(COLUMNS) - 3}
    field = xr.DataArray(np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS), coords, name="cell")
    client.write(dataset, field.expand_dims(lead=[0, 6]).assign_coords(run=RUN))
    with open_in_gdal(client.read(dataset, "cell"), tmp_path) as raster:
        assert (raster.crs.to_epsg(), raster.count) == (4326, 2)
        assert_allclose(assert_placed(raster, field), 0.5)


@pytest.mark.parametrize("name", PROJECTED)
@pytest.mark.parametrize("has_pyproj", [True, False])
def test_gdal_places_a_projected_grid(client, dataset, tmp_path, monkeypatch, name, has_pyproj):
    if not has_pyproj:
        monkeypatch.setitem(sys.modules, "pyproj", None)
    client.write(dataset, field := numbered(*PROJECTED[name]))
    selection = client.read(dataset, "cell", window=[2, 4, ROWS - 1, COLUMNS - 1], stride=2)
    with open_in_gdal(selection, tmp_path) as raster:
        assert_allclose(assert_placed(raster, field[2::2, 4::2]), 0.5, atol=0.01)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_gdal_warps_any_other_grid_by_its_positions(client, dataset, tmp_path):
    client.write(dataset, field := numbered(*EQUAL_AREA))
    onto = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.1, 0, -40, 0, -0.1, 70), "width": 900, "height": 400}
    with (
        open_in_gdal(client.read(dataset, "cell"), tmp_path) as raster,
        rasterio.open(tmp_path / "warped.tif", "w+", count=1, dtype="float32", **onto) as warped,
    ):
        reproject(rasterio.band(raster, 1), rasterio.band(warped, 1))
        assert_placed(warped, field[1:-1, 1:-1])


@pytest.fixture(scope="module")
def weather(client):
    """Two runs of a temperature, a running total, and maxima over three hours."""
    coords = {"run": RUN + HOUR * np.array([0, 12]), "member": [0, 1], "lead": [6, 12], "lat": [2, 1], "lon": [1, 2]}
    values = xr.DataArray(np.random.default_rng(0).random((2,) * 5), coords)
    variables = {
        "t2m": values.assign_attrs(units="C"),
        "tp": values.assign_attrs(units="m of water equivalent", statistic="sum"),
        "gust": values.assign_attrs(units="mph", statistic="max"),
    }
    client.write("weather_for_cf", xr.Dataset(variables), period={"tp": "lead", "gust": "3h"})
    return "weather_for_cf"


def hours_covered(file, name):
    """Goes from a variable to the bounds of its time as the conventions say, without Isotach's own attributes."""
    named = [file[other] for other in (*file[name].coordinates.split(), *file[name].dimensions)]
    (time,) = (one for one in named if getattr(one, "standard_name", "") == "time" and "bounds" in one.ncattrs())
    bounds = netCDF4.num2date(file[time.bounds][:], time.units, only_use_cftime_datetimes=False).astype("M8[s]")
    assert_array_equal(file[time.bounds][..., 1], time[:])
    return ((bounds - RUN) / HOUR).tolist()


@pytest.mark.parametrize(
    ("variables", "keys", "want"),
    [
        (["t2m", "tp"], {}, {"tp": ("time: sum", [[12, 18], [12, 24]])}),
        (["tp"], {"lead": 12, "period": "6h"}, {"tp": ("valid_time: sum", [18, 24])}),
        (
            ["t2m"],
            {"over": "12h:min", "run": "best", "time": "2027-01-02T00"},
            {"t2m": ("valid_time: minimum", [12, 24])},
        ),
        (
            ["tp", "gust"],
            {"run": "all", "lead": [12]},
            {"tp": ("time: sum", [[[0, 12]], [[12, 24]]]), "gust": ("time: maximum", [[[9, 12]], [[21, 24]]])},
        ),
    ],
)
def test_periods_are_bounds_and_cell_methods(client, weather, tmp_path, variables, keys, want):
    client.read(weather, variables, **keys).to_netcdf(tmp_path / "result.nc")
    with netCDF4.Dataset(tmp_path / "result.nc") as file:
        assert {name: (file[name].cell_methods, hours_covered(file, name)) for name in want} == want


def test_datasets_with_different_periods_in_one_file(client, weather, dataset, tmp_path):
    client.write(dataset, client.read(weather, "tp", period="6h").to_xarray())
    client.read([weather, dataset], "tp", member=0).to_netcdf(tmp_path / "result.nc")
    with netCDF4.Dataset(tmp_path / "result.nc") as file:
        by_lead = [[[12, 18], [12, 18]], [[12, 24], [18, 24]]]
        assert hours_covered(file, "tp") == by_lead


def test_units_are_spelled_for_udunits_and_tell_differences(client, weather, tmp_path):
    client.read(weather, "*", ensemble=["mean", "std"]).to_zarr(tmp_path / "result")
    listed = json.loads((tmp_path / "result/zarr.json").read_text())["consolidated_metadata"]["metadata"]
    assert listed.keys() == {path.name for path in (tmp_path / "result").iterdir() if path.is_dir()}
    file = xr.open_zarr(tmp_path / "result", consolidated=True, decode_coords="all")
    assert {name: (variable.units, variable.attrs.get("units_metadata")) for name, variable in file.items()} == {
        "t2m_mean": ("degC", "temperature: on_scale"),
        "t2m_std": ("degC", "temperature: difference"),
        "tp_mean": ("m", None),
        "tp_std": ("m", None),
        "gust_mean": ("mi h-1", None),
        "gust_std": ("mi h-1", None),
    }
    assert rasterio.CRS.from_wkt(file.t2m_mean.attrs["_CRS"]["wkt"]).to_epsg() == 4326
    assert file.t2m_mean.cell_methods == "time: point"
