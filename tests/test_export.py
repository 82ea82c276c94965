"""Exports to folders, through the command and through a gateway, read back by pyarrow, DuckDB and polars."""

import json
import re
import signal
from pathlib import Path

import duckdb
import polars
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from exported import LONG, assert_same_rows, data_files, duckdb_rows, exporting, pyarrow_rows, wait_until

import isotach

SITES = {"lat": [30.6, -33.9, 89.9, 30.6], "lon": [114.3, 151.2, 0, 114.3], "id": ["武汉", "a/b: 5%", "../up", "x=1"]}


@pytest.fixture(scope="module")
def store(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "data"
    cli("demo", "--store", folder)
    return folder


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return tmp_path_factory.mktemp("lake")


@pytest.fixture(scope="module")
def server(serve, store, lake):
    with serve(store, "--export-to", lake) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    return isotach.connect(server.url)


@pytest.mark.parametrize(
    ("variables", "keys", "partition_by"),
    [
        (["t2m", "tp"], {"lead": "0h..12h", "member": [0, 1]}, []),
        ("t", {"run": "all", "box": (-20, 30, 40, 70), "lead": [0, 6], "member": 3}, ["run", "level"]),
        ({"wind": "hypot(u10, v10)"}, {"ensemble": ["mean", "p>10"], "lead": "6h..24h"}, ["lead_hours"]),
        ({"warm": "where(t2m > 290, t2m, sqrt(-1 - t2m))"}, {"member": 0, "lead": "0h..24h"}, ["valid_date"]),
        ("t2m", {"points": SITES, "run": "best"}, ["point"]),
        ("t2m", {"points": SITES, "run": "all", "over": "24h:max"}, ["member", "valid_time"]),
        ("t2m", {"verify": {"against": "demo_analysis"}, "run": "all", "stride": 10}, []),
    ],
)
def test_readers_see_what_read_gives(client, lake, dataset, variables, keys, partition_by):
    selection, to = client.read("demo", variables, **keys), lake / dataset
    status = selection.export(to, partition_by=partition_by).wait()
    want = selection.to_arrow()
    assert (status["rows"], status["files"]) == (len(want), len(data_files(to)))
    assert status["bytes"] == sum(file.stat().st_size for file in data_files(to))
    assert_same_rows(pyarrow_rows(to, partition_by), want)
    assert_same_rows(duckdb_rows(to), want)
    assert_same_rows(polars.read_parquet(to / "**/*.parquet", hive_partitioning=True).to_arrow(), want)
    assert_same_rows(polars.scan_parquet(to).collect().to_arrow(), want)
    assert (to / "_SUCCESS").stat().st_mtime_ns >= max(file.stat().st_mtime_ns for file in data_files(to))


def test_files_have_units_statistics_and_plain_encodings(cli, client, store, tmp_path):
    flags = "--dataset", "demo", "--variables", "t2m,tp", "--units", "t2m=degC", "--member", "0,1"
    done = cli("export", "--store", store, *flags, "--to", tmp_path, "--file-size", "3MB", "--json")
    want = client.read("demo", ["t2m", "tp"], units={"t2m": "degC"}, member=[0, 1]).to_arrow()
    assert json.loads(done.stdout)["rows"] == len(want)
    assert pq.read_table(tmp_path, page_checksum_verification=True).equals(want), "the order is that of read"
    assert len(data_files(tmp_path)) > 1
    for path in data_files(tmp_path):
        file = pq.ParquetFile(path)
        assert path.stat().st_size <= 3e6
        assert file.schema_arrow.field("t2m").metadata[b"units"] == b"degC"
        for group in range(file.num_row_groups):
            for i, values in enumerate(file.read_row_group(group).columns):
                chunk, bounds = file.metadata.row_group(group).column(i), pc.min_max(values).as_py()
                assert (chunk.statistics.min, chunk.statistics.max) == (bounds["min"], bounds["max"])
                assert chunk.statistics.null_count == values.null_count
                assert chunk.compression == "ZSTD" and chunk.has_column_index and chunk.has_offset_index
                assert set(chunk.encodings) <= {"PLAIN", "RLE", "RLE_DICTIONARY"}
    query = f"SELECT decode(value) FROM parquet_kv_metadata('{path}') WHERE key = 'isotach:units'"
    assert json.loads(duckdb.sql(query).fetchone()[0]).items() >= {"t2m": "degC", "lat": "degrees_north"}.items()

    fragments = pq.ParquetDataset(tmp_path).fragments
    groups = [len(f.split_by_row_group((pc.field("member") == 1) & (pc.field("lead_hours") == 60))) for f in fragments]
    assert 0 < sum(groups) < sum(f.num_row_groups for f in fragments) / 4, "a reader skips most row groups"


@pytest.fixture(scope="module")
def long_result(client):
    return client.read(**LONG).to_arrow()


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_an_interrupted_command_is_finished_by_the_same_one(binary, cli, store, long_result, tmp_path, how, code):
    with exporting(binary, "--store", store, "--to", tmp_path) as process:
        wait_until(lambda: len(data_files(tmp_path)) >= 3)
        process.send_signal(how)
        assert process.wait() == code
    assert not (tmp_path / "_SUCCESS").exists()
    kept = pq.read_table(tmp_path)
    assert kept.equals(long_result.slice(0, len(kept)))

    assert f"{len(kept):,} of them were there already" in cli(*process.args[1:]).stdout
    assert pq.read_table(tmp_path).equals(long_result)
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".parquet"} == {"_SUCCESS", "_isotach.json"}


