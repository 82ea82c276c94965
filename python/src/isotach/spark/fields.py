"""Turns rows into fields: sorts them by the field that they belong to, and lays them on a grid."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from isotach.errors import InvalidError, TooLargeError
from isotach.spark.columns import Columns, Key

_MOST_CELLS = 1 << 27  # the server's limit
# Rows are sorted in lots of this size, so that shuffled ones do not fall into tiny groups.
_LOT_ROWS = 1 << 19


@dataclass(frozen=True)
class Rows:
    """Rows that share a key."""

    lat: np.ndarray
    lon: np.ndarray
    values: np.ndarray  # variables by rows

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        lat, lon, values = zip(*((part.lat, part.lon, part.values) for part in parts), strict=True)
        return cls(np.concatenate(lat), np.concatenate(lon), np.concatenate(values, axis=1))

    def __len__(self) -> int:
        return len(self.lat)

    def take(self, indexes: np.ndarray) -> "Rows":
        return Rows(self.lat[indexes], self.lon[indexes], self.values[:, indexes])


class Fragment:
    """Rows that are only part of a field, compressed for their way to the driver."""

    def __init__(self, rows: Rows) -> None:
        self.lats, self.lons = np.unique(rows.lat), np.unique(rows.lon)
        plain = pickle.dumps(rows)
        self._size, self._packed = len(plain), pa.compress(plain, "zstd", asbytes=True)

    def rows(self) -> Rows:
        rows: Rows = pickle.loads(pa.decompress(self._packed, self._size, "zstd", asbytes=True))
        return rows


class Grid:
    """Every one of some latitudes by every one of some longitudes."""

    def __init__(self, lats: npt.ArrayLike, lons: npt.ArrayLike) -> None:
        self._lats, self._lons = np.unique(np.asarray(lats, float)), np.unique(np.asarray(lons, float))
        self.cells = len(self._lats) * len(self._lons)
        if self.cells > _MOST_CELLS:
            raise TooLargeError(
                f"{len(self._lats)} latitudes by {len(self._lons)} longitudes are more than the {_MOST_CELLS} cells "
                "that a field may have: are the rows scattered points, not a grid?"
            )
        # A region across the seam of its longitudes starts after the gap in them.
        gaps = np.diff(self._lons)
        is_split = len(gaps) > 1 and 0 < 360 - gaps.sum() < gaps.max() / 1.5
        self._west = int(gaps.argmax()) + 1 if is_split else 0

    def coordinates(self) -> dict[str, np.ndarray]:
        lons = np.concatenate([self._lons[self._west :], (self._lons[: self._west] + 360).round(10)])
        return {"lat": self._lats[::-1], "lon": lons}

    def lay(self, rows: Rows) -> np.ndarray:
        """Returns variables by cells, with NaN where there is no row."""
        row = len(self._lats) - 1 - _positions(self._lats, rows.lat, "lat")
        column = (_positions(self._lons, rows.lon, "lon") - self._west) % len(self._lons)
        cells = row * len(self._lons) + column
        if (counts := np.bincount(cells)).max() > 1:
            twice = np.argmax(cells == counts.argmax())
            raise InvalidError(
                f"one field has several rows at lat {rows.lat[twice]:g}, lon {rows.lon[twice]:g}: "
                "keep the columns that tell them apart, such as member and level, or aggregate them"
            )
        planes = np.full((len(rows.values), self.cells), np.nan, np.float32)
        planes[:, cells] = rows.values
        return planes


def _positions(axis: np.ndarray, labels: np.ndarray, name: str) -> np.ndarray:
    positions = np.searchsorted(axis, labels).clip(max=len(axis) - 1)
    if (strays := labels[axis[positions] != labels]).size:
        raise InvalidError(
            f"{name} {strays[0]:g} is not on the grid of the other fields; isotach.spark.write finds one that has all"
        )
    return positions


def by_key(batches: Iterable[pa.RecordBatch], columns: Columns) -> Iterator[tuple[Key, Rows]]:
    """Yields the rows of each key, in one part or several. Keys that come in one stretch are yielded in one stretch."""
    for table in _lots(batches):
        keys = np.reshape([_numbers(table[name]) for name in columns.keys], (len(columns.keys), len(table))).T
        lat, lon = _numbers(table["lat"]), _numbers(table["lon"])
        if not (np.isfinite(lat).all() and np.isfinite(lon).all()):
            raise InvalidError("lat or lon is null in some rows")
        if np.isinf(keys).any():
            raise InvalidError(f"one of {', '.join(columns.keys)} is infinite in some rows")
        values = [table[variable.name].cast(pa.float32(), safe=False).to_numpy() for variable in columns.variables]
        rows = Rows(lat, lon, np.stack(values))
        keys[np.isnan(keys)] = np.inf  # which equals itself
        order = np.lexsort(keys.T) if columns.keys else np.arange(len(table))
        starts = np.flatnonzero((keys[order[1:]] != keys[order[:-1]]).any(axis=1)) + 1
        for indexes in sorted(np.split(order, starts), key=lambda group: group[0]):
            yield tuple(None if value == np.inf else value for value in keys[indexes[0]].tolist()), rows.take(indexes)


def _lots(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    lot, rows = [], 0
    for batch in batches:
        lot.append(batch)
        rows += batch.num_rows
        if rows >= _LOT_ROWS:
            yield pa.Table.from_batches(lot)
            lot, rows = [], 0
    if rows:
        yield pa.Table.from_batches(lot)


def _numbers(column: pa.ChunkedArray) -> np.ndarray:
    """Returns float64: times as seconds, null as NaN, and a float or decimal as it prints."""
    per_unit = 1
    if pa.types.is_temporal(column.type):
        column, per_unit = column.cast(pa.timestamp("us")).cast(pa.int64()), 10**6
    elif pa.types.is_float32(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.string())
    numbers: np.ndarray = column.cast(pa.float64(), safe=False).to_numpy() / per_unit
    return numbers
