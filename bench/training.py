"""Training: shuffled patches of a tagged archive, read by a forked worker on each core.

The peers have all channels and leads of a run in one array, which is the form that suits them best.
"""

import multiprocessing
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import isotach
from bench.common import CORES, Array, cached, say
from bench.peers import ALL, LZ4, OM_PRECISION, ZARR_READERS, Copy
from bench.programs import Programs
from bench.race import EXACT, Contender, check, race
from bench.report import FASTEST, OPENED, XARRAY, Row, Target, duration, judge
from bench.weather import EUROPE, Forecast, Weather

SURFACE, UPPER, LEVELS = ["t2m", "d2m", "skt", "sst"], ["t", "pt"], [250, 500, 700, 850]
CHANNELS = [*SURFACE, *(f"{name}[{level}]" for name in UPPER for level in LEVELS)]
ARCHIVE = Forecast("training", EUROPE, leads=range(0, 96, 6), runs=12)
SIZE, PATCHES, TAG = 64, 64, "train-v1"
FIELDS = len(CHANNELS) * len(ARCHIVE.leads)
COPIES = (
    *(Copy(reader, (1, ALL, side, side), ("regions",)) for reader in ZARR_READERS for side in (16, 32, 64)),
    Copy("tiledb", (1, FIELDS, 32, 32), ("regions",)),
    Copy("om", (1, 1, 32, 32), ("regions",)),
    Copy("om", (1, 16, 8, 8), ("regions",)),
)

# A run's number, and the top row and left column.
Place = tuple[int, int, int]
Reader = Callable[[int, slice, slice], Array]


def cube_of(weather: Weather) -> Array:
    """Returns values by run, channel, lead, row and column, on the steps of 12-bit GRIB."""
    fields = [
        [list(weather.values(replace(ARCHIVE, name=channel), "t2m", run)) for channel in CHANNELS]
        for run in range(ARCHIVE.runs)
    ]
    cube: Array = np.round(np.array(fields, np.float32) / OM_PRECISION) * OM_PRECISION
    return cube


def labelled(cube: Array) -> xr.Dataset:
    coords = {
        "run": ARCHIVE.run_times,
        "level": ("level", LEVELS, {"units": "hPa"}),
        "lead": list(ARCHIVE.leads),
        "lat": EUROPE.lats,
        "lon": EUROPE.lons,
    }
    upper = np.split(cube[:, len(SURFACE) :], len(UPPER), axis=1)
    variables: dict[str, Any] = {name: (("run", "lead", "lat", "lon"), cube[:, i]) for i, name in enumerate(SURFACE)}
    variables |= {name: (tuple(coords), values) for name, values in zip(UPPER, upper, strict=True)}
    return xr.Dataset(variables, coords)


def write_labelled(cube: Callable[[], Array], side: int, folder: Path) -> None:
    data, sizes = labelled(cube()), {"run": 1, "lat": side, "lon": side}
    chunks = {name: [sizes.get(str(dim), size) for dim, size in array.sizes.items()] for name, array in data.items()}
    encoding = {name: {"chunks": own, "compressors": [LZ4], "_FillValue": None} for name, own in chunks.items()}
    data.to_zarr(folder, encoding=encoding, consolidated=False)


def open_isotach(store: Path) -> Reader:
    client = isotach.open(store)

    def read(run: int, rows: slice, cols: slice) -> Array:
        window = rows.start, cols.start, rows.stop - 1, cols.stop - 1
        return client.read(ARCHIVE.name, CHANNELS, run=ARCHIVE.run_times[run], window=window, snapshot=TAG).to_numpy()

    return read


def open_xarray(folder: Path) -> Reader:
    data = xr.open_dataset(folder, engine="zarr", cache=False, consolidated=False)

    def read(run: int, rows: slice, cols: slice) -> Array:
        patch = data.isel(run=run, lat=rows, lon=cols)
        return np.concatenate([patch[name].values.reshape(-1, SIZE, SIZE) for name in (*SURFACE, *UPPER)])

    return read


def open_copy(copy: Copy, folder: Path) -> Reader:
    read = copy.open(folder)
    return lambda run, rows, cols: read((run, slice(0, FIELDS), rows, cols))


@dataclass(frozen=True)
class Source:
    """What a worker opens at its first patch."""

    opener: Callable[..., Reader]
    arguments: tuple[Any, ...]


@cache
def opened(source: Source) -> Reader:
    return source.opener(*source.arguments)


def patch_of(source: Source, place: Place) -> Array:
    run, top, left = place
    return opened(source)(run, slice(top, top + SIZE), slice(left, left + SIZE)).reshape(FIELDS, SIZE, SIZE)


def collate(source: Source, places: Sequence[Place]) -> None:
    """Copies each patch into a batch, as a data loader's worker does before it hands that over in shared memory."""
    for i, place in enumerate(places):
        batch()[i % len(batch())] = patch_of(source, place)


@cache
def batch() -> Array:
    return np.empty((8, FIELDS, SIZE, SIZE), np.float32)


def contender(workers: ProcessPoolExecutor, group: str, name: str, source: Source) -> Contender:
    def clock(places: Sequence[Place]) -> list[float]:
        start = time.perf_counter()
        list(workers.map(partial(collate, source), [places[core::CORES] for core in range(CORES)]))
        return [(time.perf_counter() - start) / len(places)]

    return Contender(group, name, lambda place: workers.submit(patch_of, source, place).result(), clock=clock)


def training(programs: Programs, peers: Collection[str], seed: int, seconds: float) -> list[Row]:
    workspace, client = programs.workspace, programs.opened
    cube, folder = cache(partial(cube_of, workspace.weather)), workspace.folder / "peers" / ARCHIVE.name
    if ARCHIVE.name not in client.datasets()["name"].to_pylist():
        client.write(ARCHIVE.name, labelled(cube()))
        client.tag(ARCHIVE.name, TAG)
    sources = [(OPENED, OPENED, Source(open_isotach, (workspace.store,)))]
    for side in (32, 64) if "xarray" in peers else ():
        written = cached(folder / f"xarray-{side}", partial(write_labelled, cube, side))
        sources.append((XARRAY, f"chunks of {side} x {side}", Source(open_xarray, (written,))))

    def write(copy: Copy, into: Path) -> None:
        copy.write(cube().reshape(ARCHIVE.runs, FIELDS, EUROPE.rows, EUROPE.cols), into)

    for copy in (copy for copy in COPIES if copy.peer in peers):
        written = cached(folder / copy.folder, partial(write, copy))
        sources.append((FASTEST, copy.name, Source(open_copy, (copy, written))))

    random = np.random.default_rng(seed)

    def draw() -> list[Place]:
        ends = ARCHIVE.runs, EUROPE.rows - SIZE + 1, EUROPE.cols - SIZE + 1
        return [tuple(place) for place in random.integers(ends, size=(PATCHES, 3)).tolist()]

    # The workers are forked from a process that has read nothing: the peers' threads do not survive a later fork.
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("forkserver")) as workers:
        contenders = [contender(workers, *source) for source in sources]
        check(contenders, draw()[:4], EXACT)
        for each in contenders:  # every worker opens every source
            each.run_round(draw())
            each.seconds.clear()
        race(contenders, [], seconds, draw)
    for each in contenders:
        say(f"  {duration(each.median):>10}  {each.name}")
    return judge("training", contenders, [Target(rival, ahead=3, subject=OPENED) for rival in (XARRAY, FASTEST)])
