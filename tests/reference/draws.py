"""Random requests, as JSON. They lean towards the edges of blocks, tiles, grids and runs."""

import random

import numpy as np
import shapely

from reference import expression
from reference.archive import HOUR, iso
from reference.model import Choice
from reference.space import is_global

EXPRESSIONS = {
    "wind": "hypot(u10, v10)",
    "origin": "wind_direction(u10, v10)",
    "power": "curve(hypot(u10, v10), [3, 8, 12], [0, 0.4, 1])",
    "lapse": "t - t2m",
    "skin": "where(isnan(sst), t2m, sst)",
    "warm_sea": "sst > 281 and t2m >= 280",
    "squared": "clip(t2m / 100, 0, 2.8) ** 2",
    "rain": "tp - sf",
    "showers": "tp + cp",
    "wet_wind": "tp * sqrt(abs(u10))",
}
UNITS = {"K": ["degC", "degF"], "degC": ["K"], "m s-1": ["km/h", "kt"], "kg m-2": ["mm", "in"], "m": ["mm"]}
STATISTICS = ["mean", "std", "std_pop", "min", "max", "count", "q0", "q10", "q50", "q97.5", "q100"]
THRESHOLDS = {"K": (280, 277.5), "m s-1": (10, -5, 1), "W m-2": (200,), "degree": (20, 340)}
ZONES = ["UTC", "Europe/Berlin", "Europe/London", "Asia/Shanghai", "Asia/Kolkata", "America/Denver"]


