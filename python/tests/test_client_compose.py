"""Requests that follow and use one another, against the same arithmetic in xarray."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from samples import RUNS, forecast

import isotach

CELL = {"lat": 30.0, "lon": 115.0}
SITES = pd.DataFrame([CELL], index=["site"])


@pytest.fixture
def other(client, dataset):
    data = forecast(seed=1)
    client.write(dataset, data)
    return data


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-4)


def test_then_goes_on_from_the_last_request_and_leaves_the_first_alone(client, sample):
    first = client.read("sample", "t2m", lead="6h", units="degC")
    before = first.request
    chain = first.then({"hdd": "max(18 - t2m, 0)"}).then(ensemble="max")
    want = (18 - (sample.t2m.isel(run=-1, lead=1) - 273.15)).clip(0).max("member")
    assert_close(chain.to_numpy(), want)
    assert first.request == before


def test_places_are_read_in_the_requests_within(client, sample):
    want = sample.t2m.isel(run=-1).sel(CELL)
    whole = client.read("sample", "t2m")
    for selection in whole.then(points=SITES), client.read("sample", "t2m", then={"points": SITES}):
        assert_close(selection.to_xarray().t2m.sel(point="site"), want)


def test_an_input_is_a_name_a_dict_or_a_selection(client, sample, dataset, other):
    want = (sample.t2m - other.t2m).isel(run=-1)
    for given in dataset, {"dataset": dataset}, client.read(dataset, "t2m", layout="map"):
        assert_close(client.read("sample", {"gap": "t2m - b.t2m"}, inputs={"b": given}).to_numpy(), want)
    assert_close(client.read("sample", {"gap": f"t2m - {dataset}.t2m"}).to_numpy(), want)


def test_an_input_that_would_be_read_elsewhere_than_it_says_is_refused(client, sample):
    commit = client.read("sample", "t2m").to_xarray().attrs["snapshot"]
    pinned = client.read("sample", "t2m", snapshot=commit)
    with pytest.raises(isotach.InvalidError, match=f"b asks for snapshot {commit}"):
        client.read("sample", {"gap": "t2m - b.t2m"}, inputs={"b": pinned})
    assert np.nanmax(pinned.then({"gap": "t2m - b.t2m"}, inputs={"b": pinned}).to_numpy()) == 0
    with pytest.raises(isotach.InvalidError, match="b is a selection from"):
        client.read("sample", "b.t2m", inputs={"b": isotach.connect("127.0.0.1:1").read("sample", "t2m")})


def test_pooled_datasets_make_one_array(client, sample, dataset, other):
    want = xr.concat([sample.t2m, other.t2m], "member").isel(run=-1).max("member").transpose("lead", ...)
    both = client.read(["sample", dataset], "t2m")
    for pooled in (
        client.read(["sample", dataset], "t2m", pool="dataset", ensemble="max"),
        both.then(pool=["dataset"], ensemble="max"),
    ):
        (got,) = pooled.to_xarray().values()
        assert got.dims == ("valid_time", "lat", "lon")
        np.testing.assert_array_equal(got.valid_time, RUNS[-1] + want.lead.values)
        assert_close(got, want)
        assert_close(pooled.to_numpy(), want)


def test_datasets_that_are_fetched_in_turn_share_one_snapshot(client, sample, dataset, other, monkeypatch):
    labelled = isotach.Selection._labelled

    def and_commit(selection):
        result = labelled(selection)
        client.write(dataset, forecast(seed=2), replace=True)
        return result

    monkeypatch.setattr(isotach.Selection, "_labelled", and_commit)
    assert_close(client.read(["sample", dataset], "t2m").to_numpy()[1], other.t2m.isel(run=-1))
