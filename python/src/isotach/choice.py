"""What to take of xarray data: the flags of `isotach ingest`, as the command has parsed them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from isotach import conventions
from isotach.errors import InvalidError, NotFoundError

Ranges = Sequence[Sequence[int]]  # each is its first value, its last, and its step or 0


@dataclass(frozen=True)
class Choice:
    variables: Sequence[str] = ()
    levels: Sequence[Sequence[float]] = ()  # each is one value, or the two of a layer
    members: Ranges = ()
    leads: Ranges = ()  # in seconds
    box: Sequence[float] = ()
    missing: Sequence[float] = ()

    def of_variables(self, names: Sequence[Any]) -> list[Any]:
        if unknown := [name for name in self.variables if name not in names]:
            raise NotFoundError(f"variables: there is no {unknown[0]}, only {', '.join(map(str, names))}", "variables")
        return [name for name in names if name in self.variables or not self.variables]

    def of_cells(self, array: xr.DataArray) -> xr.DataArray:
        """Keeps the cells within the box, or on a projected grid the rows and columns that have some."""
        lat, lon = conventions.find(array, "lat"), conventions.find(array, "lon")
        if not self.box or lat is None or lon is None or lat.ndim == 0 or lon.ndim == 0:
            return array
        (west, south, east, north), slack = self.box, 1e-5
        width = 360 if east - west >= 360 else (east - west) % 360
        eastward = (lon.variable.astype(float) - west + slack) % 360 - slack
        inside = (lat.variable >= south - slack) & (lat.variable <= north + slack) & (eastward <= width + slack)
        if not inside.any():
            raise InvalidError(f"box: it holds no cell of {array.name}", "box")
        taken = {dim: np.flatnonzero(inside.any([d for d in inside.dims if d != dim]).values) for dim in inside.dims}
        if lon.ndim > 1:
            return array.isel({dim: slice(kept[0], kept[-1] + 1) for dim, kept in taken.items()})
        columns = taken[lon.dims[0]]
        taken[lon.dims[0]] = columns = columns[np.argsort(eastward.values[columns], kind="stable")]
        lons = lon.values[columns] + 360 * np.round((west + eastward.values[columns] - lon.values[columns]) / 360)
        cut = array.isel({dim: as_slice(kept) for dim, kept in taken.items()})
        return cut.assign_coords({lon.name: (lon.dims, lons.astype(lon.dtype), lon.attrs)})

    def of_fields(self, keys: Mapping[str, xr.Variable], is_static: bool) -> dict[str, xr.Variable]:
        """Returns a mask of a variable's chosen fields for each of levels, members and leads that applies to it."""
        wanted = {}
        if self.levels and "value" in keys:
            value = keys["value"]
            surfaces = np.stack(np.broadcast_arrays(value.values, keys["to"].values if "to" in keys else np.nan), -1)
            chosen = [[*level, np.nan][:2] for level in self.levels]
            near = np.isclose(surfaces[..., None, :], chosen, rtol=2e-7, atol=0, equal_nan=True)
            wanted["levels"] = xr.Variable(value.dims, near.all(axis=-1).any(axis=-1))
        if self.members and "member" in keys:
            wanted["members"] = _within(keys["member"], self.members)
        if self.leads and not is_static:
            wanted["leads"] = _within(keys["lead"], self.leads)
        return wanted


def _within(key: xr.Variable, ranges: Ranges) -> xr.Variable:
    values = key.values
    held = [
        (values >= first) & (values <= last) & ((values - first) % (step or 1) == 0) for first, last, step in ranges
    ]
    return xr.Variable(key.dims, np.any(held, axis=0))


def as_slice(positions: np.ndarray) -> slice | np.ndarray:
    """Turns consecutive positions into a slice, which a lazy array reads faster than a list."""
    return slice(positions[0], positions[-1] + 1) if (np.diff(positions) == 1).all() else positions
