"""Generates the data, runs the jobs and prints the table. docs/development.md describes the method."""

import argparse
import os
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bench.backfill import backfill
from bench.brier import BRIER
from bench.bucket import bucket
from bench.cassandra import CASSANDRA_JOBS, cassandra_jobs
from bench.climate import climate
from bench.common import CORES, ROOT, Array, say
from bench.degree_days import DEGREE_DAYS
from bench.edr import edr
from bench.formats import formats
from bench.ingest import ingest
from bench.jobs import JOBS, Job
from bench.mesh import mesh_job
from bench.micaps import micaps
from bench.parquet import parquet
from bench.programs import MemoryWatch, Programs
from bench.race import Case, Contender, check, race
from bench.report import ISOTACH, OPENED, PLAIN, Row, duration, judge, memory_row, table, verdict
from bench.samples import SAMPLES
from bench.solar import SOLAR_OUTPUT
from bench.space import SPACE
from bench.spark import spark_job
from bench.sql import sql_job
from bench.stations import stations_job
from bench.studies import STUDIES
from bench.survey import survey
from bench.survey_bucket import survey_bucket
from bench.survey_jvm import survey_cassandra, survey_spark
from bench.training import training
from bench.viewer import viewer
from bench.weather import Weather
from bench.workspace import Workspace
from bench.zarr_front import zarr_front
from bench.zarr_ingest import zarr_ingest
from isotach import Client

READING = {job.name: job for job in (*JOBS, *STUDIES, SOLAR_OUTPUT, DEGREE_DAYS, *SPACE, BRIER)}
OTHERS: dict[str, Callable[[Programs, argparse.Namespace], list[Row]]] = {
    "climate": climate,
    "bucket": bucket,
    "training": lambda programs, options: training(programs, options.peers, options.seed, options.seconds),
    "mesh": lambda programs, options: mesh_job(programs, options.seed, options.seconds),
    "ingest": lambda programs, options: ingest(programs, options.peers),
    "backfill": lambda programs, options: backfill(programs, options.peers),
    "zarr-ingest": lambda programs, _: zarr_ingest(programs),
    "netcdf": lambda programs, options: formats(programs, options.peers),
    "micaps": lambda programs, options: micaps(programs, options.peers),
    "stations": lambda programs, options: stations_job(programs.client, programs.workspace.folder, options.seconds),
    "parquet": lambda programs, _: parquet(programs),
    "sql": lambda programs, options: sql_job(programs, options.seed, options.seconds),
    "spark": lambda programs, options: spark_job(programs, options.seed),
    "edr": lambda programs, options: edr(programs, options.seconds, options.seed),
    "zarr": lambda programs, options: zarr_front(programs, options.seed),
    "viewer": lambda programs, _: viewer(programs),
    "survey": lambda programs, options: survey(programs, options.samples),
    "survey-bucket": lambda programs, options: survey_bucket(programs, options.samples),
    "survey-spark": lambda programs, options: survey_spark(programs, options.samples),
    "survey-cassandra": lambda programs, options: survey_cassandra(programs, options.samples),
}
JOB_NAMES = (*READING, *OTHERS, *CASSANDRA_JOBS, "retention", "codec")
PEERS = ("zarr", "tensorstore", "zarrs", "tiledb", "om", "xarray")


def some_of(names: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = [] if text == "none" else text.split(",")
        if unknown := set(chosen) - set(names):
            raise argparse.ArgumentTypeError(f"there is no {min(unknown)}; there are {', '.join(names)}")
        return chosen

    return parse


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "bench/work", help="where data and copies are kept")
    parser.add_argument("--jobs", type=some_of(JOB_NAMES), default=JOB_NAMES, help=",".join(JOB_NAMES))
    parser.add_argument("--peers", type=some_of(PEERS), default=PEERS, help=",".join(PEERS) + ", or none")
    samples = [sample.name for sample in SAMPLES]
    parser.add_argument(
        "--samples", type=some_of(samples), default=samples, help="of the surveys: " + ",".join(samples)
    )
    parser.add_argument("--years", type=int, default=10, help="of the archive of the job climate")
    parser.add_argument("--rebuild", action="store_true", help="ingest into Isotach's store afresh")
    parser.add_argument("--seconds", type=float, default=1, help="how long each contender runs, about")
    parser.add_argument("--seed", type=int, default=0, help="draws other points, boxes and leads")
    return parser.parse_args()


