"""Small datasets with the traits of real ones."""

import numpy as np
import pandas as pd
import xarray as xr

EARLY, LATE = "2026-03-20T00:00:00Z", "2026-03-20T12:00:00Z"
WUHAN = (30.6, 114.3)
BRITAIN = {"lat": np.arange(58, 49.9, -1), "lon": np.arange(-10, 2.1, 1)}
MARCH = pd.date_range("2026-03-01", periods=744, freq="h")
MARKUP = "<img src=x onerror=alert(1)>"


def field(name, coords, mean, spread=0, **attrs):
    """Random values. A coordinate that is no list is a scalar."""
    dims = [dim for dim, labels in coords.items() if np.ndim(labels)]
    values = np.random.default_rng(0).normal(mean, spread, [len(coords[dim]) for dim in dims])
    return xr.DataArray(values.astype("f4"), coords, dims, name, attrs)


def forecast(run, hours=(0, 6, 12, 18, 24)):
    coords = {"run": np.datetime64(run.rstrip("Z"), "s"), "lead": pd.to_timedelta(hours, "h"), **BRITAIN}
    return field("t2m", coords, 280 + pd.Timestamp(run).hour, 1, units="K")


def analysis(times):
    return field("t2m", {"time": times, **BRITAIN}, 280, 3, units="K", long_name="2 metre temperature")


def polar_cap():
    """Like RAP's grid, it holds the pole, and reaches much further south on one side."""
    y, x = np.mgrid[-50:11:2, -30:31:2]
    cells = {
        "lat": (("y", "x"), 90 - np.hypot(x + 0.5, y + 0.5)),
        "lon": (("y", "x"), np.degrees(np.arctan2(x + 0.5, -y - 0.5)) - 150),
    }
    return xr.DataArray((250 - y / 3).astype("f4"), {**cells, "time": MARCH[0]}, ("y", "x"), "ice", {"units": "K"})


def write_all(client):
    client.write("era5", analysis(MARCH))
    client.write("polar", polar_cap())

    now = {"time": MARCH[0], **BRITAIN}
    echoes = field("refl", now, -99, units="dBZ")
    echoes.loc[{"lat": [55, 54], "lon": [-4, -3]}] = 42
    echoes.loc[{"lon": -10}] = -999
    waves = field("swh", now, 2, units="m").where(lambda height: height["lon"] < -5)
    rate = field("prate", now, 1 / 3600, units="kg m-2 s-1", long_name="Precipitation rate")
    client.write("odd", xr.Dataset({data.name: data for data in (echoes, waves, rate)}))

    ensemble = {"run": MARCH[0], "member": [0, 1, 2], "lead": pd.to_timedelta([0, 6, 12], "h"), **BRITAIN}
    client.write("upper", field("z", ensemble, 54000, 300, units="m2 s-2", long_name="Geopotential"))
    client.write("upper", field("vo", ensemble, 0, 2e-5, units="s-1"))

    # Pressure rises by 1 hPa for each degree to the south, and the wind is 25 kt from the west.
    globe = {"time": MARCH[0], "lat": np.arange(90.0, -91, -2), "lon": np.arange(0.0, 360, 2)}
    pressure = field("msl", globe, 0, units="Pa", long_name="Pressure")
    client.write("simple", pressure.copy(data=(pressure + 100 * (1060 - pressure["lat"])).astype("f4")))
    for name, speed in {"t2m": 280, "u10": 12.86, "v10": 0}.items():
        client.write("simple", field(name, globe, speed, units="K" if name == "t2m" else "m s-1"))

    reports = pd.DataFrame(
        [
            ("2026-03-20T11:50", "57494", 30.6, 114.0, 24, 1.5, "Wuhan"),
            ("2026-03-20T12:10", "01009", 35.0, 108.0, 5, None, MARKUP),
            ("2026-03-20T12:25", "57494", 30.6, 114.0, 24, 9.0, "Wuhan"),
            ("2026-03-20T18:00", "57494", 30.6, 114.0, 24, 2.5, "Wuhan"),
            ("2026-03-20T18:00", "01009", 35.0, 108.0, 5, 3.5, MARKUP),
        ],
        columns=["time", "id", "lat", "lon", "altitude", "tmax", "name"],
    ).astype({"time": "datetime64[s]"})
    client.write_stations("synop", reports, units={"tmax": "degC", "altitude": "m"})
    client.write_file("radar", "a", MARCH[0], b"")
