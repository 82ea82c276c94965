"""The normal of each day of the year, from years of hourly maps, and then the map of an ensemble's mean anomaly."""

import argparse
import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import zarr

from bench.common import Array, cached, on_all_cores, say
from bench.peers import LZ4
from bench.programs import MemoryWatch, Programs
from bench.race import Contender, Tolerance, check, race
from bench.report import ISOTACH, XARRAY, Row, duration, judge, memory_row, tuned
from bench.studies import TEN_TIMES
from bench.weather import EUROPE, REGIONAL, Weather, shifted

HOURS_OF_DAY, LEAD = 24, 72
DAY = pd.Timestamp(REGIONAL.first_run + pd.Timedelta(hours=LEAD)).day_of_year
# What 12 bits leave of a range of 128 K.
PRECISION = 1 / 32


def months_of(weather: Weather, years: int) -> Iterator[xr.Dataset]:
    """Yields an analysis that ends where the forecast begins."""
    starts = pd.date_range(end=REGIONAL.first_run, periods=12 * years + 1, freq="MS")
    field = (np.round(weather.field / PRECISION) * PRECISION).astype(np.float32)
    for start, end in itertools.pairwise(starts):
        times = pd.date_range(start, end, freq="h", inclusive="left")
        values = np.stack([shifted(field, EUROPE, hour // 2) for hour in (times - starts[0]) // pd.Timedelta("1h")])
        coords = {"time": times, "lat": EUROPE.lats, "lon": EUROPE.lons}
        yield xr.Dataset({"t2m": (list(coords), values, {"units": "K"})}, coords)


def write_zarr(weather: Weather, years: int, folder: Path) -> None:
    """A chunk is a day, which suits this job best."""
    encoding = {"t2m": {"chunks": (HOURS_OF_DAY, EUROPE.rows, EUROPE.cols), "compressors": [LZ4], "_FillValue": None}}
    months = months_of(weather, years)
    next(months).to_zarr(folder, encoding=encoding, consolidated=False)
    for month in months:
        month.to_zarr(folder, append_dim="time", consolidated=False)


def write_archive(programs: Programs, name: str, years: int) -> None:
    """The job reads whole maps, so the archive has that layout alone."""
    client = programs.client
    if name not in client.datasets()["name"].to_pylist() or len(client.runs(name)) < years * 365 * HOURS_OF_DAY:
        say(f"writing {name}")
        for month in months_of(programs.workspace.weather, years):
            client.write(name, month, layouts="map")


def anomaly(archive: xr.Dataset, forecast: xr.Dataset, _: None) -> Array:
    """xarray hands the groups to flox, and the chunks to dask."""
    normal = archive.t2m.groupby("time.dayofyear").mean().compute()
    return np.asarray(forecast.t2m.sel(lead=LEAD).mean("member") - normal.sel(dayofyear=DAY))


def anomaly_by_hand(folder: Path, days: Array, forecast: xr.Dataset, _: None) -> Array:
    archive = zarr.open_array(folder / "t2m", mode="r")

    def mean_of(day: int) -> Array:
        sums = [archive.blocks[int(chunk)].sum(axis=0) for chunk in np.flatnonzero(days == day)]  # type: ignore[union-attr]
        return np.asarray(np.mean(sums, axis=0) / HOURS_OF_DAY)

    normal = np.stack(on_all_cores(mean_of, np.unique(days)))
    return np.asarray(forecast.t2m.sel(lead=LEAD).values.mean(axis=0) - normal[DAY - 1])


def climate(programs: Programs, options: argparse.Namespace) -> list[Row]:
    client, workspace, name = programs.client, programs.workspace, f"years{options.years}"
    programs.load(REGIONAL)
    write_archive(programs, name, options.years)

    def answer(_: None) -> Array:
        client.read(name, "t2m", climatology={"by": "dayofyear"}).save("normal")
        try:
            return client.read(REGIONAL.name, {"anomaly": "t2m - normal.t2m"}, lead=LEAD, ensemble="mean").to_numpy()
        finally:
            client.remove("normal")

    memory = MemoryWatch(programs.gateway.pid)
    with memory.watching():
        answer(None)
    contenders = [Contender(ISOTACH, ISOTACH, answer)]
    if "xarray" in options.peers:
        folder = cached(workspace.folder / "peers" / name, partial(write_zarr, workspace.weather, options.years))
        archive = xr.open_zarr(folder, consolidated=False, chunks={"time": 8 * HOURS_OF_DAY})
        forecast, days = workspace.dataset(REGIONAL, "map"), archive.time.dt.dayofyear.values[::HOURS_OF_DAY]
        contenders.append(Contender(XARRAY, "flox, dask", partial(anomaly, archive, forecast)))
        contenders.append(Contender(tuned(XARRAY), "numpy", partial(anomaly_by_hand, folder, days, forecast)))
    check(contenders, [None], Tolerance(2e-3))
    race(contenders, [None], options.seconds)
    for contender in contenders:
        say(f"  {duration(contender.median):>10}  {contender.name}")
    job = f"climate, {options.years} years"
    return [*judge(job, contenders, TEN_TIMES), memory_row(job, memory.peak)]
