"""Grids whose geometry comes from PROJ or from first principles, and fields on them."""

import numpy as np
import pandas as pd
import pyproj
import xarray as xr

RUN = np.datetime64("2027-01-01T00", "ns")
SPHERE = pyproj.Geod(a=6371229, b=6371229)


def bilinear(values, rows, columns, wraps=False):
    """Interpolates the last two axes at fractional indexes. Missing corners are left out; outside is NaN."""
    height, width = values.shape[-2:]
    inside = (rows >= 0) & (rows <= height - 1) & (wraps | (columns >= 0) & (columns <= width - 1))
    rows, columns = np.where(inside, rows, 0), np.where(inside, columns, 0)
    total = weights = 0
    for row in (np.floor(rows), np.floor(rows) + 1):
        for column in (np.floor(columns), np.floor(columns) + 1):
            corner = values[..., np.minimum(row, height - 1).astype(int), column.astype(int) % width]
            weight = (1 - abs(rows - row)) * (1 - abs(columns - column)) * ~np.isnan(corner)
            total, weights = total + weight * np.nan_to_num(corner), weights + weight
    return np.where(inside & (weights > 1e-9), total / np.maximum(weights, 1e-9), np.nan)


class Projected:
    """Cells that are evenly spaced in a projection, with the first row at the top."""

    def __init__(self, definition, rows, columns, metres):
        self.projection, self.metres = pyproj.Proj(f"{definition} +R={SPHERE.a}"), metres
        self.x, self.y = (np.arange(columns) - columns / 2 + 0.3) * metres, (rows / 2 - np.arange(rows) - 0.3) * metres
        x, y = np.meshgrid(self.x, self.y)
        self.lon, self.lat = self.projection(x, y, inverse=True)
        # The azimuth in which y grows: what a wind's direction gains from the grid to the globe.
        self.azimuth = SPHERE.inv(self.lon, self.lat, *self.projection(x, y + 10, inverse=True))[0]

    def indexes(self, lat, lon):
        x, y = self.projection(*np.broadcast_arrays(lon, lat))
        return (self.y[0] - y) / self.metres, (x - self.x[0]) / self.metres

    def at(self, values, lat, lon):
        return bilinear(values, *self.indexes(lat, lon))

    def to_earth(self, u, v):
        speed, heading = np.hypot(u, v), np.arctan2(u, v) + np.radians(self.azimuth)
        return speed * np.sin(heading), speed * np.cos(heading)


class Reduced:
    """An octahedral grid, padded with cells that have no position."""

    def __init__(self, half):
        self.lats = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(2 * half)[0]))[::-1]
        self.counts = 20 + 4 * np.minimum(np.arange(2 * half), np.arange(2 * half)[::-1])
        columns = np.arange(self.counts.max())
        exists = columns < self.counts[:, None]
        self.lat = np.where(exists, self.lats[:, None], np.nan)
        self.lon = np.where(exists, columns * 360 / self.counts[:, None], np.nan)

    def at(self, values, lat, lon):
        """Interpolates one field along each row, and then between the rows, at every latitude by every longitude."""
        rows = [np.interp(np.ravel(lon), self.lon[i, :n], values[i, :n], period=360) for i, n in enumerate(self.counts)]
        return np.stack([np.interp(-np.ravel(lat), -self.lats, column) for column in np.transpose(rows)], axis=-1)


def weather(lat, lon, seed):
    """A smooth field with some grain."""
    grain = np.random.default_rng(seed).normal(0, 0.05, np.broadcast(lat, lon).shape)
    wave = np.cos(np.radians(lat)) * np.sin(np.radians(4 * lon + 20 * seed))
    return (np.sin(np.radians(5 * lat)) * 8 + 6 * wave + grain).astype(np.float32)


def forecast(grid, names, members=3, leads=4):
    """Returns a run on a grid with two-dimensional coordinates."""
    variables = {}
    for i, name in enumerate(names):
        planes = [weather(grid.lat, grid.lon, 100 * i + k) for k in range(members * leads)]
        values = np.reshape(planes, (members, leads, *grid.lat.shape))
        variables[name] = ("member", "lead", "y", "x"), values, {"units": "m s-1"}
    coords = {"run": RUN, "member": range(members), "lead": pd.to_timedelta(np.arange(leads) * 6, "h")}
    return xr.Dataset(variables, coords | {"lat": (("y", "x"), grid.lat), "lon": (("y", "x"), grid.lon)})
