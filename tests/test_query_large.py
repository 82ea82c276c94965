"""Sizes at which the engine cuts its work into slabs, passes and endpoints."""

import numpy as np
import pyarrow as pa
import pytest
from reference import compare, worlds

pytest_plugins = ["reference.fixtures"]
pytestmark = pytest.mark.slow

PLACES = {
    "map": {},
    "points": {"points": [[49.7, 1.3], [47, 9], [48.2, 7.6]]},
    "areas": {"areas": {"west": "POLYGON((0 47, 4 46, 3 50, 0 47))", "east": "POLYGON((5 47, 9 46, 8 50, 5 47))"}},
}


@pytest.fixture(scope="module")
def large(gateways):
    lats, lons = np.arange(50.0, 45, -1), np.arange(10.0)
    gateways.add(worlds.regular("long", lats, lons, ["t2m", "tp"], range(601), members=8))
    gateways.add(worlds.regular("deep", lats, lons, ["t2m"], range(140), members=100))
    gateways.add(worlds.regular("years", lats, lons, ["t2m"], [0], runs=range(2600), analysis=True))
    lats, lons = np.arange(70, 35, -0.5), np.arange(0, 135, 0.5)
    gateways.add(worlds.regular("wide", lats, lons, ["t2m", "tp"], [6, 12], members=100))
    gateways.add(worlds.regular("wide_truth", lats, lons, ["t2m"], [0], runs=[6, 12], analysis=True))
    return gateways


@pytest.mark.parametrize("places", PLACES)
@pytest.mark.parametrize(
    "keys",
    [
        {"dataset": "long", "variables": ["t2m", "tp"], "over": "25d:mean", "ensemble": ["mean", "q90"]},
        {"dataset": "long", "variables": "tp", "over": "10d:sum", "member": [7, 0]},
        {"dataset": "long", "variables": "t2m", "over": "300h:max", "rolling": True, "member": 3},
        {"dataset": "long", "variables": "tp", "period": "200h", "member": [1, 2], "ensemble": "std"},
        {"dataset": "deep", "variables": "t2m", "over": "5d:min", "ensemble": ["q10", "std", "p<270"]},
        {"dataset": "deep", "variables": "t2m", "verify": {"against": "years"}},
        {"dataset": "years", "variables": "t2m", "over": "100d:mean"},
        {"dataset": "years", "variables": "t2m", "over": "1d:max", "timezone": "Europe/Berlin"},
    ],
    ids=lambda keys: "-".join(str(keys[key]) for key in ("dataset", "over", "period") if key in keys),
)
def test_many_times(large, keys, places):
    assert compare.check(large, keys | PLACES[places]) > 0.4


@pytest.mark.parametrize(
    "keys",
    [
        {"variables": "t2m", "ensemble": ["mean", "std", "q10", "q90", "p<273.15"]},
        {"variables": ["tp", "t2m"], "over": "12h:max", "lead": 12, "ensemble": ["q50", "max"]},
        {"variables": "tp", "period": "6h", "areas": {"all": "POLYGON((1 36, 133 37, 130 69, 2 68, 1 36))"}},
        {"variables": "t2m", "verify": {"against": "wide_truth", "scores": ["crps", "spread", "rank_histogram"]}},
    ],
    ids=["statistics", "span", "area", "scores"],
)
def test_a_hundred_members(large, keys):
    assert compare.check(large, keys | {"dataset": "wide"}) > 0.9


@pytest.mark.parametrize("grouped", [False, True])
def test_a_hundred_thousand_points(gateways, grouped):
    random, count = np.random.default_rng(5), 100_000
    points = {"lat": random.uniform(-90, 90, count).round(4), "lon": random.uniform(-180, 360, count).round(4)}
    request = {"dataset": "globe", "variables": ["t2m", "tp"], "lead": [12, 24], "period": "12h", "points": points}
    if grouped:
        points |= {"weight": random.random(count).round(3), "group": random.integers(0, 50, count).astype(str)}
        request["reduce"] = "mean"
    assert compare.check(gateways, request) == 1


def test_endpoints_join_into_the_whole(gateways):
    request = {"dataset": "globe", "variables": ["t2m", "sst", "tp"], "run": "all"}
    table = gateways.main.read(**request).to_arrow()
    assert compare.check_answer(table, gateways.archives, request) > 0.5
    for url in gateways.stores.values():
        parts = compare.read_endpoints(url, request)
        assert len(parts) > 1
        compare.assert_identical(table, pa.concat_tables(parts), url)
