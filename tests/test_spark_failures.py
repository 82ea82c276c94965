"""Executors and gateways are killed in the middle of a stream."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from pyspark.sql import functions as f
from sparks.relay import relay
from sparks.samples import FIRST_RUN, HOUR, commits_to

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow

# One part of them is more than the sockets hold.
VALUES = np.random.default_rng(0).integers(0, 99, (8, 361, 720))
MIDDLE = 1_500_000


@pytest.fixture(scope="module")
def large(client):
    axes = {"valid_time": FIRST_RUN + np.arange(8) * HOUR, "lat": 90 - np.arange(361) / 2, "lon": np.arange(720) / 2}
    client.write("large", xr.DataArray(VALUES, axes, name="x"), layouts="map")


def assert_all_is_read(frame):
    """A value counts by its place, so that no lost or repeated row can hide."""
    got = frame.agg(f.count("x"), f.sum(f.col("x") * (2 * f.col("lon") + f.hour("valid_time")))).first()
    assert got == (VALUES.size, (VALUES * (np.arange(720) + np.arange(8)[:, None, None])).sum())


def assert_is_copied(load, client, url, dataset):
    frame = load(dataset="large", variables="x", time="..2027-01-01T01")
    frame.write.format("isotach").options(url=url, layouts="map").mode("append").save(dataset)
    np.testing.assert_array_equal(client.read(dataset, "x").to_numpy(), VALUES[:2])
    assert commits_to(client, dataset) == 1


def killing(gateway):
    return lambda: (gateway.process.kill(), gateway.process.wait())


def failed_tasks(spark, group):
    tracker = spark.sparkContext.statusTracker()
    stages = (stage for job in tracker.getJobIdsForGroup(group) for stage in tracker.getJobInfo(job).stageIds)
    return sum(info.numFailedTasks for stage in stages if (info := tracker.getStageInfo(stage)))


def test_another_gateway_goes_on_from_the_same_row(spark, large, load, serve, gateway):
    spark.sparkContext.setJobGroup("failover", "")
    with serve(gateway.store) as doomed, relay(doomed, MIDDLE, killing(doomed)) as url:
        assert_all_is_read(load(url=f"{url},{gateway.url}", dataset="large", variables="x", partitions=1))
    assert failed_tasks(spark, "failover") == 0


def test_a_cut_stream_fails_its_task(large, load, serve, gateway):
    with serve(gateway.store) as doomed, relay(doomed, MIDDLE, killing(doomed)) as url:
        frame = load(url=url, dataset="large", variables="x", partitions=1, timeout=3)
        with pytest.raises(Exception, match="no gateway answers"):
            frame.agg(f.count("x")).first()


def test_a_write_outlives_a_gateway(large, load, serve, gateway, client, dataset):
    with serve(gateway.store) as doomed, relay(doomed, MIDDLE, killing(doomed)) as url:
        # Each of the four tasks starts at the doomed one.
        assert_is_copied(load, client, ",".join([url] * 4 + [gateway.url]), dataset)


def test_a_job_outlives_its_executors(spark, large, load, gateway, client, dataset):
    driver, killed = spark.sparkContext._gateway.proc.pid, []

    def kill_executors():
        children = " ".join(task.read_text() for task in Path(f"/proc/{driver}/task").glob("*/children")).split()
        executors = [int(pid) for pid in children if b"ExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_bytes()]
        assert executors
        for pid in executors:
            os.kill(pid, signal.SIGKILL)
        killed.append(executors)

    spark.sparkContext.setJobGroup("executors", "")
    with relay(gateway, MIDDLE, kill_executors) as url:
        assert_all_is_read(load(url=url, dataset="large", variables="x", partitions=2))
    assert failed_tasks(spark, "executors") > 0
    with relay(gateway, MIDDLE, kill_executors) as url:
        assert_is_copied(load, client, url, dataset)
    assert len(killed) == 2
