"""Writes maps as the bands of a GeoTIFF, one at a time."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from isotach import display, files, projections
from isotach.arrays import Axes, Column
from isotach.connection import Connection
from isotach.errors import InvalidError, TooLargeError, require

_MOST_BANDS = 65535  # TIFF counts them in 16 bits
_CELLS_AT_ONCE = 16 << 20
_CACHE_BYTES = 64 << 20  # GDAL would take a twentieth of the machine's memory
_STORAGE = {"interleave": "band", "tiled": True, "compress": "deflate", "zlevel": 1, "predictor": 3}


def write(path: Path, connection: Connection, ticket: bytes) -> None:
    """Writes a result of shape "array": all the maps of its first column, then those of the next."""
    rasterio = require("rasterio")
    schema, batches = connection.get(ticket)
    axes = Axes.of(schema).located(connection, ticket)
    if not axes.is_map:
        raise InvalidError("a GeoTIFF holds maps: for points and areas, use to_parquet or to_netcdf")
    *outer, down, across = axes.sizes
    counts = [math.prod(axes.sizes[dim] for dim in column.dims[:-2]) for column in axes.columns]
    if sum(counts) > _MOST_BANDS:
        raise TooLargeError(f"a GeoTIFF holds {_MOST_BANDS} bands, and these are {sum(counts)} maps: use to_zarr")
    crs, rows, columns = _georeference(axes)
    (top, dy), (left, dx) = _edge_and_step(rows), _edge_and_step(columns)
    shape = {"count": sum(counts), "height": len(rows), "width": len(columns), "dtype": "float32", "nodata": np.nan}
    place = {"crs": crs, "transform": rasterio.Affine(dx, 0, left, 0, dy, top)}
    rows_at_once = max(1, _CELLS_AT_ONCE // (len(columns) * len(axes.columns)))
    chunks = dict.fromkeys(outer, 1) | {down: rows_at_once, across: len(columns)}
    with (
        rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES),
        rasterio.open(path, "w", driver="GTiff", bigtiff="if_safer", **shape, **place, **_STORAGE) as file,
    ):
        file.update_tags(**axes.attrs)
        for region, block in files.blocks(axes, chunks, batches):
            at = {dim: region[dim].start for dim in outer}
            window = rasterio.windows.Window.from_slices(region[down], region[across])
            for i, column in enumerate(axes.columns):
                own = column.dims[:-2]
                if any(at[dim] for dim in outer if dim not in own):  # it is constant along those dimensions
                    continue
                index = np.ravel_multi_index([at[dim] for dim in own], [axes.sizes[dim] for dim in own]) if own else 0
                band = 1 + sum(counts[:i]) + int(index)
                file.write(block[i].reshape(-1, len(columns)), band, window)
                _describe(file, band, column, _labels(axes, column, at))


def _georeference(axes: Axes) -> tuple[str, np.ndarray, np.ndarray]:
    """Returns a coordinate system, and the centres of the rows and of the columns in it."""
    lats, lons = axes.coords["lat"].values, axes.coords["lon"].values
    if lats.ndim == 1:
        return "EPSG:4326", lats, lons
    projection = projections.recover(lats, lons)
    if projection is None or projection.is_rotated:
        raise InvalidError('grid: GeoTIFF has no projection for these cells: ask for grid="regular"', "grid")
    crs = require("pyproj").CRS.from_cf(projection.parameters | {"longitude_of_prime_meridian": 0})
    return crs.to_wkt(), projection.y, projection.x


def _edge_and_step(centres: np.ndarray) -> tuple[float, float]:
    if len(centres) < 2:
        raise InvalidError("box: a GeoTIFF needs two rows and two columns, to know the size of a cell", "box")
    even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
    if np.abs(even - centres).max() > abs(step) / 100:
        raise InvalidError("grid: a GeoTIFF's cells are evenly spaced, and these are not: give a step", "grid")
    return float(centres[0] - step / 2), float(step)


def _labels(axes: Axes, column: Column, at: dict[str, int]) -> dict[str, str]:
    """Returns the run, member, level and times of one of a column's maps."""
    foreign = {other.attrs.get("period_coordinate") for other in axes.columns} - {column.attrs.get("period_coordinate")}
    if "single_level" in column.attrs:
        foreign |= {"level", "level_to"}
    return {
        name: display.spell(coord.values[tuple(at[dim] for dim in coord.dims)])
        for name, coord in axes.coords.items()
        if name not in foreign and {*coord.dims} <= {*column.dims[:-2]}
    }


def _describe(file: Any, band: int, column: Column, labels: dict[str, str]) -> None:
    shown = [f"{name}={labels[name]}" for name in ("run", "member", "level", "lead", "valid_time") if labels.get(name)]
    file.set_band_description(band, " ".join([column.name, *shown]))
    file.set_band_unit(band, column.attrs.get("units", ""))
    file.update_tags(band, **{"variable": column.name} | column.attrs | labels)
