"""Import from and mirror to a real node of Cassandra. Only `make test-cassandra` runs these."""

import contextlib
import gzip
import json
import os
import secrets
import subprocess
import time
import types
from pathlib import Path

import numpy as np
import pytest
from cassandra.cluster import Cluster
from micaps_clients import ask, clients
from micaps_files import RUN, diamond4, mdfs_grid, noise, tree
from processes import environment

pytestmark = pytest.mark.skipif(not os.environ.get("ISOTACH_TEST_CASSANDRA"), reason="`make test-cassandra` runs it")

COLUMNS = '("dataPath" text, column1 text, value {}, PRIMARY KEY ("dataPath", column1))'


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """nmc-met-io insists on port 9042, so the node has a loopback address of its own."""
    host = f"127.0.7.{1 + secrets.randbelow(250)}"
    settings = {
        "CASSANDRA_DIR": tmp_path_factory.mktemp("cassandra"),
        "CASSANDRA_PORT": 29000 + 11 * secrets.randbelow(150),
        "CASSANDRA_OWNER": os.getpid(),
        "CASSANDRA_JVM": "-XX:TieredStopAtLevel=1",
        "CASSANDRA_SETTINGS": f"rpc_address: {host}\nnative_transport_port: 9042",
    }
    script, env = Path(__file__).parent.parent / "deploy/cassandra.sh", environment(settings)
    try:
        subprocess.run([script, "start"], env=env, check=True)
        with Cluster([host]) as cluster:
            session = cluster.connect()
            session.default_timeout = 120
            yield types.SimpleNamespace(host=host, cql=session.execute)
    finally:
        subprocess.run([script, "kill"], env=env, check=True)


def put(node, keyspace, path, value):
    table, *folders, name = path.split("/")
    statement = f'INSERT INTO {keyspace}."{table}" ("dataPath", column1, value) VALUES (%s, %s, %s)'
    node.cql(statement, ("/".join(folders), name, value))


def create(node, keyspace, tables):
    node.cql(f"CREATE KEYSPACE {keyspace} WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': 1}}")
    for table, value_type in tables.items():
        node.cql(f'CREATE TABLE {keyspace}."{table}" {COLUMNS.format(value_type)}')


def rows(node, keyspace, table):
    found = node.cql(f'SELECT "dataPath", column1, value FROM {keyspace}."{table}"')
    return {f"{folder}/{name}": value for folder, name, value in found}


def ingest(cli, store, dataset, folder, files, *flags):
    folder = folder / secrets.token_hex(4)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    cli("ingest", "--store", store, "--dataset", dataset, *flags, folder / dataset.replace(".", "/"))


def test_import_serves_each_file_under_its_path_and_resumes(cli, node, serve, tmp_path):
    parsed = tree()
    kept = {
        "EC/TMP/850/17030108.048": parsed["EC/TMP/850/17030108.024"][:300],
        "EC/TMP/850/17030108.072": parsed["EC/TMP/850/17030108.024"],
        "EC/TMP/850/17030108.096": diamond4(noise(0), lead=96),
        "EC/TMP/925/17030108.000": mdfs_grid("EC", "TMP", RUN, 0, noise(0), level=925, units="℃", lons=(90, 1)),
        "ENS/RAW/HGT/500/17030108.048": mdfs_grid("ENS", "HGT", RUN, 48, noise(0), level=500, member=(0, 3)),
        "SURFACE/IMAGE/C012_20170301080000_FY4A.AWX": b"one channel",
        "SURFACE/IMAGE/C013_20170301080000_FY4A.AWX": b"another of the same time",
        "SURFACE/IMAGE/readme.txt": b"no time at all",
    }
    create(node, "old", dict.fromkeys(["EC", "ENS", "SURFACE", "UPPER_AIR"], "blob") | {"treeview": "text"})
    for path, content in (parsed | kept).items():
        put(node, "old", path, gzip.compress(content))
    put(node, "old", "EC/TMP/850/17030108.120", gzip.compress(b"cut short" * 99)[:-9])

    command = "micaps", "import", "--from", f"cassandra://{node.host}/old", "--store", tmp_path / "store", "--json"
    assert "ENS" in cli(*command, "--table", "ENSEMBLE", code=3).stderr
    assert json.loads(cli(*command, "--table", "UPPER_AIR").stdout)["stations"] == 1
    done = cli(*command, code=8)
    assert json.loads(done.stdout) == {"grids": 7, "stations": 1, "files": 8, "present": 1, "failed": 1}
    for cause in ("cut off", "would put it at EC/TMP/850/17030108.024", "--timezone", "1 of the 3", "gzip is damaged"):
        assert cause in done.stderr

    put(node, "old", "EC/TMP/850/17030108.120", gzip.compress(diamond4(noise(0), lead=120)))
    again = json.loads(cli(*command, "--timezone", "+8").stdout)
    assert again == {"grids": 0, "stations": 0, "files": 1, "present": 17, "failed": 0}

    changed = mdfs_grid("EC", "TMP", RUN, 0, noise(99), level=850, units="℃")
    put(node, "old", "EC/TMP/850/17030108.000", gzip.compress(changed))
    cli(*command, "--table", "EC", "--replace")
    with serve(tmp_path / "store", "--gds", "127.0.0.1:0") as gateway:
        for path, content in kept.items():
            assert ask(gateway.gds, "getData", path).endswith(content), path
        for path in ("EC/WIND/850/17030108.024", "ENS/RAW/HGT/500/17030108.024", "EC/RAIN06/17030108.012"):
            assert ask(gateway.gds, "getData", path).endswith(parsed[path][-140:]), path
        assert ask(gateway.gds, "getData", "EC/TMP/850/17030108.000").endswith(noise(99).tobytes())
        assert np.float32(8.7).tobytes() in ask(gateway.gds, "getData", "UPPER_AIR/PLOT/500/20170301080000.000")


