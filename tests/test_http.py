"""The HTTP front, through the command: against the data that was written, Flight, and its own OpenAPI document."""

import csv
import io
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import requests
import xarray as xr

import isotach

INVALID, UNAVAILABLE = 2, 10
VALUES = np.random.default_rng(0).normal(280, 10, (5, 4, 181, 360)).astype(np.float32)
VALUES[:, :, 3, 7] = np.nan


@pytest.fixture(scope="module")
def site(serve, tmp_path_factory):
    """A gateway with the dataset that the OpenAPI document's examples name."""
    coords = {
        "member": np.arange(5),
        "lead": (np.arange(4) * 6).astype("timedelta64[h]").astype("timedelta64[ns]"),
        "lat": np.arange(90.0, -91, -1),
        "lon": np.arange(360.0),
    }
    data = xr.DataArray(VALUES, coords, list(coords), "t2m", {"units": "K"})
    with serve(tmp_path_factory.mktemp("store")) as gateway:
        isotach.connect(gateway.url).write("demo", data.assign_coords(run=np.datetime64("2027-01-01", "ns")))
        yield gateway
    assert "ERROR" not in gateway.log.read_text()


def call(site, path, body=None, **parameters):
    with requests.Session() as session:
        session.trust_env = False
        answer = session.request("POST" if body else "GET", site.http + path, params=parameters, json=body, timeout=60)
    assert answer.ok, answer.text
    return answer


def read(site, body=None, **parameters):
    return call(site, "/v1/datasets/demo/read", body, **parameters)


@pytest.mark.parametrize(
    ("name", "parse"),
    [("arrow", lambda f: pa.ipc.open_stream(f).read_all()), ("parquet", pq.read_table), ("csv", pyarrow.csv.read_csv)],
)
def test_a_large_table_equals_that_of_flight(site, name, parse):
    want = isotach.connect(site.url).read("demo", "t2m").to_arrow()
    answer = read(site, variables="t2m", format=name, download="true")
    got = parse(io.BytesIO(answer.content))
    assert got.cast(want.schema).equals(want)
    np.testing.assert_array_equal(got["t2m"].to_numpy().astype(np.float32), VALUES.ravel())
    assert answer.headers["Content-Disposition"].startswith("attachment; filename=demo.")


def test_json_holds_the_values_that_were_written(site):
    array = read(site, variables="t2m,twice=2*t2m", lead="6h", box="0,60,40,90", shape="array").json()
    want = VALUES[:, 1, :31, :41]
    assert array["dims"] == ["member", "lat", "lon"]
    assert array["coords"]["lat"]["values"] == list(range(90, 59, -1))
    for column, factor in zip(array["columns"], [1, 2], strict=True):
        np.testing.assert_array_equal(np.array(column["values"], np.float32).reshape(array["shape"]), factor * want)

    rows = read(site, {"variables": "t2m", "points": [[30, 114]], "ensemble": "max"}).json()
    np.testing.assert_array_equal(np.float32([row["t2m_max"] for row in rows]), VALUES[:, :, 60, 114].max(axis=0))


def test_names_stay_text_in_csv(site):
    names = ["=1+1", 'a "b",\nc', "@SUM(A1)"]
    points = {"lat": [1, 2, 3], "lon": [1, 2, 3], "id": names}
    answer = read(site, {"variables": "t2m", "member": 0, "lead": 0, "points": points}, format="csv")
    assert [row["point"] for row in csv.DictReader(io.StringIO(answer.text))] == ["'=1+1", names[1], "'@SUM(A1)"]


def test_the_catalogue_is_that_of_flight(site):
    client = isotach.connect(site.url)
    for table in "runs", "variables", "fields":
        got = pa.ipc.open_stream(call(site, f"/v1/datasets/demo/{table}", format="arrow").content).read_all()
        assert got.equals(getattr(client, table)("demo").to_arrow())
    assert call(site, "/v1/datasets/demo").json() in call(site, "/v1/datasets").json()
    assert call(site, "/v1/datasets/demo/latest").json()["run"] == "2027-01-01T00:00:00Z"
    assert site.url.endswith(f":{call(site, '/v1').json()['flight_port']}")


def test_serve_guards_its_http_address(cli, serve, site, tmp_path):
    def refusal(code, *flags):
        return cli("serve", "--store", tmp_path / "s", "--flight", "127.0.0.1:0", *flags, code=code, timeout=10).stderr

    assert "--public-read" in refusal(INVALID, "--http", ":0")
    assert "--http chooses" in refusal(UNAVAILABLE, "--http", site.http.removeprefix("http://"))
    assert "--allow-origin" in refusal(INVALID, "--http", "127.0.0.1:0", "--allow-origin", "*")
    assert not list(tmp_path.iterdir())
    with serve(tmp_path / "s", "--http", "") as gateway:
        assert gateway.http is None


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(site, tmp_path):
    # With a real dataset and variable, requests get past the first refusal. Checking large answers would be slow.
    isotach.connect(site.url).read("demo", "t2m", box=(0, 86, 8, 89)).save("small")
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "small"\n"query.variables" = "t2m"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.http}/openapi.json", "--checks", checks]
    command += ["--seed", "1", "--max-examples", "15", "--phases", "examples,fuzzing"]
    command += ["--exclude-path-regex", "/events$"]  # it has no end
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 25" in done.stdout, done.stdout
