"""Real GRIB files, ingested by the command and read from Python, against ecCodes and the corpus' own answers."""

import collections
import dataclasses
import datetime as dt
import json
import os
from pathlib import Path

import eccodes
import numpy as np
import pytest

CORPUS = Path(os.environ.get("ISOTACH_CORPUS") or "/nonexistent")
FILES = sorted(str(path.relative_to(CORPUS)) for path in CORPUS.rglob("*.grib*")) or ["no corpus"]
SUPPORTED = {"regular_ll", "regular_gg"}
CLOCK = ("year", "month", "day", "hour", "minute", "second")
DEGREES = 1e-3  # the precision of GRIB 1's coordinates

# Files on supported grids that are refused all the same.
REFUSED = {
    "grib1_ll_wave_spectra": "wave spectrum",
    "grib1_ll_ncep_predefined_grid": "no coordinates",
    "grib1_ll_ifs_two_areas": "mixes grids",
    "grib_mixed_editions_ifs_two_areas": "mixes grids",
    "grib2_ll_jpeg_tigge_10_centres": "mixes centres",
}
CAUSE_OF_GRID = {"sh": "spectral", "unstructured_grid": "no coordinates"}


@pytest.fixture(scope="module")
def expected(corpus):
    by_file = collections.defaultdict(list)
    for line in (corpus / "expected.jsonl").read_text().splitlines():
        answer = json.loads(line)
        by_file[answer["file"]].append(answer)
    return by_file


@pytest.fixture(scope="module")
def ingested(cli, gateway, corpus):
    """Returns the dataset that holds a file, ingesting it once."""
    done = set()

    def ingest(stem):
        if stem not in done:
            (path,) = corpus.rglob(f"{stem}.grib*")
            cli("ingest", "--store", gateway.store, "--dataset", stem, path)
            done.add(stem)
        return stem

    return ingest


@dataclasses.dataclass
class Message:
    run: dt.datetime
    valid: dt.datetime
    number: int | None
    name: str
    lats: np.ndarray
    lons: np.ndarray
    values: np.ndarray


def run_and_valid_time(handle):
    run = dt.datetime(*(eccodes.codes_get(handle, key) for key in CLOCK), tzinfo=dt.UTC)
    eccodes.codes_set(handle, "stepUnits", "s")
    return run, run + dt.timedelta(seconds=eccodes.codes_get(handle, "endStep", int))


def messages(path):
    hole = 1e36
    eccodes.codes_grib_multi_support_on()
    with path.open("rb") as stream:
        try:
            while handle := eccodes.codes_grib_new_from_file(stream):
                eccodes.codes_set(handle, "missingValue", hole)
                values = eccodes.codes_get_values(handle)
                yield Message(
                    *run_and_valid_time(handle),
                    eccodes.codes_get(handle, "number") if eccodes.codes_is_defined(handle, "number") else None,
                    eccodes.codes_get(handle, "cfVarName"),
                    eccodes.codes_get_array(handle, "latitudes"),
                    eccodes.codes_get_array(handle, "longitudes"),
                    np.where(values == hole, np.nan, values).astype(np.float32),
                )
                eccodes.codes_release(handle)
        finally:
            eccodes.codes_grib_multi_support_reset_file(stream)
            eccodes.codes_grib_multi_support_off()


def read_field(client, dataset, row):
    keys = {"run": row["run"], "lead": row["lead_hours"], "member": row["member"], "level": row["level"]}
    if row["level_to"] is not None:
        keys["level"] = f"{row['level']}-{row['level_to']}"
    keys["period"] = row["period_hours"]
    keys = {key: value for key, value in keys.items() if value is not None}
    return client.read(dataset, row["variable"], **keys).to_xarray()[row["variable"]]


def values_at(array, lats, lons):
    """The cells at these coordinates, which must be the array's own."""

    def locate(axis, wanted):
        found = np.searchsorted(axis, wanted - DEGREES)
        assert np.abs(axis[found] - wanted).max() <= DEGREES
        return found

    west = array.lon.values[0] - DEGREES
    return array.values[locate(-array.lat.values, -lats), locate(array.lon.values, west + (lons - west) % 360)]


def same_bits(a, b):
    return np.array_equal(*(np.where(np.isnan(x), np.float32("nan"), x).view(np.uint32) for x in (a, b)))


