"""Zarr, Icechunk, open xarray data and tables of grid rows go in exactly, whatever their chunks and order."""

import collections
import json
import sys
import tracemalloc

import icechunk
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
import zarr

import isotach
from isotach import archives, blocks

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

HOUR = np.timedelta64(3600, "s")
START = np.datetime64("2027-01-01T00", "ns")
LATS, LONS = np.arange(-57.5, 60, 5), np.arange(0, 360, 10.0)
CELLS = len(LATS) * len(LONS)


def numbers(*shape):
    return (np.random.default_rng(shape).integers(4096, size=(*shape, len(LATS), len(LONS))) / 32).astype(np.float32)


def reanalysis(times=48):
    plane = ("latitude", "longitude")
    variables = {"t2m": (("time", *plane), numbers(times), {"units": "K"}), "orog": (plane, numbers(), {"units": "m"})}
    return xr.Dataset(variables, {"time": START + HOUR * np.arange(times), "latitude": LATS, "longitude": LONS})


def forecasts():
    """As WeatherBench names things."""
    coords = {
        "time": START + 12 * HOUR * np.arange(3),
        "number": [0, 1, 2],
        "prediction_timedelta": 6 * HOUR * np.arange(4),
        "level": ("level", [50000, 70000, 85000], {"units": "Pa"}),
        "latitude": LATS,
        "longitude": LONS,
    }
    surface = [dim for dim in coords if dim != "level"]
    variables = {"t": (list(coords), numbers(3, 3, 4, 3)), "t2m": (surface, numbers(3, 3, 4))}
    return xr.Dataset(variables | {"msl": (surface, numbers(3, 3, 4) + 1)}, coords)


