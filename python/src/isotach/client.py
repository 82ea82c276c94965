"""The calls of a gateway."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import numpy as np
import pyarrow as pa

from isotach import places, statement, stations
from isotach.connection import DEFAULT_PATIENCE, DEFAULT_URL, Connection, Settings
from isotach.errors import InvalidError, require
from isotach.exports import ExportJob
from isotach.keys import FileKeys, Keys, StationKeys, Variables, check, completing
from isotach.listing import Listing
from isotach.receipt import Receipt
from isotach.request import as_list, encode
from isotach.retention import Retention
from isotach.selection import Selection, plain_request, read_many
from isotach.subscription import Subscription

if TYPE_CHECKING:
    import xarray

    from isotach.stations import Content


def connect(
    url: str | Sequence[str] = DEFAULT_URL,
    *,
    token: str | None = None,
    tls_root_certs: bytes | str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    patience: float = DEFAULT_PATIENCE,
    compressed: bool = True,
) -> "Client":
    """Returns a client of the gateway at `url`. The first call connects.

    url         one gateway, or several of one store as a list or with commas: when one fails, the next takes over
    tls_root_certs  the authority to trust at grpc+tls:// in place of the system's: PEM, or the path of a file of it
    timeout     bounds each call to a gateway, in seconds
    patience    how many seconds a call goes on trying once no gateway answers any more, as during a restart
    compressed  whether arrays travel compressed, for a child process to decode. That takes the isotach command
    """
    urls = url if isinstance(url, str) else ",".join(url)
    return Client(Connection(Settings(urls, token, _pem(tls_root_certs), timeout, patience, compressed)))


def _pem(given: bytes | str | os.PathLike[str] | None) -> bytes | None:
    """Checks certificates here, since gRPC answers anything else with "empty address list"."""
    if given is None:
        return None
    start = b"-----BEGIN "
    pem = given if isinstance(given, bytes) else os.fsencode(given)
    if start not in pem and not isinstance(given, bytes):
        try:
            pem = Path(given).expanduser().read_bytes()
        except OSError as error:
            raise InvalidError(f"tls_root_certs: {error}") from error
    if start not in pem:
        raise InvalidError("tls_root_certs holds no certificate in PEM")
    return pem


class Client:
    """A client of a store's gateways. Threads may share it, and it pickles."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __repr__(self) -> str:
        return f"<isotach.Client of {self._connection.url}>"

    def close(self) -> None:
        """Closes the connection, once the calls under way have ended."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def datasets(self) -> Listing:
        """Lists the datasets."""
        return self._list("datasets")

    def runs(self, dataset: str, *, run: Any = None, variable: str | None = None) -> Listing:
        """Lists a dataset's runs, with their state and gaps."""
        return self._list("runs", dataset=dataset, run=run, variable=variable)

    def variables(self, dataset: str, *, run: Any = None) -> Listing:
        """Lists a dataset's variables, or those of some runs: name, units, statistic, difference, static and more."""
        return self._list("variables", dataset=dataset, run=run)

    def fields(self, dataset: str, *, run: Any = None, variable: str | None = None) -> Listing:
        """Lists a dataset's fields, or those of one run or variable. Fields without a time have the run "static"."""
        return self._list("fields", dataset=dataset, run=run, variable=variable)

    def _list(self, table: str, **filters: Any) -> Listing:
        if isinstance(run := filters.get("run"), slice):
            filters["run"] = "..".join(as_list("run", [run.start or "", run.stop or ""]))
        listed = self._connection.listing(encode({"list": table} | _given(filters)))
        return Listing(listed, table.removesuffix("s"), filters.get("dataset"))

    @completing(Keys)
    def read(self, dataset: str | Sequence[str], variables: Variables, **keys: Unpack[Keys]) -> Selection:
        """Describes a request. Nothing is fetched until a `to_*` method of the result is called.

        dataset         a name, or several
        variables       a name, a list, "*", or expressions by name: {"wind": "hypot(u10, v10)"}
        units           "degC", or {"t2m": "degC"}
        run             "latest", "newest", "all", "best", or times
        member, level, lead, time
                        one value (which drops the dimension), a list, or an inclusive slice
        vertical        "pressure", "height" or "altitude": level is then interpolated
        step            gives every such time: "1h"
        as_of           a time, or one relative to each valid time: "-1d@10:00"
        period          the span wanted of sums, means and extremes: "6h"
        box, stride     (west, south, east, north); keep every n-th row and column
        grid            regrid to a step in degrees, {"lat": ..., "lon": ...}, "regular" or the grid of a dataset
        winds           "grid" for components as stored, not eastward and northward
        points          (lat, lon) pairs, a table with lat and lon, geometries, a file, or {"stations": dataset}
        trajectory      a table or file of lat, lon, time and perhaps level: one value for each row
        interpolation   "bilinear" or "nearest"; "conservative" for grid; "land" or "sea", with mask, for points
        neighbourhood   a statistic of the cells within a distance: "25km:max"
        areas           polygons as shapely, GeoJSON or WKT: one, a list, a dict by id, a GeoDataFrame or a file
        reduce, weights "mean", "min", "max" or "sum" over areas or groups of points; a variable to weigh cells by
        weight          the points' column of weights, such as "capacity_mw", or 1 to count them alike
        min_coverage    the fraction of an area that must have values; by default 0.5
        over            statistics along time: "24h:max", a list or a dict by column; with timezone, offset, rolling
        label           "date" adds the local date of each span of whole days
        climatology     {"by": ["dayofyear", "hour"], "statistics": ["mean", "q90"], "window": "15d"}
        ensemble        statistics over members, ["mean", "q90", "p<273.15"], with min_members
        pool            "run" or "dataset": for ensemble, these count as further members at each valid time
        inputs          other requests by name, as dicts or selections, for expressions such as "t2m - before.t2m"
        then            a request on this one's result, as a dict; see also `Selection.then`
        verify          {"against": analysis or stations, "scores": [...]}, or {"observations": table or file, ...}
        snapshot        a tag, or a commit number such as an earlier result's attrs["snapshot"]
        """
        request = {"dataset": dataset, "variables": variables, **keys}
        return Selection(self._connection, plain_request(request, self._connection, keys.get("snapshot")))

    def read_many(self, selections: Iterable[Selection]) -> list[np.ndarray]:
        """Returns `to_numpy()` of each selection, in order. Those with small results share one call."""
        return read_many(self._connection, selections)

    def sql(self, text: str, *parameters: Any) -> pa.Table:
        """Runs one SELECT. Each `?` in it takes the next parameter."""
        return self._connection.listing(statement.ticket(text, parameters))

    def write(
        self,
        dataset: str,
        data: "xarray.Dataset | xarray.DataArray",
        *,
        analysis: bool | None = None,
        replace: bool = False,
        seal: Literal["complete", "known", "none", "all", "accept"] = "complete",
        period: Mapping[str, Any] | None = None,
        layouts: str | Sequence[str] | None = None,
        available: Any = None,
        published_after: Any = None,
    ) -> Receipt:
        """Stores gridded data as one commit, a part at a time, and returns the receipt.

        analysis        by default, whether the data has times and no leads
        replace         whether a different field may take the place of a stored one
        seal            which of the runs written to seal; by default those that lack nothing
        period          the span of a sum, mean or extreme that does not say it: {"tp": "1h"}, or {"tp": "lead"}
        layouts         "map", "series" or both
        available, published_after
                        when the data became known, for `as_of`: a time, or a span after each run
        """
        require("xarray")
        from isotach import upload

        source = upload.Upload(data, period or {}, self._connection)
        options = _write_options(replace, available, published_after) | {
            "analysis": source.is_analysis if analysis is None else analysis,
            "layouts": layouts if layouts is None or isinstance(layouts, str) else ",".join(layouts),
            "attributes": source.attributes,
        }
        command = encode({"dataset": dataset, "seal": seal, "options": _given(options)})
        return Receipt(dataset, self._connection.put(command, upload.SCHEMA, source.messages))

    @completing(StationKeys)
    def stations(
        self, dataset: str, elements: str | Sequence[str] | None = None, **keys: Unpack[StationKeys]
    ) -> pa.Table:
        """Reads station reports: time, id, lat, lon, level if there are levels, and the elements (by default all).

        time            "latest" (the default), "all", a time, a list or an inclusive slice
        id              one station or a list, as text: "01009"
        level           one, a list or a slice
        box, areas      (west, south, east, north); polygons, as for `read`
        near            (lat, lon): the nearest station, or `count` of them, or those within `radius` km
        as_of           a time: only the reports that were available by then
        snapshot        a tag, or a commit number
        """
        check(keys, StationKeys.__annotations__)
        return self._connection.table(encode(places.station_keys({**keys, "stations": dataset, "elements": elements})))

    def write_stations(
        self,
        dataset: str,
        reports: Any,
        *,
        units: Mapping[str, str] | None = None,
        replace: bool = False,
        available: Any = None,
        published_after: Any = None,
    ) -> Receipt:
        """Stores a table of time, id, lat, lon, perhaps level, and elements as one commit. Returns the receipt.

        Times without a zone are UTC. `units` are by column, and the other arguments are as for `write`.
        """
        table = stations.reports_table(reports, units or {})
        command = encode({"dataset": dataset, "options": _write_options(replace, available, published_after)})
        return Receipt(dataset, self._connection.put(command, stations.SCHEMA, lambda: stations.report_messages(table)))

    @completing(FileKeys)
    def files(self, dataset: str, path: str | None = None, **keys: Unpack[FileKeys]) -> pa.Table:
        """Lists the files of a path, of all paths that begin with it, or of the whole dataset.

        time            "latest", a time, a list or an inclusive slice
        before, after   a time: of each path, the one file just before or after it
        as_of, snapshot as for `stations`
        """
        check(keys, FileKeys.__annotations__)
        return self._connection.table(encode(_given({**keys, "files": dataset, "path": path})))

    @completing(FileKeys)
    def read_file(self, dataset: str, path: str, **keys: Unpack[FileKeys]) -> bytes:
        """Returns the content of one file, by default the latest. The keys are those of `files`."""
        _, batches = self._connection.get(_file_ticket(dataset, path, keys))
        return b"".join(stations.content_of(batches))

    @completing(FileKeys)
    def save_file(self, dataset: str, path: str, to: str | os.PathLike[str], **keys: Unpack[FileKeys]) -> None:
        """Like `read_file`, but writes to a new local file, a megabyte at a time."""
        _, batches = self._connection.get(_file_ticket(dataset, path, keys))
        stations.save(batches, Path(to).expanduser())

    def write_file(
        self,
        dataset: str,
        path: str,
        time: Any,
        content: "Content",
        *,
        name: str | None = None,
        replace: bool = False,
        available: Any = None,
        published_after: Any = None,
    ) -> Receipt:
        """Stores bytes, a local file or an open binary file under a path and a time. Returns the receipt.

        `name` is by default that of the local file. The other arguments are as for `write`.
        """
        command = encode({"dataset": dataset, "options": _write_options(replace, available, published_after)})
        messages = stations.file_messages(path, time, name, content)
        return Receipt(dataset, self._connection.put(command, stations.SCHEMA, messages))

    def seal(self, dataset: str, runs: Any = None, *, accept: bool = False) -> Receipt:
        """Seals runs whatever they lack, by default every open one. Returns the receipt.

        With `accept`, the model has changed: later runs do not wait for what the named ones lack.
        """
        command = _runs_command(dataset, runs, seal="accept" if accept else None)
        return Receipt(dataset, self._connection.act("seal", command))

    def expect(
        self,
        dataset: str,
        *,
        variables: Any = None,
        members: Any = None,
        levels: Any = None,
        leads: Any = None,
        hours: Any = None,
        add: bool = False,
        reset: bool = False,
    ) -> dict[str, Any]:
        """Declares what a whole run holds. Returns the declaration as `expected`, and the waiting `runs`.

        What is left out is as recent runs had it. With only the dataset, this changes nothing.

        variables, members, levels, leads
                        one value, a list, a range, or text such as "0..240h/6h". Numbers as leads are hours
        hours           the times of day, in UTC, of the runs that this is about; by default all
        add             whether to keep what is declared already, and override it only where this says something
        reset           takes the declaration away
        """
        given = _given({"hours": hours, "variables": variables, "members": members, "levels": levels, "leads": leads})
        if reset and (given or add):
            raise InvalidError("reset: it takes the whole declaration away, and goes with nothing else", "reset")
        expected = [{key: _texts(key, values) for key, values in given.items()}] if given else []
        command = {"dataset": dataset, "expected": expected, "add": add or not (given or reset)}
        declared: dict[str, Any] = self._connection.act("expect", encode(command))
        return declared

    def remove(self, dataset: str, runs: Any = ...) -> None:
        """Deletes one run or a list of them or, if `runs` is left out, the whole dataset.

        The run "static" stands for the fields that have no time.
        """
        if runs is None:  # more likely a look-up that found nothing than a wish to lose everything
            raise InvalidError("runs: give runs, or leave the argument out to remove the whole dataset", "runs")
        self._connection.act("remove", _runs_command(dataset, None if runs is ... else runs))

    def tag(self, dataset: str, name: str, *, snapshot: int | None = None) -> int:
        """Names the newest snapshot, or the one given, and keeps its data until `untag`. Returns its number.

        `read(..., snapshot=name)` then gives the same values, whatever is written, removed or expires later.
        """
        command = _given({"dataset": dataset, "tag": name, "snapshot": snapshot})
        return int(self._connection.act("tag", encode(command))["snapshot"])

    def untag(self, dataset: str, name: str) -> None:
        """Takes a tag away. What only it has kept is deleted after the grace period."""
        self._connection.act("untag", encode({"dataset": dataset, "tag": name}))

    def tags(self, dataset: str) -> Listing:
        """Lists a dataset's tags: name, snapshot and created."""
        return self._list("tags", dataset=dataset)

    def retention(self, dataset: str) -> Retention:
        """Returns the calls that say how long a dataset keeps its runs: policy, retain, pin, unpin and expire."""
        return Retention(self._connection, dataset)

    def export_job(self, job: str) -> ExportJob:
        """Returns the export with this id, whichever client started it."""
        return ExportJob(self._connection, job)

    def subscribe(self, dataset: str, *, after: int = 0, timeout: float | None = None) -> Subscription:
        """Follows a dataset from now, or from after a commit. Iteration ends after `timeout` quiet seconds."""
        return Subscription(self._connection, dataset, after, timeout)


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _write_options(replace: bool, available: Any, published_after: Any) -> dict[str, Any]:
    delay = str(published_after) if isinstance(published_after, int | float) else published_after
    return _given({"replace": replace, "available": available, "published_after": delay})


def _file_ticket(dataset: str, path: str, keys: FileKeys) -> bytes:
    check(keys, FileKeys.__annotations__)
    return encode(_given({**keys, "files": dataset, "path": path, "content": True}))


def _runs_command(dataset: str, runs: Any, **keys: Any) -> bytes:
    return encode(_given({"dataset": dataset, "runs": None if runs is None else as_list("runs", runs), **keys}))


def _texts(key: str, values: Any) -> list[str]:
    texts = [part.strip() for value in as_list(key, values) for part in str(value).split(",")]
    if not texts:
        raise InvalidError(f"{key}: the list is empty", key)
    return texts
