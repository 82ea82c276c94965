"""Station reports through the gateway, against pandas and DuckDB reading Parquet in their own process."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import isotach
from bench.common import Array, cached, say
from bench.race import EXACT, Contender, check, race
from bench.report import ISOTACH, Row, Target, duration, judge, tuned

PARQUET = "Parquet"
ELEMENTS = {"t": (10, 9), "td": (4, 9), "p": (1000, 9), "wind": (5, 2), "direction": (180, 50), "rain": (1, 0.3)}
CASES = 5


@dataclass(frozen=True)
class Network:
    job: str
    dataset: str
    stations: int
    hours: int
    # The column whose one value is asked for.
    key: str


NETWORKS = (
    Network("one time of 60,000 stations", "dense", 60_000, 24, "time"),
    Network("a year of one station, hourly", "long", 600, 8760, "id"),
)


def reports_of(network: Network) -> pa.Table:
    random, count = np.random.default_rng(0), network.stations
    site = np.tile(np.arange(count), network.hours)
    columns = {
        "time": np.repeat(np.datetime64("2026-01-01", "us") + np.arange(network.hours) * np.timedelta64(1, "h"), count),
        "id": pa.array([f"{i:05}" for i in range(count)]).take(site),
        "lat": random.uniform(18, 54, count).round(4)[site],
        "lon": random.uniform(73, 135, count).round(4)[site],
    }
    for name, (mean, spread) in ELEMENTS.items():
        columns[name] = pa.array(random.normal(mean, spread, site.size).round(1), mask=random.random(site.size) < 0.03)
    return pa.table(columns)


def write_parquet(network: Network, reports: pa.Table, folder: Path) -> None:
    """Writes a file for each hour or day, as reports arrive, and one that is sorted and cut for the question."""
    (folder / "arrived").mkdir()
    rows = network.stations * (1 if network.key == "time" else 24)
    for first in range(0, len(reports), rows):
        pq.write_table(reports.slice(first, rows), folder / "arrived" / f"{first:09}.parquet")
    group = network.stations if network.key == "time" else network.hours
    pq.write_table(reports.sort_by(network.key), folder / "sorted.parquet", row_group_size=group)


def contenders_of(network: Network, client: isotach.Client, folder: Path) -> list[Contender]:
    key, connection = network.key, duckdb.connect()

    def contender(group: str, name: str, read: Callable[[Any], Any]) -> Contender:
        def answer(case: Any) -> Array:
            return np.nan_to_num(np.asarray(read(case)["t"], np.float32))

        return Contender(group, name, answer)

    def peers(group: str, path: Path) -> list[Contender]:
        text = f"SELECT * FROM read_parquet(?) WHERE {key} = ?"
        files = str(path / "*" if path.is_dir() else path)
        return [
            contender(
                group, f"DuckDB, {path.name}", lambda case: connection.execute(text, [files, case]).to_arrow_table()
            ),
            contender(group, f"pandas, {path.name}", lambda case: pd.read_parquet(path, filters=[(key, "=", case)])),
        ]

    statement = f"SELECT * FROM {network.dataset}.reports WHERE {key} = ?"
    return [
        contender(ISOTACH, "stations", lambda case: client.stations(network.dataset, **{"time": "all", key: case})),
        contender(ISOTACH, "sql", lambda case: client.sql(statement, case)),
        *peers(PARQUET, folder / "arrived"),
        *peers(tuned(PARQUET), folder / "sorted.parquet"),
    ]


def stations_job(client: isotach.Client, work: Path, seconds: float) -> list[Row]:
    return [row for network in NETWORKS for row in ask(network, client, work, seconds)]


def ask(network: Network, client: isotach.Client, work: Path, seconds: float) -> list[Row]:
    reports = reports_of(network)
    folder = cached(work / f"stations-{network.dataset}", lambda into: write_parquet(network, reports, into))
    if network.dataset not in client.datasets()["name"].to_pylist():
        client.write_stations(network.dataset, reports)
    choices = reports[network.key].unique().to_pylist()
    cases = choices[:: len(choices) // CASES][:CASES]
    contenders = contenders_of(network, client, folder)
    check(contenders, cases, EXACT)
    race(contenders, cases, seconds)
    for contender in contenders:
        say(f"  {duration(contender.median):>10}  {contender.name}")
    return judge(network.job, contenders, [Target(PARQUET, ahead=1)])
