"""Adds to a result what the CF conventions ask of a file: bounds, a grid mapping, and units that UDUNITS reads."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from isotach import projections
from isotach.arrays import TEMPERATURES, Column, cell_methods
from isotach.errors import require

_EPSG_4326 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],'
    'UNIT["degree",0.0174532925199433],AXIS["Latitude",NORTH],AXIS["Longitude",EAST],AUTHORITY["EPSG","4326"]]'
)
_LEVELS = {
    "isobaric": {"standard_name": "air_pressure", "positive": "down"},
    "height": {"standard_name": "height", "positive": "up"},
    "altitude": {"standard_name": "altitude", "positive": "up"},
    "depth": {"standard_name": "depth", "positive": "down"},
    "soil_depth": {"standard_name": "depth", "positive": "down"},
    "sea_depth": {"standard_name": "depth", "positive": "down"},
}
_WINDS = {"x": ("eastward_wind", "x_wind"), "y": ("northward_wind", "y_wind")}


def complete(result: xr.Dataset, columns: Sequence[Column]) -> xr.Dataset:
    """Returns the result as it is to be written. No value is touched."""
    dataset = result.copy().assign_attrs(Conventions="CF-1.11")
    own_times = _add_bounds(dataset)
    mapping = _add_grid_mapping(dataset)
    for column in columns:
        variable = dataset.variables[column.name]
        _describe(dataset, variable, column.udunits)
        if mapping:
            variable.attrs["grid_mapping"] = mapping
        own_time = own_times.get(variable.attrs.get("period_coordinate"))
        variable.encoding["coordinates"] = " ".join(_coordinates(result, variable, own_time)) or None
    for name in dataset.coords:
        dataset.variables[name].encoding |= _encoding(dataset.variables[name].values)
    return dataset


def _describe(dataset: xr.Dataset, variable: xr.Variable, units: str) -> None:
    attrs = variable.attrs
    if units:
        attrs["units"] = units
    if units in TEMPERATURES:
        attrs.setdefault("units_metadata", "temperature: on_scale")
    if "valid_time" in dataset.coords and attrs.get("statistic") == "instant":
        attrs["cell_methods"] = cell_methods("point", dataset["valid_time"].dims)
    follows_grid = attrs.get("winds") == "grid"
    if attrs.get("vector", "").partition(" ")[0] == "wind" and (not follows_grid or "y" in variable.dims):
        attrs["standard_name"] = _WINDS[attrs["component"]][follows_grid]
    if "level" in dataset.coords and "single_level" not in attrs:
        dataset.variables["level"].attrs |= _LEVELS.get(attrs.get("level_type", ""), {})


def _coordinates(result: xr.Dataset, variable: xr.Variable, own_time: str | None) -> list[str]:
    """Lists the coordinates that describe a variable, where xarray would list all whose dimensions it has."""
    foreign = {other.attrs.get("period_coordinate") for other in result.data_vars.values()}
    foreign.discard(variable.attrs.get("period_coordinate"))
    if "single_level" in variable.attrs:
        foreign |= {"level", "level_to"}
    if own_time:
        foreign.add("valid_time")
    fitting = [name for name, coord in result.coords.items() if {*coord.dims} <= {*variable.dims}]
    names = [own_time, *(str(name) for name in fitting if name not in {*result.dims, *foreign})]
    return [name for name in names if name]


def _free_name(dataset: xr.Dataset, name: str) -> str:
    return _free_name(dataset, f"{name}_") if name in dataset.variables else name


def _add_bounds(dataset: xr.Dataset) -> dict[Hashable, str]:
    """Adds time bounds for sums, means and extremes.

    If the variables' periods differ, `valid_time` cannot carry the bounds. Each period coordinate then gets a time
    coordinate of its own, and the result maps the name of the one to that of the other.
    """
    names = sorted({variable.attrs.get("period_coordinate", "") for variable in dataset.data_vars.values()} - {""})
    own_times: dict[Hashable, str] = {}
    edge = _free_name(dataset, "bounds")
    for name in names if "valid_time" in dataset.coords else ():
        end, period = dataset.variables["valid_time"], dataset[name]
        if not (period.values > np.timedelta64(0, "s")).any():  # it is unknown
            continue
        start = end - period.fillna(np.timedelta64(0, "s")).variable
        time = "valid_time"
        if len(names) > 1 or start.dims != end.dims:
            end = xr.Variable(
                start.dims, xr.DataArray(end).broadcast_like(xr.DataArray(start)).values, {"standard_name": "time"}
            )
            time = own_times[name] = _free_name(dataset, name.removesuffix("period") + "time")
            dataset.coords[time] = end
        bounds = _free_name(dataset, f"{time}_bounds")
        dataset.coords[bounds] = ((*start.dims, edge), np.stack([start.values, end.values], axis=-1))
        dataset.variables[time].attrs["bounds"] = bounds
    return own_times


def _add_grid_mapping(dataset: xr.Dataset) -> str | None:
    """Adds a CF grid mapping and returns its name, or None for points and for grids of no known projection."""
    if {"lat", "lon"} <= {*dataset.dims}:
        dataset.variables["lat"].attrs["axis"], dataset.variables["lon"].attrs["axis"] = "Y", "X"
        parameters = {"grid_mapping_name": "latitude_longitude", "crs_wkt": _EPSG_4326, **projections.WGS84}
    elif {"y", "x"} <= {*dataset.dims} and (projection := projections.recover(dataset.lat.values, dataset.lon.values)):
        parameters = projection.parameters | _well_known_text(projection.parameters)
        for axis, values, angle in (("y", projection.y, "latitude"), ("x", projection.x, "longitude")):
            attrs = {"standard_name": f"projection_{axis}_coordinate", "units": "m", "axis": axis.upper()}
            if projection.is_rotated:
                attrs |= {"standard_name": f"grid_{angle}", "units": "degrees"}
            dataset.coords[axis] = (axis, values, attrs)
    else:
        return None
    name = _free_name(dataset, "crs")
    dataset.coords[name] = ((), np.int32(0), parameters)
    return name


def _well_known_text(parameters: dict[str, Any]) -> dict[str, str]:
    """Returns `crs_wkt` if pyproj is installed. CF does not require it."""
    try:
        return {"crs_wkt": require("pyproj").CRS.from_cf(parameters | {"longitude_of_prime_meridian": 0}).to_wkt()}
    except ModuleNotFoundError:
        return {}


def _encoding(values: np.ndarray) -> dict[str, Any]:
    """Gives a fill value to the coordinates that have gaps, and to no other."""
    if values.dtype.kind not in "fMm":
        return {}
    has_gaps = np.isnan(values).any()
    encoding: dict[str, Any] = {"_FillValue": np.nan if has_gaps else None}
    if values.dtype.kind == "M":
        encoding |= {"units": "seconds since 1970-01-01", "dtype": "f8"}
    elif values.dtype.kind == "m" and has_gaps:
        encoding |= {"units": "seconds", "dtype": "f8"}
    return encoding