def test_a_job_outlives_neither_a_cancel_nor_its_gateway_and_can_be_finished(serve, store, long_result, tmp_path):
    def start(gateway):
        return isotach.connect(gateway.url).read(**LONG).export(tmp_path, file_size="64KiB")

    with serve(store, "--export-to", tmp_path) as gateway:
        job = start(gateway)
        with pytest.raises(TimeoutError):
            job.wait(0)
        wait_until(lambda: job.status()["files"] >= 2)
        stopped = isotach.connect(gateway.url).export_job(job.id).cancel()
        assert stopped["state"] == "canceled" and stopped["rows"] < len(long_result)
        with pytest.raises(isotach.CanceledError):
            job.wait()
        job = start(gateway)
        wait_until(lambda: job.status()["files"] >= stopped["files"] + 3)
        gateway.process.kill()
        gateway.process.wait()
    assert not (tmp_path / "_SUCCESS").exists()

    with serve(store, "--export-to", tmp_path) as gateway:
        with pytest.raises(isotach.NotFoundError, match="restarts"):
            isotach.connect(gateway.url).export_job(job.id).status()
        seen = []
        status = start(gateway).wait(progress=seen.append)
    assert seen[-1] == status and 0 < status["rows_kept"] < status["rows"]
    assert pq.read_table(tmp_path).equals(long_result)


def test_interrupting_the_command_cancels_its_job(binary, cli, server, lake, long_result):
    to = lake / "interrupted"
    with exporting(binary, "--server", server.url, "--to", to) as process:
        wait_until(lambda: data_files(to))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert not (to / "_SUCCESS").exists()
    assert f"{len(long_result):,} rows" in cli(*process.args[1:]).stdout, "no job stands in the way"
    assert pq.read_table(to).equals(long_result)


def test_a_gateway_exports_only_where_it_is_allowed(cli, gateway, server, lake, tmp_path):
    request = "export", "--dataset", "demo", "--variables", "t2m", "--lead", "0", "--to"
    assert "--export-to" in cli(*request, tmp_path / "a", "--server", gateway.url, code=2).stderr
    (lake / "link").symlink_to(tmp_path)
    for to in (tmp_path / "a", f"{lake}/../{tmp_path.name}/a", lake / "link/a", "a"):
        assert str(lake) in cli(*request, to, "--server", server.url, code=2).stderr
    assert not list(tmp_path.iterdir())


def test_mistakes_lose_nothing(cli, client, store, lake, tmp_path):
    request = "export", "--store", store, "--dataset", "demo", "--variables", "t2m", "--lead", "0", "--to"
    mine = tmp_path / "mine.txt"
    mine.write_text("mine")
    assert "mine.txt" in cli(*request, tmp_path, code=4).stderr
    assert "not a directory" in cli(*request, mine, code=2).stderr
    assert "empty" in cli(*request, "", code=2, cwd=tmp_path).stderr
    assert "s3://" in cli(*request, "ftp://bucket/a", code=9).stderr
    assert "lead_hours" in cli(*request, tmp_path / "a", "--partition-by", "lead", code=2).stderr
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(mine, "mine")]
    with pytest.raises(isotach.InvalidError, match="file_size"):
        client.read("demo", "t2m").export(lake / "small", file_size=10)


def test_the_examples_work(cli, store, tmp_path):
    manual = (Path(__file__).parents[1] / "docs/export.md").read_text().replace("\\\n", "")
    pattern = r"^ *isotach export --store data (.* --to out/.*)$"
    examples = re.findall(pattern, cli("export", "--help").stdout + manual, re.MULTILINE)
    assert len(examples) >= 3
    for i, example in enumerate(examples):
        (folder := tmp_path / str(i)).mkdir()
        cli("export", "--store", store, *example.split(), "--stride", "8", cwd=folder)
        assert len(pq.read_table(next(folder.rglob("_SUCCESS")).parent)) > 0
