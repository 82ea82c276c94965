"""Recovers a map projection from the centres of a grid's cells, which is all that the store keeps of it.

The result places every cell, and need not have the producer's parameters: a secant cone comes back as the tangent one
of the same shape, for example, with another step between cells.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

WGS84 = {"semi_major_axis": 6378137.0, "inverse_flattening": 298.257223563}
_SPHERE = {"earth_radius": 6371229.0}  # that of most GRIB files
_TOLERANCE = 0.01  # of a cell
_SAMPLES = 24  # along each side


@dataclass(frozen=True)
class Projection:
    parameters: dict[str, Any]  # the attributes of a CF grid mapping
    y: np.ndarray
    x: np.ndarray

    @property
    def is_rotated(self) -> bool:
        return "grid_north_pole_latitude" in self.parameters


@dataclass(frozen=True)
class _Cells:
    """A sample of a grid. Angles are radians."""

    row: np.ndarray
    column: np.ndarray
    lat: np.ndarray
    lon: np.ndarray


# The parameters of a projection, and x + iy of the cells on it.
_Candidate = tuple[dict[str, Any], np.ndarray]


def recover(lats: np.ndarray, lons: np.ndarray) -> Projection | None:
    """Finds a polar stereographic, Lambert conformal or rotated projection on which the cells are evenly spaced."""
    if min(lats.shape) < 3 or np.isnan(lats).any():
        return None
    rows, columns = (np.unique(np.linspace(0, size - 1, _SAMPLES).round().astype(int)) for size in lats.shape)
    row, column = np.meshgrid(rows, columns, indexing="ij")
    cells = _Cells(row, column, np.radians(lats[row, column]), np.radians(lons[row, column]))
    best, least = None, _TOLERANCE
    with np.errstate(all="ignore"):
        for parameters, plane in _candidates(cells):
            if not np.isfinite(plane).all():
                continue
            (dy, y0), (dx, x0) = np.polyfit(rows, plane.imag.mean(1), 1), np.polyfit(columns, plane.real.mean(0), 1)
            miss = np.hypot((plane.imag - y0) / dy - row, (plane.real - x0) / dx - column).max()
            if dy < 0 < dx and miss < least:
                best = Projection(parameters, y0 + dy * np.arange(lats.shape[0]), x0 + dx * np.arange(lats.shape[1]))
                least = miss / 2  # a later one must be clearly better
    return best


def _candidates(cells: _Cells) -> Iterator[_Candidate]:
    for earth in (_SPHERE, WGS84):
        yield _on_cone(cells, earth, 90.0)
        yield _on_cone(cells, earth, -90.0)
        yield _on_cone(cells, earth, _tangent_parallel(cells, earth))
    yield _rotated(cells)


def _degrees(radians: float) -> float:
    """Drops the noise of a fit, which is far below the tolerance."""
    return round(float(np.degrees(np.angle(np.exp(1j * radians)))), 4) + 0.0  # which turns -0 into 0


def _middle(cells: _Cells) -> tuple[int, int]:
    return cells.lat.shape[0] // 2, cells.lat.shape[1] // 2


def _unroll(cells: _Cells, earth: dict[str, float], parallel: float, meridian: float) -> np.ndarray:
    """Projects onto the conformal cone that touches a parallel, with the origin on it. At a pole, that is a plane."""
    flattening = 1 / earth.get("inverse_flattening", np.inf)
    major, e = earth.get("earth_radius") or earth["semi_major_axis"], np.sqrt(flattening * (2 - flattening))
    n = np.sin(parallel)

    def isometric(lat: Any) -> Any:
        return np.arcsinh(np.tan(lat)) - e * np.arctanh(e * np.sin(lat))

    origin = major / np.tan(parallel) / np.sqrt(1 - (e * n) ** 2)
    radius = origin * np.exp(n * (isometric(parallel) - isometric(cells.lat)))
    plane: np.ndarray = 1j * (origin - radius * np.exp(1j * n * np.angle(np.exp(1j * (cells.lon - meridian)))))
    return plane


def _fit_lattice(cells: _Cells, plane: np.ndarray) -> tuple[complex, np.ndarray]:
    """Returns the step from column to column, and how far each cell is off the even lattice, in such steps."""
    terms = np.stack([cells.column.ravel(), cells.row.ravel(), np.ones(plane.size)], axis=1)
    factors = np.linalg.pinv(terms) @ plane.ravel()
    return factors[0], (plane.ravel() - terms @ factors) / factors[0]


def _tangent_parallel(cells: _Cells, earth: dict[str, float]) -> float:
    """Fits the standard parallel of a Lambert grid by Gauss-Newton, starting from the latitude of the grid's middle."""
    parallel, nudge = cells.lat[_middle(cells)] or 0.1, 1e-4
    for _ in range(8):
        here, beside = (
            _fit_lattice(cells, _unroll(cells, earth, at, cells.lon[_middle(cells)]))[1]
            for at in (parallel, parallel + nudge)
        )
        slope = (beside - here) / nudge
        parallel = np.clip(parallel - np.vdot(slope, here).real / np.vdot(slope, slope).real, -1.55, 1.55)
    return _degrees(parallel)


def _on_cone(cells: _Cells, earth: dict[str, float], parallel: float) -> _Candidate:
    """Chooses the central meridian so that rows run along x."""
    touching, guess = np.radians(parallel), cells.lon[_middle(cells)]
    step, _ = _fit_lattice(cells, _unroll(cells, earth, touching, guess))
    meridian = _degrees(guess + np.angle(step) / np.sin(touching))
    if abs(parallel) == 90:
        own = {
            "grid_mapping_name": "polar_stereographic",
            "straight_vertical_longitude_from_pole": meridian,
            "scale_factor_at_projection_origin": 1.0,
        }
    else:
        own = {
            "grid_mapping_name": "lambert_conformal_conic",
            "longitude_of_central_meridian": meridian,
            "standard_parallel": parallel,
        }
    origin = {"latitude_of_projection_origin": parallel, "false_easting": 0.0, "false_northing": 0.0}
    return own | origin | earth, _unroll(cells, earth, touching, np.radians(meridian))


def on_sphere(lat: Any, lon: Any) -> np.ndarray:
    """Returns unit vectors along a last axis. Angles are radians."""
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def _rotated(cells: _Cells) -> _Candidate:
    """The rows of a rotated grid are circles round its pole, which is therefore at right angles to their chords."""
    centres = on_sphere(cells.lat, cells.lon)
    chords = (centres - centres.mean(axis=1, keepdims=True)).reshape(-1, 3)
    axis = np.linalg.svd(chords, full_matrices=False)[2][-1]
    axis *= np.sign((centres[0, 0] - centres[-1, 0]) @ axis)
    lat, lon = _degrees(np.arcsin(axis[2])), _degrees(np.arctan2(axis[1], axis[0]))
    # The true north pole has the rotated longitude 0.
    pole, origin = on_sphere(*np.radians([lat, lon])), on_sphere(*np.radians([lat + 90, lon]))
    x = np.unwrap(np.arctan2(centres @ np.cross(pole, origin), centres @ origin))
    parameters = {
        "grid_mapping_name": "rotated_latitude_longitude",
        "grid_north_pole_latitude": lat,
        "grid_north_pole_longitude": lon,
    }
    return parameters | _SPHERE, np.degrees(x) + 1j * np.degrees(np.arcsin(centres @ pole))
