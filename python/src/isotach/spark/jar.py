"""Adds the connector to a session that is running already."""

from pathlib import Path

from pyspark.sql import SparkSession

from isotach.errors import UnsupportedError

JAR = Path(__file__).with_name("isotach-spark.jar")


def register(spark: SparkSession) -> None:
    """Makes the format "isotach" and the catalog known to the driver and the executors, which need no Python for it."""
    if not JAR.exists():
        raise UnsupportedError(
            "this installation of isotach lacks the Spark connector: install the wheel of a release, "
            "or run `make jar` in the checkout and install again"
        )
    if not hasattr(spark, "_jsc"):  # Spark Connect
        spark.addArtifacts(str(JAR))
        return
    spark.sparkContext._jsc.addJar(str(JAR))
    # That serves the executors. ADD JAR would serve the driver too, but in Spark 3.5 only this thread of it.
    java = spark.sparkContext._gateway.jvm  # type: ignore[union-attr]
    loader = java.Thread.currentThread().getContextClassLoader()
    while loader is not None and loader.getClass().getName() != "org.apache.spark.util.MutableURLClassLoader":
        loader = loader.getParent()
    if loader is None:
        spark.sql(f'ADD JAR "{JAR.as_uri()}"')
    else:
        loader.addURL(java.java.io.File(str(JAR)).toURI().toURL())
