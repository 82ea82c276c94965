"""How the value of a period follows from those that are stored. A period is (start, end), and an instant (end, end)."""

import collections
import functools

import numpy as np


def covers(periods, start, end):
    for first, last in sorted(periods):
        start = max(start, last) if first <= start else start
    return start == end


class Periods:
    """The stored periods of one variable in one run."""

    def __init__(self, stored, statistic):
        self.stored, self.statistic = stored, statistic
        self.additive = statistic in ("sum", "mean")
        self.starts, self.neighbours = {}, {}
        for start, end in stored:
            self.starts.setdefault(end, []).append(start)
            self.neighbours.setdefault(start, []).append(end)
            self.neighbours.setdefault(end, []).append(start)

    def start(self, end, wanted, apart):
        """Returns where the period that is served at `end` starts, or None if there is none."""
        if wanted:
            return end - wanted
        if apart and self.additive:
            return next((t for t in sorted(self.neighbours, reverse=True) if t < end and self.terms(t, end)), None)
        return max(self.starts[end]) if apart else min(self.starts[end])

    def terms(self, start, end):
        """Returns the stored periods that make one up, each with its factor; none if that cannot be done."""
        if self.statistic == "instant":
            start = end
        if (start, end) in self.stored:
            return [((start, end), 1)]
        if self.additive:
            return self._chain(start, end)
        inside = [period for period in self.stored if start <= period[0] < period[1] <= end]
        return [(period, 1) for period in inside] if covers(inside, start, end) else []

    def _chain(self, start, end):
        """Walks from end to start along stored periods. One that is walked forwards is subtracted."""
        paths, queue = {end: []}, collections.deque([end])
        while queue and start not in paths:
            here = queue.popleft()
            for there in self.neighbours.get(here, ()):
                if there not in paths:
                    factor = np.sign(here - there) if self.statistic == "sum" else (here - there) / (end - start)
                    paths[there] = [*paths[here], ((min(here, there), max(here, there)), factor)]
                    queue.append(there)
        return paths.get(start, [])

    def combine(self, terms, read):
        if self.statistic in ("min", "max"):
            return functools.reduce(np.maximum if self.statistic == "max" else np.minimum, (read(p) for p, _ in terms))
        return sum(factor * read(period) for period, factor in terms)
