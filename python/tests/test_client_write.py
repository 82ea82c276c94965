import datetime as dt

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from samples import LEADS, RUNS, assert_same, forecast

import isotach
from isotach import blocks


def names(client):
    return client.datasets()["name"].to_pylist()


def rain():
    """Buckets of six hours."""
    tp = abs(forecast().t2m.isel(lead=slice(1, None)) - 280).assign_attrs(units="mm", statistic="sum")
    return tp.assign_coords(period=("lead", [np.timedelta64(6, "h")] * 4)).rename("tp")


@pytest.mark.parametrize(
    "keys",
    [
        {"run": "all"},
        {},
        {"member": 1, "level": 500, "lead": 6},
        {"run": "best"},
        {"box": (-20, -10, 30, 50)},
        {"ensemble": ["mean", "std"]},
    ],
    ids=str,
)
def test_what_is_read_can_be_written(client, dataset, keys):
    client.write(dataset, forecast().merge(rain(), join="outer", compat="no_conflicts"))
    first = client.read(dataset, "*", **keys).to_xarray()
    client.write(f"{dataset}copy", first)
    again = {key: value for key, value in keys.items() if key != "ensemble"}
    second = client.read(f"{dataset}copy", "*", **again).to_xarray()
    xr.testing.assert_equal(second, first)
    for name in first.data_vars:
        assert_same(second[name], first[name])
        assert second[name].attrs.items() >= first[name].attrs.items()


def test_any_float32_is_kept_and_float64_is_rounded(client, dataset):
    data = forecast().t2m[:1, :1].copy()
    data.values = np.random.default_rng(2).integers(0, 2**32, data.shape, np.uint32).view(np.float32)
    data.values.flat[:5] = [-0.0, np.inf, -np.inf, 1e-45, np.nan]
    thirds = forecast().t2m[:1, :1].astype(np.float64) / 3
    client.write(dataset, xr.Dataset({"any": data, "thirds": thirds, "flag": thirds > 93}))
    got = client.read(dataset, "*", run="all").to_xarray()
    assert_same(got["any"], data)
    assert_same(got.thirds, thirds.astype(np.float32))
    assert_same(got.flag, (thirds > 93).astype(np.float32))


def test_cfgrib_names_in_any_order_and_direction(client, dataset):
    want = forecast().t
    renames = {"run": "time", "lead": "step", "member": "number", "level": "isobaricInhPa"}
    given = want.rename(renames | {"lat": "latitude", "lon": "longitude"})
    given = given.assign_coords(valid_time=given.time + given.step)
    given = given.isel(latitude=slice(None, None, -1), longitude=slice(None, None, -1), isobaricInhPa=[2, 0, 1])
    client.write(dataset, given.transpose("longitude", "step", "number", "latitude", "time", "isobaricInhPa"))
    assert_same(client.read(dataset, "t_isobaric", run="all").to_xarray().t_isobaric, want)


def test_cf_names_and_numbers_with_units(client, dataset):
    want = forecast().t[0]
    given = want.rename(run="forecast_reference_time", member="realization", level="plev", lead="time")
    given = given.assign_coords(time=RUNS[0] + LEADS, plev=("plev", want.level.values * 100, {"units": "Pa"}))
    client.write(dataset, given)
    assert_same(client.read(dataset, "t").to_xarray().t, want)
    in_minutes = want.assign_coords(lead=("lead", [0, 360, 720, 1080, 1440], {"units": "minutes"}))
    assert client.write(dataset, in_minutes)["unchanged"] == 45


@pytest.mark.parametrize("time", ["time", "valid_time"])
def test_era5_is_an_analysis(client, dataset, time):
    times = pd.date_range("1950-01-01", periods=5000, freq="h")
    values = np.random.default_rng(3).normal(size=(5000, 2, 3)).astype(np.float32)
    coords = {time: times, "latitude": np.float32([50.1, 50.2]), "longitude": np.float32([0.1, 0.2, 0.3])}
    given = xr.DataArray(values, coords, name="t2m", attrs={"GRIB_totalNumber": 0, "statistic": "Individual Obs"})
    client.write(dataset, given.assign_coords(number=0, expver=(time, ["0001"] * 5000)))
    got = client.read(dataset, "t2m").to_xarray()
    assert got.t2m.dims == ("valid_time", "lat", "lon")
    assert (got.lat.values.tolist(), got.lon.values.tolist()) == ([50.2, 50.1], [0.1, 0.2, 0.3])
    np.testing.assert_array_equal(got.valid_time, times)
    np.testing.assert_array_equal(got.t2m, values[:, ::-1])

    client.write(f"{dataset}copy", got.isel(valid_time=slice(0, 9)))
    assert_same(client.read(f"{dataset}copy", "t2m").to_xarray().t2m, got.t2m[:9])


def test_longitudes_that_jump(client, dataset):
    want = forecast().t2m
    client.write(dataset, want.assign_coords(lon=(want.lon + 180) % 360 - 180))
    assert_same(client.read(dataset, "t2m", run="all").to_xarray().t2m, want)


