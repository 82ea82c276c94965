"""Addresses, indexes, backfills and watches, against a server on loopback."""

import contextlib
import datetime as dt
import functools
import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest
from processes import environment
from test_ingest import message

from bench import gfs
from bench.file_server import FileServer

RUN = dt.datetime(2026, 12, 1, tzinfo=dt.UTC)
HOUR = dt.timedelta(hours=1)
FEW = [*sorted(gfs.CHOSEN, key=str), gfs.Line("TMP", "700 mb"), gfs.Line("VIS", "surface")]
FEW[3:3] = [gfs.Line("TMP", "80 m above ground")]


@functools.cache
def noise(seed, rows=19):
    return gfs.encode(np.random.default_rng(seed).normal(280, 5, (rows, 2 * rows - 2)))


def publish(folder, run, lead, lines=FEW, rows=19):
    """The file is dated four hours and a minute for each lead after its run."""
    path = gfs.write(folder, run, lead, lambda line: noise((gfs.LINES.index(line) + run.hour + lead) % 23, rows), lines)
    os.utime(path, (0, min(time.time() - 10, (run + 4 * HOUR).timestamp() + 60 * lead)))
    return path


@pytest.fixture
def server(tmp_path):
    with FileServer(tmp_path / "source") as started:
        yield started


@pytest.fixture
def ingest(cli, gateway, dataset, tmp_path):
    def run(*arguments, to=dataset, code=0, env=None):
        env = {"XDG_CACHE_HOME": str(tmp_path), **(env or {})}
        done = cli("ingest", "--store", gateway.store, "--dataset", to, *arguments, code=code, env=env)
        return done.stdout + done.stderr

    return run


def holdings(client, dataset):
    """Every field, with its values."""
    names = sorted(client.variables(dataset)["full_name"].to_pylist())
    return {name: client.read(dataset, name, run="all").to_arrow().to_pydict() for name in names}


def address(server, path):
    return f"{server.url}/{path.relative_to(server.folder)}"


def test_ten_variables_of_700_messages_move_under_a_twentieth(cli, server, ingest, client, dataset):
    path = publish(server.folder, RUN, 6, gfs.LINES, rows=91)
    assert len(gfs.LINES) == 700
    ingest(*gfs.FLAGS, address(server, path))
    assert server.sent < 0.05 * path.stat().st_size
    ingest(*gfs.FLAGS, path, to=dataset + "_disk")
    stored = holdings(client, dataset)
    assert len(stored) == 10
    assert stored == holdings(client, dataset + "_disk")


def test_an_index_tells_what_a_file_holds(cli, server, ingest):
    path = publish(server.folder, RUN, 6, rows=91)
    assert cli("inspect", address(server, path)).stdout == cli("inspect", path).stdout
    assert "the input has no tq, but cape, d2m" in ingest("--variables", "tq", address(server, path), code=3)
    assert "are 500, 700, 850" in ingest("--variables", "t_isobaric", "--levels", "5", address(server, path), code=3)
    assert server.sent < 0.1 * path.stat().st_size


@pytest.mark.parametrize("trouble", ["stale", "page", "no index", "no ranges"])
def test_the_whole_file_stands_in_for_a_part(server, ingest, client, dataset, trouble):
    path = publish(server.folder, RUN, 6)
    index = path.with_name(path.name + ".idx")
    if trouble == "stale":
        path.write_bytes(message(6, paramId=172) + path.read_bytes())
    elif trouble == "page":
        index.write_text("<html>Welcome</html>")
    elif trouble == "no index":
        index.unlink()
    server.takes_ranges, server.resets = trouble != "no ranges", 0.2
    assert ("the whole file was fetched" in ingest(*gfs.FLAGS, address(server, path))) == (trouble != "no index")
    ingest(*gfs.FLAGS, path, to=dataset + "_disk")
    assert holdings(client, dataset) == holdings(client, dataset + "_disk")


