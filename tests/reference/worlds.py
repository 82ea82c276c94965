"""Generated datasets, with the irregularities of real archives. Europe's clocks go forward on their third day."""

import itertools

import numpy as np

from reference.archive import HOUR, Archive, Field, Variable, moment

START = moment("2026-03-27T00:00")
LATS, LONS = np.arange(60, 41.9, -0.5), np.arange(-10, 11, 0.5)  # a little over one block each way
LEVELS = (250.0, 500.0, 850.0)
VARIABLES = {
    "t2m": Variable("K"),
    "t": Variable("K"),
    "sst": Variable("K"),
    "u10": Variable("m s-1"),
    "v10": Variable("m s-1"),
    "u100": Variable("m s-1"),
    "v100": Variable("m s-1"),
    "mwd": Variable("degree", kind="direction"),
    "ptype": Variable("1", kind="category"),
    "lsm": Variable("1"),
    "tp": Variable("kg m-2", "sum"),
    "cp": Variable("kg m-2", "sum"),
    "sf": Variable("kg m-2", "sum"),
    "flux": Variable("W m-2", "mean"),
    "gust": Variable("m s-1", "max"),
    "tmin": Variable("K", "min"),
}


class Weather:
    """Noise, so that a value from the wrong cell or field shows. Most is in sixteenths, which add exactly and tie."""

    def __init__(self, seed, lats, lons):
        self.random, self.shape = np.random.default_rng(seed), (len(lats), len(lons))
        self.land = np.sin(np.radians(lats[:, None] * 25)) + np.cos(np.radians(lons * 20)) > 0.7

    def noise(self, mean, spread, *leading):
        return (np.round(self.random.normal(mean, spread, (*leading, *self.shape)) * 16) / 16).astype(np.float32)

    def rain(self, *leading):
        return self.noise(0, 1, *leading).clip(0)

    def at_sea(self, values):
        """Masks the land, and a few cells that differ from field to field."""
        return np.where(self.land | (self.random.random(self.shape) < 0.02), np.float32("nan"), values)

    def instants(self):
        """Yields name, level and values."""
        yield "t2m", None, self.noise(280, 4)
        yield "sst", None, self.at_sea(self.noise(281, 2))
        yield "u10", None, self.random.normal(1, 3, self.shape).astype(np.float32)
        yield "v10", None, -2 - abs(self.noise(4, 3))
        yield "mwd", None, self.at_sea(self.noise(0, 25) % 360)
        yield "ptype", None, self.random.integers(0, 5, self.shape).astype(np.float32)
        for level in LEVELS:
            yield "t", level, self.noise(200 + level / 11, 4)

    def periods(self, leads, snows):
        """Yields name, start, end and values. Every period of a variable comes from one hourly series."""
        hours = leads[-1]
        tp, cp, sf = self.rain(hours), self.rain(hours), self.rain(hours) * snows
        flux, gust, tmin = self.noise(200, 50, hours), self.noise(10, 3, hours), self.noise(280, 4, hours)
        yield "tp", 0, 0, tp[:0].sum(0)
        for previous, lead in itertools.pairwise(leads):
            reset = (lead - 1) // 6 * 6
            yield "tp", 0, lead, tp[:lead].sum(0)
            yield "cp", reset, lead, cp[reset:lead].sum(0)
            for start in {0, reset}:
                yield "sf", start, lead, sf[start:lead].sum(0)
            yield "flux", reset, lead, flux[reset:lead].mean(0)
            yield "gust", previous, lead, gust[previous:lead].max(0)
            yield "tmin", reset, lead, tmin[reset:lead].min(0)


