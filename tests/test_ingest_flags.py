"""Every flag of ingest acts or is refused, in every format."""

import json
import tempfile
from pathlib import Path

import micaps_files
import numpy as np
import pytest
import xarray as xr
from test_ingest import message

CELLS = 16 * 31
TP = {"paramId": 228228, "stepRange": "0-6"}
NAMELESS = {"centre": 34, "discipline": 0, "parameterCategory": 13, "parameterNumber": 250}
CSV = b"station,valid,lon,lat,tmpf,relh\nDSM,2026-03-21 13:00,-93.6,41.5,M,-9999\nAMW,2026-03-21 13:00,-93.6,42,50,70\n"


def mdfs(values=None, element="X", **keys):
    return micaps_files.mdfs_grid(
        "EC", element, micaps_files.RUN, 24, np.ones((5, 7)) if values is None else values, **keys
    )


def netcdf():
    coordinates = {"time": np.array(["2024-01-31"], "M8[ns]"), "lat": [50.0, 49.0], "lon": [10.0, 11.0]}
    values = np.array([[[-9999, 1], [1, 1]]], "f4")
    with tempfile.TemporaryDirectory() as folder:
        xr.Dataset({"x": (list(coordinates), values, {"units": "K"})}, coordinates).to_netcdf(path := Path(folder, "a"))
        return path.read_bytes()


def member(number, value):
    keys = {"productDefinitionTemplateNumber": 1, "perturbationNumber": number, "numberOfForecastsInEnsemble": 3}
    return message(0, np.full(CELLS, value), **keys)


@pytest.fixture
def ingest(cli, gateway, dataset):
    """Gives the receipt, or what was said of a failure."""

    def run(data, *flags, code=0, **options):
        command = "ingest", "--store", gateway.store, "--dataset", dataset, "--json", *flags, "-"
        done = cli(*command, input=data, text=False, code=code, **options)
        return done.stderr.decode() if code else json.loads(done.stdout)

    return run


def first(client, dataset, variable, **keys):
    return client.read(dataset, variable, **keys).to_numpy().ravel()[:3].tolist()


@pytest.mark.parametrize("together", [False, True])
def test_a_control_run_that_comes_as_a_plain_forecast(ingest, client, dataset, together):
    perturbed, control = member(1, 281.0) + member(2, 282.0), message(0, np.full(CELLS, 280.0))
    if not together:
        assert not ingest(perturbed)["runs"][0]["sealed"]
    receipt = ingest(perturbed + control if together else control, "--member", "0")
    assert receipt["runs"][0]["sealed"]
    assert ("says member 1" in str(receipt["read"].get("notes"))) == together
    assert first(client, dataset, "t2m", ensemble="mean") == [281] * 3


@pytest.mark.parametrize("name", ["t2m", "2t", "t2m_height"])
def test_variables_chooses_from_grib(ingest, name):
    assert ingest(message(6) + message(**TP), "--variables", name)["variables"] == ["t2m_height"]


def test_variables_chooses_from_micaps(ingest):
    receipt = ingest(mdfs() + mdfs(np.ones((2, 5, 7)), "WIND"), "--variables", "WIND")
    assert receipt["variables"] == ["WIND_u_surface", "WIND_v_surface"]


