"""The ways in which a peer can do each job, through its raw array interface and numpy. The quickest counts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.common import CORES, Array, on_all_cores
from bench.peers import Copy, Reader
from bench.weather import ENS, GLOBE, Grid

Ways = dict[str, Callable[[Any], Array]]
Reduction = Callable[[Array], Array]

MEMBERS, LEADS = slice(0, ENS.members), slice(0, len(ENS.leads))
ROWS, COLS = slice(0, GLOBE.rows), slice(0, GLOBE.cols)
# With all members, this many cells fit in a core's cache.
CELLS_IN_CACHE = 3072


def cut(whole: slice, size: int) -> list[slice]:
    return [slice(start, min(start + size, whole.stop)) for start in range(whole.start, whole.stop, size)]


def read_in_parts(read: Reader, index: tuple[int | slice, ...], parts: int) -> Array:
    """Reads on all cores, dividing the first axis that is a slice."""
    axis, whole = next((axis, key) for axis, key in enumerate(index) if isinstance(key, slice))
    values = np.empty([key.stop - key.start for key in index if isinstance(key, slice)], np.float32)

    def read_part(part: slice) -> None:
        values[part.start - whole.start : part.stop - whole.start] = read((*index[:axis], part, *index[axis + 1 :]))

    on_all_cores(read_part, cut(whole, -(-len(values) // parts)))
    return values


def one_map(_: Copy, read: Reader) -> Ways:
    return {
        "": lambda lead: read((0, lead, ROWS, COLS)),
        "threads": lambda lead: read_in_parts(read, (0, lead, ROWS, COLS), CORES),
    }


def members(_: Copy, read: Reader) -> Ways:
    return {
        "": lambda lead: read((MEMBERS, lead, ROWS, COLS)),
        "threads": lambda lead: read_in_parts(read, (MEMBERS, lead, ROWS, COLS), ENS.members),
    }


def region(copy: Copy, read: Reader) -> Ways:
    def way(reader: Reader, case: tuple[int, slice, slice]) -> Array:
        member, rows, cols = case
        if "series" in copy.uses:
            return reader((rows, cols, member, LEADS)).transpose(2, 0, 1)
        return reader((member, LEADS, rows, cols))

    return {"": partial(way, read), "threads": partial(way, partial(read_in_parts, read, parts=CORES))}


def interpolate(read: Reader, point: tuple[float, float], grid: Grid = GLOBE) -> Array:
    rows, cols, weights = grid.stencil(*point)
    corners = read((rows, cols, slice(None), slice(None)))
    values: Array = weights.dot(corners.reshape(4, -1))
    return values.reshape(corners.shape[2:])


def one_point(_: Copy, read: Reader) -> Ways:
    return {"": partial(interpolate, read)}


def sites(_: Copy, read: Reader) -> Ways:
    at = partial(interpolate, read)
    return {
        "": lambda points: np.array([at(point) for point in points]).transpose(1, 2, 0),
        "threads": lambda points: np.array(on_all_cores(at, points)).transpose(1, 2, 0),
    }


def mean_and_deviation(values: Array) -> Array:
    mean = values.sum(axis=0) / len(values)
    deviations = values - mean
    return np.array([mean, np.sqrt(np.einsum("mc,mc->c", deviations, deviations) / (len(values) - 1))])


def three_deciles(values: Array) -> Array:
    """Of 51 members, these quantiles are members. numpy's vectorised sort beats its partition and its quantile."""
    by_cell = np.ascontiguousarray(values.T)
    by_cell.sort(axis=1)
    return by_cell[:, (5, 25, 45)].T


def across_members(reduce: Reduction, outputs: int, copy: Copy, read: Reader) -> Ways:
    def reduce_into(result: Array, values: Array) -> None:
        cells = values.reshape(len(values), -1)
        parts = [reduce(cells[:, part]) for part in cut(slice(0, cells.shape[1]), CELLS_IN_CACHE)]
        result[:] = np.concatenate(parts, axis=1).reshape(result.shape)

    def after_reading(lead: int) -> Array:
        values = read_in_parts(read, (MEMBERS, lead, ROWS, COLS), ENS.members)
        result = np.empty((outputs, GLOBE.rows, GLOBE.cols), np.float32)
        on_all_cores(lambda rows: reduce_into(result[:, rows], values[:, rows]), cut(ROWS, 32))
        return result

    def chunk_by_chunk(lead: int) -> Array:
        result = np.empty((outputs, GLOBE.rows, GLOBE.cols), np.float32)
        boxes = [(rows, cols) for rows in cut(ROWS, copy.chunks[2]) for cols in cut(COLS, max(copy.chunks[3], 96))]
        on_all_cores(lambda box: reduce_into(result[:, *box], read((MEMBERS, lead, *box))), boxes)
        return result

    return {"threads": after_reading} | ({"chunk by chunk": chunk_by_chunk} if copy.chunks[2] else {})


def spread(copy: Copy, read: Reader) -> Ways:
    def running_sums(lead: int) -> Array:
        first = read((0, lead, ROWS, COLS))

        def add_up(some: slice) -> Array:
            sums = np.zeros((2, GLOBE.rows, GLOBE.cols), np.float32)
            for member in range(some.start, some.stop):
                values = read((member, lead, ROWS, COLS))
                for rows in cut(ROWS, 48):
                    offset = values[rows] - first[rows]
                    sums[0, rows] += offset
                    sums[1, rows] += np.square(offset, out=offset)
            return sums

        shares = cut(slice(1, ENS.members), -(-(ENS.members - 1) // CORES))
        total, squares = np.sum(on_all_cores(add_up, shares), axis=0)
        shift = total / ENS.members
        return np.array([first + shift, np.sqrt((squares - total * shift) / (ENS.members - 1))])

    return across_members(mean_and_deviation, 2, copy, read) | {"running sums": running_sums}


deciles = partial(across_members, three_deciles, 3)
