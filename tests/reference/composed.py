"""Random composed requests, each worked out with xarray as it is drawn.

A value has the dimensions run, valid_time and perhaps member and level, and is NaN where a run has not that time.
"""

import random

import numpy as np
import xarray as xr

from reference import worlds
from reference.archive import HOUR, iso

LATS, LONS = np.arange(60, 42.9, -0.5), np.arange(-10, 8, 0.5)
RUNS, STEP = (0, 12, 24, 36), 6
HOURS = np.arange(0, 97, STEP)


def archives():
    leads = range(0, 55, STEP)
    return [
        worlds.regular("lagged", LATS, LONS, ["t2m", "t", "tp"], leads, members=3, runs=RUNS),
        worlds.regular("late", LATS, LONS, ["t2m", "tp"], leads, runs=(6, 18, 42)),
        worlds.regular("truth", LATS, LONS, ["t2m"], [0], runs=HOURS[:-2].tolist(), analysis=True),
    ]


def cube(archive, name, hours=HOURS):
    """Returns a variable of an archive, with hours for its times. Rain is that of each step."""
    fields = [field for field in archive.fields if field.name == name]
    keys = [
        ((f.run - worlds.START) // HOUR, (f.run + f.lead - worlds.START) // HOUR, f.member, f.level) for f in fields
    ]
    runs, _, members, levels = (sorted(set(labels)) for labels in zip(*keys, strict=True))
    coords = {
        "run": runs,
        "valid_time": hours,
        "member": members,
        "level": levels,
        "lat": archive.lats,
        "lon": archive.lons,
    }
    values = np.full([len(labels) for labels in coords.values()], np.nan)
    for field, (run, valid, member, level) in zip(fields, keys, strict=True):
        values[runs.index(run), hours.searchsorted(valid), members.index(member), levels.index(level)] = field.values
    array = xr.DataArray(values, coords).squeeze(
        [dim for dim in ("member", "level") if coords[dim] == [None]], drop=True
    )
    if name == "tp":
        array = array.where(array.valid_time != array.run, 0)
        array = array - array.shift(valid_time=1)
    return array.max("run") if archive.analysis else array


class Composition:
    """`request` is a chain of steps, and `value` what its column `x` must be."""

    def __init__(self, cubes, seed):
        self.cubes, self.random = cubes, random.Random(seed)
        self.runs = sorted(self.random.sample(RUNS[1:], self.random.randint(1, 3)))
        self.request = self.step = {"dataset": "lagged", "run": [iso(worlds.START + run * HOUR) for run in self.runs]}
        self.column, self.period, self.spacing, self.pooled = "x", 0, STEP, False
        self.truth = cubes["truth", "t2m"]
        self.read()
        self.select()
        self.reduce()
        for _ in range(self.random.randint(1, 3)):
            self.step = self.step.setdefault("then", {})
            self.select()
            self.derive()
            self.reduce()
        if not self.pooled:
            self.value = self.value.sel(run=self.runs)

    def chance(self, of):
        return self.random.random() < of

    def read(self):
        t2m, t, tp = (self.cubes["lagged", name] for name in ("t2m", "t", "tp"))
        late_t2m, late_tp = (self.cubes["late", name].reindex(run=t2m.run, method="ffill") for name in ("t2m", "tp"))
        before = {"before": {"run": "previous"}}
        expression, inputs, value = self.random.choice(
            [
                ("t2m", None, lambda: t2m),
                ("tp", None, lambda: tp),
                ("t2m - before.t2m", before, lambda: t2m - t2m.shift(run=1)),
                ("tp - before.tp", before, lambda: tp - tp.shift(run=1)),
                ("0.6 * t2m + 0.4 * late.t2m", None, lambda: 0.6 * t2m + 0.4 * late_t2m),
                ("tp + late.tp", None, lambda: tp + late_tp),
                ("t2m - truth.t2m", None, lambda: t2m - self.truth),
                ("t[850] - t[500]", None, lambda: t.sel(level=850, drop=True) - t.sel(level=500, drop=True)),
                ("t - before.t[850]", before, lambda: t - t.sel(level=850, drop=True).shift(run=1)),
                ("t2m - all.t2m_mean", {"all": {"ensemble": "mean"}}, lambda: t2m - t2m.mean("member", skipna=False)),
                ("t2m - first.t2m", {"first": {"member": 0}}, lambda: t2m - t2m.sel(member=0, drop=True)),
            ]
        )
        self.step |= {"variables": {"x": expression}, "inputs": inputs}
        self.value = value()
        if "tp" in expression:
            self.step["period"], self.period = f"{STEP}h", STEP

    def derive(self):
        x, name, middle = self.value, self.column, round(float(self.value.mean()), 1)
        choices = [
            (name, x),
            (f"max({name} - {middle}, 0)", np.maximum(x - middle, 0)),
            (f"abs({name}) / 2", abs(x) / 2),
        ]
        if not self.pooled:
            choices.append((f"{name} - before.{name}", x - x.shift(run=1)))
        if not self.period and "area" not in x.dims:
            choices.append((f"{name} * truth.t2m / 280", x * self.truth / 280))
        expression, self.value = self.random.choice(choices)
        self.step["variables"], self.column = {"x": expression}, "x"
        if "before" in expression:
            self.step["inputs"] = {"before": {"run": "previous"}}

    def select(self):
        if "lat" in self.value.dims and self.chance(0.35):
            self.random.choice([self.cut, self.interpolate])()

    def reduce(self):
        if "lat" in self.value.dims and "box" not in self.step and self.chance(0.25):
            self.reduce_areas()
        if self.spacing < 24 and self.chance(0.4):
            self.reduce_time()
        if "member" in self.value.dims and self.chance(0.4):
            self.reduce_members()

    def rectangle(self):
        """Returns some cells of the map, at least two each way."""
        x = self.value
        top, left = self.random.randrange(len(x.lat) - 1), self.random.randrange(len(x.lon) - 1)
        bottom, right = self.random.randint(top + 2, len(x.lat)), self.random.randint(left + 2, len(x.lon))
        part = x.isel(lat=slice(top, bottom), lon=slice(left, right))
        return part, (float(part.lon[0]), float(part.lat[-1]), float(part.lon[-1]), float(part.lat[0]))

    def cut(self):
        self.value, self.step["box"] = self.rectangle()

    def interpolate(self):
        x, count = self.value, self.random.choice([1, 3, 40])
        lat, lon = (
            [self.random.uniform(*axis[[0, -1]].values.tolist()) for _ in range(count)] for axis in (x.lat, x.lon)
        )
        self.step["points"] = {"lat": lat, "lon": lon}
        at = {"lat": ("point", lat), "lon": ("point", lon)}
        self.value, self.truth = (array.interp(at).drop_vars(["lat", "lon"]) for array in (x, self.truth))

    def reduce_areas(self):
        how, shapes, values = self.random.choice(["mean", "sum"]), [], []
        for _ in range(self.random.randint(1, 3)):
            part, box = self.rectangle()
            west, south, east, north = np.add(box, [-0.25, -0.25, 0.25, 0.25])
            shapes.append(f"POLYGON(({west} {south},{east} {south},{east} {north},{west} {north},{west} {south}))")
            weights = np.cos(np.radians(part.lat))
            values.append(
                part.weighted(weights).mean(["lat", "lon"]) if how == "mean" else part.sum(["lat", "lon"], min_count=1)
            )
        self.step |= {"areas": shapes, "reduce": how}
        self.value = xr.concat(values, "area")

    def reduce_time(self):
        length = self.random.choice([hours for hours in (12, 24) if hours > self.spacing])
        how = self.random.choice(["max", "min", "mean", "sum"] if self.period else ["max", "min", "mean"])
        x = self.value
        shifts = range(0, length // STEP, self.spacing // STEP)
        within = xr.concat([x.shift(valid_time=shift) for shift in shifts], "within")
        self.value = getattr(within, how)("within", skipna=False).where(x.valid_time % length == 0)
        self.step["over"], self.period, self.spacing = f"{length}h:{how}", length, length

    def reduce_members(self):
        how, x, across = self.random.choice(["mean", "max", "std", "median"]), self.value, ["member"]
        if self.chance(0.3):
            self.step["pool"], self.pooled, x, across = "run", True, x.sel(run=self.runs), ["member", "run"]
        self.value = getattr(x, how)(across, skipna=False, **({"ddof": 1} if how == "std" else {}))
        self.step["ensemble"], self.column = how, f"x_{how}"
