"""Writes a DataFrame as one commit.

Each task sends its whole fields to a gateway, as a piece that is named after its partition, so a retry takes the place
of the attempt before. A Python source cannot ask Spark for a shuffle, so the parts of other fields go to the driver,
which joins them and sends the last piece.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.types import StructType

from isotach.errors import InvalidError, TooLargeError
from isotach.request import encode
from isotach.spark.columns import FLAGS, Columns, Key
from isotach.spark.fields import Fragment, Grid, Rows, by_key
from isotach.spark.options import CONNECTION_OPTIONS, Options

_SCHEMA = pa.schema([("values", pa.float32())])
_BATCH_VALUES = 256 << 10
_MOST_HELD_ROWS = 16 << 20
_PASSED_ON = ("layouts", "available", "published_after")
_OPTIONS = ("dataset", "analysis", "seal", "units", "statistic", "level_type", "whole_fields", *FLAGS, *_PASSED_ON)

Fields = Iterable[tuple[Key, Rows]]


@dataclass
class Report(WriterCommitMessage):
    sent: list[Key] = field(default_factory=list)
    fragments: dict[Key, Fragment] = field(default_factory=dict)


class Writer(DataSourceArrowWriter):
    def __init__(self, schema: StructType, options: Options, *, replace: bool) -> None:
        options.allow((*CONNECTION_OPTIONS, *_OPTIONS))
        if "dataset" not in options.texts:
            raise InvalidError("dataset: name the dataset to write", "dataset")
        self._columns = Columns(schema, options)
        self._grid = Grid(*self._columns.axes())  # it has no cells if the DataFrame does not know it
        self._is_grouped = options.flag("whole_fields")
        self._seal = options.word("seal", "complete", "none", "all") or "complete"
        self._gateways = options.gateways()
        settings = {name: ",".join(options.items(name)) for name in _PASSED_ON if name in options.texts}
        command = {
            "dataset": options.texts["dataset"],
            "options": settings | {"analysis": self._columns.is_analysis, "replace": replace},
        }
        self._handle: dict[str, Any] = self._act("begin", command)

    def _act(self, action: str, command: dict[str, Any]) -> Any:
        return self._gateways.own.act(action, encode(command))

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Report:
        task, report = TaskContext.get(), Report()
        assert task is not None
        parts = by_key(iterator, self._columns)
        fields = self._stretches(parts, report) if self._is_grouped else self._completed(parts, report)
        self._send(f"task-{task.partitionId()}", self._grid, fields)
        return report

    def _stretches(self, parts: Fields, report: Report) -> Fields:
        for key, stretch in itertools.groupby(parts, itemgetter(0)):
            report.sent.append(key)
            yield key, Rows.join([rows for _, rows in stretch])

    def _completed(self, parts: Fields, report: Report) -> Fields:
        """Yields a field when it fills the expected grid, and reports what is left at the end."""
        held: dict[Key, list[Rows]] = defaultdict(list)
        counts: Counter[Key] = Counter()
        total = 0
        for key, rows in parts:
            held[key].append(rows)
            counts[key] += len(rows)
            total += len(rows)
            if counts[key] == self._grid.cells:
                total -= counts.pop(key)
                report.sent.append(key)
                yield key, Rows.join(held.pop(key))
            if total > _MOST_HELD_ROWS:
                raise TooLargeError(
                    f"a partition has over {_MOST_HELD_ROWS} rows of fields that it does not hold whole: "
                    "use isotach.spark.write, which brings each field's rows together"
                )
        report.fragments = {key: Fragment(Rows.join(rest)) for key, rest in held.items()}

    def _send(self, piece: str, grid: Grid, fields: Fields) -> None:
        command = encode(self._handle | {"piece": piece})
        self._gateways.own.put(command, _SCHEMA, self._messages(grid, fields))

    def _messages(self, grid: Grid, fields: Fields) -> Iterator[bytes | pa.RecordBatch]:
        for number, (key, rows) in enumerate(fields):
            if number == 0:
                yield encode({"grid": grid.coordinates()})
            for variable, values in zip(self._columns.variables, grid.lay(rows), strict=True):
                if header := self._columns.header(key, variable):
                    yield encode({"fields": [header]})
                    for start in range(0, len(values), _BATCH_VALUES):
                        yield pa.record_batch([values[start : start + _BATCH_VALUES]], schema=_SCHEMA)
                elif not np.isnan(values).all():
                    raise InvalidError(f"{variable.name} has values in rows where {variable.period} is null")
        yield b'{"end":true}'

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        reports = [message for message in messages if isinstance(message, Report)]
        sent = [key for report in reports for key in report.sent]
        fragments: dict[Key, list[Fragment]] = defaultdict(list)
        for report in reports:
            for key, fragment in report.fragments.items():
                fragments[key].append(fragment)
        if len({*sent, *fragments}) < len(sent) + len(fragments):
            raise InvalidError(
                "a field has more rows than its grid has cells: keep the columns that tell them apart, such as member "
                "and level, or aggregate them; or, if the grid has grown, use isotach.spark.write"
            )
        if fragments:
            grid = self._grid if sent else _grid_of([part for parts in fragments.values() for part in parts])
            joined = ((key, Rows.join([part.rows() for part in parts])) for key, parts in fragments.items())
            self._send("driver", grid, joined)
        if sent or fragments:
            self._act("commit", self._handle | {"seal": self._seal})
        else:
            self.abort(messages)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self._act("abort", self._handle)


def _grid_of(fragments: list[Fragment]) -> Grid:
    return Grid(np.concatenate([part.lats for part in fragments]), np.concatenate([part.lons for part in fragments]))
