"""Times features on inputs that nothing was tuned to, through each interface, warm and cold, to find what is slow."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import xarray as xr

import isotach
from bench.common import Array
from bench.growth import growth
from bench.programs import Programs, ask_engine
from bench.race import Timing, compare
from bench.report import XARRAY, Row, Target, row_of
from bench.samples import SAMPLES, Feature, Peer, Sample, chosen, features, write_zarr

ROUNDS = 3
SHAPES = ("map", "series")
NO_SLOWER = Target(XARRAY, ahead=1)


@dataclass
class Gateway:
    """The ways to ask one gateway, or its store. Each returns the values."""

    programs: Programs
    store: Path
    url: str
    client: isotach.Client
    http: HTTPConnection

    def python(self, dataset: str, feature: Feature) -> Array:
        return self.client.read(dataset, "t", **feature.request).to_numpy()

    def sql(self, dataset: str, feature: Feature) -> Array:
        table = "hybrid" if dataset == "levels" else "surface"
        return values_of(self.client.sql(f'SELECT t FROM "{dataset}".{table} WHERE {feature.where}'))

    def over_http(self, dataset: str, feature: Feature) -> Array:
        body = json.dumps(feature.request | {"variables": "t", "shape": "values"})
        self.http.request("POST", f"/v1/datasets/{dataset}/read?format=arrow", body)
        return values_of(pa.ipc.open_stream(self.http.getresponse().read()).read_all())

    def command_line(self, dataset: str, feature: Feature) -> Array:
        flags = [f"--{key}={v if isinstance(v, str) else json.dumps(v)}" for key, v in feature.request.items()]
        flags += f"--dataset={dataset}", "--variables=t", "--shape=values", "--format=arrow"
        return values_of(pa.ipc.open_stream(self.programs.command("read", "--store", self.store, *flags)).read_all())

    def go_api(self, dataset: str, feature: Feature) -> dict[str, Any]:
        """Returns the values, and the seconds of a first round and of some more. It opens the store itself."""
        request = feature.request | {"dataset": dataset, "variables": "t", "shape": "values"}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([self.programs.engine_binary, self.store], **pipes) as engine:
            return ask_engine(engine, [request] * (1 + ROUNDS))

    def export(self, dataset: str, feature: Feature, partition_by: list[str]) -> None:
        folder = mkdtemp(dir=self.store.parent / "exports")
        self.client.read(dataset, "t", **feature.request).export(folder, partition_by=partition_by).wait()


def values_of(table: pa.Table) -> Array:
    values: Array = table.column(0).to_numpy()
    return values


@contextmanager
def serving(programs: Programs, store: Path, cluster: str = "") -> Iterator[Gateway]:
    """The URL of a store on a cluster takes the place of the folder."""
    anywhere = "127.0.0.1:0"
    flags = "--flight", anywhere, "--http", anywhere, "--export-to", store.parent / "exports"
    command: list[str | Path] = [programs.binary, "serve", "--store", cluster or store, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            addresses = dict(re.findall(r"(grpc|http)://([\d.:]+)", server.stdout.readline()))
            client = isotach.connect(url := f"grpc://{addresses['grpc']}")
            client.datasets()  # connects
            # A process starts its child once, as it imports the peer's libraries once. Neither is timed.
            assert client._connection._child
            client._connection._child.process()
            time.sleep(0.1)
            yield Gateway(programs, store, url, client, HTTPConnection(addresses["http"]))
        finally:
            server.kill()


def evict(folder: Path) -> None:
    """Drops a folder's files from the page cache. They must have been synced."""
    for file in folder.rglob("*"):
        if file.is_file():
            with file.open("rb") as stream:
                os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def least(work: Callable[[], object]) -> float:
    """Gives slow work fewer rounds."""
    seconds = [timed(work)]
    while len(seconds) < ROUNDS and sum(seconds) < 0.1:
        seconds.append(timed(work))
    return min(seconds)


def row(job: str, ours: float, theirs: float, peer: str = XARRAY) -> Row:
    return row_of(job, ours, Timing(peer, peer, seconds=[theirs]), NO_SLOWER)


def to_parquet(data: xr.DataArray, folder: Path, partition_by: list[str]) -> None:
    data = data.load()
    spread = {name: data[name].variable.set_dims(data.sizes) for name in {*data.coords, *partition_by}}  # type: ignore[no-untyped-call]
    coords = {name: labels.to_numpy().ravel() for name, labels in spread.items()}
    table = pa.table(coords | {"t": data.to_numpy().ravel()})
    options = ds.ParquetFileFormat().make_write_options(compression="zstd")
    ds.write_dataset(table, mkdtemp(dir=folder), format="parquet", file_options=options, partitioning=partition_by)


