"""The work folder: GRIB files, the peers' copies and Isotach's store, each built when first needed."""

import shutil
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import xarray as xr

from bench import grib
from bench.common import Array, cached
from bench.peers import LZ4, Copy, Reader
from bench.weather import Forecast, Weather


class Workspace:
    def __init__(self, folder: Path, weather: Weather) -> None:
        self.weather = weather
        self.folder = folder.resolve() / weather.kind

    def grib(self, forecast: Forecast) -> Path:
        write = forecast.write or grib.write
        return cached(self.folder / "grib" / forecast.name, partial(write, self.weather, forecast))

    def copies(self, forecast: Forecast, copies: Sequence[Copy]) -> dict[Copy, Reader]:
        """Opens the peers' copies of a forecast's one variable."""

        @cache
        def cube() -> Array:
            return grib.read(forecast, forecast.variables[0], self.grib(forecast))

        def build(copy: Copy) -> Path:
            return cached(
                self.folder / "peers" / forecast.name / copy.folder, lambda folder: copy.write(cube(), folder)
            )

        return {copy: copy.open(build(copy)) for copy in copies}

    def dataset(self, forecast: Forecast, shape: str) -> xr.Dataset:
        """Opens a forecast in Zarr with "map" or "series" chunks. Without dask, whose tasks would only add time."""
        folder = self.folder / "peers" / forecast.name / f"xarray-{shape}"
        return xr.open_dataset(
            cached(folder, partial(self._write_dataset, forecast, shape)),
            engine="zarr",
            cache=False,
            consolidated=False,
        )

    def _write_dataset(self, forecast: Forecast, shape: str, folder: Path) -> None:
        first = "member" if forecast.members > 1 else "run"
        coords = {
            first: range(forecast.members) if first == "member" else forecast.run_times,
            "lead": forecast.leads,
            "lat": forecast.grid.lats,
            "lon": forecast.grid.lons,
        }
        cubes = {name: (list(coords), grib.read(forecast, name, self.grib(forecast))) for name in forecast.variables}
        dataset = xr.Dataset(cubes, coords)
        sizes = dict(dataset.sizes) | {"lead" if first == "member" else "run": 1}
        if shape == "series":
            dataset = dataset.transpose("lat", "lon", ...)
            sizes = dict(dataset.sizes) | {"lat": 8, "lon": 8}
        chunks = [sizes[dim] for dim in dataset[forecast.variables[0]].dims]
        encoding = {name: {"chunks": chunks, "compressors": [LZ4], "_FillValue": None} for name in forecast.variables}
        dataset.to_zarr(folder, encoding=encoding, consolidated=False)

    @property
    def store(self) -> Path:
        return self.folder / "isotach"

    def scratch(self) -> Path:
        """Returns an empty folder, in place of the last one."""
        folder = self.folder / "scratch"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder
