"""Builds and runs the Go programs: the command and its gateway, the wire, and the engine in-process."""

import base64
import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from pyarrow import flight

import isotach
from bench.common import ROOT, say
from bench.weather import Forecast
from bench.workspace import Workspace


class MemoryWatch:
    """Keeps the peak of the anonymous resident memory of a process and its children together."""

    INTERVAL = 0.02
    # Looking for children reads all of /proc, which would slow the work that is being watched.
    SAMPLES_BETWEEN_SEARCHES = 10

    def __init__(self, pid: int) -> None:
        self.root = psutil.Process(pid)
        self.peak = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()
        sampler = threading.Thread(target=self._sample_until, args=(done,))
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()

    def _sample_until(self, done: threading.Event) -> None:
        with suppress(psutil.NoSuchProcess):
            while True:
                family = [self.root, *self.root.children(recursive=True)]
                for _ in range(self.SAMPLES_BETWEEN_SEARCHES):
                    is_last = done.wait(self.INTERVAL)
                    self.peak = max(self.peak, sum(map(anonymous_memory, family)))
                    if is_last:
                        return


def anonymous_memory(process: Any) -> int:
    with suppress(psutil.NoSuchProcess):
        memory = process.memory_info()
        return int(memory.rss - memory.shared)
    return 0


def measure(*command: str | Path) -> tuple[float, int]:
    """Returns a command's seconds, and its peak memory."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        memory = MemoryWatch(process.pid)
        with memory.watching():
            if process.wait():
                raise subprocess.CalledProcessError(process.returncode, command)
            seconds = time.perf_counter() - start
    return seconds, memory.peak


class Programs(ExitStack):
    """Starts each program when it is first needed, and stops them all on leaving."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace

    def build(self, package: str) -> Path:
        program = self.workspace.folder / "bin" / Path(package).name
        build = ["go", "build", "-tags", "disable_grpc_modules"]  # as the Makefile does
        subprocess.run([*build, "-o", program, f"./{package}"], cwd=ROOT, check=True)
        return program

    @cached_property
    def binary(self) -> Path:
        built = self.build("cmd/isotach")
        os.environ["ISOTACH_BIN"] = str(built)  # for the Python client
        return built

    def command(self, *args: str | Path) -> bytes:
        return subprocess.run([self.binary, *args], stdout=subprocess.PIPE, check=True).stdout

    def start(self, *command: str | Path) -> subprocess.Popen[str]:
        process = self.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        self.callback(process.terminate)
        return process

    def ingest_command(self, forecast: Forecast, store: Path | str) -> list[str | Path]:
        files = self.workspace.grib(forecast)
        return [self.binary, "ingest", "--store", store, "--dataset", forecast.name, *forecast.ingest_flags, files]

    def load(self, forecast: Forecast) -> None:
        """Ingests a forecast into the gateway's store, unless it is there."""
        if forecast.name not in self.client.datasets()["name"].to_pylist():
            say(f"ingesting {forecast.name}")
            subprocess.run(self.ingest_command(forecast, self.workspace.store), stdout=subprocess.DEVNULL, check=True)

    @cached_property
    def gateway(self) -> subprocess.Popen[str]:
        return self.start(
            self.binary, "serve", "--store", self.workspace.store, "--flight", "127.0.0.1:0", "--http", "127.0.0.1:0"
        )

    @cached_property
    def url(self) -> str:
        return url_of(self.gateway)

    @cached_property
    def client(self) -> isotach.Client:
        return isotach.connect(self.url)

    @cached_property
    def plain_client(self) -> isotach.Client:
        return isotach.connect(self.url, compressed=False)

    @cached_property
    def opened(self) -> isotach.Client:
        assert self.binary
        return self.enter_context(isotach.open(self.workspace.store))

    def bytes_sent(self, request: dict[str, Any]) -> int:
        """Returns the size of the messages in which the gateway sends an array."""
        with flight.connect(self.url) as bare:
            return sum(result.body.size for result in bare.do_action(("array", json.dumps(request).encode())))

    @cached_property
    def engine_binary(self) -> Path:
        return self.build("bench/inprocess")


def ask_engine(engine: subprocess.Popen[str], requests: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Returns the seconds that each request took in the Go API, and the last one's values."""
    assert engine.stdin and engine.stdout
    print(json.dumps(requests), file=engine.stdin, flush=True)
    reply: dict[str, Any] = json.loads(engine.stdout.readline())
    return reply | {"values": np.frombuffer(base64.b64decode(reply["values"]), np.float32)}


def url_of(server: subprocess.Popen[str]) -> str:
    found = server.stdout and re.search(r"grpc://\S+", server.stdout.readline())
    if not found:
        raise RuntimeError(f"{server.args!r} did not start")
    return found.group()
