"""Reading through the connector, with real executors. `make test-spark-3` runs this on Spark 3.5 too."""

import concurrent.futures
import contextlib
import datetime as dt
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from guarded import VALUES, get, guarded_fixture  # noqa: F401
from processes import environment
from pyspark.errors import AnalysisException, IllegalArgumentException
from pyspark.sql import functions as f
from sparks.fixtures import ENVIRONMENT, IS_SPARK_4, JAVA_OPTIONS
from sparks.samples import assert_same_rows, forecast, rows_scanned, scans_of

import isotach
import isotach.spark

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow

CELLS = 9 * 12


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
    assert scans_of(frame)[0].supportsColumnar()
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3, "the driver and two executors"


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


def test_places_come_from_files_and_text(load, weather, tmp_path):
    (sites := tmp_path / "sites.csv").write_text("\ufeffid,lat,lon\r\n武汉,30.6,114.3\r\nAccra,5.6,0\r\n")
    square = "POLYGON ((0 0, 90 0, 90 50, 0 50, 0 0))"
    for key, text, value in [("points", sites, sites), ("points", [(30.6, 114.3)], None), ("areas", square, [square])]:
        want = weather.read("even", "t2m", **{key: value or text}).to_arrow()
        assert_same_rows(load(path="even", variables="t2m", **{key: text}).toArrow(), want)


def test_a_frame_stays_on_its_snapshot_and_the_catalog_moves_on(spark, load, weather, dataset):
    weather.write(dataset, forecast(0, [0, 1], [0, 6], [500], 1)[["t2m"]])
    want = weather.read(dataset, "t2m").to_arrow()
    frames = [load(dataset=dataset, variables="t2m", partitions=2), spark.table(f"weather.{dataset}.surface")]
    weather.write(dataset, forecast(0, [0, 1], [0, 6], [500], 2)[["t2m"]], replace=True)
    weather.write(dataset, forecast(12, [0, 1], [0, 6], [500], 3)[["t2m"]])
    first = int(want.schema.metadata[b"isotach:snapshot"])
    for frame in (*frames, spark.sql(f"SELECT * FROM weather.{dataset}.surface VERSION AS OF {first}")):
        assert_same_rows(frame.where("lead_hours >= 0").toArrow(), want)
    assert spark.table(f"weather.{dataset}.surface").count() == 2 * len(want)


def test_a_statement_asks_once_for_the_tables_of_a_dataset(spark, weather, gateway):
    def asked():
        metrics = get(f"{gateway.http}/metrics").text
        return int(re.search(r'seconds_count{call="tables",front="spark"} (\d+)', metrics)[1])

    spark.table("weather.even.surface")
    before = asked()
    spark.sql("SELECT t2m - t FROM weather.even.surface JOIN weather.even.isobaric USING (run, member, lat, lon)")
    assert asked() == before + 1


def test_the_catalog_lists_datasets_and_their_tables(spark, weather):
    assert {"even", "ragged"} <= {row[0] for row in spark.sql("SHOW NAMESPACES IN weather").collect()}
    assert [row.tableName for row in spark.sql("SHOW TABLES IN weather.even").collect()] == ["isobaric", "surface"]
    for absent in ("even.hybrid", "absent.surface"):
        with pytest.raises(AnalysisException, match="cannot be found"):
            spark.table(f"weather.{absent}")
    with pytest.raises(Exception, match="only reads"):
        spark.sql("DROP TABLE weather.even.surface")


def test_the_catalog_has_station_reports(spark, cli, gateway, dataset, tmp_path):
    rows = "id,time,lat,lon,t,sky\n01009,2027-01-01T00:00Z,80,25,-12.5,\nX,2027-01-01T03:00Z,1,2,,clear\n"
    (reports := tmp_path / "reports.csv").write_text(rows)
    cli("ingest", "--server", gateway.url, "--dataset", dataset, reports)
    got = spark.sql(f"SELECT id, hour(time), t, sky FROM weather.{dataset}.reports ORDER BY 1").collect()
    assert got == [("01009", 0, -12.5, None), ("X", 3, None, "clear")]


@pytest.mark.parametrize("table", ["members", "weather.even.surface"])
def test_the_gateway_does_the_work(spark, load, table):
    load(dataset="even", variables="t2m,tp,lsm", run="all").createOrReplaceTempView("members")
    times, place = 2 * 9, "run, valid_time, lat, lon"
    for text, rows in {
        "SELECT t2m FROM {} WHERE lat = 15 AND lon = 30 AND member != 1": 2 * times,
        "SELECT t2m FROM {} WHERE (lat = 15 AND lon = 30 OR lat = -60 AND lon = 300) AND lead_hours IN (6, 7)": 12,
        "SELECT * FROM {} WHERE t2m > 999": 0,
        "SELECT * FROM {} LIMIT 5": 5,
        f"SELECT avg(t2m), stddev(t2m), count(*), avg(int(t2m < 273.15)) FROM {{}} GROUP BY {place}": times * CELLS,
        f"SELECT percentile(tp, 0.9) FROM {{}} GROUP BY {place}": times * CELLS * (1 if IS_SPARK_4 else 3),
        "SELECT t2m FROM {} JOIN (SELECT int(id) member FROM range(9) WHERE id % 7 = 2) USING (member)": times * CELLS,
    }.items():
        assert rows_scanned(spark.sql(text.format(table))) == rows, text
    narrow = spark.sql(f"SELECT tp FROM {table} WHERE member = 0")
    assert scans_of(narrow)[0].scan().readSchema().simpleString() == "struct<tp:float>"
    assert narrow._jdf.queryExecution().optimizedPlan().stats().sizeInBytes() == 12 * times * CELLS


