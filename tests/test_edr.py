"""OGC API EDR, driven by OWSLib, checked by the pydantic models, and compared with `read`."""

import json
import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
import shapely
import xarray as xr
from covjson_pydantic.coverage import Coverage, CoverageCollection
from edr_pydantic.capabilities import ConformanceModel, LandingPageModel
from edr_pydantic.collections import Collection, Collections, Instance, Instances
from owslib.ogcapi.edr import EnvironmentalDataRetrieval

import isotach

RUNS = ["2027-01-01T00:00:00Z", "2027-01-01T12:00:00Z"]
HOURS = np.timedelta64(1, "h")
POINT = "POINT(114.3 30.6)"
HOSTILE = 'a "name" \\ <b>\n'


def ensemble():
    random = np.random.default_rng(0)
    coords = {
        "run": np.array([run[:-1] for run in RUNS], "datetime64[ns]"),
        "member": [0, 1, 2],
        "level": ("level", [250.0, 500.0, 700.0, 850.0], {"units": "hPa"}),
        "lead": (np.arange(0, 30, 6) * HOURS).astype("timedelta64[ns]"),
        "lat": np.linspace(90, -90, 37),
        "lon": np.arange(0, 360, 5.0),
    }
    t = random.normal(250, 10, (2, 3, 4, 5, 37, 72)).astype(np.float32)
    t2m = t[:, :, 0] * 10.0 ** random.integers(-12, 18, (37, 72))
    t2m[..., 12, 20:22] = np.nan
    flat = ("run", "member", "lead", "lat", "lon")
    variables = {
        "t": (list(coords), t, {"units": "K"}),
        "t2m": (flat, t2m, {"units": "K", "long_name": HOSTILE}),
        "tp": (flat, t[:, :, 1].cumsum(axis=2), {"units": "mm", "statistic": "sum"}),
    }
    return xr.Dataset(variables, coords)


@pytest.fixture(scope="module")
def client(gateway):
    client, data = isotach.connect(gateway.url), ensemble()
    client.write("edr-ens", data[["t", "t2m"]])
    client.write("edr-ens", data[["tp"]].isel(lead=slice(1, None)), period={"tp": "lead"})
    regional = data.t.isel(run=0, lat=slice(8, 16), lon=slice(32, 41)).drop_vars("run")
    client.write("edr.past", regional.assign_coords(lead=data.run.values[0] + data.lead.values).rename(lead="time"))
    return client


@pytest.fixture(scope="module")
def root(gateway, client):
    return f"{gateway.http}/edr"


@pytest.fixture(scope="module")
def owslib(root):
    return EnvironmentalDataRetrieval(root)


@pytest.fixture(scope="module")
def get(root):
    def get(path, status=200, **parameters):
        names = {key.replace("_", "-"): value for key, value in parameters.items()}
        response = requests.get(f"{root}/collections/{path}", names, timeout=60)
        assert response.status_code == status, response.text
        return response

    return get


def coverages(answer):
    """Returns the coverages of an answer that the models accept."""
    if isinstance(answer, requests.Response):
        assert answer.headers["content-type"] == "application/prs.coverage+json"
        answer = answer.json()
    (Coverage if answer["type"] == "Coverage" else CoverageCollection).model_validate_json(json.dumps(answer))
    return answer.get("coverages", [answer])


def array_of(coverage, name):
    """Returns a range with its axes, which must fit it."""
    found, axes = coverage["ranges"][name], coverage["domain"]["axes"]
    values = np.array(found["values"], float).astype(np.float32).reshape(found["shape"])
    labels = {axis: axes[axis]["values"] for axis in found["axisNames"] if axis != "composite"}
    return xr.DataArray(values, labels, found["axisNames"])


def assert_equal(answer, name, want):
    """Compares a coverage for each member with what `read` gave, labels and all."""
    want = want.swap_dims(lead="valid_time") if "lead" in want.dims else want
    want = want.assign_coords(valid_time=[f"{t}Z" for t in want.valid_time.values.astype("datetime64[s]")])
    names = {"valid_time": "t", "level": "z", "lat": "y", "lon": "x"}
    want = want.rename({dim: names[dim] for dim in want.dims if dim in names})
    found = coverages(answer)
    assert [coverage["isotach:member"] for coverage in found] == want.member.values.tolist()
    for coverage in found:
        got, own = array_of(coverage, name), want.sel(member=coverage["isotach:member"])
        if "point" in own.dims:
            got, own = got.squeeze([dim for dim in "xy" if dim in got.dims]), own.squeeze("point")
        np.testing.assert_array_equal(got, own.transpose(*got.dims))
        for dim in got.dims:
            np.testing.assert_array_equal(got[dim], own[dim])


