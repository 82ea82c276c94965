"""One Spark job on ensemble statistics: over Parquet files, and over the data source with and without `ensemble`."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

import isotach.spark
from bench import grib
from bench.common import CORES, Array, cached, say
from bench.programs import Programs
from bench.race import Contender, Tolerance, check, compare, race
from bench.report import ISOTACH, Row, Target, duration, judge, row_of
from bench.weather import REGIONAL
from bench.workspace import Workspace

PARQUET = "Spark on Parquet"
FREEZING = float(np.float32(273.15))
TOLERANCE = Tolerance(1e-4)


def write_parquet(workspace: Workspace, folder: Path) -> None:
    """Lays the files out as the job likes them best: one for each lead, with a cell's members side by side."""
    cube, grid = grib.read(REGIONAL, "t2m", workspace.grib(REGIONAL)), REGIONAL.grid
    lat, lon, member = np.meshgrid(grid.lats, grid.lons, np.arange(REGIONAL.members, dtype=np.int32), indexing="ij")
    coordinates = {"lat": lat.ravel(), "lon": lon.ravel(), "member": member.ravel()}
    for index, lead in enumerate(REGIONAL.leads):
        (partition := folder / f"lead_hours={lead}").mkdir()
        values = np.moveaxis(cube[:, index], 0, -1).ravel()
        parquet.write_table(pa.table(coordinates | {"t2m": values}), partition / "part.parquet")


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


def pool_members(members: DataFrame) -> DataFrame:
    return members.groupBy("lead_hours", "lat", "lon").agg(
        f.avg("t2m").alias("t2m_mean"),
        f.stddev("t2m").alias("t2m_std"),
        f.avg((f.col("t2m") < FREEZING).cast("int")).alias("t2m_p_lt_273_15"),
    )


def by_lead(statistics: DataFrame) -> Array:
    """The mean, the spread and the chance of frost, each averaged over the area."""
    weight = f.cos(f.radians("lat"))
    means = (f.sum(weight * f.col(name)) / f.sum(weight) for name in ("t2m_mean", "t2m_std", "t2m_p_lt_273_15"))
    return np.array(sorted(statistics.groupBy("lead_hours").agg(*means).collect()))


def spark_job(programs: Programs) -> list[Row]:
    workspace = programs.workspace
    programs.load(REGIONAL)
    files = cached(workspace.folder / "peers" / REGIONAL.name / "spark-parquet", partial(write_parquet, workspace))
    with session(workspace.scratch()) as spark:
        read = partial(isotach.spark.read, spark, REGIONAL.name, "t2m", url=programs.url)
        pushed = Contender(ISOTACH, ISOTACH, lambda _: by_lead(read(ensemble=["mean", "std", "p<273.15"])))
        rival = Contender(PARQUET, PARQUET, lambda _: by_lead(pool_members(spark.read.parquet(str(files)))))
        check([pushed, rival], [None], TOLERANCE)
        race([pushed, rival], [None], seconds=0)

        start = time.perf_counter()
        answer = by_lead(pool_members(read()))  # once, since it is slow
        unpushed = time.perf_counter() - start
        compare("Spark on the members", answer, pushed.answer(None), TOLERANCE)
    for contender in (pushed, rival):
        say(f"  {' '.join(map(duration, contender.seconds))}  {contender.name}")
    return [
        *judge("spark", [pushed, rival], [Target(PARQUET, ahead=5)]),
        row_of("spark, members pooled by Spark", unpushed, rival, Target(PARQUET)),
    ]
