"""Ingests a Zarr archive of ten times the memory limit, from chunks shaped as maps and as series."""

import shutil
import sys
from pathlib import Path

import numpy as np
import xarray as xr
import zarr

import isotach
from bench.common import on_all_cores
from bench.peers import LZ4, OM_PRECISION
from bench.programs import Programs, measure
from bench.race import EXACT, compare
from bench.report import MEMORY_LIMIT, Row, duration, memory_row
from bench.weather import GLOBE

TIMES = -(-10 * MEMORY_LIMIT // (4 * GLOBE.rows * GLOBE.cols))
SHAPES = {"map": (1, GLOBE.rows, GLOBE.cols), "series": (TIMES, 16, 16)}


def write(field: np.ndarray, chunks: tuple[int, int, int], folder: Path) -> None:
    """The field warms by a step each hour."""
    hours = np.arange(TIMES)
    coords = {"time": np.datetime64("2027-01-01T00", "s") + 3600 * hours, "lat": GLOBE.lats, "lon": GLOBE.lons}
    xr.Dataset(coords=coords).to_zarr(folder, consolidated=False)
    array = zarr.open_group(folder).create_array(
        "t2m", shape=(TIMES, *field.shape), chunks=chunks, dtype="f4", compressors=LZ4, dimension_names=list(coords)
    )
    warming = (hours * OM_PRECISION).astype(np.float32)[:, None, None]

    def write_part(start: tuple[int, int]) -> None:
        times, rows = slice(start[0], start[0] + chunks[0]), slice(start[1], start[1] + chunks[1])
        array[times, rows] = field[rows] + warming[times]

    on_all_cores(write_part, [(t, row) for t in range(0, TIMES, chunks[0]) for row in range(0, GLOBE.rows, chunks[1])])


def zarr_ingest(programs: Programs) -> list[Row]:
    field = (np.round(programs.workspace.weather.field / OM_PRECISION) * OM_PRECISION).astype(np.float32)
    rows = []
    for shape, chunks in SHAPES.items():
        folder = programs.workspace.scratch()
        archive, store = folder / "archive.zarr", folder / "store"
        write(field, chunks, archive)
        command = programs.binary, "ingest", "--store", store, "--dataset", "archive", archive
        seconds, peak = measure("env", f"ISOTACH_PYTHON={sys.executable}", *command)
        with isotach.open(store) as client:
            last = client.read("archive", "t2m", run="newest").to_numpy()
        compare(f"the last field from {shape} chunks", last, field + np.float32((TIMES - 1) * OM_PRECISION), EXACT)
        rows += [Row(f"10 GiB of Zarr, {shape} chunks", duration(seconds)), memory_row(f"Zarr, {shape} chunks", peak)]
        shutil.rmtree(folder)
    return rows
