"""SQL through the Python client and through ADBC, against the request that gives the same table."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from adbc_driver_flightsql import dbapi

from bench.common import Array
from bench.programs import Programs
from bench.race import EXACT, Case, Contender, check, race
from bench.report import ISOTACH, Row, Target, judge
from bench.weather import DET, ENS, GLOBE, Forecast

READ = "read().to_arrow()"
# Takes a statement and its parameters, and returns a table.
Run = Callable[..., Any]


@dataclass(frozen=True)
class Question:
    name: str
    forecast: Forecast
    text: str
    cases: Callable[[np.random.Generator], Sequence[Case]]
    keys: Callable[[Case], dict[str, Any]]
    within: float


def some_cells(random: np.random.Generator) -> list[tuple[float, float]]:
    return [(float(random.choice(GLOBE.lats)), float(random.choice(GLOBE.lons))) for _ in range(50)]


def some_leads(random: np.random.Generator) -> list[tuple[int]]:
    return [(int(lead),) for lead in random.choice(ENS.leads, 3, replace=False)]


QUESTIONS = (
    Question(
        "SQL point",
        DET,
        "SELECT valid_time, t2m FROM det.surface WHERE lat = ? AND lon = ?",
        some_cells,
        lambda cell: {"points": [cell]},
        within=3,
    ),
    Question(
        "SQL plume",
        ENS,
        "SELECT member, valid_time, t2m FROM ens.surface WHERE lat = ? AND lon = ?",
        some_cells,
        lambda cell: {"points": [cell]},
        within=3,
    ),
    Question(
        "SQL mean",
        ENS,
        "SELECT lat, lon, avg(t2m) FROM ens.surface WHERE lead_hours = ? GROUP BY lat, lon",
        some_leads,
        lambda lead: {"lead": lead[0], "ensemble": "mean"},
        within=1.5,
    ),
)


def last_column(table: Any) -> Array:
    values: Array = table.column(table.num_columns - 1).to_numpy()
    return values


def ask(question: Question, programs: Programs, ways: dict[str, Run], seed: int, seconds: float) -> list[Row]:
    programs.load(question.forecast)
    cases = question.cases(np.random.default_rng(seed))
    serial = itertools.count()

    def by_request(case: Case) -> Array:
        return last_column(programs.client.read(question.forecast.name, "t2m", **question.keys(case)).to_arrow())

    def with_parameters(run: Run, case: Case) -> Array:
        return last_column(run(question.text, *case))

    def as_new_text(run: Run, case: Case) -> Array:
        # The comment keeps the gateway from finding the statement among those that it has parsed.
        return last_column(run(question.text.replace("?", "{}").format(*case) + f" -- {next(serial)}"))

    rows = []
    for way, run in ways.items():
        for form, answer in {"parameters": with_parameters, "new text": as_new_text}.items():
            contenders = [Contender(READ, READ, by_request), Contender(ISOTACH, ISOTACH, partial(answer, run))]
            check(contenders, cases, EXACT)
            race(contenders, cases, seconds)
            rows += judge(f"{question.name}: {way}, {form}", contenders, [Target(READ, within=question.within)])
    return rows


def sql_job(programs: Programs, seed: int, seconds: float) -> list[Row]:
    with dbapi.connect(programs.url, autocommit=True) as connection, connection.cursor() as cursor:

        def by_adbc(text: str, *parameters: Any) -> Any:
            cursor.execute(text, parameters or None)
            return cursor.fetch_arrow_table()

        ways: dict[str, Run] = {"client.sql": programs.client.sql, "ADBC": by_adbc}
        rows = [row for question in QUESTIONS for row in ask(question, programs, ways, seed, seconds)]
        # The driver collects its garbage after every result, which takes longer than a small statement does.
        floor = Contender(ISOTACH, ISOTACH, lambda _: by_adbc("SELECT t2m FROM det.surface WHERE false"))
        race([floor], range(50), seconds)
        return rows + judge("SQL without rows: ADBC", [floor], [])
