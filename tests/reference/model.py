"""A request, worked out in the documented order: select, derive, reduce over space, over time, and over members."""

import collections
import dataclasses
import math
import re

import numpy as np

from reference import expression, space, spans
from reference.archive import DAY, HOUR, duration, moment
from reference.periods import Periods


class RefusedError(Exception):
    """The request has no answer."""


@dataclasses.dataclass
class Step:
    """One column at one time and level."""

    run: int
    start: int
    end: int
    values: np.ndarray  # members by places
    truth: np.ndarray | None = None


@dataclasses.dataclass
class Cell:
    """What is expected of one column in the rows of one run, member, level and valid time."""

    values: np.ndarray
    period: int
    tolerance: np.ndarray | float
    circular: bool = False


class Choice:
    """One value, a list or a range."""

    def __init__(self, given, parse=lambda value: value):
        self.single = given is not None and not isinstance(given, list | dict)
        self.named, self.first, self.last = None, -math.inf, math.inf
        if isinstance(given, dict):
            self.first = parse(given["from"]) if "from" in given else self.first
            self.last = parse(given["to"]) if "to" in given else self.last
        elif given is not None:
            self.named = [*map(parse, [given] if self.single else given)]
            self.first, self.last = min(self.named), max(self.named)

    def __contains__(self, value):
        return self.first <= value <= self.last and (self.named is None or value in self.named)

    def among(self, existing):
        chosen = self.named or sorted(value for value in existing if value in self)
        if not chosen or not set(chosen) <= set(existing):
            raise RefusedError(f"{vars(self)} among {existing}")
        return chosen


class Reader:
    """Derives columns from one dataset, at the request's places."""

    def __init__(self, archives, name, request):
        self.archive, self.request, self.holdings = archives[name], request, {}
        if "areas" in request:
            self.places = space.Areas(self.archive, request, self._weight_field(archives))
        else:
            self.places = (space.Points if "points" in request else space.Box)(self.archive, request)
        self.units = {name: variable.units for name, variable in self.archive.variables.items()}
        self.magnitude = {}  # of each expression's largest input, which bounds its rounding

    def _weight_field(self, archives):
        if "weights" not in self.request:
            return 1.0
        dataset, _, name = self.request["weights"].rpartition("/")
        fields = [field for field in archives[dataset or self.request["dataset"]].fields if field.name == name]
        return min(fields, key=lambda field: (-field.run, field.lead)).values

    def periods(self, name, run, as_of):
        key = name, None if self.archive.analysis else run, as_of
        if key not in self.holdings:
            self.holdings[key] = Periods(self.archive.holding(*key), self.archive.variables[name].statistic)
        return self.holdings[key]

    def kind(self, text):
        if text in self.archive.variables:
            return self.archive.variables[text].kind
        return "direction" if text.startswith("wind_direction(") else None

    def derive(self, column, text, periods, start, end, members, level):
        """Returns members by places. `periods` holds the Periods of each input."""
        wanted, inputs = self.request.get("units", {}), {}
        for name, stored in periods.items():
            variable = self.archive.variables[name]
            values = self._input(stored, variable.kind, start, end, members, level)
            self.magnitude[column] = np.fmax.reduce(abs(values), None, initial=self.magnitude.get(column, 1))
            values = expression.convert(values, variable.units, wanted.get(name, self.units[name]))
            inputs[name] = values.astype(np.float32).astype(np.float64)
        values = expression.evaluate(text, inputs)
        if column in wanted and column not in inputs:
            first = next(iter(inputs))
            values = expression.convert(values, wanted.get(first, self.units[first]), wanted[column])
        return self.places.reduce(values, self.kind(text))

    def _input(self, periods, kind, start, end, members, level):
        nothing = np.broadcast_to(np.nan, (len(self.archive.lats), len(self.archive.lons)))

        def read(period):
            fields = periods.stored.get(period, {})
            keys = [((m, level), (m, None), (None, level), (None, None)) for m in members]
            found = [next((fields[key] for key in choices if key in fields), nothing) for choices in keys]
            return np.stack([self.places.pick(values, kind) for values in found])

        terms = periods.terms(start, end)
        return periods.combine(terms, read) if terms else read(None)


