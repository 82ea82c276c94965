"""Regridding, projected and reduced grids, and turned winds, through every front."""

import io
import json
import urllib.parse
import urllib.request

import numpy as np
import pyarrow.parquet as pq
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from reference import grids

import isotach

GRIDS = {
    "lambert": grids.Projected("+proj=lcc +lat_1=30 +lat_2=60 +lat_0=45 +lon_0=-100", 150, 290, 20e3),
    "polar": grids.Projected("+proj=stere +lat_0=90 +lon_0=-45", 90, 100, 50e3),
    "reduced": grids.Reduced(40),
}
LAMBERT = GRIDS["lambert"]
BOXES = {"lambert": (250, 38, 272.5, 51), "polar": (150, 70, -130, 85), "reduced": (-30, -20, 45, 62)}
LATS, LONS = np.arange(90, -91, -1.5), np.arange(0, 360, 1.5)
ONE = {"member": 1, "lead": 6}

on_each_grid = pytest.mark.parametrize("name", GRIDS)


@pytest.fixture(scope="module")
def sources():
    made = {name: grids.forecast(grid, ["t", "u", "v"]) for name, grid in GRIDS.items()}
    for name in ("lambert", "polar"):
        made[name].u.attrs["standard_name"], made[name].v.attrs["standard_name"] = "x_wind", "y_wind"
        made[name]["wdir"] = (made[name].t * 30 % 360).assign_attrs(units="degree", kind="direction", winds="grid")
    made["lambert"]["code"] = made["lambert"].t.round().assign_attrs(kind="category")
    plain = np.stack([grids.weather(LATS[:, None], LONS, 7 + k) for k in range(4)])
    plain[:, 25:28, 170:174] = np.nan
    times = grids.RUN + np.arange(4) * np.timedelta64(6, "h")
    made["truth"] = xr.Dataset(
        {"t": (("valid_time", "lat", "lon"), plain, {"units": "m s-1"})},
        {"valid_time": times, "lat": LATS, "lon": LONS},
    )
    return made


@pytest.fixture(scope="module")
def gateway(serve, tmp_path_factory, sources):
    with serve(tmp_path_factory.mktemp("grids")) as running, isotach.connect(running.url) as client:
        for name, data in sources.items():
            client.write(name, data)
        yield running


@pytest.fixture(scope="module")
def client(gateway):
    with isotach.connect(gateway.url) as connected:
        yield connected


@pytest.fixture
def read(client):
    """Reads from both layouts, which must agree to the bit."""

    def from_both(*args, **keys):
        maps, series = (client.read(*args, layout=layout, **keys).to_xarray() for layout in ("map", "series"))
        xr.testing.assert_identical(maps, series)
        return maps

    return from_both


def get(gateway, path, **keys):
    with urllib.request.urlopen(f"{gateway.http}{path}?{urllib.parse.urlencode(keys)}", timeout=60) as answer:
        return answer.read()


def in_box(grid, box):
    west, south, east, north = box
    return (grid.lat >= south) & (grid.lat <= north) & ((grid.lon - west) % 360 <= (east - west) % 360)


def assert_same_longitudes(got, want):
    assert_array_equal(np.isnan(got), np.isnan(want))
    assert np.nanmax(abs((np.asarray(got) - np.asarray(want) + 180) % 360 - 180)) < 1e-4


def truth_at(sources, lat, lon):
    return grids.bilinear(
        sources["truth"].t.values, *np.broadcast_arrays((90 - lat) / 1.5, lon % 360 / 1.5), wraps=True
    )


@on_each_grid
def test_whole_fields_come_back_with_their_coordinates(read, client, sources, name):
    got, grid = read(name, "t"), GRIDS[name]
    assert got.t.dims == ("member", "lead", "y", "x")
    assert_array_equal(got.t, sources[name].t)
    assert_allclose(got.lat, grid.lat, atol=1e-5)
    assert_same_longitudes(got.lon, grid.lon)
    exists = ~np.isnan(grid.lat)
    table = client.read(name, "t", **ONE).to_pandas()
    assert_array_equal(table.t, sources[name].t[1, 1].values[exists])
    assert_array_equal(table.lat, got.lat.values[exists])
    assert_array_equal(table.lon, got.lon.values[exists])
    counts = read(name, "t", lead=0, ensemble="count").t_count
    assert_array_equal(counts, np.where(exists, 3, np.nan))


