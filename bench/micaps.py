"""Ingest of MICAPS grids, against nmc-met-io reading the same files into xarray, which writes one Zarr copy."""

import shutil
import struct
import subprocess
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from nmc_met_io.read_micaps import read_micaps_3, read_micaps_4, read_micaps_11
from nmc_met_io.retrieve_shared import parse_model_grid_bytearray

from bench.common import Array, on_all_cores
from bench.formats import against_xarray
from bench.programs import Programs
from bench.race import EXACT, compare
from bench.report import Row
from bench.weather import GLOBE, SPACING, Forecast, Grid

CHINA = Grid(north=60, west=60, rows=281, cols=361)


def write_mdfs(file: Path, grid: Grid, lead: int, values: Array) -> None:
    kind, element = (11, b"WIND") if values.ndim == 3 else (4, b"TMP")
    head = struct.pack("<4sh20s50s30xf6i", b"mdfs", kind, b"EC", element, 850, 2027, 1, 1, 8, 8, lead)
    lons = struct.pack("<3fi", grid.west, grid.lons[-1], SPACING, grid.cols)
    lats = struct.pack("<3fi112x", grid.north, grid.lats[-1], -SPACING, grid.rows)
    file.write_bytes(head + lons + lats + values.astype("<f4").tobytes())


def write_diamond(file: Path, grid: Grid, lead: int, values: Array) -> None:
    axes = f"{SPACING} {-SPACING} {grid.west} {grid.lons[-1]} {grid.north} {grid.lats[-1]} {grid.cols} {grid.rows}"
    kind, contours = (11, "") if values.ndim == 3 else (4, " 4 -40 40 1 0")
    head = f"diamond {kind} t 2027 1 1 8 {lead} 850 {axes}{contours}"
    np.savetxt(file, values.reshape(-1, grid.cols), "%7.2f", header=head, comments="")


def read_mdfs(file: Path) -> xr.Dataset:
    data: xr.Dataset = parse_model_grid_bytearray(file.read_bytes(), "data", {}, None, {}, "")
    return data


def celsius(kelvin: Array) -> Array:
    return (kelvin - 273.15).round(2)


def components(kelvin: Array) -> Array:
    return np.array(np.gradient(kelvin * 4))


def speed_and_angle(kelvin: Array) -> Array:
    u, v = components(kelvin)
    return np.array([np.hypot(u, v), np.degrees(np.arctan2(v, u)) % 360])


@dataclass(frozen=True)
class Form:
    job: str
    forecast: Forecast
    make: Callable[[Array], Array]
    write: Callable[[Path, Grid, int, Array], None]
    read: Callable[[Path], xr.Dataset]
    # What each side calls the values that are compared.
    ours: str = "TMP"
    theirs: str = "data"


FORMS = (
    Form("mdfs", Forecast("scalars", GLOBE, leads=range(0, 241, 3)), celsius, write_mdfs, read_mdfs),
    Form(
        "mdfs vectors",
        Forecast("vectors", GLOBE, leads=range(0, 241, 6)),
        speed_and_angle,
        write_mdfs,
        read_mdfs,
        ours="WIND_speed",
        theirs="speed",
    ),
    Form("diamond 4", Forecast("text", CHINA, leads=range(0, 241, 3)), celsius, write_diamond, read_micaps_4),
    Form(
        "diamond 11",
        Forecast("text vectors", CHINA, leads=range(0, 241, 6)),
        components,
        write_diamond,
        read_micaps_11,
        ours="TMP_u",
        theirs="uwind",
    ),
)


def to_zarr(form: Form, files: Path, folder: Path) -> None:
    fields = on_all_cores(form.read, sorted(files.iterdir()))
    data = xr.concat(fields, "time", coords="minimal", compat="override")
    # The peer need not store the speed that it adds to u and v.
    data.drop_vars("speed" if "uwind" in data else []).to_zarr(folder, consolidated=False)


def stations(programs: Programs, peers: Collection[str]) -> list[Row]:
    """A day of hourly reports from 60,000 stations, in diamond 3."""
    scratch, random, count = programs.workspace.scratch(), np.random.default_rng(0), 60_000
    (files := scratch / "files").mkdir()
    sites = np.arange(count) + 100_000, random.uniform(73, 135, count), random.uniform(18, 54, count), np.zeros(count)
    for hour in range(24):
        head = f"diamond 3 t 2027 1 1 {hour} 0 0 1 0 0 1 {count}"
        reports = np.column_stack([*sites, random.normal(10, 9, count)])
        np.savetxt(files / f"270101{hour:02}.000", reports, "%d %.4f %.4f %d %.1f", header=head, comments="")

    def ingest(store: Path) -> None:
        programs.command("ingest", "--store", store, "--dataset", "d", "--timezone", "UTC", "--variable", "t", files)

    def theirs(folder: Path) -> None:
        frames = on_all_cores(read_micaps_3, sorted(files.iterdir()))
        data = pd.concat(frames, ignore_index=True).astype({"ID": int})
        data.to_xarray().drop_vars("index").to_zarr(folder, consolidated=False)

    rows = against_xarray("diamond 3", ingest, theirs if "xarray" in peers else None, scratch)
    statement = "SELECT t FROM d.reports WHERE time = '2027-01-01T05:00:00' ORDER BY id"
    stream = programs.command("sql", "--store", scratch / "isotach", "--format", "arrow", statement)
    stored = pa.ipc.open_stream(stream).read_all().column(0).to_numpy()
    compare("diamond 3", stored, read_micaps_3(files / "27010105.000")["Var0"].to_numpy(), EXACT)
    shutil.rmtree(scratch)
    return rows


def micaps(programs: Programs, peers: Collection[str]) -> list[Row]:
    """Only Isotach's time includes starting a process, a second layout and syncing to the disk."""
    rows = []
    for form in FORMS:
        scratch, forecast = programs.workspace.scratch(), form.forecast
        (files := scratch / "files").mkdir()
        for lead, kelvin in zip(forecast.leads, programs.workspace.weather.values(forecast, "t2m", 0), strict=True):
            form.write(files / f"27010108.{lead:03}", forecast.grid, lead, form.make(kelvin))

        def ingest(layouts: str, store: Path, files: Path = files, form: Form = form) -> None:
            naming = ["--variable", "TMP"] if form.write is write_diamond else []
            flags = "--dataset", "d", "--timezone", "+8", *naming, "--layouts", layouts
            subprocess.run(
                [programs.binary, "ingest", "--store", store, *flags, files], stdout=subprocess.DEVNULL, check=True
            )

        theirs = partial(to_zarr, form, files) if "xarray" in peers else None
        rows += against_xarray(f"{form.job}, maps alone", partial(ingest, "map"), theirs, scratch)
        rows += against_xarray(form.job, partial(ingest, "map,series"), theirs, scratch)

        request = "--dataset", "d", "--variables", form.ours, "--lead", "24", "--shape", "values", "--format", "arrow"
        stored = pa.ipc.open_stream(programs.command("read", "--store", scratch / "isotach", *request)).read_all()
        read = form.read(files / "27010108.024")[form.theirs].sortby("lat", ascending=False)
        compare(form.job, stored.column(0).to_numpy(), read.to_numpy().astype(np.float32).ravel(), EXACT)
        shutil.rmtree(scratch)
    return rows + stations(programs, peers)