class Model:
    def __init__(self, archives, request):
        self.request = request
        self.reader = Reader(archives, request["dataset"], request)
        self.archive = self.reader.archive
        given = request["variables"]
        given = [given] if isinstance(given, str) else given
        self.columns = given if isinstance(given, dict) else {name: name for name in given}
        self.inputs = {column: expression.inputs(text) for column, text in self.columns.items()}
        self.names = sorted({name for names in self.inputs.values() for name in names})
        self.lead, self.time = Choice(request.get("lead"), duration), Choice(request.get("time"), moment)
        self.period = duration(request.get("period", 0))
        self.length = duration(request.get("over", "").split(":")[0])

        self.relative = request.get("as_of", "").startswith("-")
        default = "all" if self.archive.analysis else "best" if "time" in request or self.relative else "latest"
        self.run = request.get("run", default)
        self.best = self.run == "best" and not self.archive.analysis
        self.apart = self.best or "over" in request
        self.runs = self._runs()
        self.members, self.levels = self._axis("member", 0), self._axis("level", 1)
        self.timelines = self._timelines()
        self.steps_that_matter = collections.defaultdict(set)
        if not any(self.timelines):
            raise RefusedError("no time is selected")
        if not self.length:
            self.time.among({valid for timeline in self.timelines for valid in timeline})
        if not self.length and not self.best:
            self.lead.among({valid - run for timeline in self.timelines for valid, run in timeline.items()})

    def as_of(self, valid=None):
        text = self.request.get("as_of")
        if text is None or (self.relative and valid is None):
            return math.inf
        if not self.relative:
            return moment(text)
        back, _, clock = text.partition("@")
        if not clock:
            return valid + duration(back)
        if self.length and not self.request.get("rolling"):
            offset = duration(self.request.get("offset", 0))
            valid -= DAY * (valid <= spans.on_the_clock(self.request, valid, offset))
        return spans.on_the_clock(self.request, valid, duration(back) + int(clock[:2]) * HOUR + int(clock[3:]) * 60)

    def _runs(self):
        now = self.as_of()
        runs = sorted({field.run for field in self.archive.fields if field.available <= now})
        if self.run == "latest":
            return [run for run in runs if self.archive.sealed.get(run, math.nan) <= now][-1:] or runs[-1:]
        if self.run == "newest":
            return runs[-1:]
        return Choice(None if self.run in ("all", "best") else self.run, moment).among(runs)

    def _axis(self, key, index):
        holdings = {self.reader.periods(name, run, self.as_of()) for name in self.names for run in self.runs}
        existing = {k[index] for periods in holdings for fields in periods.stored.values() for k in fields} - {None}
        return Choice(self.request.get(key)).among(existing) if existing else [None]

    def _selected(self, run, valid):
        """With `over`, one lead or time stands for the span that ends there."""
        return all(
            choice.first - self.length <= value <= choice.first if choice.single and self.length else value in choice
            for choice, value in ((self.lead, valid - run), (self.time, valid))
        )

    def _timelines(self):
        """Returns {valid time: run} for each run, or one for all of `best` or of an analysis."""
        timelines = []
        for run in self.runs:
            ends = {end for name in self.names for end in self.reader.periods(name, run, self.as_of()).starts}
            ends = ends & {run} if self.archive.analysis else ends
            timelines.append({end: run for end in sorted(ends) if self._selected(run, end)})
        if not self.best and not self.archive.analysis:
            return timelines
        ranked = {}
        for timeline in timelines:
            for valid, run in timeline.items():
                if rank := 1 if self.archive.analysis else self._rank(run, valid):
                    ranked[valid] = max(ranked.get(valid, ()), (rank, run))
        return [{valid: run for valid, (_, run) in sorted(ranked.items())}]

    def _rank(self, run, valid):
        """Counts whether a run has some columns at a time, all of them, and all their members."""
        given, whole = [], True
        for column in self.columns:
            periods, start = self._periods(column, run, valid)
            terms = [(stored, [] if start is None else stored.terms(start, valid)) for stored in periods.values()]
            given.append(all(own for _, own in terms))
            for stored, own in terms:
                for period, _ in own:
                    present = {member for member, _ in stored.stored[period]}
                    whole &= None in present or present >= set(self.members)
        return any(given) + all(given) + (all(given) and whole)

    def is_instant(self, column):
        return all(self.archive.variables[name].statistic == "instant" for name in self.inputs[column])

    def _periods(self, column, run, valid):
        """Returns each input's Periods, and the start of the longest period that they all can give, if any."""
        periods = {name: self.reader.periods(name, run, self.as_of(valid)) for name in self.inputs[column]}
        if any(valid not in stored.starts for stored in periods.values()):
            return periods, None
        spanned = [stored for stored in periods.values() if stored.statistic != "instant"]
        starts = [stored.start(valid, self.period, self.apart) for stored in spanned] or [valid]
        if None in starts:
            return periods, None
        shared = (start for start in starts if all(stored.terms(start, valid) for stored in spanned))
        return periods, min(shared, default=min(starts))

    def _step(self, column, run, valid, level):
        periods, start = self._periods(column, run, valid)
        if start is None:
            return None
        values = self.reader.derive(column, self.columns[column], periods, start, valid, self.members, level)
        return Step(run, start, valid, values)

    def steps(self, column, level, truth=None):
        """Yields a column's values, reduced over space and time. `truth` gives the truth for a Step."""
        for timeline in filter(None, self.timelines):
            steps = [step for valid, run in timeline.items() if (step := self._step(column, run, valid, level))]
            for step in steps if truth else ():
                step.truth = truth(step)

            def beyond(run, valid):
                step = self._step(column, run, valid, level)
                if step and truth:
                    step.truth = truth(step)
                return step

            by_end = {step.end: step for step in steps}
            yield from self._over(column, timeline, by_end, beyond) if self.length else steps

    def _surrounded(self, column, timeline, steps):
        """Returns the times of some steps, with those that are stored beyond the ends of a range."""
        first, last = min(timeline), max(timeline)
        if self.archive.analysis:
            chosen = Choice(None if self.run in ("all", "best") else self.run, moment)
            named = chosen.named or (self.time.named and not self.time.single) or self.run in ("latest", "newest")
            start, stop = first - 2 * self.length, last + 2 * self.length
        else:
            lead_is_widened = self.lead.single and not self.best and not self.time.single
            named = (self.time.named and not self.time.single) or (self.lead.named and not lead_is_widened)
            start, stop = -math.inf, math.inf
        is_cut = self.archive.analysis or self.request.keys() & {"lead", "time"}
        if named or not is_cut:
            return list(steps)

        def stored(edge):
            holdings = (self.reader.periods(name, timeline[edge], self.as_of(edge)) for name in self.inputs[column])
            return set.intersection(*(set(holding.starts) for holding in holdings))

        earlier, later = (t for t in stored(first) if start <= t < first), (t for t in stored(last) if last < t <= stop)
        return sorted({*steps, *earlier, *later})

    def _step_matters(self, column, how):
        """Whether the statistic would be another if the model wrote more often. No drawn expression divides sums."""
        spanned = {self.archive.variables[name].statistic for name in self.inputs[column]} - {"instant"}
        return spanned != {"sum"} if how == "sum" else not spanned <= {how}

    def depends_on_step(self):
        return any(len(steps) > 1 for steps in self.steps_that_matter.values())

    def _over(self, column, timeline, steps, beyond):
        first, run = next(iter(timeline.items()))
        joined = self.best or self.archive.analysis
        if self.time.first > -math.inf:
            first_day = self.time.first
        elif joined:
            first_day = min((step.start for step in steps.values()), default=first)
        else:
            first_day = run + max(self.lead.first, 0)
        single = self.time.first if self.time.single else run + self.lead.first if self.lead.single else None
        instants, starts = (
            spans.Instants(self._surrounded(column, timeline, steps)),
            {end: step.start for end, step in steps.items()},
        )
        how, kind = self.request["over"].split(":")[1], self.reader.kind(self.columns[column])

        def reduce(arrays, weights):
            weights = np.array(list(weights.values()) if how == "mean" else [1] * len(weights))
            return space.reduce(how, np.stack(arrays, -1), weights, kind)

        for start, end in spans.spans(self.request, first_day, list(timeline), single):
            if not self.is_instant(column):
                weights = spans.cover_with_periods(starts, start, end, how)
            else:
                weights = instants.average(start, end) if how == "mean" else instants.cover(start, end)
            inside = [time for time in weights if start < time <= end]
            if inside and set(inside) <= steps.keys():
                if self._step_matters(column, how):
                    self.steps_that_matter[column] |= {
                        instants.steps[t] if starts[t] == t else t - starts[t] for t in inside
                    }
                parts = [
                    # A backtest takes no later run for the time after the span.
                    beyond(timeline[max(inside)], time)
                    if time > end and self.relative
                    else steps.get(time)
                    or beyond(
                        time if self.archive.analysis else timeline[min(timeline) if time <= start else max(timeline)],
                        time,
                    )
                    for time in weights
                ]
                if None in parts:
                    continue
                last = timeline[max(time for time in timeline if time <= end)]
                truth = None if parts[0].truth is None else reduce([step.truth for step in parts], weights)
                yield Step(last, start, end, reduce([step.values for step in parts], weights), truth)

    def cells(self):
        """Returns {column: {(run, member, level, valid time): Cell}}."""
        statistics = self.request.get("ensemble")
        statistics = [statistics] if isinstance(statistics, str) else statistics
        names = lambda column: [f"{column}_{suffix(text)}" for text in statistics] if statistics else [column]  # noqa: E731
        result = {name: {} for column in self.columns for name in names(column)}
        for column, text in self.columns.items():
            kind = self.reader.kind(text)
            for level in self.levels:
                for step in self.steps(column, level):
                    tolerance = self.tolerance(column, step.values)
                    run, period = step.run, step.end - step.start
                    for member, values in () if statistics else zip(self.members, step.values, strict=True):
                        result[column][run, member, level, step.end] = Cell(
                            values, period, tolerance, kind == "direction"
                        )
                    for name, statistic in zip(names(column), statistics, strict=True) if statistics else ():
                        values, slack = self._across_members(statistic, step.values, kind, tolerance)
                        circular = kind == "direction" and statistic == "mean"
                        result[name][run, None, level, step.end] = Cell(values, period, slack, circular)
        return result

    def tolerance(self, column, values):
        """A few float32 roundings, at the size of the result or of its inputs."""
        if self.reader.kind(self.columns[column]) == "direction":
            return 0.01
        return 2e-6 * np.fmax.reduce(abs(values), None, initial=self.reader.magnitude[column])

    def _across_members(self, statistic, values, kind, tolerance):
        present = ~np.isnan(values)
        count = present.sum(0)
        if statistic == "count":
            return count.astype(float), 0
        if statistic == "mean":
            result = space.weighted_mean(values.T, present.T, kind)
        elif statistic in ("std", "std_pop"):
            result = np.nanstd(values, 0, ddof=int(statistic == "std"))
        elif statistic in ("min", "max"):
            result = getattr(np, "nan" + statistic)(values, 0)
        elif statistic.startswith("q"):
            result = np.full(count.shape, np.nan)
            for n in np.unique(count[count > 0]):
                result[count == n] = np.quantile(np.sort(values[:, count == n], 0)[:n], float(statistic[1:]) / 100, 0)
        else:
            operator, threshold = re.fullmatch(r"p([<>]=?)(.+)", statistic).groups()
            result = np.nansum(expression.evaluate(f"x {operator} {threshold}", {"x": values}), 0) / count
            # A member within rounding of the threshold may fall on either side. One exactly on it may not.
            distance = abs(values - np.float32(threshold))
            tolerance = 1e-6 + ((distance > 0) & (distance < tolerance)).sum(0) / count
        needed = len(self.members) if "member" in self.request else max(len(self.members), self.archive.ensemble_size)
        return np.where(count >= self.request.get("min_members", needed), result, np.nan), tolerance


def suffix(statistic):
    for symbol, word in ((">=", "_ge_"), ("<=", "_le_"), (">", "_gt_"), ("<", "_lt_"), (".", "_"), ("-", "m")):
        statistic = statistic.replace(symbol, word)
    return statistic
