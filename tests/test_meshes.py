"""Unstructured meshes: generated ones always, and the real samples beside the corpus."""

import bz2
import json
import urllib.request

import numpy as np
import pytest
import shapely
import xarray as xr
from scipy.spatial import ConvexHull, SphericalVoronoi
from test_ingest import message

from bench.icosahedron import Icosahedron, degrees, encode, normal, unit

ICON = Icosahedron(2, 3)
RANDOM = np.random.default_rng(5)
POINTS = np.column_stack(degrees(RANDOM.normal(size=(200, 3))))
TIME = {"time": np.array(["2026-12-01"], "M8[ns]")}


def smooth(lat, lon):
    return 280 + unit(lat, lon) @ [10, 5, 20]


@pytest.fixture
def ingest(cli, gateway, dataset):
    def run(*arguments, to=dataset, code=0):
        done = cli("ingest", "--server", gateway.url, "--dataset", to, *arguments, code=code)
        return done.stdout + done.stderr

    return run


@pytest.fixture(scope="module")
def icon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("icon")
    ICON.write_grid(folder / "grid.nc")
    (folder / "grid.nc.bz2").write_bytes(bz2.compress((folder / "grid.nc").read_bytes()))
    values = smooth(*ICON.centres)
    (folder / "t.grib2").write_bytes(b"".join(encode(values + lead, step=lead, bitsPerValue=24) for lead in range(3)))
    for number, name in ((1, "clat"), (2, "clon")):
        field = encode(ICON.centres[number - 1], parameterCategory=191, parameterNumber=number, bitsPerValue=24)
        (folder / name).write_bytes(bz2.compress(field))
    data = xr.Dataset({"t2m": (("time", "ncells"), [values], {"units": "K"})}, TIME, ICON.grid().attrs)
    data.to_netcdf(folder / "t.nc", encoding={"t2m": {"zlib": True}})
    ICON.grid().assign(t2m=data["t2m"].rename(ncells="cell")).to_netcdf(folder / "whole.nc")
    return folder


def at(client, dataset, name, points, **keys):
    return client.read(dataset, name, run="newest", points=points.tolist(), **keys).to_numpy().ravel()


@pytest.mark.parametrize(
    "files", ["--grid grid.nc.bz2 t.grib2", "--grid clat --grid clon t.grib2", "--grid grid.nc t.nc", "whole.nc"]
)
def test_icon(ingest, client, dataset, icon, files):
    ingest(*(word if word == "--grid" else icon / word for word in files.split()))
    cells = client.read(dataset, "t2m", lead="0h").to_pandas().dropna(subset="t2m")
    np.testing.assert_allclose(np.sort(cells["t2m"]), np.sort(smooth(*ICON.centres)), atol=3e-5)
    np.testing.assert_allclose(cells["t2m"], smooth(cells["lat"], cells["lon"]), atol=1e-4)
    # A chord between centres lies a little under the sphere.
    np.testing.assert_allclose(at(client, dataset, "t2m", POINTS, lead="0h"), smooth(*POINTS.T), atol=0.04)
    north = client.read(dataset, "t2m", lead="0h", areas={"north": shapely.box(-180, 0, 180, 90)}).to_numpy()
    assert north.item() == pytest.approx(290, abs=0.01)


def test_boxes_regridding_series_and_the_viewer(ingest, gateway, client, dataset, icon):
    ingest("--grid", icon / "grid.nc", icon / "t.grib2")
    ingest("--grid", icon / "grid.nc", "--box", "150,-20,-150,40", icon / "t.grib2", to=dataset + "_part")
    lats, lons = ICON.centres
    inside = (lats >= -20) & (lats <= 40) & (np.abs(lons) >= 150)
    for name, keys in ((dataset, {"box": (150, -20, -150, 40)}), (dataset + "_part", {})):
        values = client.read(name, "t2m", lead="0h", **keys).to_numpy()
        np.testing.assert_allclose(np.sort(values[~np.isnan(values)]), np.sort(smooth(lats, lons)[inside]), atol=3e-5)
    for how, tolerance in (("linear", 0.04), ("conservative", 0.2)):
        keys = {"interpolation": how} if how != "linear" else {}
        regular = client.read(dataset, "t2m", lead="0h", grid=10, box=(-30, -60, 30, 60), **keys).to_pandas()
        np.testing.assert_allclose(regular["t2m"], smooth(regular["lat"], regular["lon"]), atol=tolerance)
    series = [at(client, dataset, "t2m", POINTS[:5], layout=layout) for layout in ("map", "series")]
    np.testing.assert_array_equal(*series)
    assert len(series[0]) == 15
    with urllib.request.urlopen(f"{gateway.http}/v1/datasets/{dataset}/tiles/1/1/0.png?variables=t2m&lead=0h") as tile:
        assert len(tile.read()) > 2000