def ensemble():
    """Six runs, twelve hours apart. The second lacks a lead, the third is corrected, and the last is still arriving."""
    variables = {name: variable for name, variable in VARIABLES.items() if not name.endswith("100")}
    archive, weather = Archive("ens", LATS, LONS, variables, ensemble_size=4), Weather(1, LATS, LONS)
    for number in range(6):
        run = START + number * 12 * HOUR
        leads = [*range(0, 24, 3), *range(24, 37 if number % 2 else 61, 6)]
        fields = [Field("lsm", run, 0, (weather.land * weather.noise(0.8, 0.1).clip(0, 1)))]
        for member in range(4):
            for lead in leads:
                fields += [Field(n, run, lead * HOUR, v, 0, member, level) for n, level, v in weather.instants()]
            for name, start, end, values in weather.periods(leads, snows=number != 3):
                fields.append(Field(name, run, end * HOUR, values, (end - start) * HOUR, member))
        if number == 0:
            fields = [f for f in fields if (f.name, f.member, f.lead) != ("t2m", 2, 18 * HOUR)]
        if number == 1:
            fields = [field for field in fields if field.lead != 9 * HOUR]
        early = [field for field in fields if field.lead <= 12 * HOUR]
        late = [field for field in fields if field.lead > 12 * HOUR]
        archive.commit(early, run + 4 * HOUR, seal=False)
        if number == 5:
            late = [field for field in late if field.lead <= 18 * HOUR and field.member < 2]
        archive.commit(late, run + 7 * HOUR, seal=number < 5)
        if number == 2:
            corrected = [Field("t2m", run, lead * HOUR, weather.noise(283, 4), 0, 1) for lead in (6, 30, 48)]
            archive.commit(corrected, run + 15 * HOUR)
    return archive


def analysis():
    """Hourly, in other units, a commit an hour. One hour never came, and one came late.

    `cp` is a total since midnight, as in ERA5-Land.
    """
    variables = {name: VARIABLES[name] for name in ("t", "sst", "u10", "v10", "mwd", "ptype", "gust", "cp")}
    variables |= {"t2m": Variable("degC"), "tp": Variable("m", "sum")}
    archive, weather = Archive("era", LATS, LONS, variables, analysis=True), Weather(2, LATS, LONS)
    showers = weather.rain(5, 24).cumsum(1)
    for hour in [*(hour for hour in range(100) if hour not in (20, 81)), 20]:
        time = START + hour * HOUR
        fields = [Field(n, time, 0, v - 273 * (n == "t2m"), level=level) for n, level, v in weather.instants()]
        fields += [
            Field("tp", time, 0, weather.rain() / 1024, HOUR),
            Field("gust", time, 0, weather.noise(10, 3), HOUR),
        ]
        day, since = divmod(hour + 23, 24)
        fields.append(Field("cp", time, 0, showers[day % 5, since], (since + 1) * HOUR))
        archive.commit(fields, time + (90 if hour == 20 else 2) * HOUR)
    return archive


def single(name, lats, lons, runs, leads, units):
    """A forecast without members."""
    variables = {"t2m": Variable(units), "sst": VARIABLES["sst"], "tp": VARIABLES["tp"]}
    archive, weather = Archive(name, lats, lons, variables), Weather(3, lats, lons)
    for run in (START + hours * HOUR for hours in runs):
        fields, total = [], 0
        for lead in (hours * HOUR for hours in leads):
            fields.append(Field("t2m", run, lead, weather.noise(280 if units == "K" else 7, 4)))
            fields.append(Field("sst", run, lead, weather.at_sea(weather.noise(281, 2))))
            if lead:
                total = total + weather.rain()
                fields.append(Field("tp", run, lead, total, lead))
        archive.commit(fields, run + 4 * HOUR)
    return archive


def everyday():
    globe = single("globe", np.linspace(90, -90, 289), 180 + np.arange(576) * 0.625, (0, 12), range(0, 25, 6), "K")
    lats, lons = np.arange(62, 39, -0.75), np.arange(345, 375, 0.75)
    coarse = single("coarse", lats, lons, range(0, 61, 12), range(0, 49, 6), "degC")
    return [ensemble(), analysis(), globe, coarse]


def regular(name, lats, lons, names, leads, members=0, runs=(0,), analysis=False):
    """A dataset without faults, published five hours after each run. `tp` is a running total."""
    variables = {variable: VARIABLES[variable] for variable in names}
    archive, weather = Archive(name, lats, lons, variables, analysis, members), Weather([*name.encode()], lats, lons)
    fields = []
    for hours, member, variable in itertools.product(runs, range(members) or [None], names):
        for level in LEVELS if variable == "t" else [None]:
            if variable == "tp":
                series = (weather.rain(len(leads)) * 20).cumsum(0)
            else:
                series = weather.noise(280 if VARIABLES[variable].units == "K" else 5, 4, len(leads))
            for lead, values in zip(leads, series, strict=True):
                if variable != "tp" or lead:
                    period = lead * HOUR * (variable == "tp")
                    fields.append(Field(variable, START + hours * HOUR, lead * HOUR, values, period, member, level))
    archive.commit(fields, after=5 * HOUR)
    return archive