def test_a_message_of_two_fields(server, ingest):
    """NCEP packs u and v together, and numbers their lines 1.1 and 1.2."""
    u, v = (gfs.relabel(noise(1), gfs.Line(name, "850 mb"), RUN, 6) for name in ("UGRD", "VGRD"))
    product = 16
    while v[product + 4] != 4:
        product += int.from_bytes(v[product : product + 4])
    both = u[16:-4] + v[product:]
    both = u[:8] + (16 + len(both)).to_bytes(8) + both
    server.folder.mkdir()
    (server.folder / "nam").write_bytes(both + gfs.relabel(noise(2), FEW[0], RUN, 6))
    lines = (
        "1.1:0:d=2026120100:UGRD:850 mb",
        "1.2:0:d=2026120100:VGRD:850 mb",
        f"2:{len(both)}:d=2026120100:CAPE:surface",
    )
    (server.folder / "nam.idx").write_text("".join(line + ":6 hour fcst:\n" for line in lines))
    assert "variables: v_isobaric\n" in ingest("--variables", "v", server.url + "/nam")


def test_a_large_file_comes_in_pieces(server, ingest, client, dataset):
    path = publish(server.folder, RUN, 6, FEW[:7], rows=721)
    server.resets = 0.5
    assert "added 7 fields" in ingest(address(server, path))
    assert len(server.requests) > 1
    assert "found 7 already stored" in ingest(path)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("URL/none?token=hidden", 3, "/none?token=...: the server says 404"),
        ("URL/gfs/", 2, "an address names one file"),
        ("URL/f{lead}", 2, "--leads: give it to fill {lead}"),
        ("URL/f{lead} --leads 0..6h", 2, "needs a step"),
        ("URL/f{run}", 2, "--runs: give it"),
        ("URL/f{step}", 2, "the placeholders are"),
        ("URL/f --runs 2026-12-01", 2, "has none"),
        ("URL/f{run} --runs 2026-12-01..2026-12-02", 2, "needs a step"),
        ("URL/f{run} --runs 2026-12-01 --poll 1s", 2, "only for --watch with --runs"),
        ("URL/f{run} --runs 2026-12-01 --watch --seal-lead 6h", 2, "a watch of folders"),
        ("a.grib --connections 2", 2, "only for addresses"),
    ],
)
def test_refusals(server, ingest, arguments, code, cause):
    said = ingest(*arguments.replace("URL", server.url.replace("://", "://me:hidden@")).split(), code=code)
    assert cause in said
    assert "hidden" not in said


def test_the_limits_of_the_user(server, ingest):
    path, server.delay = publish(server.folder, RUN, 6), 0.01
    ingest(*gfs.FLAGS, "--connections", "2", address(server, path))
    assert server.peak <= 2
    started, earlier = time.monotonic(), len(server.requests)
    ingest(*gfs.FLAGS, "--requests-per-minute", "1200", address(server, path))
    assert len(server.requests) - earlier <= 1 + 20 * (time.monotonic() - started)


def backfill(server, runs="2026-12-01..2026-12-02T06/6h"):
    return *gfs.FLAGS, "--box", "-20,30,40,70", "--leads", "0..6h/3h", "--runs", runs, f"{server.url}/{gfs.PATTERN}"


@pytest.mark.parametrize("share", [(), ("--share", "1/2")])
def test_runs_that_have_not_started_are_refused(server, cli, tmp_path, share):
    flags = *backfill(server, "2999-01-01../6h"), *share, "--state", tmp_path / "state"
    assert "has started yet" in cli("ingest", "--store", tmp_path / "s", "--dataset", "gfs", *flags, code=3).stderr


