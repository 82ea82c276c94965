"""What `plot` draws and what `to_geotiff` writes, read back and compared with the data."""

import matplotlib
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
import xarray as xr
from matplotlib import pyplot
from samples import LEADS, RUNS

import isotach

matplotlib.use("agg")

CELL = {"lat": 30.0, "lon": 115.0}
LAMBERT = pyproj.CRS("+proj=lcc +lat_1=30 +lat_2=60 +lat_0=45 +lon_0=10 +R=6371229")


@pytest.fixture(autouse=True)
def figures_render():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


@pytest.fixture
def projected(client, dataset):
    """A field on a Lambert grid whose value is its latitude."""
    x, y = np.meshgrid(np.arange(-20, 20) * 5e4, np.arange(15, -15, -1) * 5e4)
    lon, lat = pyproj.Proj(LAMBERT)(x, y, inverse=True)
    coords = {"lat": (("y", "x"), lat), "lon": (("y", "x"), lon), "valid_time": RUNS[0]}
    data = xr.DataArray(lat.astype(np.float32), coords, ("y", "x"), "height", {"units": "m"})
    client.write(dataset, data)
    return data


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_map_has_each_value_at_its_place(client, sample):
    ax = client.read("sample", "t2m", lead="6h", member=1, box=(100, 0, 140, 50)).plot(cmap="magma")
    (mesh,) = ax.collections
    corners = mesh.get_coordinates()
    lon, lat = np.moveaxis((corners[1:, 1:] + corners[:-1, :-1]) / 2, -1, 0)
    want = sample.t2m.isel(run=-1, lead=1, member=1).sel(lat=lat[:, 0], lon=lon[0])
    np.testing.assert_array_equal(mesh.get_array(), want)
    assert (mesh.cmap.name, mesh.colorbar.ax.get_ylabel(), ax.yaxis_inverted()) == ("magma", "t2m (K)", False)
    assert ax.figure.get_suptitle() == "sample, run 2027-01-01 12:00, lead 6h, valid 2027-01-01 18:00, member 1"


def test_several_maps_share_a_scale_and_too_many_are_refused(client, sample):
    axes = client.read("sample", "t", lead=0, member=0).plot()
    assert [ax.get_title() for ax in axes] == ["250 hPa", "500 hPa", "850 hPa"]
    assert len({ax.collections[0].get_clim() for ax in axes}) == 1
    with pytest.raises(isotach.TooLargeError, match="would take 45: select fewer members or levels or leads"):
        client.read("sample", "t").plot()
    with pytest.raises(isotach.InvalidError, match="takes 3 panels, not 1"):
        client.read("sample", "t", lead=0, member=0).plot(ax=pyplot.gca())


def test_a_projected_map_is_drawn_by_latitude_and_longitude(client, dataset, projected):
    (mesh,) = client.read(dataset, "height").plot().collections
    corners = mesh.get_coordinates()
    assert mesh.get_array().count() > projected.size / 2
    assert np.abs(mesh.get_array() - (corners[1:, 1:, 1] + corners[:-1, 1:, 1]) / 2).max() < 0.25


def test_series_have_a_line_for_each_place_under_its_own_name(client, sample):
    ax = client.read("sample", "t2m", member=0, points={r"$\a$": (30, 115), "_b": (0, 0)}).plot()
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), RUNS[-1] + LEADS)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), sample.t2m.isel(run=-1, member=0).sel(CELL))
    assert legend(ax) == [r"\$\a\$", "_b"]


def test_a_plume_shows_members_or_shades_between_quantiles(client, sample):
    members, want = client.read("sample", "t2m", points=[(30, 115)]), sample.t2m.isel(run=-1).sel(CELL)
    ax = members.plot()
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], [*want, want.mean("member")], rtol=1e-6)
    assert legend(ax) == ["members", "mean"]
    ax = members.then(ensemble=["q90", "median", "q10", "max", "min"]).plot()
    assert legend(ax) == ["min to max", "q10 to q90", "median"]
    edges = np.unique(ax.collections[1].get_paths()[0].vertices[:, 1])
    np.testing.assert_allclose(edges, np.unique(np.quantile(want.values, [0.1, 0.9], axis=0)), rtol=1e-6)


def test_one_time_gives_a_profile_dots_or_bars(client, sample):
    now, keys = sample.isel(run=-1, member=0, lead=0), {"lead": 0, "member": 0}
    ax = client.read("sample", "t", points=[(30, 115)], **keys).plot()
    np.testing.assert_array_equal(ax.lines[0].get_xydata().T, [now.t.sel(CELL), now.level])
    assert ax.yaxis_inverted()
    (dots,) = client.read("sample", "t2m", points=[(30, 115), (0, 0)], **keys).plot().collections
    assert (dots.get_offsets()[0].tolist(), dots.get_array()[0]) == ([115, 30], now.t2m.sel(CELL))
    zones = client.read("sample", "t2m", areas={"a": shapely.box(0, 0, 9, 9), "b": shapely.box(9, 0, 20, 9)}, **keys)
    assert [bar.get_width() for bar in zones.plot().patches] == zones.to_numpy().tolist()


def test_a_geotiff_has_a_band_for_each_map(client, sample, tmp_path):
    client.read("sample", ["t", "t2m"], member=2, lead=[0, 6]).to_geotiff(tmp_path / "maps.tif")
    want = sample.isel(run=-1, member=2, lead=[0, 1])
    with rasterio.open(tmp_path / "maps.tif") as file:
        np.testing.assert_array_equal(file.read(), [*want.t.values.reshape(6, 37, 72), *want.t2m.values])
        assert next(file.sample([(115, 30)]))[3] == want.t.sel(CELL | {"level": 500})[1]
        assert file.descriptions[3].startswith("t run=2027-01-01 12:00 member=2 level=500 lead=6h")
        assert "level" not in file.tags(7) and file.tags(8)["valid_time"] == "2027-01-01 18:00"
        assert (file.crs.to_epsg(), file.units[0], tuple(file.bounds)) == (4326, "K", (-2.5, -92.5, 357.5, 92.5))
        assert np.isnan(file.nodata)


def test_a_geotiff_keeps_a_projection(client, dataset, projected, tmp_path):
    client.read(dataset, "height").to_geotiff(tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        rows, columns = rasterio.transform.rowcol(
            file.transform, *pyproj.Proj(file.crs)(projected.lon.values.ravel(), projected.lat.values.ravel())
        )
        np.testing.assert_array_equal(file.read(1)[rows, columns], projected.values.ravel())


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"points": [(0, 0)]}, "holds maps"),
        ({"grid": {"lat": [9, 1, 0], "lon": [0, 1]}}, "evenly spaced"),
        ({"box": (0, 0, 1, 1)}, "two rows"),
    ],
)
def test_what_a_geotiff_cannot_place_is_refused(client, sample, tmp_path, keys, cause):
    with pytest.raises(isotach.InvalidError, match=cause):
        client.read("sample", "t2m", **keys).to_geotiff(tmp_path / "map.tif")
    assert not list(tmp_path.iterdir())
