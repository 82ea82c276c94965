"""Results as arrays: the values gathered into numpy, and the axes that label them."""

import json
import math
import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from isotach import display
from isotach.connection import Connection
from isotach.errors import InternalError, InvalidError, require
from isotach.request import encode

if TYPE_CHECKING:
    import xarray

SPATIAL = ("lat", "lon", "y", "x")
TEMPERATURES = ("K", "degK", "kelvin", "degC", "celsius", "degF", "fahrenheit")  # in UDUNITS
_STANDARD_NAMES = {
    "lat": "latitude",
    "lon": "longitude",
    "run": "forecast_reference_time",
    "lead": "forecast_period",
    "valid_time": "time",
    "member": "realization",
}
_CELL_METHODS = {"sum": "sum", "mean": "mean", "max": "maximum", "min": "minimum", "std": "standard_deviation"}


def fetch(connection: Connection, ticket: bytes) -> tuple[pa.Schema, np.ndarray]:
    """Reads a result of shape "array" into a new array. Several columns lie along a first axis."""
    return connection.array(ticket) or gather(connection, ticket)


def gather(connection: Connection, ticket: bytes) -> tuple[pa.Schema, np.ndarray]:
    """Does what `fetch` does over plain Flight, without a child process. It also takes the shape "values"."""
    schema, batches = connection.get(ticket, aligned=False)
    try:
        sizes = schema.metadata[b"isotach:shape"]
        columns = len(schema)
        shape = [*map(int, sizes.split(b","))] if sizes else []
        values = np.empty(shape if columns == 1 else [columns, *shape], np.float32)
        target = values.data.cast("b") if values.size else memoryview(b"")  # the format of Arrow's buffers
        column_bytes = len(target) // columns
        filled = 0
        for batch in batches:
            size = 4 * batch.num_rows
            for column in range(columns):
                start = column * column_bytes + filled
                target[start : start + size] = memoryview(batch.column(column).buffers()[1])[:size]
            filled += size
    finally:
        batches.close()
    if filled != column_bytes:
        raise InternalError(f"the server announced {column_bytes // 4} values and sent {filled // 4}")
    return schema, values


@dataclass(frozen=True)
class Coordinate:
    dims: tuple[str, ...]
    values: np.ndarray
    attrs: dict[str, str]

    def ends(self) -> tuple[Any, Any]:
        flat = self.values.ravel()
        return flat[0] if flat.size else None, flat[-1] if flat.size > 1 else None


@dataclass(frozen=True)
class Column:
    name: str
    dims: tuple[str, ...]  # those along which it varies: orography has no lead, for example
    attrs: dict[str, str]
    udunits: str  # its units as a CF file must spell them


@dataclass(frozen=True)
class Axes:
    """What the schema of a result of shape "array" says."""

    sizes: dict[str, int]
    coords: dict[str, Coordinate]
    columns: list[Column]
    attrs: dict[str, Any]
    cells: str | None  # for a map with dimensions y and x, the cache key of its 2-D latitudes and longitudes

    @classmethod
    def of(cls, schema: pa.Schema) -> "Axes":
        described = json.loads(schema.metadata[b"isotach:axes"])
        shape = [int(size) for size in schema.metadata[b"isotach:shape"].split(b",") if size]
        sizes = dict(zip(described["dims"], shape, strict=True))
        coords = {name: _coordinate(name, coord, sizes) for name, coord in described["coords"].items()}
        snapshots = commits_of(schema)
        attrs = described["attrs"] | {"snapshot": snapshots if len(snapshots) > 1 else snapshots[0]}
        return cls(sizes, coords, [_column(field, sizes, coords) for field in schema], attrs, described.get("cells"))

    @property
    def is_map(self) -> bool:
        return any(dim in self.sizes for dim in SPATIAL)

    def located(self, connection: Connection, ticket: bytes) -> "Axes":
        """Adds the latitude and longitude of each cell, where the schema leaves them out."""
        if self.cells is None:
            return self
        with _positions_lock:
            known = _positions.pop(self.cells, None)
        if known is None:
            known = _fetch_positions(connection, json.loads(ticket) | {"snapshot": self.attrs["snapshot"]})
        with _positions_lock:
            _positions[self.cells] = known
            while len(_positions) > 1 and sum(2 * kept["lat"].values.nbytes for kept in _positions.values()) > _KEPT:
                del _positions[next(iter(_positions))]
        return replace(self, coords=self.coords | known)

    def summary(self) -> list[display.Table]:
        """Describes the result for people: its columns, and the extent of its coordinates."""
        size = display.Size(4 * len(self.columns) * math.prod(self.sizes.values()))
        columns = [(c.name, c.attrs.get("units"), ", ".join(c.dims), c.attrs.get("long_name")) for c in self.columns]
        coords = [(name, c.values.size, *c.ends(), c.attrs.get("units")) for name, c in self.coords.items()]
        return [
            display.Table(f"{self.attrs['dataset']}: {size}", columns, ("variable", "units", "dimensions", "")),
            display.Table("Coordinates", coords, ("", "count", "first", "last", "units")),
        ]

    def pick(self, index: int, values: np.ndarray) -> np.ndarray:
        """Returns one column of fetched values, without the dimensions along which it only repeats."""
        column = self.columns[index]
        if len(self.columns) > 1:
            values = values[index, ...]
        if len(column.dims) == len(self.sizes):
            return values
        return np.array(values[tuple(slice(None) if dim in column.dims else 0 for dim in self.sizes)])


