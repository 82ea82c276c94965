"""`ingest --watch`, and what ingest does with compressed, mixed and opaque files."""

import bz2
import contextlib
import gzip
import json
import subprocess
import time

import numpy as np
import pytest
from processes import environment
from test_ingest import message


@pytest.fixture(params=["store", "server"])
def target(request, gateway, dataset):
    place = ["--store", gateway.store] if request.param == "store" else ["--server", gateway.url]
    return [*place, "--dataset", dataset]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "incoming").mkdir()
    return tmp_path / "incoming"


class Watch:
    def __init__(self, process, out, err):
        self.process, self.out, self.err = process, out, err

    def commits(self):
        return [json.loads(line) for line in self.out.read_text().splitlines(keepends=True) if line.endswith("\n")]

    def total(self, key):
        return sum(commit[key] for commit in self.commits())

    def until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert self.process.poll() is None, self.err.read_text()
            assert time.monotonic() < deadline, self.out.read_text() + self.err.read_text()
            time.sleep(0.02)

    def until_added(self, count):
        self.until(lambda: self.total("added") >= count)
        assert self.total("added") == count

    def sealed(self):
        return any(run["sealed"] for commit in self.commits() for run in commit["runs"] or [])

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


@pytest.fixture
def watch(binary, target, folder, tmp_path):
    @contextlib.contextmanager
    def start(*flags):
        out, err = tmp_path / "out", tmp_path / "err"
        command = [binary, "ingest", *target, "--watch", "--json", "--settle", "100ms", *flags, folder]
        env = environment({"XDG_CACHE_HOME": tmp_path / "cache"})
        with (
            out.open("w") as stdout,
            err.open("w") as stderr,
            subprocess.Popen(command, stdout=stdout, stderr=stderr, env=env) as process,
        ):
            try:
                yield Watch(process, out, err)
            finally:
                process.kill()

    return start


def test_files_are_taken_once_they_are_whole(watch, folder, client, dataset):
    (folder / "before").write_bytes(message(0))
    with watch("--seal-lead", "24h") as running, (folder / "slow").open("wb", buffering=0) as slow:
        slow.write(message(6)[:100])
        (folder / "renamed.part").write_bytes(message(12))
        running.until_added(1)
        (folder / "later/deeper").mkdir(parents=True)
        (folder / "later/deeper/packed.bz2").write_bytes(bz2.compress(message(18)))
        running.until_added(2)
        (folder / "renamed.part").rename(folder / "renamed")
        slow.write(message(6)[100:])
        slow.close()
        running.until_added(4)
        assert not running.sealed()
        (folder / "last").write_bytes(message(24))
        running.until(running.sealed)
        assert (running.stop(), running.err.read_text(), running.total("unchanged")) == (0, "", 0)
    assert client.read(dataset, "t2m").to_numpy()[:, 0, 0].tolist() == [0, 6, 12, 18, 24]


def test_a_kill_loses_nothing_and_repeats_nothing(watch, folder, cli, target):
    (folder / "a").write_bytes(message(0))
    with watch() as running:
        running.until_added(1)
        assert "another watch" in second_watch(running)
    (folder / "b").write_bytes(message(6))
    with watch("--seal-after", "100ms") as running:
        running.until(running.sealed)
        assert (running.total("added"), running.total("unchanged")) == (1, 0)
    cli("rm", *target, "--all", "--yes")
    with watch() as running:
        running.until_added(2)


def second_watch(running):
    env = environment({"XDG_CACHE_HOME": running.out.parent / "cache"})
    return subprocess.run(running.process.args, env=env, capture_output=True, text=True, timeout=60, check=False).stderr


def test_bad_files_and_fields_are_reported_and_the_rest_is_stored(watch, folder):
    (folder / "a").write_bytes(message(0) + message(6)[:90])
    (folder / "notes").write_bytes(b"\x01\x02 nothing")
    with watch() as running:
        running.until_added(1)
        (folder / "b_conflict").write_bytes(message(0, np.full(496, 5.0)))
        (folder / "c").write_bytes(message(12))
        running.until(lambda: all(name in running.err.read_text() for name in ("b_conflict", "notes")))
        running.until_added(2)
        (folder / "notes").write_bytes(message(18))
        running.until_added(3)
        assert running.stop() == 2
        assert "3 failures" in running.err.read_text()


def test_compressed_files_are_known_by_content_and_have_a_limit(cli, target, folder):
    for lead in range(6):
        (folder / str(lead)).write_bytes([gzip, bz2][lead % 2].compress(message(lead)) * 2)
    assert "added 6 fields" in cli("ingest", *target, folder).stdout
    for pack in (gzip, bz2):
        data = pack.compress(message(0) * 2000)
        assert (
            b"--max-unpacked"
            in cli("ingest", *target, "--max-unpacked", "1MB", "-", input=data, text=False, code=6).stderr
        )
        assert b"cut off" in cli("ingest", *target, "-", input=data[:-9], text=False, code=2).stderr


def test_mixed_centres_and_grids_are_refused_or_split(cli, target, folder):
    moved = {"latitudeOfFirstGridPointInDegrees": 62.0, "latitudeOfLastGridPointInDegrees": 2.0}
    (folder / "mixed").write_bytes(message(0) + message(0, centre=7) + message(6, **moved))
    assert "--split centre" in cli("ingest", *target, folder, code=4).stderr
    assert "--split grid" in cli("ingest", *target, "--split", "centre", folder, code=4).stderr
    names = json.loads(cli("ingest", *target, "--split", "centre,grid", "--json", folder).stdout)["variables"]
    assert [name[:-7] for name in names] == [f"t2m_height_centre{centre}_grid16x31" for centre in (7, 98, 98)]


def test_opaque_files_take_their_path_and_time_from_where_they_are(cli, target, folder):
    content = gzip.compress(b"a radar's own format")
    (folder / "Z9010/20240131").mkdir(parents=True)
    (folder / "Z9010/20240131/Z_RADR_I_Z9010_20240131200600_O.bin.gz").write_bytes(content)
    assert "--timezone" in cli("ingest", *target, "--files", folder, code=2).stderr
    cli("ingest", *target, "--files", "--timezone", "Asia/Shanghai", folder)
    fetch = "files", *target, "--path", "Z9010", "--time", "2024-01-31T12:06", "--output", "-"
    assert cli(*fetch, text=False).stdout == content


def test_a_watch_warns_once_of_a_flag_that_has_had_no_use(watch, folder):
    (folder / "a").write_bytes(message(0))
    with watch("--variables", "t2m,tq") as running:
        running.until_added(1)
        (folder / "b").write_bytes(message(6))
        running.until_added(2)
        assert running.stop() == 0
        assert running.err.read_text().count("has no tq") == 1
