"""Ingest of NetCDF into both layouts, against xarray reading the same file and writing one Zarr copy."""

import shutil
import subprocess
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr

from bench.common import Array
from bench.programs import Programs
from bench.race import EXACT, Timing, compare
from bench.report import ISOTACH, Row, Target, judge
from bench.weather import GLOBE, Forecast, Weather

PEER = "xarray, then Zarr"
ROUNDS = 3
HOURS = Forecast("hours", GLOBE, leads=range(96))

PACKED = {"dtype": "int16", "scale_factor": 120 / 65000, "add_offset": 270.0, "_FillValue": -32767}
DEFLATED = {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": (1, GLOBE.rows, GLOBE.cols)}
FORMS: dict[str, tuple[Any, dict[str, Any]]] = {
    "NetCDF classic, packed": ("NETCDF3_64BIT", PACKED),
    "NetCDF-4, packed and deflated": ("NETCDF4", PACKED | DEFLATED),
    "NetCDF-4, true floats": ("NETCDF4", {}),
    "NetCDF-4, true floats, deflated": ("NETCDF4", DEFLATED),
}


def hourly(weather: Weather) -> xr.Dataset:
    values = np.array([field.astype(np.float32) for field in weather.values(HOURS, "t2m", 0)])
    times = np.datetime64("2024-01-31T00", "s") + np.timedelta64(1, "h") * np.arange(len(values))
    coords = {"time": times, "latitude": GLOBE.lats, "longitude": GLOBE.lons}
    return xr.Dataset({"t2m": (list(coords), values)}, coords)


def to_zarr(file: Path, folder: Path) -> None:
    """Keeps the file's packing, as xarray does by default. Python's start and imports are not timed."""
    with xr.open_dataset(file) as data:
        data.to_zarr(folder, consolidated=False)


def against_xarray(
    job: str,
    ours: Callable[[Path], object],
    theirs: Callable[[Path], object] | None,
    scratch: Path,
    peer: str = PEER,
    ahead: float = 2,
) -> list[Row]:
    """Has each side write a new folder in turns. What they wrote last stays, as `isotach` and `zarr`."""
    sides = [(Timing(ISOTACH, ISOTACH), ours, scratch / "isotach")]
    if theirs:
        sides.append((Timing(peer, peer), theirs, scratch / "zarr"))
    for _ in range(ROUNDS):
        for timing, write, folder in sides:
            shutil.rmtree(folder, ignore_errors=True)
            start = time.perf_counter()
            write(folder)
            timing.seconds.append(time.perf_counter() - start)
    return judge(job, [timing for timing, _, _ in sides], [Target(peer, ahead=ahead)])


def formats(programs: Programs, peers: Collection[str]) -> list[Row]:
    """Only Isotach's time includes starting a process, a second layout and syncing to the disk."""
    scratch, data, rows = programs.workspace.scratch(), hourly(programs.workspace.weather), []
    file = scratch / "hours.nc"

    def ingest(store: Path) -> None:
        command = programs.binary, "ingest", "--store", store, "--dataset", "d", "--analysis", file
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

    for name, (form, encoding) in FORMS.items():
        data.to_netcdf(file, format=form, encoding={"t2m": encoding})
        theirs = (lambda folder: to_zarr(file, folder)) if "xarray" in peers else None
        rows += against_xarray(name, ingest, theirs, scratch)

        request = "--dataset", "d", "--variables", "t2m", "--run", "2024-01-31T05", "--shape", "values"
        stream = programs.command("read", "--store", scratch / "isotach", *request, "--format", "arrow")
        stored: Array = pa.ipc.open_stream(stream).read_all().column(0).to_numpy()
        with xr.open_dataset(file) as written:
            compare(name, stored, written.t2m[5].to_numpy().astype(np.float32).ravel(), EXACT)
    shutil.rmtree(scratch)
    return rows
