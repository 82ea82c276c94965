"""Spark's own readers on exports, in a folder and on a real S3 server."""

import numpy as np
import pytest
import xarray as xr
from exported import assert_same_rows, data_files, exporting, wait_until
from pyarrow import fs
from s3 import s3_fixture  # noqa: F401
from sparks.samples import FIRST_RUN

import isotach

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def noise(serve, tmp_path_factory):
    """A store in which the request of `exporting` makes about a hundred files, and that request's table."""
    values = np.random.default_rng(0).normal(280, 10, (3, 8, 181, 360))
    values[values > 300] = np.nan
    axes = {"member": range(3), "lead": np.arange(8) * 6, "lat": 90 - np.arange(181), "lon": np.arange(360)}
    data = xr.DataArray(values, axes, name="t2m").assign_coords(run=FIRST_RUN)
    with serve(tmp_path_factory.mktemp("noise")) as running:
        client = isotach.connect(running.url)
        client.write("demo", data)
        return running.store, client.read("demo", "t2m").to_arrow()


def read_bucket(spark, s3, path):
    """Names the endpoint and the keys outright, so that S3A looks nowhere else."""
    settings = {
        "endpoint": s3.endpoint,
        "endpoint.region": s3.region,
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": s3.key,
        "secret.key": s3.secret,
    }
    options = {f"fs.s3a.{name}": value for name, value in settings.items()}
    return spark.read.options(**options).parquet(f"s3a://{path}")


@pytest.mark.parametrize(
    ("variables", "keys", "partition_by"),
    [
        ("t2m,tp,t", {"run": "all"}, "run,level"),
        ("t2m", {"run": "best", "ensemble": "mean,p>280"}, "valid_date"),
    ],
)
def test_a_folder(spark, cli, gateway, weather, tmp_path, variables, keys, partition_by):
    flags = [part for key, value in keys.items() for part in (f"--{key}", value)]
    request = ["--dataset", "ragged", "--variables", variables, *flags]
    cli("export", "--store", gateway.store, *request, "--partition-by", partition_by, "--to", tmp_path)
    lists = {key: value.split(",") for key, value in keys.items() if key == "ensemble"}
    want = weather.read("ragged", variables.split(","), **keys | lists).to_arrow()
    assert_same_rows(spark.read.parquet(str(tmp_path)).toArrow(), want)


def test_a_folder_whose_export_was_killed_and_resumed(spark, binary, cli, noise, tmp_path):
    store, want = noise
    with exporting(binary, "--store", store, "--to", tmp_path) as process:
        wait_until(lambda: len(data_files(tmp_path)) > 3)
    assert not (tmp_path / "_SUCCESS").exists()
    unfinished = spark.read.parquet(str(tmp_path)).toArrow()
    assert_same_rows(unfinished, want[: len(unfinished)])

    cli(*process.args[1:], "--file-size", "8MB")
    frame = spark.read.parquet(str(tmp_path))
    assert_same_rows(frame.toArrow(), want)

    # Spark skips row groups and pages by their statistics, which must then be right.
    rows = want.to_pandas()
    for condition, count in {
        "member = 1 AND lat = -90": len(rows.query("member == 1 and lat == -90")),
        "t2m IS NULL": rows.t2m.isna().sum(),
        "t2m < 240": (rows.t2m < 240).sum(),
    }.items():
        assert frame.where(condition).count() == count > 0, condition


def test_a_bucket_whose_server_was_stopped_in_mid_export(spark, binary, cli, noise, s3):
    (store, want), path = noise, s3.new_path()

    def names():
        found = s3.filesystem().get_file_info(fs.FileSelector(path, allow_not_found=True))
        return [entry.base_name for entry in found]

    with exporting(binary, "--store", store, "--to", s3.url(path), env=s3.env) as process:
        wait_until(lambda: len(names()) > 3)
        s3.stop()
    s3.start()
    assert "_SUCCESS" not in names()
    cli(*process.args[1:], "--file-size", "8MB", env=s3.env)
    assert_same_rows(read_bucket(spark, s3, path).toArrow(), want)
