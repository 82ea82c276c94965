"""Writing DataFrames: with real executors, and then the writer's rules as Spark calls them."""

import datetime as dt
import decimal
import types

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyspark import TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import functions as f
from pyspark.sql.datasource import CaseInsensitiveDict
from pyspark.sql.pandas.types import from_arrow_schema
from sparks.samples import assert_same_rows

import isotach
import isotach.spark
from isotach.spark import writer
from isotach.spark.options import Options
from isotach.spark.source import Source

pytest_plugins = ["sparks.fixtures"]

ABOUT = ["name", "full_name", "units", "level_type", "statistic"]
NOON = dt.datetime(2027, 1, 1, 12, tzinfo=dt.UTC)


def save(frame, gateway, dataset, mode="append"):
    frame.write.format("isotach").options(url=gateway.url, dataset=dataset).mode(mode).save()


def commits_to(client, dataset):
    with client.subscribe(dataset, after=1, timeout=0.6) as later:
        return 1 + len({event.commit for event in later})


@pytest.mark.slow
def test_what_was_read_is_written_back_as_one_commit_though_tasks_fail(spark, gateway, weather, dataset):
    frame = isotach.spark.read(spark, "even", ["t2m", "tp", "t"], run="all", url=gateway.url, partitions=3)

    def spoil_the_first_attempt(batches):
        if TaskContext.get().attemptNumber() == 0:
            yield from (batch.set_column(batch.num_columns - 1, "t", pc.negate(batch["t"])) for batch in batches)
            raise RuntimeError("the executor fails")
        yield from batches

    save(frame.mapInArrow(spoil_the_first_attempt, frame.schema), gateway, dataset)
    got, want = (weather.read(name, ["t2m", "tp", "t"], run="all").to_arrow() for name in (dataset, "even"))
    assert_same_rows(got, want)
    assert commits_to(weather, dataset) == 1
    described = [weather.variables(name).select(ABOUT).filter(pc.field("name") != "lsm") for name in (dataset, "even")]
    assert_same_rows(*described)


@pytest.mark.slow
def test_the_rows_of_a_field_may_lie_anywhere(spark, gateway, serve, weather, dataset):
    members = isotach.spark.read(spark, "even", "t2m", url=gateway.url)
    warmest = members.groupBy("run", "lead_hours", "lat", "lon").agg(f.max("t2m").alias("t2m_max")).dropna()
    want = weather.read("even", "t2m", ensemble="max").to_arrow()
    save(warmest, gateway, dataset)
    assert_same_rows(weather.read(dataset, "t2m_max").to_arrow(), want)

    north = warmest.where("lat > 0").withColumn("lat", f.col("lat").cast("float"))
    with serve(gateway.store) as second:
        isotach.spark.write(north, f"{dataset}_north", url=[gateway.url, second.url], units={"t2m_max": "K"})
    got = weather.read(f"{dataset}_north", "t2m_max").to_arrow()
    assert_same_rows(got, want.filter(pc.field("lat") > 0))
    assert got.schema.field("t2m_max").metadata[b"units"] == b"K"


@pytest.mark.slow
def test_a_job_that_fails_stores_nothing(spark, gateway, weather, dataset):
    frame = isotach.spark.read(spark, "even", "t2m", url=gateway.url, partitions=3)
    doomed = frame.where(f.assert_true(f.col("member") < 2, "the last partition fails").isNull())
    with pytest.raises(PySparkException, match="the last partition fails"):
        save(doomed, gateway, dataset)
    assert dataset not in weather.datasets()["name"].to_pylist()


class Job:
    """Drives the writer as Spark does."""

    def __init__(self, gateway, dataset, schema, monkeypatch, overwrite=False, **options):
        source = Source(CaseInsensitiveDict(url=gateway.url, dataset=dataset, **options))
        self.writer, self._monkeypatch = source.writer(schema, overwrite), monkeypatch

    def task(self, partition, table):
        context = types.SimpleNamespace(partitionId=lambda: partition, attemptNumber=lambda: 0)
        self._monkeypatch.setattr(TaskContext, "_taskContext", context)
        return self.writer.write(iter(table.to_batches(100)))


@pytest.fixture
def write(gateway, weather, dataset, monkeypatch):
    """Writes tables, a partition each."""

    def run(*tables, schema=None, **options):
        job = Job(gateway, dataset, schema or from_arrow_schema(tables[0].schema), monkeypatch, **options)
        job.writer.commit([job.task(number, table) for number, table in enumerate(tables)])

    return run


def schema_of(gateway, **options):
    return Source(CaseInsensitiveDict(url=gateway.url, **options)).schema()