def test_nmc_met_io_reads_the_mirror(cli, node, tmp_path):
    store = tmp_path / "store"
    for dataset in ("EC", "ENS", "SURFACE.PLOT"):
        ingest(cli, store, dataset, tmp_path, tree())
    mirror = "micaps", "mirror", "--store", store, "--to", f"cassandra://{node.host}/micapsdataserver", "--once"
    assert "--max-size" in cli(*mirror, "--max-size", "100B", code=6).stderr
    assert "EC: wrote 6 files, removed 0" in cli(*mirror).stdout
    assert cli(*mirror).stdout == ""

    with clients(tmp_path, f"{node.host}:9", node.host) as module:
        nmc = module("nmc_met_io.retrieve_cassandraDB")

        def read(*args):
            return nmc.get_model_grid(*args, cache=False).sortby("lat", ascending=False).squeeze()

        assert nmc.get_file_list("EC/TMP/850") == ["17030108.000", "17030108.024", "17030120.024"]
        assert nmc.get_latest_initTime("EC/TMP/850", "*.024") == "17030120"
        np.testing.assert_array_equal(read("EC/TMP/850").data, noise(5))
        np.testing.assert_array_equal(read("EC/WIND/850", "17030108.024").speed, noise(8, 2)[0])
        np.testing.assert_array_equal(read("ENS/RAW/HGT/500").data, [noise(number) for number in range(3)])
        assert nmc.get_station_data("SURFACE/PLOT", cache=False).Temp.tolist() == pytest.approx([-3.4, 8.7])
    assert set(rows(node, "micapsdataserver", "level")) == {"EC/TMP/850", "EC/WIND/850", "ENS/RAW/HGT/500"}
    listed = rows(node, "micapsdataserver", "treeview")
    assert (listed["ENS/RAW"], listed["EC/TMP/850"], listed["EC/TMP/850/17030108.000"]) == ("D", "D", "418")


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_mirror_follows_the_store_and_spares_what_others_wrote(binary, cli, node, tmp_path):
    store = tmp_path / "store"
    create(node, "live", {"EC": "blob", "treeview": "text", "latestdatatime": "text", "level": "text"})

    def add(day, seed, *flags, level=850):
        content = mdfs_grid("EC", "TMP", (2017, 3, day, 8), 24, noise(seed), level=level)
        ingest(cli, store, "EC", tmp_path, {f"EC/TMP/{level}/17030{day}08.024": content}, *flags)

    def theirs(day):
        put(node, "live", f"EC/TMP/850/17030{day}08.024", b"theirs")
        put(node, "live", f"treeview/EC/TMP/850/17030{day}08.024", "6")

    def holds(day, seed):
        packed = rows(node, "live", "EC").get(f"TMP/850/17030{day}08.024")
        return packed and gzip.decompress(packed).endswith(noise(seed).tobytes())

    def latest():
        return rows(node, "live", "latestdatatime").get("EC/TMP/850/*.024")

    @contextlib.contextmanager
    def following():
        with subprocess.Popen([binary, *mirror], env=environment({})) as process:
            try:
                yield
                process.terminate()
                assert process.wait(timeout=60) == 0
            finally:
                process.kill()

    mirror = "micaps", "mirror", "--store", store, "--to", f"cassandra://{node.host}/live"
    theirs(1)
    add(1, 1)
    add(2, 2)
    with following():
        eventually(lambda: latest() == "17030208.024")
        add(3, 3)
        eventually(lambda: latest() == "17030308.024" and holds(3, 3))
        add(3, 4, "--replace")
        eventually(lambda: holds(3, 4))
        cli("rm", "--store", store, "--dataset", "EC", "--run", "2017-03-03T00", "--yes")
        eventually(lambda: latest() == "17030208.024" and not holds(3, 4))

    add(4, 5)
    add(4, 5, level=500)
    assert "wrote 2 files, removed 0, left 1" in cli(*mirror, "--once").stdout
    assert holds(4, 5)

    # Another store's mirror has no say over this one's rows.
    ingest(cli, tmp_path / "other", "ENS", tmp_path, tree())
    cli("micaps", "mirror", "--store", tmp_path / "other", *mirror[4:], "--once", "--dataset", "EC")
    assert holds(4, 5)

    theirs(2)
    cli("rm", "--store", store, "--dataset", "EC", "--all", "--yes")
    cli(*mirror, "--once")
    assert rows(node, "live", "EC") == {"TMP/850/17030108.024": b"theirs", "TMP/850/17030208.024": b"theirs"}
    assert set(rows(node, "live", "treeview")) == {
        "EC/TMP",
        "EC/TMP/850",
        *(f"EC/TMP/850/17030{d}08.024" for d in "12"),
    }
    assert set(rows(node, "live", "level")) == {"EC/TMP/850"}
    assert latest() == "17030208.024"