def read(client, name, dataset="edr-ens", **request):
    found = client.read(dataset, name, **request).to_xarray()
    return found[name] if isinstance(found, xr.Dataset) else found


def test_owslib_finds_its_way(owslib, root):
    assert "http://www.opengis.net/spec/ogcapi-edr-1/1.1/conf/core" in owslib.conformance()["conformsTo"]
    assert {"edr-ens.surface", "edr-ens.isobaric", "edr.past.isobaric"} <= set(owslib.data())
    assert set(owslib.collection("edr-ens.surface")["parameter_names"]) == {"t2m", "tp"}
    examples = {"coords": POINT, "within": 500, "bbox": "0,0,10,10"}
    shapes = {"area": "POLYGON((0 0,9 0,9 9,0 0))", "trajectory": "LINESTRING(0 0,9 9)"}
    paths = owslib.api()["paths"]
    assert len(paths) == 17
    for path, operations in paths.items():
        parameters = operations["get"]["parameters"]
        assert all(parameter["description"] for parameter in parameters)
        needed = [p["name"] for p in parameters if p["required"] and p["in"] == "query"]
        values = examples | {"coords": shapes.get(path.rpartition("/")[2], POINT)}
        url = root + path.format(collectionId="edr-ens.isobaric", instanceId=RUNS[0])
        assert requests.get(url, {name: values[name] for name in needed}, timeout=60).status_code == 200, path


def test_the_models_accept_the_descriptions(root, get):
    for model, path in (LandingPageModel, ""), (ConformanceModel, "/conformance"), (Collections, "/collections"):
        model.model_validate_json(requests.get(root + path, timeout=60).text)
    latest = Collection.model_validate_json(get("edr-ens.isobaric").text)
    assert latest.extent.spatial.bbox == [[-180, -90, 180, 90]]
    assert latest.extent.vertical.values == ["250", "500", "700", "850"]
    assert latest.extent.temporal.values[::4] == [RUNS[1], "2027-01-02T12:00:00Z"]
    assert latest.extent.custom[0].values == ["0", "1", "2"]
    runs = Instances.model_validate_json(requests.get(latest.data_queries.instances.link.href, timeout=60).text)
    assert [instance.id for instance in runs.instances] == RUNS
    assert Instance.model_validate_json(get("edr-ens.isobaric/instances/2027010100").text) == runs.instances[0]
    past = Collection.model_validate_json(get("edr.past.isobaric").text)
    assert past.extent.spatial.bbox == [[160, 15, -160, 50]]
    assert past.data_queries.instances is None
    assert get("edr-ens.surface").json()["parameter_names"]["t2m"]["observedProperty"]["label"] == HOSTILE


def test_owslib_reads_what_read_does(owslib, client):
    at = {"points": [(30.6, 114.3)]}
    answer = owslib.query_data("edr-ens.surface", "position", coords=POINT, parameter_names=["t2m"])
    assert_equal(answer, "t2m", read(client, "t2m", **at))
    assert answer["parameters"]["t2m"]["observedProperty"]["label"] == {"en": HOSTILE}
    answer = owslib.query_data(f"edr-ens.isobaric/instances/{RUNS[0]}", "position", coords=POINT, z=500)
    assert_equal(answer, "t", read(client, "t", run=RUNS[0], level=[500], **at))
    answer = owslib.query_data("edr-ens.surface", "cube", bbox=[-20, 20, 120, 40], datetime_="2027-01-02T00:00Z/..")
    assert_equal(answer, "t2m", read(client, "t2m", box=(-20, 20, 120, 40), lead=slice(12, None)))
    assert None in answer["coverages"][0]["ranges"]["t2m"]["values"]


