"""The lazy xarray backend: xarray.open_dataset("weather", engine="isotach", dataset="ens")."""

import collections
import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr
from xarray.backends import BackendEntrypoint
from xarray.core import indexing

from isotach import arrays
from isotach.connection import DEFAULT_URL, Connection, Settings
from isotach.errors import InvalidError, NotFoundError
from isotach.lazy import Axis, Label, LazyArray, labels_of
from isotach.request import as_list, encode
from isotach.store import connection_to

# The request keys that a lazy dataset allows: with these, any slice of the result can be fetched by a narrower request.
_KEYS = (
    "variables", "units", "run", "member", "level", "lead", "time", "as_of", "timezone", "period", "box", "winds",
    "grid", "interpolation", "ensemble", "min_members", "snapshot",
)  # fmt: skip
_CHUNK_VALUES = 32 << 20


class IsotachBackend(BackendEntrypoint):
    description = "Read a dataset of an Isotach store or gateway, lazily"
    open_dataset_parameters = ("filename_or_obj", "drop_variables")

    def open_dataset(
        self, filename_or_obj: Any, *, drop_variables: str | Iterable[str] | None = None, **keys: Any
    ) -> xr.Dataset:
        access = {key: keys.pop(key, None) for key in ("token", "tls_root_certs", "timeout")}
        name = keys.pop("dataset", None)
        if unknown := sorted(keys.keys() - set(_KEYS)):
            raise InvalidError(
                f"{unknown[0]}: a lazy dataset takes {', '.join(_KEYS)}; for other keys use Client.read", unknown[0]
            )
        connection, name = _locate(filename_or_obj, name, access)
        request = json.loads(encode({"dataset": name} | {key: v for key, v in keys.items() if v is not None}))
        if "time" not in request:
            request.setdefault("run", "all")
        dataset = _assemble(connection, _describe(connection, request))
        return dataset.drop_vars(drop_variables or (), errors="ignore")


def _locate(url: Any, name: str | None, access: dict[str, Any]) -> tuple[Connection, str]:
    """Takes a store or a gateway with a dataset's name, or a gateway's URL that ends in one."""
    if name is not None:
        return connection_to(url, create=False, **access), name
    gateway, _, name = str(url).rstrip("/").rpartition("/")
    if not re.fullmatch(r"grpc[\w+]*://[^/].*|[\w.\[\]:-]+(,.*)?", gateway) or Path(url).is_dir():
        raise InvalidError(f'{url!r} names no dataset: add dataset="ens", or write it like {DEFAULT_URL}/ens')
    return Connection(Settings(gateway, **access)), name


@dataclass
class _Source:
    """One variable or expression, as the server would answer for it alone."""

    request: dict[str, Any]
    axes: arrays.Axes

    @property
    def outer(self) -> list[str]:
        return list(self.axes.sizes)[:-2]

    def axis(self, dim: str, labels: list[Label]) -> Axis:
        """A static field holds at every time, also at those at which only other variables are stored."""
        is_everywhere = "static" in self.axes.columns[0].attrs and dim in ("run", "lead", "valid_time")
        return Axis(dim, labels, frozenset(labels if is_everywhere else labels_of(self.axes, dim)))


def _describe(connection: Connection, request: dict[str, Any]) -> list[_Source]:
    asked = request.get("variables", "*")
    if asked == "*":
        listing = {"list": "variables", "dataset": request["dataset"]}
        if "snapshot" in request:
            listing["snapshot"] = str(as_list("snapshot", request["snapshot"])[0])
        listed = connection.table(encode(listing)).to_pylist()
        if not listed:
            connection.schema(encode(request))  # the server says why, as for a dataset of stations
        uses = collections.Counter(row["name"] for row in listed)
        variables = {row["name" if uses[row["name"]] == 1 else "full_name"]: row["full_name"] for row in listed}
    else:
        variables = asked if isinstance(asked, dict) else {name: name for name in as_list("variables", asked)}

    sources: list[_Source] = []
    absent = NotFoundError("variables: there are none to open", "variables")
    for name, expression in variables.items():
        own = request | {"variables": {name: expression}}
        if isinstance(units := request.get("units"), dict):
            own["units"] = {key: unit for key, unit in units.items() if key == name or _mentions(expression, key)}
        try:
            schema = _schema_alone(connection, own)
        except NotFoundError as error:
            if asked != "*" or error.key == "period":
                raise
            absent = error
            continue
        axes = arrays.Axes.of(schema)
        own["snapshot"] = axes.attrs["snapshot"]
        # Only the dataset's own commit is shared: each expression may mention other datasets after it.
        request.setdefault("snapshot", as_list("snapshot", own["snapshot"])[0])
        sources.append(_Source(own, axes.located(connection, encode(own))))
    if not sources:
        raise absent
    if "period" in request and not any("period" in source.request for source in sources):
        connection.schema(encode(sources[0].request | {"period": request["period"]}))  # the server says why
    if isinstance(units := request.get("units"), dict):
        for key in units.keys() - {key for source in sources for key in source.request["units"]}:
            raise InvalidError(f"units: {key} is none of the variables, which are {', '.join(variables)}", "units")
    return sources


