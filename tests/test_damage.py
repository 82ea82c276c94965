"""Damaged files under a running gateway, and how an operator mends them."""

import json
import shutil
import urllib.error
import urllib.request

import numpy as np
import pytest
import xarray as xr

import isotach

VALUES = np.random.default_rng(0).normal(280, 10, (4, 90, 180)).astype(np.float32)


def write(client, dataset, run="2027-01-01", values=VALUES, **options):
    coords = {
        "lead": np.arange(4).astype("timedelta64[h]").astype("timedelta64[ns]"),
        "lat": np.arange(89.0, -90, -2),
        "lon": np.arange(0.0, 360, 2),
    }
    array = xr.DataArray(values, coords, list(coords), "t2m", {"units": "K"})
    client.write(dataset, array.assign_coords(run=np.datetime64(run, "ns")), **options)


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


@pytest.fixture
def tiles(serve, tmp_path):
    """The files of both layouts of the dataset "hurt", in a store that also holds "well"."""
    with serve(tmp_path) as gateway, isotach.connect(gateway.url) as client:
        write(client, "hurt")
        large = [path for path in tmp_path.glob("data/*/*") if path.stat().st_size > VALUES.nbytes / 4]
        write(client, "well")
    assert len(large) == 2
    return large


def read(client, dataset, layout):
    return client.read(dataset, "t2m", layout=layout).to_numpy()


@pytest.mark.parametrize("spoil", [flip, truncate])
def test_damage_is_named_and_the_gateway_goes_on(cli, serve, tiles, tmp_path, spoil):
    for path in tiles:
        spoil(path)
    named = rf"tile \d+ of object ({tiles[0].stem}|{tiles[1].stem})"
    with serve(tmp_path) as gateway, isotach.connect(gateway.url) as client:
        for layout in "map", "series":
            with pytest.raises(isotach.CorruptError, match=named):
                read(client, "hurt", layout)
            np.testing.assert_array_equal(read(client, "well", layout), VALUES)
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(f"{gateway.http}/v1/datasets/hurt/read?variables=t2m", timeout=60)
        assert (refusal.value.status, json.load(refusal.value)["kind"]) == (500, "corrupt")
        damage = [json.loads(line) for line in cli("check", "--store", tmp_path, "--json", code=8).stdout.splitlines()]
        assert {(d["dataset"], d["layout"]) for d in damage} == {("hurt", "map"), ("hurt", "series")}
        cli("check", "--store", tmp_path, "--mend", code=8)

        write(client, "hurt", replace=True)
        for layout in "map", "series":
            np.testing.assert_array_equal(read(client, "hurt", layout), VALUES)
    cli("check", "--store", tmp_path)


@pytest.mark.parametrize("which", [0, 1])
def test_one_layout_mends_the_other(cli, serve, tiles, tmp_path, which):
    truncate(tiles[which])
    cli("check", "--store", tmp_path, code=8)
    assert "hurt: mended 4 fields" in cli("check", "--store", tmp_path, "--mend").stdout
    with serve(tmp_path) as gateway, isotach.connect(gateway.url) as client:
        for layout in "map", "series":
            np.testing.assert_array_equal(read(client, "hurt", layout), VALUES)


RUNS = ["2027-01-01", "2027-01-02", "2027-01-03"]


def add_runs(serve, store, runs, values=VALUES):
    with serve(store) as gateway, isotach.connect(gateway.url) as client:
        for run in runs:
            write(client, "d", run, values)


def assert_holds(serve, store, runs):
    with serve(store) as gateway, isotach.connect(gateway.url) as client:
        for layout in "map", "series":
            got = client.read("d", "t2m", run="all", layout=layout).to_numpy()
            np.testing.assert_array_equal(got.reshape(-1, *VALUES.shape), [VALUES] * runs)


@pytest.fixture
def store(serve, tmp_path):
    add_runs(serve, tmp_path / "store", RUNS[:2])
    return tmp_path / "store"


