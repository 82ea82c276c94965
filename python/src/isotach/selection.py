"""A request that has been described, and the forms in which its result can be fetched."""

import json
import os
import reprlib
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from isotach import arrays, display, exports, files, foreign, geotiff, places
from isotach.connection import Connection
from isotach.errors import InvalidError, IsotachError, require
from isotach.keys import Keys, StepKeys, Variables, check, completing
from isotach.receipt import Receipt
from isotach.request import as_list, encode

if TYPE_CHECKING:
    import pandas
    import polars
    import xarray

_FEW_POINTS_BYTES = 1024  # a request that is shorter is likely to have a small answer
_SMALL_TICKET, _TICKETS_AT_ONCE = 16 << 10, 256  # together, well within the size of one message
_DEEPEST = 32  # requests within requests that are looked at here
_KEYS = frozenset(("dataset", "variables", *Keys.__annotations__))


class Explanation(dict[str, Any]):
    """The layouts, tiles and bytes that a request would read. It prints as text."""

    text = ""

    def __repr__(self) -> str:
        return self.text


class Selection:
    """What `Client.read` returns. It holds no data: each `to_*` asks the server anew."""

    __slots__ = ("_connection", "_keys", "_ticket")

    def __init__(self, connection: Connection, keys: dict[str, Any]) -> None:
        self._connection = connection
        self._keys = keys
        self._ticket = encode(keys)  # now, so that later changes to the caller's lists and arrays do not count

    def __repr__(self) -> str:
        hint = "Fetch it with to_xarray(), to_numpy(), to_arrow(), to_pandas(), to_polars() or batches()."
        lines = [f"  {key}: {value}" for key, value in self._brief_keys()]
        return "\n".join([f"<isotach.Selection from {self._connection.url}>", *lines, hint])

    def _repr_html_(self) -> str:
        """In a notebook it also shows what the result will be, or why there is none. That reads no values."""
        tables = [display.Table(f"Selection from {self._connection.url}", self._brief_keys())]
        try:
            for axes in self._outlines():
                tables += axes.summary()
        except IsotachError as error:
            tables.append(display.Table(type(error).__name__, [[str(error)]]))
        return "".join(table.html() for table in tables)

    def _brief_keys(self) -> list[tuple[str, str]]:
        brief = reprlib.Repr()
        brief.maxlevel, brief.maxstring, brief.maxdict = 3, 60, 6
        return [
            ("then " * depth + key, brief.repr(value))
            for depth, step in enumerate(_steps(self.request))
            for key, value in step.items()
            if key != "then"
        ]

    def _outlines(self) -> list[arrays.Axes]:
        """Returns the axes of each dataset's result."""
        parts = [self] if self._is_one_cube() else [self._with(only=name) for name in self._datasets()]
        return [part._axes() for part in parts]

    def _axes(self) -> arrays.Axes:
        return arrays.Axes.of(self._connection.schema(self._shaped(b"array")))

    def _with(self, **keys: Any) -> "Selection":
        return Selection(self._connection, self.request | keys)

    @property
    def request(self) -> dict[str, Any]:
        """The request as it is sent: its JSON is a Flight ticket."""
        request: dict[str, Any] = json.loads(self._ticket)
        return request

    @property
    def schema(self) -> pa.Schema:
        """The columns of the table. The server plans the request, and reads no values."""
        return self._connection.schema(self._ticket)

    @property
    def sizes(self) -> dict[str, int]:
        """The dimensions of the array and their lengths. Like `schema`, this reads no values."""
        return self._axes().sizes

    @property
    def coords(self) -> dict[str, np.ndarray]:
        """The coordinates that `to_xarray` would have, without reading any values."""
        return {name: c.values for name, c in self._axes().located(self._connection, self._ticket).coords.items()}

    @completing(StepKeys)
    def then(self, variables: Variables | None = None, **keys: Unpack[StepKeys]) -> "Selection":
        """Describes a request on this one's result. The server runs both together.

        `variables` are this selection's columns, by default all, or expressions of them. The keys are those of
        `Client.read`: daily.then({"hdd": "max(18 - t2m, 0)"}, ensemble=["q10", "q90"]).
        """
        if "verify" in keys:
            raise InvalidError("verify: give it to read, or save this result and verify that dataset", "verify")
        check(keys, StepKeys.__annotations__)
        request = self.request
        *_, last = _steps(request)
        last["then"] = plain_request({"variables": variables, **keys}, self._connection, request.get("snapshot"))
        return Selection(self._connection, request)

    def _is_one_cube(self) -> bool:
        """Several datasets have axes of their own, unless they are pooled."""
        return isinstance(self._keys["dataset"], str) or any(
            "dataset" in as_list("pool", step.get("pool")) for step in _steps(self.request)
        )

    def _shaped(self, shape: bytes) -> bytes:
        return b'%s,"shape":"%s"}' % (self._ticket[:-1], shape)

    def to_numpy(self) -> np.ndarray:
        """Returns float32 values, NaN where missing. Several variables or statistics lie along a first axis."""
        if not self._is_one_cube():
            return arrays.stack_datasets(*self._each_dataset())
        if answer := self._connection.array(self._ticket):
            return answer[1]
        if "points" in self._keys and len(self._ticket) < _FEW_POINTS_BYTES:
            values = self._connection.small_array(self._ticket)
            if values is not None:
                return values
        return arrays.gather(self._connection, self._shaped(b"values"))[1]

    def to_xarray(self) -> "xarray.Dataset":
        """Returns a variable for each variable or statistic, with coordinates and units."""
        require("xarray")
        if self._is_one_cube():
            return arrays.to_dataset(*self._labelled())
        return arrays.concat_datasets(*self._each_dataset())

    def _labelled(self) -> tuple[arrays.Axes, np.ndarray]:
        schema, values = arrays.fetch(self._connection, self._shaped(b"array"))
        return arrays.Axes.of(schema).located(self._connection, self._ticket), values

    def _datasets(self) -> list[str]:
        names = self.request["dataset"]
        if not isinstance(names, list) or not names or len(set(map(str, names))) < len(names):
            raise InvalidError(f"dataset: give a name or a list of different names, not {names!r}", "dataset")
        return names

    def _each_dataset(self) -> tuple[list[str], list[tuple[arrays.Axes, np.ndarray]]]:
        names = self._datasets()
        first = self._with(only=names[0])._labelled()
        commits = first[0].attrs["snapshot"]  # of every dataset that the request mentions
        return names, [first, *(self._with(only=name, snapshot=commits)._labelled() for name in names[1:])]

    def to_arrow(self) -> pa.Table:
        """Returns a row for each cell, point or area, with null where a value is missing."""
        return self._connection.table(self._ticket)

    def to_pandas(self) -> "pandas.DataFrame":
        """Returns the rows of `to_arrow`."""
        require("pandas")
        return self.to_arrow().to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        """Returns the rows of `to_arrow`."""
        frame: polars.DataFrame = require("polars").from_arrow(self.to_arrow())
        return frame

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        """Streams the rows of `to_arrow` in constant memory. Dropping the iterator stops the server's work."""
        yield from self._connection.get(self._ticket)[1]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Streams the rows to DuckDB, Polars or any other reader of Arrow. A reader of only the schema reads none."""
        schema = self.schema
        pinned = self._with(snapshot=arrays.commits_of(schema))
        batches = foreign.Batches(pinned.batches())
        return pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__(requested_schema)

    def plot(self, *, ax: Any = None, **style: Any) -> Any:
        """Draws maps, series, plumes, profiles or values at places with matplotlib, and returns the axes.

        `ax` is where to draw, with an entry for each panel. Other keywords go to matplotlib: cmap, vmin, color.
        """
        require("xarray")
        require("matplotlib")
        from isotach import plots

        outlines = self._outlines()
        plots.check_size(outlines)
        drawable = self.then(grid="regular") if any(axes.cells for axes in outlines) else self
        return plots.draw(drawable.to_xarray(), ax, style)

    def to_geotiff(self, path: str | os.PathLike[str]) -> None:
        """Writes maps to a new GeoTIFF, with a band for each variable, run, member, level and lead."""
        if not self._is_one_cube():
            raise InvalidError("dataset: a GeoTIFF holds the maps of one dataset", "dataset")
        with files.creating(path) as hidden:
            geotiff.write(hidden, self._connection, self._shaped(b"array"))

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        """Writes the rows of `to_arrow` to a new Parquet file on this machine, without holding them all."""
        with files.creating(path) as hidden:
            files.stream_parquet(hidden, *self._connection.get(self._ticket))

    def to_netcdf(self, path: str | os.PathLike[str]) -> None:
        """Writes what `to_xarray` returns to a new NetCDF-4 file by the CF conventions, without holding it all."""
        self._to_file(files.NETCDF, path)

    def to_zarr(self, path: str | os.PathLike[str]) -> None:
        """Writes what `to_xarray` returns to a new Zarr 3 folder by the CF conventions, without holding it all."""
        self._to_file(files.ZARR, path)

    def _to_file(self, form: files.Format, path: str | os.PathLike[str]) -> None:
        require("xarray")
        require(form.package)
        with files.creating(path) as hidden:
            if self._is_one_cube():
                files.stream(form, hidden, self._connection, self._shaped(b"array"))
            else:
                names, results = self._each_dataset()
                files.save(form, hidden, arrays.concat_datasets(names, results), results[0][0].columns)

    def export(
        self, to: str | os.PathLike[str], *, partition_by: str | Sequence[str] = (), file_size: int | str | None = None
    ) -> exports.ExportJob:
        """Has the gateway write the rows of `to_arrow` as Parquet, and returns the job at once.

        to              a folder on the gateway's machine or "s3://bucket/prefix", below one that its operator allows
        partition_by    the keys of Hive partitions, such as ["run", "lead_hours"]
        file_size       the size that files stay below, in bytes or as "256MB"
        """
        return exports.start(self._connection, self.request, to, partition_by, file_size)

    def explain(self) -> Explanation:
        """Says what the server would read, without reading it."""
        answer = self._connection.act("explain", self._ticket)
        explanation = Explanation(answer["details"])
        explanation.text = answer["text"]
        return explanation

    def save(self, dataset: str, *, replace: bool = False) -> Receipt:
        """Stores the result as a dataset, in one commit, without it leaving the server. Returns the receipt."""
        body = encode({"request": self.request, "dataset": dataset, "replace": replace})
        return Receipt(dataset, self._connection.act("save", body))


def read_many(connection: Connection, selections: Iterable[Selection]) -> list[np.ndarray]:
    """Fetches the small results together, and each of the others alone."""
    listed = list(selections)
    for i, selection in enumerate(listed):
        if not isinstance(selection, Selection) or selection._connection.url != connection.url:
            raise InvalidError(f"entry {i} is not a selection from {connection.url}: make each with this client's read")
    found: dict[int, np.ndarray | None] = {}
    fitting = [i for i, one in enumerate(listed) if len(one._ticket) <= _SMALL_TICKET and one._is_one_cube()]
    for first in range(0, len(fitting), _TICKETS_AT_ONCE):
        some = fitting[first : first + _TICKETS_AT_ONCE]
        found.update(zip(some, connection.small_arrays([listed[i]._ticket for i in some]), strict=True))
    return [one.to_numpy() if (values := found.get(i)) is None else values for i, one in enumerate(listed)]


def _steps(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields a request, and those that follow it."""
    step: Any = request
    while isinstance(step, dict):
        yield step
        step = step.get("then")


