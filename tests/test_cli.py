"""The commands as users run them, on a store and through a gateway. Ingest has tests of its own."""

import contextlib
import csv
import io
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import time
import tty
from pathlib import Path

import eccodes
import numpy as np
import pyarrow as pa
import pytest

INVALID, NOT_FOUND, CONFLICT, NO_SPACE, CORRUPT, UNAVAILABLE, CANCELED = 2, 3, 4, 7, 8, 10, 130
COMMANDS = ["ls", "read", "rm", "seal", "serve", "version"]
LATS, LONS = np.arange(50, 39, -1), np.arange(-10, 11)
DAY1, DAY2, DAY3 = (f"2027-01-0{day}T00:00:00Z" for day in (1, 2, 3))


def temperature(lat, lon, member=0, lead=0):
    """Linear, so that interpolation and area means have known answers."""
    return 250 + lat / 2 + lon / 4 + member + lead / 6


def write_grib(path, day, leads=(0, 6), members=(0, 1, 2), hour=0):
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    keys = {
        "dataDate": 20270100 + day,
        "dataTime": hour * 100,
        "productDefinitionTemplateNumber": 1 if members else 0,
        "paramId": 167,
        "Ni": len(LONS),
        "Nj": len(LATS),
        "latitudeOfFirstGridPointInDegrees": 50,
        "latitudeOfLastGridPointInDegrees": 40,
        "longitudeOfFirstGridPointInDegrees": 350,
        "longitudeOfLastGridPointInDegrees": 10,
        "iDirectionIncrementInDegrees": 1,
        "jDirectionIncrementInDegrees": 1,
        "bitsPerValue": 16,
    }
    eccodes.codes_set_key_vals(message, keys)
    with path.open("wb") as stream:
        for member in members or [0]:
            if members:
                eccodes.codes_set_key_vals(message, {"perturbationNumber": member, "numberOfForecastsInEnsemble": 3})
            for lead in leads:
                eccodes.codes_set(message, "step", lead)
                eccodes.codes_set_values(message, temperature(LATS[:, None], LONS, member, lead).ravel())
                eccodes.codes_write(message, stream)
    eccodes.codes_release(message)
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two whole runs, and the start of a third."""
    folder = tmp_path_factory.mktemp("grib")
    write_grib(folder / "1.grib2", 1)
    write_grib(folder / "2.grib2", 2)
    write_grib(folder / "3.grib2", 3, leads=[0], members=[0, 1])
    return folder


@pytest.fixture(params=["store", "server"])
def where(request, tmp_path):
    if request.param == "server":
        return "--server", request.getfixturevalue("gateway").url
    return "--store", tmp_path / "store"


@pytest.fixture
def ens(cli, where, dataset, files):
    """The flags that name a dataset holding the files."""
    flags = (*where, "--dataset", dataset)
    cli("ingest", *flags, files)
    return flags


@pytest.fixture
def read(cli, ens):
    return lambda *flags, **options: cli("read", *ens, "--variables", "t2m", *flags, **options)


def rows(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def column(done, name):
    return [float(row[name]) for row in rows(done)]


def states(cli, ens):
    return {run["run"]: run["state"] for run in json.loads(cli("ls", *ens, "--json").stdout)}


def on_terminal(binary, *args, typed=""):
    """Runs the command on a pseudo-terminal, and returns its exit code and all that it showed."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    with subprocess.Popen([binary, *args], stdin=theirs, stdout=theirs, stderr=theirs, env={}) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return process.returncode, shown.decode()


def test_help_lists_the_commands(cli):
    assert set(COMMANDS) <= set(cli().stdout.split())
    assert "did you mean" in cli("red", code=INVALID).stderr


@pytest.mark.slow
def test_the_examples_of_read_work_on_the_demo(cli, tmp_path):
    cli("demo", "--store", tmp_path / "data")
    (tmp_path / "sites.csv").write_text("id,lat,lon\nWuhan,30.6,114.3\n")
    manual = (Path(__file__).parents[1] / "docs/cli.md").read_text().replace("\\\n", "")
    examples = re.findall(r"^ *isotach (read --store .*)$", cli("read", "--help").stdout + manual, re.MULTILINE)
    assert len(examples) >= 8
    for example in examples:
        assert cli(*shlex.split(example.partition(" > ")[0]), cwd=tmp_path).stdout


