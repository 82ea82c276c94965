"""Spark's driver and executors carry a token, and trust a given authority."""

import numpy as np
import pytest
from guarded import VALUES, guarded_fixture  # noqa: F401

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow


def test_spark_reads_and_writes_with_a_token(spark, guarded):
    access = {"url": guarded.url, "token": guarded.tokens["lab"], "tls_root_certs": guarded.ca.read_text()}
    reader = spark.read.format("isotach").options(**access, variables="t2m")
    reader.load("shown").write.format("isotach").options(**access).mode("append").save("lab_spark")
    np.testing.assert_array_equal(guarded.connect("lab").read("lab_spark", "t2m").to_numpy(), VALUES)
    with pytest.raises(Exception, match="may not read") as refused:
        reader.load("hidden")
    assert guarded.tokens["lab"] not in str(refused.value)
