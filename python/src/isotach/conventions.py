"""Reads what the coordinates and attributes of xarray data mean, as Isotach, cfgrib, ERA5 and CF name them."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isotach.errors import InvalidError, UnsupportedError
from isotach.request import widen

_NAMES = {
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude"),
    "run": ("run", "forecast_reference_time", "reference_time", "init_time"),
    "valid_time": ("valid_time",),
    "time": ("time",),
    "lead": ("lead", "step", "forecast_period", "lead_time", "prediction_timedelta"),
    "member": ("member", "number", "realization", "ensemble_member"),
}

# The type and units of the levels that a coordinate of this name holds.
_LEVELS = {
    "isobaricinhpa": ("isobaric", "hPa"),
    "isobaricinpa": ("isobaric", "Pa"),
    "pressure_level": ("isobaric", "hPa"),
    "plev": ("isobaric", "Pa"),
    "hybrid": ("hybrid", ""),
    "model_level": ("hybrid", ""),
    "heightaboveground": ("height", "m"),
    "height": ("height", "m"),
    "depthbelowland": ("soil_depth", "m"),
    "depthbelowlandlayer": ("soil_depth", "m"),
    "depth": ("depth", "m"),
    "level": ("level", ""),
    "lev": ("level", ""),
}
_PER_HECTOPASCAL = {"Pa": 100, "hPa": 1, "mb": 1, "mbar": 1, "millibar": 1, "millibars": 1}
_GRIB_STATISTICS = {"accum": "sum", "avg": "mean", "max": "max", "min": "min"}
_GRID_WINDS = {"x_wind": "x", "y_wind": "y", "grid_eastward_wind": "x", "grid_northward_wind": "y"}
_SPAN_UNITS = {"s": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600, "d": 86400, "day": 86400}


def find(array: xr.DataArray, role: str) -> xr.DataArray | None:
    """Returns the coordinate that plays a role, by its name or its standard name."""
    names = _NAMES[role]
    for name in (*array.dims, *array.coords):
        if str(name).lower() in names and (name in array.coords or role == "member"):
            return array[name]
    if role in ("time", "valid_time"):
        return None
    return next((coord for coord in array.coords.values() if coord.attrs.get("standard_name") in names), None)


def grid_of(array: xr.DataArray) -> tuple[dict[str, np.ndarray], dict[Hashable, slice]]:
    """Returns latitudes and longitudes in the order of a stored grid, and how to index the two dimensions for that."""
    lat, lon = find(array, "lat"), find(array, "lon")
    if lat is None or lon is None or lat.ndim == 0 or lon.ndim == 0:
        raise InvalidError(
            f"{array.name} is not on a grid: it needs the dimensions lat and lon, or latitude and longitude, with "
            f"coordinates, and has {', '.join(map(str, array.dims)) or 'none'}. Leave it out with drop_vars"
        )
    if lat.ndim == 2 and set(lat.dims) == set(lon.dims):
        return _curvilinear(lat, lon.transpose(*lat.dims))
    if lat.ndim > 1 or lon.ndim > 1 or lat.dims == lon.dims:
        raise UnsupportedError(
            f"{array.name} is not on a grid of rows and columns: lat and lon must each have a dimension of its own, "
            f"or both the same two, and have {lat.dims} and {lon.dims}"
        )
    lats, lons = widen(lat.values), widen(lon.values)
    if (np.diff(lons) > 0).any() and (np.diff(lons) < 0).any():
        lons = np.unwrap(lons, period=360).round(10)
    rows = slice(None, None, -1 if lats[0] < lats[-1] else 1)
    columns = slice(None, None, -1 if lons[0] > lons[-1] else 1)
    return {"lat": lats[rows], "lon": lons[columns]}, {lat.dims[0]: rows, lon.dims[0]: columns}


def _curvilinear(lat: xr.DataArray, lon: xr.DataArray) -> tuple[dict[str, np.ndarray], dict[Hashable, slice]]:
    """Reverses the rows if the grid would otherwise be a mirror image of the map."""
    lats, lons = np.asarray(lat, np.float64), np.asarray(lon, np.float64)
    cells = np.ix_(*(np.unique(np.linspace(0, size - 2, 16).astype(int)) for size in lats.shape))

    def on_sphere(down: int, across: int) -> np.ndarray:
        at = (cells[0] + down).clip(0, lats.shape[0] - 1), (cells[1] + across).clip(0, lats.shape[1] - 1)
        north, east = np.radians(lats[at]), np.radians(lons[at])
        return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)

    here = on_sphere(0, 0)
    senses = np.sign((np.cross(on_sphere(0, 1) - here, on_sphere(1, 0) - here) * here).sum(axis=-1))
    rows = slice(None, None, -1 if np.nansum(senses) > 0 else 1)
    return {"lat": lats[rows], "lon": lons[rows]}, {lat.dims[0]: rows, lat.dims[1]: slice(None)}


def along_grid(array: xr.DataArray) -> dict[str, str] | None:
    """Returns what pairs a wind that is relative to its grid with its other component; None for all else."""
    attrs = array.attrs
    if attrs.get("winds") == "grid" and {"vector", "component"} <= attrs.keys():
        return {key: str(attrs[key]) for key in ("vector", "component")}
    if attrs.get("winds") == "grid" and attrs.get("kind") == "direction":
        return {}
    component = _GRID_WINDS.get(str(attrs.get("standard_name")))
    if attrs.get("GRIB_uvRelativeToGrid") == 1 and (named := re.fullmatch(r"([uv])\d*", str(array.name))):
        component = "x" if named[1] == "u" else "y"
    height = re.sub(r"\D", "", str(array.name))
    return {"vector": f"wind {height}".strip(), "component": component} if component else None


def times_of(array: xr.DataArray) -> tuple[xr.Variable, xr.Variable | None]:
    """Returns the runs and, unless the data has none, the leads, in seconds with NaN for NaT."""
    run, lead, valid, time = (find(array, role) for role in ("run", "lead", "valid_time", "time"))
    if time is not None:
        # cfgrib's `time` is the start of the run. CF's is the valid time.
        if run is not None or (lead is not None and lead.name == "forecast_period"):
            valid = time if valid is None or (run is not None and run.name != time.name) else valid
        else:
            run = time
    if run is None:
        if valid is None:
            raise InvalidError(f"{array.name} has no time: give it the coordinates run and lead, or valid_time")
        return (_moments(valid), None) if lead is None else (_moments(valid) - spans(lead), spans(lead))
    if lead is not None:
        return _moments(run), spans(lead)
    if valid is None or valid.name == run.name:
        return _moments(run), None
    return _moments(run), _moments(valid) - _moments(run)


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


def spans(coordinate: xr.DataArray) -> xr.Variable:
    """Returns seconds. Bare numbers count hours."""
    if coordinate.dtype.kind == "m":
        return _seconds(coordinate)
    units = str(coordinate.attrs.get("units", "h")).lower()
    factor = _SPAN_UNITS.get(units) or _SPAN_UNITS.get(units.removesuffix("s"))
    if coordinate.dtype.kind not in "iuf" or factor is None:
        raise InvalidError(f"the coordinate {coordinate.name} holds neither timedeltas nor hours, minutes or days")
    return xr.Variable(coordinate.dims, (widen(coordinate.values) * factor).round())


def members_of(array: xr.DataArray) -> xr.Variable | None:
    member = find(array, "member")
    # cfgrib also gives the number 0 to a field that is in no ensemble.
    alone = array.attrs.get("GRIB_totalNumber") == 0 or array.attrs.get("GRIB_dataType") in ("an", "fc")
    if member is None or (member.ndim == 0 and alone):
        return None
    if member.dtype.kind not in "iuf" or ((member.values < 0) | (member.values % 1 != 0)).any():
        raise InvalidError(f"the coordinate {member.name} must number the members with integers from 0")
    return member.variable.astype(np.float64)


def levels_of(array: xr.DataArray) -> tuple[dict[str, Any], dict[str, xr.Variable]]:
    """Returns what the levels say of the variable, and the coordinates `value` and, for layers, `to`."""
    attrs = array.attrs
    grib_type = str(attrs.get("GRIB_typeOfLevel", ""))
    candidates = [name for name in (*array.dims, *array.coords) if name in array.coords and _is_level(name, grib_type)]
    # A scalar coordinate is attached to every variable of a dataset, also to those that it does not describe.
    level = next((array[name] for name in candidates if name in array.dims or _is_own(array, name)), None)
    if level is None:
        level_type = attrs.get("level_type") or _LEVELS.get(grib_type.lower(), ("surface",))[0]
        return {"level_type": level_type, "single_level": True}, {}
    if level.dtype.kind not in "iuf":
        raise InvalidError(f"the coordinate {level.name} must hold numbers")
    level_type, units = _LEVELS.get(str(level.name).lower(), (str(level.name), ""))
    units = str(level.attrs.get("units") or attrs.get("level_units") or units)
    divisor = _PER_HECTOPASCAL.get(units, 1)
    if units in _PER_HECTOPASCAL:
        level_type, units = "isobaric" if level_type == "level" else level_type, "hPa"
    surfaces = {"value": level, "to": array.coords.get(str(level.name).replace("level", "level_to", 1))}
    return {"level_type": attrs.get("level_type") or level_type, "level_units": units}, {
        key: xr.Variable(coord.dims, widen(coord.values) / divisor)
        for key, coord in surfaces.items()
        if coord is not None and (key == "value" or coord.name != level.name)
    }


def _is_level(name: Hashable, grib_type: str) -> bool:
    text = str(name)
    return (
        text.lower() in _LEVELS or text == grib_type or (text.startswith("level_") and not text.startswith("level_to"))
    )


def _is_own(array: xr.DataArray, name: Hashable) -> bool:
    if "level_type" in array.attrs:
        return "single_level" not in array.attrs
    if grib_type := array.attrs.get("GRIB_typeOfLevel"):
        if _level_type(name) not in (_level_type(grib_type), "level"):
            return False
        if _level_type(grib_type) in ("isobaric", "hybrid"):
            return True
        if array[name] == 0:  # as cfgrib marks the surface, the tropopause and the like
            return False
    elif _level_type(name) != "height":
        return True
    return not any(letter.isdigit() for letter in str(array.name))  # t2m and u10 already say their height


def _level_type(name: Hashable) -> str:
    return _LEVELS.get(str(name).lower(), (str(name),))[0]


def periods_of(array: xr.DataArray, lead: xr.Variable, given: Any) -> tuple[str, xr.Variable]:
    """Returns the statistic, and the span in seconds that it covers."""
    attrs = array.attrs
    statistic = _statistic(attrs)
    if given is not None:
        period = lead if isinstance(given, str) and given == "lead" else xr.Variable((), _span(array.name, given))
        if period.ndim == 0 and period == 0:
            return "instant", period
        if statistic in (None, "instant"):
            raise InvalidError(
                f"period: say what {array.name} is of its period: set attrs['statistic'] to sum, mean, max or min",
                "period",
            )
        return statistic, period
    if statistic in (None, "instant"):
        return "instant", xr.Variable((), 0.0)
    coordinate = array.coords.get(attrs.get("period_coordinate", "period"))
    if coordinate is None:
        raise InvalidError(
            f"period: {array.name} is a {statistic} over a span that it does not give. Pass "
            f"period={{{array.name!r}: '1h'}} for a fixed span, 'lead' if it counts from the start of the run, "
            "or 0 to store it as an instant",
            "period",
        )
    return statistic, spans(coordinate)


def _statistic(attrs: Mapping[Hashable, Any]) -> str | None:
    if "period_coordinate" in attrs:
        return str(attrs.get("statistic", "span"))  # as `save` calls what adds up with nothing, such as a quantile
    if attrs.get("statistic") in ("instant", *_GRIB_STATISTICS.values()):  # NCEP's files use the name for prose
        return str(attrs["statistic"])
    if "time: sum" in attrs.get("cell_methods", ""):
        return "sum"
    return _GRIB_STATISTICS.get(attrs.get("GRIB_stepType", ""))


def _span(name: Hashable, given: Any) -> float:
    try:
        is_hours = np.asarray(given).dtype.kind in "iuf"
        return float(round(float(given) * 3600 if is_hours else pd.Timedelta(given).total_seconds()))
    except (TypeError, ValueError):
        raise InvalidError(f"period: {given!r}, given for {name}, is not a span such as '6h'", "period") from None


def variable_of(name: str, attrs: Mapping[Hashable, Any]) -> dict[str, Any]:
    """Returns the descriptive part of a variable, as the server takes it."""
    described = {key: attrs.get(key) for key in ("units", "long_name", "kind", "qualifier", "short_name")}
    described["short_name"] = described["short_name"] or attrs.get("GRIB_shortName")
    if described["kind"] not in ("category", "direction"):
        described["kind"] = "category" if "flag_values" in attrs or "flag_masks" in attrs else None
    return {"name": name} | {key: str(value) for key, value in described.items() if value is not None}
