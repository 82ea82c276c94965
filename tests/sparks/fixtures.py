"""A pytest plugin: one Spark session for all tests, with two executor processes, on the loopback interface alone."""

import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyspark
import pytest
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

import isotach.spark
from sparks.samples import forecast, need

ROOT = Path(__file__).parents[2]
IS_SPARK_4 = not pyspark.__version__.startswith("3.")
ENVIRONMENT = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
    "SPARK_HOME": str(Path(pyspark.__file__).parent),
    "PYSPARK_PYTHON": sys.executable,
    "AWS_EC2_METADATA_DISABLED": "true",
}
# The jobs are short, so quick starts matter more than peak speed. The JDBC driver needs java.nio, which Spark opens.
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=UTC"


def fetch_jars():
    """Returns the folder of the JDBC driver and of S3A, which Maven fills when the list has changed."""
    wanted, folder = ROOT / "tests/sparks/pom.xml", ROOT / ".tools/spark-jars"
    fetched = folder / "pom.xml"
    if not fetched.exists() or fetched.read_bytes() != wanted.read_bytes():
        need("mvn")
        shutil.rmtree(folder, ignore_errors=True)
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", wanted, *goal], check=True)
        shutil.copy(wanted, fetched)
    return folder


def to_arrow(frame):
    """DataFrame.toArrow, for Spark 3.5."""
    return pa.Table.from_batches(
        batches := frame._collect_as_arrow(), None if batches else to_arrow_schema(frame.schema)
    )


@pytest.fixture(scope="session")
def jar():
    need("java")
    if not isotach.spark.JAR.exists():
        need("mvn")
    subprocess.run(["make", "--silent", "jar"], cwd=ROOT, check=True)
    return isotach.spark.JAR


@pytest.fixture(scope="session")
def spark(jar, gateway, tmp_path_factory):
    """Its catalog `weather` is the shared gateway."""
    scratch = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.adaptive.enabled": "false",  # it would merge these small partitions into one
        "spark.task.maxFailures": "3",
        "spark.sql.ansi.enabled": "true",  # Spark 3.5 offers casts only then
        "spark.sql.catalog.weather": "isotach.spark.Catalog",
        "spark.sql.catalog.weather.url": gateway.url,
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
    }
    for role in ("driver", "executor"):
        settings[f"spark.{role}.extraJavaOptions"] = JAVA_OPTIONS
        if IS_SPARK_4:  # the jars fit its Hadoop
            settings[f"spark.{role}.extraClassPath"] = f"{fetch_jars()}/*"
    with pytest.MonkeyPatch.context() as patch:
        if not IS_SPARK_4:
            patch.setattr(DataFrame, "toArrow", to_arrow, raising=False)
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            isotach.spark.register(session)
            yield session


@pytest.fixture
def load(spark, gateway, weather):
    return lambda **options: spark.read.format("isotach").options(**{"url": gateway.url} | options).load()


@pytest.fixture(scope="session")
def weather(gateway):
    """A client of a gateway with datasets in which a carelessly pushed filter gives other rows.

    ragged     runs that differ in their members, leads and levels; the newest is still arriving
    even       two whole runs
    observed   an analysis
    """
    client = isotach.connect(gateway.url)
    totals = {"period": {"tp": "lead"}}
    client.write("ragged", forecast(0, [0, 1, 2], range(0, 49, 6), [500, 850], 1), seal="all", **totals)
    client.write("ragged", forecast(12, [0, 1, 2, 3], range(0, 37, 6), [250, 500, 850], 2), seal="all", **totals)
    client.write("ragged", forecast(24, [0, 1], range(0, 13, 6), [500, 850], 3)[["t2m", "t"]], seal="none")
    for late in (0, 12):
        client.write("even", forecast(late, [0, 1, 2], range(0, 49, 6), [250, 500, 850], late), **totals)
    truth = forecast(0, [0], range(0, 61, 6), [500, 850], 4).isel(member=0, drop=True)
    truth = truth.assign_coords(lead=(truth.run + truth.lead).values).drop_vars("run").rename(lead="valid_time")
    client.write("observed", truth, period={"tp": "6h"})
    return client
