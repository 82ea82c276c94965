import pickle

import numpy as np
import pytest
import xarray as xr
from samples import LEADS, RUNS, assert_same, forecast

import isotach
from isotach import arrays


@pytest.fixture
def open_lazily(gateway):
    return lambda name, **keys: xr.open_dataset(f"{gateway.url}/{name}", engine="isotach", **keys)


@pytest.fixture
def fetched(monkeypatch):
    """The number of values in each answer."""
    sizes, fetch = [], arrays.fetch

    def counting(*arguments):
        schema, values = fetch(*arguments)
        sizes.append(values.size)
        return schema, values

    monkeypatch.setattr(arrays, "fetch", counting)
    return sizes


def test_it_equals_a_read(open_lazily, client, sample):
    lazy = open_lazily("sample")
    eager = client.read("sample", "*", run="all").to_xarray()
    xr.testing.assert_equal(lazy, eager)
    assert lazy.member.dtype == eager.member.dtype
    assert lazy.t2m.attrs == eager.t2m.attrs


def random_index(random, size):
    match random.integers(4):
        case 0:
            return int(random.integers(-size, size))
        case 1:
            return random.integers(0, size, random.integers(1, 5))
        case 2:
            step = int(random.choice([1, 2, 3, -1, -2]))
            return slice(*sorted(random.choice(size, 2, replace=False).tolist(), reverse=step < 0), step)
    return slice(None)


def test_random_indexing_agrees_with_xarray(open_lazily, sample):
    lazy, random = open_lazily("sample").t, np.random.default_rng(4)
    for _ in range(200):
        index = {dim: random_index(random, size) for dim, size in sample.t.sizes.items()}
        assert_same(lazy.isel(index), sample.t.isel(index))
    track = {"lat": xr.DataArray([30, 50], dims="stop"), "lon": xr.DataArray([355, 20], dims="stop")}
    assert_same(lazy.sel(track), sample.t.sel(track))
    assert lazy.isel(lat=slice(0, 0)).values.shape == (2, 3, 3, 5, 0, 72)


def test_only_what_is_indexed_is_fetched(open_lazily, sample, fetched):
    lazy = open_lazily("sample").t
    assert repr(lazy) and fetched == []
    for index in [
        {"lat": 3, "lon": 70},
        {"run": 0, "member": [2, 0], "level": 1, "lead": slice(None, None, 2)},
        {"lat": slice(1, None, 4), "lon": slice(2, 50, 4)},
        {"lat": [0, 1, 36], "lon": [0, 1, 70, 71]},
    ]:
        fetched.clear()
        assert lazy.isel(index).values.size == sum(fetched)


def test_gaps_levels_and_grids_that_differ(client, open_lazily, dataset):
    data = forecast()
    soil = data.t.isel(level=[0, 1]).assign_coords(level=[0.0, 0.1], level_to=("level", [0.1, 0.4]))
    coarse = data.t2m.isel(member=0, drop=True)[..., ::2, ::2]
    client.write(dataset, data.isel(run=0))
    client.write(dataset, data.t2m.isel(run=1, lead=[0, 3], member=[1]))
    client.write(dataset, soil.rename("st").assign_attrs(level_type="depth"))
    client.write(dataset, coarse.rename("coarse"))
    lazy = open_lazily(dataset)

    t2m = data.t2m.where((data.run == RUNS[0]) | (data.lead.isin(LEADS[[0, 3]]) & (data.member == 1)))
    for index in [{}, {"run": 1}, {"run": 1, "lead": 1}, {"run": 1, "lead": [1, 3]}, {"run": 1, "member": [0, 2]}]:
        assert_same(lazy.t2m.isel(index), t2m.isel(index))
    assert_same(lazy.t.rename(level_isobaric="level"), data.t.where(data.run == RUNS[0]))
    assert_same(lazy.st.isel(level_depth=1), soil.isel(level=1))
    assert lazy.level_to_depth.values.tolist() == [0.1, 0.4]
    assert_same(lazy.coarse.rename(lat_2="lat", lon_2="lon"), coarse)


def test_keys_of_a_request(client, open_lazily, sample):
    for keys in [
        {"variables": {"warm": "t2m + 1", "t": "t"}, "units": {"t": "degC"}, "run": "latest", "box": (-20, 0, 20, 30)},
        {"variables": "t2m", "ensemble": ["mean", "max"], "lead": [6, 18]},
        {"variables": "t2m", "run": "best"},
    ]:
        lazy, eager = open_lazily("sample", **keys), client.read("sample", **{"run": "all"} | keys).to_xarray()
        index = {"lon": slice(2, 7), "lead": 1, "valid_time": [1, 5]}
        xr.testing.assert_equal(lazy.isel(index, missing_dims="ignore"), eager.isel(index, missing_dims="ignore"))
    assert list(open_lazily("sample", drop_variables="t")) == ["t2m"]
    with pytest.raises(isotach.InvalidError, match=r"over: .* Client\.read"):
        open_lazily("sample", over="24h:max")
    with pytest.raises(isotach.NotFoundError, match="sample"):
        open_lazily("smaple")


@pytest.mark.parametrize("chunks", [None, {"lead": 2}])
def test_it_stays_on_its_snapshot(client, open_lazily, dataset, chunks):
    old, new = forecast(0).t2m, forecast(1).t2m
    client.write(dataset, old)
    before = pickle.loads(pickle.dumps(open_lazily(dataset, chunks=chunks)))
    client.write(dataset, new, replace=True)
    after = open_lazily(dataset, chunks=chunks)
    assert_same((after.t2m - before.t2m).compute(), new - old)


@pytest.mark.parametrize("scheduler", ["threads", pytest.param("processes", marks=pytest.mark.slow)])
def test_dask(open_lazily, sample, scheduler):
    lazy = open_lazily("sample", chunks={"member": 1, "lat": 20})
    assert_same(lazy.t.max("member").compute(scheduler=scheduler, num_workers=2), sample.t.max("member"))


def test_static_fields_hold_at_every_time(client, open_lazily, dataset):
    data = forecast().t2m.isel(member=0, drop=True)
    ground = data[0, 0].assign_attrs(units="m")
    client.write(dataset, data)
    client.write(dataset, ground.rename("orog"))
    client.write(dataset, ground.drop_vars(["run", "lead"]).rename("people"))
    lazy = open_lazily(dataset)
    assert_same(lazy.people, ground)
    for index in [{}, {"run": 1, "lead": 3}, {"lead": [1, 4]}]:
        assert_same(lazy.orog.isel(index), ground.broadcast_like(data).isel(index))


def test_a_piece_in_which_the_period_cannot_be_made_is_missing(client, open_lazily, dataset):
    total = forecast().t2m.rename("tp").assign_attrs(units="mm", statistic="sum")
    client.write(dataset, total, period={"tp": "lead"})
    client.write(dataset, forecast().t2m)
    with pytest.raises(isotach.InvalidError, match="instant"):
        open_lazily(dataset, variables="t2m", period="18h")
    with pytest.raises(isotach.NotFoundError, match="period"):
        open_lazily(dataset, period="5h")
    lazy = open_lazily(dataset, period="18h", chunks={"lead": 1}).tp
    assert lazy.isel(lead=[0, 1, 2]).isnull().all()
    np.testing.assert_array_equal(lazy.isel(lead=4), total.isel(lead=4) - total.isel(lead=1))
