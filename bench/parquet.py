"""The exporting job: 18.5 million rows to Parquet with zstd, against pyarrow."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import isotach
from bench.common import CORES, on_all_cores
from bench.programs import MemoryWatch, Programs, url_of
from bench.race import AnswersDifferError, Timing
from bench.report import ISOTACH, Row, Target, judge, memory_row, tuned, verdict
from bench.weather import DET, ENS, Forecast

PEER = "pyarrow"
ROUNDS = 7

# Small planes share row groups and dictionaries, and large ones do not.
SELECTIONS: dict[str, tuple[Forecast, dict[str, Any]]] = {
    "region": (ENS, {"box": (70, 15, 140, 55), "lead": "0h..42h"}),  # 51 members, 8 leads, 161 x 281 cells
    "globe": (DET, {"lead": "0h..17h"}),  # 18 maps
}


def write_one_file(table: pa.Table, folder: Path) -> None:
    folder.mkdir()
    pq.write_table(table, folder / "0.parquet", compression="zstd")


def write_a_file_per_core(table: pa.Table, folder: Path) -> None:
    folder.mkdir()
    rows = -(-len(table) // CORES)
    on_all_cores(
        lambda i: pq.write_table(table.slice(i * rows, rows), folder / f"{i}.parquet", compression="zstd"), range(CORES)
    )


def export(programs: Programs, client: isotach.Client, name: str) -> list[Row]:
    """Isotach's time includes reading its store and syncing to the disk. pyarrow starts from a table in memory."""
    forecast, keys = SELECTIONS[name]
    programs.load(forecast)
    selection = client.read(forecast.name, "t2m", **keys)
    table = selection.to_arrow().combine_chunks()
    writers: list[tuple[Timing, Callable[[Path], object]]] = [
        (Timing(ISOTACH, ISOTACH), lambda folder: selection.export(folder).wait()),
        (Timing(PEER, PEER), partial(write_one_file, table)),
        (Timing(tuned(PEER), "a file for each core"), partial(write_a_file_per_core, table)),
    ]
    for _ in range(ROUNDS):
        scratch = programs.workspace.scratch()
        for timing, write in writers:
            start = time.perf_counter()
            write(scratch / timing.name)
            timing.seconds.append(time.perf_counter() - start)
    if not pq.read_table(scratch / ISOTACH).equals(table):
        raise AnswersDifferError(f"the export of the {name} does not read back as the table")

    ours, theirs = (
        8 * sum(file.stat().st_size for file in (scratch / writer).glob("*.parquet")) / len(table)
        for writer in (ISOTACH, PEER)
    )
    shutil.rmtree(scratch)
    job = f"Parquet, {name}"
    size = Row(
        f"{job}: bits a row", f"{ours:.2f}", PEER, f"{theirs:.2f}", f"{ours / theirs:.2f} x its size", "no larger",
        verdict(ours <= theirs),
    )  # fmt: skip
    return [*judge(job, [timing for timing, _ in writers], [Target(PEER, ahead=3)]), size]


def export_everything(programs: Programs) -> Row:
    """Watches the memory of an export of the whole ensemble, whose rows take turns among the partitions."""
    scratch = programs.workspace.scratch()
    request = "--store", str(programs.workspace.store), "--dataset", ENS.name, "--variables", "t2m"
    output = "--partition-by", "lead_hours", "--json", "--to", str(scratch)
    command = str(programs.binary), "export", *request, *output
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        memory = MemoryWatch(process.pid)
        with memory.watching():
            outcome = json.loads(process.communicate()[0])
    shutil.rmtree(scratch)
    return memory_row(f"export of {outcome['rows'] / 1e9:.2f} billion rows", memory.peak)


def parquet(programs: Programs) -> list[Row]:
    workspace = programs.workspace
    flags = "--flight", "127.0.0.1:0", "--http", "127.0.0.1:0", "--export-to", str(workspace.scratch())
    client = isotach.connect(url_of(programs.start(programs.binary, "serve", "--store", workspace.store, *flags)))
    return [*(row for name in SELECTIONS for row in export(programs, client, name)), export_everything(programs)]
