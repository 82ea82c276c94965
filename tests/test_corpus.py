"""Real GRIB files, ingested by the command and read from Python, against ecCodes and the corpus' own answers."""

import collections
import dataclasses
import datetime as dt
import fnmatch
import json
import os
from pathlib import Path

import eccodes
import numpy as np
import pyproj
import pytest

CORPUS = Path(os.environ.get("ISOTACH_CORPUS") or "/nonexistent")
FILES = sorted(str(path.relative_to(CORPUS)) for path in CORPUS.rglob("*.grib*")) or ["no corpus"]
REGULAR = {"regular_ll", "regular_gg"}
CLOCK = ("year", "month", "day", "hour", "minute", "second")
NDFD = 8  # the centre
DEGREES = 1e-3  # the precision of GRIB 1's coordinates

NORTHWARD, WESTWARD, ALTERNATING = 0x40, 0x80, 0x10

# ecCodes adds up this file's rounded step, and so misses its last latitude by so many degrees.
LOOSE_COORDINATES = {"grib2_rotated_satellite_meteosat": 1.3e-3}

# Where ecCodes is wrong. MRMS has codes for missing values; the river forecast centre's table is not ECMWF's.
MISSING_CODES = {
    "grib2_radar_mrms_png24": [-99, -999],
    "grib2_radar_mrms_png8_flag": [-1, -3],
    "mrms_7000x3500_reflectivity": [-999],
}
MISNAMED = {"grib1_polar_rfc_qpe_local_table"}

# The test files that each check all of the corpus' files that match their patterns.
CLAIMS = {
    "test_corpus.py": ["*.grib*"],
    "test_netcdf_corpus.py": ["*.nc"],
    "test_micaps_corpus.py": ["formats/micaps/*/*", "formats/derived/mdfs_*", "*.AWX"],
}
ABOUT_THE_CORPUS = {"README.md", "SOURCES.tsv", "expected.jsonl"}

# The GRIB files that are refused, with the cause that the message must name.
REFUSED = {
    "grib1_spectral": "spectral",
    "grib1_ll_wave_spectra": "wave spectrum",
    "grib1_ll_ncep_predefined_grid": "no coordinates",
    "grib2_unstructured_icon": "no coordinates",
    "grib1_ll_ifs_two_areas": "mixes grids",
    "grib_mixed_editions_ifs_two_areas": "mixes grids",
    "grib2_ll_jpeg_tigge_10_centres": "mixes centres",
}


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
    scanning: int
    tolerance: float
    lats: np.ndarray
    lons: np.ndarray
    values: np.ndarray
    missing_codes: list[int]

    def meant(self):
        return np.where(np.isin(self.values, self.missing_codes), np.float32("nan"), self.values)


def run_and_valid_time(handle):
    run = dt.datetime(*(eccodes.codes_get(handle, key) for key in CLOCK), tzinfo=dt.UTC)
    if not eccodes.codes_is_defined(handle, "endStep"):  # a satellite's image
        return run, run
    if eccodes.codes_get(handle, "centre", int) == NDFD:  # ecCodes passes over the stated end
        end = (eccodes.codes_get(handle, f"{key}OfEndOfOverallTimeInterval") for key in CLOCK)
        return run, dt.datetime(*end, tzinfo=dt.UTC)
    eccodes.codes_set(handle, "stepUnits", "s")
    return run, run + dt.timedelta(seconds=eccodes.codes_get(handle, "endStep", int))


def rap_coordinates(handle):
    """ecCodes gives none for NCEP's rotated grid, whose centre stands where others have their last point."""
    first_lat, first_lon, lat, lon, last_lat, last_lon = (
        eccodes.codes_get(handle, f"{axis}OfGridPoints" if point is None else f"{axis}Of{point}GridPoint") / 1e6
        for point in ("First", "Last", None)
        for axis in ("latitude", "longitude")
    )
    rotated = pyproj.Proj(proj="ob_tran", o_proj="eqc", o_lat_p=90 - lat, o_lon_p=0, lon_0=lon, R=1e6)
    (x0, y0), (x1, y1) = rotated(first_lon, first_lat), rotated(last_lon, last_lat)
    x, y = np.linspace(x0, x1, eccodes.codes_get(handle, "Ni")), np.linspace(y0, y1, eccodes.codes_get(handle, "Nj"))
    lons, lats = rotated(*np.meshgrid(x, y), inverse=True)
    return lats.ravel(), lons.ravel()


