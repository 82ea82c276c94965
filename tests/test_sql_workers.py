"""No statement takes a gateway down, or outlasts its call or its gateway."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import isotach

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")

CRASHES = [
    "SELECT json_structure(repeat('[',100000) || repeat(']',100000))",
    "SELECT repeat('a',1000000) LIKE repeat('%_',500000)",
]
UNINTERRUPTIBLE = "SELECT levenshtein(repeat('a',1000000), repeat('b',1000000))"
POINT = "SELECT t2m FROM d.surface WHERE lat = 50 AND lon = 10"


def status_of(pid):
    """Returns the fields of a process after its name, or none once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []
    return [] if fields[:1] == ["Z"] else fields


def workers_of(gateway):
    pids = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [pid for pid in pids if status_of(pid)[1:2] == [str(gateway.process.pid)]]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def busy_worker(gateway):
    """Waits for one that has had more time on a core than it takes to start."""
    return wait_for(lambda: [pid for pid in workers_of(gateway) if sum(map(int, status_of(pid)[11:12])) > 50])[0]


def write_point(gateway):
    client = isotach.connect(gateway.url)
    coords = {
        "run": [np.datetime64("2027-01-01", "ns")],
        "lead": [np.timedelta64(0, "ns")],
        "lat": [50.0],
        "lon": [10.0],
    }
    client.write("d", xr.DataArray(np.full((1, 1, 1, 1), 280, np.float32), coords, list(coords), name="t2m"))
    return client


def test_a_crash_is_the_statements_error(serve, tmp_path):
    with serve(tmp_path / "store") as gateway:
        client = write_point(gateway)
        assert client.sql(POINT)["t2m"].to_pylist() == [280]
        assert workers_of(gateway) == []
        for text in CRASHES:
            with pytest.raises(isotach.InvalidError, match="DuckDB crashed on the statement"):
                client.sql(text)
            assert client.sql("SELECT sum(t2m) AS total FROM d.surface")["total"].to_pylist() == [280]
        assert len(workers_of(gateway)) == 1


@pytest.mark.parametrize("text", [UNINTERRUPTIBLE, f"{POINT} AND lat IN (({UNINTERRUPTIBLE}), ({UNINTERRUPTIBLE}))"])
def test_a_statement_ends_at_its_timeout(serve, tmp_path, text):
    with serve(tmp_path / "store", "--sql-timeout", "1s") as gateway:
        with pytest.raises(isotach.TooLargeError, match="limit of 1s"):
            write_point(gateway).sql(text)
        wait_for(lambda: not workers_of(gateway))


@pytest.mark.parametrize("ending", ["client", "SIGTERM", "SIGKILL"])
def test_a_statement_ends_with_its_client_or_its_gateway(binary, serve, tmp_path, ending):
    with (
        serve(tmp_path / "store", "--drain", "100ms") as gateway,
        subprocess.Popen([binary, "sql", "--server", gateway.url, UNINTERRUPTIBLE]) as client,
    ):
        try:
            worker = busy_worker(gateway)
            if ending == "client":
                client.kill()
            elif ending == "SIGTERM":
                gateway.process.terminate()
                assert gateway.process.wait(timeout=30) == 0
            else:
                gateway.process.kill()
                gateway.process.wait()
            wait_for(lambda: not status_of(worker))
        finally:
            client.kill()


def test_sql_can_be_turned_off(cli, serve, tmp_path):
    with serve(tmp_path / "store", "--no-sql") as gateway:
        client = write_point(gateway)
        for text in (POINT, CRASHES[0]):
            assert "SQL is turned off" in cli("sql", "--server", gateway.url, text, code=9).stderr
        assert client.read("d", "t2m").to_numpy().ravel().tolist() == [280]
        assert workers_of(gateway) == []
