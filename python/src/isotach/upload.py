"""Cuts xarray data into the messages of a DoPut, loading a part of it at a time."""

import base64
import copy
import functools
import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr

from isotach import blocks, conventions
from isotach.choice import Choice, as_slice
from isotach.connection import Connection
from isotach.errors import InvalidError, NotFoundError
from isotach.request import encode
from isotach.timing import Clock, Timing

SCHEMA = pa.schema([("values", pa.float32())])

_ANNOUNCED_FIELDS = 128
_BATCH_VALUES = 256 << 10
_POSITIONS_AT_ONCE = 1 << 18
_EVERYTHING = Choice()
_ATTRIBUTES = ("title", "institution", "source", "comment", "references", "license")


class Upload:
    """Data whose coordinates have been checked, and whose values have not been touched."""

    def __init__(
        self,
        data: xr.Dataset | xr.DataArray,
        periods: Mapping[str, Any],
        connection: Connection,
        choice: Choice = _EVERYTHING,
        unsaid_period: Any = None,
    ) -> None:
        dataset = _decoded(data)
        names = choice.of_variables(_names_of_fields(dataset))
        if not isinstance(periods, Mapping) or not periods.keys() <= set(names):
            raise InvalidError(f"period: give a dict of spans by variable; the variables are {names}", "period")
        if not names:
            raise InvalidError("the data holds no variables")
        arrays = [choice.of_cells(dataset[name]) for name in names]
        clocks = [Clock(_not_empty(array), dataset) for array in arrays]
        self._variables: list[_Variable] = []
        for array, clock, described in zip(arrays, clocks, _describe(connection, dataset, arrays, clocks), strict=True):
            statistic = described["variable"]["statistic"] or "instant"
            timing = clock.timing(statistic, periods.get(str(array.name)), unsaid_period)
            self._variables.append(_Variable(array, described, timing, choice.missing))
        self._variables = _chosen(self._variables, choice)
        timed = [variable.timing for variable in self._variables if not variable.timing.is_timeless]
        lacks_leads = bool(timed) and all(timing.lead is None for timing in timed)
        self.is_analysis = dataset.attrs.get("analysis") == "true" or lacks_leads
        self.attributes = {key: str(dataset.attrs[key]) for key in _ATTRIBUTES if key in dataset.attrs}

    def count(self) -> int:
        """Returns the number of fields."""
        return sum(variable.count() for variable in self._variables)

    def size(self) -> int:
        """Returns the number of values."""
        return sum(variable.count() * variable.cells for variable in self._variables)

    def _timed(self) -> list["_Variable"]:
        return [variable for variable in self._variables if not variable.timing.is_timeless]

    def runs(self) -> np.ndarray:
        """Returns the runs in ascending order, in seconds."""
        runs = np.unique(np.concatenate([[], *(variable.keys["run"].values.ravel() for variable in self._timed())]))
        known: np.ndarray = runs[~np.isnan(runs)]
        return known

    def runs_per_chunk(self) -> int:
        return max((variable.runs_per_chunk() for variable in self._timed()), default=1)

    def of_runs(self, runs: np.ndarray, *, with_timeless: bool) -> "Upload":
        part = copy.copy(self)
        timed = [v.where(v.keys["run"].copy(data=np.isin(v.keys["run"].values, runs))) for v in self._timed()]
        timeless = [variable for variable in self._variables if variable.timing.is_timeless and with_timeless]
        part._variables = [variable for variable in (*timed, *timeless) if variable]
        return part

    def identities(self, analysis: bool) -> set[tuple[Any, ...]]:
        """Returns the variable, run, lead, member and level under which each field with a time will be stored."""
        return {identity for variable in self._timed() for identity in variable.identities(analysis)}

    def messages(self, progress: Callable[[int], object] = lambda _: None) -> Iterator[bytes | pa.RecordBatch]:
        """`progress` is called with the number of fields that have been sent."""
        announced: dict[str, np.ndarray] = {}
        sent = 0
        for variable in self._variables:
            grid = variable.grid
            if not announced or not all(np.array_equal(announced[name], grid[name], equal_nan=True) for name in grid):
                yield from _announce(announced := grid)
            for headers, values in variable.fields():
                yield encode({"fields": headers})
                yield from _batches(values)
                progress(sent := sent + len(headers))
        yield b'{"end":true}'


