"""Reads a request's table, a Flight endpoint to a partition."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSourceReader, Filter, InputPartition
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from isotach.arrays import metadata_of
from isotach.errors import InvalidError
from isotach.request import encode
from isotach.spark import columns, narrowing, predicates
from isotach.spark.options import Options

_MOST_PARTITIONS = 1 << 16


class Scan:
    """A request that is pinned to the snapshot of the moment when it was loaded."""

    def __init__(self, options: Options) -> None:
        self.gateways = options.gateways()
        self.partitions = options.count("partitions", _MOST_PARTITIONS)
        self.request = options.request(self.gateways)
        self.schema = self.describe(self.request)
        self.request["snapshot"] = [int(commit) for commit in self.schema.metadata[b"isotach:snapshot"].split(b",")]
        self.names = options.items("columns") or self.schema.names
        self.check_names("columns", self.names)

    def describe(self, request: dict[str, Any]) -> pa.Schema:
        return self.gateways.own.schema(encode(request))

    def table(self, request: dict[str, Any]) -> pa.Table:
        return self.gateways.own.table(encode(request))

    @property
    def is_warped(self) -> bool:
        """Says whether it reads a map whose dimensions are y and x."""
        is_map = "lat" in self.schema.names and "point" not in self.schema.names and narrowing.has_axes(self.request)
        return is_map and "y" in narrowing.Axes(self.describe, self.request).dims

    def check_names(self, key: str, names: list[str]) -> None:
        if unknown := [name for name in names if name not in self.schema.names]:
            raise InvalidError(f"{key}: there is no column {unknown[0]}; there are {', '.join(self.schema.names)}", key)

    def spark_schema(self) -> StructType:
        """Columns carry their units, and all else that is needed to write them back."""
        fields = {field.name: field for field in self.schema}
        notes = {name: metadata_of(field) for name, field in fields.items()}
        if "level" in notes:
            on_levels = (note for note in notes.values() if "level_type" in note and "single_level" not in note)
            notes["level"]["level_type"] = next(on_levels, {}).get("level_type", "")
        if "lat" in notes and "point" not in notes and narrowing.has_axes(self.request):
            axes = narrowing.Axes(self.describe, self.request)
            for name in {"lat", "lon"}.intersection(axes.dims):
                notes[name][columns.AXIS] = json.dumps(axes.values(name))
            if "y" in axes.dims:
                notes["lat"][columns.WARPED] = "true"
            for name in notes.keys() & columns.TIMES:
                notes[name][columns.ANALYSIS] = json.dumps(axes.is_analysis)
        return StructType(
            [StructField(name, from_arrow_type(fields[name].type), metadata=notes[name]) for name in self.names]
        )


class Reader(DataSourceReader):
    def __init__(self, scan: Scan, schema: StructType) -> None:
        scan.check_names("schema", schema.names)
        for field in schema.fields:
            if field.dataType != (own := from_arrow_type(scan.schema.field(field.name).type)):
                raise InvalidError(
                    f"schema: {field.name} is {own.simpleString()}, not {field.dataType.simpleString()}; "
                    "cast it after loading",
                    "schema",
                )
        self._scan = scan
        self._names = schema.names
        self._request: dict[str, Any] | None = scan.request  # None if no row can match
        self._filters: list[Filter] = []

    def partitions(self) -> list[InputPartition]:
        """A partition holds only the keys that set it apart, since a request with many points is large."""
        request, count = self._request, self._scan.partitions
        if request is None or "part" in request:
            parts: list[dict[str, Any]] = [{}]
        elif count:
            parts = [{"part": {"index": index, "of": count}} for index in range(count)]
        else:
            tickets = self._scan.gateways.own.endpoints(encode(request))
            parts = narrowing.split_by_lead(self._scan.describe, request, len(tickets)) or [
                {"part": json.loads(ticket).get("part")} for ticket in tickets
            ]
        return [InputPartition(part) for part in parts]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        if self._request is None:
            return
        for whole in self._scan.gateways.own.get(encode(self._request | partition.value))[1]:
            batch = predicates.select(whole.select(self._names), self._filters)
            if batch.num_rows:
                yield batch


class PushingReader(Reader):
    """Narrows the request as far as the filters allow, and applies them exactly to the rows that come."""

    def _push(self, filters: list[Filter]) -> list[Filter]:
        scan = self._scan
        self._filters = [one for one in filters if predicates.is_supported(one, scan.schema)]
        self._request = narrowing.narrow(scan.describe, scan.request, self._filters)
        on_places = any(predicates.column_of(one) in ("lat", "lon") for one in self._filters)
        if self._request is not None and on_places and scan.is_warped:
            self._request = narrowing.narrow_cells(scan.table, self._request, self._filters)
        return [one for one in filters if not predicates.is_supported(one, scan.schema)]

    @property
    def pushFilters(self) -> Any:
        # While pushdown is off, Spark fails a reader whose `pushFilters.__func__` is not the base class's. This reader
        # is right either way, and the setting may change after `register`, so it must not choose a class by it.
        push = partial(self._push)
        push.__func__ = DataSourceReader.pushFilters  # type: ignore[attr-defined]
        return push
