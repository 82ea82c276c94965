"""The jobs on three Cassandra nodes. The Go program beside this measures; here are the targets."""

import json
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

from bench.programs import Programs
from bench.report import ISOTACH, Row, duration, verdict
from bench.weather import DET

PREFIX = "cassandra-"
CASSANDRA_JOBS = tuple(PREFIX + name for name in ("fields", "point", "join"))
FIELDS_AHEAD = 3
POINT_AHEAD = {"a row per field": 100, "10 x 10 pieces": 5}


@dataclass(frozen=True)
class Measurement:
    job: str
    case: str
    contender: str
    rate: float
    median: float
    p99: float
    node_time: float
    own_time: float
    bytes: int

    @property
    def cost(self) -> str:
        return f"{duration(self.own_time)}, nodes {duration(self.node_time)}"


def judge_fields(ours: Measurement, theirs: Measurement) -> list[Row]:
    ratio = ours.rate / theirs.rate
    rates = f"{ours.rate:.0f}/s", theirs.contender, f"{theirs.rate:.0f}/s"
    tails = duration(ours.p99), theirs.contender, duration(theirs.p99)
    return [
        Row(ours.case, *rates, f"{ratio:.3g} x", f"{FIELDS_AHEAD} x", verdict(ratio >= FIELDS_AHEAD)),
        Row("  p99", *tails, f"{theirs.p99 / ours.p99:.3g} x", "lower", verdict(ours.p99 < theirs.p99)),
    ]


def judge_point(ours: Measurement, *rivals: Measurement) -> list[Row]:
    rows = []
    for scheme, ahead in POINT_AHEAD.items():
        best = min((rival for rival in rivals if rival.contender.startswith(scheme)), key=lambda rival: rival.median)
        ratio = best.median / ours.median
        times = duration(ours.median), best.contender, duration(best.median)
        rows.append(Row(ours.case, *times, f"{ratio:.3g} x", f"{ahead} x", verdict(ratio >= ahead)))
    return rows


def judge_case(found: Sequence[Measurement]) -> list[Row]:
    ours = found[0]
    assert ours.contender == ISOTACH
    if ours.job == "ingest":
        return [
            Row("ingest on Cassandra", f"{ours.rate:.3g} fields/s"),
            Row("  on a node's disk", f"{ours.bytes / 1e6:.2f} MB a field"),
            Row("  processor time", ours.cost),
        ]
    if ours.job == "join":
        return [Row(f"point, {ours.case} a node's joining", f"p99 {duration(ours.p99)}, {ours.rate:.0f}/s")]
    rows = judge_fields(*found) if ours.job == "fields" else judge_point(*found)
    return [*rows, Row("  processor time", ours.cost, found[1].contender, found[1].cost)]


def cassandra_jobs(programs: Programs, names: Collection[str], seconds: float) -> list[Row]:
    """Runs some jobs on one cluster, which is gone afterwards."""
    jobs = ",".join(name.removeprefix(PREFIX) for name in names)
    measure = [programs.build("bench/cassandra"), "-jobs", jobs, "-turn", f"{3 * seconds}s"]
    ingest = [programs.binary, "ingest", "--dataset", DET.name, programs.workspace.grib(DET)]
    with tempfile.TemporaryDirectory(prefix="cassandra-", dir=programs.workspace.folder) as folder:
        output = subprocess.check_output([*map(str, measure), folder, *map(str, ingest)])
    found = [Measurement(**json.loads(line)) for line in output.splitlines()]
    return [row for _, case in groupby(found, lambda one: one.case) for row in judge_case(list(case))]
