"""Reading through the data source, with real executors."""

import contextlib
import datetime as dt
import json
import re
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as f
from sparks.samples import PUSHDOWN, assert_same_rows, forecast

import isotach
import isotach.spark

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow


@pytest.fixture
def load(spark, gateway, weather):
    return lambda **options: spark.read.format("isotach").options(**{"url": gateway.url} | options).load()


def sizes_of_partitions(frame):
    return [row["count"] for row in frame.groupBy(f.spark_partition_id()).count().collect()]


def test_partitions_are_even_and_make_the_table_of_read(spark, load, weather):
    frame = load(dataset="even", variables="t2m,tp,t", run="all", partitions=4)
    want = weather.read("even", ["t2m", "tp", "t"], run="all").to_arrow()
    assert_same_rows(frame.toArrow(), want)
    assert frame.schema["t2m"].metadata["units"] == "K"
    sizes = sizes_of_partitions(frame)
    assert len(sizes) == 4
    assert max(sizes) < 1.05 * min(sizes)
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3, "the driver and two executors"


def test_a_large_result_has_a_partition_for_each_endpoint(load, weather, dataset):
    data = forecast(0, [0, 1], [0, 6], [500], 0)[["t2m"]].isel(lat=[0] * 721, lon=[0] * 720)
    weather.write(dataset, data.assign_coords(lat=[90 - i / 4 for i in range(721)], lon=[i / 2 for i in range(720)]))
    sizes = sizes_of_partitions(load(dataset=dataset, variables="t2m", columns="t2m"))
    assert sizes == [721 * 720 * 2] * 2


def test_options_take_text_json_and_python_values(spark, gateway, load, weather):
    keys = {"ensemble": ["mean", "p>15"], "over": "24h:max", "timezone": "Asia/Shanghai", "min_members": 2}
    variables = {"warm": "t2m", "gap": "max(t2m - t, 0)"}
    want = weather.read(
        "even", variables, units={"warm": "degC"}, lead=slice(6, 48), level=[850, 500], box=(-70, 0, 70, 50), **keys
    ).to_arrow()
    frame = load(
        dataset="even",
        variables="warm=t2m, gap=max(t2m - t, 0)",
        units="warm=degC",
        lead="6h..48h",
        level="[850, 500]",
        box=(-70, 0, 70, 50),
        run=dt.datetime(2027, 1, 1, 12),
        **keys,
    )
    assert_same_rows(frame.toArrow(), want)

    sites = pd.DataFrame({"lat": [30.6, 89], "lon": [114.3, 0]}, index=["Wuhan", "outside"])
    keys = {"points": sites, "lead": slice(dt.timedelta(hours=6), None), "member": range(2)}
    frame = isotach.spark.read(spark, ["even", "ragged"], "t2m", url=[gateway.url], partitions=3, **keys)
    assert_same_rows(frame.toArrow(), weather.read(["even", "ragged"], "t2m", **keys).to_arrow())


def test_a_table_in_sql(spark, gateway, weather):
    request = json.dumps({"dataset": "even", "variables": "t2m", "verify": {"against": "observed"}})
    spark.sql(f"CREATE TEMPORARY VIEW scores USING isotach OPTIONS (url '{gateway.url}', request '{request}')")
    assert_same_rows(spark.table("scores").toArrow(), weather.read("even", "t2m", verify="observed").to_arrow())


def test_a_frame_stays_on_its_snapshot_also_when_tasks_are_retried(load, weather, dataset, pushdown):
    weather.write(dataset, forecast(0, [0, 1], [0, 6], [500], 1)[["t2m"]])
    want = weather.read(dataset, "t2m").to_arrow()
    frame = load(dataset=dataset, variables="t2m", partitions=2)
    weather.write(dataset, forecast(0, [0, 1], [0, 6], [500], 2)[["t2m"]], replace=True)
    weather.write(dataset, forecast(12, [0, 1], [0, 6], [500], 3)[["t2m"]])

    def fail_once(batches):
        from pyspark import TaskContext

        yield from batches
        assert TaskContext.get().attemptNumber() > 0

    assert_same_rows(frame.where("lead_hours >= 0").mapInArrow(fail_once, frame.schema).toArrow(), want)


def test_filters_give_the_same_rows_with_and_without_pushdown(spark, load, weather, pushdown):
    whole = weather.read("ragged", ["t2m", "t"], run="all").to_arrow()
    first_run, c = pd.Timestamp("2027-01-01T00Z"), pc.field
    cases = {
        "run = timestamp'2027-01-01 08:00:00+08:00' AND member IN (1, 7) AND lat BETWEEN 0 AND 45.5 AND t2m > 280.1": (
            (c("run") == first_run)
            & (c("member") == 1)
            & (c("lat") >= 0)
            & (c("lat") <= 45.5)
            & (c("t2m").cast("float64") > 280.1)
        ),
        "level != 500 AND t2m IS NULL AND (member = 0 OR lon < 100)": (
            (c("level") != 500) & c("t2m").is_null() & ((c("member") == 0) | (c("lon") < 100))
        ),
        "lead_hours = 7": c("lead_hours") == 7,
    }
    frame = load(dataset="ragged", variables="t2m,t", run="all")
    for setting in ("true", "false"):
        spark.conf.set(PUSHDOWN, setting)
        for text, expression in cases.items():
            want = whole.filter(expression)
            assert (want.num_rows == 0) == (text == "lead_hours = 7")
            assert_same_rows(frame.where(text).toArrow(), want)
        plan = frame.where("member = 1")._jdf.queryExecution().executedPlan().toString()
        assert ("Filter (" in plan) == (setting == "false"), "Spark filters only what it has not pushed"


def test_a_pushed_filter_does_not_leak_into_other_scans_of_the_frame(spark, load, weather, pushdown):
    frame = load(dataset="even", variables="t2m", lead="6h")
    each = weather.read("even", "t2m", lead="6h", member=0).to_arrow().num_rows
    assert frame.where("member = 0").count() == each
    assert frame.count() == 3 * each
    three_scans = frame.where("member = 0").union(frame).union(frame.where("member > 1"))
    assert dict(three_scans.groupBy("member").count().collect()) == {0: 2 * each, 1: each, 2: 2 * each}
    frame.createOrReplaceTempView("members")
    nested = "SELECT count(*) FROM members WHERE member > (SELECT max(member) FROM members WHERE member < 1)"
    assert spark.sql(nested).first()[0] == 2 * each


def bytes_written(gateway):
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{gateway.process.pid}/io").read_text())[1])


def test_tasks_spread_over_gateways_and_pass_over_a_dead_one(load, weather, gateway, serve):
    want = weather.read("even", "t", run="all").to_arrow()
    with contextlib.ExitStack() as running:
        second = running.enter_context(serve(gateway.store))
        frame = load(url=f"{second.url}, {gateway.url}", dataset="even", variables="t", run="all", partitions=4)
        before = [bytes_written(one) for one in (gateway, second)]
        assert_same_rows(frame.toArrow(), want)
        for one, earlier in zip((gateway, second), before, strict=True):
            assert bytes_written(one) - earlier > 0.4 * want.nbytes
    assert_same_rows(frame.toArrow(), want)


def test_a_mistake_is_reported_by_load(load):
    with pytest.raises(PySparkException, match=r"t2n.*t2m"):
        load(dataset="even", variables="t2n")
