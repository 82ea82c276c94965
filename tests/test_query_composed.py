"""Seeded random composed requests agree with xarray, and are the same to the bit however they are run."""

import numpy as np
import pytest
import xarray as xr
from reference import compare, composed, worlds
from reference.archive import HOUR, Archive, Field, Variable, iso
from reference.compare import SCALE

import isotach

pytest_plugins = ["reference.fixtures"]


@pytest.fixture(scope="module")
def cubes(gateways):
    archives = composed.archives()
    for archive in archives:
        gateways.add(archive)
    return {(archive.name, name): composed.cube(archive, name) for archive in archives for name in archive.variables}


def hours(times):
    return (times.to_numpy().astype("M8[s]").astype(int) - worlds.START) // HOUR


def expected_rows(value, table):
    labels = {dim: table[dim].to_numpy() for dim in value.dims}
    labels |= {dim: hours(table[dim]) for dim in ("run", "valid_time") if dim in value.dims}
    return value.sel({dim: xr.DataArray(labels[dim], dims="row") for dim in labels}).values


@pytest.mark.parametrize("batch", range(4 * SCALE))
def test_composed_requests(gateways, cubes, batch):
    answered = 0
    for seed in range(20 * batch, 20 * batch + 20):
        drawn = composed.Composition(cubes, seed)
        if not drawn.value.count():
            continue
        request = drawn.request
        table = gateways.main.read(**request).to_arrow()
        got, want = compare.column(table, drawn.column), expected_rows(drawn.value, table)
        # A difference of large sums keeps only the digits that float32 gave them.
        slack = 1.0 if '"sum"' in str(request).replace("'", '"') else 2e-3
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=slack, err_msg=f"seed {seed}: {request}")
        assert np.isfinite(got).sum() == drawn.value.count(), f"seed {seed}: {request}"
        for what, client, keys in gateways.others:
            compare.assert_identical(table, client.read(**request, **keys).to_arrow(), f"{what}: {request}")
        answered += 1
    assert answered >= 12


def telling_its_run(name, runs, delay):
    """Each value is the hour of its own run, which is published so many hours later."""
    archive = Archive(name, np.array([51.0, 50.0]), np.array([0.0, 1.0]), {"t2m": Variable("K")})
    for run in runs:
        start, values = worlds.START + run * HOUR, np.full((2, 2), run, np.float32)
        archive.commit([Field("t2m", start, lead * HOUR, values) for lead in range(0, 73, 6)], after=delay * HOUR)
    return archive


@pytest.mark.parametrize(
    "other",
    [{}, {"run": "previous"}, {"variables": {"t2m": "1 * t2m"}}, {"over": "6h:max"}],
    ids=["plain", "previous", "derived", "reduced"],
)
def test_a_backtest_never_sees_a_later_run_of_an_input(gateway, client, dataset, other):
    ours, theirs, delay = range(0, 97, 12), range(0, 120, 6), 20
    telling_its_run(dataset, ours, 4).upload(gateway.url, "map,series")
    telling_its_run(f"{dataset}_other", theirs, delay).upload(gateway.url, "map,series")
    times = slice(iso(worlds.START + 48 * HOUR), iso(worlds.START + 96 * HOUR))
    keys = {
        "variables": {"own": "t2m", "seen": "0 * t2m + o.t2m"},
        "inputs": {"o": other | {"dataset": f"{dataset}_other"}},
    }

    for notice in (18, 30):
        table = client.read(dataset, points=[(50, 0)], time=times, as_of=f"-{notice}h", **keys).to_arrow()
        assert table.num_rows == 9
        for valid, own, seen in zip(
            hours(table["valid_time"]), *table.select(["own", "seen"]).to_pydict().values(), strict=True
        ):
            latest = own - 1 if other.get("run") else own
            known = [run for run in theirs if run <= latest and run + delay <= valid - notice]
            assert seen == max(known, default=None)


def test_an_input_is_read_at_the_snapshot_of_the_request(gateway, client, dataset):
    other = f"{dataset}_other"
    telling_its_run(dataset, [12], 0).upload(gateway.url, "map")
    telling_its_run(other, [0], 0).upload(gateway.url, "map")
    keys = {"variables": {"x": "0 * t2m + o.t2m"}, "inputs": {"o": other}, "lead": 0, "points": [(50, 0)]}
    pinned = client.read(dataset, **keys).explain()["snapshot"]
    telling_its_run(other, [6], 0).upload(gateway.url, "map")

    assert client.read(dataset, **keys).to_numpy() == [6]
    assert client.read(dataset, **keys, snapshot=pinned).to_numpy() == [0]
    with pytest.raises(isotach.NotFoundError, match="inputs"):
        client.read(dataset, **keys | {"inputs": {"o": "nothing"}}).to_numpy()
