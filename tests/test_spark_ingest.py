"""Executors ingest into a bucket by themselves."""

import pytest
from s3 import s3_fixture  # noqa: F401
from test_ingest_remote import HOUR, RUN, holdings, publish

import isotach.spark
from bench import gfs
from bench.file_server import FileServer

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow

RUNS, LEADS, VARIABLES = [RUN + 6 * n * HOUR for n in range(5)], [0, 3], ["t2m", "u10"]


@pytest.fixture
def url(spark, s3, binary, monkeypatch):
    for name, value in (s3.env | {"ISOTACH_BIN": str(binary)}).items():
        monkeypatch.setenv(name, value)
        monkeypatch.setitem(spark.sparkContext.environment, name, value)
    return s3.url(s3.new_path())


def assert_holds(url, files, folder):
    with isotach.open(url) as bucket, isotach.open(folder) as local:
        local.ingest("gfs", files, variables=VARIABLES)
        assert holdings(bucket, "gfs") == holdings(local, "gfs")


def test_a_backfill_takes_up_what_is_missing(spark, url, tmp_path):
    with FileServer(tmp_path / "source") as server:
        files = [publish(server.folder, run, lead) for run in RUNS for lead in LEADS if (run, lead) != (RUNS[3], 3)]

        def backfill(state):
            flags = {"runs": "2026-12-01..2026-12-02/6h", "leads": LEADS, "variables": VARIABLES}
            pattern = f"{server.url}/{gfs.PATTERN}"
            return isotach.spark.ingest(spark, "gfs", pattern, store=url, tasks=6, state=tmp_path / state, **flags)

        with pytest.raises(isotach.NotFoundError, match=r"(?s)lacks 1 file.*1 of 6 tasks"):
            backfill("state")
        files.append(publish(server.folder, RUNS[3], 3))
        receipt = backfill("state")
        assert (receipt["added"], receipt["unchanged"]) == (2, 0)
        # Tasks that start afresh, as Spark's retries do, add nothing.
        receipt = backfill("lost")
        assert (receipt["added"], receipt["unchanged"]) == (0, 20)
    assert_holds(url, files, tmp_path / "local")


def test_the_files_of_a_run_are_one_commit(spark, url, tmp_path):
    files = [publish(tmp_path, run, lead) for lead in LEADS for run in RUNS]
    (damaged := tmp_path / "damaged.grib2").write_bytes(files[0].read_bytes()[:300])
    with pytest.raises(isotach.IsotachError, match="damaged"):
        isotach.spark.ingest(spark, "gfs", [*files, damaged], store=url, variables=VARIABLES, tasks=5)
    receipt = isotach.spark.ingest(spark, "gfs", files, store=url, variables=VARIABLES, tasks=5)
    assert receipt["added"] == 20
    assert [run["sealed"] for run in receipt["runs"]] == [True] * len(RUNS)
    assert_holds(url, files, tmp_path / "local")
