"""Choosing what is stored, and `isotach inspect`."""

import json

import eccodes
import numpy as np
import pytest
import xarray as xr
from test_ingest import message
from test_ingest_flags import CSV, ingest, mdfs  # noqa: F401

RANDOM = np.random.default_rng(1)
SHAPE = {"member": 3, "step": 4, "level": 3, "lat": 19, "lon": 36}
CUBE = xr.DataArray(
    RANDOM.normal(250, 9, list(SHAPE.values())).astype("f4"),
    {
        "member": [0, 1, 2],
        "step": np.arange(0, 12, 3).astype("m8[h]").astype("m8[ns]"),
        "level": ("level", [850, 700, 500], {"units": "hPa"}),
        "lat": np.linspace(90, -90, 19),
        "lon": np.arange(0, 360, 10.0),
        "time": np.datetime64("2024-01-31T12", "ns"),
    },
    list(SHAPE),
    attrs={"units": "K"},
)
GRID = {
    "Ni": 36, "Nj": 19, "iDirectionIncrementInDegrees": 10, "jDirectionIncrementInDegrees": 10,
    "latitudeOfFirstGridPointInDegrees": 90, "latitudeOfLastGridPointInDegrees": -90,
    "longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 350,
}  # fmt: skip


def grib():
    fields = []
    for member, step, level in np.ndindex(3, 4, 3):
        keys = {"productDefinitionTemplateNumber": 1, "perturbationNumber": member, "numberOfForecastsInEnsemble": 3}
        keys |= {"typeOfLevel": "isobaricInhPa", "level": int(CUBE.level[level]), "packingType": "grid_ieee"}
        fields.append(message(3 * step, CUBE.values[member, step, level].ravel(), paramId=130, **GRID, **keys))
    return b"".join(fields)


@pytest.fixture(scope="module", params=["grib", "netcdf", "chunked"])
def cube(request, tmp_path_factory):
    if request.param == "grib":
        return grib()
    path = tmp_path_factory.mktemp("cube") / "cube.nc"
    encoding = {"zlib": True, "chunksizes": (1, 2, 2, 10, 10)} if request.param == "chunked" else {}
    CUBE.to_dataset(name="t").to_netcdf(path, encoding={"t": encoding})
    return path.read_bytes()


def test_levels_members_leads_and_a_box_across_the_seam(ingest, client, dataset, cube):  # noqa: F811
    receipt = ingest(cube, "--levels", "850,500", "--members", "0,2", "--leads", "3..9h/6h", "--box", "-20,25,40,70")
    assert receipt["added"] == 8
    assert receipt["runs"][0]["sealed"]
    stored = client.read(dataset, "t").to_xarray()["t"].squeeze(drop=True)
    assert stored["lon"].values.tolist() == list(range(-20, 41, 10))
    expected = CUBE.sel(member=[0, 2], level=[500, 850], lat=stored["lat"].values, lon=stored["lon"].values % 360)
    stored = stored.sortby("level").transpose("member", ..., "level", "lat", "lon")
    np.testing.assert_array_equal(stored, expected.isel(step=[1, 3]))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--levels 85000", "the levels of the input are 500, 700, 850"),
        ("--variables t --members 7..9", "the members of these variables in the input are 0, 1, 2"),
        ("--leads 1..2h", "are 0h, 3h, 6h, 9h"),
        ("--box 1,1,2,2", "the grid is 36 x 19"),
    ],
)
def test_a_choice_that_matches_nothing_says_what_there_is(ingest, cube, flags, cause):  # noqa: F811
    assert cause in ingest(cube, *flags.split(), code=3)


def test_what_a_choice_leaves_alone_and_what_it_lacks(ingest):  # noqa: F811
    data = grib() + message(0, np.zeros(19 * 36), **GRID, paramId=172) + message(3, np.zeros(19 * 36), **GRID)
    receipt = ingest(data, "--levels", "850,925", "--members", "1", "--leads", "3h")
    assert (receipt["variables"], receipt["added"]) == (["lsm_surface", "t2m_height", "t_isobaric"], 3)
    assert receipt["read"]["notes"] == ["--levels: the input lacks 925"]
    assert "nothing of t2m is chosen" in ingest(data, "--variables", "t,t2m", "--leads", "6h", code=3)
    assert "the members of the input are none" in ingest(mdfs(), "--members", "1", code=3)


