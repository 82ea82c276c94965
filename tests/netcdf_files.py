"""What the tests of NetCDF share: small cubes, and a way to ingest them."""

import numpy as np
import pandas as pd
import xarray as xr

LATS, LONS = [50.0, 49.9, 49.8], [7.0, 7.1, 7.2, 7.3]
TIMES = pd.date_range("2024-01-31", periods=2, freq="6h")


def cube(**outer):
    """Distinct values of `t`, with these dimensions before latitude and longitude."""
    coords = outer | {"lat": LATS, "lon": LONS}
    shape = [len(axis) for axis in coords.values()]
    return xr.Dataset({"t": (list(coords), np.arange(np.prod(shape), dtype="float32").reshape(shape))}, coords)


def loader(cli, gateway, dataset, tmp_path):
    """A fixture that ingests a path, or an xarray dataset, and returns what the command printed."""

    def run(data, *flags, code=0, name=dataset, **writing):
        if isinstance(data, xr.Dataset):
            data.to_netcdf(tmp_path / "written.nc", **writing)
            data = tmp_path / "written.nc"
        done = cli("ingest", "--server", gateway.url, "--dataset", name, *flags, data, code=code)
        return done.stdout + done.stderr

    return run


def keys(client, dataset, *columns):
    table = client.fields(dataset).to_pandas()
    return sorted(table[list(columns)].itertuples(index=False, name=None))