def plain_request(keys: Mapping[str, Any], connection: Connection, snapshot: Any, depth: int = 0) -> dict[str, Any]:
    """Checks the names of keys, and reads places and selections, also in the requests within.

    `snapshot` is that of the outermost request.
    """
    if not _KEYS.issuperset(keys):
        if "shape" in keys:
            raise InvalidError("shape: the method that fetches the result chooses it", "shape")
        check(keys, _KEYS)
    request = {key: value for key, value in keys.items() if value is not None}
    for key in request.keys() & places.READERS.keys():
        request[key] = places.READERS[key](request[key])
    if depth > _DEEPEST:  # the server states its limit
        return request
    if isinstance(then := request.get("then"), Mapping):
        request["then"] = plain_request(then, connection, snapshot, depth + 1)
    if isinstance(inputs := request.get("inputs"), Mapping):
        request["inputs"] = {name: _input(name, given, connection, snapshot, depth) for name, given in inputs.items()}
    return request


def _input(name: str, given: Any, connection: Connection, snapshot: Any, depth: int) -> Any:
    if not isinstance(given, Selection):
        return plain_request(given, connection, snapshot, depth + 1) if isinstance(given, Mapping) else given
    if given._connection.url != connection.url:
        raise InvalidError(
            f"inputs: {name} is a selection from {given._connection.url}, not {connection.url}", "inputs"
        )
    request = given.request
    request.pop("layout", None)
    pinned = request.pop("snapshot", None)
    if pinned is not None and encode({"snapshot": pinned}) != encode({"snapshot": snapshot}):
        raise InvalidError(
            f"inputs: {name} asks for snapshot {pinned!r}, but a request reads all its inputs at its own snapshot: "
            "give snapshot to the outermost request",
            "inputs",
        )
    return request