def test_what_is_not_chosen_is_not_decoded(ingest, tmp_path):  # noqa: F811
    """Values that cannot be decoded do no harm."""
    damaged = message(6, RANDOM.random(496), packingType="grid_ccsds")
    damaged = damaged[:-400] + bytes(396) + b"7777"
    assert "damaged" in ingest(message(0) + damaged, code=2)
    assert ingest(message(0) + damaged, "--leads", "0h")["added"] == 1

    encoding = {"t": {"fletcher32": True, "chunksizes": (1, 1, 1, 19, 36)}}
    CUBE.to_dataset(name="t").to_netcdf(tmp_path / "a.nc", encoding=encoding)
    data = (tmp_path / "a.nc").read_bytes().replace(CUBE.values[0, 0, 1, 0].tobytes(), bytes(144))
    assert "damaged" in ingest(data, code=2)
    assert ingest(data, "--variables", "t_isobaric", "--levels", "850,500")["added"] == 24


def sample(name, **keys):
    handle = eccodes.codes_grib_new_from_samples(name)
    for key, value in keys.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set(handle, "bitsPerValue", 16)
    eccodes.codes_set_values(handle, RANDOM.random(eccodes.codes_get(handle, "numberOfDataPoints")))
    return eccodes.codes_get_message(handle)


@pytest.mark.parametrize(
    "data",
    [
        sample("reduced_gg_pl_32_grib2"),
        sample("rotated_ll_pl_grib2", latitudeOfSouthernPoleInDegrees=-60, longitudeOfSouthernPoleInDegrees=-20),
    ],
    ids=["reduced", "rotated"],
)
def test_a_box_keeps_the_values_and_places_of_any_grid(cli, gateway, client, dataset, data):
    west, south, east, north = box = -9, 41, 14, 72
    for name, flags in {"all": [], "part": ["--box", ",".join(map(str, box))]}.items():
        cli("ingest", "--store", gateway.store, "--dataset", dataset + name, *flags, "-", input=data, text=False)
    whole, part = (client.read(dataset + name, "t", box=box).to_pandas().dropna(subset="t") for name in ("all", "part"))
    whole, part = (t[t.lat.between(south, north) & t.lon.between(west, east)].sort_values("t") for t in (whole, part))
    assert len(whole) > 20
    assert part["t"].tolist() == whole["t"].tolist()
    np.testing.assert_allclose(part[["lat", "lon"]], whole[["lat", "lon"]], atol=1e-5)
    assert client.runs(dataset + "part")["bytes"][0].as_py() < client.runs(dataset + "all")["bytes"][0].as_py()


def test_a_box_chooses_stations(ingest, client, dataset):  # noqa: F811
    ingest(CSV, "--missing", "M", "--box", "-94,41.8,-93,43")
    assert client.stations(dataset)["id"].to_pylist() == ["AMW"]
    assert "nothing of" in ingest(CSV, "--missing", "M", "--box", "0,0,1,1", code=3)


def test_inspect(cli, cube):
    (row,) = json.loads(cli("inspect", "--json", "-", input=cube, text=False).stdout)
    del row["long_name"]
    assert row == {
        "name": "t", "full_name": "t_isobaric", "units": "K", "levels": "500,700,850", "members": "0..2",
        "leads": "0h..9h/3h", "runs": "2024-01-31T12:00:00Z", "grid": "36 x 19, 90N..90S, 0E..350E", "count": 36,
    }  # fmt: skip
    chosen = cli("inspect", "--levels", "700", "--box", "-20,30,40,70", "-", input=cube, text=False).stdout.decode()
    assert "7 x 5, 70N..30N, 20W..40E" in chosen
    assert "850" not in chosen


def test_inspect_lists_what_it_can(cli):
    done = cli("inspect", "-", input=message() + message(6)[:-50], text=False, code=2)
    assert b"t2m_height" in done.stdout
    assert b"cut off" in done.stderr
    assert b"relh" in cli("inspect", "-", input=CSV, text=False).stdout
