"""Reads and writes DataFrames with Python's values in place of Spark's options, which are text."""

import json
import math
from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions

from isotach.client import connect
from isotach.connection import DEFAULT_URL
from isotach.request import encode

_FORMAT = "isotach"
# The options of a read that are no keys of its request.
_READ_OPTIONS = ("token", "tls_root_certs", "timeout", "partitions", "columns")


def read(
    spark: SparkSession,
    dataset: str | Sequence[str],
    variables: Any,
    *,
    url: str | Sequence[str] = DEFAULT_URL,
    **keys: Any,
) -> DataFrame:
    """Like `spark.read.format("isotach")`, but takes the Python values that `Client.read` takes."""
    own = {name: keys.pop(name) for name in _READ_OPTIONS if name in keys}
    request = connect(url).read(dataset, variables, **keys).request
    return spark.read.format(_FORMAT).options(**_as_text(own | {"url": url, "request": request})).load()


def write(
    frame: DataFrame,
    dataset: str,
    *,
    url: str | Sequence[str] = DEFAULT_URL,
    replace: bool = False,
    **options: Any,
) -> None:
    """Stores a DataFrame as one commit, also if some of its fields lack whole rows or columns of the grid.

    Unless its grid is known, it is evaluated twice: first to find that.
    """
    texts = _as_text({"grid": None if "grid" in options else _axes(frame)} | options | {"url": url, "dataset": dataset})
    frame.write.format(_FORMAT).options(**texts).mode("overwrite" if replace else "append").save()


def _axes(frame: DataFrame) -> dict[str, list[float]] | None:
    """Returns the latitudes and longitudes that occur, unless the rows name their grid or the writer refuses them."""
    names = ("lat", "lon")
    if any(frame.columns.count(name) != 1 for name in names) or "isotach:grid" in frame.schema["lat"].metadata:
        return None
    found = frame.agg(*(functions.collect_set(functions.expr(f"try_cast({name} AS double)")) for name in names))
    axes = [list(filter(math.isfinite, axis)) for axis in found.collect()[0]]
    return dict(zip(names, axes, strict=True)) if all(axes) else None


def _as_text(options: dict[str, Any]) -> dict[str, str]:
    given = {name: value.decode() if isinstance(value, bytes) else value for name, value in options.items()}
    plain = json.loads(encode({name: value for name, value in given.items() if value is not None}))
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in plain.items()}
