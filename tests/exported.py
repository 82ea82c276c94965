"""Reads exports back with other programs, and helps to interrupt them."""

import contextlib
import os
import subprocess
import time

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from fsspec.implementations.arrow import ArrowFSWrapper

# In files of 64 KiB, this takes hundreds of them: long enough to be interrupted.
LONG = {"dataset": "demo", "variables": "t2m", "member": "0..2"}


@contextlib.contextmanager
def exporting(binary, *flags, env=None):
    """Starts an export of LONG."""
    request = [part for key, value in LONG.items() for part in (f"--{key}", value)]
    command = [binary, "export", *request, "--file-size", "64KiB", *flags]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ISOTACH_")}
    with subprocess.Popen(command, env=inherited | (env or {}), stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def data_files(folder):
    return sorted(folder.rglob("*.parquet"))


def pyarrow_rows(path, partition_by=(), filesystem=None):
    partitioning = "hive" if partition_by else None
    return ds.dataset(path, format="parquet", partitioning=partitioning, filesystem=filesystem).to_table()


class Bucket(ArrowFSWrapper):
    protocol = "s3"


def duckdb_rows(path, filesystem=None):
    """DuckDB would download its own S3 client, so it is lent pyarrow's."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    if filesystem:
        connection.register_filesystem(Bucket(filesystem, skip_instance_cache=True))
        path = f"s3://{path}"
    return connection.execute("FROM read_parquet(?)", [f"{path}/**/*.parquet"]).to_arrow_table()


def assert_same_rows(got, want):
    """Ignores the order of rows and columns, and gives partition keys the types that readers cannot know."""
    columns = []
    for field in want.schema:
        column = got[field.name]
        if pa.types.is_timestamp(field.type) and not pa.types.is_timestamp(column.type):
            column = pc.strptime(column.cast(pa.string()), "%Y%m%dT%H", "us")
        columns.append(column.cast(field.type))
    if "valid_date" in got.column_names:
        assert got["valid_date"].cast(pa.date32()).equals(got["valid_time"].cast(pa.date32()))
    assert set(got.column_names) - {"valid_date"} == set(want.column_names)
    order = [(field.name, "ascending") for field in want.schema if field.type != pa.float32()]
    assert len(got) == len(want) > 0
    assert pa.table(columns, schema=want.schema).sort_by(order).equals(want.sort_by(order))
