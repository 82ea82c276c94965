"""Retention, copying and checking, through the commands."""

import json
import time

import numpy as np
import pytest
import xarray as xr

import isotach

RUNS = ["2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z"]
VALUES = np.random.default_rng(0).normal(280, 10, (3, 4, 90, 180)).astype(np.float32)


def write(url, dataset):
    coords = {
        "run": np.array([run[:-1] for run in RUNS], "datetime64[ns]"),
        "lead": np.arange(4).astype("timedelta64[h]").astype("timedelta64[ns]"),
        "lat": np.arange(89.0, -90, -2),
        "lon": np.arange(0.0, 360, 2),
    }
    isotach.connect(url).write(dataset, xr.DataArray(VALUES, coords, list(coords), "t2m", {"units": "K"}))


@pytest.fixture
def store(serve, tmp_path):
    with serve(tmp_path / "store") as gateway:
        write(gateway.url, "d")
    return gateway.store


def size(store):
    return sum(path.stat().st_size for path in store.glob("data/*/*"))


def runs(cli, *where):
    return [row["run"] for row in json.loads(cli("ls", *where, "--json").stdout)]


@pytest.mark.parametrize("through", ["store", "server"])
def test_a_policy_from_start_to_end(cli, gateway, dataset, through):
    write(gateway.url, dataset)
    where = (f"--{through}", gateway.store if through == "store" else gateway.url, "--dataset", dataset)
    assert cli("retain", *where).stdout == f"{dataset}: nothing expires\n"
    cli("retain", *where, "--lifetime", "7d", "--max-reward", "30d")
    policy = json.loads(cli("retain", *where, "--map-lifetime", "36h", "--json").stdout)
    day = 86400
    assert policy == {
        "lifetime": 7 * day, "map_lifetime": 1.5 * day, "max_reward": 30 * day, "period": day, "steepness": 1,
    }  # fmt: skip
    assert "would take nothing" in cli("expire", *where, "--dry-run").stdout

    cli("pin", *where, "--run", f"{RUNS[1]}..")
    cli("unpin", *where, "--run", RUNS[2])
    time.sleep(1)
    short = ("retain", *where, "--reset", "--lifetime", "1s")
    assert "2 of 3 runs" in cli(*short, code=2).stderr
    assert "runs live 7d" in cli("retain", *where).stdout
    cli(*short, "--yes")
    said = cli("expire", *where, "--dry-run", "--all").stdout.splitlines()
    assert [line.split()[:2] for line in said[1:4]] == [[RUNS[0], "expire"], [RUNS[1], "keep"], [RUNS[2], "expire"]]
    assert "lifetime 1s - age" in said[1]
    assert said[2].endswith("pinned")
    assert len(runs(cli, *where)) == 3
    assert "took 2 of 3 runs" in cli("expire", *where).stdout
    assert runs(cli, *where) == [RUNS[1]]
    assert "nothing expires" in cli("retain", *where, "--lifetime", "forever").stdout


def test_policies_that_make_no_sense(cli, store):
    for flags, said in {
        ("--lifetime", "30"): "has no unit",
        ("--lifetime", "0d"): "above zero",
        ("--lifetime", "-1d"): "above zero",
        ("--lifetime", ""): "or forever",
        ("--max-reward", "3d"): "there is none",
        ("--lifetime", "1d", "--map-lifetime", "2d"): "must be shorter",
        ("--lifetime", "1d", "--period", "1h"): "greatest reward",
    }.items():
        assert said in cli("retain", "--store", store, "--dataset", "d", *flags, code=2).stderr
    assert "the store has d" in cli("retain", "--store", store, "--dataset", "e", code=3).stderr


def test_space_comes_back(cli, store, serve):
    where, whole = ("--store", store, "--dataset", "d"), size(store)
    time.sleep(1)
    cli("retain", *where, "--map-lifetime", "1s", "--yes")
    assert "the maps of 3 runs" in cli("expire", *where, "--now").stdout
    assert 0.4 * whole < size(store) < 0.6 * whole
    with serve(store) as gateway:
        np.testing.assert_array_equal(isotach.connect(gateway.url).read("d", "t2m", run="all").to_numpy(), VALUES)
    cli("retain", *where, "--reset", "--lifetime", "1s", "--yes")
    cli("expire", *where, "--now")
    assert size(store) < whole / 100


def test_a_gateway_applies_policies(cli, store, serve):
    time.sleep(1)
    cli("pin", "--store", store, "--dataset", "d", "--run", "latest")
    cli("retain", "--store", store, "--dataset", "d", "--lifetime", "1s", "--yes")
    with serve(store) as gateway:
        deadline = time.monotonic() + 60
        while gateway.log.read_text().count("fate=expire") < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        assert runs(cli, "--server", gateway.url, "--dataset", "d") == [RUNS[2]]


def test_requests_count_once_for_each_run_that_they_read(cli, store, serve, tmp_path):
    where = ("--store", store, "--dataset", "d")
    cli("retain", *where, "--lifetime", "7d", "--max-reward", "7d")
    for _ in range(2):
        with serve(store) as gateway:
            client = isotach.connect(gateway.url)
            client.read("d", {"a": "t2m", "b": "t2m + 1"}, points=[(0, 0)]).to_arrow()
            client.read("d", "t2m", run=RUNS[1:]).to_numpy()
            unread = client.read("d", "t2m", run="all")
            assert unread.explain()
            assert unread.schema
            client.fields("d")
    cli("read", *where, "--variables", "t2m", "--points", "0,0")
    cli("check", "--store", store)
    cli("copy", "--from", store, "--to", tmp_path / "copy")
    (expiry,) = json.loads(cli("expire", *where, "--dry-run", "--all", "--json").stdout)
    assert [verdict["reads"]["current"] for verdict in expiry["verdicts"]] == [0, 2, 5]


def test_a_backup_mends_damage(cli, store, serve, tmp_path):
    backup = tmp_path / "backup"
    cli("copy", "--from", store, "--to", backup, "--dataset", "e", code=3)
    assert not backup.exists()
    assert "copied 12 fields" in cli("copy", "--from", store, "--to", backup).stdout
    assert "copied 0 fields (0 B), found 12" in cli("copy", "--from", store, "--to", backup).stdout
    assert "checked 12 fields" in cli("check", "--store", backup).stdout

    victim = max(store.glob("data/*/*"), key=lambda path: path.stat().st_size)
    data = bytearray(victim.read_bytes())
    data[len(data) // 3] ^= 1
    victim.write_bytes(data)
    (line,) = cli("check", "--store", store, "--json", code=8).stdout.splitlines()
    damage = json.loads(line)
    assert damage["variable"].startswith("t2m")
    assert victim.stem in damage["cause"]
    run = str(np.datetime64(damage["field"]["run"], "s"))
    assert f"(run {run}Z, lead" in cli("check", "--store", store, code=8).stdout

    cli("rm", "--store", store, "--dataset", "d", "--run", run, "--yes")
    assert "copied 4 fields" in cli("copy", "--from", backup, "--to", store).stdout
    cli("check", "--store", store)
    with serve(store) as gateway:
        for layout in ("map", "series"):
            got = isotach.connect(gateway.url).read("d", "t2m", run="all", layout=layout).to_numpy()
            np.testing.assert_array_equal(got, VALUES)
