"""Writing DataFrames, with real executors. test_spark_write_rules.py has the cases that need none."""

import datetime as dt
import decimal

import numpy as np
import pyarrow.compute as pc
import pytest
from pyspark.errors import IllegalArgumentException
from pyspark.sql import functions as f
from reference import grids
from sparks.samples import ABOUT, assert_same_rows, commits_to

import isotach
import isotach.spark

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow


def save(frame, gateway, dataset, mode="append", **options):
    frame.write.format("isotach").options(url=gateway.url, dataset=dataset, **options).mode(mode).save()


@pytest.mark.parametrize("is_table", [False, True])
def test_what_was_read_is_written_back_as_one_commit(spark, load, gateway, weather, dataset, is_table):
    names = ["t"] if is_table else ["t2m", "tp", "t"]
    frame = spark.table("weather.even.isobaric") if is_table else load(dataset="even", variables=names, run="all")
    save(frame.repartition(3), gateway, dataset)
    assert_same_rows(*(weather.read(name, names, run="all").to_arrow() for name in (dataset, "even")))
    assert commits_to(weather, dataset) == 1
    described = (weather.variables(name).select(ABOUT) for name in (dataset, "even"))
    assert_same_rows(*(table.filter(pc.field("name").isin(names)) for table in described))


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


def test_a_job_that_fails_stores_nothing(spark, gateway, weather, dataset):
    frame = isotach.spark.read(spark, "even", "t2m", url=gateway.url, partitions=3)
    doomed = frame.where(f.assert_true(f.col("member") < 2, "the last partition fails").isNull())
    with pytest.raises(Exception, match="the last partition fails"):
        save(doomed, gateway, dataset)
    assert dataset not in weather.datasets()["name"].to_pylist()


def test_fields_that_lack_whole_rows_need_one_grid_for_all(load, gateway, weather, dataset):
    frame = load(dataset="even", variables="t2m", member=0).where("lat < lead_hours")
    with pytest.raises(Exception, match=r"use isotach\.spark\.write"):
        save(frame, gateway, dataset)
    assert dataset not in weather.datasets()["name"].to_pylist()
    isotach.spark.write(frame, dataset, url=gateway.url)
    save(frame, gateway, f"{dataset}_whole", grid="even")
    for name, rows in ((dataset, 8), (f"{dataset}_whole", 9)):
        got = weather.read(name, "t2m").to_arrow()
        assert len(got["lat"].unique()) == rows
        assert_same_rows(got.drop_null(), frame.dropna().toArrow())


def test_types_as_spark_users_have_them(spark, gateway, weather, dataset):
    cells = [(0.1, "0.3", 1), (0.1, "0.7", None), (0.2, "0.3", 3), (0.2, "0.7", 4)]
    rows = ", ".join(f"({lat}F, {lon}, {x or 'NULL'}, double('{x or 'NaN'}'))" for lat, lon, x in cells)
    keys = "date'2027-01-01' run, 6Y lead_hours, 850S level, 6L period_hours"
    frame = spark.sql(f"SELECT {keys}, * FROM VALUES {rows} AS cells(lat, lon, x, y)")
    options = {"level_type": "isobaric", "statistic": "sum", "layouts": ["map"], "published_after": 7}
    save(frame, gateway, dataset, **options)
    got = weather.read(dataset, ["x", "y"], run="2027-01-01T00", lead="6h", level=850, period="6h").to_xarray()
    assert (got.lat.values.tolist(), got.lon.values.tolist()) == ([0.2, 0.1], [0.3, 0.7])
    np.testing.assert_array_equal([got.x, got.y], [[[3, 4], [1, np.nan]]] * 2)
    stored = weather.fields(dataset).to_pylist()[0]
    assert (stored["layouts"], stored["available"]) == ("map", dt.datetime(2027, 1, 1, 7, tzinfo=dt.UTC))

    changed = frame.withColumn("x", f.lit(decimal.Decimal("1.5")))
    with pytest.raises(Exception, match="replace"):
        save(changed, gateway, dataset, **options)
    save(changed, gateway, dataset, "overwrite", **options)
    assert (weather.read(dataset, "x").to_numpy() == 1.5).all()
    with pytest.raises(IllegalArgumentException, match="note holds string"):
        save(frame.withColumn("note", f.lit("a")), gateway, dataset, **options)


def test_a_projected_grid_is_filtered_exactly_and_written_back(spark, load, gateway, client, dataset):
    grid = grids.Projected("+proj=lcc +lat_1=30 +lat_2=60 +lat_0=45 +lon_0=10", 40, 50, 50e3)
    client.write(dataset, grids.forecast(grid, ["t"], members=2, leads=1))
    rows = client.read(dataset, "t").to_arrow()
    lat, lon = rows["lat"].to_numpy(), rows["lon"].to_numpy()
    wanted = rows.filter((lat >= 44) & (lat <= 49) & (lon > 12))
    assert 0 < len(wanted) < len(rows) / 4
    for i, frame in enumerate((load(dataset=dataset, variables="t"), spark.table(f"weather.{dataset}.surface"))):
        part = frame.where("lat BETWEEN 44 AND 49 AND lon > 12")
        assert_same_rows(part.toArrow(), wanted)
        isotach.spark.write(part.orderBy(f.rand(0)), f"{dataset}_{i}", url=gateway.url)
        got = client.read(f"{dataset}_{i}", "t").to_arrow()
        assert_same_rows(got.select(["lat", "lon"]), rows.select(["lat", "lon"]))
        assert_same_rows(got.drop_null(), wanted.drop_null())


def test_descriptions_come_back_from_parquet(spark, cli, gateway, weather, dataset, tmp_path):
    flags = "--dataset", "even", "--variables", "t2m,tp", "--ensemble", "mean,std", "--units", "t2m=degC"
    cli("export", "--store", gateway.store, *flags, "--partition-by", "lead_hours", "--to", tmp_path)
    isotach.spark.write(spark.read.parquet(str(tmp_path)), dataset, url=gateway.url)
    for name, keys in [("t2m_std", {"units": "degF"}), ("tp_mean", {"over": "24h:sum", "units": "in"})]:
        want = weather.read("even", name.split("_")[0], ensemble=name.split("_")[1], **keys).to_numpy()
        np.testing.assert_allclose(weather.read(dataset, name, **keys).to_numpy(), want, rtol=1e-4)


def test_a_static_field_has_no_times(spark, gateway, weather, dataset):
    people = spark.sql("SELECT id DIV 2 AS lat, id % 2 AS lon, id AS x FROM range(0, 4, 1, 3)")
    isotach.spark.write(people, dataset, url=gateway.url, static=["x"])
    assert_same_rows(
        isotach.spark.read(spark, dataset, "x", url=gateway.url).toArrow(), weather.read(dataset, "x").to_arrow()
    )
    assert weather.read(dataset, "x").schema.names == ["lat", "lon", "x"]
