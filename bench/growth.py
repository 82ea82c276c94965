"""Checks that time and memory grow no faster than the work, at ten times the size."""

import shutil
from pathlib import Path

from bench.formats import DEFLATED, PACKED, against_xarray, hourly, to_zarr
from bench.programs import Programs, measure
from bench.report import Row, duration, memory_row, verdict

FACTOR = 10
HOURS = 9
# What two timings of the same work may differ by.
NOISE = 1.25


def growth(programs: Programs) -> list[Row]:
    scratch, data = programs.workspace.scratch(), hourly(programs.workspace.weather)
    file, found = scratch / "hours.nc", []
    for hours in (HOURS, FACTOR * HOURS):
        data.isel(time=slice(hours)).to_netcdf(file, encoding={"t2m": PACKED})
        target = "--store", scratch / f"store{hours}", "--dataset", "d"
        commands: dict[str, tuple[str | Path, ...]] = {
            "ingest": ("ingest", *target, "--analysis", file),
            "query": ("read", *target, "--variables", "c=t2m-273.15", "--format", "arrow"),
            "export": ("export", *target, "--variables", "t2m", "--to", scratch / f"export{hours}"),
        }
        found.append({name: measure(programs.binary, *command) for name, command in commands.items()})

    rows: list[Row] = []
    for name, (seconds, peak) in found[1].items():
        before, peak_before = found[0][name]
        ratio, job = seconds / before, f"{name} of {FACTOR * HOURS} global fields"
        goal = f"within {FACTOR * NOISE} x", verdict(ratio <= FACTOR * NOISE)
        against = f"a tenth of them, in {peak_before >> 20} MiB", duration(before)
        rows += Row(job, duration(seconds), *against, f"{ratio:.1f} x its time", *goal), memory_row(job, peak)

    def ingest(store: Path) -> None:
        programs.command("ingest", "--store", store, "--dataset", "d", "--analysis", file)

    data.to_netcdf(file, encoding={"t2m": PACKED | DEFLATED | {"chunksizes": (data.sizes["time"], 32, 32)}})
    rows += against_xarray("NetCDF-4, chunked along time", ingest, lambda folder: to_zarr(file, folder), scratch)
    shutil.rmtree(scratch)
    return rows
