"""The reader's own work, called as Spark calls it. No JVM is needed, so many cases are affordable."""

import datetime as dt
import operator
import random

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr
from pyspark.sql import datasource as ds
from pyspark.sql.types import DoubleType, StructType
from sparks.samples import FIRST_RUN, HOUR, assert_same_rows

import isotach
from isotach.request import encode
from isotach.spark.narrowing import split_by_lead
from isotach.spark.source import PushingSource

pytest_plugins = ["sparks.fixtures"]

COMPARISONS = {
    ds.EqualTo: operator.eq,
    ds.GreaterThan: operator.gt,
    ds.GreaterThanOrEqual: operator.ge,
    ds.LessThan: operator.lt,
    ds.LessThanOrEqual: operator.le,
}
SQUARE = "POLYGON ((0 0, 90 0, 90 50, 0 50, 0 0))"
REQUESTS = [
    ("even", ["t2m", "tp", "t"], {}),
    ("even", "t", {"run": "all", "level": [850, 250], "lead": [24, 6, 12], "member": [2, 0], "stride": 2}),
    ("even", "tp", {"run": "all", "over": "24h:sum", "offset": "6h", "box": (-100, -40, 100, 40)}),
    ("even", ["tp", "t2m"], {"run": "best", "over": "12h:max", "rolling": True, "ensemble": ["mean", "q90"]}),
    ("even", "tp", {"run": "all", "period": "12h", "areas": [SQUARE], "ensemble": "max"}),
    ("even", "t2m", {"run": "all", "verify": "observed"}),
    ("ragged", "t", {}),
    ("ragged", "*", {"run": "all", "stride": 3}),
    ("ragged", ["t2m", "lsm"], {"run": "all", "time": "2027-01-02T06"}),
    ("ragged", "t2m", {"run": "all", "ensemble": ["mean", "count"]}),
    ("ragged", ["t2m", "tp"], {"run": "best"}),
    ("ragged", ["t", "lsm"], {"run": "best", "lead": slice(6, 30), "points": {"a": (10, 20), "b": (-5, 200)}}),
    ("ragged", "t2m", {"time": ["2027-01-02T12", "2027-01-01T06", "2027-01-02T00"], "ensemble": "std"}),
    ("ragged", "t2m", {"run": "newest", "lead": 6, "member": 1}),
    ("observed", ["t", "tp"], {"stride": 2}),
    ("observed", "tp", {"period": "12h"}),
    ("observed", "tp", {"over": "24h:sum"}),
    (["even", "ragged"], "t2m", {"points": [(10, 20)]}),
]


def at(hours):
    return dt.datetime(2027, 1, 1, tzinfo=dt.UTC) + dt.timedelta(hours=hours)


def reader_of(gateway, **options):
    source = PushingSource(ds.CaseInsensitiveDict({"url": gateway.url} | options))
    return source.reader(source.schema())


def table_of(reader, schema):
    return pa.Table.from_batches([batch for part in reader.partitions() for batch in reader.read(part)], schema)


def draw_filter(draws, table):
    name = draws.choice(table.schema.names)
    values = [value for value in table[name].unique().to_pylist() if value is not None]
    kind = draws.choice([*COMPARISONS, ds.EqualTo, ds.In, ds.In, ds.IsNull, ds.IsNotNull])
    if kind in (ds.IsNull, ds.IsNotNull) or not values:
        return draws.choice([ds.IsNull, ds.IsNotNull, ds.IsNotNull])((name,))
    if isinstance(values[0], dt.datetime):
        values.append(values[-1] + dt.timedelta(microseconds=1))
    elif not isinstance(values[0], str):
        values.append(type(values[0])(7))
    condition = kind((name,), tuple(draws.choices(values, k=3)) if kind is ds.In else draws.choice(values))
    return ds.Not(condition) if draws.random() < 0.2 else condition


def holds(condition, value):
    """SQL's logic in plain Python: true, false or None."""
    match condition:
        case ds.Not():
            return None if (inner := holds(condition.child, value)) is None else not inner
        case ds.IsNull() | ds.IsNotNull():
            return (value is None) == isinstance(condition, ds.IsNull)
        case _ if value is None:
            return None
        case ds.In():
            return value in condition.value
    return COMPARISONS[type(condition)](value, condition.value)


def filtered(table, conditions):
    for condition in conditions:
        column = table[getattr(condition, "child", condition).attribute[0]].combine_chunks()
        encoded = column.dictionary_encode(null_encoding="encode")
        verdicts = pa.array([holds(condition, value) for value in encoded.dictionary.to_pylist()], pa.bool_())
        table = table.filter(verdicts.take(encoded.indices))
    return table


