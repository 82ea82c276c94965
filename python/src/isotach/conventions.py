"""Reads what the coordinates of xarray data mean, as Isotach, cfgrib, ERA5 and CF name them."""

import json
from collections.abc import Hashable, Mapping
from importlib import resources
from typing import Any

import numpy as np
import xarray as xr

from isotach.errors import InvalidError, UnsupportedError
from isotach.projections import on_sphere
from isotach.request import widen

# The command reads the same list, for NetCDF files.
_LISTED = json.loads(resources.files("isotach").joinpath("coordinates.json").read_text())
# The type and units of the levels that a coordinate of this name holds.
_LEVELS: dict[str, list[str]] = _LISTED["levels"]
NAMES: dict[str, list[str]] = _LISTED["names"] | {"level": list(_LEVELS)}
_PER_HECTOPASCAL = {"Pa": 100, "hPa": 1, "mb": 1, "mbar": 1, "millibar": 1, "millibars": 1}
_LONGEST_ATTRIBUTE = 4096
_X_NAMES = (*NAMES["x"], "projection_x_coordinate", "grid_longitude")


def named_by(variable: xr.Variable, attribute: str) -> Any:
    """Returns an attribute such as `bounds`, which xarray may have moved to the encoding."""
    return variable.attrs.get(attribute) or variable.encoding.get(attribute)


def as_texts(attrs: Mapping[Hashable, Any]) -> dict[str, str]:
    """Returns attributes as text for the gateway. Long values are cut short."""
    return {
        str(key): str(value).lower() if isinstance(value, bool | np.bool_) else str(value)[:_LONGEST_ATTRIBUTE]
        for key, value in attrs.items()
        if value is not None
    }


def find(array: xr.DataArray, role: str) -> xr.DataArray | None:
    """Returns the coordinate that plays a role, by its name or its standard name."""
    names = NAMES[role]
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
        dims = sorted(lat.dims, key=lambda dim: _is_x(array[dim]))
        return _curvilinear(lat.transpose(*dims), lon.transpose(*dims))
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


def _is_x(axis: xr.DataArray) -> bool:
    return axis.attrs.get("axis") == "X" or axis.attrs.get("standard_name", axis.name) in _X_NAMES


def _curvilinear(lat: xr.DataArray, lon: xr.DataArray) -> tuple[dict[str, np.ndarray], dict[Hashable, slice]]:
    """Orients a curvilinear grid, and returns what `grid_of` does.

    Columns run along increasing x, as grid-relative winds assume. Rows are reversed if the map would be a mirror image.
    """
    x = lat[lat.dims[1]]
    columns = slice(None, None, -1 if _is_x(x) and "units" in x.attrs and x[0] > x[-1] else 1)
    lats, lons = np.asarray(lat, np.float64)[:, columns], np.asarray(lon, np.float64)[:, columns]
    cells = np.ix_(*(np.unique(np.linspace(0, size - 2, 16).astype(int)) for size in lats.shape))

    def centres(down: int, across: int) -> np.ndarray:
        at = (cells[0] + down).clip(0, lats.shape[0] - 1), (cells[1] + across).clip(0, lats.shape[1] - 1)
        return on_sphere(np.radians(lats[at]), np.radians(lons[at]))

    here = centres(0, 0)
    senses = np.sign((np.cross(centres(0, 1) - here, centres(1, 0) - here) * here).sum(axis=-1))
    rows = slice(None, None, -1 if np.nansum(senses) > 0 else 1)
    return {"lat": lats[rows], "lon": lons[rows]}, {lat.dims[0]: rows, lat.dims[1]: columns}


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
