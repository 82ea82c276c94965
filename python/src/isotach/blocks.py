"""Loads the fields of a lazy array a few at a time, decoding each of its chunks once, whatever their shape."""

import itertools
import math
import os
import tempfile
from collections.abc import Hashable, Iterator, Mapping

import numpy as np
import xarray as xr

from isotach.errors import NoSpaceError

Block = dict[Hashable, slice]

MOST_VALUES = 16 << 20  # the most values held in memory at once, unless one chunk or one field has more
_MOST_FIELDS = 4096


def chunks_of(values: xr.Variable) -> dict[Hashable, int]:
    """Returns the size of the source's chunks along each dimension, or 1 where the source is not chunked."""
    given: Mapping[Hashable, int | tuple[int, ...]] = values.chunksizes
    if not given and not values._in_memory:
        given = values.encoding.get("preferred_chunks", {})
    return {dim: min(size, int(np.max(given.get(dim, 1)))) for dim, size in values.sizes.items()}


def fields_of(values: xr.Variable, plane: tuple[Hashable, ...]) -> Iterator[tuple[Block, slice, np.ndarray]]:
    """Yields (block, part, float32 values) for all fields of a variable whose grid dimensions are `plane`.

    `block` selects along the other dimensions. `part` says which of the block's fields, in row-major order, these are.
    """
    outer = {dim: size for dim, size in values.sizes.items() if dim not in plane}
    chunks, shape = chunks_of(values), {dim: values.sizes[dim] for dim in plane}
    at_once = min(_MOST_FIELDS, max(1, MOST_VALUES // math.prod(shape.values())))
    for block in _cover(outer, chunks, at_once):
        count = math.prod(part.stop - part.start for part in block.values())
        pieces = list(_cover(shape, chunks, MOST_VALUES // count)) if count > at_once else []
        if len(pieces) > 1:
            for some, fields in _through_a_file(values.isel(block), plane, pieces, count, at_once):
                yield block, some, fields
        else:
            yield block, slice(0, count), _load(values.isel(block), plane)


def _load(values: xr.Variable, plane: tuple[Hashable, ...]) -> np.ndarray:
    loaded = np.ascontiguousarray(values.compute().transpose(..., *plane).values, np.float32)
    return loaded.reshape(-1, *loaded.shape[-len(plane) :])


def _through_a_file(
    values: xr.Variable, plane: tuple[Hashable, ...], pieces: list[Block], count: int, at_once: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Reads a source that is chunked as time series, and yields whole maps.

    Each piece of the grid is written to a temporary file with all its fields, which are then read back a few at a time.
    """
    with tempfile.TemporaryFile(prefix="isotach-") as file:
        starts = []
        for piece in pieces:
            starts.append(file.tell())
            loaded = _load(values.isel(piece), plane)
            try:
                file.write(loaded.data)
                file.flush()
            except OSError as error:
                raise NoSpaceError(
                    f"turning series into maps takes {4 * values.size / 1e9:.2f} GB in {tempfile.gettempdir()} "
                    f"({error.strerror}): name another folder in TMPDIR"
                ) from error
        for first in range(0, count, at_once):
            fields = np.empty((min(at_once, count - first), *(values.sizes[dim] for dim in plane)), np.float32)
            for piece, start in zip(pieces, starts, strict=True):
                target = fields[:, *piece.values()]
                stored = os.pread(file.fileno(), target.nbytes, start + first * target[0].nbytes)
                target[...] = np.frombuffer(stored, np.float32).reshape(target.shape)
            yield slice(first, first + len(fields)), fields


def _cover(sizes: Mapping[Hashable, int], chunks: Mapping[Hashable, int], most: int) -> Iterator[Block]:
    """Covers an array with blocks of whole chunks, of at most so many elements, and longest in the last dimensions."""
    most = max(1, most // math.prod(chunks[dim] for dim in sizes))
    cuts: dict[Hashable, list[slice]] = {}
    for dim, size in reversed(list(sizes.items())):
        count = min(math.ceil(size / chunks[dim]), most)
        step, most = count * chunks[dim], most // count
        cuts = {dim: [slice(start, min(size, start + step)) for start in range(0, size, step)]} | cuts
    return (dict(zip(cuts, block, strict=True)) for block in itertools.product(*cuts.values()))
