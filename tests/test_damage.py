"""Damaged files under a running gateway, and how an operator mends them."""

import json
import urllib.error
import urllib.request

import numpy as np
import pytest
import xarray as xr

import isotach

VALUES = np.random.default_rng(0).normal(280, 10, (4, 90, 180)).astype(np.float32)


def write(client, dataset, **options):
    coords = {
        "lead": np.arange(4).astype("timedelta64[h]").astype("timedelta64[ns]"),
        "lat": np.arange(89.0, -90, -2),
        "lon": np.arange(0.0, 360, 2),
    }
    array = xr.DataArray(VALUES, coords, list(coords), "t2m", {"units": "K"})
    client.write(dataset, array.assign_coords(run=np.datetime64("2027-01-01", "ns")), **options)


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


def truncate(path):
    path.write_bytes(path.read_bytes()[:-100])


@pytest.fixture
def tiles(serve, tmp_path):
    """The files of both layouts of the dataset "hurt", in a store that also holds "well"."""
    with serve(tmp_path) as gateway, isotach.connect(gateway.url) as client:
        write(client, "hurt")
        large = [path for path in tmp_path.glob("data/*/*") if path.stat().st_size > VALUES.nbytes / 4]
        write(client, "well")
    assert len(large) == 2
    return large


def read(client, dataset, layout):
    return client.read(dataset, "t2m", layout=layout).to_numpy()


@pytest.mark.parametrize("spoil", [flip, truncate])
def test_damage_is_named_and_the_gateway_goes_on(cli, serve, tiles, tmp_path, spoil):
    for path in tiles:
        spoil(path)
    named = rf"tile \d+ of object ({tiles[0].stem}|{tiles[1].stem})"
    with serve(tmp_path) as gateway, isotach.connect(gateway.url) as client:
        for layout in "map", "series":
            with pytest.raises(isotach.CorruptError, match=f"{named}|document ({tiles[0].stem}|{tiles[1].stem})"):
                read(client, "hurt", layout)
            np.testing.assert_array_equal(read(client, "well", layout), VALUES)
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(f"{gateway.http}/v1/datasets/hurt/read?variables=t2m", timeout=60)
        assert (refusal.value.status, json.load(refusal.value)["kind"]) == (500, "corrupt")
        damage = [json.loads(line) for line in cli("check", "--store", tmp_path, "--json", code=8).stdout.splitlines()]
        assert {(d["dataset"], d["layout"]) for d in damage} == {("hurt", "map"), ("hurt", "series")}
        cli("check", "--store", tmp_path, "--mend", code=8)

        write(client, "hurt", replace=True)
        for layout in "map", "series":
            np.testing.assert_array_equal(read(client, "hurt", layout), VALUES)
    cli("check", "--store", tmp_path)


@pytest.mark.parametrize("which", [0, 1])
def test_one_layout_mends_the_other(cli, serve, tiles, tmp_path, which):
    truncate(tiles[which])
    cli("check", "--store", tmp_path, code=8)
    assert "hurt: mended 4 fields" in cli("check", "--store", tmp_path, "--mend").stdout
    with serve(tmp_path) as gateway, isotach.connect(gateway.url) as client:
        for layout in "map", "series":
            np.testing.assert_array_equal(read(client, "hurt", layout), VALUES)
