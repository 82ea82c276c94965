"""A backfill of ten variables from a distant server, against Herbie with xarray writing one Zarr copy."""

import contextlib
import datetime as dt
import functools
import multiprocessing
import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr

from bench import gfs
from bench.common import CORES, cached
from bench.file_server import FileServer
from bench.formats import against_xarray
from bench.programs import Programs
from bench.race import EXACT, compare
from bench.report import Row
from bench.weather import GLOBE, Forecast, Weather

PEER = "Herbie and xarray, then Zarr"
RUNS = [dt.datetime(2026, 12, 1, hour) for hour in range(0, 24, 6)]
LEADS = range(0, 24, 3)
WEST, SOUTH, EAST, NORTH = 0, 30, 60, 70
DELAY = 0.03
SEARCH = "|".join(f":{line.parameter}:{line.level}:" for line in gfs.CHOSEN)
FORK = multiprocessing.get_context("fork")


def publish(weather: Weather, folder: Path) -> None:
    """The chosen fields have weather in them, packed as GFS's is. The others only take their room."""
    filler = gfs.encode(np.eye(1, GLOBE.rows * GLOBE.cols).reshape(GLOBE.rows, GLOBE.cols), bitsPerValue=6)
    forecast = Forecast("gfs", GLOBE, leads=LEADS, members=len(gfs.CHOSEN))
    fields = [weather.values(forecast, "t2m", index) for index in range(len(gfs.CHOSEN))]
    for lead, values in zip(LEADS, zip(*fields, strict=True), strict=True):
        messages = dict.fromkeys(gfs.LINES, filler)
        for line, field in zip(sorted(gfs.CHOSEN, key=str), values, strict=True):
            messages[line] = gfs.encode(field, packingType="grid_complex_spatial_differencing")
        for run in RUNS:
            gfs.write(folder, run, lead, messages.__getitem__)


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[str]:
    """The server has a process of its own, so that it does not wait for the peer's interpreter."""
    with FileServer(folder, delay=DELAY) as server:
        server.listener.shutdown()
        process = FORK.Process(target=server.listener.serve_forever)
        process.start()
        try:
            yield server.url
        finally:
            process.kill()


def load_herbie(url: str, scratch: Path) -> Any:
    """Gives Herbie a model whose only source is the local server."""
    os.environ |= {"HERBIE_CONFIG_PATH": str(scratch / "settings"), "NO_PROXY": "127.0.0.1"}
    import herbie

    class Model:
        def template(self: Any) -> None:
            self.DESCRIPTION, self.PRODUCTS, self.IDX_SUFFIX = "GFS", {"all": "all"}, [".idx"]
            self.DETAILS = {"source": url}
            self.SOURCES = {"loopback": f"{url}/{gfs.PATTERN.format(run=self.date, lead=self.fxx)}"}
            self.LOCALFILE = self.get_remoteFileName

    herbie.models.loopback = Model
    return herbie


def decode(file: Any) -> xr.Dataset:
    with warnings.catch_warnings(action="ignore"):
        cubes = file.xarray(SEARCH, remove_grib=False)
    box = {"latitude": slice(NORTH, SOUTH), "longitude": slice(WEST, EAST)}
    parts = [
        cube.sel(box).set_coords(["time", "step"]).expand_dims(["time", "step"]).reset_coords(drop=True)
        for cube in cubes
    ]
    merged: xr.Dataset = xr.merge(parts, compat="override", join="exact", combine_attrs="drop")
    return merged.load()


def with_herbie(herbie: Any, folder: Path) -> None:
    """It fetches on 50 threads and decodes on all cores, which is quicker than FastHerbie's own xarray."""
    with tempfile.TemporaryDirectory() as downloads, FORK.Pool(CORES) as pool:
        files = herbie.FastHerbie(RUNS, list(LEADS), model="loopback", product="all", save_dir=downloads, verbose=False)
        files.download(SEARCH, max_threads=50)
        whole = xr.combine_by_coords(pool.map(decode, files.file_exists, chunksize=1))
        whole.to_zarr(folder, consolidated=False)


def backfill(programs: Programs, peers: Collection[str]) -> list[Row]:
    """Only Isotach's time includes starting, a second layout, and a synced commit for each run."""
    workspace = programs.workspace
    source, scratch = (
        cached(workspace.folder / "gfs", functools.partial(publish, workspace.weather)),
        workspace.scratch(),
    )
    with serving(source) as url:

        def ingest(store: Path) -> None:
            runs = "--runs", f"{RUNS[0]:%Y%m%d%H}..{RUNS[-1]:%Y%m%d%H}/6h", "--leads", f"0..{LEADS[-1]}h/3h"
            flags = *gfs.FLAGS, *runs, "--box", f"{WEST},{SOUTH},{EAST},{NORTH}", "--state", str(store / "state")
            command = programs.binary, "ingest", "--store", store, "--dataset", "gfs", *flags, f"{url}/{gfs.PATTERN}"
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

        theirs = functools.partial(with_herbie, load_herbie(url, scratch)) if "xarray" in peers else None
        rows = against_xarray("backfill", ingest, theirs, scratch, PEER, ahead=3)
    for name in ("t2m", "gust", "t") if theirs else ():
        request = "--dataset", "gfs", "--variables", name, "--run", "all", "--shape", "values", "--format", "arrow"
        stored = pa.ipc.open_stream(programs.command("read", "--store", scratch / "isotach", *request)).read_all()
        with xr.open_zarr(scratch / "zarr", consolidated=False) as written:
            in_our_order = written.sortby("isobaricInhPa").transpose("time", "isobaricInhPa", "step", ...)
            expected = in_our_order[name].to_numpy().ravel()
        compare(name, stored.column(0).to_numpy(), expected, EXACT)
    shutil.rmtree(scratch)
    return rows
