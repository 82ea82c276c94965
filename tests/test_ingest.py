"""The ingest and demo commands as a user meets them, on GRIB that the tests write."""

import datetime as dt
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import eccodes
import numpy as np
import pytest
from processes import environment


def message(lead=0, values=None, **keys):
    """2 m temperature on ecCodes' sample grid of 16 x 31, counting up from the lead."""
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    for key, value in ({"paramId": 167, "dataDate": 20240131, "dataTime": 1200, "step": lead} | keys).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, np.arange(16 * 31.0) + lead if values is None else values)
    data = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return data


@pytest.fixture(params=["store", "server"])
def ingest(request, cli, gateway, dataset):
    """Pipes messages into the test's dataset, directly or through the gateway."""
    target = ["--store", gateway.store] if request.param == "store" else ["--server", gateway.url]

    def run(data, *flags, code=0):
        done = cli("ingest", *target, "--dataset", dataset, *flags, "-", input=data, text=False, code=code)
        return (done.stdout + done.stderr).decode()

    return run


def test_the_same_field_again_changes_nothing_and_another_needs_replace(ingest, client, dataset):
    assert "added 2 fields" in ingest(message(0) + message(6))
    assert "found 2 already stored" in ingest(message(0) + message(6))
    other = message(6, np.full(496, 5.0))
    assert "t2m_height" in ingest(message(12) + other, code=4)
    assert "replaced 1" in ingest(other, "--replace")
    assert client.read(dataset, "t2m").to_numpy()[:, 0, 1].tolist() == [1, 5]


def test_a_cut_off_file_stores_nothing_unless_asked(ingest, client, dataset):
    data = message(0) + message(6)[:-50]
    said = ingest(data, code=2)
    assert "standard input: message 2" in said
    assert "cut off" in said
    assert dataset not in client.datasets()["name"].to_pylist()

    assert "1 failure" in ingest(data, "--keep-going", code=2)
    assert client.fields(dataset).num_rows == 1


def test_open_and_layouts(ingest, client, dataset):
    summary = json.loads(ingest(message(), "--open", "--layouts", "map", "--json"))
    assert (summary["read"]["fields"], summary["added"], summary["runs"][0]["sealed"]) == (1, 1, False)
    ingest(message(6))
    assert client.runs(dataset)["state"].to_pylist() == ["sealed"]
    assert set(client.fields(dataset)["layouts"].to_pylist()) == {"map"}


def test_an_analysis_is_filed_by_valid_time(ingest, client, dataset):
    ingest(message(0) + message(6), "--analysis")
    fields = client.fields(dataset).to_pylist()
    assert [(row["run"].hour, row["lead_hours"]) for row in fields] == [(12, 0), (18, 0)]


@pytest.mark.parametrize("when", ["6h30m", "2024-01-31T18:30", "202401311830"])
def test_published(when, ingest, client, dataset):
    ingest(message(), "--published", when)
    assert client.fields(dataset)["available"].to_pylist() == [dt.datetime.fromisoformat("2024-01-31T18:30Z")]


@pytest.mark.parametrize("when", ["soon", "0h", "-6h", "2024013125"])
def test_published_must_make_sense(when, cli, tmp_path):
    done = cli("ingest", "--store", tmp_path, "--dataset", "d", f"--published={when}", "-", code=2)
    assert "--published" in done.stderr


def test_both_editions_make_one_variable(ingest, client, dataset):
    handle = eccodes.codes_new_from_message(message(6))
    eccodes.codes_set(handle, "edition", 1)
    ingest(message(0) + eccodes.codes_get_message(handle))
    assert client.variables(dataset)["full_name"].to_pylist() == ["t2m_height"]
    assert client.read(dataset, "2t").to_numpy()[:, 0, 0].tolist() == [0, 6]


def test_a_folder_says_what_it_skipped(cli, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/f000").write_bytes(message())
    (tmp_path / "in/f000.idx").write_text("1:0:d=2024013112:TMP:2 m above ground:anl:\n")
    done = cli("ingest", "--store", tmp_path / "store", "--dataset", "d", tmp_path / "in")
    assert "1 field from 1 file" in done.stdout
    assert "f000.idx" in done.stdout
    assert done.stderr == ""


def start(binary, store, **streams):
    command = [binary, "ingest", "--store", store, "--dataset", "d", "-"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment({}), start_new_session=True, **streams)


def test_ctrl_c_on_a_terminal_leaves_the_store_as_it_was(binary, cli, tmp_path):
    cli("ingest", "--store", tmp_path, "--dataset", "d", "-", input=message(), text=False)
    before = cli("ls", "--store", tmp_path, "--dataset", "d").stdout
    screen, terminal = pty.openpty()
    with start(binary, tmp_path, stderr=terminal) as process:
        process.stdin.write(b"".join(message(lead) for lead in range(1, 200)))
        process.stdin.flush()
        shown = b""
        while b"reading" not in shown:  # the progress bar
            shown += os.read(screen, 1000)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=30) == 130
    while b"Nothing was stored" not in shown:
        shown += os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)
    assert b"interrupted" in shown
    assert cli("ls", "--store", tmp_path, "--dataset", "d").stdout == before


