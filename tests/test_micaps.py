"""MICAPS from outside: files go in through the command, and the real nmc-met-io and meteva read the GDS listener."""

import contextlib
import types
import urllib.error
import urllib.request

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from micaps_clients import ask, clients
from micaps_files import RUN, diamond4, mdfs_grid, noise, tree

import isotach

pytestmark = pytest.mark.slow

FILES = tree()
LATS, LONS = np.linspace(40, 38, 5), np.linspace(100, 103, 7)
ANY = {"cache": False}


def model():
    """A forecast in ecCodes' names and units, from 18 UTC: 02 of the next day in Beijing."""
    leads = np.array([0, 6, 12], "timedelta64[h]").astype("timedelta64[ns]")
    coords = {"run": np.datetime64("2027-01-31T18", "ns"), "lead": leads, "lat": LATS, "lon": LONS}
    coords |= {"level": ("level", [500.0, 850.0], {"units": "hPa"})}
    flat, high = ("lead", "lat", "lon"), ("level", "lead", "lat", "lon")
    variables = {
        "t": (high, noise(1, 2, 3) + 250, {"units": "K"}),
        "u": (high, noise(2, 2, 3) - 20, {"units": "m s-1"}),
        "v": (high, noise(3, 2, 3) - 20, {"units": "m s-1"}),
        "tp": (flat, noise(4, 3).cumsum(0) / 1000, {"units": "m", "cell_methods": "time: sum"}),
    }
    return xr.Dataset(variables, coords)


