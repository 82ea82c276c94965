"""Variables that their writer left unfinished, which netCDF-C alone reads wrongly."""

import subprocess

import netCDF4
import numpy as np
import pytest

AXES = {
    "member": ("1", [0, 1]),
    "time": ("hours since 2024-01-01", [0, 1, 2]),
    "lat": ("degrees_north", [1, 0]),
    "lon": ("degrees_east", [0, 1, 2]),
}


@pytest.mark.parametrize(
    ("dims", "unlimited", "kind", "fill"),
    [
        ("time member lat lon", "time", "f4", None),
        ("member time lat lon", "time", "f4", None),
        ("member lat lon time", "time", "f8", None),
        ("time member lat lon", "member time", "f4", None),
        ("member lat lon time", "member time", "i2", -1),
        ("time member lat lon", "", "f4", False),
        ("time member lat lon", "time", "i2", None),
        ("time member lat lon", "", "i4", False),
    ],
)
def test_what_was_never_written_is_missing(binary, gateway, client, dataset, tmp_path, dims, unlimited, kind, fill):
    path, dims = tmp_path / "unfinished.nc", dims.split()
    want = np.arange(1.0, 37).reshape(2, 3, 2, 3)
    want[:, 2] = np.nan
    with netCDF4.Dataset(path, "w") as file:
        for name, (units, labels) in AXES.items():
            file.createDimension(name, None if name in unlimited else len(labels))
            axis = file.createVariable(name, "f8", (name,))
            axis.units, axis[:] = units, labels
        chunks = [1 if name == "time" else len(AXES[name][1]) for name in dims]
        variable = file.createGroup("model").createVariable("t", kind, dims, fill_value=fill, chunksizes=chunks)
        written = want[:, :2].transpose([list(AXES).index(name) for name in dims])
        variable[tuple(slice(length) for length in written.shape)] = written
    subprocess.run([binary, "ingest", "--server", gateway.url, "--dataset", dataset, path], check=True)
    (got,) = client.read(dataset, "*", time=slice("2024-01-01", None)).to_xarray().values()
    np.testing.assert_array_equal(got.transpose("member", "valid_time", "lat", "lon"), want)
