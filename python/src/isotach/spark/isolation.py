"""Gives every scan of a DataFrame its own partitions, without which pushing filters down gives wrong answers.

Spark (4.1 to 4.3 at least) keeps one plan for each `load()` of a Python source, and a pushed filter overwrites it.
After `frame.where(...).count()`, `frame.count()` would count the filtered rows, and a self-join would filter both
sides alike. Python is not called for those scans, so only the JVM can prevent it. OwnScans.java does, and is compiled
by the compiler that Spark carries for its generated code.
"""

import logging
import weakref
from importlib import resources
from typing import Any

from pyspark.sql import SparkSession

_isolated: weakref.WeakSet[SparkSession] = weakref.WeakSet()


def install(spark: SparkSession, source: str) -> bool:
    """Says whether filters can safely be pushed into that source."""
    if spark in _isolated:
        return True
    session: Any = spark
    try:
        compiler = session._jvm.org.codehaus.janino.SimpleCompiler()
        compiler.setParentClassLoader(session._jsparkSession.getClass().getClassLoader())
        compiler.cook(resources.files(__package__).joinpath("OwnScans.java").read_text())
        rule = compiler.getClassLoader().loadClass("OwnScans").newInstance()
        rule.install(session._jsparkSession, source)
    except Exception as error:  # Spark Connect has no JVM here, and another Spark may have other internals
        logging.getLogger(__name__).warning("Spark will apply all filters itself, which is slower: %s", error)
        return False
    _isolated.add(spark)
    return True
