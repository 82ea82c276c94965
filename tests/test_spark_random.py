"""Random queries give the same rows with push-down, without it, and on the Parquet export."""

import math
import os
import random

import pytest
from pyspark.sql import functions as f
from sparks.samples import scans_of

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow

QUERIES = 20 * int(os.environ.get("ISOTACH_QUERY_SCALE", "1"))
ZONES = ["UTC", "Asia/Kathmandu", "America/St_Johns"]
# Of each table: how Spark reads it, and the request that exports the same rows.
TABLES = {
    "request": ({"dataset": "ragged", "variables": "t2m,tp", "run": "all"}, None),
    "best": ({"dataset": "ragged", "variables": "t2m,t", "run": "best", "level": "500,850"}, None),
    "catalog": ({"dataset": "even", "variables": "t2m,tp,lsm", "run": "all"}, "weather.even.surface"),
}


def literal(draws, kind, values):
    value = draws.choice(values)
    if draws.random() < 0.08:
        return "NULL" if kind in ("timestamp", "int") else draws.choice(["NULL", "float('NaN')", "double('-Infinity')"])
    if kind == "timestamp":
        text = f"2027-01-0{draws.randint(1, 3)} {draws.choice(['00:00', '05:45', '12:00', '20:30'])}:00"
        return draws.choice([f"'{text}'", f"timestamp'{text}Z'", f"timestamp'{text}.000001Z'", f"date'{text[:10]}'"])
    # As a float32 prints, it equals a stored value only if it is a float itself.
    return draws.choice([f"{value:.6g}F", f"{value:.6g}F", f"{value:.6g}D", f"{value:.6g}", f"{value!r}D", "-0D"])


def condition(draws, columns, depth=0):
    if depth < 2 and draws.random() < 0.35:
        left, right = (condition(draws, columns, depth + 1) for _ in range(2))
        return draws.choice([f"({left} AND {right})", f"({left} OR {right})", f"NOT ({left} OR {right})"])
    name = draws.choice(list(columns))
    a, b = (literal(draws, *columns[name]) for _ in range(2))
    forms = [f"{sign} {a}" for sign in ("=", "!=", "<", "<=", ">", ">=", "<=>")]
    forms += [f"IN ({a}, {b})", f"NOT IN ({a}, {b})", f"BETWEEN {a} AND {b}", "IS NULL", "IS NOT NULL"]
    opaque = f"hour({name}) < 9" if columns[name][0] == "timestamp" else f"isnan({name})"
    return draws.choice([*(f"{name} {form}" for form in forms), f"NOT {opaque}"])


def aggregate(draws, columns):
    name = draws.choice([name for name, (kind, _) in columns.items() if kind == "float"])
    calls = [f"{function}({name})" for function in ("avg", "min", "max", "count", "stddev", "stddev_pop")]
    chance = f"avg(int({name} {draws.choice(['<', '>='])} {draws.choice(columns[name][1]):.6g}{draws.choice('FD')}))"
    return draws.choice([*calls, chance, chance, "count(*)", f"percentile({name}, 0.3)"])


def draw_query(draws, spark, columns, form):
    """Returns a query's text, and a function that makes it of a view, as SQL or through the DataFrame's methods."""
    coordinates = {name: about for name, about in columns.items() if about[0] != "float"}
    keys, results = [], draws.sample(list(columns), draws.randint(1, 3))
    if form in (0, 1):
        keys = [name for name in coordinates if name != "member" and draws.random() < 0.95]
        results = [aggregate(draws, columns) for _ in range(3)]
    elif form == 2:
        keys = draws.sample(["run", "member", "lead_hours"], draws.randint(0, 2))
        results = ["count(*)", "max(valid_time)", "min(member)"]
    where = condition(draws, coordinates if form <= 2 and draws.random() < 0.8 else columns)
    text = f"SELECT {', '.join(keys + results)} FROM {{}} WHERE {where}" + f" GROUP BY {', '.join(keys)}" * bool(keys)

    def by_methods(view):
        rows = spark.table(view).where(where)
        return rows.groupBy(*keys).agg(*map(f.expr, results)) if form <= 2 else rows.select(*results)

    return text, draws.choice([by_methods, lambda view: spark.sql(text.format(view))])


def rows_of(frame):
    """The keys come first, so that rounding cannot change the order."""
    table = frame.toDF(*map(str, range(len(frame.columns)))).toArrow()
    return table.sort_by([(name, "ascending") for name in table.schema.names])


def assert_agree(got, want, text):
    assert got.schema.types == want.schema.types and len(got) == len(want), text
    for ours, theirs in zip(got.columns, want.columns, strict=True):
        if not ours.equals(theirs):  # the engine's means and deviations are exact to float32
            assert "GROUP BY" in text and ours.type == "double" and ours.is_null().equals(theirs.is_null()), text
            pairs = zip(ours.drop_null().to_pylist(), theirs.drop_null().to_pylist(), strict=True)
            assert all(math.isclose(a, b, rel_tol=2e-7, abs_tol=1e-12) for a, b in pairs), text


@pytest.mark.parametrize("name", TABLES)
def test_random_queries(spark, cli, gateway, load, tmp_path, request, name):
    request.addfinalizer(lambda: spark.conf.set("spark.sql.session.timeZone", "UTC"))
    # Spark's own filter on Parquet tells -0 from 0, which its comparison does not.
    spark.conf.set("spark.sql.parquet.filterPushdown", "false")
    request.addfinalizer(lambda: spark.conf.unset("spark.sql.parquet.filterPushdown"))
    (options, table), draws = TABLES[name], random.Random(name)
    cli("export", "--store", gateway.store, *(f"--{key}={value}" for key, value in options.items()), "--to", tmp_path)
    frame = spark.table(table) if table else load(**options, partitions=2)
    views = {"pushed": frame, "plain": frame.localCheckpoint(), "parquet": spark.read.parquet(str(tmp_path))}
    for view, rows in views.items():
        rows.createOrReplaceTempView(view)
    whole = frame.toArrow()
    columns = {column: (kind, whole[column].drop_null().unique().to_pylist()) for column, kind in frame.dtypes}

    filtered = aggregated = 0
    for number in range(QUERIES):
        spark.conf.set("spark.sql.session.timeZone", zone := draws.choice(ZONES))
        text, query = draw_query(draws, spark, columns, number % 5)
        got, *others = (rows_of(query(view)) for view in views)
        for want in others:
            assert_agree(got, want, f"{text}, in {zone}")
        plan = "".join(scan.scan().description() for scan in scans_of(query("pushed")))
        filtered += len(got) > 0 and "Filters: [" in plan and "Filters: []" not in plan
        aggregated += len(got) > 0 and "PushedAggregates" in plan
    assert filtered >= QUERIES / 4 and aggregated >= 1, (filtered, aggregated)
