"""Stored files through Python, the command line and HTTP."""

import hashlib
import io
import json
import random
import re
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

import pyarrow.parquet as pq
import pytest

import isotach

NAME = "radar"
SCANS = {f"2027-01-01T00:{6 * i:02}:00Z": random.Random(i).randbytes(size) for i, size in enumerate([0, 9, 3_000_001])}
FIRST, SECOND, LAST = SCANS


@pytest.fixture(scope="module", autouse=True)
def scans(client):
    for time, content in SCANS.items():
        client.write_file(NAME, "Z9010/base", time, content, name="雷达 scan.bin", published_after="1m")
    client.write_file(NAME, "Z9010/page", FIRST, io.BytesIO(b"<script>alert(1)</script>"), name='a";b.html')
    client.write_file(NAME, "Z90100", FIRST, b"other")


def test_list_latest_previous_and_next(client):
    def sizes(path="Z9010/base", **keys):
        return client.files(NAME, path, **keys)["bytes"].to_pylist()

    assert sizes() == [len(content) for content in SCANS.values()]
    assert sizes(time=slice(FIRST, SECOND)) == sizes(as_of=LAST) == [0, 9]
    assert sizes(before=LAST) == sizes(after=FIRST) == sizes(before="2027-01-01T00:07") == [9]
    assert sizes(before=FIRST) == sizes(after=LAST) == []
    assert sizes("Z9010", time="latest") == [3_000_001, 25]
    assert client.files(NAME, time=FIRST)["path"].to_pylist() == ["Z9010/base", "Z9010/page", "Z90100"]
    # XXH3's published digest of no bytes.
    assert client.files(NAME)["xxh128"][0].as_py() == "99aa06d3014798d86001c324468d497f"


def test_content(client, tmp_path):
    for time, content in SCANS.items():
        assert client.read_file(NAME, "Z9010/base", time=time) == content
    assert client.read_file(NAME, "Z9010/base", before=LAST) == SCANS[SECOND]
    client.save_file(NAME, "Z9010/base", tmp_path / "scan")
    with pytest.raises(isotach.ConflictError):
        client.save_file(NAME, "Z90100", tmp_path / "scan")
    assert (tmp_path / "scan").read_bytes() == SCANS[LAST]
    with pytest.raises(isotach.InvalidError, match="name one of Z9010/base, Z9010/page"):
        client.read_file(NAME, "Z9010")
    with pytest.raises(isotach.NotFoundError, match="has no file at those times"):
        client.read_file(NAME, "Z9010/base", after=LAST)


@pytest.mark.parametrize("path", ["", "../up", "/etc/passwd", "a//b", "a/./b", "a\\b", "a\nb", "x" * 300])
def test_a_path_cannot_point_anywhere(client, dataset, path):
    with pytest.raises(isotach.InvalidError, match="is not a path"):
        client.write_file(dataset, path, FIRST, b"x")
    with pytest.raises(isotach.InvalidError, match="is not a file's name"):
        client.write_file(dataset, "a", FIRST, b"x", name=path or "..")


def test_an_upload_that_breaks_off_stores_nothing(client):
    class Failing(io.BytesIO):
        def read(self, size):
            return super().read(size) or 1 / 0

    with pytest.raises(ZeroDivisionError):
        client.write_file(NAME, "broken", FIRST, Failing(SCANS[LAST]))
    with pytest.raises(isotach.NotFoundError):
        client.files(NAME, "broken")


def test_http(gateway):
    def get(route="file", headers=None, **keys):
        url = f"{gateway.http}/v1/datasets/{NAME}/{route}?{urlencode(keys)}"
        try:
            with urllib.request.urlopen(urllib.request.Request(url, headers=headers or {})) as answer:
                return answer.status, answer.headers, answer.read()
        except urllib.error.HTTPError as error:
            return error.code, error.headers, error.read()

    for time, content in SCANS.items():
        status, headers, body = get(path="Z9010/base", time=time)
        assert (status, body, int(headers["Content-Length"])) == (200, content, len(content))
    assert (headers.get_filename(), headers["Isotach-Time"]) == ("雷达 scan.bin", LAST)
    assert get(path="Z9010/base", headers={"If-None-Match": headers["ETag"]})[::2] == (304, b"")
    resumed = {"Range": "bytes=262000-", "If-Range": headers["ETag"]}
    assert get(path="Z9010/base", headers=resumed)[::2] == (206, SCANS[LAST][262000:])
    assert get(path="Z9010/base", headers=resumed | {"If-Range": '"old"'})[::2] == (200, SCANS[LAST])
    assert [row["time"] for row in json.loads(get("files", path="Z9010/base", after=FIRST)[2])] == [SECOND]
    sizes = pq.read_table(io.BytesIO(get("files", path="Z9010/base", format="parquet")[2]))["bytes"]
    assert sizes.to_pylist() == [len(SCANS[time]) for time in sorted(SCANS)]
    for keys in ({}, {"variable": "t"}):
        assert b"holds files, not grids" in get("neighbours", **keys)[2]
    assert get(path="../isotach.db")[0] == 404

    _, headers, _ = get(path="Z9010/page")
    assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == ("application/octet-stream", "nosniff")
    assert (headers.get_content_disposition(), headers.get_filename()) == ("attachment", 'a";b.html')
    assert "sandbox" in headers["Content-Security-Policy"]


@pytest.mark.parametrize("through", ["store", "server"])
def test_command_line(cli, gateway, tmp_path, through):
    files = ("files", f"--{through}", gateway.store if through == "store" else gateway.url, "--dataset", NAME)
    assert [row["bytes"] for row in json.loads(cli(*files, "--time", "latest", "--json").stdout)] == [3_000_001, 25, 5]
    assert cli(*files, "--path", "Z9010/base", "--before", LAST, "-o", "-", text=False).stdout == SCANS[SECOND]
    cli(*files, "--path", "Z9010/base", "-o", tmp_path / "scan")
    assert "exists" in cli(*files, "--path", "Z90100", "-o", tmp_path / "scan", code=2).stderr
    cli(*files, "--path", "none", "-o", tmp_path / "none", code=3)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [SCANS[LAST]]


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads a process's peak memory from /proc")
def test_a_large_file_takes_little_memory(serve, tmp_path):
    class Endless(io.RawIOBase):
        left, digest = 300, hashlib.sha256()

        def read(self, _):
            self.left -= 1
            part = SCANS[LAST][self.left :][: 1 << 20] if self.left >= 0 else b""
            self.digest.update(part)
            return part

    with serve(tmp_path / "store") as own, isotach.connect(own.url) as client:
        client.write_file("big", "a", FIRST, source := Endless())
        with urllib.request.urlopen(f"{own.http}/v1/datasets/big/file?path=a") as answer:
            assert hashlib.file_digest(answer, "sha256").digest() == source.digest.digest()
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{own.process.pid}/status").read_text())
        assert int(peak[1]) < 250_000
        client.remove("big")
