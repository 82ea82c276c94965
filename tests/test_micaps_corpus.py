"""Every real MICAPS file gives the answers of expected.jsonl, or is refused with its cause."""

import datetime
import json

import numpy as np
import pytest
from micaps_clients import ask
from nmc_met_io.DataBlock_pb2 import ByteArrayResult, MapResult
from nmc_met_io.retrieve_shared import parse_model_grid_bytearray

import isotach

pytestmark = pytest.mark.slow

# Here the header is UTC and the name Beijing time, which settles the zone. All other text files get Beijing time.
IN_UTC = {"diamond4_ec_t850", "diamond4_ec_2t_damaged_title", "diamond4_t639_2t"}
LEADS_IN_THE_NAME = {"diamond4_city_forecast": 24}
STATION_COLUMNS = {"3": "altitude", "4": "grade", "1201": "visibility_1min", "1202": "visibility_1min_flag"}


@pytest.fixture(scope="module")
def expected(corpus):
    """What each MICAPS file holds, by its path."""
    paths = [*corpus.glob("formats/micaps/*/*"), *corpus.glob("formats/derived/mdfs_*")]
    lines = [json.loads(line) for line in (corpus / "expected.jsonl").read_text().splitlines()]
    return {path: [line for line in lines if corpus / line["file"] == path] for path in paths}


@pytest.fixture(scope="module")
def load(cli, gateway):
    def ingest(path, dataset, code=0):
        is_nameless = any(kind in str(path) for kind in ("diamond3_", "diamond4_", "diamond11_"))
        flags = ["--timezone", "+08:00", *(["--variable", "x"] if is_nameless else [])]
        return cli("ingest", "--server", gateway.url, "--dataset", dataset, *flags, path, code=code)

    return ingest


def time_of(path, want):
    if want["run"]:
        return datetime.datetime.fromisoformat(want["run"])
    return datetime.datetime.fromisoformat(want["header_time"] + ("Z" if path.parent.name in IN_UTC else "+08:00"))


def check_summary(values, want):
    assert (values.size, np.isnan(values).sum()) == (want["npoints"], want["missing"])
    got = np.nanmin(values), np.nanmax(values), np.nanmean(values, dtype=float)
    np.testing.assert_allclose(got, (want["min"], want["max"], want["mean"]), rtol=1e-6)


def check_grid(client, dataset, path, want):
    name = want["shortName"] or "x"
    (row,) = client.fields(dataset, variable=name).to_pylist()
    assert row["run"] == time_of(path, want)
    assert row["lead_hours"] == LEADS_IN_THE_NAME.get(path.parent.name, want["step_end_s"] / 3600)
    assert row["level"] == (want["level"] if want["level"] > 2 else None)
    array = client.read(dataset, {"x": name}).to_xarray()["x"].squeeze()
    assert array.shape == (want["nj"], want["ni"])
    check_summary(array.values, want)
    for probe in want["probes"]:
        # The oracle spreads its points up to a rounded end point.
        got = array.sel(lat=probe["lat"], lon=probe["lon"], method="nearest", tolerance=0.0051)
        assert got == np.float32(probe["value"])


def check_stations(client, dataset, path, want):
    table = client.stations(dataset).to_pandas()
    assert set(table.time) == {time_of(path, want)}
    assert len(table) == want["stations_declared"]
    if "probes" in want:
        check_summary(table.x.values, want)
    for probe in want.get("probes", ()):
        assert probe["value"] in table.x[(table.lat == probe["lat"]) & (table.lon == probe["lon"])].tolist()
    for station in want.get("stations", ()):
        row = table.set_index("id").loc[str(station["id"])]
        values = {"lat": station["lat"], "lon": station["lon"]}
        for column, value in (values | {STATION_COLUMNS[key]: v for key, v in station["elements"].items()}).items():
            assert np.float32(row[column]) == np.float32(value)


def test_every_file_matches_or_is_refused_as_cut_off(client, dataset, expected, load):
    assert len(expected) >= 21
    for number, (path, wanted) in enumerate(expected.items()):
        assert wanted, path
        print(path)
        if path.suffix == ".head":
            assert "cut off" in load(path, f"{dataset}_{number}", code=2).stderr
            continue
        load(path, f"{dataset}_{number}")
        for want in wanted:
            check = check_stations if want["gridType"] == "stations" else check_grid
            check(client, f"{dataset}_{number}", path, want)