@pytest.fixture(scope="module")
def store(binary, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ISOTACH_BIN", str(binary))
        with isotach.open(tmp_path_factory.mktemp("store")) as opened:
            yield opened


@pytest.fixture
def ingest(cli, store, dataset):
    def run(*words, code=0):
        words = "ingest", "--store", store._connection.url, "--dataset", dataset, *words
        return cli(*words, code=code, env={"ISOTACH_PYTHON": sys.executable})

    return run


class Counting(zarr.storage.WrapperStore):
    """Counts the reads of each chunk of t2m, and fails at one of them."""

    def __init__(self, store, failing=None):
        super().__init__(store)
        self.reads, self.failing = collections.Counter(), failing

    async def get(self, key, prototype, byte_range=None):
        if key == self.failing:
            raise OSError("the bucket has gone")
        self.reads[key] += key.startswith("t2m/c/")
        return await super().get(key, prototype, byte_range)


def chunked(data, chunks, failing=None):
    memory = zarr.storage.MemoryStore()
    data.to_zarr(memory, encoding={"t2m": {"chunks": chunks}}, consolidated=False)
    source = Counting(memory.with_read_only(True), failing)
    return xr.open_dataset(source, engine="zarr", consolidated=False), source


def assert_holds(store, dataset, data):
    np.testing.assert_array_equal(store.read(dataset, "t2m", time=data.time).to_numpy(), data.t2m[:, ::-1])
    np.testing.assert_array_equal(store.read(dataset, "orog").to_numpy(), data.orog[::-1])


@pytest.mark.parametrize("chunks", [(1, 24, 36), (48, 4, 6), (20, 7, 36), (5, 5, 11), (48, 24, 36)])
def test_each_chunk_is_decoded_once(store, dataset, monkeypatch, chunks):
    monkeypatch.setattr(blocks, "MOST_VALUES", 4 * CELLS)
    monkeypatch.setattr(archives, "COMMIT_VALUES", 22 * CELLS)
    (lazy, source), seen = chunked(reanalysis(), chunks), []
    receipt = store.ingest(dataset, lazy, progress=lambda _, done, total: seen.append((done, total)))
    assert_holds(store, dataset, reanalysis())
    assert max(source.reads.values()) == 1
    assert (receipt["added"], len(receipt["runs"]) >= 48) == (49, True)
    assert seen == sorted(seen) and seen[-1] == (49, 49)


@pytest.mark.parametrize("chunks", [(10, 24, 36), (2000, 4, 6)])
def test_memory_does_not_grow_with_the_archive(monkeypatch, chunks):
    monkeypatch.setattr(blocks, "MOST_VALUES", 60 * CELLS)
    data = reanalysis(2000)
    lazy, _ = chunked(data, chunks)
    tracemalloc.start()
    try:
        for block, some, fields in blocks.fields_of(lazy.t2m.variable, ("latitude", "longitude")):
            assert np.array_equal(fields, data.t2m.values[block["time"]][some])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < data.t2m.nbytes / 4


def test_a_load_goes_on_where_it_broke_off(store, dataset, monkeypatch):
    monkeypatch.setattr(archives, "COMMIT_VALUES", 13 * CELLS)
    data = reanalysis()
    with pytest.raises(OSError, match="has gone"):
        store.ingest(dataset, chunked(data, (4, 24, 36), failing="t2m/c/7/0/0")[0])
    assert len(store.runs(dataset)) == 24
    lazy, source = chunked(data, (4, 24, 36))
    receipt = store.ingest(dataset, lazy)
    assert (receipt["added"], receipt["unchanged"]) == (24, 25)
    assert sorted(int(key.split("/")[2]) for key in +source.reads) == [0, *range(6, 12)]
    assert_holds(store, dataset, data)

    with pytest.raises(isotach.ConflictError):
        store.ingest(dataset, data + 1)
    assert store.ingest(dataset, data.assign(d2m=data.t2m - 2))["added"] == 48
    assert store.ingest(dataset, data[["t2m"]] + 1, replace=True)["replaced"] == 48


def test_other_periods_of_a_stored_variable_are_not_taken_for_stored(store, dataset):
    rain = reanalysis().t2m.rename("tp").assign_attrs(units="mm", statistic="sum")
    assert store.ingest(dataset, rain, period="1h")["added"] == 48
    assert store.ingest(dataset, rain, period="6h")["added"] == 48
    assert store.ingest(dataset, rain, period="6h")["unchanged"] == 48


def test_a_layer_is_chosen_by_both_its_surfaces(store, dataset, ingest, tmp_path):
    layers = {"level": [0.0, 0.0, 0.1], "level_to": ("level", [0.1, 1.0, 0.4])}
    soil = reanalysis().t2m[:2].rename("st").expand_dims(level=3).assign_coords(layers).assign_attrs(level_type="soil")
    soil.drop_encoding().to_zarr(tmp_path / "soil.zarr", zarr_format=2)
    ingest("--levels", "0-0.1", tmp_path / "soil.zarr")
    assert set(store.fields(dataset, run="all")["level_to"].to_pylist()) == {0.1}


def test_the_command_takes_what_is_chosen_of_zarr(store, dataset, ingest, tmp_path):
    data = forecasts()
    data.to_zarr(tmp_path / "archive", zarr_format=2)
    code = float(data.t2m[0, 0, 0].sel(latitude=2.5, longitude=0))
    choice = "--variables t,t2m --levels 850,500 --members 0,2 --leads 0..24h/12h --box -25,-10,40,30"
    done = ingest(*choice.split(), "--missing", code, "--json", tmp_path / "archive")
    assert json.loads(done.stdout)["added"] == 3 * 2 * 2 * (2 + 1)
    store.write(f"{dataset}_whole", data.where(data != code))
    for variable, level in ("t", [500, 850]), ("t2m", None):
        keys = {"run": "all", "level": level, "member": [0, 2], "lead": [0, 12], "box": (-25, -10, 40, 30)}
        want = store.read(f"{dataset}_whole", variable, **keys).to_xarray()
        xr.testing.assert_equal(store.read(dataset, variable, run="all").to_xarray(), want)
    assert np.isnan(want.t2m).any()


def test_the_command_takes_icechunk_and_a_period(store, dataset, ingest, tmp_path):
    data = reanalysis()
    session = icechunk.Repository.create(icechunk.local_filesystem_storage(str(tmp_path))).writable_session("main")
    data.assign(tp=data.t2m.assign_attrs(units="mm", statistic="sum")).to_zarr(session.store, consolidated=False)
    session.commit("Add two days")
    assert f"{dataset}: added 97 fields" in ingest("--period", "1h", tmp_path).stdout
    assert_holds(store, dataset, data)
    got = store.read(dataset, "tp", period="2h", time=data.time[1].values).to_numpy()
    np.testing.assert_array_equal(got, data.t2m[:2].sum("time")[::-1])


def test_the_command_names_the_cause_of_a_refusal(cli, ingest, tmp_path):
    forecasts().to_zarr(tmp_path / "good.zarr")
    (tmp_path / "bad.parquet").write_text("not Parquet")
    for words, cause in (
        (["--levels", "925", tmp_path / "good.zarr"], "which has 500, 700, 850"),
        (["--units", "K", tmp_path / "good.zarr"], "--units: it is not for Zarr"),
        ([tmp_path / "bad.parquet"], "Parquet magic bytes"),
    ):
        refused = ingest(*words, code=None)
        assert refused.returncode and cause in refused.stderr and "Traceback" not in refused.stderr
    words = "ingest", "--store", tmp_path / "new", "--dataset", "a", tmp_path / "good.zarr"
    assert "read by the Python package" in cli(*words, code=None, env={"ISOTACH_PYTHON": "/bin/false"}).stderr


def test_a_store_s_own_parquet_comes_back_with_its_meaning(store, dataset, tmp_path):
    data = forecasts().rename(msl="tp")
    data.tp.attrs |= {"units": "mm", "statistic": "sum"}
    store.write(f"{dataset}_first", data.isel(prediction_timedelta=slice(1, None)), period={"tp": "6h"})
    first = store.read(f"{dataset}_first", ["t", "t2m", "tp"], run="all")
    first.to_parquet(tmp_path / "rows.parquet")
    assert store.ingest(dataset, tmp_path / "rows.parquet")["added"] == 3 * 3 * 3 * 5
    again = store.read(dataset, ["t", "t2m", "tp"], run="all")
    xr.testing.assert_identical(again.to_xarray().drop_attrs(deep=False), first.to_xarray().drop_attrs(deep=False))


def test_frames_go_in_with_rows_in_any_order_or_absent(store, dataset):
    data = reanalysis(5).t2m
    frame = data.to_dataframe().sample(frac=0.7, random_state=1)
    want = frame.t2m.to_xarray().reindex_like(data)[:, ::-1]
    for name, given in (dataset, frame), (f"{dataset}_polars", pl.from_pandas(frame.reset_index())):
        store.ingest(name, given)
        np.testing.assert_array_equal(store.read(name, "t2m", time=data.time).to_numpy(), want)
    places = pd.DataFrame(np.random.default_rng(0).uniform(0, 50, (40, 3)), columns=["lat", "lon", "t2m"])
    for given, cause in (
        (pd.concat([frame, frame[:3]]), "3 rows have the same time, latitude and longitude"),
        (places, "use write_stations"),
        (frame.assign(note="x"), "the column note holds"),
        (frame.droplevel("latitude"), "need the columns lat and lon"),
    ):
        with pytest.raises(isotach.InvalidError, match=cause):
            store.ingest(f"{dataset}_bad", given)