@pytest.mark.parametrize("count", [2, 3, 40])
def test_partitions_by_lead_make_the_same_rows(gateway, weather, count):
    split = 0
    for dataset, variables, keys in REQUESTS:
        selection = weather.read(dataset, variables, **keys)
        scan = reader_of(gateway, request=encode(selection.request).decode())._scan
        if partitions := split_by_lead(scan.describe, scan.request, count):
            tables = [scan.table(scan.request | own) for own in partitions]
            assert_same_rows(pa.concat_tables(tables), selection.to_arrow())
            leads = [set(table["lead_hours"].to_pylist()) for table in tables]
            assert count == 40 or sum(map(len, leads)) == len(set().union(*leads))
            split += 1
    assert split >= 3


@pytest.mark.parametrize("case", range(len(REQUESTS)))
def test_random_filters_choose_among_the_rows_and_change_none(gateway, weather, case):
    dataset, variables, keys = REQUESTS[case]
    selection = weather.read(dataset, variables, **keys)
    whole, draws = selection.to_arrow(), random.Random(case)
    source = PushingSource(ds.CaseInsensitiveDict(url=gateway.url, request=encode(selection.request).decode()))
    schema = source.schema()
    for _ in range(40):
        conditions = [draw_filter(draws, whole) for _ in range(draws.choice([1, 1, 2, 3]))]
        reader = source.reader(schema)
        assert reader.pushFilters(conditions) == []
        print(conditions, reader._request)
        assert_same_rows(table_of(reader, whole.schema), filtered(whole, conditions))


@pytest.mark.parametrize(
    ("keys", "condition"),
    [
        pytest.param({"run": "best"}, ds.EqualTo(("member",), 3), id="the best run lacks the member"),
        pytest.param({"run": "best"}, ds.GreaterThan(("lead_hours",), 12.0), id="older runs have longer leads"),
        pytest.param({"lead": [0, 12, 24]}, ds.GreaterThan(("lead_hours",), 0.0), id="a list is no range"),
        pytest.param({"over": "12h:max"}, ds.EqualTo(("lead_hours",), 24.0), id="a span needs earlier leads"),
        pytest.param({"run": "all", "ensemble": "mean"}, ds.LessThan(("run",), at(6)), id="fewer members to pool"),
    ],
)
def test_a_filter_does_not_become_a_key(gateway, weather, keys, condition):
    whole = weather.read("ragged", "t2m", **keys).to_arrow()
    reader = reader_of(gateway, dataset="ragged", variables="t2m", request=encode(keys).decode())
    reader.pushFilters([condition])
    want = filtered(whole, [condition])
    assert want.num_rows > 0
    assert_same_rows(table_of(reader, whole.schema), want)


@pytest.mark.parametrize(
    ("options", "conditions", "share"),
    [
        ({"run": "all"}, [ds.EqualTo(("run",), at(12)), ds.LessThan(("lead_hours",), 18.0)], 1 / 6),
        ({}, [ds.EqualTo(("valid_time",), at(24)), ds.In(("member",), (0, 2, 9))], 1 / 9 * 2 / 3),
        ({}, [ds.GreaterThan(("lat",), 20.0), ds.LessThan(("lon",), 180.0), ds.EqualTo(("level",), 500.0)], 1 / 18),
        ({"run": "best", "ensemble": "mean"}, [ds.EqualTo(("run",), at(0))], 2 / 11),
        ({"run": "all", "over": "24h:max"}, [ds.EqualTo(("member",), 1), ds.EqualTo(("level",), 250.0)], 1 / 9),
        ({}, [ds.EqualTo(("run",), at(0))], 0),
    ],
)
def test_the_server_sends_only_what_matches(gateway, weather, options, conditions, share):
    def rows_sent(filters):
        reader = reader_of(gateway, dataset="even", variables="t", **options)
        reader.pushFilters(filters)
        return weather.read(**reader._request).to_arrow().num_rows if reader._request else 0

    assert rows_sent(conditions) == pytest.approx(share * rows_sent([]))


def test_what_spark_orders_in_its_own_way_is_left_to_it(gateway, weather):
    left = [
        ds.LessThan(("t2m",), float("nan")),
        ds.Not(ds.In(("member",), (1, None))),
        ds.EqualNullSafe(("member",), 1),
    ]
    reader = reader_of(gateway, dataset="even", variables="t2m", lead="0", member="0")
    assert reader.pushFilters([*left, ds.In(("lat",), (-0.0, 1.0))]) == left
    assert sum(batch.num_rows for part in reader.partitions() for batch in reader.read(part)) == 12


