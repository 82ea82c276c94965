"""Writing and reading a bucket that is 30 ms away and gives 100 MB/s, against Icechunk, TensorStore and omfiles."""

import argparse
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

import isotach
from bench import arrays, grib
from bench.bucket_peers import CONNECTIONS, Server
from bench.common import Array, cached, on_all_cores, say
from bench.jobs import JOBS, Job
from bench.peers import COPIES, OM_PRECISION, ZARR_COPIES, Copy, Reader, Use
from bench.programs import Programs, measure
from bench.race import Case, Contender, Timing, check, race
from bench.report import FASTEST, ISOTACH, Row, Target, duration, judge, verdict
from bench.studies import STUDIES, known_the_day_before
from bench.weather import ARCHIVE, ENS, EUROPE, GLOBE, Forecast

ICECHUNK = f"Icechunk {version('icechunk')}"
# It keeps the catalogue, as the peers keep their metadata. Its 28 MiB of tiles are pushed out before each case.
CACHE_MEMORY = "64MiB"

# Requests wait for the link, so a peer gets many more threads than there are cores.
pool = ThreadPoolExecutor(CONNECTIONS)


def members(_: Copy, read: Reader) -> arrays.Ways:
    def one_by_one(lead: int) -> Array:
        return np.array([*pool.map(lambda member: read((member, lead, arrays.ROWS, arrays.COLS)), range(ENS.members))])

    return {"threads": one_by_one}


def spread(copy: Copy, read: Reader) -> arrays.Ways:
    def after_reading(lead: int) -> Array:
        cells = members(copy, read)["threads"](lead).reshape(ENS.members, -1)
        parts = arrays.cut(slice(0, cells.shape[1]), arrays.CELLS_IN_CACHE)
        statistics = on_all_cores(lambda part: arrays.mean_and_deviation(cells[:, part]), parts)
        return np.concatenate(statistics, axis=1).reshape(2, GLOBE.rows, GLOBE.cols)

    return {"threads": after_reading}


def region(copy: Copy, read: Reader) -> arrays.Ways:
    def in_threads(case: tuple[int, slice, slice]) -> Array:
        member, rows, cols = case
        return np.array([*pool.map(lambda lead: read((member, lead, rows, cols)), range(len(ENS.leads)))])

    return {"threads": in_threads} if copy.peer == "om" else {"": arrays.region(copy, read)[""]}


def sites(_: Copy, read: Reader) -> arrays.Ways:
    return {"threads": lambda points: np.stack([*pool.map(partial(arrays.interpolate, read), points)], axis=-1)}


def backtest(_: Copy, read: Reader) -> arrays.Ways:
    run, lead = known_the_day_before()

    def at(point: tuple[float, float]) -> Array:
        return arrays.interpolate(read, point, EUROPE)[run, lead]

    return {"threads": lambda points: np.stack([*pool.map(at, points.tolist())], axis=-1)}


WAYS: dict[str, tuple[Use, Callable[[Copy, Reader], arrays.Ways]]] = {
    "members": ("maps", members),
    "region": ("regions", region),
    "sites": ("series", sites),
    "spread": ("maps", spread),
    "backtest": ("series", backtest),
}


def suits(copy: Copy, use: Use) -> bool:
    """Leaves out copies that take ten seconds or more for a case, and so would only make the benchmark long."""
    hopeless = {
        "series": copy.chunks[2:] == (32, 32),
        "maps": copy.peer == "om",
        "regions": copy.peer == "om" and "series" in copy.uses,
    }
    return use in copy.uses and not hopeless[use]


def readers(server: Server, programs: Programs, forecast: Forecast, use: Use) -> Iterator[tuple[str, Copy, Reader]]:
    workspace = programs.workspace
    folder = workspace.folder / "peers" / forecast.name
    opener = {"tensorstore": server.open_tensorstore, "om": server.open_om}
    for copy in workspace.copies(forecast, [copy for copy in COPIES if copy.peer in opener and suits(copy, use)]):
        yield copy.name, copy, opener[copy.peer](folder / copy.folder)
    cube = cache(lambda: grib.read(forecast, "t2m", workspace.grib(forecast)))

    def write(copy: Copy, into: Path) -> None:
        server.write_icechunk(copy, cube(), server.near, into)

    for copy in (copy for copy in ZARR_COPIES if suits(copy, use)):
        name = copy.name.replace("zarr", "icechunk")
        yield name, copy, server.open_icechunk(cached(folder / name, partial(write, copy)))


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def ingest(server: Server, programs: Programs, lake: Path) -> list[Row]:
    ours = lake / "isotach"
    files = programs.workspace.grib(ENS)
    seconds, _ = measure(*programs.ingest_command(ENS, server.url(ours, server.far)))
    start = time.perf_counter()
    cube = grib.read(ENS, "t2m", files)
    for copy in (copy for copy in ZARR_COPIES if not copy.tuned):
        server.write_icechunk(copy, cube, server.far, lake / "icechunk" / copy.name)
    times = [
        Timing(ISOTACH, ISOTACH, seconds=[seconds]),
        Timing(ICECHUNK, ICECHUNK, seconds=[time.perf_counter() - start]),
    ]
    small, large = size_of(ours), size_of(lake / "icechunk")
    shutil.rmtree(lake / "icechunk")
    sizes = f"{small / 1e6:.0f} MB", ICECHUNK, f"{large / 1e6:.0f} MB", f"{large / small:.3g} x"
    return [
        *judge("bucket: ingest", times, [Target(ICECHUNK, ahead=2)]),
        Row("bucket: bytes", *sizes, "2 x", verdict(large >= 2 * small)),
    ]


def read(job: Job, client: isotach.Client, found: Sequence[tuple[str, Copy, Reader]], seed: int) -> list[Row]:
    def answer(case: Case) -> Array:
        return client.read(job.forecasts[0].name, **job.request(case)).to_numpy()

    contenders = [Contender(ISOTACH, ISOTACH, answer)]
    for name, copy, reader in found:
        for way in WAYS[job.name][1](copy, reader).values():
            contenders.append(Contender(FASTEST, name, way, 0.51 * OM_PRECISION if copy.peer == "om" else 0))
    random = np.random.default_rng(seed)

    def draw() -> Sequence[Case]:
        # No job reads these 70 MB of maps.
        client.read(ARCHIVE.name, "t2m", run=ARCHIVE.run_times[:50], stride=32, layout="map").to_numpy()
        return job.cases(random)[:1]

    check(contenders, job.cases(random)[:1], job.tolerance)
    race(contenders, (), seconds=1, draw=draw)
    for contender in contenders:
        say(f"  {duration(contender.median):>10}  {job.name}: {contender.name}")
    return judge(f"bucket: {job.name}", contenders, [Target(FASTEST, ahead=2)])


def bucket(programs: Programs, options: argparse.Namespace) -> list[Row]:
    lake = programs.workspace.scratch()
    server = Server(programs)
    rows = ingest(server, programs, lake)
    measure(*programs.ingest_command(ARCHIVE, server.url(lake / "isotach", server.near)))
    with isotach.open(server.url(lake / "isotach", server.far), cache_memory=CACHE_MEMORY) as client:
        for job in (job for job in (*JOBS, *STUDIES) if job.name in WAYS):
            rows += read(job, client, [*readers(server, programs, job.forecasts[0], WAYS[job.name][0])], options.seed)
    return rows