def test_a_damaged_grid_costs_nothing(cli, serve, store, tmp_path):
    small = (path for path in store.glob("data/*/*") if path.stat().st_size < VALUES.nbytes / 4)
    path = next(path for path in small if path.read_bytes().startswith(b"G"))
    data = bytearray(path.read_bytes())
    data[20] ^= 1
    path.write_bytes(data)
    add_runs(serve, store, RUNS[2:])
    assert_holds(serve, store, 3)
    assert "catalogue" in cli("check", "--store", store, code=8).stdout
    assert "copied 12 fields" in cli("copy", "--from", store, "--to", tmp_path / "backup").stdout
    cli("rm", "--store", store, "--dataset", "d", "--run", RUNS[2], "--yes")
    assert "wrote the catalogue anew" in cli("check", "--store", store, "--mend").stdout


@pytest.mark.parametrize("accident", ["deleted", "damaged", "older"])
def test_the_database_is_made_again(cli, serve, store, accident):
    database = store / "isotach.db"
    older = database.read_bytes()
    add_runs(serve, store, RUNS[2:])
    database.unlink()
    if accident != "deleted":
        database.write_bytes(older if accident == "older" else older[::-1])
    listed = cli("ls", "--store", store, "--dataset", "d", "--json")
    assert len(json.loads(listed.stdout)) == 3
    assert "restored a dataset" in listed.stderr
    cli("rm", "--store", store, "--dataset", "d", "--run", RUNS[0], "--yes", "--now")
    assert_holds(serve, store, 2)


def test_a_backup_and_its_store_mend_each_other(cli, serve, store, tmp_path):
    backup = tmp_path / "backup"
    cli("copy", "--from", store, "--to", backup)

    def lose_tiles(folder):
        for path in folder.glob("data/*/*"):
            if path.stat().st_size > VALUES.nbytes / 4:
                path.unlink()

    lose_tiles(backup)
    assert "mended 8 fields in the destination" in cli("copy", "--from", store, "--to", backup).stdout
    lose_tiles(store)
    left = cli("copy", "--from", store, "--to", tmp_path / "other", "--json", code=8)
    assert [run["kind"] for run in json.loads(left.stdout)["d"]["left"]] == ["corrupt"] * 2
    cli("check", "--store", store, "--mend", code=8)
    cli("check", "--store", store, "--from", backup, code=2)
    assert "mended 8 fields" in cli("check", "--store", store, "--mend", "--from", backup).stdout
    assert_holds(serve, store, 2)


def test_a_copy_goes_on_past_a_corrected_run(cli, serve, store, tmp_path):
    backup = tmp_path / "backup"
    cli("copy", "--from", store, "--to", backup)
    cli("rm", "--store", store, "--dataset", "d", "--run", RUNS[0], "--yes")
    add_runs(serve, store, RUNS[:1], VALUES + 1)
    add_runs(serve, store, RUNS[2:])
    assert f"run {RUNS[0]}T00:00:00Z was left" in cli("copy", "--from", store, "--to", backup, code=4).stderr
    assert_holds(serve, backup, 3)


def test_a_read_only_snapshot_of_a_store_in_use(cli, serve, store, tmp_path):
    snapshot = tmp_path / "snapshot"
    with serve(store) as gateway, isotach.connect(gateway.url) as client:
        write(client, "d", RUNS[2])
        shutil.copytree(store, snapshot)
    paths = [snapshot, *snapshot.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    try:
        before = {path: path.stat().st_mtime_ns for path in paths}
        assert_holds(serve, snapshot, 3)
        cli("check", "--store", snapshot)
        assert "copied 12 fields" in cli("copy", "--from", snapshot, "--to", tmp_path / "backup").stdout
        assert "read-only" in cli("rm", "--store", snapshot, "--dataset", "d", "--all", "--yes", code=None).stderr
        assert {path: path.stat().st_mtime_ns for path in [snapshot, *snapshot.rglob("*")]} == before
    finally:
        for path in paths:
            path.chmod(0o755)
