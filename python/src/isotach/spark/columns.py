"""What the columns of a DataFrame say of the fields to write."""

import json
from dataclasses import dataclass
from typing import Any

from pyspark.sql import types

from isotach.errors import InvalidError
from isotach.request import TIMELESS, encode
from isotach.spark.options import Options

# The metadata by which a DataFrame remembers where it was read from.
AXIS = "isotach:axis"
WARPED = "isotach:warped"
ANALYSIS = "isotach:analysis"

# The values of the key columns in one row: times in seconds since 1970, and None for null.
Key = tuple[float | None, ...]

TIMES = ("run", "valid_time")
# What a column's metadata may say of it, and so may an option that lists columns.
FLAGS = ("difference", "static")
_KEYS = (*TIMES, "lead_hours", "member", "level", "level_to")
_TIME_TYPES = (types.TimestampType, types.TimestampNTZType, types.DateType)
_STATISTICS = ("instant", "sum", "mean", "max", "min", "span")
_HOUR = 3600


@dataclass(frozen=True)
class Variable:
    name: str
    description: dict[str, Any]  # as the server takes it
    period: str | None  # the column of its periods


class Columns:
    def __init__(self, schema: types.StructType, options: Options) -> None:
        _check(schema)
        self._notes = {field.name: field.metadata or {} for field in schema.fields}
        if WARPED in self._notes["lat"]:
            raise InvalidError(
                "the rows are cells of a projected or reduced grid, which latitudes and longitudes alone do not put "
                'in order: read them with the option grid, such as "regular" or 0.25'
            )
        self.keys = [name for name in schema.names if _is_key(name)]
        names = [name for name in schema.names if name not in (*self.keys, "lat", "lon")]
        if not names:
            raise InvalidError("the DataFrame has coordinates, and no column of values")
        given = {option: options.by_column(option) for option in ("units", "statistic")}
        given |= {option: dict.fromkeys(options.items(option), "true") for option in FLAGS}
        for option, values in given.items():
            if unknown := values.keys() - {"*", *names}:
                raise InvalidError(f"{option}: there is no column {min(unknown)}; there are {', '.join(names)}", option)
        attributes = {name: self._attributes(name, given) for name in names}
        command = {"variables": [{"name": name, "attributes": attributes[name]} for name in names]}
        self.variables = [
            self._variable(described["variable"], attributes[name], options.texts.get("level_type"))
            for name, described in zip(names, options.gateways().own.act("describe", encode(command)), strict=True)
        ]

        times = [name for name in (*TIMES, "lead_hours") if name in self.keys]
        was_analysis = any(self._notes[name].get(ANALYSIS) == "true" for name in times)
        said = options.flag("analysis")
        self.is_analysis = (was_analysis or len(times) == 1) if said is None else said

    def axes(self) -> tuple[list[float], list[float]]:
        """Returns the latitudes and longitudes that the DataFrame is expected to have, or none."""
        lats, lons = (json.loads(self._notes[name].get(AXIS, "[]")) for name in ("lat", "lon"))
        return lats, lons

    def _attributes(self, name: str, given: dict[str, dict[str, str]]) -> dict[str, str]:
        """Returns a column's metadata, with the options in place of what they overrule."""
        attributes = {key: str(note).lower() if key in FLAGS else str(note) for key, note in self._notes[name].items()}
        attributes |= {
            option: value for option, values in given.items() if (value := values.get(name, values.get("*")))
        }
        if attributes.get("static") == "true":
            attributes.setdefault("statistic", "instant")
        # What was read with a level type but no statistic covers a period, yet adds up with nothing: a quantile.
        if "level_type" in attributes and self._period_column(name):
            attributes.setdefault("statistic", "span")
        return attributes

    def _variable(self, description: dict[str, Any], notes: dict[str, str], level_type: str | None) -> Variable:
        name = description["name"]
        if notes.get("winds") == "grid":
            raise InvalidError(f"{name} follows a projected grid, which rows do not have: read it without winds=grid")
        has_spans = any(key.endswith("_hours") for key in self.keys)
        if not set(TIMES) & set(self.keys) and (has_spans or "static" not in description):
            raise InvalidError(
                f"{name} needs either run and lead_hours or valid_time beside it; or, if it does not change with time, "
                f"no times and the option static='{name}'"
            )
        period = self._period_column(name)
        # Without a column of periods, what the gateway knows for an amount is a sum over an unknown one.
        statistic = notes.get("statistic") if period else description["statistic"] or "instant"
        if not period and notes.get("statistic", "instant") != "instant":
            raise InvalidError(f"{name} is a {notes['statistic']} over a period: add the column period_hours")
        if period and statistic not in (*_STATISTICS, self._notes[name].get("statistic", "")):
            raise InvalidError(
                f"statistic: the DataFrame has {period}, so say what {name} is of that period, "
                f"with an option such as statistic='{name}=sum'; there are {', '.join(_STATISTICS)}",
                "statistic",
            )
        description |= {"statistic": statistic, "single_level": False} | self._vertical(notes, level_type)
        return Variable(name, description, None if statistic == "instant" else period)

    def _period_column(self, name: str) -> str | None:
        """`tp_period_hours` is for `tp`, and for its statistics such as `tp_q90`."""
        fitting = [
            key
            for key in self.keys
            if key.endswith("period_hours") and f"{name}_".startswith(key.removesuffix("period_hours"))
        ]
        return max(fitting, key=len, default=None)

    def _vertical(self, notes: dict[str, Any], given: str | None) -> dict[str, Any]:
        if "level" not in self.keys or "single_level" in notes:
            return {"level_type": given or notes.get("level_type", "surface"), "single_level": True}
        level = self._notes["level"]
        level_type = given or notes.get("level_type") or level.get("level_type")
        if not level_type:
            raise InvalidError(
                "level_type: say what the column level holds, such as isobaric (in hPa), height or hybrid", "level_type"
            )
        usual = {"isobaric": "hPa", "height": "m"}.get(level_type, "")
        return {"level_type": level_type, "level_units": level.get("units") or notes.get("level_units") or usual}

    def header(self, key: Key, variable: Variable) -> dict[str, Any] | None:
        """Identifies a field. There is none where its period is null, as in a row that only other variables have."""
        row = dict(zip(self.keys, key, strict=True))
        header: dict[str, Any] = {"variable": variable.description} | self._times(row)
        if variable.period:
            if (hours := row[variable.period]) is None:
                return None
            header["period"] = round(hours * _HOUR)
        if (member := row.get("member")) is not None:
            if member < 0 or not member.is_integer():
                raise InvalidError(f"member must number the members with integers from 0, and holds {member:g}")
            header["member"] = int(member)
        if not variable.description["single_level"]:
            header["level"] = {"value": _needed(row, "level")}
            if (to := row.get("level_to")) is not None:
                header["level"] |= {"to": to, "layer": True}
        return header

    def _times(self, row: dict[str, float | None]) -> dict[str, int]:
        if not row.keys() & TIMES:
            return {"run": TIMELESS, "lead": 0}
        run, valid = (round(_needed(row, name)) if name in row else None for name in TIMES)
        lead = round(_needed(row, "lead_hours") * _HOUR) if "lead_hours" in row else None
        if run is None:
            run = (valid or 0) - (lead or 0)
        if lead is None:
            lead = 0 if valid is None else valid - run
        if valid not in (None, run + lead):
            raise InvalidError("valid_time is not run plus lead_hours: drop the one of the three that is out of date")
        return {"run": run + lead, "lead": 0} if self.is_analysis else {"run": run, "lead": lead}


def _is_key(name: str) -> bool:
    return name in _KEYS or name == "period_hours" or name.endswith("_period_hours")


def _needed(row: dict[str, float | None], name: str) -> float:
    if (value := row[name]) is None:
        raise InvalidError(f"{name} is null in some rows")
    return value


def _check(schema: types.StructType) -> None:
    names = schema.names
    if "point" in names or "area" in names:
        raise InvalidError("a dataset holds maps, so rows of points or areas cannot be written: keep those as Parquet")
    if not {"lat", "lon"} <= set(names):
        raise InvalidError(f"a DataFrame needs the columns lat and lon; this one has {', '.join(names)}")
    for field in schema.fields:
        if names.count(field.name) > 1:
            raise InvalidError(f"two columns are named {field.name}")
        wanted, kinds = ("timestamps", _TIME_TYPES) if field.name in TIMES else ("numbers", (types.NumericType,))
        if not isinstance(field.dataType, kinds):
            raise InvalidError(f"{field.name} holds {field.dataType.simpleString()}: cast it to {wanted}, or drop it")
