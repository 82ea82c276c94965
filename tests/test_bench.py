"""The benchmark's own logic: a wrong answer must not be timed, and a verdict must follow from the times."""

import numpy as np
import pytest

from bench.race import EXACT, AnswersDifferError, Contender, Timing, Tolerance, check
from bench.report import FASTEST, ISOTACH, PLAIN, Target, judge, tuned

RIGHT = np.array([[1, 2, 3]], np.float32)


def giving(answer, tolerance=0):
    return [Contender("a", "a", lambda _: RIGHT), Contender("b", "b", lambda _: np.float32(answer), tolerance)]


@pytest.mark.parametrize("answer", [[1, 2, 3.000001], [1, 2, np.nan], [1, 2], [[1, 2, 3]] * 2])
def test_a_different_answer_is_caught(answer):
    with pytest.raises(AnswersDifferError):
        check(giving(answer), [None], EXACT)


def test_tolerances():
    check(giving([1, 2, 3.25], tolerance=0.125), [None], Tolerance(0.125))
    with pytest.raises(AnswersDifferError):
        check(giving([1.25, 2.25, 3.25]), [None], Tolerance(each=1, mean=0.1))


def test_verdicts_are_against_the_fastest():
    timings = [
        Timing(ISOTACH, ISOTACH, seconds=[1, 2, 90]),
        Timing(FASTEST, "slow", seconds=[100]),
        Timing(FASTEST, "quick", seconds=[10]),
        Timing(tuned(FASTEST), "quicker", seconds=[8]),
        Timing(PLAIN, PLAIN, seconds=[1.5]),
    ]
    rows = judge("job", timings, [Target(FASTEST, ahead=5), Target(PLAIN, within=1.25), Target("absent", ahead=2)])
    assert [(row.ratio, row.verdict) for row in rows] == [
        ("5 x", "met"),
        ("4 x", "MISSED"),
        ("1.33 x its time", "MISSED"),
    ]