@pytest.mark.parametrize(
    ("parameters", "keys", "domain"),
    [
        ({}, {}, "Grid"),
        ({"z": "850,250,123", "member": "2,0,9"}, {"level": [250, 850], "member": [0, 2]}, "Grid"),
        ({"z": "850/500", "member": "1"}, {"level": [500, 700, 850], "member": [1]}, "Grid"),
        ({"z": "R3/250/300", "member": "R2/0/2"}, {"level": [250, 850], "member": [0, 2]}, "Grid"),
        ({"z": "R2/250/300", "interpolation": "nearest"}, {"level": [250], "interpolation": "nearest"}, "PointSeries"),
        ({"datetime": "2027-01-02T08:00:00 08:00"}, {"lead": [12]}, "VerticalProfile"),
        ({"datetime": "2027-01-02T12:00Z,../2027-01-01T18:00:00.000Z"}, {"lead": [0, 6, 24]}, "Grid"),
    ],
)
def test_positions(get, client, parameters, keys, domain):
    answer = get("edr-ens.isobaric/position", coords=POINT, **parameters)
    assert_equal(answer, "t", read(client, "t", points=[(30.6, 114.3)], **keys))
    assert {coverage["domain"]["domainType"] for coverage in coverages(answer)} == {domain}


@pytest.mark.parametrize("coords", ["MULTIPOINT((1 2),(-3 4))", "multipoint (1 2, -3 4)"])
def test_several_points(get, client, coords):
    found = coverages(get("edr-ens.surface/position", coords=coords))
    assert [coverage["domain"]["axes"]["x"]["values"] for coverage in found] == [[1], [-3]] * 3
    want = read(client, "t2m", points=[(2, 1), (4, -3)]).transpose("member", "point", "lead")
    np.testing.assert_array_equal([array_of(coverage, "t2m") for coverage in found], want.values.reshape(6, 5))


def test_sums_say_their_periods(get, client):
    totals = coverages(get("edr-ens.surface/position", coords=POINT))[0]["ranges"]
    assert totals["tp"]["isotach:period_hours"] == [None, 6, 12, 18, 24]
    assert totals["tp"]["values"][0] is None
    answer = get("edr-ens.surface/position", coords=POINT, parameter_name="tp", period="6h")
    assert coverages(answer)[0]["ranges"]["tp"]["isotach:period_hours"] == [6] * 4
    assert_equal(answer, "tp", read(client, "tp", points=[(30.6, 114.3)], period="6h"))


def test_an_analysis(get, client):
    answer = get("edr.past.isobaric/cube", bbox="170,20,400,-170,40,750", datetime="2027-01-01T06:00Z/..")
    keys = {"box": (170, 20, -170, 40), "level": [500, 700], "time": slice("2027-01-01T06", None)}
    assert_equal(answer, "t", read(client, "t", "edr.past", **keys))


def test_layers_on_a_grid_that_went_through_float32(get, client):
    tenths = (np.arange(470, 480) / 10).astype(np.float32).astype(float)
    coords = {"level": [0.0, 0.1, 0.4], "lat": tenths[::-1], "lon": tenths}
    soil = xr.DataArray(np.arange(300, dtype=np.float32).reshape(3, 10, 10), coords, name="w")
    soil = soil.assign_coords(time=np.datetime64("2027-01-01", "ns"), level_to=("level", [0.1, 0.4, 1.0]))
    client.write("edr-soil", soil.assign_attrs(level_type="soil"))
    square = "POLYGON((47.1 47.1,47.4 47.1,47.4 47.4,47.1 47.4,47.1 47.1))"
    [coverage] = coverages(get("edr-soil.soil/area", coords=square, z="0.4,R2/0/0.4"))
    assert coverage["domain"]["axes"]["z"] == {"values": [0, 0.4], "bounds": [0, 0.1, 0.4, 1]}
    np.testing.assert_array_equal(array_of(coverage, "w")[0], soil[::2, 5:9, 1:5])


def test_a_large_answer_is_streamed(get, client):
    answer = get("edr-ens.isobaric/cube", bbox="-180,-90,180,90")
    assert "content-length" not in answer.headers
    assert_equal(answer, "t", read(client, "t", box=(-180, -90, 180, 90)))


def assert_masked(answer, client, inside):
    """The cells with values are those of the whole globe that are inside, and the values are those of `read`."""
    [coverage] = coverages(answer)
    got = array_of(coverage, "t").squeeze(("t", "z"))
    whole = read(client, "t", member=0, level=500, lead=0)
    assert (np.diff(got.x) > 0).all()
    got = got.assign_coords(x=got.x % 360).reindex(x=whole.lon.values, y=whole.lat.values)
    np.testing.assert_array_equal(got, whole.where(inside(*np.meshgrid(whole.lon, whole.lat))))


ONE_MAP = {"member": 0, "z": 500, "datetime": RUNS[1]}


