"""What is particular to isotach.open: its child process, shared memory, ingest and the viewer."""

import concurrent.futures
import contextlib
import gc
import itertools
import json
import os
import pickle
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import isotach

LEADS = 70  # more arrays than there are buffers
VALUES = (np.random.default_rng(0).integers(0, 4096, (LEADS, 100, 150)) / 64 + 220).astype(np.float32)
VALUES[:, 40:50, 3:70] = np.nan
# This takes minutes, in little memory.
ENDLESS = {"grid": 0.01, "over": "all:max", "variables": {"x": "sin(cos(sin(cos(t2m))))"}, "box": (0, 0, 80, 50)}


@pytest.fixture(scope="module")
def folder(binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weather")
    coords = {"lead": np.arange(LEADS).astype("m8[h]"), "lat": np.arange(50, -50, -1), "lon": np.arange(150) * 2.4}
    data = xr.DataArray(VALUES, coords, name="t2m", attrs={"units": "K"})
    with isotach.open(folder) as store:
        store.write("d", data.assign_coords(run=np.datetime64("2027-01-01", "ns")))
    return folder


@pytest.fixture
def store(folder):
    with isotach.open(folder) as opened:
        yield opened


def read(store, lead):
    return store.read("d", "t2m", lead=lead).to_numpy()


def child_of(store):
    return store._connection._child.process().pid


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def buffers():
    return Path("/proc/self/maps").read_text().count("memfd:isotach")


def program(folder, text):
    start = f"import isotach, os, sys, numpy as np\nstore = isotach.open({str(folder)!r})\n"
    start += "def read(lead): return store.read('d', 't2m', lead=lead).to_numpy()\nif True:"
    return [sys.executable, "-W", "error::ResourceWarning", "-c", start + text]


def run(folder, text):
    done = subprocess.run(program(folder, text), capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_arrays_never_change_and_their_memory_is_used_again(store):
    before = buffers()
    for lead in range(10):
        read(store, lead)[:] = 0
    assert buffers() == before + 1
    corners = [read(store, lead)[5:, 7:] for lead in range(LEADS)]  # only views keep them
    del corners[::2]
    later = [read(store, 0) for _ in range(LEADS)]
    store.close()
    np.testing.assert_array_equal(corners, VALUES[1::2, 5:, 7:])
    np.testing.assert_array_equal(later, VALUES[[0] * LEADS])
    del corners, later
    assert buffers() == before


def test_an_array_is_private_after_a_fork(folder):
    text = """
        kept, changed = read(1), read(2)
        sums = np.nansum(kept), np.nansum(changed)
        (go, release), (done, report) = os.pipe(), os.pipe()
        if os.fork() == 0:
            changed[:] = 0
            os.write(report, b".")
            os.read(go, 1)
            print(np.nansum(kept) == sums[0], np.nansum(read(2)) == sums[1], flush=True)
            sys.exit()
        os.read(done, 1)
        kept[:] = 0
        del kept
        others = [read(lead) for lead in range(3, 9)]
        os.write(release, b".")
        os.wait()
        print(np.nansum(changed) == sums[1], np.nansum(read(1)) == sums[0])
    """
    assert run(folder, text) == ["True"] * 4


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers(folder, method):
    text = f"""
        import multiprocessing
        selections = [store.read("d", "t2m", lead=lead) for lead in range(6)]
        rows = selections[0].to_arrow().num_rows
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            arrays = pool.map(isotach.Selection.to_numpy, selections)
            print(pool.apply(isotach.Selection.to_arrow, selections[:1]).num_rows == rows)
        print(np.array_equal(arrays, read(range(6)), equal_nan=True))
    """
    assert run(folder, text) == ["True"] * 2


def test_threads_and_pickles(store, tmp_path, monkeypatch):
    def check(lead):
        np.testing.assert_array_equal(read(store, lead % LEADS), VALUES[lead % LEADS])

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(check, range(400)))
    monkeypatch.chdir(tmp_path)
    with isotach.open("relative") as relative:
        monkeypatch.chdir("/")
        with pickle.loads(pickle.dumps(relative)) as copy:
            assert len(copy.datasets()) == 0 and str(tmp_path / "relative") in repr(copy)


def test_it_outlives_its_child(store):
    kept, first = read(store, 0), child_of(store)
    batches = store.read("d", "t2m").batches()
    rows = next(batches).num_rows
    os.kill(first, signal.SIGKILL)
    assert rows + sum(batch.num_rows for batch in batches) == VALUES.size
    for call in (lambda: read(store, 1), store.datasets, lambda: store.retention("d").expire()):
        os.kill(child := child_of(store), signal.SIGKILL)
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        call()
        assert not Path(f"/proc/{child}").exists()
    np.testing.assert_array_equal(kept, VALUES[0])


def test_a_timeout_stops_the_work(folder):
    def ticks():
        return sum(map(int, Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[11:13]))

    def is_idle():
        before = ticks()
        time.sleep(0.5)
        return ticks() - before <= 1

    with isotach.open(folder, timeout=1) as store:
        child = child_of(store)
        with pytest.raises(isotach.CanceledError, match="timeout"):
            store.read("d", **ENDLESS).to_numpy()
        eventually(is_idle)
        np.testing.assert_array_equal(read(store, 3), VALUES[3])
        assert child_of(store) == child


def test_ctrl_c_stops_the_call_and_spares_the_child(folder):
    text = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        child = store._connection._child.process().pid
        for fetch in "to_numpy", "to_arrow":
            threading.Timer(0.3, os.killpg, [0, signal.SIGINT]).start()
            try:
                getattr(store.read("d", **{ENDLESS!r}), fetch)()
            except KeyboardInterrupt:
                print(read(0).shape == (100, 150), store._connection._child.process().pid == child)
    """
    done = subprocess.run(program(folder, text), capture_output=True, text=True, start_new_session=True, check=False)
    assert (done.stdout.split(), done.stderr) == (["True"] * 4, "")


def test_the_child_ends_with_its_client(folder):
    store = isotach.open(folder)
    first = child_of(store)
    store.close()
    assert not Path(f"/proc/{first}").exists()
    batches, second = store.read("d", "t2m").batches(), child_of(store)
    rows = next(batches).num_rows
    store.close()
    assert rows + sum(batch.num_rows for batch in batches) == VALUES.size
    assert not Path(f"/proc/{second}").exists()
    third = child_of(store)
    del store, batches
    gc.collect()
    assert not Path(f"/proc/{third}").exists()


def test_the_child_ends_when_python_is_killed_though_a_fork_lives_on(folder):
    text = f"""
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        print(store._connection._child.process().pid, flush=True)
        store.read("d", **{ENDLESS!r}).to_numpy()
    """
    with subprocess.Popen(program(folder, text), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as python:
        child = int(python.stdout.readline())
        assert is_running(child)
        python.kill()
        eventually(lambda: not is_running(child))


def test_refusals(store, tmp_path, monkeypatch):
    with pytest.raises(isotach.TooLargeError, match="memory"):
        store.read("d", {f"v{i}": "t2m" for i in range(60)}, grid=0.05).to_numpy()
    with pytest.raises(isotach.NotFoundError, match="typo"):
        isotach.open(tmp_path / "typo", create=False)
    with pytest.raises(isotach.InvalidError, match="cache-memory"):
        isotach.open(tmp_path / "typo", cache_memory="lots")
    with pytest.raises(isotach.InvalidError, match="empty"):
        isotach.open("")
    assert not (tmp_path / "typo").exists()
    monkeypatch.setenv("ISOTACH_BIN", "/bin/true")
    with pytest.raises(isotach.UnsupportedError, match="same release"):
        isotach.open(tmp_path)


def test_every_way_to_an_array_gives_the_same_bits(store, folder, serve):
    random = np.random.default_rng(1)
    boxes = [
        None,
        *(
            (west, -south, west + width, north)
            for west, south, width, north in random.integers(1, [170, 49, 300, 49], (6, 4))
        ),
    ]
    boxes.append((-100, -45, 100, 45))
    variables = ["t2m", {"a": "t2m", "b": "t2m"}, {"twice": "2 * t2m"}]
    with serve(folder) as gateway, isotach.connect(gateway.url) as compressed:
        plain = isotach.connect(gateway.url, compressed=False)
        for box, asked, units in itertools.product(boxes, variables, [None, "degF"]):
            keys = {"lead": [5, 2], "box": box, "units": units if asked == "t2m" else None}
            expected, *others = (c.read("d", asked, **keys).to_xarray() for c in (plain, compressed, store))
            for other in others:
                xr.testing.assert_identical(other, expected)
        assert compressed._connection._child is not None
        tickets = [json.dumps({"dataset": "d", "variables": "t2m", "lead": lead}).encode() for lead in (3, "0..20")]
        for client in (plain, store):
            *few, many = client._connection.small_arrays(tickets[:1] * 20 + tickets[1:])
            np.testing.assert_array_equal(few, VALUES[[3] * 20])
            assert many is None


def test_xarray_opens_a_store(folder, tmp_path):
    lazy = xr.open_dataset(folder, engine="isotach", dataset="d", run="latest", chunks={"lead": 30})
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy)).t2m, VALUES)
    with pytest.raises(isotach.InvalidError, match="dataset="):
        xr.open_dataset(folder, engine="isotach")
    with pytest.raises(isotach.NotFoundError):
        xr.open_dataset(tmp_path / "typo", engine="isotach", dataset="d")
    assert not (tmp_path / "typo").exists()


def test_ingest(store, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ISOTACH_SERVER", "not an address")
    for lead in (0, 1):
        store.read("d", "t2m", lead=[lead]).to_netcdf(f"-{lead}.nc")
    with isotach.open("other") as other:
        receipt = other.ingest("e", "*.nc", variables=["t2m"], box=(-0.1, 41, 10, 50), keep_going=False, progress=True)
        assert receipt["added"] == 2 and "e: added 2 fields" in repr(receipt)
        assert "reading [##############################] 100%" in capsys.readouterr().err
        np.testing.assert_array_equal(other.read("e", "t2m").to_numpy(), VALUES[:2, :10, :5])

        def interrupt(*_):
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            other.ingest("f", ["-0.nc", Path("-1.nc")] * 50, progress=interrupt)
        Path("bad.grib2").write_bytes(b"GRIB\0\0\0\2" + bytes(8))
        for sources, flags, kind, words in [
            ("*.grb", {}, isotach.NotFoundError, "no file matches"),
            ("*.nc", {"variabels": "t2m"}, isotach.InvalidError, "variables"),
            ("*.nc", {"watch": True}, isotach.InvalidError, "only for the command"),
            (["-0.nc", "bad.grib2"], {}, isotach.IsotachError, "bad.grib2"),
        ]:
            with pytest.raises(kind, match=words):
                other.ingest("g", sources, **flags)
        assert "g" not in other.datasets()["name"].to_pylist()


def test_export_and_view(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert store.read("d", "t2m", lead=0).export("out").wait()["rows"] == VALUES[0].size
    assert list(tmp_path.glob("out/*.parquet"))
    url = store.view()
    assert url.startswith("http://127.0.0.1:") and store.view() == url
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        assert b"<html" in page.read()
