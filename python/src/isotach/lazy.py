"""An array that turns xarray's indexing into requests."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from isotach import arrays
from isotach.connection import Connection
from isotach.errors import NotFoundError
from isotach.request import encode

# A label is a member, a time or lead in seconds, or the surfaces of a level.
Label = tuple[float, ...]

_REQUEST_KEYS = {"run": "run", "member": "member", "level": "level", "lead": "lead", "valid_time": "time"}
_LEAST_GAP = 32  # cells; the server decodes blocks of this size anyway
_MOST_STRETCHES = 8


def labels_of(axes: arrays.Axes, dim: str) -> list[Label]:
    values = axes.coords[dim].values
    if values.dtype.kind in "Mm":
        values = values.astype(f"{values.dtype.kind}8[s]").astype(np.int64)
    if dim == "level" and "level_to" in axes.coords:
        layers = zip(values.tolist(), axes.coords["level_to"].values.tolist(), strict=True)
        return [(top,) if math.isnan(bottom) else (top, bottom) for top, bottom in layers]
    return [(value,) for value in values.tolist()]


def _spell(dim: str, label: Label) -> Any:
    if dim in ("run", "valid_time"):
        return np.datetime64(int(label[0]), "s")
    if dim == "lead":
        return f"{label[0]}s"
    return label[0] if len(label) == 1 else f"{label[0]}-{label[1]}"


@dataclass(frozen=True)
class Axis:
    """A dimension other than those of the grid."""

    dim: str  # as the server calls it
    labels: list[Label]  # of all the variables that share it
    held: frozenset[Label]  # those that this variable has


class LazyArray(BackendArray):
    """One column of a request that is pinned to a snapshot."""

    def __init__(
        self,
        connection: Connection,
        request: dict[str, Any],
        column: int,
        axes: list[Axis],
        plane: tuple[int, int],
    ) -> None:
        self._connection, self._request, self._column, self._axes = connection, request, column, axes
        self.shape = (*(len(axis.labels) for axis in axes), *plane)
        self.dtype = np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._index)

    def _index(self, key: tuple[int | slice | np.ndarray, ...]) -> np.ndarray:
        asked = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        distinct = [np.unique(positions) for positions in asked]
        values = self._read(distinct)
        for axis, (positions, fetched) in enumerate(zip(asked, distinct, strict=True)):
            if not np.array_equal(np.ravel(positions), fetched):
                values = values.take(np.searchsorted(fetched, positions), axis)
        return values.reshape([len(positions) for positions in asked if np.ndim(positions)])

    def _read(self, positions: list[np.ndarray]) -> np.ndarray:
        """Reads the product of ascending positions."""
        *outer, rows, columns = positions
        shape = tuple(map(len, positions))
        wanted = [[axis.labels[i] for i in chosen] for axis, chosen in zip(self._axes, outer, strict=True)]
        held = [
            [label for label in labels if label in axis.held] for axis, labels in zip(self._axes, wanted, strict=True)
        ]
        if 0 in shape or not all(held):
            return np.full(shape, np.nan, np.float32)
        result = None
        for down, across, stride in _windows(rows, columns):
            answer = self._fetch(held, rows[down], columns[across], stride)
            if answer is None:
                break
            labels, values = answer
            if labels == wanted and values.shape == shape:
                return values
            if result is None:
                result = np.full(shape, np.nan, np.float32)
            matches = [_match(have, want) for have, want in zip(labels, wanted, strict=True)]
            source, target = np.ix_(*(m[0] for m in matches)), np.ix_(*(m[1] for m in matches))
            result[..., down, across][target] = values[source]
        return np.full(shape, np.nan, np.float32) if result is None else result

    def _fetch(
        self, labels: list[list[Label]], rows: np.ndarray, columns: np.ndarray, stride: int
    ) -> tuple[list[list[Label]], np.ndarray] | None:
        """Returns the labels that the server has, and their values at these cells; None if it has none."""
        request = self._request | {"shape": "array", "stride": stride}
        if (len(rows), len(columns)) != self.shape[-2:]:
            request["window"] = rows[0], columns[0], rows[-1], columns[-1]
        lists = {
            _REQUEST_KEYS[axis.dim]: [_spell(axis.dim, label) for label in chosen]
            for axis, chosen in zip(self._axes, labels, strict=True)
        }
        # A label may exist only in runs other than those asked for. The server refuses that in a list, so try a range
        # next. It also refuses a piece in which the period cannot be computed at all, such as lead 0 of a running
        # total. Such a piece is all NaN.
        for selection in (lists, {key: slice(values[0], values[-1]) for key, values in lists.items()}):
            try:
                schema, values = arrays.fetch(self._connection, encode(request | selection))
                break
            except NotFoundError as error:
                if error.key not in (*_REQUEST_KEYS.values(), "variables", "period"):
                    raise
        else:
            return None
        axes = arrays.Axes.of(schema)
        values = axes.pick(self._column, values)
        for axis, cells in ((-2, rows), (-1, columns)):
            if values.shape[axis] != len(cells):
                values = values.take((cells - cells[0]) // stride, axis)
        return [labels_of(axes, axis.dim) for axis in self._axes], values


def _match(have: list[Label], want: list[Label]) -> tuple[list[int], list[int]]:
    """Returns the positions, in both lists, of the labels that they share."""
    position = {label: i for i, label in enumerate(have)}
    shared = [i for i, label in enumerate(want) if label in position]
    return [position[want[i]] for i in shared], shared


def _windows(rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[slice, slice, int]]:
    """Groups rows and columns into a few windows, each with a stride, that hold little else."""
    steps = np.unique(np.concatenate([np.diff(rows), np.diff(columns)]))
    stretches = ([slice(None)], [slice(None)]) if len(steps) <= 1 else (_stretches(rows), _stretches(columns))
    for down, across in itertools.product(*stretches):
        yield down, across, int(np.gcd.reduce([0, *np.diff(rows[down]), *np.diff(columns[across])])) or 1


def _stretches(cells: np.ndarray) -> list[slice]:
    gaps = np.diff(cells)
    widest = np.argsort(-gaps)[: _MOST_STRETCHES - 1]
    cuts = [0, *sorted(int(i) + 1 for i in widest if gaps[i] > _LEAST_GAP), len(cells)]
    return [slice(start, stop) for start, stop in itertools.pairwise(cuts)]
