"""Spark's JDBC source on the gateway's SQL, through the Flight SQL driver."""

import json

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sparks.samples import FIRST_RUN, assert_same_rows

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow


@pytest.fixture
def load(spark, gateway, weather):
    connection = {
        "url": gateway.url.replace("grpc:", "jdbc:arrow-flight-sql:") + "?useEncryption=false",
        "driver": "org.apache.arrow.driver.jdbc.ArrowFlightJdbcDriver",
    }
    return lambda **options: spark.read.format("jdbc").options(**connection, **options).load()


def assert_gives(frame, want):
    """The driver calls every integer unsigned, so Spark widens them."""
    widened = pa.schema(field.with_type(pa.int64()) if field.type == pa.int32() else field for field in want.schema)
    assert_same_rows(frame.select(*want.schema.names).toArrow(), want.cast(widened))


def test_a_table_in_partitions(load, weather):
    frame = load(dbtable="even.surface", partitionColumn="member", lowerBound=0, upperBound=3, numPartitions=3)
    want = weather.read("even", ["t2m", "tp", "lsm"], run="all").to_arrow()
    assert_gives(frame, want)
    assert frame.count() == want.num_rows


def test_filters_that_spark_pushes(load, weather):
    frame = load(dbtable="even.isobaric")
    chosen = frame.where("run = '2027-01-01 00:00:00' AND level IN (500, 850) AND lat BETWEEN 0 AND 30 AND t > 250")
    want = weather.read("even", "t", run=FIRST_RUN, level=[500, 850], box=(0, 0, 359, 30)).to_arrow()
    assert_gives(chosen, want.filter(pc.greater(want["t"], 250)))
    assert frame.where("lead_hours = 7").count() == 0


def test_a_request_as_a_query(load, weather):
    request = {"dataset": "even", "variables": "t2m", "points": [[30.6, 114.3]], "ensemble": ["mean", "q90"]}
    assert_gives(load(query=f"SELECT * FROM read('{json.dumps(request)}')"), weather.read(**request).to_arrow())
