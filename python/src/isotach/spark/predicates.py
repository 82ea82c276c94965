"""Evaluates Spark's filters on Arrow columns, with SQL's rules for null."""

import datetime as dt
import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import datasource as spark

_COMPARISONS: dict[type, str] = {
    spark.EqualTo: "equal",
    spark.GreaterThan: "greater",
    spark.GreaterThanOrEqual: "greater_equal",
    spark.LessThan: "less",
    spark.LessThanOrEqual: "less_equal",
}


def column_of(condition: Any) -> str:
    return column_of(condition.child) if isinstance(condition, spark.Not) else ".".join(condition.attribute)


def is_supported(condition: Any, schema: pa.Schema) -> bool:
    if isinstance(condition, spark.Not):
        return is_supported(condition.child, schema)
    if column_of(condition) not in schema.names:
        return False
    kind = schema.field(column_of(condition)).type
    if isinstance(condition, spark.In):
        return all(_fits(value, kind) for value in condition.value)
    if type(condition) in _COMPARISONS:
        return _fits(condition.value, kind)
    return isinstance(condition, spark.IsNull | spark.IsNotNull)


def _fits(value: Any, kind: pa.DataType) -> bool:
    """Spark casts a literal to its column's type. Null and NaN, which it orders in its own way, are left to it."""
    if pa.types.is_timestamp(kind):
        return isinstance(value, dt.datetime) and value.tzinfo is not None
    if pa.types.is_floating(kind):
        return isinstance(value, float) and not math.isnan(value)
    return isinstance(value, int if pa.types.is_integer(kind) else str)


def _evaluate(condition: Any, column: pa.Array) -> pa.Array:
    match condition:
        case spark.Not():
            return pc.invert(_evaluate(condition.child, column))
        case spark.IsNull():
            return column.is_null()
        case spark.IsNotNull():
            return column.is_valid()
        case spark.In():
            zeros = [0.0, -0.0] if pa.types.is_floating(column.type) and 0 in condition.value else []
            found = pc.is_in(column, pa.array([*condition.value, *zeros], column.type))
            return pc.if_else(column.is_valid(), found, None)
    return pc.call_function(_COMPARISONS[type(condition)], [column, pa.scalar(condition.value, column.type)])


def matches(column: pa.Array, conditions: Sequence[Any]) -> pa.Array:
    """Says which values meet all the conditions."""
    results = (_evaluate(condition, column).fill_null(False) for condition in conditions)
    return reduce(pc.and_, results, pa.repeat(True, len(column)))


def select(batch: pa.RecordBatch, conditions: Sequence[Any]) -> pa.RecordBatch:
    if not conditions:
        return batch
    wanted = reduce(pc.and_, (matches(batch[column_of(condition)], [condition]) for condition in conditions))
    return batch if wanted.true_count == batch.num_rows else batch.filter(wanted)