def square(**changes):
    columns = {"valid_time": [NOON] * 4, "lat": [1.0, 1, 0, 0], "lon": [0.0, 1, 0, 1], "x": [1.0, 2, 3, 4]} | changes
    return pa.table({name: values for name, values in columns.items() if values is not None})


def test_whole_fields_go_from_the_tasks_and_only_the_last_attempt_counts(gateway, weather, dataset, monkeypatch):
    table = weather.read("even", "t2m", member=0).to_arrow()
    job = Job(gateway, dataset, schema_of(gateway, dataset="even", variables="t2m"), monkeypatch)
    job.task(0, table.set_column(table.num_columns - 1, "t2m", pc.negate(table["t2m"])))
    job.task(2, table)
    reports = [job.task(0, table[:500]), job.task(1, table[500:]), job.task(2, table[:0])]
    assert [(len(report.sent), len(report.fragments)) for report in reports] == [(4, 1), (4, 1), (0, 0)]
    assert dataset not in weather.datasets()["name"].to_pylist()
    job.writer.commit(reports)
    assert_same_rows(weather.read(dataset, "t2m").to_arrow(), table)


def test_an_aborted_write_cannot_be_committed(gateway, weather, dataset, monkeypatch):
    job = Job(gateway, dataset, schema_of(gateway, dataset="even", variables="t2m"), monkeypatch)
    report = job.task(0, weather.read("even", "t2m").to_arrow())
    job.writer.abort([report])
    with pytest.raises(isotach.IsotachError):
        job.writer.commit([report])
    assert dataset not in weather.datasets()["name"].to_pylist()


@pytest.mark.parametrize(
    "options",
    [
        {"dataset": "observed", "variables": "t,tp"},
        {"dataset": "observed", "variables": "t2m", "over": "12h:max"},
        {"dataset": "even", "variables": "tp,t2m", "ensemble": "mean,q90", "period": "12h"},
        {"dataset": "even", "variables": "t2m", "run": "best", "box": "-60,0,60,40"},
    ],
)
def test_results_keep_their_meaning(gateway, weather, dataset, write, options):
    request = Options(options).request(Options({"url": gateway.url}).gateways())
    table = weather.read(**request).to_arrow()
    shuffled = table.take(np.random.default_rng(0).permutation(table.num_rows))
    write(shuffled[:100], shuffled[100:], schema=schema_of(gateway, **options))
    weather.read(**request).save(f"{dataset}_saved")
    for listing in (weather.fields, lambda name: weather.variables(name).select(ABOUT)):
        got, want = (listing(name) for name in (dataset, f"{dataset}_saved"))
        kept = [name for name in want.schema.names if name not in ("available", "bytes")]
        assert_same_rows(got.select(kept), want.select(kept))
    assert_same_rows(*(weather.read(name, "*", run="all").to_arrow() for name in (dataset, f"{dataset}_saved")))


def test_types_as_spark_users_have_them(weather, dataset, write):
    write(
        square(
            valid_time=None,
            run=[NOON.date()] * 4,
            lead_hours=[6] * 4,
            level=[850] * 4,
            period_hours=[6] * 4,
            lat=pa.array([0.1, 0.1, 0.2, 0.2], pa.float32()),
            lon=[decimal.Decimal(text) for text in ("0.3", "0.7", "0.3", "0.7")],
            x=[1, None, 3, 4],
        ),
        level_type="isobaric",
        statistic="sum",
        layouts="['map']",
        published_after="7",
    )
    got = weather.read(dataset, "x_isobaric_sum", run="2027-01-01T00", lead="6h", level=850, period="6h").to_xarray()
    assert (got.lat.values.tolist(), got.lon.values.tolist()) == ([0.2, 0.1], [0.3, 0.7])
    np.testing.assert_array_equal(got.x_isobaric_sum, [[3, 4], [1, np.nan]])
    (stored,) = weather.fields(dataset).to_pylist()
    assert (stored["layouts"], stored["available"]) == ("map", NOON.replace(hour=7))


def test_a_region_across_the_seam_is_one_piece(weather, dataset, write):
    write(square(lat=[0.0] * 4, lon=[0.0, 1, 358, 359]))
    got = weather.read(dataset, "x").to_xarray()
    assert (got.lon.values.tolist(), got.x.values.ravel().tolist()) == ([358, 359, 360, 361], [3, 4, 1, 2])


