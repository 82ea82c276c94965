"""The classes that Spark instantiates, in Python processes of its own."""

from collections.abc import MutableMapping
from functools import cached_property

from pyspark.sql.datasource import DataSource
from pyspark.sql.types import StructType

from isotach.spark.options import Options
from isotach.spark.reader import PushingReader, Reader, Scan
from isotach.spark.writer import Writer

NAME = "isotach"


class Source(DataSource):
    """Spark makes one for each `load()` and `save()`, and keeps it pickled."""

    reader_class = Reader

    def __init__(self, options: MutableMapping[str, str]) -> None:
        super().__init__(options)
        if "variables" in options or "request" in options:
            _ = self._scan  # pins the snapshot, also where Spark has a schema and never asks for ours

    @classmethod
    def name(cls) -> str:
        return NAME

    @cached_property
    def _scan(self) -> Scan:
        return Scan(Options(self.options))

    def schema(self) -> StructType:
        return self._scan.spark_schema()

    def reader(self, schema: StructType) -> Reader:
        return self.reader_class(self._scan, schema)

    def writer(self, schema: StructType, overwrite: bool) -> Writer:
        return Writer(schema, Options(self.options), replace=overwrite)


class PushingSource(Source):
    """For sessions in which every scan is planned on its own: see `isolation`."""

    reader_class = PushingReader