def check_answer(answer, row, variable, array):
    assert row["run"] == dt.datetime.fromisoformat(answer["run"])
    assert row["lead_hours"] * 3600 == pytest.approx(answer["step_end_s"])
    start = answer["step_start_s"]
    if answer["stepType"] == "instant" and answer["shortName"] == "tp":
        start = 0
    assert (row["period_hours"] or 0) * 3600 == pytest.approx(answer["step_end_s"] - start)
    assert row["member"] == answer["member"] or (row["member"] is None and answer["member"] == 0)
    if answer["shortName"] != "unknown":
        assert variable["short_name"] == answer["shortName"]
        assert variable["units"] == ("%" if "_prob_" in row["variable"] else answer["units"])
    if not variable["single_level"]:
        if answer["edition"] == 1:
            assert row["level"] == answer["level"]
        elif answer["level1"] == (2**31 + 2000) / 1e9:  # ecCodes reads the sign bit as a digit
            assert (row["level"], variable["level_units"]) == (-2, "PVU")
        else:
            in_grib_units = 100 if variable["level_units"] == "hPa" else 1
            assert row["level"] * in_grib_units == pytest.approx(answer["level1"])
            assert row["level_to"] == answer["level2"]

    values = array.values
    assert values.shape == (answer["nj"], answer["ni"])
    assert np.isnan(values).sum() == answer["missing"]
    if answer["missing"] < values.size:
        assert (np.nanmin(values), np.nanmax(values)) == (np.float32(answer["min"]), np.float32(answer["max"]))
        assert np.nanmean(values, dtype=np.float64) == pytest.approx(answer["mean"], rel=1e-6, abs=1e-7)
    lats, lons, probes = np.array([(p["lat"], p["lon"], p["value"]) for p in answer["probes"]], float).T
    assert same_bits(values_at(array, lats, lons), probes.astype(np.float32))


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_file_reads_back_exactly_or_is_refused(name, corpus, expected, cli, gateway, client, ingested):
    path, answers = corpus / name, expected[name]
    grid_type = answers[0]["gridType"]
    if path.stem in REFUSED or grid_type not in SUPPORTED:
        done = cli("ingest", "--store", gateway.store, "--dataset", path.stem, path, code=None)
        assert done.returncode != 0
        assert str(path) in done.stderr
        assert (REFUSED.get(path.stem) or CAUSE_OF_GRID.get(grid_type, grid_type)) in done.stderr
        assert path.stem not in client.datasets()["name"].to_pylist()
        return

    dataset = ingested(path.stem)
    variables = {v["full_name"]: v for v in client.variables(dataset).to_pylist()}
    by_time = collections.defaultdict(list)
    for row in client.fields(dataset).to_pylist():
        by_time[row["run"], row["valid_time"]].append(row | {"array": read_field(client, dataset, row), "uses": 0})

    count = 0
    for count, message in enumerate(messages(path), 1):
        equal = [
            row
            for row in by_time[message.run, message.valid]
            if (row["member"] or 0) == (message.number or 0)
            and message.name in ("unknown", variables[row["variable"]]["name"])
            and row["array"].size == message.values.size
            and same_bits(values_at(row["array"], message.lats, message.lons), message.values)
        ]
        assert equal, f"field {count} is not in the store"
        if count <= len(answers):
            # Fields with equal values, such as zero rain over two periods, differ in what the answer says.
            failures = []
            for row in list(equal):
                try:
                    check_answer(answers[count - 1], row, variables[row["variable"]], row["array"])
                except AssertionError as failure:
                    failures.append(failure)
                    equal.remove(row)
            assert equal, failures
        min(equal, key=lambda row: row["uses"])["uses"] += 1

    assert count == answers[0]["fields_in_file"]
    copies = 2 if path.stem == "gfs_0p25_tp_f006" else 1  # GFS sends its first bucket twice
    assert {row["uses"] for rows in by_time.values() for row in rows} == {copies}


def test_keep_going_stores_one_grid_and_reports_the_other(cli, gateway, client, corpus, dataset):
    path = corpus / "formats/grib_mixed_editions_ifs_two_areas.grib"
    done = cli("ingest", "--store", gateway.store, "--dataset", dataset, "--keep-going", path, code=4)
    assert done.stderr.count("mixes grids") == client.fields(dataset).num_rows == 18


# Faults that users of other tools have reported.


def at(client, dataset, variable, lat, lon, **keys):
    return client.read(dataset, variable, points=[(lat, lon)], **keys).to_numpy().ravel().tolist()


def near(*values):
    return pytest.approx(list(values), rel=5e-7)


def test_two_periods_that_end_at_one_lead_stay_apart(client, ingested):
    dataset = ingested("grib2_ll_gfs_tp_same_end_step")
    assert at(client, dataset, "tp", -21.25, 55, lead=12, period="6h") == [0.3125]
    assert at(client, dataset, "tp", -21.25, 55, lead=12, period="12h") == [2.0625]


def test_a_real_9999_is_not_missing(client, ingested):
    dataset = ingested("grib2_gh250_real_9999")
    assert not np.isnan(client.read(dataset, "gh").to_numpy()).any()
    assert at(client, dataset, "gh", 63.6, -116) == [9999]