def test_only_overwrite_replaces_a_field(weather, dataset, write):
    write(square()[:0])
    assert dataset not in weather.datasets()["name"].to_pylist()
    write(square())
    write(square())
    with pytest.raises(isotach.ConflictError):
        write(square(x=[5.0] * 4))
    assert weather.read(dataset, "x").to_numpy().ravel().tolist() == [1, 2, 3, 4]
    write(square(x=[5.0] * 4), overwrite=True)
    assert weather.read(dataset, "x").to_numpy().ravel().tolist() == [5] * 4


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"lon": None}, {}, "needs the columns lat and lon.*has valid_time, lat, x"),
        ({"valid_time": None}, {}, "run and lead_hours or valid_time"),
        ({"valid_time": ["2027-01-01"] * 4}, {}, "valid_time holds string: cast it to timestamps"),
        ({"valid_time": [NOON, NOON, NOON, None]}, {}, "valid_time is null"),
        ({"note": ["a"] * 4}, {}, "note holds string"),
        ({"x": None}, {}, "no column of values"),
        ({"point": [0, 1, 2, 3]}, {}, "points or areas"),
        ({"lon": [0.0, 1, 0, None]}, {}, "lat or lon is null"),
        ({"lon": [0.0, 1, 1, 1]}, {}, "several rows at lat 0, lon 1"),
        ({"member": [0.5] * 4}, {}, "integers from 0"),
        ({"level": [1] * 4}, {}, "level_type: say what"),
        ({"period_hours": [6] * 4}, {}, "statistic='x=sum'"),
        ({"period_hours": [6, 6, 6, None]}, {"statistic": "sum"}, "values in rows where period_hours is null"),
        ({}, {"statistic": "x=sum"}, "add the column period_hours"),
        ({"run": [NOON] * 4, "lead_hours": [6] * 4}, {}, "valid_time is not run plus lead_hours"),
        ({}, {"units": "y=K"}, "units: there is no column y; there are x"),
        ({}, {"seal": "yes"}, "none of complete"),
        ({}, {"replase": "true"}, "no such option"),
    ],
)
def test_refusals(weather, dataset, write, changes, options, message):
    with pytest.raises(isotach.InvalidError, match=message):
        write(square(**changes), **options)
    assert dataset not in weather.datasets()["name"].to_pylist()


def test_a_field_in_two_partitions_is_refused(gateway, weather, write):
    table = weather.read("even", "t2m", member=0, lead=0).to_arrow()
    with pytest.raises(isotach.InvalidError, match="more rows than its grid has cells"):
        write(table, table[:1], schema=schema_of(gateway, dataset="even", variables="t2m"))


def test_limits(write, monkeypatch):
    places = np.linspace(0, 80, 12000)
    with pytest.raises(isotach.TooLargeError, match="scattered points"):
        write(square(valid_time=[NOON] * len(places), lat=places, lon=places, x=places))
    monkeypatch.setattr(writer, "_MOST_HELD_ROWS", 3)
    with pytest.raises(isotach.TooLargeError, match=r"use isotach\.spark\.write"):
        write(square())


@pytest.mark.parametrize(("name", "options"), [("x", {"difference": "x"}), ("t2m_std", {})])
def test_a_difference_converts_without_an_offset(weather, dataset, write, name, options):
    write(square(**{"x": None, name: [1.5] * 4}), units="K", **options)
    assert (weather.read(dataset, name, units="degC").to_numpy() == 1.5).all()


def test_an_amount_without_periods_is_not_added_up(weather, dataset, write):
    write(square(x=None, tp=[1.5] * 4), units="mm")
    with pytest.raises(isotach.IsotachError, match="do not state"):
        weather.read(dataset, "tp", over="24h:sum").to_numpy()


@pytest.mark.slow
def test_descriptions_come_back_from_parquet(spark, cli, gateway, weather, dataset, tmp_path):
    flags = "--dataset", "even", "--variables", "t2m,tp", "--ensemble", "mean,std", "--units", "t2m=degC"
    cli("export", "--store", gateway.store, *flags, "--partition-by", "lead_hours", "--to", tmp_path)
    isotach.spark.write(spark.read.parquet(str(tmp_path)), dataset, url=gateway.url)
    for name, keys in [("t2m_std", {"units": "degF"}), ("tp_mean", {"over": "24h:sum", "units": "in"})]:
        want = weather.read("even", name.split("_")[0], ensemble=name.split("_")[1], **keys).to_numpy()
        np.testing.assert_allclose(weather.read(dataset, name, **keys).to_numpy(), want, rtol=1e-4)


@pytest.mark.slow
def test_a_static_field_has_no_times(spark, gateway, weather, dataset):
    people = spark.createDataFrame(square(valid_time=None))
    isotach.spark.write(people, dataset, url=gateway.url, static=["x"])
    assert_same_rows(
        isotach.spark.read(spark, dataset, "x", url=gateway.url).toArrow(), weather.read(dataset, "x").to_arrow()
    )
    assert weather.read(dataset, "x").schema.names == ["lat", "lon", "x"]
