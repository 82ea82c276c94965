"""Writes MICAPS files with struct and numpy alone, as a reference for the readers in Go."""

import struct

import numpy as np


def mdfs_grid(model, element, run, lead, values, *, level=0, units="", lons=(100, 0.5), lats=(40, -0.5), member=(0, 0)):
    """`run` is (year, month, day, hour) in Beijing time, each axis (start, step), and a vector has two planes."""
    values = np.asarray(values, "<f4")
    axes = b"".join(
        struct.pack("<fffi", start, start + step * (count - 1), step, count)
        for (start, step), count in ((lons, values.shape[-1]), (lats, values.shape[-2]))
    )
    texts = (text.encode("gbk") for text in (model, element, units))
    head = struct.pack("<4sh20s50s30sf6i", b"mdfs", 11 if values.ndim == 3 else 4, *texts, level, *run, 8, lead)
    return head + axes + struct.pack("<3f2h96x", 0, 0, 0, *member) + values.tobytes()


def mdfs_stations(time, stations, level=0):
    """Each station is (id, lon, lat, {element id: value})."""
    ids = sorted({element for *_, elements in stations for element in elements})
    data = struct.pack("<4sh100xf50x7i100xih", b"mdfs", 3, level, *time, 0, 0, 8, len(stations), len(ids))
    data += b"".join(struct.pack("<hh", element, 5) for element in ids)
    for number, lon, lat, elements in stations:
        data += struct.pack("<iffh", number, lon, lat, len(elements))
        data += b"".join(struct.pack("<hf", *pair) for pair in elements.items())
    return data


def diamond4(values, time="17 03 01 08", lead=24, level=850):
    rows, cols = np.shape(values)
    axes = f"0.5 -0.5 100 {100 + (cols - 1) / 2} 40 {40 - (rows - 1) / 2} {cols} {rows}"
    lines = "\n".join(" ".join(f"{value:.2f}" for value in row) for row in values)
    return f"diamond 4 温度场\n{time} {lead} {level}\n{axes} 4 -40 40 1 0\n{lines}\n".encode("gbk")


def noise(seed, *shape):
    return np.random.default_rng(seed).uniform(0, 40, (*shape, 5, 7)).astype(np.float32)


RUN = (2017, 3, 1, 8)
STATIONS = [(54511, 116.47, 39.8, {3: 31.3, 601: -3.4, 1003: 0.1}), (58367, 121.43, 31.2, {3: 4.6, 601: 8.7})]


def tree():
    """A file of each kind by its path, as a MICAPS4 server holds them."""
    members = (
        mdfs_grid("ENS", "HGT", RUN, 24, noise(number), level=500, units="dagpm", member=(number, 3))
        for number in range(3)
    )
    return {
        "EC/TMP/850/17030108.000": mdfs_grid("EC", "TMP", RUN, 0, noise(3), level=850, units="℃"),
        "EC/TMP/850/17030108.024": mdfs_grid("EC", "TMP", RUN, 24, noise(4), level=850, units="℃"),
        "EC/TMP/850/17030120.024": mdfs_grid("EC", "TMP", (2017, 3, 1, 20), 24, noise(5), level=850, units="℃"),
        "EC/TMP/2M_ABOVE_GROUND/17030108.024": mdfs_grid("EC", "TMP", RUN, 24, noise(6), level=2, lats=(20, 0.5)),
        "EC/RAIN06/17030108.012": mdfs_grid("EC", "RAIN06", RUN, 12, noise(7), units="毫米"),
        "EC/WIND/850/17030108.024": mdfs_grid("EC", "WIND", RUN, 24, noise(8, 2) * [[[1]], [[9]]], level=850),
        "ENS/RAW/HGT/500/17030108.024": b"".join(members),
        "SURFACE/PLOT/20170301080000.000": mdfs_stations(RUN, STATIONS),
        "UPPER_AIR/PLOT/500/20170301080000.000": mdfs_stations(RUN, STATIONS, level=500),
    }
