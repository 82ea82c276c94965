"""The calls that run in the user's own process."""

import json
from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.types import FloatType

from isotach.client import connect
from isotach.connection import DEFAULT_URL
from isotach.request import encode
from isotach.spark import columns, isolation
from isotach.spark.options import READ_OPTIONS, Options
from isotach.spark.source import NAME, PushingSource, Source


def register(spark: SparkSession) -> None:
    """Makes the format "isotach" known to a session. The executors need this package installed too."""
    spark.dataSource.register(PushingSource if isolation.install(spark, NAME) else Source)


def read(
    spark: SparkSession,
    dataset: str | Sequence[str],
    variables: Any,
    *,
    url: str | Sequence[str] = DEFAULT_URL,
    **keys: Any,
) -> DataFrame:
    """Like `spark.read.format("isotach")`, but takes the Python values that `Client.read` takes."""
    own = {name: keys.pop(name) for name in READ_OPTIONS if name in keys}
    request = connect().read(dataset, variables, **keys).request
    return spark.read.format(NAME).options(**_as_text(own | {"url": url, "request": request})).load()


def write(
    frame: DataFrame,
    dataset: str,
    *,
    url: str | Sequence[str] = DEFAULT_URL,
    replace: bool = False,
    **options: Any,
) -> None:
    """Stores a DataFrame of any size and order as one commit.

    It is evaluated twice: to find its grid, and to bring each field's rows to one executor.
    """
    texts = _as_text(options | {"url": url, "dataset": dataset, "whole_fields": True})
    keys = columns.Columns(frame.schema, Options(texts)).keys
    places = {name: _as_double(frame, name) for name in ("lat", "lon")}
    axes = frame.agg(*map(functions.collect_set, places.values())).collect()[0]
    for (name, place), axis in zip(places.items(), axes, strict=True):
        frame = frame.withColumn(name, place).withMetadata(name, {columns.AXIS: json.dumps(axis)})
    grouped = frame.repartition(*keys).sortWithinPartitions(*keys) if keys else frame.repartition(1)
    grouped.write.format(NAME).options(**texts).mode("overwrite" if replace else "append").save()


def _as_double(frame: DataFrame, name: str) -> Column:
    """A float becomes the decimal that it prints as, as it does in the writer."""
    is_float = isinstance(frame.schema[name].dataType, FloatType)
    return (functions.col(name).cast("string") if is_float else functions.col(name)).cast("double")


def _as_text(options: dict[str, Any]) -> dict[str, str]:
    given = {name: value.decode() if isinstance(value, bytes) else value for name, value in options.items()}
    plain = json.loads(encode({name: value for name, value in given.items() if value is not None}))
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in plain.items()}
