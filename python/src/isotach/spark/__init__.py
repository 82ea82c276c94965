"""A data source for Spark. docs/spark.md is its manual.

isotach.spark.register(spark)
spark.read.format("isotach").options(url=url, dataset="ens", variables="t2m", ensemble="mean,std").load()
"""

from isotach.errors import require

require("pyspark")

from isotach.spark.frames import read, register, write  # noqa: E402

__all__ = ["read", "register", "write"]