def test_points_and_areas_come_from_files_and_text(gateway, weather, tmp_path):
    (sites := tmp_path / "sites.csv").write_text("\ufeffid,lat,lon\r\nWuhan,30.6,114.3\r\n")
    for key, text, value in [
        ("points", str(sites), sites),
        ("points", "30.6,114.3; 0,0", [(30.6, 114.3), (0, 0)]),
        ("points", "[(30.6, 114.3)]", [(30.6, 114.3)]),
        ("areas", SQUARE, [SQUARE]),
    ]:
        want = weather.read("even", "t2m", **{key: value}).to_arrow()
        assert_same_rows(table_of(reader_of(gateway, path="even", variables="t2m", **{key: text}), want.schema), want)


@pytest.mark.parametrize("partitions", [{}, {"partitions": "9"}])
@pytest.mark.parametrize("keys", [{"period": "24h"}, {"over": "24h:sum", "rolling": True}])
def test_a_piece_without_values_is_no_error(gateway, weather, keys, partitions):
    whole = weather.read("even", "tp", **keys).to_arrow()
    reader = reader_of(gateway, dataset="even", variables="tp", request=encode(keys).decode(), **partitions)
    reader.pushFilters([early := ds.LessThan(("lead_hours",), 18.0)])
    got = table_of(reader, whole.schema)
    assert_same_rows(got, filtered(whole, [early]))
    assert got["tp"].null_count == len(got)


def test_a_static_field_alone_is_narrowed_too(gateway, weather, dataset):
    weather.write(dataset, xr.DataArray(np.eye(3), {"lat": [3, 2, 1], "lon": [1, 2, 3]}, name="people"))
    reader = reader_of(gateway, dataset=dataset, variables="people")
    reader.pushFilters([ds.EqualTo(("lat",), 2.0)])
    assert weather.read(**reader._request).to_numpy().ravel().tolist() == [0, 1, 0]


def test_weight_and_min_coverage_are_options(gateway, weather, tmp_path):
    def values(**options):
        reader = reader_of(gateway, dataset="even", variables="t2m", lead="0", member="0", **options)
        return [
            value for part in reader.partitions() for rows in reader.read(part) for value in rows["t2m"].to_pylist()
        ]

    (sites := tmp_path / "sites.csv").write_text("lat,lon,capacity_mw\n0,0,2\n15,30,5\n")
    one, other = values(points=str(sites))
    with pytest.raises(isotach.InvalidError, match="capacity_mw"):
        values(points=str(sites), reduce="sum")
    assert values(points=str(sites), reduce="sum", weight="capacity_mw") == [pytest.approx(2 * one + 5 * other)]
    assert values(points=str(sites), reduce="sum", weight="1") == [pytest.approx(one + other)]
    mostly_outside = "POLYGON ((0 60, 30 60, 30 89, 0 89, 0 60))"
    assert values(areas=mostly_outside) == [None] != values(areas=mostly_outside, min_coverage="0.1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leed": "6h"}, "leed: not a key.*lead"),
        ({"partitions": "0"}, "partitions: '0' is not a whole number"),
        ({"columns": "lat,t"}, "columns: there is no column t; there are run"),
        ({"shape": "array"}, "always a table"),
        ({"points": "absent.csv"}, "cannot read the file"),
        ({"request": "[1]"}, "request: .* is not a JSON dict"),
    ],
)
def test_bad_options(gateway, weather, options, message):
    with pytest.raises(isotach.InvalidError, match=message):
        reader_of(gateway, dataset="even", variables="t2m", **options)


def test_a_schema_of_the_users_picks_columns_and_keeps_their_types(gateway, weather):
    source = PushingSource(ds.CaseInsensitiveDict(url=gateway.url, dataset="even", variables="t2m"))
    reader = source.reader(StructType().add("lon", DoubleType()).add("lat", DoubleType()))
    want = weather.read("even", "t2m").to_arrow().select(["lon", "lat"])
    assert_same_rows(table_of(reader, want.schema), want)
    with pytest.raises(isotach.InvalidError, match="t2m is float, not double"):
        source.reader(StructType().add("t2m", DoubleType()))


def test_another_gateway_takes_over_in_mid_stream(gateway, weather, serve, dataset):
    values = np.random.default_rng(0).integers(0, 99, (4, 721, 1440))
    coords = {"valid_time": FIRST_RUN + np.arange(4) * HOUR, "lat": 90 - np.arange(721) / 4, "lon": np.arange(1440) / 4}
    weather.write(dataset, xr.DataArray(values, coords, name="x"), layouts="map")
    with serve(gateway.store) as doomed:
        reader = reader_of(gateway, url=f"{doomed.url},{gateway.url}", dataset=dataset, variables="x", partitions="1")
        batches = reader.read(*reader.partitions())
        got = [next(batches)["x"] for _ in range(3)]
        doomed.process.kill()
        doomed.process.wait()
    got += [batch["x"] for batch in batches]
    np.testing.assert_array_equal(np.concatenate(got), values.ravel())