@pytest.mark.parametrize(
    ("data", "flags", "cause"),
    [
        (message(), "--variables t2m,tq", "no tq"),
        (message() + message(**TP), "--variable x", "choose one with --variables"),
        (member(1, 1.0) + member(2, 2.0), "--member 1", "says member 2"),
        (message(), "--units degC", "says K of t2m"),
        (message(), "--run 2020-01-01", "the run 2024-01-31T12"),
        (message(), "--lead 6h", "the lead 0h"),
        (message(), "--level 850", "single level"),
        (message(), "--level-type isobaric", "says height"),
        (message(), "--statistic sum", "name the variable with --variables"),
        (message(), "--period 1h", "add --statistic"),
        (message(**TP), "--period 1h", "the period 6h"),
        (message(**TP), "--restart 3h", "the period 6h"),
        (message(**TP), "--static", "says sum"),
        (message(), "--timezone +08:00", "GRIB is always in UTC"),
        (message(), "--dimension a=lat", "NetCDF"),
        (message(), "--text a", "CSV"),
        (message(), "--missing M", "CSV"),
        (netcdf(), "--units degC", "says K of x"),
        (netcdf(), "--period 1h", "add --statistic"),
        (netcdf(), "--dimension z=level", "all that it names"),
        (netcdf(), "--variables x,tq", "no tq"),
        (mdfs(), "--timezone UTC", "state no zone"),
        (mdfs(), "--variable Y", "the name X"),
        (mdfs(level=850), "--level 500", "the level 850"),
        (mdfs(units="mm"), "--units m", "says mm"),
        (CSV, "--member 0", "on a grid"),
        (CSV, "--run 2020-01-01", "says 2026-03-21"),
        (CSV, "--units degF", "tmpf, relh have none"),
        (CSV, "--layouts series", "only station reports"),
        (b"x", "--files --units K", "no use for --units"),
        (b"x", "--files --path a --run 2020-01-01 --timezone +08:00", "--run takes an offset"),
        (message(), "--member=", "empty"),
        (message(), "--variables=", "empty"),
        (message(), "--token a", "only for --server"),
        (message(), "--seal-lead 6h", "only for --watch"),
        (message(), "--watch --open --seal-after 1m", "--open seals nothing"),
        (message(), "--period 1h --restart 24h", "one of the two"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_flag_that_cannot_act_is_refused(ingest, client, dataset, data, flags, cause):
    said = ingest(data, *flags.split(), code=3 if cause == "no tq" else 2)
    assert cause in said
    assert dataset not in client.datasets()["name"].to_pylist()


def test_flags_may_say_what_the_file_does(ingest):
    flags = ["--run", "2024-01-31T12:00", "--lead", "6h", "--statistic", "sum", "--period", "run", "--timezone", "UTC"]
    assert ingest(message(**TP), *flags)["added"] == 1
    assert ingest(message(), env={"ISOTACH_TIMEZONE": "+08:00", "ISOTACH_SETTLE": "1s"})["added"] == 1


def test_flags_describe_a_parameter_that_no_table_knows(ingest, client, dataset):
    data = b"".join(message(lead, np.full(CELLS, 2.0), **NAMELESS) for lead in (1, 2))
    (name,) = ingest(data, "--open")["variables"]
    flags = "--variables", name, "--variable", "rain", "--units", "mm", "--statistic", "sum", "--period", "1h"
    ingest(data, *flags)
    assert first(client, dataset, "rain", run="newest", period="2h", lead="2h", units="m") == pytest.approx([0.004] * 3)


@pytest.mark.parametrize(
    ("data", "name"), [(message(0, np.ones(CELLS)), "t2m"), (mdfs(units="K"), "X")], ids=["grib", "micaps"]
)
def test_difference_and_static(ingest, client, dataset, data, name):
    ingest(data, "--difference", "--static")
    assert first(client, dataset, name, units="degC") == [1] * 3
    assert client.read(dataset, name).to_arrow().schema.field(name).metadata[b"static"] == b"true"
    assert name in ingest(data, code=4)


@pytest.mark.parametrize(("code", "bits"), [(-999.9, 24), (9999, 12)])
def test_missing_codes_that_packing_has_rounded(ingest, client, dataset, code, bits):
    ingest(message(0, np.resize([code, 2.7, 7.0], CELLS), bitsPerValue=bits), "--missing", code)
    assert first(client, dataset, "t2m") == pytest.approx([np.nan, 2.7, 7], abs=2, nan_ok=True)


def test_flags_describe_netcdf(ingest, client, dataset):
    ingest(netcdf(), "--missing", "-9999", "--difference", "--member", "3")
    assert first(client, dataset, "x", member=3, run="newest", units="degC") == pytest.approx(
        [np.nan, 1, 1], nan_ok=True
    )


def test_a_missing_speed_has_no_components(ingest, client, dataset):
    ingest(
        mdfs(np.stack([np.resize([-99, 2, 4], (5, 7)), np.full((5, 7), 60)]), "WIND"),
        "--missing",
        "-99",
        "--missing",
        "-3",
    )
    assert first(client, dataset, "WIND_u") == pytest.approx([np.nan, 1, 2], nan_ok=True)


def test_station_reports(ingest, client, dataset):
    assert "--missing -9999" in ingest(CSV)["read"]["notes"][0]
    assert "notes" not in ingest(CSV, "--missing", "M,-9999", "--replace")["read"]
    ingest(CSV.replace(b"tmpf", b"t"), "--variables", "t", "--units", "degF")
    reports = client.stations(dataset)
    assert reports.select(["id", "tmpf", "relh", "t"]).to_pydict() == {
        "id": ["AMW", "DSM"],
        "tmpf": [50, None],
        "relh": [70, None],
        "t": [50, None],
    }
    assert reports.schema.field("t").metadata[b"units"] == b"degF"


def test_other_commands_refuse_flags_that_would_do_nothing(cli, gateway):
    store, read = ["--store", gateway.store], ["--dataset", "demo", "--variables", "t2m"]
    assert "only for --server" in cli("read", *store, *read, "--tls-ca", "ca.pem", code=2).stderr
    assert "only a table or json" in cli("read", *store, *read, "--explain", "--format", "csv", code=2).stderr
    assert "only for --store" in cli("sql", "--server", gateway.url, "--sql-timeout", "1s", "SELECT 1", code=2).stderr
    cli("ls", *store, env={"ISOTACH_TOKEN": "a"})
