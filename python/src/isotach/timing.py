"""Places the fields of an xarray variable in time, by its coordinates and their bounds."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isotach.conventions import find, named_by
from isotach.errors import InvalidError
from isotach.request import TIMELESS, widen

_SPAN_UNITS = {"s": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600, "d": 86400, "day": 86400}
_ZERO = xr.Variable((), 0.0)


@dataclass(frozen=True)
class Timing:
    """Times in seconds, with NaN for NaT."""

    statistic: str
    run: xr.Variable
    lead: xr.Variable | None = None
    period: xr.Variable | None = None
    is_timeless: bool = False

    def keys(self) -> dict[str, xr.Variable]:
        given = {"run": self.run, "lead": self.lead, "period": self.period}
        return {name: _ZERO if key is None else key for name, key in given.items()}


class Clock:
    """The coordinates of a variable that tell the time. Any two of run, lead and valid time give the third."""

    def __init__(self, array: xr.DataArray, dataset: xr.Dataset) -> None:
        self._array, self._dataset = array, dataset
        run, lead, valid, time = (find(array, role) for role in ("run", "lead", "valid_time", "time"))
        if time is None and valid is None:
            time = _time_by_another_name(array, run)
        if time is not None:
            # cfgrib's `time` is the start of the run. CF's is the valid time.
            if run is not None or (lead is not None and _is_valid_time(time, lead)):
                valid = time if valid is None or (run is not None and run.name != time.name) else valid
            elif lead is None and valid is None:
                valid = time
            else:
                run = time
        if run is not None and valid is not None and valid.name == run.name:
            valid = None
        self._run, self._lead, self._valid = run, lead, valid
        self.names = [str(coord.name) for coord in (lead, valid) if coord is not None]

    def timing(self, statistic: str, period: Any, unsaid: Any = None) -> Timing:
        """Returns the run, lead and period of the variable's fields.

        `statistic` comes from the attributes, such as "sum". `period` is the caller's, and overrides the coordinates.
        `unsaid` is the period to use if neither the caller nor the coordinates give one.
        """
        name = self._array.name
        if self._run is None and self._valid is None:
            if self._lead is not None or period is not None:
                raise InvalidError(f"{name} has no time: give it the coordinates run and lead, or valid_time")
            return Timing("instant", xr.Variable((), float(TIMELESS)), is_timeless=True)
        run, lead = self._labels()
        is_since_run = isinstance(period, str) and period == "lead"
        given = None if period is None or is_since_run else xr.Variable((), _span(name, period))
        if given is not None and given == 0:
            return Timing("instant", run, lead)
        if statistic == "instant":
            if period is None:
                return Timing(statistic, run, lead)
            raise InvalidError(
                f"period: say what {name} is of its period: set attrs['statistic'] to sum, mean, max or min", "period"
            )
        run, lead, bounded = self._at_ends(run, lead)
        if is_since_run and lead is None:
            raise InvalidError(f"period: {name} has no leads, so it cannot count from the start of a run", "period")
        stated = self._array.coords.get(self._array.attrs.get("period_coordinate", "period"))
        if period is not None:
            return Timing(statistic, run, lead, lead if is_since_run else given)
        if stated is None and bounded is None:
            if unsaid is not None:
                return self.timing(statistic, unsaid)
            warnings.warn(
                f"{name} is a {statistic} over a period that it does not give, so requests that need the period will "
                f"be refused. Pass period={{{name!r}: '1h'}} for a fixed span, or 'lead' if it counts from the start "
                "of the run",
                stacklevel=4,
            )
        return Timing(statistic, run, lead, bounded if stated is None else _spans(stated))

    def _labels(self) -> tuple[xr.Variable, xr.Variable | None]:
        lead = None if self._lead is None else _spans(self._lead)
        if self._run is None:
            assert self._valid is not None
            return _moments(self._valid) - (_ZERO if lead is None else lead), lead
        run = _moments(self._run)
        return run, _moments(self._valid) - run if lead is None and self._valid is not None else lead

    def _at_ends(
        self, run: xr.Variable, lead: xr.Variable | None
    ) -> tuple[xr.Variable, xr.Variable | None, xr.Variable | None]:
        """Moves times that have CF bounds to the end of their interval. Returns run, lead and the interval's length."""
        for coordinate, read in ((self._valid, _moments), (self._lead, _spans)):
            if coordinate is None or (bounds := self._bounds_of(coordinate)) is None:
                continue
            edges, (edge,) = read(bounds), set(bounds.dims) - set(coordinate.dims)
            start, end = edges.min([edge], skipna=False), edges.max([edge], skipna=False)
            if lead is None:
                return end, None, end - start
            return run, end if coordinate is self._lead else end - run, end - start
        return run, lead, None

    def _bounds_of(self, coordinate: xr.DataArray) -> xr.DataArray | None:
        name = named_by(coordinate.variable, "bounds")
        if name not in self._dataset.variables:  # taking a variable out of a dataset leaves only the name
            return None
        bounds = self._dataset.variables[name]
        if [size for dim, size in bounds.sizes.items() if dim not in coordinate.dims] != [2]:
            raise InvalidError(f"{name} does not hold two bounds for each value of {coordinate.name}")
        units = named_by(coordinate.variable, "units") or "h"
        return xr.DataArray(bounds.values, dims=bounds.dims, name=name, attrs={"units": units} | bounds.attrs)