def test_packed_values_are_unpacked(client, dataset):
    packed = forecast().t[:1, :1].astype(np.int16).assign_attrs(scale_factor=0.5, add_offset=1.0, _FillValue=230)
    client.write(dataset, packed)
    assert_same(client.read(dataset, "t", run="all").to_xarray().t, (packed * 0.5 + 1).where(packed != 230))


def test_a_sum_can_be_told_its_span(client, dataset):
    total = rain().drop_vars("period").cumsum("lead").drop_attrs(deep=False).assign_attrs(GRIB_stepType="accum")
    client.write(dataset, total, period={"tp": "lead"})
    got = client.read(dataset, "tp", period=dt.timedelta(hours=6), lead=24).to_numpy()
    np.testing.assert_array_equal(got, total[-1, :, -1] - total[-1, :, -2])


def test_lazy_data_is_loaded_in_parts_and_a_failure_stores_nothing(client, dataset, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_VALUES", 2 * 37 * 72)
    want = forecast().t2m
    loaded = []

    def load(block, block_info=None):
        loaded.append(block_info[0]["chunk-location"])
        if failing and len(loaded) > 20:
            raise OSError("the disk with the source has gone")
        return block

    lazy = dask.array.from_array(want.values, (1, 1, 1, -1, -1)).map_blocks(load, meta=want.values)
    failing = True
    with pytest.raises(OSError, match="the disk with the source has gone"):
        client.write(dataset, want.copy(data=lazy))
    assert len(loaded) < 24
    assert dataset not in names(client)

    failing = False
    assert client.write(dataset, want.copy(data=lazy))["added"] == 30
    assert_same(client.read(dataset, "t2m", run="all").to_xarray().t2m, want)


def test_conflict_and_replace(client, dataset):
    data = forecast().t
    client.write(dataset, data)
    with pytest.raises(isotach.ConflictError, match=r"^(?!.*Flight).*t_isobaric"):
        client.write(dataset, (data + 1).assign_attrs(data.attrs))
    assert_same(client.read(dataset, "t", run="all").to_xarray().t, data)
    assert client.write(dataset, (data + 1).assign_attrs(data.attrs), replace=True)["replaced"] == 90
    assert_same(client.read(dataset, "t", run="all").to_xarray().t, data + 1)


def test_a_refusal_stops_a_long_write_with_its_cause(client, dataset):
    coords = {"valid_time": np.repeat(RUNS[0], 4000), "lat": np.linspace(90, -90, 500), "lon": np.arange(1000) / 4}
    endless = dask.array.arange(4000, dtype="f4", chunks=8)[:, None, None] + np.zeros((500, 1000), "f4")
    with pytest.raises(isotach.ConflictError, match=r"^(?!.*Flight).*t2m_surface"):
        client.write(dataset, xr.DataArray(endless, coords, name="t2m"))


def test_availability(client, dataset):
    client.write(dataset, forecast().t2m, published_after=dt.timedelta(hours=5))
    assert client.read(dataset, "t2m", as_of=RUNS[1] + np.timedelta64(4, "h")).to_xarray().run == RUNS[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.rename(None), "no name"),
        (lambda t: t.values, "not a ndarray"),
        (lambda t: t.expand_dims(model=["a", "b"]), "dimension model"),
        (lambda t: t.drop_vars("lat"), "not on a grid"),
        (lambda t: t.drop_vars("run"), "has no time"),
        (lambda t: t.assign_coords(run=[1, 2]), "does not hold times"),
        (lambda t: t.assign_attrs(winds="grid"), "regridded from"),
        (lambda t: t[0].drop_vars("run").assign_coords(made=RUNS[0], sent=RUNS[1]), "the times made and sent"),
        (lambda t: t.assign_coords(member=[0.5, 1, 2]), "integers"),
        (lambda t: t.assign_coords(run=[RUNS[0], np.datetime64("NaT", "ns")]), "missing"),
        (lambda t: t.assign_coords(lat=t.lat * 2), "latitude"),
        (lambda t: t.isel(lead=[]), "empty"),
        (lambda t: t.astype(str), "only numbers"),
    ],
)
def test_bad_data_is_refused_with_the_cause(client, dataset, spoil, message):
    with pytest.raises(isotach.InvalidError, match=message):
        client.write(dataset, spoil(forecast().t2m))
    assert dataset not in names(client)


def test_subscribe_seal_and_remove(client, dataset):
    data = forecast().t2m
    client.write(dataset, data[0])
    with client.subscribe(dataset, timeout=10) as events:
        client.write(dataset, data[1], seal="none")
        assert client.read(dataset, "t2m").to_xarray().run == RUNS[0]
        client.seal(dataset, RUNS[1])
        assert client.read(dataset, "t2m").to_xarray().run == RUNS[1]
        client.remove(dataset, [RUNS[0]])
        seen = [next(events) for _ in range(3)]
    hours = [(event.kind, event.run.hour) for event in seen]
    assert (hours, seen[0].fields) == ([("grew", 12), ("sealed", 12), ("removed", 0)], 15)
    assert list(client.subscribe(dataset, after=seen[0].commit, timeout=0.3)) == seen[1:]

    for nothing in ([], None):
        with pytest.raises(isotach.InvalidError):
            client.remove(dataset, nothing)
    assert len(client.runs(dataset)) == 1
    client.remove(dataset)
    assert dataset not in names(client)
