"""The survey's inputs, which nothing was tuned to, and what a user of xarray would run on each."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import xarray as xr
from scipy.spatial import KDTree

from bench.common import Array, say
from bench.peers import LZ4
from bench.race import EXACT, Tolerance
from bench.weather import FIRST_RUN, Weather, shifted
from bench.weather import Grid as Window

# Every grid covers this box, and this is a cell of all that are not projected.
WEST, SOUTH, EAST, NORTH = -105, 32, -90, 44
LAT, LON = 40, -100
OUTER = ("run", "member", "level", "lead")


def packed(kelvin: Array) -> Array:
    steps: Array = (kelvin * 64).round() / 64
    return steps


def masked(kelvin: Array) -> Array:
    first = kelvin.reshape(-1, *kelvin.shape[-2:])[0]
    is_land = np.sin(first) > 0.4
    is_land[(60 - LAT) * 4, (LON + 130) * 4] = False
    return np.where(is_land, np.nan, packed(kelvin))


def patchy(kelvin: Array) -> Array:
    rain: Array = np.maximum(np.sin(kelvin / 2) - 0.7, 0) * 40
    return rain.round(1)


@dataclass(frozen=True)
class Sample:
    name: str
    rows: int
    cols: int
    sizes: dict[str, int] = field(default_factory=lambda: {"lead": 48})
    texture: Callable[[Array], Array] = packed
    is_projected: bool = False

    @property
    def plane(self) -> tuple[str, str]:
        return ("y", "x") if self.is_projected else ("lat", "lon")

    def positions(self) -> dict[str, Any]:
        if not self.is_projected:
            north, west = (60, -130) if self.rows > 200 else (NORTH + 1, WEST - 1)
            window = Window(north, west, self.rows, self.cols)
            return {"lat": window.lats, "lon": window.lons}
        # A cone, as for a regional model.
        x, y = np.meshgrid(np.linspace(-24, 24, self.cols), np.linspace(58, 86, self.rows))
        return {"lat": (self.plane, 110 - np.hypot(x, y)), "lon": (self.plane, np.degrees(np.arctan2(x, y)) * 1.5 - 97)}

    def make(self, weather: Weather) -> xr.DataArray:
        sizes = {name: self.sizes.get(name, 1) for name in OUTER if name in self.sizes or name == "run"}
        window = Window(90, -180, self.rows, self.cols)
        fields = [shifted(weather.field, window, i).astype(np.float32) for i in range(np.prod([*sizes.values()]))]
        values = self.texture(np.reshape(fields, (*sizes.values(), self.rows, self.cols)))
        hour = np.timedelta64(3600, "s")
        first = {"run": np.datetime64(FIRST_RUN, "s"), "member": 0, "level": 1, "lead": 0 * hour}
        step = {"run": 6 * hour, "member": 1, "level": 1, "lead": hour}
        coords = {name: first[name] + step[name] * np.arange(size) for name, size in sizes.items()}  # type: ignore[operator]
        attrs = {"level_type": "hybrid"} if "level" in sizes else {}
        return xr.DataArray(values, coords | self.positions(), (*sizes, *self.plane), "t", attrs)


SAMPLES = (
    Sample("small", 57, 69, {"lead": 4}),
    Sample("projected", 530, 900, {"lead": 24}, is_projected=True),
    Sample("masked", 401, 601, texture=masked),
    Sample("patchy", 401, 601, texture=patchy),
    Sample("floats", 401, 601, texture=np.sqrt),
    Sample("levels", 161, 241, {"level": 137, "lead": 3}),
    Sample("runs", 57, 69, {"run": 1000, "lead": 4}),
    Sample("members", 101, 141, {"member": 100, "lead": 12}),
)


def chosen(names: Collection[str]) -> Iterator[Sample]:
    for sample in SAMPLES:
        if sample.name in names:
            say(f"  {sample.name}")
            yield sample


POINTS = np.random.default_rng(0).uniform((SOUTH, WEST), (NORTH, EAST), (300, 2))
AREAS = [shapely.Point(lon, lat).buffer(0.8) for lat, lon in np.clip(POINTS, (33, -104), (43, -91))]
NEW_GRID = {"lat": np.linspace(NORTH, SOUTH, 301), "lon": np.linspace(WEST, EAST, 401)}


def write_zarr(data: xr.DataArray, folder: Path, shape: str) -> None:
    *outer, rows, cols = data.shape
    fields = max(1, 200_000 // (rows * cols))
    chunks = [*outer, 16, 16] if shape == "series" else [min(outer[0], fields), *[1] * (len(outer) - 1), rows, cols]
    if shape == "map" and outer[0] == 1:
        chunks[1] = min(outer[1], fields)
    data.to_zarr(folder, encoding={"t": {"chunks": chunks, "compressors": [LZ4]}}, consolidated=False)


def on_sphere(lats: Array, lons: Array) -> Array:
    lats, lons = np.radians(lats), np.radians(lons)
    return np.stack([np.cos(lats) * np.cos(lons), np.cos(lats) * np.sin(lons), np.sin(lats)], -1).reshape(-1, 3)


class Peer:
    """xarray on one Zarr copy. Like a gateway, it keeps what it has found out about the geometry."""

    def __init__(self, folder: Path) -> None:
        self.data = xr.open_dataset(folder, engine="zarr", cache=False, consolidated=False, decode_timedelta=True).t
        self.plane = self.data.dims[-2:]
        self.lats, self.lons = (axis.to_numpy() for axis in xr.broadcast(self.data.lat, self.data.lon))

    def cells(self, numbers: Array) -> dict[Any, Any]:
        indexes = np.unravel_index(numbers, self.lats.shape)
        return {dim: xr.Variable("point", index) for dim, index in zip(self.plane, indexes, strict=True)}

    def nearest(self, lats: Array, lons: Array) -> dict[Any, Any]:
        if self.data.lat.ndim == 2:
            return self.cells(KDTree(on_sphere(self.lats, self.lons)).query(on_sphere(lats, lons))[1])
        rows, cols = (self.data.indexes[dim].get_indexer(at, "nearest") for dim, at in (("lat", lats), ("lon", lons)))
        return self.cells(rows * self.lats.shape[1] + cols)

    @cached_property
    def site(self) -> dict[Any, int]:
        distances = np.hypot(self.lats - LAT, (self.lons - LON) * np.cos(np.radians(LAT)))
        return dict(zip(self.plane, map(int, np.unravel_index(distances.argmin(), distances.shape)), strict=True))

    @cached_property
    def sites(self) -> dict[Any, Any]:
        return self.nearest(*POINTS.T)

    @cached_property
    def new_cells(self) -> dict[Any, Any]:
        return self.nearest(*(axis.ravel() for axis in np.meshgrid(*NEW_GRID.values(), indexing="ij")))

    @cached_property
    def inside(self) -> list[Array]:
        """The cells whose centres are in each area, which is far less work than the share of each cell."""
        lats, lons = self.lats.ravel(), self.lons.ravel()
        near = np.flatnonzero((lats >= SOUTH) & (lats <= NORTH) & (lons >= WEST) & (lons <= EAST))
        lats, lons = lats[near], lons[near]
        return [near[shapely.contains_xy(area, lons, lats)] for area in AREAS]

    def one_map(self) -> xr.DataArray:
        first: xr.DataArray = self.data.isel(dict.fromkeys(self.data.dims[:-2], 0))
        return first

    def at(self, cells: dict[Any, Any], data: xr.DataArray) -> xr.DataArray:
        """Loads the box round the cells first, which is many times quicker than picking them from Zarr."""
        box = {dim: slice(int(index.min()), int(index.max()) + 1) for dim, index in cells.items()}
        return data.isel(box).load().isel({dim: index - box[dim].start for dim, index in cells.items()})

    def area_means(self) -> xr.DataArray:
        cells = self.at(self.cells(np.concatenate(self.inside)), self.data).to_numpy()
        starts, is_there = np.cumsum([0, *map(len, self.inside[:-1])]), ~np.isnan(cells)
        with np.errstate(invalid="ignore"):
            sums, counts = np.add.reduceat(np.nan_to_num(cells), starts, -1), np.add.reduceat(is_there, starts, -1)
            return xr.DataArray(sums / counts)


@dataclass(frozen=True)
class Feature:
    name: str
    request: dict[str, Any]
    peer: Callable[[Peer], xr.DataArray]
    tolerance: Tolerance = EXACT
    # The condition that asks the same in SQL. A feature that has one goes through every interface.
    where: str = ""


def features(sample: Sample) -> Iterator[Feature]:
    firsts: dict[str, Any] = {"run": FIRST_RUN.isoformat(), "member": 0, "level": 1, "lead": 0}
    first = {name: value for name, value in firsts.items() if name in sample.sizes or name == "run"}
    where = " AND ".join(f"{name.replace('lead', 'lead_hours')} = {value!r}" for name, value in first.items())
    nearest = {"run": "all", "interpolation": "nearest"}
    # Where the peer takes a short cut, some values differ.
    roughly = Tolerance(each=np.inf, mean=0.5)

    yield Feature("map", first, Peer.one_map, where=where)
    where = "" if sample.is_projected else f"lat = {LAT} AND lon = {LON}"
    yield Feature("point", nearest | {"points": [(LAT, LON)]}, lambda peer: peer.data.isel(peer.site), where=where)
    yield Feature("everything", {"run": "all"}, lambda peer: peer.data)
    yield Feature("sites", nearest | {"points": POINTS}, lambda peer: peer.at(peer.sites, peer.data), roughly)
    yield Feature("areas", {"run": "all", "areas": AREAS}, Peer.area_means, roughly)
    regrid = nearest | first | {"grid": NEW_GRID}
    yield Feature("regrid", regrid, lambda peer: peer.at(peer.new_cells, peer.one_map()), roughly)
    if "member" in sample.sizes:
        mean = {"ensemble": "mean"}
        yield Feature("mean", mean, lambda peer: peer.data.mean("member", skipna=False), Tolerance(1e-3))
    else:
        greatest = {"run": "all", "over": f"{sample.sizes['lead'] - 1}h:max", "lead": sample.sizes["lead"] - 1}
        yield Feature("maximum", greatest, lambda peer: peer.data.isel(lead=slice(1, None)).max("lead", skipna=False))