# The coordinates of the maps last read, oldest first. They are four times the size of a field, and never change.
_positions: dict[str, dict[str, Coordinate]] = {}
_positions_lock = threading.Lock()
_KEPT = 256 << 20  # bytes


def _fetch_positions(connection: Connection, request: dict[str, Any]) -> dict[str, Coordinate]:
    table = connection.table(encode(request | {"shape": "coordinates", "part": None}))
    shape = [int(size) for size in table.schema.metadata[b"isotach:shape"].split(b",")]
    coords = {}
    for name, units in (("lat", "degrees_north"), ("lon", "degrees_east")):
        values = table[name].to_numpy().reshape(shape)
        values.flags.writeable = False  # results share them
        coords[name] = Coordinate(("y", "x"), values, {"units": units, "standard_name": _STANDARD_NAMES[name]})
    return coords


def commits_of(schema: pa.Schema) -> list[int]:
    """Returns the snapshot of each dataset that a request mentions, as the key `snapshot` takes them."""
    return [int(commit) for commit in schema.metadata[b"isotach:snapshot"].split(b",")]


def metadata_of(field: pa.Field) -> dict[str, str]:
    return {key.decode(): value.decode() for key, value in (field.metadata or {}).items()}


def _column(field: pa.Field, sizes: dict[str, int], coords: dict[str, Coordinate]) -> Column:
    metadata = metadata_of(field)
    lacks = metadata.get("isotach:lacks", "").split(",")
    attrs = {key: value for key, value in metadata.items() if value and not key.startswith("isotach:")}
    if period := metadata.get("isotach:period"):
        attrs["period_coordinate"] = period
    if (method := _CELL_METHODS.get(attrs.get("statistic", ""))) and "valid_time" in coords:
        attrs["cell_methods"] = cell_methods(method, coords["valid_time"].dims)
    udunits = metadata.get("isotach:udunits", attrs.get("units", ""))
    if "difference" in attrs and udunits in TEMPERATURES:
        attrs["units_metadata"] = "temperature: difference"
    return Column(field.name, tuple(dim for dim in sizes if dim not in lacks), attrs, udunits)


def cell_methods(method: str, time_dims: Sequence[Hashable]) -> str:
    """CF names a time that is a dimension or a scalar by its own name, and any other by its standard name."""
    return f"{'valid_time' if {*time_dims} <= {'valid_time'} else 'time'}: {method}"


def _coordinate(name: str, described: dict[str, Any], sizes: dict[str, int]) -> Coordinate:
    dims, flat = tuple(described["dims"]), described["values"]
    attrs = {"units": described["units"]} if described.get("units") else {}
    match described["type"]:
        case "time":
            values, attrs = _finest(np.array(flat, "datetime64[s]")), {}
        case "duration":
            values, attrs = _finest(np.array(flat, "timedelta64[s]")), {}
        case "text":
            values = np.array(flat, object if None in flat else str)
        case "int" if None not in flat:
            values = np.array(flat, np.int64)
        case _:
            values = np.array(flat, np.float64)
    if name in _STANDARD_NAMES:
        attrs["standard_name"] = _STANDARD_NAMES[name]
    return Coordinate(dims, values.reshape([sizes[dim] for dim in dims]), attrs)