@contextlib.contextmanager
def running(binary, gateway, dataset, tmp_path, *arguments):
    command = binary, "ingest", "--server", gateway.url, "--dataset", dataset, *arguments
    env = environment({"XDG_CACHE_HOME": str(tmp_path), "TMPDIR": str(tmp_path)})
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_backfill_through_trouble_and_kills_equals_the_files(
    binary, gateway, server, ingest, client, dataset, tmp_path
):
    absent = {(6, 3), (18, 0), (18, 3), (18, 6)}
    files = [
        publish(server.folder, RUN + hours * HOUR, lead)
        for hours in range(0, 31, 6)
        for lead in (0, 3, 6)
        if (hours, lead) not in absent
    ]
    server.delay, server.most_at_once, server.resets, server.errors = 0.01, 5, 0.1, 0.05
    for pause in (0, 0.02):
        with running(binary, gateway, dataset, tmp_path, *backfill(server)) as process:
            assert process.stdout.readline()
            time.sleep(pause)
    assert not list(tmp_path.glob("isotach-*"))

    said = ingest(*backfill(server), code=3)
    assert "run 2026-12-01T06:00:00Z lacks 1 of 3 files" in said
    assert "gfs.t06z.pgrb2.0p25.f003: the server says 404" in said
    assert "1 in part, 1 not at the source" in said
    assert server.refusals > 0
    ingest(*backfill(server)[:-3], *files, to=dataset + "_disk")
    assert holdings(client, dataset) == holdings(client, dataset + "_disk")
    assert client.runs(dataset)["state"].to_pylist() == ["sealed", "open", "sealed", "sealed", "sealed"]

    # It asks again only for what it lacks, and for what has been removed since.
    for hours, lead in absent:
        publish(server.folder, RUN + hours * HOUR, lead)
    client.remove(dataset, runs="2026-12-02T00:00")
    server.requests.clear()
    assert "3 whole runs read, 3 stored earlier" in ingest(*backfill(server))
    assert len({path for path in server.requests if not path.endswith(".idx")}) == len(absent) + 3
    assert set(client.runs(dataset)["state"].to_pylist()) == {"sealed"}


def test_as_of_goes_by_the_times_of_the_files(server, ingest, client, dataset):
    for hours, lead in np.ndindex(2, 3):
        publish(server.folder, RUN + 6 * hours * HOUR, 3 * lead)
    receipt = json.loads(ingest(*backfill(server, "2026-12-01,2026-12-01T06"), "--json"))
    assert (receipt["added"], len(receipt["runs"]), receipt["read"]["files"]) == (72, 2, 6)

    def known(run, as_of):
        table = client.read(dataset, "t2m", run=run, as_of=as_of, points=[(50, 10)]).to_pandas()
        return table["run"][0].hour, len(table)

    assert known("newest", "2026-12-01T10:04") == (6, 2)
    assert known("latest", "2026-12-01T10:05") == (0, 3)
    assert known("latest", "2026-12-01T10:06") == (6, 3)
    ingest(*backfill(server, "2026-12-01"), "--published", "9h", to=dataset + "_told")
    assert client.fields(dataset + "_told")["available"][0].as_py() == RUN + 9 * HOUR


def test_a_backfill_stops_at_a_mistyped_name_or_a_damaged_file(server, ingest, client, dataset):
    files = [publish(server.folder, RUN + 6 * hours * HOUR, 0) for hours in range(3)]
    pattern = "--leads", "0h", "--runs", "2026-12-01..2026-12-01T12/6h", server.folder / gfs.PATTERN
    assert "the input has no t2n" in ingest("--variables", "t2m,t2n", *pattern, code=3)
    assert dataset not in client.datasets()["name"].to_pylist()
    files[1].write_bytes(files[1].read_bytes()[:-9])
    assert "The runs before it are stored" in ingest(*pattern, code=2)
    assert client.runs(dataset).num_rows == 1
    assert "1 whole run read, 1 stored earlier, 1 in part" in ingest(*pattern, "--keep-going", code=2)


def test_a_watch_follows_a_run_as_it_appears(binary, gateway, server, client, dataset, tmp_path):
    now = dt.datetime.now(dt.UTC).replace(minute=0, second=0, microsecond=0)
    old, new = now - 48 * HOUR, now - 2 * HOUR
    publish(server.folder, old, 0)
    runs = f"{old:%Y%m%d%H},{new:%Y%m%d%H}../1d"
    with running(
        binary, gateway, dataset, tmp_path, *backfill(server, runs), "--json", "--watch", "--poll=50ms"
    ) as process:

        def next_line():
            return json.loads(process.stdout.readline())

        assert next_line()["added"] == 12
        assert len(next_line()["lacking"]) == 2
        for lead in (0, 6, 3):
            publish(server.folder, new, lead)
            receipt = next_line()
            assert (receipt["added"], receipt["runs"][0]["sealed"]) == (12, lead == 3)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