def coordinates(handle):
    kind = eccodes.codes_get(handle, "gridType")
    if kind == "ncep_32769":
        return rap_coordinates(handle)
    lats, lons = (eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes"))
    if kind == "space_view":  # ecCodes goes from the north-west whatever the scanning mode says
        assert eccodes.codes_get(handle, "scanningMode") == NORTHWARD | WESTWARD
        return lats[::-1], lons[::-1]
    return lats, lons


def messages(path):
    hole, grids = 1e36, {}
    eccodes.codes_grib_multi_support_on()
    with path.open("rb") as stream:
        try:
            while handle := eccodes.codes_grib_new_from_file(stream):
                eccodes.codes_set(handle, "missingValue", hole)
                values, scanning = eccodes.codes_get_values(handle), eccodes.codes_get(handle, "scanningMode")
                if scanning & ALTERNATING and eccodes.codes_get(handle, "gridType") not in REGULAR:
                    odd_rows = values.reshape(eccodes.codes_get(handle, "Nj"), -1)[1::2]
                    odd_rows[:] = odd_rows[:, ::-1].copy()  # ecCodes' coordinates do not alternate here
                grid = eccodes.codes_get(handle, "md5GridSection")
                grids[grid] = grids.get(grid) or coordinates(handle)
                yield Message(
                    *run_and_valid_time(handle),
                    eccodes.codes_get(handle, "number") if eccodes.codes_is_defined(handle, "number") else None,
                    "unknown" if path.stem in MISNAMED else eccodes.codes_get(handle, "cfVarName").replace(".", "_"),
                    scanning,
                    LOOSE_COORDINATES.get(path.stem, 1e-4),
                    *grids[grid],
                    np.where(values == hole, np.nan, values).astype(np.float32),
                    MISSING_CODES.get(path.stem, []),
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
    return client.read(dataset, row["variable"], winds="grid", **keys).to_xarray()[row["variable"]]


def values_at(array, lats, lons):
    """The cells at these coordinates, which must be the array's own."""

    def locate(axis, wanted):
        found = np.searchsorted(axis, wanted - DEGREES)
        assert np.abs(axis[found] - wanted).max() <= DEGREES
        return found

    west = array.lon.values[0] - DEGREES
    return array.values[locate(-array.lat.values, -lats), locate(array.lon.values, west + (lons - west) % 360)]


def degrees_apart(lats, lons, other_lats, other_lons):
    return np.hypot(lats - other_lats, ((lons - other_lons + 180) % 360 - 180) * np.cos(np.radians(lats)))


def in_order_of(message, array):
    """An array's values as a message has them, or None if it has other points."""
    if array.lat.ndim == 1:
        return values_at(array, message.lats, message.lons) if array.size == message.values.size else None
    order = np.s_[:: -1 if message.scanning & NORTHWARD else 1, :: -1 if message.scanning & WESTWARD else 1]
    lats, lons, values = (plane.values[order] for plane in (array.lat, array.lon, array))
    placed = ~np.isnan(lats)
    assert np.isnan(values[~placed]).all()
    if placed.sum() != message.values.size:
        return None
    assert degrees_apart(lats[placed], lons[placed], message.lats, message.lons).max() < message.tolerance
    return values[placed]


def same_bits(a, b):
    return a is not None and np.array_equal(
        *(np.where(np.isnan(x), np.float32("nan"), x).view(np.uint32) for x in (a, b))
    )


def check_answer(answer, row, variable, message):
    assert row["run"] == dt.datetime.fromisoformat(answer["run"])
    start, end = answer["step_start_s"] or 0, answer["step_end_s"] or 0
    if "ndfd" in answer["file"]:  # what ecCodes takes for the start is the end
        start, end = 2 * start - end, start
    assert row["lead_hours"] * 3600 == pytest.approx(end)
    if answer["stepType"] == "instant" and answer["shortName"] == "tp":
        start = 0
    assert (row["period_hours"] or 0) * 3600 == pytest.approx(end - start)
    assert row["member"] == answer["member"] or (row["member"] is None and answer["member"] == 0)
    if answer["shortName"] not in ("unknown", "~") and Path(answer["file"]).stem not in MISNAMED:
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
            assert (row["level_to"] and row["level_to"] * in_grib_units) == answer["level2"]

    values = message.values  # which the row's have been found equal to
    if answer.get("ni") and answer.get("nj"):
        assert row["array"].shape == (answer["nj"], answer["ni"])
    assert np.isnan(values).sum() == answer["missing"]
    if answer["missing"] < values.size:
        assert (np.nanmin(values), np.nanmax(values)) == (np.float32(answer["min"]), np.float32(answer["max"]))
        assert np.nanmean(values, dtype=np.float64) == pytest.approx(answer["mean"], rel=1e-6, abs=1e-7)
    for probe in answer["probes"]:
        value = np.float32([np.nan if probe["value"] is None else probe["value"]])
        if probe["lat"] is None:
            assert value in values
            continue
        near_it = np.flatnonzero(np.abs(message.lats - probe["lat"]) < DEGREES)
        apart = degrees_apart(message.lats[near_it], message.lons[near_it], probe["lat"], probe["lon"])
        # All of a pole's cells are in one place.
        found = near_it[apart < DEGREES]
        if answer["gridType"] == "space_view":  # the probes have ecCodes' coordinates: see coordinates
            found = values.size - 1 - found
        assert any(same_bits(values[[i]], value) for i in found)


def test_every_file_of_the_corpus_is_some_tests(corpus):
    files = {str(path.relative_to(corpus)) for path in corpus.rglob("*") if path.is_file()} - ABOUT_THE_CORPUS
    for test, patterns in CLAIMS.items():
        assert (Path(__file__).parent / test).is_file()
        for pattern in patterns:
            claimed = fnmatch.filter(files, pattern)
            assert claimed, pattern
            files -= set(claimed)
    assert not files


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_file_reads_back_exactly_or_is_refused(name, corpus, expected, cli, gateway, client, ingested):
    path, answers = corpus / name, expected[name]
    if path.stem in REFUSED:
        done = cli("ingest", "--store", gateway.store, "--dataset", path.stem, path, code=None)
        assert done.returncode != 0
        assert str(path) in done.stderr
        assert REFUSED[path.stem] in done.stderr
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
            and same_bits(in_order_of(message, row["array"]), message.meant())
        ]
        assert equal, f"field {count} is not in the store"
        if count <= len(answers):
            # Fields with equal values, such as zero rain over two periods, differ in what the answer says.
            failures = []
            for row in list(equal):
                try:
                    check_answer(answers[count - 1], row, variables[row["variable"]], message)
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


@pytest.mark.parametrize(
    ("stem", "name", "units"),
    [
        ("grib1_polar_rfc_qpe_local_table", "param_128_237_centre9", ""),
        ("grib2_radar_mrms_png24", "MergedRhoHV", "1"),
        ("arome_tcc", "tcc", "%"),
        ("hrdps_rotated_cape", "cape", "J kg-1"),
        ("grib2_lambert_inca_15min_accum", "tp", "kg m-2"),
    ],
)
def test_names_that_eccodes_lacks_or_borrows(stem, name, units, client, ingested):
    (variable,) = client.variables(ingested(stem)).to_pylist()
    assert (variable["name"], variable["units"] or "") == (name, units)


def test_a_daytime_maximum_ends_in_the_evening(client, ingested):
    first = client.fields(ingested("grib2_mercator_ndfd_tmax_scan80")).to_pylist()[0]
    assert (first["valid_time"], first["period_hours"]) == (dt.datetime.fromisoformat("2011-09-30T00:00Z"), 12)


def test_two_periods_that_end_at_one_lead_stay_apart(client, ingested):
    dataset = ingested("grib2_ll_gfs_tp_same_end_step")
    assert at(client, dataset, "tp", -21.25, 55, lead=12, period="6h") == [0.3125]
    assert at(client, dataset, "tp", -21.25, 55, lead=12, period="12h") == [2.0625]


def test_a_real_9999_is_not_missing(client, ingested):
    dataset = ingested("grib2_gh250_real_9999")
    assert not np.isnan(client.read(dataset, "gh").to_numpy()).any()
    assert at(client, dataset, "gh", 63.6, -116) == [9999]


def test_grid_relative_winds_are_turned(client, ingested):
    def wind(**keys):
        dataset = ingested("grib2_lambert_nam_multifield_uv")
        keys |= {"level": 500, "interpolation": "nearest"}
        return [at(client, dataset, f"{name}_isobaric", 47.764, -122.0814, **keys)[0] for name in "uv"]

    assert wind(winds="grid") == pytest.approx([18.7785, -1.4471], abs=1e-4)
    assert wind() == pytest.approx([18.692, 2.308], abs=1e-3)


def test_every_field_of_a_message_is_read(client, ingested):
    assert client.fields(ingested("grib2_ll_multifield_jma_dust")).num_rows == 16
    assert client.fields(ingested("grib2_lambert_nam_multifield_uv")).num_rows == 181


def test_steps_in_minutes_are_not_hours(client, ingested):
    leads = client.fields(ingested("grib2_ll_steps_in_minutes"))["lead_hours"].to_pylist()
    assert sorted(leads) == list(range(73))


def test_a_real_step_of_15_minutes(client, ingested):
    rows = client.fields(ingested("grib2_lambert_hrrr_15min")).to_pylist()
    valid = dt.datetime.fromisoformat("2022-10-14T01:15Z")
    assert [(row["lead_hours"], row["valid_time"]) for row in rows] == [(0.25, valid)] * 2


def test_alternating_rows_are_not_mirrored(client, ingested):
    dataset = ingested("grib2_mercator_ndfd_tmax_scan80")
    assert at(client, dataset, "tmax", 18.1294, -66.6761, interpolation="nearest")[:1] == near(297.6)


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