def test_version_names_the_kernel_in_use(cli):
    version = json.loads(cli("version", "--json", env={"ISOTACH_KERNEL": ""}).stdout)
    assert version["kernel"] == version["kernels"][-1]
    assert f"store format: {version['format']}\nkernel: go\n" in cli("version", env={"ISOTACH_KERNEL": "go"}).stdout


@pytest.mark.parametrize(
    "command",
    [
        ["ls"],
        ["read", "--dataset", "d", "--variables", "t2m"],
        ["seal", "--dataset", "d"],
        ["rm", "--dataset", "d", "--all", "--yes"],
    ],
    ids=lambda command: command[0],
)
def test_a_mistyped_path_makes_no_store(cli, tmp_path, command):
    for folder in (tmp_path / "dtaa", tmp_path):
        assert str(folder) in cli(*command, "--store", folder, code=NOT_FOUND).stderr
    assert not list(tmp_path.iterdir())


def test_a_typed_flag_displaces_the_environment(cli, gateway, tmp_path, files):
    cli("ingest", files, env={"ISOTACH_STORE": tmp_path, "ISOTACH_DATASET": "only_here"})
    both = {"ISOTACH_STORE": tmp_path, "ISOTACH_SERVER": gateway.url}
    assert "only_here" in cli("ls", "--store", tmp_path, env=both).stdout
    assert "only_here" not in cli("ls", "--server", gateway.url, env=both).stdout
    assert "one of --store and --server" in cli("ls", env=both, code=INVALID).stderr
    assert "--store FOLDER" in cli("ls", code=INVALID).stderr
    assert "use --server" in cli("ls", "--store", gateway.url, code=INVALID).stderr

    point = "read", "--variables", "t2m", "--points", "45,0", "--member", "0", "--store", tmp_path
    defaults = {"ISOTACH_DATASET": "only_here", "ISOTACH_LEAD": "0h"}
    assert column(cli(*point, env=defaults), "lead_hours") == [0]
    assert column(cli(*point, "--lead", "6h", env=defaults), "lead_hours") == [6]


def test_ls(cli, where, ens, dataset):
    datasets = {row["name"]: row for row in json.loads(cli("ls", *where, "--json").stdout)}
    assert (datasets[dataset]["runs"], datasets[dataset]["fields"]) == (3, 14)
    assert states(cli, ens) == {DAY1: "sealed", DAY2: "sealed", DAY3: "open"}
    heading, *_, last = cli("ls", *ens).stdout.splitlines()
    assert last[heading.index("gaps") :] == "no member 2; only 2 of 3 announced members; no lead 6h"
    assert [(v["name"], v["units"]) for v in json.loads(cli("ls", "variables", *ens, "--json").stdout)] == [
        ("t2m", "K")
    ]
    fields = json.loads(cli("ls", "fields", *ens, "--run", "newest", "--variable", "2t", "--json").stdout)
    assert [(f["run"], f["member"], f["lead_hours"]) for f in fields] == [(DAY3, 0, 0), (DAY3, 1, 0)]
    assert dataset in cli("ls", *where, "--dataset", "mistyped", code=NOT_FOUND).stderr


def test_formats_agree(read):
    box = "--box", "-2,44,1,45", "--member", "1", "--lead", "6h"
    expected = temperature(np.array([[45], [44]]), np.arange(-2, 2), member=1, lead=6).ravel().tolist()
    assert column(read(*box), "t2m") == expected
    assert [row["t2m"] for row in json.loads(read(*box, "--format", "json").stdout)] == expected
    assert [float(line.split()[-1]) for line in read(*box, "--format", "table").stdout.splitlines()[1:]] == expected
    assert (
        pa.ipc.open_stream(read(*box, "--format", "arrow", text=False).stdout).read_all()["t2m"].to_pylist() == expected
    )


def test_a_terminal_gets_the_head_of_a_table(binary, ens):
    request = "read", *ens, "--variables", "t2m"
    code, shown = on_terminal(binary, *request)
    heading, *lines, notice = shown.splitlines()
    assert (code, len(lines)) == (0, 200)
    assert heading.endswith("t2m (K)")
    assert "first 200 rows" in notice
    assert len(on_terminal(binary, *request, "--format", "table")[1].splitlines()) == 1 + 6 * LATS.size * LONS.size
    assert on_terminal(binary, *request, "--format", "arrow")[0] == INVALID