def test_the_catalogue_answers_for_runs(spark, weather):
    frame = spark.sql("SELECT hour(max(run)), count(*) FROM weather.even.surface")
    assert rows_scanned(frame) == 1 + 2 * 3 * 9
    assert frame.collect() == [(12, 2 * 3 * 9 * CELLS)]
    assert spark.sql("SELECT max(run), count(*) FROM weather.even.surface WHERE member = 7").collect() == [(None, 0)]


def test_a_pushed_filter_does_not_leak_into_other_scans_of_the_frame(spark, load, weather):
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
            assert bytes_written(one) - earlier > 0.4 * want["t"].nbytes
            assert bytes_written(one) - earlier < want["t"].nbytes, "coordinates do not travel row by row"
    assert_same_rows(frame.toArrow(), want)


def test_tokens_and_tls(spark, guarded):
    access = {"url": guarded.url, "token": guarded.tokens["lab"], "tls_root_certs": guarded.ca.read_text()}
    reader = spark.read.format("isotach").options(**access, variables="t2m")
    reader.load("shown").write.format("isotach").options(**access).mode("append").save("lab_spark")
    np.testing.assert_array_equal(guarded.connect("lab").read("lab_spark", "t2m").to_numpy(), VALUES)
    assert guarded.tokens["lab"] not in reader.load("shown")._jdf.queryExecution().toString()
    with pytest.raises(IllegalArgumentException, match="may not read") as refused:
        reader.load("hidden")
    assert guarded.tokens["lab"] not in str(refused.value)
    with pytest.raises(IllegalArgumentException, match="may not write"):
        reader.load("shown").write.format("isotach").options(**access).mode("append").save("shown")
    with pytest.raises(Exception, match="SSLHandshakeException"):
        spark.read.format("isotach").options(url=guarded.url, variables="t2m").load("shown")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": "t2n"}, "t2n.*t2m"),
        ({"leed": "6h"}, "leed: not a key.*lead"),
        ({"partitions": "0"}, 'partitions: "0" is not a whole number'),
        ({"columns": "lat,t"}, "columns: there is no column t; there are .*run"),
        ({"shape": "array"}, "always a table"),
        ({"points": "absent.csv"}, "cannot read the file"),
        ({"request": "[1]"}, "request: .* is not a JSON object"),
        ({"url": "http://127.0.0.1"}, "not the address of a gateway"),
        ({"timeout": "soon"}, "whole number of seconds"),
    ],
)
def test_a_mistake_is_reported_by_load(load, options, message):
    with pytest.raises(IllegalArgumentException, match=message):
        load(**{"dataset": "even", "variables": "t2m"} | options)


def test_a_schema_of_the_users_picks_columns_and_keeps_their_types(spark, gateway, load, weather):
    reader = spark.read.format("isotach").options(url=gateway.url, dataset="even", variables="t2m")
    want = weather.read("even", "t2m").to_arrow().select(["lon", "lat"])
    for frame in (
        reader.schema("lon double, lat double").load(),
        load(path="even", variables="t2m", columns="lon,lat"),
    ):
        assert_same_rows(frame.toArrow(), want)
    with pytest.raises(IllegalArgumentException, match="t2m is float, not double"):
        reader.schema("t2m double").load()


def test_other_threads_know_the_format(load):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: load(dataset="even", variables="lsm").count()).result() == 9 * CELLS


def test_a_job_in_java(jar, gateway, weather, dataset, tmp_path):
    home = Path(ENVIRONMENT["SPARK_HOME"])
    source = Path(__file__).parent / "sparks/FromJava.java"
    subprocess.run(["javac", "-proc:none", "-cp", f"{home}/jars/*", "-d", tmp_path, source], check=True)
    subprocess.run(["jar", "cf", "job.jar", "FromJava.class"], cwd=tmp_path, check=True)
    flags = ["--master", "local[1]", "--conf", "spark.ui.enabled=false", "--driver-java-options", JAVA_OPTIONS]
    command = [home / "bin/spark-submit", *flags, "--jars", jar, "--class", "FromJava", "job.jar", gateway.url, dataset]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(ENVIRONMENT), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    want = weather.read("even", "t2m", ensemble="max").to_arrow()
    assert_same_rows(weather.read(dataset, "t2m_max").to_arrow(), want)
    assert str(len(want) - want["t2m_max"].null_count) in done.stdout.splitlines()
