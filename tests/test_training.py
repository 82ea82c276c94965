"""Runs the code of docs/training.md, and holds its patches to the data that was written."""

import contextlib
import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import isotach

PAGE = Path(__file__).parent.parent / "docs" / "training.md"
HOUR = np.timedelta64(3600, "s")


def archive(seed):
    coords = {
        "run": np.datetime64("2027-01-01T00", "s") + 12 * HOUR * np.arange(3),
        "level": ("level", [500, 700, 850], {"units": "hPa"}),
        "lead": 6 * HOUR * np.arange(9),
        "lat": np.arange(70, 35, -0.5),
        "lon": np.arange(0, 45, 0.5),
    }
    values = (np.random.default_rng(seed).integers(4096, size=(3, 5, 9, 70, 90)) / 32 + 200).astype(np.float32)
    surface = ("run", "lead", "lat", "lon")
    variables = {"t2m": (surface, values[:, 3]), "msl": (surface, values[:, 4]), "t": (tuple(coords), values[:, :3])}
    return xr.Dataset({name: (*variable, {"units": "K"}) for name, variable in variables.items()}, coords)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_read_the_tagged_patches(binary, tmp_path, monkeypatch):
    monkeypatch.setenv("ISOTACH_BIN", str(binary))
    page = types.ModuleType("training_page")
    monkeypatch.setitem(sys.modules, page.__name__, page)  # so that its class pickles
    opening, *others = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    data = archive(0)
    with contextlib.chdir(tmp_path), isotach.open("weather") as writer:
        writer.write("gfs", data)
        exec(opening, vars(page))
        writer.write("gfs", archive(1), replace=True)
        writer.remove("gfs", data.run[0].values)
        with page.client:
            for block in others:
                exec(block, vars(page))
            last = page.patches[-1]
            scaled = page.Patches(page.client, "gfs", {"x": "(t2m - 280 K) / 15"}, count=1, snapshot="train-v1")[0]

    def expected(index):
        run, top, left = page.patches.place(index)
        part = data.sel(run=run).isel(lead=slice(8), lat=slice(top, top + 64), lon=slice(left, left + 64))
        return np.stack([part.t2m, part.msl, part.t.sel(level=850), part.t.sel(level=500)])

    np.testing.assert_array_equal(last, expected(99), strict=True)
    np.testing.assert_array_equal(page.means, [expected(index).mean(axis=(1, 2, 3)) for index in range(100)])
    np.testing.assert_allclose(scaled[:8], (expected(0)[0] - 280) / 15, atol=1e-6)
    places = [page.patches.place(index) for index in range(100)]
    assert len(set(places)) > 80 and {run for run, _, _ in places} == set(data.run.values.astype("datetime64[ns]"))