def test_a_grid_file_must_belong_to_the_data(cli, ingest, icon, tmp_path):
    grid, other = ("--grid", icon / "grid.nc"), ("--grid", Icosahedron(2, 1).write_grid(tmp_path / "other.nc"))
    assert "with --grid" in ingest(icon / "t.grib2", code=9)
    assert "with --grid" in ingest(icon / "t.nc", code=9)
    assert json.loads(cli("inspect", "--json", icon / "t.grib2").stdout)[0]["grid"] == "unstructured: needs --grid"
    assert "it has 320 cells, and the field has 5120" in ingest(*other, icon / "t.grib2", code=2)
    assert "ncells of 5120" in ingest(*other, icon / "t.nc", code=2)
    assert "both CLAT and CLON" in ingest("--grid", icon / "clat", icon / "t.grib2", code=2)
    (tmp_path / "foreign").write_bytes(encode(np.zeros(5120), uuid="1" * 32))
    assert "its UUID is" in ingest(*grid, tmp_path / "foreign", code=2)
    ICON.grid().roll(cell=1).to_netcdf(tmp_path / "rolled.nc")
    assert "and the data has it at" in ingest("--grid", tmp_path / "rolled.nc", icon / "whole.nc", code=2)
    (tmp_path / "regular").write_bytes(message())
    assert "no use for it" in ingest(*grid, tmp_path / "regular", code=2)


def in_triangles(nodes, triangles, values, points):
    """Linear interpolation, by solving for each point in each triangle."""
    weights = np.einsum("pi,tij->ptj", unit(*points.T), np.linalg.inv(nodes[triangles]))
    holds = (weights >= 0).all(axis=2)
    chosen = weights[np.arange(len(points)), holds.argmax(axis=1)]
    result = (chosen * values[triangles[holds.argmax(axis=1)]]).sum(axis=1) / chosen.sum(axis=1)
    return np.where(holds.any(axis=1), result, np.nan)


def area_mean(outlines, values, box):
    """Clips each outline with Shapely, in a projection that keeps areas and a box's edges."""
    west, south, east, north = box
    area, shares = shapely.box(west, np.sin(np.radians(south)), east, np.sin(np.radians(north))), []
    for corners in outlines:
        along = np.linspace(0, 1, 12, endpoint=False)[:, None, None]
        lat, lon = degrees((corners * (1 - along) + np.roll(corners, -1, 0) * along).swapaxes(0, 1).reshape(-1, 3))
        is_near = np.ptp(lon) < 180
        shares.append(
            shapely.Polygon(np.column_stack([lon, np.sin(np.radians(lat))])).intersection(area).area if is_near else 0
        )
    return np.average(values, weights=shares)


def mean_of(client, dataset, name, box, **keys):
    return client.read(dataset, name, run="newest", areas={"a": shapely.box(*box)}, **keys).to_numpy().item()


def node_outlines(nodes, triangles, values):
    """A node has the part of each triangle between the middles of its two edges and of the triangle."""
    a, b, c = (nodes[np.roll(triangles, -k, axis=1)].reshape(-1, 3) for k in range(3))
    return normal(np.stack([a, a + b, a + b + c, a + c], axis=1)), values[triangles].ravel()


BOX = -40, -25, 10, 35


def test_ugrid_at_nodes_and_on_faces(ingest, client, dataset, tmp_path):
    nodes = normal(RANDOM.normal(size=(150, 3)))
    triangles, values = ConvexHull(nodes).simplices, RANDOM.random(150)
    triangles = triangles[nodes[triangles][:, :, 2].min(axis=1) < 0.5]  # a hole round the pole
    on_faces = RANDOM.random(len(triangles))
    topology = {"cf_role": "mesh_topology", "node_coordinates": "x y", "face_node_connectivity": "faces"}
    variables = {
        "mesh": ((), 0, topology),
        "y": ("node", degrees(nodes)[0], {"units": "degrees_north"}),
        "x": ("node", degrees(nodes)[1], {"units": "degrees_east"}),
        "faces": (("face", "four"), np.pad(triangles, [(0, 0), (0, 1)], constant_values=-9)),
        "a": (("time", "node"), [values]),
        "b": (("time", "face"), [on_faces]),
    }
    xr.Dataset(variables, TIME).to_netcdf(tmp_path / "ugrid.nc")
    assert "variables: a_surface, b_surface\n" in ingest(tmp_path / "ugrid.nc")
    expected = in_triangles(nodes, triangles, values, POINTS)
    assert 0 < np.isnan(expected).sum() < 100
    np.testing.assert_allclose(at(client, dataset, "a", POINTS), expected, atol=1e-5)
    assert mean_of(client, dataset, "a", BOX) == pytest.approx(
        area_mean(*node_outlines(nodes, triangles, values), BOX), abs=1e-3
    )
    assert mean_of(client, dataset, "b", BOX) == pytest.approx(area_mean(nodes[triangles], on_faces, BOX), abs=1e-3)