def test_every_field_of_a_message_is_read(client, ingested, cli, gateway, corpus, dataset):
    assert client.fields(ingested("grib2_ll_multifield_jma_dust")).num_rows == 16
    path = corpus / "formats/grib2_lambert_nam_multifield_uv.grib2"
    done = cli("ingest", "--store", gateway.store, "--dataset", dataset, "--keep-going", path, code=9)
    assert done.stderr.count("Lambert") == 181
    assert "message 154" in done.stderr


def test_steps_in_minutes_are_not_hours(client, ingested):
    leads = client.fields(ingested("grib2_ll_steps_in_minutes"))["lead_hours"].to_pylist()
    assert sorted(leads) == list(range(73))


def on_a_plain_grid(path, out):
    """Copies the first field of a projected grid, giving its cells whole hundredths of a degree."""
    with path.open("rb") as stream:
        handle = eccodes.codes_grib_new_from_file(stream)
    data = eccodes.codes_get_message(handle)
    start, length = (eccodes.codes_get(handle, key) for key in ("offsetSection3", "section3Length"))
    cols, rows, mode = (eccodes.codes_get(handle, key) for key in ("Nx", "Ny", "scanningMode"))

    plain = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    keys = {"Ni": cols, "Nj": rows, "numberOfDataPoints": cols * rows, "scanningMode": mode}
    keys |= {"latitudeOfFirstGridPoint": 0, "latitudeOfLastGridPoint": (rows - 1) * 10_000}
    keys |= {"longitudeOfFirstGridPoint": 0, "longitudeOfLastGridPoint": (cols - 1) * 10_000}
    for key, value in (keys | {"iDirectionIncrement": 10_000, "jDirectionIncrement": 10_000}).items():
        eccodes.codes_set(plain, key, value)
    section = eccodes.codes_get_message(plain)[eccodes.codes_get(plain, "offsetSection3") :]
    body = data[16:start] + section[: eccodes.codes_get(plain, "section3Length")] + data[start + length :]
    out.write_bytes(data[:8] + (16 + len(body)).to_bytes(8) + body)
    return handle, cols


def test_a_real_step_of_15_minutes(cli, gateway, client, corpus, dataset, tmp_path):
    on_a_plain_grid(corpus / "formats/grib2_lambert_hrrr_15min.grib2", tmp_path / "plain")
    cli("ingest", "--store", gateway.store, "--dataset", dataset, tmp_path / "plain")
    (row,) = client.fields(dataset).to_pylist()
    assert (row["lead_hours"], row["valid_time"]) == (0.25, dt.datetime.fromisoformat("2022-10-14T01:15Z"))


def test_real_alternating_rows_are_not_mirrored(cli, gateway, client, corpus, dataset, tmp_path):
    handle, cols = on_a_plain_grid(corpus / "formats/grib2_mercator_ndfd_tmax_scan80.grib2", tmp_path / "plain")
    cli("ingest", "--store", gateway.store, "--dataset", dataset, tmp_path / "plain")
    lats, lons = (eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes"))
    row = np.abs(lats[::cols] - 18.1294).argmin()
    col = np.abs(lons[:cols] % 360 - (360 - 66.6761)).argmin()
    assert at(client, dataset, "tmax", row / 100, col / 100) == near(297.6)


@pytest.mark.parametrize("mode", ["0", "64", "128", "192", "32_column_major"])
def test_scan_flags_are_honoured(mode, client, ingested):
    assert at(client, ingested(f"grib2_ll_scan{mode}"), "avg_t", 40, 116.25) == near(286.6991)


def test_layers_do_not_merge(client, ingested):
    dataset = ingested("grib2_ll_gfs_soil_layers")
    assert at(client, dataset, "st", 40, 116) == near(286.8552, 288.2707, 291.0238, 290.9508)


def test_the_longitude_seam(client, ingested):
    dataset = ingested("gfs_0p25_prmsl")
    across = client.read(dataset, "prmsl", box=(-0.25, 51.5, 0, 51.5)).to_numpy()
    assert across.ravel().tolist() == near(101679.0, 101691.8)
    assert at(client, dataset, "prmsl", 51.5, -0.125) == near(101685.4)


def test_a_grid_that_starts_at_180(client, ingested):
    across = client.read(ingested("aifs_0p25_2t"), "t2m", box=(179.75, -17, -180, -17)).to_numpy()
    assert across.ravel().tolist() == near(298.5394, 297.9144)


def test_wide_codes(client, ingested):
    values = client.read(ingested("grib2_ccsds_24bit"), "t2m").to_numpy()
    assert [values.min(), values.max()] == near(225.4473, 303.2793)


def test_a_constant_field_without_data(client, ingested):
    values = client.read(ingested("grib2_ll_constant_icon_eu_avg"), "avg_snswrf").to_numpy()
    assert (values == 0).sum() == values.size == 904_689
