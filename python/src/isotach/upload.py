"""Cuts xarray data into the messages of a DoPut, loading a part of it at a time."""

import base64
import itertools
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr

from isotach import conventions
from isotach.connection import Connection
from isotach.errors import InvalidError
from isotach.request import encode
from isotach.timing import Clock, Timing

SCHEMA = pa.schema([("values", pa.float32())])

_PART_VALUES = 16 << 20
_PART_FIELDS = 4096
_ANNOUNCED_FIELDS = 128
_BATCH_VALUES = 256 << 10
_POSITIONS_AT_ONCE = 1 << 18
_ATTRIBUTES = ("title", "institution", "source", "comment", "references", "license")


class Upload:
    """Data whose coordinates have been checked, and whose values have not been touched."""

    def __init__(self, data: xr.Dataset | xr.DataArray, periods: Mapping[str, Any], connection: Connection) -> None:
        dataset = _decoded(data)
        names = _names_of_fields(dataset)
        if not isinstance(periods, Mapping) or not periods.keys() <= set(names):
            raise InvalidError(f"period: give a dict of spans by variable; the variables are {names}", "period")
        if not names:
            raise InvalidError("the data holds no variables")
        arrays = [dataset[name] for name in names]
        clocks = [Clock(_not_empty(array), dataset) for array in arrays]
        self._variables: list[_Variable] = []
        for array, clock, described in zip(arrays, clocks, _describe(connection, dataset, arrays, clocks), strict=True):
            timing = clock.timing(described["variable"]["statistic"] or "instant", periods.get(str(array.name)))
            self._variables.append(_Variable(array, described, timing))
        timed = [variable.timing for variable in self._variables if not variable.timing.is_timeless]
        lacks_leads = bool(timed) and all(timing.lead is None for timing in timed)
        self.is_analysis = dataset.attrs.get("analysis") == "true" or lacks_leads
        self.attributes = {key: str(dataset.attrs[key]) for key in _ATTRIBUTES if key in dataset.attrs}

    def messages(self) -> Iterator[bytes | pa.RecordBatch]:
        announced: dict[str, np.ndarray] = {}
        for variable in self._variables:
            grid = variable.grid
            if not announced or not all(np.array_equal(announced[name], grid[name], equal_nan=True) for name in grid):
                yield from _announce(announced := grid)
            yield from variable.messages()
        yield b'{"end":true}'


def _names_of_fields(dataset: xr.Dataset) -> list[Hashable]:
    """Leaves out cell bounds, map projections and periods, which describe the other variables."""
    helpers = {
        word.removesuffix(":")
        for variable in dataset.variables.values()
        for attribute in ("bounds", "climatology", "grid_mapping", "period_coordinate")
        for word in str(conventions.named_by(variable, attribute) or "").split()
    }
    return [name for name in dataset.data_vars if name not in helpers]


def _not_empty(array: xr.DataArray) -> xr.DataArray:
    if array.size == 0:
        raise InvalidError(f"{array.name} is empty: its sizes are {dict(array.sizes)}")
    return array


def _describe(
    connection: Connection, dataset: xr.Dataset, arrays: list[xr.DataArray], clocks: list[Clock]
) -> list[dict[str, Any]]:
    """Has the gateway read the attributes, so that they mean what they mean in a file that is ingested."""
    variables = [
        {"name": str(array.name), "attributes": conventions.as_texts(array.attrs), "times": clock.names}
        for array, clock in zip(arrays, clocks, strict=True)
    ]
    command = {"variables": variables, "attributes": conventions.as_texts(dataset.attrs)}
    described: list[dict[str, Any]] = connection.act("describe", encode(command))
    return described


def _announce(grid: dict[str, np.ndarray]) -> Iterator[bytes]:
    if grid["lat"].ndim == 1:
        yield encode({"grid": grid})
        return
    pairs = np.stack([grid["lat"], grid["lon"]], axis=-1).astype("<f8", copy=False).reshape(-1, 2)
    for start in range(0, len(pairs), _POSITIONS_AT_ONCE):
        yield b'{"positions":"%s"}' % base64.b64encode(pairs[start : start + _POSITIONS_AT_ONCE].tobytes())
    yield encode({"grid": dict(zip(("rows", "cols"), grid["lat"].shape, strict=True))})


