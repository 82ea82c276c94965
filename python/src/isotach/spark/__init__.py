"""Brings the Spark connector, which is a jar, to PySpark. docs/spark.md is its manual.

isotach.spark.register(spark)
spark.read.format("isotach").options(url=url, dataset="ens", variables="t2m", ensemble="mean,std").load()
"""

from isotach.errors import require

require("pyspark")

from isotach.spark.backfill import ingest  # noqa: E402
from isotach.spark.frames import read, write  # noqa: E402
from isotach.spark.jar import JAR, register  # noqa: E402

__all__ = ["JAR", "ingest", "read", "register", "write"]