def check_mpas(ingest, client, dataset, grid, folder):
    """SciPy's Delaunay triangles and Voronoi cells come from the centres alone."""
    with xr.open_dataset(grid) as mesh:
        centres = unit(np.degrees(mesh["latCell"].values), np.degrees(mesh["lonCell"].values))
    values = RANDOM.random((1, len(centres), 2))
    data = {"theta": (("Time", "nCells", "nVertLevels"), values), "xtime": ("Time", [b"2026-12-01_06:00:00   "])}
    xr.Dataset(data).to_netcdf(folder / "history.nc")
    assert "run 2026-12-01T06:00:00Z" in ingest("--grid", grid, folder / "history.nc")
    expected = in_triangles(centres, ConvexHull(centres).simplices, values[0, :, 1], POINTS)
    np.testing.assert_allclose(at(client, dataset, "theta", POINTS, level=2), expected, atol=1e-5)
    cells = SphericalVoronoi(centres)
    cells.sort_vertices_of_regions()
    expected = area_mean([cells.vertices[region] for region in cells.regions], values[0, :, 1], BOX)
    assert mean_of(client, dataset, "theta", BOX, level=2) == pytest.approx(expected, abs=1e-3)


def test_mpas(ingest, client, dataset, tmp_path):
    cells = SphericalVoronoi(normal(RANDOM.normal(size=(100, 3))))
    cells.sort_vertices_of_regions()
    mesh = {
        "verticesOnCell": (("nCells", "maxEdges"), [[v + 1 for v in r] + [1] * (14 - len(r)) for r in cells.regions]),
        "nEdgesOnCell": ("nCells", [len(region) for region in cells.regions]),
    }
    for name, dimension, places in (("Cell", "nCells", cells.points), ("Vertex", "nVertices", cells.vertices)):
        lat, lon = np.radians(degrees(places))
        mesh |= {"lat" + name: (dimension, lat), "lon" + name: (dimension, lon % (2 * np.pi))}
    xr.Dataset(mesh).to_netcdf(tmp_path / "mesh.nc")
    check_mpas(ingest, client, dataset, tmp_path / "mesh.nc", tmp_path)


@pytest.fixture
def samples(corpus):
    if not (folder := corpus.parent / "meshes").is_dir():
        pytest.skip("there is no folder `meshes` beside the corpus")
    return folder


def test_real_mpas(ingest, client, dataset, samples, tmp_path):
    check_mpas(ingest, client, dataset, samples / "mpas_mesh.nc", tmp_path)


def test_real_fesom(ingest, client, dataset, samples):
    ingest("--grid", samples / "fesom_ugrid_mesh.nc", samples / "fesom_sst.nc")
    with xr.open_dataset(samples / "fesom_ugrid_mesh.nc") as mesh, xr.open_dataset(samples / "fesom_sst.nc") as data:
        nodes, triangles = unit(mesh["lat"].values, mesh["lon"].values), mesh["face_nodes"].values.T - 1
        values = data["sst"].values[0]
    expected = in_triangles(nodes, triangles, values, POINTS)
    assert 20 < np.isnan(expected).sum() < 100  # land
    np.testing.assert_allclose(at(client, dataset, "sst", POINTS), expected, atol=1e-4)
    near = triangles[(nodes[triangles] @ unit(5, -15)).max(axis=1) > 0.6]
    assert mean_of(client, dataset, "sst", BOX) == pytest.approx(
        area_mean(*node_outlines(nodes, near, values), BOX), abs=2e-3
    )


@pytest.mark.parametrize("has_grid_file", [False, True])
def test_real_icon(ingest, client, dataset, samples, has_grid_file):
    grid = ["--grid", samples / "icon_regional_grid.nc"] * has_grid_file
    ingest(*grid, "--variables", "t", samples / "icon_regional_data.nc")
    with xr.open_dataset(samples / "icon_regional_data.nc", decode_timedelta=False) as data:
        lat, lon, *corners = (
            np.degrees(data[name].values.astype(float)) for name in ("clat", "clon", "clat_bnds", "clon_bnds")
        )
        level, values, corners = data["generalVerticalLayer"].item(0), data["t"].values[0, 0], unit(*corners)
    middles = np.column_stack(degrees(np.einsum("k,cki->ci", [0.6, 0.3, 0.1], corners)))
    np.testing.assert_array_equal(at(client, dataset, "t", middles, level=level, interpolation="nearest"), values)
    # Halfway between the centres of two cells, amid others, is their mean.
    centres = unit(lat, lon)
    first = np.argmax(centres @ centres.mean(axis=0))
    for second in np.argsort(-(centres @ centres[first]))[1:4]:
        halfway = np.column_stack(degrees(centres[[first]] + centres[[second]]))
        assert at(client, dataset, "t", halfway, level=level).item() == pytest.approx(
            values[[first, second]].mean(), abs=1e-3
        )
    box = *np.quantile([lon, lat], 0.2, axis=1), *np.quantile([lon, lat], 0.7, axis=1)
    assert mean_of(client, dataset, "t", box, level=level) == pytest.approx(area_mean(corners, values, box), abs=1e-3)