def _decoded(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    if isinstance(data, xr.DataArray):
        if data.name is None:
            raise InvalidError("the DataArray has no name to store it under: give it one with .rename('t2m')")
        data = data.to_dataset()
    if not isinstance(data, xr.Dataset):
        raise InvalidError(f"write takes an xarray.Dataset or DataArray, not a {type(data).__name__}")
    for variable in data.variables.values():
        packed = variable.attrs.keys() & {"scale_factor", "add_offset", "_FillValue", "missing_value"}
        if packed or " since " in str(variable.attrs.get("units")):
            return xr.decode_cf(data, decode_timedelta=False)
    return data


class _Variable:
    def __init__(self, array: xr.DataArray, described: dict[str, Any], timing: Timing) -> None:
        self._values = array.variable
        self.grid, self._orientation = conventions.grid_of(array)
        if array.dtype.kind not in "fiub":
            raise InvalidError(f"{array.name} holds {array.dtype}, and only numbers can be stored")
        self._sizes = {dim: size for dim, size in array.sizes.items() if dim not in self._orientation}

        self.timing = timing
        vertical, surfaces = conventions.levels_of(array)
        self._variable = described["variable"] | vertical | {"statistic": timing.statistic}
        if timing.is_timeless:
            self._variable["static"] = True
        is_warped = self.grid["lat"].ndim == 2
        if array.attrs.get("winds") == "grid" and not is_warped:
            raise InvalidError(
                f"{array.name} follows the grid that it was regridded from: read it without winds='grid'"
            )
        self._flags = {"along_grid": True} if described["along_grid"] and is_warped else {}
        keys = timing.keys() | surfaces
        if (members := conventions.members_of(array)) is not None:
            keys["member"] = members

        labelled = {dim for key in keys.values() for dim in key.dims}
        if unknown := [dim for dim, size in self._sizes.items() if size > 1 and dim not in labelled]:
            raise InvalidError(
                f"{array.name} has the dimension {unknown[0]}, which says nothing of its fields: select one value "
                "along it, or make it one of run, member, level, lead and valid_time, with coordinates"
            )
        if labelled - self._sizes.keys():
            raise InvalidError(f"the times, members or levels of {array.name} vary from cell to cell")
        self._keys = {name: key.set_dims(self._sizes) for name, key in keys.items()}  # type: ignore[no-untyped-call]

    def messages(self) -> Iterator[bytes | pa.RecordBatch]:
        cells = math.prod(self._values.sizes[dim] for dim in self._orientation)
        for part in _parts(self._sizes, min(_PART_FIELDS, max(1, _PART_VALUES // cells))):
            loaded = self._values.isel(part).compute().transpose(*self._sizes, *self._orientation)
            values = np.ascontiguousarray(loaded.isel(self._orientation).values, np.float32).reshape(-1, cells)
            keys = {name: key.isel(part).values.ravel() for name, key in self._keys.items()}
            # A result pads its gaps with NaN, under labels that may be missing too.
            gaps = np.isnan([keys[name] for name in keys if name != "to"]).any(axis=0)
            if gaps.any():
                if not np.isnan(values[gaps]).all():
                    raise InvalidError(f"{self._variable['name']} has values whose time, level or period is missing")
                values, keys = values[~gaps], {name: key[~gaps] for name, key in keys.items()}
            rows = zip(*(key.tolist() for key in keys.values()), strict=True)
            # A few at a time, so that the gateway is at work while the next are described.
            for first in range(0, len(values), _ANNOUNCED_FIELDS):
                some = itertools.islice(rows, _ANNOUNCED_FIELDS)
                yield encode({"fields": [self._header(dict(zip(keys, row, strict=True))) for row in some]})
                yield from _batches(values[first : first + _ANNOUNCED_FIELDS])

    def _header(self, key: dict[str, float]) -> dict[str, Any]:
        header: dict[str, Any] = {name: int(key[name]) for name in ("run", "lead", "period", "member") if name in key}
        if "value" in key:
            header["level"] = {"value": key["value"]}
            if not math.isnan(key.get("to", math.nan)):
                header["level"] |= {"to": key["to"], "layer": True}
        return header | self._flags | {"variable": self._variable}


def _batches(values: np.ndarray) -> Iterator[pa.RecordBatch]:
    column = pa.Array.from_buffers(pa.float32(), values.size, [None, pa.py_buffer(values)])
    for start in range(0, values.size, _BATCH_VALUES):
        yield pa.RecordBatch.from_arrays([column.slice(start, _BATCH_VALUES)], schema=SCHEMA)


def _parts(sizes: Mapping[Hashable, int], most: int) -> Iterator[dict[Hashable, slice]]:
    """Covers an array with blocks of at most so many elements, as long as can be along its last dimensions."""
    cuts: dict[Hashable, list[slice]] = {}
    for dim, size in reversed(list(sizes.items())):
        step = min(size, most)
        cuts = {dim: [slice(start, start + step) for start in range(0, size, step)]} | cuts
        most //= step
    return (dict(zip(cuts, part, strict=True)) for part in itertools.product(*cuts.values()))
