"""Spreads an ingest over Spark's executors, each of which runs the engine and writes to the store itself."""

import contextlib
import dataclasses
import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pyspark.sql import SparkSession

from isotach import ingestion
from isotach.connection import Settings
from isotach.errors import InvalidError, IsotachError
from isotach.receipt import Receipt
from isotach.store import connection_to

# Flags that are not passed to `isotach inspect`. It does not know those of the first row, and with those of the second
# it would refuse a file in which they match nothing.
_NOT_FOR_INSPECTION = {
    *("analysis", "open", "replace", "layouts", "keep_going", "published", "split"),
    *("variables", "levels", "members", "leads", "box"),
}

Work = TypeVar("Work")
Done = TypeVar("Done")


@dataclasses.dataclass
class _Outcome:
    """What a task brings back. It returns an error, since raising it would make Spark stop the other tasks."""

    summary: dict[str, Any] | None = None
    error: IsotachError | None = None
    journal: bytes = b""


def ingest(
    spark: SparkSession,
    dataset: str,
    sources: ingestion.Sources,
    *,
    store: str | os.PathLike[str],
    tasks: int = 64,
    state: str | os.PathLike[str] | None = None,
    **flags: Any,
) -> Receipt:
    """Loads files or addresses on all executors. Each run is read by one task, and is committed whole.

    store       a bucket, Cassandra, a gateway, or a folder if all executors are on this machine
    tasks       the most tasks to make
    state       with `runs`, a folder on the driver that remembers what is stored; by default in ~/.cache/isotach
    flags       those of `isotach ingest`, as for `Store.ingest`
    """
    if tasks < 1:
        raise InvalidError("tasks: there must be at least one", "tasks")
    if refused := next((name for name in ("share", "files") if name in flags), None):
        raise InvalidError(f"{refused}: this is not for an ingest on a cluster", refused)
    if state is not None and flags.get("runs") is None:
        raise InvalidError("state: it is only for runs", "state")
    paths = [path if "://" in path else str(Path(path).absolute()) for path in ingestion.expand(sources)]
    with contextlib.closing(connection_to(store)) as connection:  # creates the store once, and shows its errors here
        settings = connection.settings
    flags = {"workers": int(spark.conf.get("spark.task.cpus", "1") or 1)} | flags
    if flags.get("runs") is None:
        batches = _batches_of_whole_runs(spark, paths, flags, tasks)
        outcomes = _spread(spark, partial(_load, settings, dataset, flags), batches, tasks)
    else:
        job = hashlib.sha256(repr((settings.url, dataset, paths)).encode()).hexdigest()[:16]
        folder = Path(state or Path.home() / ".cache/isotach" / f"spark-{job}")
        outcomes = _backfill(spark, partial(_load_share, settings, dataset, flags, paths), folder, tasks)
    return _receipt(dataset, outcomes)


def _spread(spark: SparkSession, do: Callable[[Work], Done], work: Sequence[Work], tasks: int) -> list[Done]:
    return spark.sparkContext.parallelize(work, min(tasks, len(work))).map(do).collect()


def _load(settings: Settings, dataset: str, flags: dict[str, Any], paths: list[str]) -> _Outcome:
    try:
        return _Outcome(ingestion.run(settings, dataset, paths, flags, lambda *_: None))
    except IsotachError as error:
        return _Outcome(error=error)


def _backfill(
    spark: SparkSession, load: Callable[[tuple[str, bytes]], _Outcome], folder: Path, tasks: int
) -> list[_Outcome]:
    """Gives each task a share of the runs. Journals live on the driver, and travel with the tasks to executors."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    journals = {f"{number}/{tasks}": folder / f"{number}-of-{tasks}.jsonl" for number in range(1, tasks + 1)}
    shares = [(share, path.read_bytes() if path.exists() else b"") for share, path in journals.items()]
    outcomes = _spread(spark, load, shares, tasks)
    for path, outcome in zip(journals.values(), outcomes, strict=True):
        path.write_bytes(outcome.journal)
    return outcomes


def _load_share(
    settings: Settings, dataset: str, flags: dict[str, Any], patterns: list[str], work: tuple[str, bytes]
) -> _Outcome:
    share, remembered = work
    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder, "journal")
        journal.write_bytes(remembered)
        outcome = _load(settings, dataset, flags | {"share": share, "state": journal}, patterns)
        outcome.journal = journal.read_bytes()
    return outcome


def _runs_in(flags: dict[str, Any], path: str) -> tuple[str, str] | IsotachError:
    """Returns the first and the last run of a file, in a form that sorts."""
    try:
        contents = ingestion.inspect(path, {name: flags[name] for name in flags.keys() - _NOT_FOR_INSPECTION})
    except IsotachError as error:
        return error
    runs = [run for content in contents for run in content["runs"].split("..")]
    return min(runs), max(runs)


def _batches_of_whole_runs(spark: SparkSession, paths: list[str], flags: dict[str, Any], tasks: int) -> list[list[str]]:
    spans = []
    for path, span in zip(paths, _spread(spark, partial(_runs_in, flags), paths, tasks), strict=True):
        if isinstance(span, IsotachError) and not flags.get("keep_going"):
            raise type(span)(f"{path.partition('?')[0].rpartition('/')[2]}: {span}\nNothing was stored", span.key)
        spans.append((("", "") if isinstance(span, IsotachError) else span, path))
    batches: list[list[str]] = [[]]
    reached = ""
    for (first, last), path in sorted(spans):
        if first > reached and len(batches[-1]) >= len(paths) / tasks:
            batches.append([])
        batches[-1].append(path)
        reached = max(reached, last)
    return batches


def _receipt(dataset: str, outcomes: list[_Outcome]) -> Receipt:
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        failed = f"{len(errors)} of {len(outcomes)} tasks ended with an error, and what was committed stays"
        raise type(errors[0])(f"{errors[0]}\n{failed}", errors[0].key)
    summaries = [outcome.summary for outcome in outcomes if outcome.summary]
    counts = {key: sum(each[key] for each in summaries) for key in ("added", "replaced", "unchanged", "bytes")}
    whole = {
        "commit": max(each["commit"] for each in summaries),
        "kind": max(each.get("kind", "") for each in summaries),
        "variables": sorted({name for each in summaries for name in each["variables"] or ()}),
        "runs": sorted((run for each in summaries for run in each["runs"] or ()), key=lambda run: run["time"]),
    }
    return Receipt(dataset, counts | whole)
