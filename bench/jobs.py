"""The reading jobs: what Isotach is asked, which cases are drawn, and how quick it has to be."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench import arrays
from bench.common import Array
from bench.peers import COPIES, OM_PRECISION, Copy, Reader, Use
from bench.programs import Programs
from bench.race import EXACT, Case, Contender, Tolerance
from bench.report import FASTEST, OPENED, Target
from bench.weather import DET, ENS, GLOBE, SPACING, Forecast

Request = dict[str, Any]
Rivals = Callable[["Job", Programs, Collection[str]], list[Contender]]

# A few units in the last place of a temperature in kelvin.
ROUNDING = Tolerance(2e-4)


@dataclass(frozen=True)
class Job:
    name: str
    forecasts: tuple[Forecast, ...]
    cases: Callable[[np.random.Generator], Sequence[Case]]
    # The keywords of `read`, on the first forecast.
    request: Callable[[Case], Request]
    rivals: Rivals
    targets: tuple[Target, ...]
    tolerance: Tolerance = EXACT
    # The part of Isotach's answer that the rivals also give.
    compared: Callable[[Array], Array] = np.asarray


def on_arrays(use: Use, ways: Callable[[Copy, Reader], arrays.Ways]) -> Rivals:
    """The peers' copies for one use, each in every way."""

    def rivals(job: Job, programs: Programs, peers: Collection[str]) -> list[Contender]:
        suited = [copy for copy in COPIES if use in copy.uses and copy.peer in peers]
        found = []
        for copy, read in programs.workspace.copies(job.forecasts[0], suited).items():
            for label, way in ways(copy, read).items():
                name = f"{copy.name}, {label}" if label else copy.name
                found.append(Contender(FASTEST, name, way, 0.51 * OM_PRECISION if copy.peer == "om" else 0))
        return found

    return rivals


def some_leads(forecast: Forecast, count: int) -> Callable[[np.random.Generator], list[int]]:
    return lambda random: random.choice(len(forecast.leads), count, replace=False).tolist()


def some_points(random: np.random.Generator, count: int = 200) -> list[Case]:
    return list(GLOBE.scatter(random, count).round(4).tolist())


def some_regions(random: np.random.Generator) -> list[Case]:
    rows, cols = 161, 281
    corners = random.integers((ENS.members, GLOBE.rows - rows, GLOBE.cols - cols), size=(16, 3)).tolist()
    return [(member, slice(row, row + rows), slice(col, col + cols)) for member, row, col in corners]


def region_request(case: Case) -> Request:
    member, rows, cols = case
    north, west = GLOBE.north - SPACING * rows.start, GLOBE.west + SPACING * cols.start
    south, east = GLOBE.north - SPACING * (rows.stop - 1), GLOBE.west + SPACING * (cols.stop - 1)
    return {"variables": "t2m", "member": member, "box": (west, south, east, north)}


def ahead(opened: float, gateway: float | None = None) -> tuple[Target, ...]:
    return Target(FASTEST, ahead=opened, subject=OPENED), Target(FASTEST, ahead=gateway)


def within(times: float) -> tuple[Target, ...]:
    return Target(FASTEST, within=times, subject=OPENED), Target(FASTEST)


JOBS = (
    Job(
        "map",
        (DET,),
        some_leads(DET, 24),
        lambda lead: {"variables": "t2m", "lead": DET.leads[lead]},
        on_arrays("maps", arrays.one_map),
        ahead(2, gateway=1.25),
    ),
    Job(
        "members",
        (ENS,),
        some_leads(ENS, 3),
        lambda lead: {"variables": "t2m", "lead": ENS.leads[lead]},
        on_arrays("maps", arrays.members),
        ahead(2, gateway=1.5),
    ),
    Job(
        "region",
        (ENS,),
        some_regions,
        region_request,
        on_arrays("regions", arrays.region),
        ahead(2, gateway=1.25),
    ),
    Job(
        "point",
        (DET,),
        some_points,
        lambda point: {"variables": "t2m", "points": [point]},
        on_arrays("series", arrays.one_point),
        within(4),
        ROUNDING,
    ),
    Job(
        "plume",
        (ENS,),
        some_points,
        lambda point: {"variables": "t2m", "points": [point]},
        on_arrays("series", arrays.one_point),
        within(3),
        ROUNDING,
    ),
    Job(
        "sites",
        (ENS,),
        lambda random: [some_points(random, 300) for _ in range(3)],
        lambda points: {"variables": "t2m", "points": points},
        on_arrays("series", arrays.sites),
        ahead(2, gateway=1.5),
        ROUNDING,
    ),
    Job(
        "spread",
        (ENS,),
        some_leads(ENS, 3),
        lambda lead: {"variables": "t2m", "lead": ENS.leads[lead], "ensemble": ["mean", "std"]},
        on_arrays("maps", arrays.spread),
        ahead(8),
        Tolerance(1e-3),
    ),
    Job(
        "deciles",
        (ENS,),
        some_leads(ENS, 3),
        lambda lead: {"variables": "t2m", "lead": ENS.leads[lead], "ensemble": ["q10", "q50", "q90"]},
        on_arrays("maps", arrays.deciles),
        ahead(8),
        ROUNDING,
    ),
)