def test_the_headers_of_cut_off_files_are_understood(dataset, expected, load):
    for path, (want, *_) in expected.items():
        if path.suffix == ".head":
            said = f"{want['stations_declared']} stations" if "stations" in want else f"{want['ni']} x {want['nj']}"
            assert said in load(path, dataset, code=2).stderr


def test_9999_is_missing(client, corpus, dataset, load):
    load(corpus / "formats/micaps/diamond3_tmax", dataset)
    values = client.stations(dataset).to_pandas().x
    assert (values.isna().sum(), len(values), values.max()) == (197, 1621, 14.0)


def test_a_damaged_title_does_no_harm(client, corpus, dataset, load):
    load(corpus / "formats/micaps/diamond4_ec_2t_damaged_title", dataset)
    assert client.read(dataset, "x", points=[(38, 73.5)]).to_numpy().item() == np.float32(-8.79)


def test_stars_are_missing_and_the_station_keeps_its_other_values(client, corpus, dataset, load):
    load(corpus / "formats/micaps/diamond1_surface", dataset)
    table = client.stations(dataset).to_pandas()
    (row,) = table[(table.lat == 45.18) & (table.lon == 141.14)].itertuples()
    assert (row.id.split("#")[0], row.temperature) == ("01009", 8.7)
    assert np.isnan(row.low_cloud_type)


def test_a_satellite_image_is_refused_as_a_grid_and_kept_as_a_file(cli, client, corpus, dataset, gateway):
    (path,) = corpus.glob("formats/*.AWX")
    assert "--files" in cli("ingest", "--server", gateway.url, "--dataset", dataset, path, code=None).stderr
    with pytest.raises(isotach.NotFoundError):
        client.runs(dataset)
    client.write_file(dataset, "FY2E/CLOUD", "2027-01-01", path.read_bytes())
    assert client.read_file(dataset, "FY2E/CLOUD") == path.read_bytes()


def test_gds_gives_every_file_that_it_lists_of_real_models(cli, corpus, serve, tmp_path):
    models = {
        "NAM": "grib2_lambert_nam_multifield_uv.grib2",
        "GFS": "grib2_ll_gfs_tp_same_end_step.grib2",
        "SOIL": "grib2_ll_gfs_soil_layers.grib2",
        "ENS": "grib1_ll_members_levels_steps.grib1",
        "REDUCED": "grib2_gaussian_octahedral.grib2",
        "GAUSSIAN": "grib2_gaussian_regular_hybrid.grib2",
    }
    for name, file in models.items():
        cli("ingest", "--store", tmp_path, "--dataset", name, "--layouts", "map", corpus / "formats" / file)

    def walk(folder):
        for name, size in MapResult.FromString(ask(gateway.gds, "getFileList", folder)).resultMap.items():
            if size == "D":
                yield from walk(f"{folder}{name}/")
                continue
            content = ByteArrayResult.FromString(ask(gateway.gds, "getData", folder + name)).byteArray
            assert len(content) == int(size), folder + name
            yield folder + name, content

    def read(folder, lead=""):
        (content,) = (content for path, content in files.items() if path.startswith(folder) and path.endswith(lead))
        return parse_model_grid_bytearray(content, "data", {}, None, {}, "").squeeze()

    with serve(tmp_path, "--gds", "127.0.0.1:0") as gateway:
        files = dict(walk("/"))
    assert {path.split("/")[1] for path in files} == set(models)
    assert read("/GFS/RAIN06/", ".012").data.sel(lat=-21.25, lon=55) == 0.3125
    assert read("/GFS/APCP/", ".012").data.sel(lat=-21.25, lon=55) == 2.0625
    wind = read("/NAM/WIND/500/")
    wind = wind.sel(lat=47.764, lon=wind.lon[abs(wind.lon.values % 360 - 237.9186).argmin()], method="nearest")
    request = "--variables", "u_isobaric,v_isobaric", "--level", 500, "--points", f"{wind.lat.item()},{wind.lon.item()}"
    table = cli("read", "--store", tmp_path, "--dataset", "NAM", *request, "--format", "csv").stdout
    east, north = map(float, table.splitlines()[-1].split(",")[-2:])
    direction = np.degrees(np.arctan2(-east, -north)) % 360
    assert (wind.speed.item(), wind.angle.item()) == pytest.approx((np.hypot(east, north), direction), abs=0.01)
