"""Makes forecasts out of one temperature field. They have its texture, so they serve for speed, never for size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import eccodes
import numpy as np

from bench.common import Array

SPACING = 0.25
FIRST_RUN = datetime(2027, 1, 1)


@dataclass(frozen=True)
class Grid:
    north: float
    west: float
    rows: int
    cols: int

    @property
    def lats(self) -> Array:
        return self.north - SPACING * np.arange(self.rows)

    @property
    def lons(self) -> Array:
        return self.west + SPACING * np.arange(self.cols)

    def scatter(self, random: np.random.Generator, count: int) -> Array:
        """Returns (lat, lon) pairs anywhere between the first and last rows and columns."""
        return random.uniform((self.lats[-1], self.west), (self.north, self.lons[-1]), (count, 2))

    def stencil(self, lat: float, lon: float) -> tuple[slice, slice, Array]:
        """Returns the 2 x 2 cells around a point, and their bilinear weights in row-major order."""
        row, down = divmod((self.north - lat) / SPACING, 1)
        col, right = divmod((lon - self.west) / SPACING, 1)
        weights = ((1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right)
        return slice(int(row), int(row) + 2), slice(int(col), int(col) + 2), np.array(weights, np.float32)


GLOBE = Grid(north=90, west=-180, rows=721, cols=1440)
EUROPE = Grid(north=72, west=-20, rows=161, cols=241)


@dataclass(frozen=True)
class Forecast:
    """The shape of a dataset. Leads are hours."""

    name: str
    grid: Grid
    variables: tuple[str, ...] = ("t2m",)
    members: int = 1
    leads: range = range(1)
    runs: int = 1
    hours_between_runs: int = 12
    ingest_flags: tuple[str, ...] = ()
    first_run: datetime = FIRST_RUN
    # Makes its GRIB files, where they are not the usual ones of bench.grib.
    write: "Callable[[Weather, Forecast, Path], None] | None" = None

    @property
    def run_times(self) -> list[datetime]:
        return [self.first_run + timedelta(hours=run * self.hours_between_runs) for run in range(self.runs)]

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """No dataset has both several members and several runs, so they share the first axis."""
        return self.members * self.runs, len(self.leads), self.grid.rows, self.grid.cols


DET = Forecast("det", GLOBE, leads=range(120))
ENS = Forecast("ens", GLOBE, members=51, leads=range(0, 144, 6))
REGIONAL = Forecast("regional", EUROPE, ("t2m", "u100", "v100", "tp"), members=51, leads=range(0, 241, 6))
SOLAR = Forecast("solar", EUROPE, ("ssrd",), members=51, leads=REGIONAL.leads)
ANALYSIS = Forecast("analysis", EUROPE, runs=41, hours_between_runs=6, ingest_flags=("--analysis",))
PUBLISHED_AFTER_HOURS = 7
ARCHIVE = Forecast(
    "archive", EUROPE, leads=range(49), runs=200, ingest_flags=("--published", f"{PUBLISHED_AFTER_HOURS}h")
)


@dataclass
class Weather:
    """Drifts a global field eastwards, and adds displaced copies of its anomalies that grow with the lead."""

    source: Path | None

    @property
    def kind(self) -> str:
        return "real" if self.source else "synthetic"

    @cached_property
    def field(self) -> Array:
        if self.source is None:
            return synthetic_temperature()
        with self.source.open("rb") as stream:
            message = eccodes.codes_grib_new_from_file(stream)
        values: Array = eccodes.codes_get_values(message).reshape(GLOBE.rows, GLOBE.cols)
        eccodes.codes_release(message)
        return values

    @cached_property
    def anomaly(self) -> Array:
        anomaly: Array = self.field - self.field.mean(axis=1, keepdims=True)
        return anomaly

    def values(self, forecast: Forecast, variable: str, index: int) -> Iterator[Array]:
        """Yields the fields of one member or run, lead by lead."""
        grid = forecast.grid
        start = index * forecast.hours_between_runs if forecast.runs > 1 else 0
        displacement = int(np.random.default_rng([index, *forecast.name.encode()]).integers(GLOBE.cols))
        total = np.zeros((grid.rows, grid.cols))
        for position, lead in enumerate(forecast.leads):
            drift = (start + lead) // 2
            spread = 0.05 + 0.3 * position / len(forecast.leads)
            noise = spread * shifted(self.anomaly, grid, displacement + lead)
            if variable == "t2m":
                yield shifted(self.field, grid, drift) + noise
                continue
            pattern = (
                shifted(self.anomaly, grid, 4 * drift + {"u100": 0, "v100": 500, "tp": 1000}.get(variable, 250)) + noise
            )
            if variable == "tp":
                # A running total in metres, of rain that falls in patches.
                total = total + (lead > 0) * np.maximum(pattern - 1, 0) * 0.002
                yield total
            elif variable == "ssrd":
                # A running total in J m-2, of a winter's sun behind patches of cloud.
                from_noon = np.radians(grid.lons + 15 * (lead - forecast.leads.step / 2) - 180)
                sun = np.maximum(np.cos(np.radians(grid.lats + 23))[:, None], 0) * np.maximum(np.cos(from_noon), 0)
                total = total + (lead > 0) * sun * np.clip(400 + 40 * pattern, 50, 800) * 3600 * forecast.leads.step
                yield total
            else:
                yield 3 + 0.7 * pattern


def shifted(field: Array, grid: Grid, eastward: int) -> Array:
    row, col = round((GLOBE.north - grid.north) / SPACING), round((grid.west - GLOBE.west) / SPACING)
    return field[row : row + grid.rows].take(np.arange(col, col + grid.cols) - eastward, axis=1, mode="wrap")


def synthetic_temperature() -> Array:
    """Warm tropics, smooth seas and rough continents, which pack into about as many bits as a real field."""
    random = np.random.default_rng(0)
    wavenumber = np.hypot(np.fft.fftfreq(GLOBE.rows)[:, None], np.fft.rfftfreq(GLOBE.cols)) + 0.002

    def noise(slope: float) -> Array:
        shape = GLOBE.rows, GLOBE.cols
        values = np.fft.irfft2(np.fft.rfft2(random.standard_normal(shape)) * wavenumber**-slope, shape)
        scaled: Array = values / values.std()
        return scaled

    land = np.clip(4 * noise(2.2) - 1.5, 0, 1)
    climate = 240 + 60 * np.cos(np.radians(GLOBE.lats))[:, None] ** 1.5
    field: Array = climate + 5 * noise(2.6) + 3 * land * noise(1.8)
    return field