def _schema_alone(connection: Connection, request: dict[str, Any]) -> pa.Schema:
    """Returns one variable's schema. If it is instantaneous, `period` is meant for others, and is dropped in place."""
    try:
        return connection.schema(encode(request | {"shape": "array"}))
    except InvalidError as error:
        if error.key != "period":
            raise
        schema = connection.schema(encode(request | {"shape": "array", "period": None}))
        if b"isotach:period" in schema.field(0).metadata:
            raise
        del request["period"]
        return schema


def _mentions(expression: str, name: str) -> bool:
    return name in re.findall(r"\w+", expression)


def _assemble(connection: Connection, sources: list[_Source]) -> xr.Dataset:
    renames = _renames(sources)
    found: dict[str, set[Label]] = collections.defaultdict(set)
    for source, rename in zip(sources, renames, strict=True):
        for dim in source.outer:
            found[rename.get(dim, dim)].update(labels_of(source.axes, dim))
    labels = {dim: sorted(its) for dim, its in found.items()}

    variables: dict[str, xr.Variable] = {}
    coords: dict[str, xr.Variable] = {}
    for source, rename in zip(sources, renames, strict=True):
        axes = [source.axis(dim, labels[rename.get(dim, dim)]) for dim in source.outer]
        dims = [rename.get(dim, dim) for dim in source.axes.sizes]
        names = _add_coordinates(coords, source, axes, rename)
        *_, rows, columns = source.axes.sizes.values()
        for i, column in enumerate(source.axes.columns):
            array = LazyArray(connection, source.request, i, axes, (rows, columns))
            attrs = {key: names[text] if key == "period_coordinate" else text for key, text in column.attrs.items()}
            encoding = {"preferred_chunks": _chunks(dims, array.shape), "snapshot": source.request["snapshot"]}
            variables[column.name] = _PinnedVariable(dims, indexing.LazilyIndexedArray(array), attrs, encoding)
    if "member" in coords:
        coords["member"] = coords["member"].astype(np.int64)  # merging went through floats
    return xr.Dataset(variables, coords, sources[0].axes.attrs)


def _renames(sources: list[_Source]) -> list[dict[str, str]]:
    """Returns new names for each source's dimensions, where sources differ in level type or grid.

    With several level types, `level` becomes `level_isobaric` and so on. The commonest grid keeps `lat` and `lon`, and
    the next gets `lat_2` and `lon_2`.
    """
    kinds = [source.axes.columns[0].attrs.get("level_type", source.axes.columns[0].name) for source in sources]
    several = len({kind for kind, source in zip(kinds, sources, strict=True) if "level" in source.axes.coords}) > 1
    grids = [
        source.axes.cells or tuple(source.axes.coords[name].values.tobytes() for name in ("lat", "lon"))
        for source in sources
    ]
    commonest = [grid for grid, _ in collections.Counter(grids).most_common()]
    renames = []
    for kind, grid in zip(kinds, grids, strict=True):
        rename = {name: f"{name}_{kind}" for name in ("level", "level_to") if several}
        if (number := commonest.index(grid) + 1) > 1:
            rename |= {name: f"{name}_{number}" for name in arrays.SPATIAL}
        renames.append(rename)
    return renames


def _add_coordinates(
    coords: dict[str, xr.Variable], source: _Source, axes: list[Axis], rename: dict[str, str]
) -> dict[str, str]:
    """Merges a source's coordinates into those of the dataset. One that contradicts them gets a name of its own."""
    names = {}
    for name, coord in source.axes.coords.items():
        spread = xr.Variable(coord.dims, coord.values, coord.attrs)
        for axis in axes:
            if axis.dim in coord.dims:
                own = {label: i for i, label in enumerate(labels_of(source.axes, axis.dim))}
                positions = xr.Variable(axis.dim, [own.get(label, -1) for label in axis.labels])
                spread = xr.DataArray(spread).isel({axis.dim: positions}).where(positions >= 0).variable
        spread = xr.Variable([rename.get(dim, dim) for dim in coord.dims], spread.values, coord.attrs)
        names[name] = rename.get(name, name)
        if (known := coords.get(names[name])) is not None and known.values is not coord.values:
            filled = xr.DataArray(known).fillna(spread).variable if known.dims == spread.dims else None
            if filled is not None and ((filled == spread) | spread.isnull()).all():
                spread = filled
            else:
                names[name] += f"_{source.axes.columns[0].name}"
        coords[names[name]] = spread
    return names


def _chunks(dims: list[str], shape: tuple[int, ...]) -> dict[str, int]:
    """Suggests chunks of whole fields, cutting the first dimensions until one is small enough."""
    chunks = {}
    for i, dim in enumerate(dims[:-2]):
        if math.prod(shape[i:]) > _CHUNK_VALUES:
            chunks[dim] = max(1, _CHUNK_VALUES // math.prod(shape[i + 1 :])) if dim == "valid_time" else 1
    return chunks


class _PinnedVariable(xr.Variable):
    """Adds the snapshot to the name of its dask array.

    xarray makes that name of the URL and the arguments alone, so that dask would take two snapshots for one.
    """

    __slots__ = ()

    def chunk(self, *arguments: Any, from_array_kwargs: Any = None, **options: Any) -> Any:
        if from_array_kwargs and (name := from_array_kwargs.get("name")):
            from_array_kwargs = from_array_kwargs | {"name": f"{name}-{self.encoding.get('snapshot')}"}
        plain: Any = xr.Variable(self.dims, self._data, self.attrs, self.encoding)
        return plain.chunk(*arguments, from_array_kwargs=from_array_kwargs, **options)