def _is_valid_time(time: xr.DataArray, lead: xr.DataArray) -> bool:
    is_said = time.attrs.get("standard_name") == "time" or (time.name != "time" and lead.ndim > 0)
    return (is_said and {*lead.dims} <= {*time.dims}) or lead.name == "forecast_period"


def _time_by_another_name(array: xr.DataArray, run: xr.DataArray | None) -> xr.DataArray | None:
    """Makes sure that a variable is not taken to be static because its time is called `date` or `time1`."""
    others = [coord for name, coord in array.coords.items() if run is None or name != run.name]
    said = [coord for coord in others if coord.attrs.get("standard_name") == "time" or coord.attrs.get("axis") == "T"]
    dates = [coord for coord in others if coord.dtype.kind == "M" or hasattr(coord.values.flat[0], "calendar")]
    found = said or (dates if run is None else [])
    if len(found) > 1:
        names = " and ".join(str(coord.name) for coord in found)
        raise InvalidError(f"{array.name} has the times {names}: rename the one for which it holds to valid_time")
    return found[0] if found else None


def _seconds(coordinate: xr.DataArray) -> xr.Variable:
    values = coordinate.values
    seconds = values.astype(f"{values.dtype.kind}8[s]").astype(np.int64)
    return xr.Variable(coordinate.dims, np.where(np.isnat(values), np.nan, seconds))


def _moments(coordinate: xr.DataArray) -> xr.Variable:
    values = coordinate.values
    try:
        if values.dtype.kind not in "MOU":
            raise ValueError(f"it holds {values.dtype}")
        if (calendar := getattr(values.flat[0], "calendar", "standard")) not in ("standard", "proleptic_gregorian"):
            raise ValueError(f"its calendar is {calendar}; see xarray's convert_calendar")
        moments = pd.to_datetime(values.ravel(), utc=True, format="ISO8601").tz_localize(None).to_numpy()
    except (TypeError, ValueError) as error:
        raise InvalidError(f"the coordinate {coordinate.name} does not hold times: {error}") from None
    return _seconds(xr.DataArray(moments.reshape(values.shape), dims=coordinate.dims))


def _spans(coordinate: xr.DataArray) -> xr.Variable:
    """Returns seconds. Bare numbers count hours."""
    if coordinate.dtype.kind == "m":
        return _seconds(coordinate)
    units = str(coordinate.attrs.get("units", "h")).lower()
    factor = _SPAN_UNITS.get(units) or _SPAN_UNITS.get(units.removesuffix("s"))
    if coordinate.dtype.kind not in "iuf" or factor is None:
        raise InvalidError(f"the coordinate {coordinate.name} holds neither timedeltas nor hours, minutes or days")
    return xr.Variable(coordinate.dims, (widen(coordinate.values) * factor).round())


def _span(name: Hashable, given: Any) -> float:
    try:
        is_hours = np.asarray(given).dtype.kind in "iuf"
        return float(round(float(given) * 3600 if is_hours else pd.Timedelta(given).total_seconds()))
    except (TypeError, ValueError):
        raise InvalidError(f"period: {given!r}, given for {name}, is not a span such as '6h'", "period") from None
