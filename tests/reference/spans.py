"""The spans of `over`, and which times make up each."""

import datetime as dt
import itertools
import zoneinfo

import numpy as np

from reference.archive import DAY, duration
from reference.periods import covers


def zone_of(request):
    return zoneinfo.ZoneInfo(request.get("timezone", "UTC"))


def on_the_clock(request, time, seconds):
    """Returns the moment at which the zone's clock shows so much more than the midnight before `time`."""
    midnight = dt.datetime.fromtimestamp(time, zone_of(request)).replace(hour=0, minute=0, second=0, fold=0)
    return int((midnight + dt.timedelta(seconds=seconds)).timestamp())


def spans(request, first_day, times, single):
    """Returns (start, end) pairs. `single` is the one time that was asked for, if so."""
    length, offset = duration(request["over"].split(":")[0]), duration(request.get("offset", 0))
    if single is not None or request.get("rolling"):
        return [(end - length, end) for end in (times if single is None else [single])]

    def boundary(n):
        if length % DAY == 0:
            return on_the_clock(request, first_day, offset + n * length)
        return on_the_clock(request, first_day, 0) + offset + n * length

    pairs = ((boundary(n), boundary(n + 1)) for n in itertools.count())
    return list(itertools.takewhile(lambda pair: pair[0] < times[-1], pairs))


def cover_with_periods(starts, start, end, how):
    """Returns the weight of each time in a span, given the start of the period at each time; none if incomplete."""
    if how in ("min", "max"):  # to which overlaps do no harm
        inside = [(first, last) for last, first in starts.items() if start <= first < last <= end]
        return {last: 1 for _, last in inside} if covers(inside, start, end) else {}
    weights = {}
    while end > start and starts.get(end, end) < end:
        weights[end] = end - starts[end]
        end = starts[end]
    return weights if end == start else {}


class Instants:
    """A series of instants, with the step that leads to each and the stretches in which steps are missing."""

    def __init__(self, times):
        self.steps, self.holes = {}, []
        if len(times) < 2:
            return
        intervals = np.diff(times)
        for i, (earlier, later) in enumerate(itertools.pairwise(times)):
            if i == 0:
                usual = intervals[:2][-1]
            elif later == times[-1]:
                usual = self.steps[earlier]
            else:
                usual = max(intervals[:i].min(), intervals[i + 1 :].min())
            self.steps[later] = intervals[i]
            if intervals[i] >= 1.5 * usual:
                self.steps[later] = usual
                self.holes.append((earlier + usual, later - usual))
        self.steps[times[0]] = self.steps[times[1]]
        self.holes += [(-np.inf, times[0] - self.steps[times[0]]), (times[-1] + self.steps[times[-1]], np.inf)]

    def cover(self, start, end):
        if any(first <= end and last > start for first, last in self.holes):
            return {}
        return {time: step for time, step in sorted(self.steps.items()) if start < time <= end}

    def average(self, start, end):
        """Returns the weights of a mean: equal on even steps, and else those of the area under straight lines."""
        inside = self.cover(start, end)
        if all(step * len(inside) == end - start for step in inside.values()):
            return inside
        before, after = [t for t in self.steps if t <= start], [t for t in self.steps if t >= end]
        if not before or not after or any(a < min(after) and b > max(before) for a, b in self.holes[:-2]):
            return {}
        times = sorted({max(before), *inside, min(after)})
        knots = np.clip(times, start, end)
        return {time: np.trapezoid(np.interp(knots, times, np.equal(times, time)), knots) for time in times}
