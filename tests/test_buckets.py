"""Stores in a bucket, and files fetched from one, through the command and Python, on a real S3 server."""

import shutil
from pathlib import Path

import pytest
from s3 import s3_fixture  # noqa: F401
from test_ingest_remote import RUN, holdings, publish

import isotach
from bench import gfs

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parents[1] / "store/testdata/format1"


@pytest.fixture
def url(s3, binary, monkeypatch):
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    return s3.url(s3.new_path())


def answers(location):
    """All that the sample of format 1 holds, also as it was before a field was replaced."""
    with isotach.open(location, create=False) as client:
        (grids,) = set(client.datasets()["name"].to_pylist()) - {"stations", "files"}
        asked = [
            client.read(grids, "vsw", run="all", **keys).to_arrow()
            for keys in ({}, {"as_of": "2026-12-01T05"}, {"box": (0, -90, 359, 90), "layout": "series"})
        ]
        asked += [client.sql("SELECT * FROM stations.reports ORDER BY ALL"), client.fields(grids).to_arrow()]
        return [table.to_pandas().to_csv() for table in asked]


def test_a_folder_of_format_1_goes_into_a_bucket_and_back(cli, url, tmp_path):
    old, back = shutil.copytree(FORMAT_1, tmp_path / "old"), tmp_path / "back"
    cli("copy", "--from", old, "--to", url)
    cli("copy", "--from", url, "--to", back)
    assert answers(url) == answers(back) == answers(old)
    assert min(text.count("\n") for text in answers(old)) > 10
    for store in url, back:
        assert "files" in cli("check", "--store", store).stdout


def test_a_notebook_and_a_gateway_share_a_bucket(url, serve, tmp_path):
    files = [publish(tmp_path, RUN, lead) for lead in (0, 3)]
    with isotach.open(tmp_path / "store") as local, isotach.open(url) as remote:
        for client in local, remote:
            client.ingest("gfs", files)
        with serve(f"{url}&read_only=true&cache={tmp_path}/cache") as gateway, isotach.connect(gateway.url) as served:
            assert holdings(served, "gfs") == holdings(remote, "gfs") == holdings(local, "gfs")
    assert any(path.is_file() for path in (tmp_path / "cache").glob("*/*"))


def test_a_backfill_from_a_bucket(url, s3, tmp_path):
    path = s3.new_path()
    files = [publish(tmp_path, RUN, lead) for lead in (0, 3)]
    for file in (*files, files[0].with_name(files[0].name + ".idx")):
        with s3.filesystem().open_output_stream(f"{path}/{file.relative_to(tmp_path)}") as stream:
            stream.write(file.read_bytes())
    pattern, choice = s3.url(f"{path}/{gfs.PATTERN}"), {"variables": ["t2m", "u10"], "state": tmp_path / "state"}
    with isotach.open(tmp_path / "store") as client:
        assert client.ingest("fetched", pattern, runs="2026-12-01", leads=[0, 3], **choice)["added"] == 4
        client.ingest("read", files, variables=choice["variables"])
        assert holdings(client, "fetched") == holdings(client, "read")
        with pytest.raises(isotach.NotFoundError, match="lacks 1 file"):
            client.ingest("fetched", pattern, runs="2026-12-01", leads=[0, 3, 6], **choice)