@on_each_grid
@pytest.mark.parametrize("stride", [1, 3])
def test_a_box_has_the_cells_whose_centres_lie_in_it(read, client, sources, name, stride):
    keys, grid = {"box": BOXES[name], "stride": stride}, GRIDS[name]
    got, inside = read(name, "t", **keys), in_box(grid, BOXES[name])
    cells = np.ix_(got.y, got.x)
    assert_array_equal(got.t, np.where(inside, sources[name].t, np.nan)[..., cells[0], cells[1]])
    assert_array_equal(np.diff(got.y), stride)
    assert stride > 1 or inside[cells].sum() == inside.sum()
    selection = client.read(name, "t", **keys)
    table = selection.to_pandas()
    assert_array_equal(table.t, got.t.values[..., inside[cells]].ravel())
    assert_array_equal(table.lon[: inside[cells].sum()], got.lon.values[inside[cells]])
    assert table.lon.between(BOXES[name][0], BOXES[name][0] + 180).all(), "longitudes in the box's convention"
    assert selection.explain()["rows"] == len(table)
    parts = [client.read(name, "t", part={"index": i, "of": 7}, **keys).to_arrow()["t"] for i in range(7)]
    assert_array_equal(np.concatenate(parts), table.t)


@pytest.mark.parametrize("name", ["lambert", "polar"])
def test_regridding_a_projected_grid_matches_its_projection(read, sources, name):
    got, grid = read(name, "t", grid=0.25, box=BOXES[name]), GRIDS[name]
    west, south, east, north = BOXES[name]
    assert_array_equal(got.lat, np.arange(north, south - 0.1, -0.25))
    assert_array_equal(got.lon, np.arange(west, west + (east - west) % 360 + 0.1, 0.25))
    want = grid.at(sources[name].t.values, got.lat.values[:, None], got.lon.values)
    assert np.isfinite(want).mean() > 0.9
    assert_allclose(got.t, want, atol=5e-3)


def test_regridding_a_reduced_grid_goes_along_its_rows(read, sources):
    got = read("reduced", "t", grid=2, **ONE)
    assert_array_equal(got.lat, np.arange(90, -91, -2))
    assert_array_equal(got.lon, np.arange(0, 360, 2))
    assert_allclose(got.t, GRIDS["reduced"].at(sources["reduced"].t[1, 1].values, got.lat, got.lon), atol=1e-4)


@pytest.mark.parametrize("step", [0.4, 1.5, 3, 7])
def test_regridding_crosses_the_seam_and_leaves_out_missing_corners(read, sources, step):
    got = read("truth", "t", grid=step, box=(-140, -90, 35, 90))
    assert_allclose(got.t, truth_at(sources, got.lat.values[:, None], got.lon.values), atol=1e-5)


@pytest.mark.parametrize("interpolation", ["bilinear", "nearest"])
def test_regridded_values_are_those_of_points(read, interpolation):
    lats, lons = np.linspace(25, 65, 45), np.linspace(-140, -60, 70)
    variables = {"u": "u", "wdir": "wdir", "code": "code", "both": "code * hypot(u, v)"}
    for keys in ({}, {"over": "12h:mean", "ensemble": "mean"}):
        keys["interpolation"] = interpolation
        maps = read("lambert", variables, grid={"lat": lats, "lon": lons}, **keys)
        points = read("lambert", variables, points=[(lat, lon) for lat in lats[::-1] for lon in lons], **keys)
        for column in maps:
            assert 0 < np.isnan(maps[column]).mean() < 0.9
            assert_array_equal(maps[column].values.ravel(), points[column].values.ravel())


@pytest.mark.parametrize("interpolation", ["bilinear", "nearest"])
def test_values_regridded_from_a_regular_grid_are_those_of_points(client, read, sources, dataset, interpolation):
    region = sources["truth"].sel(lat=slice(70, 10), lon=slice(200, 300))
    turning = (region.t * 30 % 360).assign_attrs(kind="direction")
    client.write(dataset, region.assign(wdir=turning, code=region.t.round().assign_attrs(kind="category")))
    lats, lons = np.arange(89, -10, -0.5), np.arange(-250, -50, 1.25)
    keys = {"interpolation": interpolation, "time": "2027-01-01T06"}
    maps = read(dataset, "*", grid={"lat": lats, "lon": lons}, **keys)
    points = read(dataset, "*", points=[(lat, lon) for lat in lats for lon in lons], **keys)
    for column in ("t", "wdir", "code"):
        assert 0 < np.isnan(maps[column]).mean() < 0.9
        assert_array_equal(maps[column].values.ravel(), points[column].values)