def test_a_disk_that_takes_no_more_leaves_the_store_as_it_was(cli, tmp_path):
    store = tmp_path / "store"
    cli("ingest", "--store", store, "--dataset", "d", "-", input=message(), text=False)
    before = cli("ls", "--store", store, "--dataset", "d").stdout
    noise = np.random.default_rng(0).random((500, 496))
    (tmp_path / "big").write_bytes(b"".join(message(lead, values) for lead, values in enumerate(noise, 1)))

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    done = cli("ingest", "--store", store, "--dataset", "d", tmp_path / "big", preexec_fn=limit, code=None)
    assert done.returncode != 0
    assert "big" in done.stderr
    assert "too large" in done.stderr
    assert cli("ls", "--store", store, "--dataset", "d").stdout == before


def test_eccodes_is_found_in_the_checkout_or_an_active_environment(binary, tmp_path):
    eccodeslib = pytest.importorskip("eccodeslib")
    venv = Path(eccodeslib.__file__).parents[4]
    (tmp_path / "bin").mkdir()
    program = shutil.copy(binary, tmp_path / "bin")

    def run(**env):
        command = [program, "ingest", "--store", tmp_path / "store", "--dataset", "d", "-"]
        return subprocess.run(command, input=message(), capture_output=True, env=env, check=False)

    assert run(VIRTUAL_ENV=venv).returncode == 0
    (tmp_path / ".venv").symlink_to(venv)
    assert run().returncode == 0
    named = run(ISOTACH_ECCODES="/no/such/libeccodes.so")
    assert named.returncode == 10
    assert b"pip install eccodeslib" in named.stderr


def test_an_old_eccodes_is_refused(cli, tmp_path):
    source = "long codes_get_api_version(void) { return 22800; }"
    library = tmp_path / "libeccodes.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    (tmp_path / "file").write_bytes(message())
    flags = ["--store", tmp_path / "store", "--dataset", "d", tmp_path / "file"]
    said = cli("ingest", *flags, env={"ISOTACH_ECCODES": library}, code=10).stderr
    assert "version 2.28" in said
    assert "2.48 or newer" in said


def test_the_demo_stays_out_of_real_data(ingest, cli, gateway, client, dataset):
    ingest(message())
    assert "not synthetic" in cli("demo", "--store", gateway.store, "--dataset", dataset, code=4).stderr
    assert client.fields(dataset).num_rows == 1


@pytest.mark.slow
def test_the_demo_is_labelled_and_its_spread_matches_its_error(cli, gateway, client, dataset):
    assert "synthetic" in cli("demo", "--server", gateway.url, "--dataset", dataset).stdout
    listed = {row["name"]: row for row in client.datasets().to_pylist()}
    for name in dataset, f"{dataset}_analysis":
        assert "synthetic" in listed[name]["attributes"]
    assert set(client.variables(dataset)["name"].to_pylist()) == {"t2m", "u10", "v10", "tp", "msl", "t"}

    forecast = client.read(dataset, "msl", lead=[6, 48, 120]).to_xarray()["msl"]
    truth = client.read(f"{dataset}_analysis", "msl", time=list(forecast.valid_time.values)).to_numpy()
    spread = np.sqrt(forecast.var("member", ddof=1).mean(["lat", "lon"])).values
    error = np.sqrt(((forecast.mean("member") - truth) ** 2).mean(["lat", "lon"])).values
    assert spread[0] < spread[1] < spread[2]
    assert error == pytest.approx(spread, rel=0.4)
    assert (np.diff(client.read(dataset, "tp", member=3).to_numpy(), axis=0) >= 0).all()

    assert "added 0 fields" in cli("demo", "--server", gateway.url, "--dataset", dataset).stdout


def test_a_store_among_the_files_is_not_read(cli, tmp_path):
    (tmp_path / "a.grib2").write_bytes(message(6, np.full(496, 1.0)))
    store = tmp_path / "data"
    done = cli("ingest", "--store", store, "--dataset", "d", tmp_path, store / "isotach.db-shm")
    assert "read 1 field from 1 file" in done.stdout
    assert f"{store}, {store / 'isotach.db-shm'}" in done.stdout


def test_a_new_dataset_without_leads_points_to_analysis(cli, tmp_path):
    def summary(dataset, lead, *flags):
        data = message(lead, dataTime=0) + message(lead)
        return cli("ingest", "--store", tmp_path, "--dataset", dataset, *flags, "-", input=data, text=False).stdout

    assert b"--analysis" in summary("a", 0)
    assert b"--analysis" not in summary("b", 6)
    assert b"--analysis" not in summary("c", 0, "--analysis")