@pytest.fixture(scope="module")
def site(cli, serve, tmp_path_factory):
    folder, store = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("store")
    for path, content in (FILES | {"TEXT/TMP/850/17030108.024": diamond4(noise(9))}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    for dataset in ("EC", "ENS", "SURFACE.PLOT", "UPPER_AIR.PLOT", "TEXT"):
        cli("ingest", "--store", store, "--dataset", dataset, "--timezone", "+8", folder / dataset.replace(".", "/"))
    with (
        serve(store, "--gds", "127.0.0.1:0") as gateway,
        isotach.connect(gateway.url) as client,
        clients(tmp_path_factory.mktemp("home"), gateway.gds) as module,
    ):
        client.write("MODEL", model(), period={"tp": "lead"})
        client.write("MEMBERS", xr.concat([model().t, model().t + 1], pd.Index([1, 2], name="member")))
        nmc, meteva = module("nmc_met_io.retrieve_micaps_server"), module("meteva.base")
        yield types.SimpleNamespace(client=client, folder=folder, nmc=nmc, meteva=meteva, module=module)


def southward(array):
    return array.sortby("lat", ascending=False).squeeze().values


@pytest.mark.parametrize("path", [path for path in FILES if "PLOT" not in path])
def test_a_grid_comes_back_as_nmc_met_io_reads_the_file_itself(site, path):
    parse = site.module("nmc_met_io.retrieve_shared").parse_model_grid_bytearray
    xr.testing.assert_equal(
        site.nmc.get_model_grid(*path.rsplit("/", 1), **ANY), parse(FILES[path], "data", {}, None, {}, "")
    )


@pytest.mark.parametrize("path", [path for path in FILES if "PLOT" in path])
def test_stations_come_back_as_nmc_met_io_reads_the_file_itself(site, path):
    original = site.module("nmc_met_io.retrieve_shared").parse_station_data_bytearray(FILES[path])
    pd.testing.assert_frame_equal(site.nmc.get_station_data(path.rsplit("/", 1)[0], **ANY), original, check_like=True)


def test_nmc_met_io_reads_a_model_in_customary_names_and_units(site):
    data = model().sel(level=850)
    got = site.nmc.get_model_grid("MODEL/TMP/850", "27020102.012", **ANY)
    np.testing.assert_allclose(southward(got.data), data.t[2] - 273.15, atol=1e-4)
    assert (got.time.values[0], got.level.item()) == (np.datetime64("2027-02-01T14"), 850)
    np.testing.assert_array_equal(got.lon, LONS)

    rain = site.nmc.get_model_grid("MODEL/RAIN06", "27020102.012", **ANY)
    np.testing.assert_allclose(southward(rain.data), (data.tp[2] - data.tp[1]) * 1000, atol=1e-4)

    wind = site.nmc.get_model_grid("MODEL/WIND/850", "27020102.006", **ANY)
    np.testing.assert_allclose(southward(wind.speed), np.hypot(data.u[1], data.v[1]), rtol=1e-6)
    np.testing.assert_allclose(southward(wind.angle), np.degrees(np.arctan2(-data.u[1], -data.v[1])) % 360, atol=1e-3)

    members = site.nmc.get_model_grid("MEMBERS/TMP/850", "27020102.000", **ANY)
    np.testing.assert_allclose(southward(members.data), [data.t[0] - 273.15, data.t[0] - 272.15], atol=1e-4)


def test_nmc_met_io_lists_and_finds_the_latest(site):
    assert sorted(site.nmc.get_file_list("/EC//TMP/850/")) == ["17030108.000", "17030108.024", "17030120.024"]
    assert site.nmc.get_latest_initTime("EC/TMP/850", "*.024") == "17030120"
    assert site.nmc.get_latest_initTime("EC/TMP/850", "*.000") == "17030108"
    assert site.nmc.get_latest_initTime("EC/TMP/850", "*.048") is None
    np.testing.assert_array_equal(southward(site.nmc.get_model_grid("EC/TMP/850", **ANY).data), noise(5))
    assert site.nmc.get_model_grid("EC/TMP/850", "17030108.048", check_file_first=False, **ANY) is None


def test_meteva_reads_grids_winds_ensembles_stations_and_the_latest_name(site):
    grid = site.meteva.read_griddata_from_gds("TEXT/TMP/850/17030108.024", show=True)
    np.testing.assert_array_equal(southward(grid), np.float32(noise(9).astype(float).round(2)))
    assert (grid.time.values[0], grid.dtime.item(), grid.level.item()) == (np.datetime64("2017-03-01T08"), 24, 850)

    wind, data = site.meteva.read_gridwind_from_gds("MODEL/WIND/500/27020102.000", show=True), model().sel(level=500)
    # meteva takes the angle for a compass direction, against the format and nmc-met-io. So it does with any file.
    np.testing.assert_allclose(southward(wind), [-data.v[0], -data.u[0]], atol=1e-3)
    path = "EC/WIND/850/17030108.024"
    original = site.meteva.read_gridwind_from_gds_file(str(site.folder / path), show=True)
    np.testing.assert_array_equal(site.meteva.read_gridwind_from_gds(path, show=True), original.values)

    members = site.meteva.read_griddata_from_gds("ENS/RAW/HGT/500/17030108.024", show=True)
    np.testing.assert_array_equal(southward(members), [noise(number) for number in range(3)])

    stations = site.meteva.read_stadata_from_gds("SURFACE/PLOT/20170301080000.000", element_id=601, show=True)
    assert dict(zip(stations.id, stations.data0, strict=True)) == {54511: np.float32(-3.4), 58367: np.float32(8.7)}

    assert site.meteva.latest_name("EC/TMP/850", "*.024") == "17030120.024"


def test_micaps_files_answer_requests_in_utc(site):
    rain = site.client.fields("EC", variable="RAIN06").to_pylist()
    assert [(row["run"].isoformat()[:13], row["lead_hours"], row["period_hours"]) for row in rain] == [
        ("2017-03-01T00", 12, 6)
    ]
    kelvin = site.client.read("EC", "TMP", run="newest", units="K", level=850, lead=24).to_numpy()
    np.testing.assert_allclose(kelvin, noise(5) + 273.15, rtol=1e-6)


def test_text_is_refused_until_its_zone_and_variable_are_known(cli, tmp_path):
    (file := tmp_path / "17030108.024").write_bytes(diamond4(noise(0)))
    ingest = "ingest", "--store", tmp_path / "store", "--dataset", "text", file
    refusal = cli(*ingest, code=2).stderr
    assert "--timezone" in refusal
    assert "--variable" in refusal
    assert "2017-03-01T00" in cli(*ingest, "--timezone", "Asia/Shanghai", "--variable", "t").stdout


def test_two_models_or_two_units_are_never_merged(cli, tmp_path):
    for name, lead, maker, units in (("a", 0, "EC", "K"), ("b", 6, "GFS", "K"), ("c", 12, "EC", "degC")):
        (tmp_path / name).write_bytes(mdfs_grid(maker, "TMP", RUN, lead, noise(0), level=850, units=units))
    ingest = "ingest", "--store", tmp_path / "store", "--dataset", "mixed", tmp_path / "a"
    assert "GFS" in cli(*ingest, tmp_path / "b", code=4).stderr
    assert "degC" in cli(*ingest, tmp_path / "c", code=4).stderr


def test_the_listener_is_off_by_default(gateway):
    assert gateway.gds is None
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(f"{gateway.http}/DataService?requestType=getFileList")
    with contextlib.closing(refusal.value):
        assert refusal.value.code == 404


def test_with_tokens_only_public_datasets_show(cli, serve, tmp_path):
    (tmp_path / "file").write_bytes(FILES["EC/TMP/850/17030108.000"])
    for dataset in ("open", "secret"):
        cli("ingest", "--store", tmp_path / "store", "--dataset", dataset, tmp_path / "file")
    cli("token", "add", "ops", "--tokens", tmp_path / "tokens", "--read", "*")
    flags = "--gds", "127.0.0.1:0", "--tokens", tmp_path / "tokens", "--public-read", "open"
    with serve(tmp_path / "store", *flags) as gateway:
        assert b"secret" not in ask(gateway.gds, "getFileList", "/")
        assert b"mdfs" in ask(gateway.gds, "getData", "open/TMP/850/17030108.000")
        assert b"mdfs" not in ask(gateway.gds, "getData", "secret/TMP/850/17030108.000")
