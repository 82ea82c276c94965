import pickle
import socket
import subprocess
import sys

import numpy as np
import pytest
from samples import forecast

import isotach


@pytest.mark.parametrize(
    ("keys", "kind", "key", "words"),
    [
        ({"dataset": "smaple"}, isotach.NotFoundError, "dataset", "sample"),
        ({"variables": "温度"}, isotach.NotFoundError, "variables", "t2m"),
        ({"lead": "7h"}, isotach.NotFoundError, "lead", "6h, 12h"),
        ({"leed": 6}, isotach.InvalidError, "leed", "lead"),
        ({"box": (0, 50, 10, 40)}, isotach.InvalidError, "box", "south"),
        ({"lead": slice(0, 24, 6)}, isotach.InvalidError, "lead", "no step"),
        ({"level": np.nan}, isotach.InvalidError, "level", "NaN"),
        ({"member": object()}, isotach.InvalidError, "member", "object"),
        ({"points": "no/such.csv"}, isotach.InvalidError, "points", "no/such.csv"),
        ({"points": [(115, 30)]}, isotach.InvalidError, "points", "115"),
        ({"shape": "table"}, isotach.InvalidError, "shape", "method"),
    ],
    ids=str,
)
@pytest.mark.parametrize("fetch", ["to_numpy", "to_arrow", "explain"])
def test_errors_name_the_key_and_the_alternatives(client, sample, fetch, keys, kind, key, words):
    with pytest.raises(kind) as raised:
        getattr(client.read(**{"dataset": "sample", "variables": "t"} | keys), fetch)()
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.key == key
    assert str(error).startswith(f"{key}: ") and words in str(error)
    assert not any(noise in str(error).lower() for noise in ("grpc", "flight", "[isotach"))


@pytest.mark.parametrize(
    "status",
    [
        "Flight returned not found error, with message: lead: none [isotach:not_found:lead]. Client context: OK",
        "gRPC returned not found error, with message: lead: none [isotach:not_found:lead]. Detail: x",
        "lead: none [isotach:not_found:lead]",
    ],
)
def test_the_wordings_of_other_pyarrow_versions(status):
    error = isotach.errors.translate(KeyError(status), "grpc://127.0.0.1:1")
    assert (type(error), str(error), error.key) == (isotach.NotFoundError, "lead: none", "lead")


def test_too_large_a_request(client):
    with pytest.raises(isotach.TooLargeError, match="send it in parts"):
        client.read("sample", "t" * (65 << 20)).to_numpy()


def test_no_server_and_then_one(serve, tmp_path):
    with serve(tmp_path) as first:
        client = isotach.connect(first.url, patience=0)
        client.write("d", forecast().t2m)
        events = client.subscribe("d")
    with pytest.raises(isotach.UnavailableError, match="no answer"):
        next(events)
    for call in (client.datasets, client.read("d", "t2m").to_numpy, lambda: client.write("d", forecast())):
        with pytest.raises(isotach.UnavailableError) as raised:
            call()
        assert str(raised.value) == (
            f"no answer from a gateway at {first.url} (connection refused); is `isotach serve` running there?"
        )
    with serve(tmp_path, "--flight", first.url.removeprefix("grpc://")):
        assert len(client.datasets()) == 1


def test_a_killed_server_gives_no_short_result(serve, tmp_path):
    with serve(tmp_path) as gateway:
        client = isotach.connect(gateway.url, patience=0)
        client.write("d", forecast().t)
        batches = client.read("d", {f"c{i}": f"t + {i}" for i in range(200)}, run="all").batches()
        next(batches)
        gateway.process.kill()
        gateway.process.wait()
        with pytest.raises(isotach.UnavailableError):
            list(batches)


def test_dropped_streams_let_the_server_stop(serve, tmp_path):
    with serve(tmp_path) as gateway:
        client = isotach.connect(gateway.url)
        client.write("d", forecast().t)
        for _ in client.read("d", {f"c{i}": f"t + {i}" for i in range(200)}, run="all").batches():
            break
        gateway.process.terminate()
        assert gateway.process.wait(timeout=5) == 0


def test_timeout():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = isotach.connect(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)
        with pytest.raises(isotach.CanceledError, match="timeout"):
            client.datasets()


@pytest.mark.parametrize("url", ["http://127.0.0.1:8080", "grpc://127.0.0.1:8815/ens", "", "127.0.0.1:99999"])
def test_what_is_no_address(url):
    with pytest.raises(isotach.InvalidError, match="write it like grpc://"):
        isotach.connect(url)


def test_numpy_and_pyarrow_suffice_and_a_proxy_is_not_used_for_loopback(gateway, sample, monkeypatch):
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["xarray", "polars", "dask"]))
        import isotach
        selection = isotach.connect(sys.argv[1]).read("sample", "t2m", member=0, points=[(30, 115)])
        print(selection.to_numpy().shape, len(selection.to_arrow()), "pandas" in sys.modules)
        try:
            selection.to_xarray()
        except ImportError as error:
            print(error)
    """
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_grpc_proxy", "")
        assert run(program, gateway.url) == ["(5, 1) 5 False", "this call needs xarray: pip install xarray"]


def test_forked_workers_read_or_say_why_not(gateway, sample):
    program = """if True:
        import multiprocessing, sys
        import isotach
        client = isotach.connect(sys.argv[1])
        selection = client.read("sample", "t2m", member=0, points=[(30, 115)])

        def fork():
            with multiprocessing.get_context("fork").Pool(2) as pool:
                try:
                    print(pool.map_async(isotach.Selection.to_numpy, [selection] * 2).get(20)[1].shape)
                except isotach.UnsupportedError as error:
                    print(str(error)[:23])

        fork()
        selection.to_numpy()
        fork()
        print(selection.to_numpy().shape)
    """
    assert run(program, gateway.url) == ["(5, 1)", "(5, 1)", "(5, 1)"]
    plain = program.replace("isotach.connect(sys.argv[1])", "isotach.connect(sys.argv[1], compressed=False)")
    assert run(plain, gateway.url) == ["(5, 1)", "this process was forked", "(5, 1)"]


def test_closing_lets_a_stream_finish(gateway, sample):
    with isotach.connect(gateway.url) as client:
        batches = client.read("sample", {f"c{i}": f"t + {i}" for i in range(50)}, run="all").batches()
        rows = len(next(batches))
    assert rows + sum(map(len, batches)) == sample.t.size


def test_ctrl_c_ends_a_wait(gateway, sample):
    program = """if True:
        import os, signal, sys, threading
        import isotach
        signal.signal(signal.SIGINT, signal.default_int_handler)
        events = isotach.connect(sys.argv[1]).subscribe("sample")
        try:
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            next(events)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run(program, gateway.url) == ["interrupted"]


def run(program, url):
    command = [sys.executable, "-c", program, url]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.splitlines()