def test_points_and_statistics(read):
    done = read(
        "--points", "-45,0;45.5,-0.5", "--points", "41,2", "--lead", "0", "--ensemble", "mean,p>273", "--units", "K"
    )
    assert [(row["t2m_mean"], row["t2m_p_gt_273"]) for row in rows(done)] == [
        ("", ""),
        ("273.625", "0.6666667"),
        ("272", "0"),
    ]


def test_points_from_a_spreadsheet(read, tmp_path):
    sites = tmp_path / "sites.csv"
    sites.write_bytes('\ufeffID,Lat,Lon\r\n"Lyon, FR",45.5,5\r\n=1+1,41,2\r\n'.encode())
    one_field = "--member", "0", "--lead", "0"
    done = read("--points-file", sites, *one_field)
    assert [(row["point"], row["t2m"]) for row in rows(done)] == [("Lyon, FR", "274"), ("'=1+1", "271")]
    assert json.loads(read("--points-file", sites, *one_field, "--format", "json").stdout)[1]["point"] == "=1+1"
    assert read("--points-file", "-", *one_field, input=sites.read_text()).stdout == done.stdout

    sites.write_text("lat,lon\n45,east\n")
    assert "sites.csv" in read("--points-file", sites, code=INVALID).stderr
    assert "absent.csv" in read("--points-file", tmp_path / "absent.csv", code=INVALID).stderr


def test_areas(read, tmp_path):
    row_of_cells = "POLYGON ((-0.5 44.5, 2.5 44.5, 2.5 45.5, -0.5 45.5, -0.5 44.5))"
    (tmp_path / "zone.wkt").write_text(row_of_cells)
    one_field = "--member", "0", "--lead", "0"
    assert column(read("--areas", row_of_cells, *one_field), "t2m") == [temperature(45, 1)]
    assert column(read("--areas-file", tmp_path / "zone.wkt", "--reduce", "max", *one_field), "t2m") == [
        temperature(45, 2)
    ]


def test_verification(cli, where, dataset, read, tmp_path):
    observed = tmp_path / "observed.csv"
    observed.write_text(f"lat,lon,time,t2m\n45,0,{DAY2},0\n")
    scored = read(
        "--observations-file", observed, "--observation-units", "t2m=degC", "--scores", "bias,spread", "--lead", "0"
    )
    assert column(scored, "t2m_bias") == pytest.approx([temperature(45, 0, member=1) - 273.15], abs=1e-4)
    assert column(scored, "t2m_spread") == [1]

    truth = write_grib(tmp_path / "truth.grib2", 2, leads=[0], members=(), hour=6)
    cli("ingest", *where, "--dataset", f"{dataset}_truth", "--analysis", truth)
    assert column(read("--verify", f"{dataset}_truth", "--scores", "mae", "--lead", "6h"), "t2m_mae") == [2]


def test_explain_and_save(cli, where, dataset, read):
    assert "series" in read("--points", "45,0", "--layout", "series", "--explain").stdout
    assert isinstance(json.loads(read("--explain", "--format", "json").stdout), dict)

    product = f"{dataset}_mean"
    assert json.loads(read("--ensemble", "mean", "--save", product, "--format", "json").stdout)["added"] == 2
    saved = "read", *where, "--dataset", product, "--variables", "*", "--points", "45,0", "--lead", "0"
    assert column(cli(*saved), "t2m_mean") == [temperature(45, 0, member=1)]
    fewer = "--ensemble", "mean", "--member", "0,1", "--save", product
    read(*fewer, code=CONFLICT)
    assert "replaced 2" in read(*fewer, "--replace").stdout


def test_a_refused_request_prints_no_table(cli, ens, read):
    for done, names in [
        (cli("read", *ens, "--variables", "t2", code=NOT_FOUND), "t2m"),
        (read("--lead", "soon", code=INVALID), "lead"),
        (read("--lead", "", code=INVALID), "lead"),
        (read("--box", "", code=INVALID), "box"),
        (read("--box", "100,0,110,10", code=NOT_FOUND), "box"),
        (read("--format", "xml", code=INVALID), "csv"),
    ]:
        assert names in done.stderr
        assert not done.stdout


def test_a_full_disk_fails_the_command(binary, ens):
    with Path("/dev/full").open("w") as full:
        assert subprocess.call([binary, "read", *ens, "--variables", "t2m"], stdout=full, env={}) == NO_SPACE


