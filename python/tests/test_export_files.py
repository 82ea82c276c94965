"""NetCDF, Zarr and Parquet, written by the client and read back."""

import tracemalloc

import numpy as np
import pyarrow.parquet as pq
import pytest
import xarray as xr

import isotach
from isotach import files

SITES = {"lat": [30.6, -33.9], "lon": [114.3, 151.2], "id": ["武汉", "Sydney"]}


@pytest.fixture(params=["netcdf4", "zarr"])
def form(request):
    """The name of the method that writes a format, and a function that reads it."""
    method = "to_zarr" if request.param == "zarr" else "to_netcdf"
    return method, lambda path: xr.load_dataset(path, engine=request.param)


def assert_holds(file, result):
    """A file also has bounds, a grid mapping and more attributes."""
    assert file.coords.keys() - result.coords.keys() <= {"crs", "valid_time_bounds"}
    xr.testing.assert_equal(file.drop_vars(["crs", "valid_time_bounds"], errors="ignore"), result)
    assert file.attrs.keys() == {*result.attrs, "Conventions"}
    for name, variable in result.variables.items():
        assert file[name].attrs.items() >= variable.attrs.items()


@pytest.mark.parametrize("cells", [200, 1 << 20])
@pytest.mark.parametrize(
    ("variables", "keys"),
    [
        (["t2m", "t"], {"run": "all", "lead": [0, 6], "member": [2, 0], "box": (0, -70, 50, 20)}),
        ("t2m", {"run": "best", "ensemble": ["mean", "q90"], "units": "degC"}),
        ("t", {"points": SITES, "level": 500}),
        ("t2m", {"points": [(1, 2)], "over": "12h:max", "member": 1}),
        ("t2m", {"member": 0, "lead": 6}),
    ],
)
def test_a_file_holds_what_to_xarray_gives(client, sample, tmp_path, monkeypatch, form, cells, variables, keys):
    monkeypatch.setattr(files, "_BLOCK_CELLS", cells)
    (method, load), selection = form, client.read("sample", variables, **keys)
    getattr(selection, method)(tmp_path / "new/result")
    assert_holds(load(tmp_path / "new/result"), selection.to_xarray())
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["result"]


@pytest.mark.parametrize("cells", [1, 1 << 20])
def test_parquet_holds_what_to_arrow_gives(client, sample, tmp_path, monkeypatch, cells):
    monkeypatch.setattr(files, "_BLOCK_CELLS", cells)
    selection, path = client.read("sample", "t2m", run="all", points=SITES, units="degC"), tmp_path / "rows.parquet"
    selection.to_parquet(path)
    written, rows = pq.read_table(path), selection.to_arrow()
    assert written.cast(rows.schema).equals(rows)
    assert written.schema.field("t2m").metadata[b"units"] == b"degC"
    with pytest.raises(isotach.ConflictError):
        selection.to_parquet(path)


def test_several_datasets(client, sample, dataset, tmp_path, form):
    client.write(dataset, sample[["t2m"]].isel(lead=[0, 1]))
    (method, load), selection = form, client.read(["sample", dataset], "t2m", points=SITES)
    getattr(selection, method)(tmp_path / "both")
    assert_holds(load(tmp_path / "both"), selection.to_xarray())


def test_nothing_is_overwritten_or_left_half_written(client, sample, tmp_path, monkeypatch, form):
    write = getattr(client.read("sample", "t2m"), form[0])
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(isotach.ConflictError, match="mine"):
        write(tmp_path / "mine")
    with pytest.raises(isotach.InvalidError, match="no path"):
        write("s3://bucket/result")

    def interrupted(*arguments, blocks=files.blocks):
        yield next(blocks(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(files, "blocks", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "result")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine", "mine")]


@pytest.mark.slow
def test_a_large_result_is_not_held(client, dataset, tmp_path, form):
    coords = {
        "time": np.arange("2027-01-01", "2027-02-10", dtype="datetime64[D]").astype("datetime64[ns]"),
        "lat": np.linspace(50, 0, 1000),
        "lon": np.linspace(0, 50, 1000),
    }
    values = np.broadcast_to(np.arange(40, dtype=np.float32)[:, None, None], (40, 1000, 1000))
    client.write(dataset, xr.Dataset({"day": (list(coords), values)}, coords), layouts="map")
    tracemalloc.start()
    try:
        getattr(client.read(dataset, "day"), form[0])(tmp_path / "large")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < values.nbytes / 3
    assert np.array_equal(form[1](tmp_path / "large").day, values)
