"""A gateway as its operator sees it: configuration, metrics, logs, limits and shutdown."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from guarded import DATA, eventually, get

import isotach

INVALID = 2


def metrics(gateway):
    lines = get(f"{gateway.http}/metrics").text.splitlines()
    return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}


def test_flags_beat_variables_which_beat_the_file(cli, serve, tmp_path):
    config = tmp_path / "isotach.yaml"
    config.write_text("query-memory: 32MiB\npublic-read: [a, b]\nslow-query: 0\nplaintext: true\ndrain: 3s\n")
    variable = {"ISOTACH_QUERY_MEMORY": "48MiB"}
    for flags, env, mib in [([], None, 32), ([], variable, 48), (["--query-memory", "64MiB"], variable, 64)]:
        with serve(tmp_path / "store", "--config", config, *flags, env=env) as gateway:
            assert metrics(gateway)["isotach_query_memory_limit_bytes"] == mib << 20
            assert "you may read a, b" in get(f"{gateway.http}/v1/datasets/c").text

    for text, cause in {
        "token: tokens.yaml": 'no setting "token"',
        "drain: 10": "missing unit",
        "tokens:": "no value",
        "tokens: a\ntokens: b": "already defined",
        "query-memory: lots": "--query-memory takes a size",
    }.items():
        config.write_text(f"store: {tmp_path / 'store'}\n{text}\n")
        assert cause in cli("serve", "--config", config, code=INVALID, timeout=60).stderr
        assert cause in cli("serve", env={"ISOTACH_CONFIG": config}, code=INVALID, timeout=60).stderr


def test_metrics_and_the_log_tell_of_calls(serve, tmp_path):
    with serve(tmp_path, "--log-format", "json", "--slow-query", "1ns") as gateway:
        client = isotach.connect(gateway.url)
        client.write("d", DATA)
        for _ in range(3):
            client.read("d", "t2m").to_arrow()
        with pytest.raises(isotach.NotFoundError):
            client.read("d", "no\nsuch").to_arrow()
        assert get(f"{gateway.http}/v1/datasets/d/read?variables=t2m").ok
        assert get(f"{gateway.http}/a-client-chose-this").status_code == 404
        want = {
            'isotach_call_seconds_count{call="DoGet",front="flight"}': 4,
            'isotach_call_seconds_count{call="/v1/datasets/:dataset/read",front="http"}': 1,
            'isotach_failures_total{front="flight",kind="not_found"}': 1,
            'isotach_failures_total{front="http",kind="not_found"}': 1,
            "isotach_calls_active": 1,
            "isotach_query_memory_used_bytes": 0,
        }
        eventually(lambda: want.items() <= metrics(gateway).items())
        names = "".join(metrics(gateway))
        assert "a-client-chose-this" not in names
        documented = (Path(__file__).parents[1] / "docs/operations.md").read_text()
        for name in set(re.findall(r"isotach_[a-z_]+?(?=_bucket|_sum|_count|\{|isotach_|process_)", names)):
            assert f"`{name}`" in documented
    logged = [json.loads(line) for line in gateway.log.read_text().splitlines()]
    reads = [line for line in logged if line["msg"] == "slow call" and line["call"] == "DoGet"]
    assert [line["outcome"] for line in reads] == ["ok", "ok", "ok", "not_found"]
    assert json.loads(reads[0]["request"])["dataset"] == "d"


def test_a_shutdown_first_fails_readiness(serve, tmp_path):
    with serve(tmp_path, "--drain-delay", "1h") as gateway:
        assert get(f"{gateway.http}/readyz").ok
        gateway.process.terminate()
        eventually(lambda: get(f"{gateway.http}/readyz").status_code == 503)
        assert get(f"{gateway.http}/healthz").ok
        assert isotach.connect(gateway.url).datasets().num_rows == 0
        gateway.process.terminate()
        assert gateway.process.wait(60) != 0


def test_a_shutdown_lets_answers_finish(serve, tmp_path):
    values = np.random.default_rng(0).random((1441, 2880), np.float32)
    coords = {"lat": np.linspace(90, -90, 1441), "lon": np.arange(2880) / 8}
    data = xr.DataArray(values, coords, list(coords), "t2m").assign_coords(run=DATA.run)
    with serve(tmp_path, "--drain", "10m") as gateway:
        client = isotach.connect(gateway.url, patience=0)
        client.write("d", data)
        batches = iter(client.read("d", "t2m").batches())
        rows = next(batches).num_rows
        with get(f"{gateway.http}/v1/datasets/d/read?variables=t2m&format=arrow", stream=True) as answer:
            gateway.process.terminate()
            eventually(lambda: "stopping" in gateway.log.read_text())
            assert len(answer.content) > values.nbytes
        assert rows + sum(batch.num_rows for batch in batches) == values.size
        assert gateway.process.wait(60) == 0


def test_requests_past_a_limit_are_refused_by_name(client, dataset):
    client.write(dataset, DATA)
    ring = "POLYGON((" + "0 0,1 0,1 1," * 1_666_667 + "0 0))"
    for keys, cause in [
        ({"points": np.zeros((1_000_001, 2))}, "1000000"),
        ({"areas": ring}, "5000000 vertices"),
        ({"variables": {"x": "(" * 65 + "t2m" + ")" * 65}}, "64"),
        ({"variables": {"x": "t2m" + "+1" * 8192}}, "16384 bytes"),
        ({"variables": {f"x{i}": "t2m" for i in range(4097)}}, "limit of 4096"),
        ({"grid": 0.01}, "limit"),
        ({"variables": "x" * (65 << 20)}, "64 MiB"),
    ]:
        with pytest.raises((isotach.TooLargeError, isotach.InvalidError), match=cause):
            client.read(dataset, **{"variables": "t2m", **keys}).to_arrow()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, DuckDB's own limit is the only one")
def test_sql_memory_also_bounds_what_expressions_build(serve, tmp_path):
    with serve(tmp_path, "--sql-memory", "32MiB") as gateway:
        client = isotach.connect(gateway.url)
        for text in [
            "SELECT length(repeat('x', 1500000000))",
            "SELECT repeat('x', 1000000) FROM range(4000)",
            "SELECT len(range(300000000))",
            "SELECT length(printf('%2000000000d', 1))",
            "SELECT length(replace(repeat('x', 100000), 'x', repeat('y', 30000)))",
            "WITH RECURSIVE t(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM t) SELECT max(length(s)) FROM t",
        ]:
            with pytest.raises(isotach.TooLargeError, match="--sql-memory"):
                client.sql(text)
            assert client.sql("SELECT length(repeat('x', 10000000)) n")["n"].to_pylist() == [10_000_000]
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{gateway.process.pid}/status").read_text())
        assert int(peak[1]) < 500_000
