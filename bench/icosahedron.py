"""ICON's global mesh of triangles, as its grid file and as GRIB. Tests use it too."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import eccodes
import numpy as np
import xarray as xr

from bench.common import Array

UUID = "a27b8de6-18c4-11e4-820a-b5b098c6a5c0"


def unit(lat: Array, lon: Array) -> Array:
    lat, lon = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def normal(vectors: Array) -> Array:
    normalised: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return normalised


def degrees(vectors: Array) -> tuple[Array, Array]:
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def divide(triangles: Array, parts: int) -> Array:
    """Cuts each side into parts. The children of a triangle stay together, as in ICON."""
    steps = [(i, j) for i in range(parts) for j in range(parts - i)]
    upright = [[(i, j), (i + 1, j), (i, j + 1)] for i, j in steps]
    inverted = [[(i + 1, j), (i + 1, j + 1), (i, j + 1)] for i, j in steps if i + j < parts - 1]
    weights = np.array([[(parts - i - j, i, j) for i, j in child] for child in upright + inverted], float)
    return normal(weights.reshape(-1, 3) @ triangles).reshape(-1, 3, 3)


@dataclass(frozen=True)
class Icosahedron:
    """R3B7, DWD's own, has 2,949,120 cells."""

    root: int
    bisections: int

    @cached_property
    def corners(self) -> Array:
        ring = np.degrees(np.arctan(0.5))
        north, south = unit(np.full(5, ring), 72.0 * np.arange(5)), unit(np.full(5, -ring), 72.0 * np.arange(5) + 36)
        pole, faces = np.array([0.0, 0.0, 1.0]), []
        for i, j in zip(range(5), [1, 2, 3, 4, 0], strict=True):
            faces += [(pole, north[i], north[j]), (north[i], south[i], north[j])]
            faces += [(north[j], south[i], south[j]), (south[i], -pole, south[j])]
        triangles = np.array(faces)
        for parts in [self.root] + [2] * self.bisections:
            triangles = divide(triangles, parts)
        return triangles

    @cached_property
    def centres(self) -> tuple[Array, Array]:
        """Those of the triangles' circles."""
        a, b, c = np.moveaxis(self.corners, 1, 0)
        return degrees(np.cross(b - a, c - a))

    def grid(self) -> xr.Dataset:
        variables = {}
        for axis, name in enumerate(["lat", "lon"]):
            attributes = {"units": "radian", "bounds": f"c{name}_vertices"}
            attributes["standard_name"] = ["grid_latitude", "grid_longitude"][axis]
            variables[f"c{name}"] = xr.Variable("cell", np.radians(self.centres[axis]), attributes)
            variables[f"c{name}_vertices"] = xr.Variable(("cell", "nv"), np.radians(degrees(self.corners)[axis]))
        return xr.Dataset(variables, attrs={"uuidOfHGrid": UUID})

    def write_grid(self, path: Path) -> Path:
        self.grid().to_netcdf(path)
        return path


def encode(values: Array, uuid: str = UUID, **keys: int | str) -> bytes:
    """A message of DWD's, by default of the temperature at 2 m."""
    handle = eccodes.codes_grib_new_from_samples("GRIB2")
    usual = {
        "centre": 78, "dataDate": 20261201, "dataTime": 0, "gridDefinitionTemplateNumber": 101,
        "numberOfDataPoints": len(values), "uuidOfHGrid": uuid.replace("-", ""), "typeOfFirstFixedSurface": 103,
        "scaleFactorOfFirstFixedSurface": 0, "scaledValueOfFirstFixedSurface": 2, "bitsPerValue": 16,
    }  # fmt: skip
    for key, value in (usual | keys).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, values)
    message: bytes = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message
