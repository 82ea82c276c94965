"""Files of 700 messages, laid out as GFS's are, each with an inventory as wgrib2 writes it. Tests use them too."""

import datetime as dt
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import eccodes
import numpy as np

from bench.common import Array

PATTERN = "gfs.{run:%Y%m%d}/{run:%H}/atmos/gfs.t{run:%H}z.pgrb2.0p25.f{lead:03}"
HEAD = 4096
# The category and number of each parameter of discipline 0.
ALOFT = {
    "HGT": (3, 5), "TMP": (0, 0), "RH": (1, 1), "SPFH": (1, 0), "VVEL": (2, 8), "DZDT": (2, 9),
    "UGRD": (2, 2), "VGRD": (2, 3), "ABSV": (2, 10), "CLMR": (1, 22), "ICMR": (1, 23), "RWMR": (1, 24),
}  # fmt: skip
OTHERS = {
    "PRES": (3, 0), "POT": (0, 2), "DPT": (0, 6), "APTMP": (0, 21), "PWAT": (1, 3), "PRATE": (1, 7), "SNMR": (1, 25),
    "GRLE": (1, 32), "GUST": (2, 22), "ICAHT": (3, 3), "TCDC": (6, 1), "CAPE": (7, 6), "CIN": (7, 7), "VIS": (19, 0),
}  # fmt: skip
PRESSURES = [1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 50, 70, *range(100, 901, 50), *range(905, 961, 5)]
# The type and the value of each surface.
SURFACES = {
    "surface": (1, 0), "tropopause": (7, 0), "max wind": (6, 0), "0C isotherm": (4, 0), "mean sea level": (101, 0),
    "2 m above ground": (103, 2), "10 m above ground": (103, 10), "80 m above ground": (103, 80),
}  # fmt: skip


@dataclass(frozen=True)
class Line:
    parameter: str
    level: str

    def keys(self) -> dict[str, int]:
        category, number = (ALOFT | OTHERS)[self.parameter]
        surface, value = SURFACES.get(self.level) or (100, 100 * int(self.level.split()[0]))
        return {
            "parameterCategory": category, "parameterNumber": number, "typeOfFirstFixedSurface": surface,
            "scaleFactorOfFirstFixedSurface": 0, "scaledValueOfFirstFixedSurface": value,
        }  # fmt: skip


LINES = [Line(parameter, f"{pressure} mb") for pressure in PRESSURES for parameter in ALOFT] + [
    Line(parameter, level) for level in SURFACES for parameter in ALOFT | OTHERS
]
# Ten variables, and the twelve fields that they have at 850 and 500 hPa.
FLAGS = "--variables", "t2m,d2m,r2,u10,v10,sp,gust_surface,cape_surface,t_isobaric,gh_isobaric", "--levels", "850,500"
CHOSEN = {
    Line("TMP", "2 m above ground"), Line("DPT", "2 m above ground"), Line("RH", "2 m above ground"),
    Line("UGRD", "10 m above ground"), Line("VGRD", "10 m above ground"),
    Line("PRES", "surface"), Line("GUST", "surface"), Line("CAPE", "surface"),
    Line("TMP", "850 mb"), Line("TMP", "500 mb"), Line("HGT", "850 mb"), Line("HGT", "500 mb"),
}  # fmt: skip


def encode(values: Array, **keys: int | str) -> bytes:
    """A message of NCEP's on a global grid."""
    rows, cols = values.shape
    grid = {
        "Ni": cols, "Nj": rows, "iDirectionIncrementInDegrees": 360 / cols, "jDirectionIncrementInDegrees": 360 / cols,
        "latitudeOfFirstGridPointInDegrees": 90, "latitudeOfLastGridPointInDegrees": -90,
        "longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 360 - 360 / cols,
    }  # fmt: skip
    handle = eccodes.codes_grib_new_from_samples("GRIB2")
    for key, value in ({"centre": 7, "typeOfProcessedData": 1} | grid | {"bitsPerValue": 12} | keys).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, values.astype(np.float64).ravel())
    message: bytes = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message


def relabel(message: bytes, line: Line, run: dt.datetime, lead: int) -> bytes:
    """Sets the octets of sections 1 and 4 (template 0) directly, which is a hundred times quicker than ecCodes."""
    keys, data, at = line.keys(), bytearray(message), 16
    data[28:33] = run.year.to_bytes(2) + bytes([run.month, run.day, run.hour])
    while data[at + 4] != 4:
        at += int.from_bytes(data[at : at + 4])
    data[at + 9 : at + 11] = keys["parameterCategory"], keys["parameterNumber"]
    data[at + 18 : at + 24] = lead.to_bytes(4) + bytes([keys["typeOfFirstFixedSurface"], 0])
    data[at + 24 : at + 28] = keys["scaledValueOfFirstFixedSurface"].to_bytes(4)
    return bytes(data)


def write(
    folder: Path, run: dt.datetime, lead: int, message: Callable[[Line], bytes], lines: Iterable[Line] = LINES
) -> Path:
    """Writes a file and its inventory. A message that ends in zeros is zeros after its head, and takes no room."""
    path = folder / f"gfs.{run:%Y%m%d}/{run:%H}/atmos/gfs.t{run:%H}z.pgrb2.0p25.f{lead:03}"
    path.parent.mkdir(parents=True, exist_ok=True)
    inventory, when = [], f"{lead} hour fcst" if lead else "anl"
    with path.with_name("unfinished").open("wb") as file:
        for number, line in enumerate(lines, 1):
            inventory.append(f"{number}:{file.tell()}:d={run:%Y%m%d%H}:{line.parameter}:{line.level}:{when}:\n")
            data = message(line)
            file.write(relabel(data[:HEAD], line, run, lead))
            if len(data) > 2 * HEAD and data.endswith(bytes(HEAD) + b"7777"):
                file.seek(len(data) - HEAD - 4, 1)
                file.write(b"7777")
            else:
                file.write(data[HEAD:])
    Path(f"{path}.idx").write_text("".join(inventory))
    return path.with_name("unfinished").rename(path)
