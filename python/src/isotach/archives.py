"""Loads an archive of any size, some runs at a time, and goes on where an earlier load stopped.

`isotach ingest` runs this module for Zarr, Icechunk and Parquet. It then reads a job and prints events, as JSON.
"""

import json
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from isotach.connection import Connection
from isotach.errors import InvalidError, IsotachError, NotFoundError, UnsupportedError, kind_of, require
from isotach.request import as_list, encode
from isotach.store import connection_to

Progress = Callable[[str, int, int], object]

# A commit holds about this many values or fields at most, which bounds the work that an interruption loses.
COMMIT_VALUES, _COMMIT_FIELDS = 1 << 30, 50_000


def load(
    connection: Connection,
    dataset: str,
    data: Any,
    progress: Progress,
    *,
    options: Mapping[str, Any],
    seal: str = "complete",
    period: Any = None,
    choice: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Stores xarray data or a table of grid rows. Returns the receipts of its commits, added up."""
    xr = require("xarray")
    from isotach import rows, upload
    from isotach.choice import Choice

    if not isinstance(data, xr.Dataset | xr.DataArray):
        data = rows.of_frame(data)
    periods, unsaid = (period, None) if isinstance(period, Mapping) else ({}, period)
    whole = upload.Upload(data, periods, connection, Choice(**{k: v for k, v in (choice or {}).items() if v}), unsaid)
    options = {"analysis": whole.is_analysis, "attributes": whole.attributes, **options}
    command = encode({"dataset": dataset, "seal": seal, "options": options})
    total: dict[str, Any] = {"added": 0, "unchanged": 0, "replaced": 0, "bytes": 0, "variables": [], "runs": []}
    done, count = 0, whole.count()
    for number, runs in enumerate(_commits(whole.runs(), whole.runs_per_chunk(), count, whole.size())):
        part = whole.of_runs(runs, with_timeless=number == 0)
        fields = part.count()
        if not options.get("replace") and _is_stored(connection, dataset, part.identities(options["analysis"])):
            # Skip what is stored. The very first run is sent anyway, so that a different source raises a conflict.
            part = whole.of_runs(runs[: int(number == 0)], with_timeless=number == 0)
            total["unchanged"] += fields - part.count()
        if part.count():

            def messages(part: upload.Upload = part, before: int = done) -> Iterator[bytes | pa.RecordBatch]:
                return part.messages(lambda sent: progress("reading", before + sent, count))

            _add(total, connection.put(command, upload.SCHEMA, messages))
        done += fields
        progress("reading", done, count)
    return total | {"read": {"files": 1, "fields": count, "bytes": 4 * whole.size()}}


def settings_of(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the arguments of `load`, for data that is open in this process."""
    given = {name: value for name, value in flags.items() if value is not None}
    seal, period = "none" if given.pop("open", False) else "complete", given.pop("period", None)
    choice = {name: as_list(name, given.pop(name)) for name in ("variables", "box", "missing") if name in given}
    if len(choice.get("box", "WSEN")) != 4:
        raise InvalidError("box: give four numbers: west, south, east and north", "box")
    if unknown := sorted(given.keys() - {"analysis", "replace", "layouts", "available", "published_after"}):
        raise InvalidError(
            f"{unknown[0]}: data that is open takes variables, box, missing, period, open, analysis, replace, layouts, "
            "available and published_after; do the rest to the data first, as with sel",
            unknown[0],
        )
    for name in given.keys() & {"layouts", "published_after"}:
        given[name] = ",".join(map(str, as_list(name, given[name])))
    is_since_run = isinstance(period, str) and period == "run"
    return {"options": given, "seal": seal, "period": "lead" if is_since_run else period, "choice": choice}


def _commits(runs: np.ndarray, runs_per_chunk: int, fields: int, values: int) -> list[np.ndarray]:
    """Groups the runs into commits along the source's chunk boundaries, so that no chunk is decoded twice."""
    share = min(COMMIT_VALUES / values, _COMMIT_FIELDS / fields)
    step = runs_per_chunk * max(1, math.floor(len(runs) * share / runs_per_chunk))
    return [runs[first : first + step] for first in range(0, max(1, len(runs)), step)]


def _is_stored(connection: Connection, dataset: str, wanted: set[tuple[Any, ...]]) -> bool:
    """Says whether the dataset has all these fields, which are as `Upload.identities` gives them."""
    if not wanted:
        return False
    runs = np.array([int(identity[1]) for identity in wanted], "datetime64[s]")
    try:
        fields = connection.listing(
            encode({"list": "fields", "dataset": dataset, "run": f"{runs.min()}..{runs.max()}"})
        )
    except NotFoundError:
        return False
    columns = ["variable", "run", "lead_hours", "period_hours", "member", "level", "level_to"]
    return wanted <= {
        (
            row["variable"],
            row["run"].timestamp(),
            round(row["lead_hours"] * 3600),
            round((row["period_hours"] or 0) * 3600),
            row["member"],
            row["level"],
            row["level_to"],
        )
        for row in fields.select(columns).to_pylist()
        if row["run"]
    }


def _add(total: dict[str, Any], receipt: dict[str, Any]) -> None:
    for key in ("added", "unchanged", "replaced", "bytes"):
        total[key] += receipt[key]
    total["commit"], total["variables"] = (
        receipt["commit"],
        sorted({*total["variables"], *(receipt["variables"] or ())}),
    )
    total["runs"] += receipt["runs"] or ()


def _open(kind: str, path: str) -> Any:
    xr = require("xarray")
    from isotach import rows

    if "://" not in path and not os.path.exists(path):  # noqa: PTH110 (it may be a URL)
        raise NotFoundError(f"there is no {path}")
    if kind == "parquet":
        return rows.of_parquet(path)
    require("zarr")
    source: Any = path
    if kind == "icechunk":
        icechunk = require("icechunk")
        icechunk.set_logs_filter("error")  # it warns of concurrent commits, also to a reader
        source = icechunk.Repository.open(icechunk.local_filesystem_storage(path)).readonly_session("main").store
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Failed to open Zarr store with consolidated metadata")
        return xr.open_dataset(source, engine="zarr", chunks=None, cache=False, decode_timedelta=False)


def main() -> None:
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what libraries print must not pass for an event

    def tell(**event: Any) -> None:
        print(json.dumps(event), file=events, flush=True)

    job = json.loads(sys.stdin.readline())
    warnings.showwarning = lambda message, *_, **__: tell(note=str(message))
    try:
        data = _open(job["kind"], job["path"])
        connection = connection_to(job["url"], token=job["token"], tls_root_certs=job["roots"].encode() or None)
        try:
            settings = {key: job[key] for key in ("options", "seal", "period", "choice")}
            summary = load(connection, job["dataset"], data, lambda _, n, of: tell(done=n, total=of), **settings)
        finally:
            connection.close()
        tell(summary=summary)
    except KeyboardInterrupt:
        tell(kind="canceled", message="interrupted")
    except Exception as error:
        if not isinstance(error, IsotachError):  # the readers of other formats raise what they like
            error = (UnsupportedError if isinstance(error, ImportError) else InvalidError)(str(error) or repr(error))
        tell(kind=kind_of(error), message=str(error))


if __name__ == "__main__":
    main()
