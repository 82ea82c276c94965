"""Runs the real nmc-met-io and meteva in a process that has a temporary home and reaches only loopback."""

import contextlib
import importlib
import multiprocessing
import os
import sys
import urllib.parse
import urllib.request
from concurrent.futures import ProcessPoolExecutor


def _stay_on_loopback(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple) and not arguments[1][0].startswith("127."):
        raise PermissionError(f"a client under test tried to reach {arguments[1]}")


def _settle(home):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("XDG_")]:
        del os.environ[name]
    os.environ.update(HOME=home, MPLBACKEND="Agg")
    os.environ["PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"] = "python"  # meteva's generated code is old
    sys.addaudithook(_stay_on_loopback)


def _call(gds, module, function, args, options):
    imported = importlib.import_module(module)
    if module.startswith("meteva"):
        sys.modules["meteva.base"].gds_ip_port = gds
    if function == "latest_name":  # meteva has the request and its message, but no function that joins them
        _, answer = (
            importlib.import_module("meteva.base.io.GDS_data_service").GDSDataService(*gds).getLatestDataName(*args)
        )
        return importlib.import_module("meteva.base.io.DataBlock_pb2").StringResult.FromString(answer).name
    return getattr(imported, function)(*args, **options)


class Module:
    def __init__(self, pool, gds, name):
        self._call = lambda *call: pool.submit(_call, gds, name, *call).result(timeout=300)

    def __getattr__(self, function):
        return lambda *args, **options: self._call(function, args, options)


@contextlib.contextmanager
def clients(home, gds, cassandra="127.0.7.1"):
    """Yields a function that gives a stand-in for a module by its name. `gds` is HOST:PORT."""
    host, port = gds.split(":")
    (home / ".nmcdev").mkdir()
    (home / ".nmcdev/config.ini").write_text(
        f"[MICAPS]\nGDS_IP = {host}\nGDS_PORT = {port}\n"
        f"[Cassandra]\nClusterIPAddresses = {cassandra}\nClusterPort = 9042\nKeySpace = micapsdataserver\n"
    )
    # Each package has a process, as both define the same messages.
    settings = 1, multiprocessing.get_context("spawn"), _settle, (str(home),)
    with ProcessPoolExecutor(*settings) as nmc, ProcessPoolExecutor(*settings) as meteva:
        yield lambda name: Module(meteva if name.startswith("meteva") else nmc, (host, int(port)), name)


def ask(gds, kind, path):
    """Returns the bare answer to a request. A folder's path ends in a slash."""
    folder, name = path.rsplit("/", 1)
    query = urllib.parse.urlencode({"requestType": kind, "directory": folder, "fileName": name})
    with urllib.request.urlopen(f"http://{gds}/DataService?{query}") as answer:
        return answer.read()
