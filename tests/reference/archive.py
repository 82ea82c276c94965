"""A dataset as plain fields in memory. Times and spans are seconds."""

import dataclasses
import datetime as dt
import functools
import json
import re

import numpy as np
import pyarrow as pa
from pyarrow import flight

HOUR, DAY = 3600, 86400


def moment(text):
    parsed = dt.datetime.fromisoformat(text)
    return int(parsed.replace(tzinfo=parsed.tzinfo or dt.UTC).timestamp())


def iso(seconds):
    return dt.datetime.fromtimestamp(seconds, dt.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def duration(given):
    if not isinstance(given, str):
        return round(given * HOUR)
    seconds = sum(int(n) * {"d": DAY, "h": HOUR, "m": 60}[unit] for n, unit in re.findall(r"(\d+)([dhm])", given))
    return -seconds if given.startswith("-") else seconds


@dataclasses.dataclass(frozen=True)
class Variable:
    units: str
    statistic: str = "instant"
    kind: str | None = None


@dataclasses.dataclass
class Field:
    name: str
    run: int
    lead: int
    values: np.ndarray
    period: int = 0
    member: int | None = None
    level: float | None = None
    available: int = 0


@dataclasses.dataclass
class Archive:
    name: str
    lats: np.ndarray
    lons: np.ndarray
    variables: dict[str, Variable]
    analysis: bool = False
    ensemble_size: int = 0
    commits: list = dataclasses.field(default_factory=list)
    sealed: dict = dataclasses.field(default_factory=dict)  # when each sealed run became so

    def commit(self, fields, available=None, after=0, seal=True):
        """Adds fields that became known at one time, or else so long after their runs."""
        for field in fields:
            field.available = available or field.run + after
            if seal:
                self.sealed.setdefault(field.run, field.available)
        published = {"available": iso(available)} if available else {"published_after": f"{after}s"}
        self.commits.append((fields, published, seal))

    @functools.cached_property
    def fields(self):
        return [field for fields, _, _ in self.commits for field in fields]

    @functools.cached_property
    def runs(self):
        return sorted({field.run for field in self.fields})

    @functools.cached_property
    def _holdings(self):
        holdings = {}
        for field in self.fields:
            holdings.setdefault((field.name, None if self.analysis else field.run), []).append(field)
        return holdings

    def holding(self, name, run, as_of):
        """Returns {(start, end): {(member, level): values}}. An analysis is one holding, whatever the run."""
        steps = {}
        for field in self._holdings.get((name, None if self.analysis else run), ()):
            if field.available <= as_of:
                end = field.run + field.lead
                steps.setdefault((end - field.period, end), {})[field.member, field.level] = field.values
        return steps

    def upload(self, url, layouts):
        """Replays the commits, over bare Flight because `Client.write` announces no ensemble size."""
        schema = pa.schema([("values", pa.float32())])
        with flight.connect(url) as client:
            for fields, published, seal in self.commits:
                options = {"analysis": self.analysis, "layouts": layouts, "replace": True} | published
                command = {"dataset": self.name, "options": options, "seal": "all" if seal else "none"}
                writer, answer = client.do_put(flight.FlightDescriptor.for_command(json.dumps(command)), schema)
                grid = {"lat": self.lats.tolist(), "lon": self.lons.tolist()}
                writer.write_metadata(json.dumps({"grid": grid, "fields": [*map(self._header, fields)]}).encode())
                values = pa.table([np.concatenate([field.values.ravel() for field in fields])], schema=schema)
                writer.write_table(values, max_chunksize=1 << 20)
                writer.write_metadata(b'{"end": true}')
                writer.done_writing()
                answer.read()
                writer.close()

    def _header(self, field):
        variable = {key: value for key, value in vars(self.variables[field.name]).items() if value}
        header = {"run": field.run, "lead": field.lead, "period": field.period}
        if field.level is None:
            variable |= {"level_type": "surface", "single_level": True}
        else:
            variable |= {"level_type": "isobaric", "level_units": "hPa"}
            header["level"] = {"value": field.level}
        if field.member is not None:
            header |= {"member": field.member, "ensemble_size": self.ensemble_size}
        return header | {"variable": variable | {"name": field.name}}