def _finest(seconds: np.ndarray) -> np.ndarray:
    """Converts seconds to nanoseconds, as xarray's readers use, unless a value would overflow their 584-year range."""
    known = seconds[~np.isnat(seconds)].astype(np.int64)
    if np.abs(known).max(initial=0) >= np.iinfo(np.int64).max // 10**9:
        return seconds
    return seconds.astype(f"{seconds.dtype.kind}8[ns]")


def to_dataset(axes: Axes, values: np.ndarray) -> "xarray.Dataset":
    return label(axes, [axes.pick(i, values) for i in range(len(axes.columns))])


def label(axes: Axes, columns: Sequence[np.ndarray]) -> "xarray.Dataset":
    xr = require("xarray")
    variables = {
        column.name: (column.dims, values, column.attrs) for column, values in zip(axes.columns, columns, strict=True)
    }
    coords = {name: (coord.dims, coord.values, coord.attrs) for name, coord in axes.coords.items()}
    dataset: xarray.Dataset = xr.Dataset(variables, coords, axes.attrs)
    return dataset


def differing(first: Axes, other: Axes) -> list[str]:
    """Names the dimensions that two results do not have alike."""
    return [
        dim
        for dim in first.sizes | other.sizes
        if first.sizes.get(dim) != other.sizes.get(dim)
        or (dim in ("y", "x") and first.cells != other.cells)
        or (dim in first.coords and not np.array_equal(first.coords[dim].values, other.coords[dim].values))
    ]


def stack_datasets(names: Sequence[str], results: Sequence[tuple[Axes, np.ndarray]]) -> np.ndarray:
    """Joins the results of several datasets on a new axis, after that of the columns if there are several."""
    first = results[0][0]
    for name, (axes, _) in zip(names, results, strict=True):
        unlike = differing(first, axes)
        if [column.name for column in first.columns] != [column.name for column in axes.columns]:
            unlike.append("variables")
        if unlike:
            raise InvalidError(
                f"dataset: {names[0]} and {name} differ in {' and '.join(unlike)}, so they make no single array: "
                "select what they share, or use to_xarray or to_arrow",
                "dataset",
            )
    return np.stack([values for _, values in results], axis=int(len(first.columns) > 1))


def concat_datasets(names: Sequence[str], results: Sequence[tuple[Axes, np.ndarray]]) -> "xarray.Dataset":
    """Joins the results of several datasets on a first dimension, with NaN where one lacks a label."""
    xr = require("xarray")
    for name, (axes, _) in zip(names, results, strict=True):
        if set(differing(results[0][0], axes)) & set(SPATIAL):
            raise InvalidError(
                f"dataset: {names[0]} and {name} have different grids: put them on one with grid=0.25 or "
                f"grid={names[0]!r}, ask for points or areas, or use to_arrow",
                "dataset",
            )
        if ("valid_time" in axes.sizes) != ("valid_time" in results[0][0].sizes):
            raise InvalidError(
                f"dataset: of {names[0]} and {name}, one goes by valid time and one by lead: select by time, "
                "or use to_arrow",
                "dataset",
            )
    parts = [to_dataset(*result) for result in results]
    # An analysis has no run and lead to set beside those of a forecast.
    times = {name: c.dtype for part in parts for name, c in part.coords.items() if c.dtype.kind in "Mm"}
    parts = [
        part.assign_coords({name: np.array("NaT", dtype) for name, dtype in times.items() if name not in part.coords})
        for part in parts
    ]
    parts = xr.align(*parts, join="outer")
    # xarray's own coords="different" stops looking at a coordinate that only the first has, such as `member`.
    own = [name for name in times if not all(part[name].variable.equals(parts[0][name].variable) for part in parts)]
    joined: xarray.Dataset = xr.concat(
        parts, "dataset", data_vars="all", coords=own, compat="equals", join="exact", combine_attrs="drop_conflicts"
    )
    return joined.assign_coords(dataset=list(names))