class Draw(random.Random):
    def __init__(self, archive, seed):
        super().__init__(f"{sorted(archive.variables)} {len(archive.lons)} {seed}")
        self.archive = archive

    def chance(self, share):
        return self.random() < share

    def some(self, values, most):
        return self.sample(list(values), self.randint(1, min(most, len(values))))

    def selection(self, values, form=lambda value: value, ranges_only=False):
        """One value, a list, or a range."""
        values = sorted(values)
        if not ranges_only and self.chance(0.5):
            return form(self.choice(values)) if self.chance(0.5) else [*map(form, self.some(values, 4))]
        third = len(values) // 3 + 1
        ends = {"from": form(self.choice(values[:third])), "to": form(self.choice(values[-third:]))}
        return ends if self.chance(0.7) else dict([self.choice(list(ends.items()))])

    def request(self, names=None, expressions=EXPRESSIONS):
        archive = self.archive
        names = names or [name for name in archive.variables if name != "lsm"]
        menu = {name: name for name in names}
        menu |= {name: text for name, text in expressions.items() if set(expression.inputs(text)) <= set(names)}
        columns = dict(self.some(menu.items(), 3))
        used = sorted({name for text in columns.values() for name in expression.inputs(text)})
        bare = all(name == text for name, text in columns.items())
        request = {"dataset": archive.name, "variables": list(columns) if bare else columns}
        kinds = {archive.variables[name].kind for name in used} | {"direction" for name in columns if name == "origin"}
        reductions = ["mean"] if "direction" in kinds else ["min", "max"] + ["mean", "sum"] * ("category" not in kinds)
        if kinds >= {"direction", "category"}:
            reductions = []
        fields = [field for field in archive.fields if field.name in used]
        request |= self.units(columns) | self.places(reductions) | self.times(fields, reductions)
        for key in ("member", "level"):
            if (values := {getattr(field, key) for field in fields} - {None}) and self.chance(0.4):
                request[key] = self.selection(values)
        members = {field.member for field in fields if field.member is not None}
        if (
            sum(m in Choice(request.get("member")) for m in members) > 1
            and self.chance(0.6)
            and "category" not in kinds
        ):
            request |= self.ensemble(request, used[0], "direction" in kinds, len(members) < archive.ensemble_size)
        return request

    def verification(self, truth):
        """Scores of the ensemble, against an analysis or against observations."""
        expressions = {name: EXPRESSIONS[name] for name in ("wind", "power", "lapse", "skin")}
        observed = self.chance(0.35)
        request = self.request(["t2m", "sst", "u10", "v10", "tp", "cp", "gust", *["t"] * (not observed)], expressions)
        for key in ("ensemble", "min_members"):
            request.pop(key, None)
        scores = ["bias", "mae", "rmse", "crps"]
        if sum(member in Choice(request.get("member")) for member in range(self.archive.ensemble_size)) > 1:
            scores += ["crps_fair", "spread"]
            # Rounding makes and breaks ties, except among values that are served as stored.
            plain = not {"units", "over", "areas", "reduce", "period"} & request.keys() and not observed
            if plain and "points" not in request and set(request["variables"]) <= {"sst", "t", "v10", "u10"}:
                scores.append("rank_histogram")
        verify = {"scores": self.some(scores, 7)} if self.chance(0.7) else {}
        if not observed:
            return request | {"verify": verify | {"against": truth}}
        for key in ("box", "stride", "points", "areas", "reduce", "weights", "min_coverage"):
            request.pop(key, None)
        if {"tp", "cp", "gust"} & set(request["variables"]) and "over" not in request:
            request.setdefault("period", "6h")
        stations = list({self.place() for _ in range(6)})
        times = range(self.archive.runs[0], self.archive.runs[-1] + 48 * HOUR, 3 * HOUR)
        rows = [(*station, iso(time)) for station in sorted(stations) for time in times if self.chance(0.8)]
        self.shuffle(rows)
        table = dict(zip(("lat", "lon", "time"), map(list, zip(*rows, strict=True)), strict=True))
        table["weight"] = [self.choice([0.5, 1, 3]) for _ in rows]
        for name in request["variables"]:
            table[name] = [round(self.gauss(8, 4), 2) if self.chance(0.9) else None for _ in rows]
        units = {name: "degC" for name in request["variables"] if name in ("t2m", "sst")}
        return request | {"verify": verify | {"observations": table} | ({"units": units} if units else {})}

    def units(self, columns):
        units = {}
        for name, text in columns.items():
            stored = self.archive.variables[expression.inputs(text)[0]].units
            alone = sum(name in expression.inputs(other) for other in columns.values()) <= 1
            if (name == text or name == "wind") and stored in UNITS and alone and self.chance(0.25):
                units[name] = self.choice(UNITS[stored])
        if "showers" in columns:
            units["tp"] = "mm"
        if any("t2m" in expression.inputs(text) and text != "t2m" for text in columns.values()):
            units["t2m"] = "K"  # as the other temperatures are: the reference does not track units in expressions
        return {"units": units} if units else {}

    def ensemble(self, request, name, direction, short):
        thresholds = THRESHOLDS.get(self.archive.variables[name].units, (0, 2, 5))
        chances = [f"p{operator}{self.choice(thresholds)}" for operator in (">", ">=", "<", "<=")]
        keys = {"ensemble": self.some((["mean", "count"] if direction else STATISTICS) + chances, 4)}
        if short or self.chance(0.3):
            keys["min_members"] = 1 if "member" in request else self.randint(1, 3)
        return keys

    def times(self, fields, reductions):
        archive, keys = self.archive, {}
        runs = sorted({field.run for field in fields})
        how = self.choice(["default", "newest", "all", "runs", "runs", "best", "best", "time", "relative"])
        if archive.analysis:
            how = self.choice(["default", "time", "time", "runs"])
        over = bool(reductions) and self.chance(0.4)
        if how in ("newest", "all", "best"):
            keys["run"] = how
        elif how == "runs":
            keys["run"] = self.selection(runs, iso, ranges_only=over and archive.analysis)
        elif how == "relative":
            keys["as_of"] = self.choice(["-6h", "-12h", "-20h", "-1d@10:00", "-1d@18:30"])
        if how != "relative" and self.chance(0.2):
            keys["as_of"] = iso(self.choice(runs[len(runs) // 2 :]) + self.choice([4, 5, 7, 14, 15]) * HOUR)
        joined = how in ("best", "time", "relative")
        if how == "time" or (how != "default" and self.chance(0.15)):
            valid = {field.run + field.lead for field in fields}
            one = over and self.chance(0.2)
            keys["time"] = iso(self.choice(sorted(valid))) if one else self.selection(valid, iso, over or not joined)
        if not archive.analysis and self.chance(0.4) and not isinstance(keys.get("time"), str | list):
            leads = {field.lead / HOUR for field in fields if field.run == runs[-1] or over}
            one = over and not joined and "time" not in keys and self.chance(0.3)
            keys["lead"] = self.choice(sorted(leads)[len(leads) // 2 :]) if one else self.selection(leads, float, over)
        if any(field.period for field in fields) and self.chance(0.2 if over else 0.5):
            keys["period"] = self.choice(["6h"] if over else ["3h", "6h", "6h", "12h", "1d"])
        if over:
            keys["over"] = f"{self.choice(['6h', '12h', '12h', '24h', '24h'])}:{self.choice(reductions)}"
            if not any(isinstance(keys.get(key), str | float) for key in ("lead", "time")):
                keys |= self.calendar(any(field.period for field in fields) and not archive.analysis)
        elif "@" in keys.get("as_of", "") and self.chance(0.5):
            keys["timezone"] = self.choice(ZONES)
        return keys

    def calendar(self, aligned):
        """Periods fill only the spans that fall on their own bounds."""
        if self.chance(0.25):
            return {"rolling": True}
        if aligned:
            return self.choice([{}, {"offset": "6h"}, {"timezone": "Asia/Shanghai", "offset": "8h"}])
        return {"timezone": self.choice(ZONES)} | ({"offset": self.choice(["3h", "6h"])} if self.chance(0.3) else {})

    def coordinate(self, centres):
        """On a centre, midway between two, or anywhere."""
        edges = [i for i in (0, 3, 7, 31, 255, 511, len(centres) - 2) if i < len(centres) - 1]
        i = self.choice(edges) if self.chance(0.5) else self.randrange(len(centres) - 1)
        # Only binary fractions are surely on a centre or midway in both implementations.
        exact = (centres * 64 % 1 == 0).all()
        share = self.choice([0, 0.5, 1]) if exact and self.chance(0.3) else self.uniform(0.01, 0.99)
        return float(centres[i] + share * (centres[i + 1] - centres[i]))

    def place(self):
        lats, lons = self.archive.lats, self.archive.lons
        if is_global(self.archive):
            lons = np.append(lons, lons[0] + 360)
        lon = self.coordinate(lons)
        return self.coordinate(lats), lon + self.choice([0, 0, -360, 360 if lon < 200 else 0])

    def places(self, reductions):
        how = self.choice(["box", "points", "points", "areas" if reductions else "box"])
        if how == "box":
            return self.box()
        if how == "areas":
            keys = {"areas": {f"area {n}": self.area() for n in range(self.randint(1, 3))}}
            if self.archive.name in ("ens", "era") and self.chance(0.3):
                keys["weights"] = "lsm" if self.archive.name == "ens" else "ens/lsm"
            if self.chance(0.2):
                keys["min_coverage"] = self.choice([0, 0.3, 0.9])
            return keys | {"reduce": self.choice(reductions)}
        keys = {"interpolation": "nearest"} if self.chance(0.3) else {}
        pairs = [self.place() for _ in range(self.choice([1, 2, 7, 40]))]
        if len(pairs) > 2 and self.chance(0.3):
            pairs += [(90, 12.25), (-90, 200), pairs[0]]
        if self.chance(0.4):
            return keys | {"points": pairs}
        table = {"lat": [lat for lat, _ in pairs], "lon": [lon for _, lon in pairs]}
        groups = [f"group {self.randrange(len(pairs) // 3 + 1)}" for _ in pairs]
        table["weight"] = [
            self.choice([0.3, 1, 2.5, 7, *[0] * (group in groups[:n])]) for n, group in enumerate(groups)
        ]
        if not reductions or self.chance(0.4):
            return keys | {"points": table | {"id": [f"site {n}" for n in range(len(pairs))]}}
        return keys | {"points": table | {"group": groups}, "reduce": self.choice(reductions)}

    def box(self):
        lats, lons = self.archive.lats, self.archive.lons
        if self.chance(0.15):
            return {"stride": max(self.choice([1, 2, 5]), len(lons) // 50)}
        (lat, lon), step = self.place(), float(lons[1] - lons[0])
        west, east = lon - self.uniform(0, 12) * step, lon + self.randint(1, 35) * step
        south, north = (
            max(lat - self.randint(1, 12) * step, -90),
            min(lat + self.uniform(0, 12) * step, lats[0] + 1, 90),
        )
        if self.chance(0.3):
            west, east = (west + 180) % 360 - 180, (east + 180) % 360 - 180
        return {"box": [west, south, east, float(north)]} | ({"stride": self.randint(2, 4)} if self.chance(0.2) else {})

    def area(self):
        """A star, perhaps with a hole or a second part, perhaps with longitudes that jump at the antimeridian."""
        lat, lon = self.place()
        size = self.choice([0.4, 2, 6]) * (self.archive.lons[1] - self.archive.lons[0])

        def ring(x, least, greatest):
            angles = (np.arange(8) + [self.random() / 2 for _ in range(8)]) * np.pi / 4
            radii = np.array([self.uniform(least, greatest) for _ in angles]) * size
            return np.c_[x + radii * np.cos(angles), np.clip(lat, size - 90, 90 - size) + radii * np.sin(angles)]

        shape = shapely.Polygon(ring(lon, 0.5, 1), [ring(lon, 0.1, 0.35)] if self.chance(0.4) else [])
        if self.chance(0.3):
            shape = shapely.MultiPolygon([shape, shapely.Polygon(ring(lon + 2.1 * size, 0.5, 1)[::-1])])
        if self.chance(0.5):
            shape = shapely.transform(shape, lambda xy: np.c_[(xy[:, 0] + 180) % 360 - 180, xy[:, 1]])
        return shapely.to_wkt(shape, rounding_precision=6)
