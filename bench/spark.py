"""Queries in a local Spark: over the connector, and over Isotach's own Parquet export of the same rows."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

import isotach.spark
from bench.common import CORES, Array, say
from bench.programs import Programs
from bench.race import Contender, Tolerance, check, race
from bench.report import ISOTACH, Row, Target, duration, judge
from bench.weather import EUROPE, REGIONAL

PARQUET = "Spark on Parquet"
TOLERANCE = Tolerance(1e-4)

Cells = list[tuple[float, float]]


@contextmanager
def session(scratch: Path) -> Iterator[SparkSession]:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.master": f"local[{CORES}]",
        "spark.driver.memory": "4g",
        "spark.local.dir": str(scratch),
        "spark.sql.shuffle.partitions": str(2 * CORES),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.config(map=dict(settings)).getOrCreate() as spark:
        isotach.spark.register(spark)
        yield spark


def scan(rows: DataFrame, _: Cells) -> DataFrame:
    """Every row must reach Spark, as the gateway takes no product of columns."""
    return rows.agg(f.avg(f.col("t2m") * f.col("lat")), f.avg(f.col("t2m") * f.col("member")))


def across_members(rows: DataFrame, _: Cells) -> DataFrame:
    pooled = rows.groupBy("lead_hours", "lat", "lon").agg(f.avg("t2m").alias("mean"), f.stddev("t2m").alias("spread"))
    return pooled.groupBy("lead_hours").agg(f.avg("mean"), f.avg("spread"))


def point(rows: DataFrame, cells: Cells) -> DataFrame:
    lat, lon = cells[0]
    return rows.where((f.col("lat") == lat) & (f.col("lon") == lon)).select("member", "lead_hours", "t2m")


def join(rows: DataFrame, cells: Cells) -> DataFrame:
    listed = ", ".join(f"({number}, {lat}D, {lon}D)" for number, (lat, lon) in enumerate(cells))
    places = rows.sparkSession.sql(f"SELECT * FROM VALUES {listed} AS places(place, lat, lon)")
    return rows.join(places, ["lat", "lon"]).groupBy("place").agg(f.max("t2m"))


QUERIES = {"scan": (scan, 1), "groupBy": (across_members, 5), "point": (point, 3), "join": (join, 3)}


def answer(query: Callable[[DataFrame, Cells], DataFrame], rows: DataFrame, cells: Cells) -> Array:
    return np.array(sorted(query(rows, cells).collect()))


def spark_job(programs: Programs, seed: int) -> list[Row]:
    programs.load(REGIONAL)
    scratch, random = programs.workspace.scratch(), np.random.default_rng(seed)
    request = "--dataset", REGIONAL.name, "--variables", "t2m"
    programs.command("export", "--store", programs.workspace.store, *request, "--to", scratch / "parquet")

    def draw() -> list[Cells]:
        return [list(zip(*(random.choice(axis, 300).tolist() for axis in (EUROPE.lats, EUROPE.lons)), strict=True))]

    rows = []
    with session(scratch / "spark") as spark:
        frames = {
            ISOTACH: isotach.spark.read(spark, REGIONAL.name, "t2m", url=programs.url),
            PARQUET: spark.read.parquet(str(scratch / "parquet")),
        }
        for name, (query, ahead) in QUERIES.items():
            contenders = [Contender(source, source, partial(answer, query, frame)) for source, frame in frames.items()]
            check(contenders, draw(), TOLERANCE)
            race(contenders, (), seconds=3, draw=draw)
            for contender in contenders:
                say(f"  {' '.join(map(duration, contender.seconds))}  {name}: {contender.name}")
            rows += judge(f"Spark {spark.version}: {name}", contenders, [Target(PARQUET, ahead=ahead)])
    shutil.rmtree(scratch)
    return rows
