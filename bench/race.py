"""Compares contenders' answers, then times them in turns, so that a noisy moment falls on all alike."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench.common import Array

Case = Any
LEAST_ROUNDS, MOST_ROUNDS = 3, 30
# A contender whose best time is this many times the best median of its group gets no further round.
HOPELESS = 2


@dataclass
class Timing:
    group: str
    name: str
    seconds: list[float] = field(default_factory=list, kw_only=True)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass
class Contender(Timing):
    answer: Callable[[Case], Array]
    # How far its values may lie from the reference, beyond the job's tolerance. None: it has no answer to compare.
    tolerance: float | None = 0
    # Times a round of cases, for a contender that runs in another process.
    clock: Callable[[Sequence[Case]], list[float]] | None = None

    def run_round(self, cases: Sequence[Case]) -> None:
        if self.clock:
            self.seconds += self.clock(cases)
            return
        for case in cases:
            start = time.perf_counter()
            self.answer(case)
            self.seconds.append(time.perf_counter() - start)


@dataclass(frozen=True)
class Tolerance:
    """The largest difference allowed in any value, and in the mean of all differences."""

    each: float = 0
    mean: float = np.inf


EXACT = Tolerance()


class AnswersDifferError(Exception):
    pass


def compare(name: str, answer: Array, reference: Array, tolerance: Tolerance) -> None:
    answer, reference = answer.squeeze(), reference.squeeze()
    if answer.shape != reference.shape:
        raise AnswersDifferError(f"{name} gave the shape {answer.shape}, not {reference.shape}")
    difference = np.abs(answer - reference)
    if not (difference.max() <= tolerance.each and difference.mean() <= tolerance.mean):  # NaN fails too
        raise AnswersDifferError(f"{name} differs by up to {difference.max():g}, {difference.mean():g} on average")


def check(contenders: Sequence[Contender], cases: Sequence[Case], tolerance: Tolerance) -> None:
    """Holds all answers against the first contender's. This also warms every cache that the rounds will use."""
    first, *others = contenders
    for case in cases:
        reference = first.answer(case)
        for other in others:
            answer = other.answer(case)
            if other.tolerance is not None:
                allowed = Tolerance(tolerance.each + other.tolerance, tolerance.mean)
                compare(f"{other.name}, against {first.name},", answer, reference, allowed)


def race(
    contenders: Sequence[Contender],
    cases: Sequence[Case],
    seconds: float,
    draw: Callable[[], Sequence[Case]] | None = None,
) -> None:
    """Gives each contender rounds of all cases until it has run for about that long. `draw` renews the cases."""
    running = list(contenders)
    for rounds in range(1, MOST_ROUNDS + 1):
        cases = draw() if draw else cases
        for contender in running:
            contender.run_round(cases)
        running = [
            c
            for c in running
            if min(c.seconds) <= HOPELESS * fastest(contenders, [c.group]).median
            and (rounds < LEAST_ROUNDS or sum(c.seconds) < seconds)
        ]


def fastest(contenders: Sequence[Timing], groups: Sequence[str]) -> Timing:
    return min((c for c in contenders if c.group in groups), key=lambda c: c.median)