def test_seal(cli, ens, tmp_path):
    cli("ingest", *ens, "--open", write_grib(tmp_path / "rest.grib2", 3))
    assert "no run at" in cli("seal", *ens, "--run", "2027-02-01", code=NOT_FOUND).stderr
    assert f"{DAY3} is sealed" in cli("seal", *ens).stdout
    assert set(states(cli, ens).values()) == {"sealed"}
    assert {field["layouts"] for field in json.loads(cli("ls", "fields", *ens, "--json").stdout)} == {"map,series"}
    assert "no open run" in cli("seal", *ens).stdout


def test_rm_is_never_an_accident(cli, binary, where, ens):
    eager = {"ISOTACH_YES": "true", "ISOTACH_ALL": "true", "ISOTACH_RUN": DAY1, "ISOTACH_DATASET": ens[-1]}
    cli("rm", *where, "--all", "--yes", env=eager, code=INVALID)
    cli("rm", *ens, "--yes", env=eager, code=INVALID)
    cli("rm", *ens, "--run", "", "--yes", code=INVALID)
    cli("rm", *ens, "--run", "..", "--yes", code=INVALID)
    cli("rm", *ens, "--run", DAY1, "--run", "2027-02-01", "--yes", code=NOT_FOUND)
    assert "3 runs with 14 fields" in cli("rm", *ens, "--all", env=eager, input="y\n", code=INVALID).stderr
    assert on_terminal(binary, "rm", *ens, "--all", typed="\n")[0] == CANCELED
    assert len(states(cli, ens)) == 3


def test_rm(cli, binary, ens):
    assert on_terminal(binary, "rm", *ens, "--run", "newest", typed="y\n")[0] == 0
    cli("rm", *ens, "--run", "..2027-01-01T12:00", "--yes")
    assert list(states(cli, ens)) == [DAY2]
    cli("rm", *ens, "--all", "--yes")
    cli("ls", *ens, code=NOT_FOUND)


def test_rm_now_frees_the_space(cli, tmp_path, files):
    flags = "--store", tmp_path, "--dataset", "ens"
    cli("ingest", *flags, files)
    before = set(tmp_path.rglob("*"))
    assert re.search(r"freed [1-9]", cli("rm", *flags, "--all", "--yes", "--now").stdout)
    assert set(tmp_path.rglob("*")) < before


def test_a_damaged_dataset_can_be_removed(cli, tmp_path, files):
    store = "--store", tmp_path
    cli("ingest", *store, "--dataset", "whole", files)
    before = set(tmp_path.rglob("*"))
    cli("ingest", *store, "--dataset", "damaged", files)
    for path in set(tmp_path.rglob("*")) - before:
        if path.is_file():
            path.write_bytes(bytes(path.stat().st_size))
    cli("ls", *store, "--dataset", "damaged", code=CORRUPT)
    assert [(d["name"], d["kind"]) for d in json.loads(cli("ls", *store, "--json").stdout)] == [
        ("damaged", "damaged"),
        ("whole", "forecast"),
    ]
    cli("rm", *store, "--dataset", "damaged", "--all", "--yes")
    assert "damaged" not in cli("ls", *store).stdout


def test_serve_refuses_what_it_cannot_guard_or_bind(cli, gateway, tmp_path):
    store = "--store", tmp_path / "store"
    assert "--public-read" in cli("serve", *store, "--flight", ":0", code=INVALID, timeout=10).stderr
    assert "HOST:PORT" in cli("serve", *store, "--flight", "8815", code=INVALID, timeout=10).stderr
    taken = gateway.url.removeprefix("grpc://")
    assert "in use" in cli("serve", *store, "--flight", taken, code=UNAVAILABLE, timeout=10).stderr
    assert not list(tmp_path.iterdir())


def test_serve_sees_other_processes_and_stops_on_an_interrupt(cli, serve, tmp_path, files):
    with serve(tmp_path) as gateway:
        cli("ingest", "--store", tmp_path, "--dataset", "ens", files)
        deadline = time.monotonic() + 30
        while "ens" not in cli("ls", "--server", gateway.url).stdout:
            assert time.monotonic() < deadline
        gateway.process.send_signal(signal.SIGINT)
        assert gateway.process.wait(timeout=30) == 0
        assert "ERROR" not in gateway.log.read_text()