def test_the_grid_of_another_dataset(read, sources):
    got = read("truth", "t", grid="lambert")
    assert_allclose(got.t, truth_at(sources, got.lat.values, got.lon.values), atol=1e-4)
    assert_allclose(got.lat, LAMBERT.lat, atol=1e-5)
    back = read("lambert", "t", grid="truth", box=BOXES["lambert"], stride=2)
    assert_array_equal(back.lat, read("truth", "t", box=BOXES["lambert"], stride=2).lat)
    xr.testing.assert_identical(read("truth", "t", grid="regular"), read("truth", "t"))
    regular = read("lambert", "t", grid="regular", **ONE)
    assert_allclose(np.diff(regular.lon), 0.2)
    assert abs(regular.lat.max() - LAMBERT.lat.max()) < 0.2


def test_models_on_different_grids_share_one(client, read):
    with pytest.raises(isotach.InvalidError, match="different grids: put them on one with grid"):
        client.read(["lambert", "polar"], "t").to_xarray()
    both = client.read(["lambert", "reduced"], "t", grid=1, **ONE).to_xarray()
    assert_array_equal(both.t[0], read("lambert", "t", grid=1, **ONE).t)
    assert_array_equal(both.t[1], read("reduced", "t", grid={"lat": both.lat, "lon": both.lon}, **ONE).t)


@pytest.mark.parametrize("grid", [0.5, "truth", "lambert"])
def test_verification_against_another_grid(client, read, sources, grid):
    keys = {"grid": grid, "box": BOXES["lambert"], "member": 0}
    got = read("lambert", "t", verify={"against": "truth", "scores": ["bias", "rmse"]}, **keys)
    cells = client.read("lambert", "t", **keys).to_xarray()
    if grid == "lambert":
        lat, lon, forecast = LAMBERT.lat, LAMBERT.lon, sources["lambert"].t[0].values
        weights = in_box(LAMBERT, BOXES["lambert"]) / LAMBERT.projection.get_factors(lon, lat).areal_scale
    else:
        lat, lon = np.broadcast_arrays(cells.lat.values[:, None], cells.lon.values)
        forecast, weights = LAMBERT.at(sources["lambert"].t[0].values, lat, lon), np.cos(np.radians(lat))
    errors = forecast - truth_at(sources, lat, lon)
    weights = weights * np.isfinite(errors)
    mean = lambda values: np.nansum(values * weights, (1, 2)) / weights.sum((1, 2))  # noqa: E731
    assert_array_equal(got.t_count, (weights > 0).sum((1, 2)))
    assert_allclose(got.t_bias, mean(errors), atol=2e-3)
    assert_allclose(got.t_rmse, np.sqrt(mean(errors**2)), atol=2e-3)


@pytest.mark.parametrize("name", ["lambert", "polar"])
def test_winds_are_turned_to_east_and_north(read, sources, name):
    grid, stored = GRIDS[name], sources[name]
    east, north = grid.to_earth(stored.u.values, stored.v.values)
    assert abs(east - stored.u).max() > 2
    assert_allclose(read(name, "u").u, east, atol=5e-3)
    assert_allclose(read(name, "v").v, north, atol=5e-3)
    assert_allclose(read(name, "v", over="12h:max", lead=12).v, north[:, 1:3].max(axis=1), atol=5e-3)
    assert_allclose((read(name, "wdir").wdir - stored.wdir - grid.azimuth + 180) % 360, 180, atol=0.03)
    as_stored = read(name, ["u", "v", "wdir"], winds="grid")
    for variable in as_stored:
        assert_array_equal(as_stored[variable], stored[variable])
    lat, lon = grid.lat[40:60:3, 30:70:6].ravel() + 0.05, grid.lon[40:60:3, 30:70:6].ravel()
    assert_allclose(read(name, "u", points=np.c_[lat, lon]).u, grid.at(east, lat, lon), atol=0.03)


def test_areas_reduce_turned_winds(read, sources):
    west, south, east, north = box = (-120, 40, -108, 50)
    polygon = f"POLYGON(({west} {south}, {east} {south}, {east} {north}, {west} {north}, {west} {south}))"
    eastward, _ = LAMBERT.to_earth(sources["lambert"].u.values, sources["lambert"].v.values)
    want = eastward[..., in_box(LAMBERT, box)].mean(axis=-1)
    assert_allclose(read("lambert", "u", areas=polygon).u[..., 0], want, atol=0.03)