def star(seed):
    random = np.random.default_rng(seed)
    angles, radii = np.linspace(0, 2 * np.pi, 9, endpoint=False), random.uniform(15, 40, 9)
    corners = np.stack([radii * np.cos(angles) + random.uniform(-180, 180), radii * np.sin(angles)], axis=1)
    return shapely.convex_hull(shapely.multipoints(corners // 5 * 5)) if seed % 2 else shapely.Polygon(corners)


@pytest.mark.parametrize(
    "wkt",
    [
        "POLYGON((-20 10,40 10,40 60,-20 60,-20 10),(0 20,20 20,20 40,0 40,0 20))",
        "MULTIPOLYGON(((160 0,180 0,180 20,160 0)),((-180 0,-150 10,-180 20,-180 0)))",
        "POLYGON((-180 60,180 60,180 90,-180 90,-180 60))",
        *(star(seed).wkt for seed in range(8)),
    ],
)
def test_areas(get, client, wkt):
    def inside(lon, lat):
        return np.any([shapely.intersects_xy(shapely.from_wkt(wkt), lon + turn, lat) for turn in (-360, 0)], axis=0)

    assert_masked(get("edr-ens.isobaric/area", coords=wkt, **ONE_MAP), client, inside)


@pytest.mark.parametrize(
    ("x", "y", "within", "units", "km"),
    [(2, 61, 1500, "", 1500), (179, -3, 9e5, "m", 900), (-40, 80, 1000, "nmi", 1852), (0, 0, 1e6, "km", 1e6)],
)
def test_radii(get, client, x, y, within, units, km):
    def inside(lon, lat):
        lat, centre = np.radians(lat), math.radians(y)
        cosine = np.sin(lat) * math.sin(centre) + np.cos(lat) * math.cos(centre) * np.cos(np.radians(lon - x))
        return 6371 * np.arccos(cosine.clip(-1, 1)) <= km

    answer = get("edr-ens.isobaric/radius", coords=f"POINT({x} {y})", within=within, within_units=units, **ONE_MAP)
    assert_masked(answer, client, inside)


def test_trajectories(get, client):
    start = int(np.datetime64(RUNS[1][:-1], "s").astype(int))
    want = read(client, "t", points=[(2, 1), (14, 13), (26, 25), (38, 37)], member=1)
    path = f"1 2 850 {start},13 14 520 {start + 4 * 3600},25 26 100 {start + 12 * 3600},37 38 250 {start + 99 * 3600}"
    [coverage] = coverages(get("edr-ens.isobaric/trajectory", coords=f"LINESTRING ZM ({path})", member=1))
    assert coverage["domain"]["axes"]["composite"]["values"][1] == ["2027-01-01T16:00:00Z", 13, 14, 520]
    profile = want.isel(point=1, lead=0) / 3 + want.isel(point=1, lead=1) * 2 / 3
    between = np.interp(np.log(520), np.log(profile.level), profile)
    own = [want.isel(point=0, level=3, lead=0), between, np.nan, np.nan]
    np.testing.assert_allclose(array_of(coverage, "t"), np.array(own, np.float32), rtol=1e-6)

    timeless = coverages(get("edr-ens.isobaric/trajectory", coords="LINESTRING Z (1 2 850,13 14 500)", member=1))
    own = np.stack([want.isel(point=0, level=3), want.isel(point=1, level=1)], axis=1)
    np.testing.assert_array_equal([array_of(coverage, "t") for coverage in timeless], own)

    flat = coverages(get("edr-ens.isobaric/trajectory", coords="LINESTRING(1 2,13 14,25 26,37 38)", member=1))
    own = want.transpose("lead", "level", "point").values.reshape(20, 4)
    np.testing.assert_array_equal([array_of(coverage, "t") for coverage in flat], own)
    assert flat[5]["domain"]["axes"]["composite"]["values"][0] == ["2027-01-01T18:00:00Z", 1, 2, 500]


@pytest.mark.parametrize(
    ("path", "parameters"),
    [
        ("edr-ens.isobaric/position", {"coords": POINT, "z": "123"}),
        ("edr-ens.isobaric/position", {"coords": POINT, "member": "7/9"}),
        ("edr-ens.isobaric/position", {"coords": POINT, "datetime": "2020-01-01T00:00Z"}),
        ("edr-ens.isobaric/area", {"coords": "POLYGON((1 1,9 1,1 6,1 1))"}),
        ("edr-ens.isobaric/radius", {"coords": POINT, "within": "1"}),
        ("edr.past.isobaric/position", {"coords": POINT}),
        ("edr.past.isobaric/cube", {"bbox": "0,0,10,10"}),
    ],
)
def test_no_data(get, path, parameters):
    assert get(path, 204, **parameters).content == b""


@pytest.mark.parametrize(
    ("path", "parameters", "status", "says"),
    [
        ("nothing.surface", {}, 404, "no collection"),
        ("edr-ens", {}, 404, "named like"),
        ("edr-ens.height/position", {}, 404, "edr-ens.isobaric"),
        ("edr-ens.surface/instances/2020-01-01", {}, 404, RUNS[1]),
        ("edr.past.isobaric/instances/2027-01-01", {}, 404, "use datetime"),
        ("edr-ens.surface/corridor", {}, 404, "trajectory"),
        ("edr-ens.surface", {"f": "html"}, 400, "f: "),
        ("edr-ens.surface/position", {}, 400, "coords: position needs it"),
        ("edr-ens.surface/position", {"coords": "POINT(30.6 114.3)"}, 400, "longitude first"),
        ("edr-ens.surface/position", {"coords": "POINT(1,2)"}, 400, "2 numbers"),
        ("edr-ens.surface/position", {"coords": "POINT(nan 2)"}, 400, "2 numbers"),
        ("edr-ens.surface/position", {"coords": POINT, "parameter_name": "t"}, 400, "there are t2m, tp"),
        ("edr-ens.surface/position", {"coords": POINT, "level": "850"}, 400, "level: not a parameter"),
        ("edr-ens.surface/position", {"coords": POINT, "crs": "EPSG:3857"}, 400, "CRS84"),
        ("edr-ens.surface/position", {"coords": POINT, "f": "CSV"}, 400, "CoverageJSON"),
        ("edr-ens.surface/position", {"coords": POINT, "datetime": "2028-01-01/2027-01-01"}, 400, "backwards"),
        ("edr-ens.surface/position", {"coords": POINT, "z": "R0/1"}, 400, "z: "),
        ("edr-ens.surface/radius", {"coords": POINT, "within": "5", "within_units": "li"}, 400, "nmi"),
        ("edr-ens.surface/area", {"coords": "POLYGON((0 0,9 9,9 0,0 9,0 0))"}, 400, "coords: "),
        ("edr-ens.surface/cube", {"bbox": "0,50,10,40"}, 400, "bbox: south"),
        ("edr-ens.isobaric/trajectory", {"coords": "LINESTRINGZ(1 2 500,3 4 500)", "z": "500"}, 400, "z: "),
        ("edr-ens.isobaric/trajectory", {"coords": "LINESTRINGM(1 2 0,3 4 1e13)"}, 400, "seconds since 1970"),
    ],
)
def test_refusals(get, path, parameters, status, says):
    body = get(path, status, **parameters).json()
    assert body["code"]
    assert says in body["description"]


@pytest.fixture(scope="module")
def large(client):
    coords = {"time": np.datetime64("2027-01-01", "ns") + np.arange(8) * HOURS}
    coords |= {"lat": np.linspace(90, -90, 721), "lon": np.arange(1440) / 4}
    client.write("edr-large", xr.DataArray(np.ones((8, 721, 1440), np.float32), coords, name="v"))
    return "edr-large.surface/cube"


def test_clients_that_leave_give_their_room_back(root, large):
    url = f"{root}/collections/{large}?bbox=-180,-90,180,80"
    for method in ["GET", "HEAD"] * 9:  # there is room for eight
        with requests.request(method, url, stream=True, timeout=60) as response:
            assert response.status_code == 200


def test_too_large_an_answer_says_how_to_get_it(get, large):
    description = get(large, 413, bbox="-180,-90,180,90").json()["description"]
    assert "8305920 values" in description
    url, body = re.search(r"POST to (\S+) with the body (.*)", description).groups()
    whole = requests.post(url, json=json.loads(body), timeout=60)
    assert pq.read_metadata(pa.BufferReader(whole.content)).num_rows == 8305920


def test_a_new_run_is_served_once_it_is_sealed(get, client):
    def run_served():
        return coverages(get("edr-grows.surface/position", coords=POINT))[0]["isotach:run"]

    data = ensemble()[["t2m"]]
    client.write("edr-grows", data.isel(run=[0]))
    assert run_served() == RUNS[0]
    client.write("edr-grows", data.isel(run=[1]), seal="none")
    assert run_served() == RUNS[0]
    client.seal("edr-grows")
    assert run_served() == RUNS[1]
