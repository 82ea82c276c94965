"""Tags, through every front."""

import json

import numpy as np
import pytest
import requests
import xarray as xr

import isotach

POINT = {"points": [(10.0, 20.0)], "interpolation": "nearest"}


def write(client, dataset, value):
    coords = {
        "run": np.array(["2027-01-01"], "datetime64[ns]"),
        "lead": np.array([0], "timedelta64[ns]"),
        "lat": [20.0, 10.0],
        "lon": [10.0, 20.0],
    }
    values = np.array([[[[0, 0], [0, value]]]], np.float32)
    client.write(dataset, xr.DataArray(values, coords, list(coords), "t2m", {"units": "K"}), replace=True)


def value(client, dataset, variables="t2m", **keys):
    return client.read(dataset, variables, **POINT, **keys).to_numpy().item()


def test_a_tag_reads_the_same_in_every_front_after_a_purge_and_a_copy(cli, serve, tmp_path):
    with serve(tmp_path / "store") as gateway:
        client, where = isotach.connect(gateway.url), ("--server", gateway.url, "--dataset", "d")
        write(client, "d", 1)
        number = client.tag("d", "v1")
        write(client, "d", 2)
        assert "as v2" in cli("tag", *where, "v2").stdout
        write(client, "d", 3)
        cli("rm", "--store", gateway.store, "--dataset", "d", "--run", "latest", "--yes", "--now")

        assert [value(client, "d", snapshot=each) for each in ("v1", number, "v2")] == [1, 1, 2]
        assert client.read("d", "t2m", snapshot="v1").to_xarray().attrs["snapshot"] == number
        assert xr.open_dataset(gateway.url, engine="isotach", dataset="d", snapshot="v2").t2m.max() == 2
        request = json.dumps({"dataset": "d", "variables": "t2m", "snapshot": "v2"})
        assert client.sql(f"SELECT max(t2m) AS t FROM read('{request}')").to_pandas().t[0] == 2
        read = {"variables": "t2m", "points": "10,20", "snapshot": "v1", "format": "csv"}
        assert requests.get(f"{gateway.http}/v1/datasets/d/read", read).text.strip().endswith(",1")
        assert "v2" in requests.get(f"{gateway.http}/v1/datasets/d/tags").text
        assert client.tags("d").to_pandas()["name"].tolist() == ["v1", "v2"]
        with pytest.raises(isotach.ConflictError, match="untag v1, v2"):
            client.remove("d")

        cli("untag", *where, "v2")
        with pytest.raises(isotach.NotFoundError, match="it has v1"):
            value(client, "d", snapshot="v2")
    assert "copied 1 tag" in cli("copy", "--from", gateway.store, "--to", tmp_path / "backup").stdout
    where = ("--store", tmp_path / "backup", "--dataset", "d")
    assert [tag["name"] for tag in json.loads(cli("tag", *where, "--json").stdout)] == ["v1"]
    rows = cli("read", *where, "--variables", "t2m", "--points", "10,20", "--snapshot", "v1", "--format", "csv")
    assert rows.stdout.strip().endswith(",1")


def test_a_single_tag_holds_for_each_dataset_that_has_it(client, dataset):
    tagged, plain = f"{dataset}_tagged", f"{dataset}_plain"
    for name in (dataset, tagged, plain):
        write(client, name, 1)
    client.tag(dataset, "v1")
    client.tag(tagged, "v1")
    for name in (dataset, tagged, plain):
        write(client, name, 2)
    digits = {"digits": f"100 * t2m + 10 * {tagged}.t2m + {plain}.t2m"}
    assert value(client, dataset, digits, snapshot="v1") == 112
    assert value(client, dataset, digits, snapshot=["v1", 0, 0]) == 122
    request = json.dumps({"dataset": dataset, "variables": digits, "snapshot": "v1"})
    assert client.sql(f"SELECT max(digits) AS d FROM read('{request}')").to_pandas().d[0] == 112