def test_a_component_without_its_partner_is_refused(client, sources):
    run = sources["lambert"]
    client.write("half", run[["u"]])
    with pytest.raises(isotach.InvalidError, match=r'other component, which is not stored.*winds="grid"'):
        client.read("half", "u").explain()
    client.write("half", run[["v"]].isel(lead=[0, 1]))
    assert_array_equal(client.read("half", "u", lead=6).to_numpy(), client.read("lambert", "u", lead=6).to_numpy())
    with pytest.raises(isotach.InvalidError, match=r'needs v_surface \(.*12h.*winds="grid"'):
        client.read("half", "u").to_numpy()
    assert_array_equal(client.read("half", "u", winds="grid").to_numpy(), run.u)


def test_the_winds_of_a_real_lambert_grid(cli, corpus, gateway, client):
    cli("ingest", "--server", gateway.url, "--dataset", "nam", next(corpus.rglob("grib2_lambert_nam_multifield_uv.*")))
    winds = ["u_isobaric", "v_isobaric"]
    keys = {"level": 500, "points": [(47.764, -122.0814)], "interpolation": "nearest"}
    assert_allclose(client.read("nam", winds, **keys).to_numpy().ravel(), [18.692, 2.308], atol=2e-3)
    stored = client.read("nam", winds, winds="grid", **keys).to_numpy().ravel()
    assert_allclose(stored, [18.7785, -1.4471], atol=1e-4)


@on_each_grid
@pytest.mark.parametrize("keys", [{}, {"winds": "grid"}, {"box": True}, {"grid": 2}, {"grid": "reduced"}], ids=str)
def test_what_is_saved_or_written_reads_the_same(client, dataset, name, keys):
    keys = keys | ({"box": BOXES[name]} if "box" in keys else {})
    selection = client.read(name, ["t", "u", "v"], lead=[6], **keys)
    want = client.read(name, ["t", "u", "v"], lead=[6], **keys | {"winds": "earth"}).to_pandas().dropna()
    selection.save(dataset)
    copies = [dataset]
    if (name, "box" in keys) != ("reduced", True):
        client.write(f"{dataset}_written", selection.to_xarray())
        copies.append(f"{dataset}_written")
    for copy in copies:
        got = client.read(copy, ["t", "u", "v"], box=keys.get("box")).to_pandas().dropna()
        assert_allclose(got[["lat", "t", "u", "v"]], want[["lat", "t", "u", "v"]], atol=1e-3)
        assert_same_longitudes(got.lon, want.lon)


def test_rows_that_run_northward_are_turned_over(client, sources, dataset):
    client.write(dataset, sources["lambert"][["u", "v"]].isel(y=slice(None, None, -1)).transpose("y", "x", ...))
    assert_array_equal(client.read(dataset, "u").to_numpy(), client.read("lambert", "u").to_numpy())


@on_each_grid
def test_the_lazy_backend_and_files(client, gateway, tmp_path, name):
    for keys in ({}, {"box": BOXES[name]}, {"grid": 1.5, "box": BOXES[name]}, {"grid": "truth", "box": BOXES[name]}):
        want = client.read(name, ["t", "u"], **keys).to_xarray()
        lazy = xr.open_dataset(f"{gateway.url}/{name}", engine="isotach", variables=["t", "u"], **keys).isel(run=0)
        part = dict(zip(want.t.dims, (1, [0, 3], slice(2, None, 3), [1, 2, 9]), strict=True))
        xr.testing.assert_equal(lazy.isel(part), want.isel(part))
    selection = client.read(name, "t", box=BOXES[name])
    selection.to_netcdf(tmp_path / "box.nc")
    selection.to_zarr(tmp_path / "box.zarr")
    for file in (xr.load_dataset(tmp_path / "box.nc"), xr.load_dataset(tmp_path / "box.zarr", engine="zarr")):
        # A file may have the projection's own coordinates in place of the numbers of rows and columns.
        values = file.drop_vars(["y", "x", "crs"], errors="ignore")
        xr.testing.assert_equal(values, selection.to_xarray().drop_vars(["y", "x"]))


