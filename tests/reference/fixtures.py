"""Gateways that hold the same datasets, and differ in all that must not change a result."""

import concurrent.futures
import contextlib
import dataclasses

import pytest

import isotach
from reference import worlds


@dataclasses.dataclass
class Gateways:
    url: str
    main: isotach.Client
    others: list  # a name, a client, and keys to add to each request
    stores: dict  # a URL by layouts
    archives: dict

    def add(self, archive):
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(archive.upload, self.stores.values(), self.stores))
        self.archives[archive.name] = archive


@pytest.fixture(scope="session")
def gateways(serve, tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def start(store, kernel, threads):
            url = stack.enter_context(serve(store, env={"ISOTACH_KERNEL": kernel, "GOMAXPROCS": threads})).url
            return url, stack.enter_context(isotach.connect(url, timeout=120))

        both = tmp_path_factory.mktemp("both")
        url, main = start(both, "avx512", 4)
        maps_url, maps = start(tmp_path_factory.mktemp("map"), "go", 1)
        series_url, series = start(tmp_path_factory.mktemp("series"), "avx2", 4)
        others = [
            ("layout=map", main, {"layout": "map"}),
            ("layout=series", main, {"layout": "series"}),
            ("maps alone, go, 1 thread", maps, {}),
            ("series alone, avx2, 4 threads", series, {}),
            ("layout=map, avx2, 1 thread", start(both, "avx2", 1)[1], {"layout": "map"}),
            ("layout=series, go, 1 thread", start(both, "go", 1)[1], {"layout": "series"}),
        ]
        running = Gateways(url, main, others, {"map,series": url, "map": maps_url, "series": series_url}, {})
        for archive in worlds.everyday():
            running.add(archive)
        yield running