def read(job: Job, programs: Programs, memory: MemoryWatch, options: argparse.Namespace) -> list[Row]:
    for forecast in job.forecasts:
        programs.load(forecast)
    draw = partial(job.cases, np.random.default_rng(options.seed))
    cases, dataset = draw(), job.forecasts[0].name

    def answer(client: Client, case: Case) -> Array:
        return job.compared(client.read(dataset, **job.request(case)).to_numpy())

    # Sampling takes time from the job, so memory is watched on passes that are not timed.
    def watch_a_pass() -> None:
        with memory.watching():
            for case in cases:
                answer(programs.client, case)

    watch_a_pass()
    clients = {ISOTACH: programs.client, OPENED: programs.opened, PLAIN: programs.plain_client}
    contenders = [Contender(name, name, partial(answer, client)) for name, client in clients.items()]
    contenders += job.rivals(job, programs, options.peers)
    check(contenders, cases, job.tolerance)
    race(contenders, cases, options.seconds, draw if job in JOBS else None)
    watch_a_pass()
    for contender in contenders:
        say(f"  {duration(contender.median):>10}  {contender.name}")
    rows = judge(job.name, contenders, job.targets)
    return [*rows, size_row(job, programs, cases[0])] if job.name in ("map", "region") else rows


def size_row(job: Job, programs: Programs, case: Case) -> Row:
    """Sets the bytes that a gateway sends, of values in other units than those stored, against their floats."""
    selection = programs.client.read(job.forecasts[0].name, **job.request(case), units="degC")
    sent, floats = programs.bytes_sent(selection.request), selection.to_numpy().nbytes
    sizes = f"{sent / 1e6:.2f} MB", "its floats", f"{floats / 1e6:.2f} MB"
    return Row(f"{job.name}, sent in degC", *sizes, f"{floats / sent:.3g} x", "4 x", verdict(floats >= 4 * sent))


def run_jobs(names: Collection[str], programs: Programs, options: argparse.Namespace) -> tuple[list[Row], bool]:
    rows: list[Row] = []
    memory = None
    failed = False
    on_cassandra = [name for name in names if name in CASSANDRA_JOBS]
    for name in names:
        if name in on_cassandra[1:]:  # they ran with the first, on its cluster
            continue
        say(name)
        try:
            if name in OTHERS:
                rows += OTHERS[name](programs, options)
            elif name in on_cassandra:
                rows += cassandra_jobs(programs, on_cassandra, options.seconds)
            else:
                memory = memory or MemoryWatch(programs.gateway.pid)
                rows += read(READING[name], programs, memory, options)
        except Exception:  # the other jobs' figures are still wanted
            traceback.print_exc()
            rows.append(Row(name, verdict="FAILED"))
            failed = True
    if memory:
        rows.append(memory_row("the gateway", memory.peak))
    return rows, failed


def main() -> int:
    options = arguments()
    corpus = os.environ.get("ISOTACH_CORPUS")
    weather = Weather(Path(corpus, "timing/aifs_0p25_2t.grib2") if corpus else None)
    workspace = Workspace(options.work, weather)
    if options.rebuild:
        shutil.rmtree(workspace.store, ignore_errors=True)

    load = os.getloadavg()[0]
    failed = False
    if names := [name for name in options.jobs if name not in ("retention", "codec")]:
        with Programs(workspace) as programs:
            version = ", ".join(programs.command("version").decode().splitlines())
            rows, failed = run_jobs(names, programs, options)
        print(f"\n{version}; {CORES} cores, with a load of {load:.1f} beforehand")
        print(f"Data drawn from {weather.source.name if weather.source else 'a synthetic field'}.")
        if missing := set(PEERS) - set(options.peers):
            print(f"Neither times nor answers were compared with {', '.join(sorted(missing))}.")
        print(f"\n{table(rows)}\n", flush=True)
    if "retention" in options.jobs:
        failed |= subprocess.run(["go", "run", "./bench/retention"], cwd=ROOT, check=False).returncode != 0
    if "codec" in options.jobs and not corpus:
        print("The codec table is left out: it is judged on real fields, and ISOTACH_CORPUS names none.")
    elif "codec" in options.jobs:
        failed |= subprocess.run([sys.executable, "bench/codec.py"], cwd=ROOT, check=False).returncode != 0
    return int(failed)


sys.exit(main())