@on_each_grid
def test_sql_has_the_rows_of_read(client, name):
    rows = client.read(name, ["t", "u"]).to_pandas()
    lat, lon = rows.lat[1234], rows.lon[1234]
    for where, wanted in {
        "true": rows.lat.notna(),
        "lat between 40 and 75 and lon between -110 and 20": rows.lat.between(40, 75) & rows.lon.between(-110, 20),
        "lon > 170 or lon < -125": (rows.lon > 170) | (rows.lon < -125),
        f"lat = {lat:.17e} and lon = {lon:.17e}": (rows.lat == lat) & (rows.lon == lon),
        "lat > 91": rows.lat > 91,
    }.items():
        got = client.sql(f"select lat, lon, t, u from {name}.surface where {where}").to_pandas()
        assert_array_equal(*(np.unique(table[[*got]], axis=0) for table in (got, rows[wanted])))
        assert client.sql(f"select count(*) from {name}.surface where {where}")[0][0].as_py() == wanted.sum()
    pooled = client.sql(f"select max(t) t from {name}.surface group by run, lead_hours, lat, lon")["t"]
    assert_array_equal(np.sort(pooled), np.sort(rows.groupby(["lead_hours", "lat", "lon"]).t.max()))


@on_each_grid
def test_parquet_rest_and_edr(cli, client, gateway, tmp_path, name):
    keys = {"variables": "u", "box": ",".join(map(str, BOXES[name])), **ONE}
    flags = [f"--{key}={value}" for key, value in keys.items()]
    cli("export", "--store", gateway.store, "--dataset", name, *flags, "--to", tmp_path / "out")
    selection = client.read(name, "u", box=BOXES[name], **ONE)
    columns = ["lat", "lon", "u"]
    assert_array_equal(pq.read_table(tmp_path / "out").to_pandas()[columns], selection.to_pandas()[columns])

    want, path = selection.to_xarray(), f"/v1/datasets/{name}/read"
    array, cells = (json.loads(get(gateway, path, shape=shape, **keys)) for shape in ("array", "coordinates"))
    assert array["dims"] == ["y", "x"]
    assert_array_equal(np.array(array["columns"][0]["values"], np.float32).reshape(array["shape"]), want.u)
    for column in cells["columns"]:
        assert_array_equal(np.array(column["values"], float).reshape(cells["shape"]), want[column["name"]])

    query = {"bbox": keys["box"], "parameter-name": "u", "member": 1, "datetime": "2027-01-01T06:00:00Z"}
    coverage = json.loads(get(gateway, f"/edr/collections/{name}.surface/cube", **query))
    regular = client.read(name, "u", box=BOXES[name], grid="regular", **ONE).to_xarray()
    assert_array_equal(np.array(coverage["ranges"]["u"]["values"], np.float32), regular.u.values.ravel())
    extent = json.loads(get(gateway, f"/edr/collections/{name}.surface"))["extent"]["spatial"]["bbox"][0]
    assert extent[1] == pytest.approx(np.nanmin(GRIDS[name].lat), abs=0.01)


def test_a_tile_is_clear_outside_a_projected_grid(gateway):
    tile = Image.open(io.BytesIO(get(gateway, "/v1/datasets/lambert/tiles/1/0/0.png", variables="t", **ONE)))
    pixels = (np.arange(256) + 0.5) / 512
    lats = np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * pixels))))
    inside = np.isfinite(LAMBERT.at(LAMBERT.lat, lats[:, None], pixels * 360 - 180))
    assert (inside != (np.asarray(tile.convert("RGBA"))[..., 3] > 0)).sum() < 3 < inside.sum()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grid": 0}, "a step is from"),
        ({"grid": [1, 2]}, "say which is which"),
        ({"grid": {"lat": 1}}, "both lat and lon"),
        ({"grid": {"lat": [], "lon": [1]}}, "at least one latitude"),
        ({"grid": {"lat": [1, 3, 2], "lon": [1]}}, "must descend"),
        ({"grid": 0.001}, "more than the limit"),
        ({"grid": 1, "box": (0.2, 0, 0.4, 5)}, "no multiple of 1"),
        ({"grid": 1, "box": (0, 5, 1, 0)}, "south lies north"),
        ({"grid": "regular", "box": (0, 0, 5, 5)}, "no grid point lies within"),
        ({"grid": "absent"}, "absent"),
        ({"grid": "truth/absent"}, "has no variable"),
        ({"grid": 1, "points": [(0, 0)]}, "does not go with points"),
        ({"window": (0, 0, 150, 5)}, "150 rows and 290 columns"),
        ({"verify": "truth"}, "put them on one with the key grid"),
    ],
    ids=str,
)
def test_refusals_name_the_cause(client, keys, message):
    with pytest.raises(isotach.IsotachError, match=message):
        client.read("lambert", "t", **keys).to_numpy()