class Survey:
    """One sample, in a store of its own and in two Zarr copies, of which the quicker counts."""

    def __init__(self, programs: Programs, sample: Sample, cluster: str = "") -> None:
        self.programs, self.sample, self.folder = programs, sample, programs.workspace.scratch()
        self.store, self.cluster = self.folder / "store", cluster
        (self.folder / "exports").mkdir()

    def run(self) -> Iterator[Row]:
        name, data = self.sample.name, self.sample.make(self.programs.workspace.weather)
        with serving(self.programs, self.store, self.cluster) as gateway:
            ours = timed(lambda: gateway.client.write(name, data))
            theirs = sum(timed(partial(write_zarr, data, self.folder / shape, shape)) for shape in SHAPES)
            yield row(f"{name}: write both layouts", ours, theirs)
            os.sync()
            peers = {shape: Peer(self.folder / shape) for shape in SHAPES}
            quickest = []
            for feature in features(self.sample):
                seconds = {shape: self.warm_peer(peer, feature, gateway) for shape, peer in peers.items()}
                shape = min(seconds, key=seconds.__getitem__)
                quickest.append((feature, shape))
                yield from self.warm(feature, gateway, peers[shape], seconds[shape])
        for feature, shape in quickest:
            yield self.cold(feature, self.folder / shape)
        shutil.rmtree(self.folder)

    def warm_peer(self, peer: Peer, feature: Feature, gateway: Gateway) -> float:
        self.check(feature, gateway.python(self.sample.name, feature), peer)
        return least(lambda: feature.peer(peer).to_numpy())

    def check(self, feature: Feature, answer: Array, peer: Peer) -> None:
        ours, theirs = answer.ravel(), feature.peer(peer).to_numpy().ravel()
        if feature.tolerance.each == np.inf:  # the short cut may also find no value where there is one
            ours, theirs = (values[~np.isnan(ours + theirs)] for values in (ours, theirs))
        name = f"{self.sample.name}: {feature.name}"
        compare(name, np.nan_to_num(ours, nan=-1), np.nan_to_num(theirs, nan=-1), feature.tolerance)

    def warm(self, feature: Feature, gateway: Gateway, peer: Peer, theirs: float) -> Iterator[Row]:
        name = self.sample.name
        job = f"{name}: {feature.name}"
        yield row(job, least(partial(gateway.python, name, feature)), theirs)
        if feature.where:
            reply = gateway.go_api(name, feature)
            self.check(feature, reply["values"], peer)
            yield row(f"{job}, Go API", min(reply["seconds"][1:]), theirs)
            starting = least(lambda: self.programs.command("version"))
            for way, ask, extra, against in (
                ("SQL", gateway.sql, 0, XARRAY),
                ("HTTP", gateway.over_http, 0, XARRAY),
                ("command line", gateway.command_line, starting, f"{XARRAY}, and starting the command"),
            ):
                self.check(feature, ask(name, feature), peer)
                yield row(f"{job}, {way}", least(partial(ask, name, feature)), theirs + extra, against)
        if feature.name in ("map", "sites"):
            keys = ["point"] if feature.name == "sites" else []
            ours = least(partial(gateway.export, name, feature, keys))
            theirs = least(lambda: to_parquet(feature.peer(peer), self.folder / "exports", keys))
            yield row(f"{job}, export{' by point' * len(keys)}", ours, theirs, f"{XARRAY}, then pyarrow")

    def cold(self, feature: Feature, copy: Path) -> Row:
        """A new gateway and a new peer, which have kept nothing, on files that are not in memory."""
        with serving(self.programs, self.store) as gateway:
            evict(self.store)
            ours = timed(partial(gateway.python, self.sample.name, feature))
        peer = Peer(copy)
        evict(copy)
        return row(f"{self.sample.name}: {feature.name}, cold", ours, timed(lambda: feature.peer(peer).to_numpy()))


def survey(programs: Programs, names: Collection[str]) -> list[Row]:
    rows = [found for sample in chosen(names) for found in Survey(programs, sample).run()]
    return rows + growth(programs) if len(set(names)) == len(SAMPLES) else rows
