"""Exports to a real S3 server."""

import signal

import numpy as np
import pyarrow.fs
import pytest
import xarray as xr
from exported import LONG, assert_same_rows, duckdb_rows, exporting, pyarrow_rows, wait_until
from s3 import s3_fixture  # noqa: F401

import isotach

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(cli, serve, s3, tmp_path_factory):
    store = tmp_path_factory.mktemp("demo") / "data"
    cli("demo", "--store", store)
    with serve(store, "--export-to", s3.url(f"{s3.bucket}/allowed"), env=s3.env) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    return isotach.connect(server.url)


def listing(s3, path):
    found = s3.filesystem().get_file_info(pyarrow.fs.FileSelector(path, recursive=True, allow_not_found=True))
    return {file.path.removeprefix(f"{path}/"): file.size for file in found if file.is_file}


def assert_holds(s3, path, want, partition_by=()):
    assert listing(s3, path).items() >= {"_SUCCESS": 0, "_isotach.json": 0}.items()
    assert_same_rows(pyarrow_rows(path, partition_by, s3.filesystem()), want)
    assert_same_rows(duckdb_rows(path, s3.filesystem()), want)


def test_the_command_writes_partitions(cli, client, server, s3):
    path, request = s3.new_path(), ("--dataset", "demo", "--variables", "t2m,tp", "--run", "all", "--stride", "9")
    # The endpoint comes from the environment here, and no region is named.
    command = "export", "--store", server.store, *request, "--partition-by", "run,member", "--to", f"s3://{path}/"
    cli(*command, env=s3.env)
    assert_holds(s3, path, client.read("demo", ["t2m", "tp"], run="all", stride=9).to_arrow(), ["run", "member"])
    assert len(listing(s3, path)) == 2 * 11 + 2
    assert "there already" in cli(*command, env=s3.env).stdout


def test_a_job_uploads_a_large_file_in_parts(client, s3):
    noise = np.random.default_rng(0).normal(size=(6, 1000, 1000)).astype(np.float32)
    coords = {
        "time": np.arange("2027-01-01", "2027-01-07", dtype="datetime64[D]").astype("datetime64[ns]"),
        "lat": np.linspace(50, 0, 1000),
        "lon": np.linspace(0, 50, 1000),
    }
    client.write("noise", xr.Dataset({"noise": (list(coords), noise)}, coords), layouts="map")
    selection, path = client.read("noise", "noise"), f"{s3.bucket}/allowed/noise"
    selection.export(f"s3://{path}").wait()
    assert max(listing(s3, path).values()) > 16 << 20, "the size above which an upload has parts"
    assert pyarrow_rows(path, filesystem=s3.filesystem()).equals(selection.to_arrow())


def test_odd_ids_survive_as_keys(client, s3):
    points = {"lat": [1, 2, 3], "lon": [1, 2, 3], "id": ["武汉", "a/b: 5%+", "../up"]}
    selection, path = client.read("demo", "t2m", points=points), f"{s3.bucket}/allowed/sites"
    selection.export(f"s3://{path}", partition_by="point").wait()
    assert_holds(s3, path, selection.to_arrow(), ["point"])


def test_a_job_stays_below_the_allowed_prefix(client, s3):
    before = listing(s3, s3.bucket)
    for to in ("allowed2", "other", "allowed/../other", f"allowed/a?endpoint={s3.endpoint}"):
        with pytest.raises(isotach.InvalidError, match=f"s3://{s3.bucket}/allowed/"):
            client.read("demo", "t2m").export(f"s3://{s3.bucket}/{to}")
    assert listing(s3, s3.bucket) == before


def test_refusals_name_their_cause(cli, server, s3):
    path = s3.new_path()
    command = "export", "--store", server.store, "--dataset", "demo", "--variables", "t2m", "--lead", "0", "--to"
    with s3.filesystem().open_output_stream(f"{path}/mine.txt") as file:
        file.write(b"mine")
    assert "mine.txt" in cli(*command, s3.url(path), env=s3.env, code=4).stderr
    assert "NoSuchBucket" in cli(*command, s3.url("mistyped/a"), env=s3.env, code=3).stderr
    wrong = s3.env | {"AWS_SECRET_ACCESS_KEY": "mistyped"}
    assert "refuses these credentials" in cli(*command, s3.url(f"{path}/a"), env=wrong, code=2).stderr
    assert s3.secret not in cli(*command, s3.url(f"{s3.key}:{s3.secret}@{path}"), env=s3.env, code=2).stderr
    assert listing(s3, path) == {"mine.txt": 4}


def test_a_file_that_appears_meanwhile_is_not_overwritten(binary, server, s3):
    path = s3.new_path()
    with exporting(binary, "--store", server.store, "--to", s3.url(path), env=s3.env) as process:
        wait_until(lambda: len(listing(s3, path)) > 1)
        process.send_signal(signal.SIGSTOP)
        last = max(listing(s3, path))
        mine = f"part-{int(last[5:10]) + 10:05}{last[10:]}"
        with s3.filesystem().open_output_stream(f"{path}/{mine}") as file:
            file.write(b"mine")
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 4 and "something else is writing" in process.stderr.read()
    assert listing(s3, path)[mine] == 4


def test_an_export_is_finished_after_the_server_was_stopped(binary, cli, client, server, s3):
    path, want = s3.new_path(), client.read(**LONG).to_arrow()
    with exporting(binary, "--store", server.store, "--to", s3.url(path), env=s3.env) as process:
        wait_until(lambda: len(listing(s3, path)) > 5)
        s3.stop()
        assert process.wait() == 10 and "the same command will carry on" in process.stderr.read()
    s3.start()
    assert "_SUCCESS" not in listing(s3, path)
    kept = pyarrow_rows(path, filesystem=s3.filesystem())
    assert len(kept) > 0 and kept.equals(want.slice(0, len(kept)))

    # The dataset moves on, so that the same request would now give a newer run.
    newer = client.read("demo", "t2m", member=[0, 1, 2], lead=[0, 6]).to_xarray().drop_vars("valid_time")
    client.write("demo", newer.assign_coords(run=newer.run + np.timedelta64(1, "D")), seal="all")
    assert len(client.read(**LONG).to_arrow()) < len(want)

    cli(*process.args[1:], "--file-size", "1MB", env=s3.env)
    assert_holds(s3, path, want)
