"""Writes a forecast as 12-bit CCSDS GRIB 2, a file for each member or run, and reads it back with ecCodes."""

from pathlib import Path

import eccodes
import numpy as np

from bench.common import Array, on_all_cores
from bench.weather import SPACING, Forecast, Weather

BITS = 12
PARAMETERS = {"t2m": 167, "u100": 228246, "v100": 228247, "tp": 228, "ssrd": 169}
ACCUMULATED = ("tp", "ssrd")


def file_of(folder: Path, variable: str, index: int) -> Path:
    return folder / f"{variable}_{index:03d}.grib2"


def write(weather: Weather, forecast: Forecast, folder: Path) -> None:
    def write_file(job: tuple[str, int]) -> None:
        variable, index = job
        message = template(forecast, variable, index)
        with file_of(folder, variable, index).open("wb") as stream:
            for lead, values in zip(forecast.leads, weather.values(forecast, variable, index), strict=True):
                eccodes.codes_set(message, "stepRange", f"0-{lead}" if variable in ACCUMULATED else str(lead))
                eccodes.codes_set(message, "bitsPerValue", BITS)
                eccodes.codes_set_values(message, values.ravel())
                eccodes.codes_write(message, stream)
        eccodes.codes_release(message)

    on_all_cores(write_file, [(variable, i) for variable in forecast.variables for i in range(forecast.shape[0])])


def template(forecast: Forecast, variable: str, index: int) -> int:
    grid = forecast.grid
    run = forecast.run_times[index % forecast.runs]
    is_ensemble = forecast.members > 1
    keys: dict[str, object] = {
        "tablesVersion": 27,
        "dataDate": int(f"{run:%Y%m%d}"),
        "dataTime": 100 * run.hour,
        "productDefinitionTemplateNumber": (11 if variable in ACCUMULATED else 1) if is_ensemble else 0,
        "paramId": PARAMETERS[variable],
        "Ni": grid.cols,
        "Nj": grid.rows,
        "latitudeOfFirstGridPointInDegrees": float(grid.north),
        "latitudeOfLastGridPointInDegrees": float(grid.lats[-1]),
        "longitudeOfFirstGridPointInDegrees": float(grid.west % 360),
        "longitudeOfLastGridPointInDegrees": float(grid.lons[-1] % 360),
        "iDirectionIncrementInDegrees": SPACING,
        "jDirectionIncrementInDegrees": SPACING,
    }
    if is_ensemble:
        keys |= {"perturbationNumber": index, "numberOfForecastsInEnsemble": forecast.members}
    message: int = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    for key, value in keys.items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set(message, "bitsPerValue", BITS)
    eccodes.codes_set_values(message, np.linspace(0, 1, grid.rows * grid.cols))
    eccodes.codes_set(message, "packingType", "grid_ccsds")
    return message


def read(forecast: Forecast, variable: str, folder: Path) -> Array:
    """Returns float32 values by member or run, lead, row and column."""
    cube = np.empty(forecast.shape, np.float32)

    def read_file(index: int) -> None:
        with file_of(folder, variable, index).open("rb") as stream:
            for field in cube[index]:
                message = eccodes.codes_grib_new_from_file(stream)
                field[:] = eccodes.codes_get_array(message, "values", np.float32).reshape(field.shape)
                eccodes.codes_release(message)

    on_all_cores(read_file, range(len(cube)))
    return cube