def _chosen(variables: list["_Variable"], choice: Choice) -> list["_Variable"]:
    """Keeps the levels, members and leads that are chosen. A choice that matches nothing is refused."""
    wanted = [choice.of_fields(variable.keys, variable.is_static) for variable in variables]
    for flag, key, unit in (("levels", "value", 1), ("members", "member", 1), ("leads", "lead", 3600)):
        if getattr(choice, flag) and not any(flag in own and own[flag].any() for own in wanted):
            held = sorted({value for v in variables if key in v.keys for value in v.keys[key].values.ravel().tolist()})
            listed = ", ".join(f"{value / unit:g}" for value in held[:60]) + ", ..." * (len(held) > 60)
            raise NotFoundError(f"{flag}: none of them is in the data, which has {listed or 'no ' + flag}", flag)
    kept = [
        variable.where(functools.reduce(operator.and_, own.values())) if own else variable
        for variable, own in zip(variables, wanted, strict=True)
    ]
    if not any(kept):
        raise NotFoundError("no field is of all the chosen levels, members and leads")
    return [variable for variable in kept if variable]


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
    def __init__(
        self, array: xr.DataArray, described: dict[str, Any], timing: Timing, missing: Sequence[float]
    ) -> None:
        self._values, self._missing = array.variable, np.array(missing or (), np.float32)
        self.grid, self._orientation = conventions.grid_of(array)
        if array.dtype.kind not in "fiub":
            raise InvalidError(f"{array.name} holds {array.dtype}, and only numbers can be stored")
        self.cells = math.prod(array.sizes[dim] for dim in self._orientation)

        self.timing = timing
        vertical, surfaces = conventions.levels_of(array)
        self._variable = described["variable"] | vertical | {"statistic": timing.statistic}
        if timing.is_timeless:
            self._variable["static"] = True
        self.is_static = bool(self._variable.get("static"))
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
        self.keys = keys
        self._wanted = xr.Variable((), True)

    @property
    def _sizes(self) -> dict[Hashable, int]:
        return {dim: size for dim, size in self._values.sizes.items() if dim not in self._orientation}

    def where(self, wanted: xr.Variable) -> "_Variable | None":
        """Returns the fields that are wanted, if there are any. The others will not be loaded, as far as can be."""
        wanted = wanted & self._wanted
        if not wanted.any():
            return None
        along = {dim: wanted.any([other for other in wanted.dims if other != dim]).values for dim in wanted.dims}
        taken = {dim: as_slice(np.flatnonzero(marks)) for dim, marks in along.items()}
        part = copy.copy(self)
        part._values, part._wanted = self._values.isel(taken), wanted.isel(taken)
        part.keys = {name: key.isel(taken, missing_dims="ignore") for name, key in self.keys.items()}
        return part

    def count(self) -> int:
        return int(self._wanted.sum()) * math.prod(n for dim, n in self._sizes.items() if dim not in self._wanted.dims)

    def runs_per_chunk(self) -> int:
        dims = self.keys["run"].dims
        return blocks.chunks_of(self._values)[dims[0]] if len(dims) == 1 else 1

    def _keys_in(self, block: blocks.Block) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Returns the keys of each field of a block, and whether it is wanted."""

        def of_each_field(key: xr.Variable) -> np.ndarray:
            spread: xr.Variable = key.set_dims(self._sizes)  # type: ignore[no-untyped-call]
            return spread.isel(block).values.ravel()

        return {name: of_each_field(key) for name, key in self.keys.items()}, of_each_field(self._wanted)

    def identities(self, analysis: bool) -> Iterator[tuple[Any, ...]]:
        keys, wanted = self._keys_in({})
        wanted = wanted & ~_gaps(keys)
        if analysis:
            keys |= {"run": keys["run"] + keys["lead"], "lead": np.zeros_like(keys["lead"])}
        parts = [self._variable.get(key) for key in ("name", "level_type", "statistic", "qualifier")]
        full_name = "_".join(part for part in parts if part and part != "instant")
        none = np.full(len(wanted), np.nan)
        columns = (keys.get(name, none)[wanted] for name in ("run", "lead", "period", "member", "value", "to"))
        return (
            (full_name, *row) for row in zip(*(np.where(np.isnan(c), np.array(None), c) for c in columns), strict=True)
        )

    def fields(self) -> Iterator[tuple[list[dict[str, Any]], np.ndarray]]:
        """Yields headers and values, a few at a time, so that the gateway is at work while the next are described."""
        for block, some, loaded in blocks.fields_of(self._values, tuple(self._orientation)):
            values = np.ascontiguousarray(loaded[:, *self._orientation.values()]).reshape(-1, self.cells)
            if self._missing.size:
                values = np.where(np.isin(values, self._missing), np.float32(np.nan), values)
            keys, wanted = self._keys_in(block)
            keys, wanted = {name: key[some] for name, key in keys.items()}, wanted[some]
            gaps = _gaps(keys)
            if not np.isnan(values[gaps & wanted]).all():
                raise InvalidError(f"{self._variable['name']} has values whose time, level or period is missing")
            if not (wanted := wanted & ~gaps).all():
                values, keys = values[wanted], {name: key[wanted] for name, key in keys.items()}
            rows = zip(*(key.tolist() for key in keys.values()), strict=True)
            for first in range(0, len(values), _ANNOUNCED_FIELDS):
                some_rows = itertools.islice(rows, _ANNOUNCED_FIELDS)
                headers = [self._header(dict(zip(keys, row, strict=True))) for row in some_rows]
                yield headers, values[first : first + _ANNOUNCED_FIELDS]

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


def _gaps(keys: Mapping[str, np.ndarray]) -> np.ndarray:
    """Marks the fields with a missing run, lead, period, member or level, as the NaN padding of a result has."""
    return np.asarray(np.isnan([keys[name] for name in keys if name != "to"]).any(axis=0))
