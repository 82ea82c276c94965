"""Particular requests: the shapes of results, answers that can be worked out by hand, and refusals."""

import numpy as np
import pytest
from reference import compare, worlds
from reference.archive import HOUR

import isotach

pytest_plugins = ["reference.fixtures"]

SITE = [[50.0, 2.0]]  # on a cell of ens and era
SQUARE = {"square": "POLYGON((0 50, 2 50, 2 52, 0 52, 0 50))"}
FIRST_RUN = "2026-03-27T00:00"


@pytest.mark.parametrize(
    ("dataset", "variables", "keys", "sizes"),
    [
        ("ens", "t", {}, {"member": 4, "level": 3, "lead": 15, "lat": 37, "lon": 42}),
        ("ens", "t", {"member": 1, "level": 500, "lead": 6, "points": SITE}, {"point": 1}),
        (
            "ens",
            "t",
            {"member": [1], "level": [500], "lead": [6], "areas": SQUARE},
            {"member": 1, "level": 1, "lead": 1, "area": 1},
        ),
        ("ens", "t2m", {"run": "all", "ensemble": "mean", "points": SITE}, {"run": 6, "lead": 15, "point": 1}),
        ("ens", "t2m", {"run": [FIRST_RUN], "lead": 6, "member": 0, "points": SITE}, {"run": 1, "point": 1}),
        ("ens", "t2m", {"run": "best", "lead": 24, "points": SITE}, {"valid_time": 5, "member": 4, "point": 1}),
        ("ens", "t2m", {"time": "2026-03-28T06:00", "points": SITE}, {"member": 4, "point": 1}),
        ("ens", "tp", {"over": "24h:sum", "lead": 48, "points": SITE}, {"member": 4, "point": 1}),
        ("ens", "t", {"run": "all", "verify": "era"}, {"level": 3, "lead": 15}),
        ("era", "t", {"points": SITE}, {"valid_time": 99, "level": 3, "point": 1}),
        ("globe", "t2m", {"lead": 6, "stride": 100}, {"lat": 3, "lon": 6}),
    ],
)
def test_dimensions(gateways, dataset, variables, keys, sizes):
    selection = gateways.main.read(dataset, variables, **keys)
    arrays = list(selection.to_xarray().data_vars.values())
    assert list(arrays[0].sizes.items()) == list(sizes.items())
    np.testing.assert_array_equal(selection.to_numpy(), np.stack(arrays) if len(arrays) > 1 else arrays[0])


def test_lists_keep_their_order(gateways):
    runs = ["2026-03-28T00:00", FIRST_RUN]
    keys = {"run": runs, "member": [3, 0, 2], "level": [850, 250], "lead": [30, 3, 12], "points": SITE}
    array = gateways.main.read("ens", "t", **keys).to_xarray()
    assert (array.run == np.array(runs, "datetime64[s]")).all()
    assert (array.member.values.tolist(), array.level.values.tolist()) == (keys["member"], keys["level"])
    assert (array.lead / np.timedelta64(1, "h")).values.tolist() == keys["lead"]
    assert compare.check(gateways, keys | {"dataset": "ens", "variables": "t"}) == 1


def test_only_stored_fields_give_rows(gateways):
    table = gateways.main.read("ens", "t2m", run="all", points=SITE).to_arrow()
    stored = {(f.run, f.member, None, f.run + f.lead) for f in gateways.archives["ens"].fields if f.name == "t2m"}
    assert list(compare.rows_by_key(table, {"point": np.array([0])})) == sorted(stored)


@pytest.mark.parametrize(
    "places",
    [
        {"box": [170, -10, -170, 10]},
        {"box": [-180, 85, 180, 90]},
        {"box": [-0.625, -90, 0.625, -88]},
        {"box": [335, -72, 345, -68], "stride": 3},
        {"points": [[90, 0], [-90, 179.9], [89.9, -180], [0.1, 179.7], [-69.7, 339.7], [-70, 340]]},
        {"points": [[89.9, 179.9], [0.3125, 0.3125], [-0.3125, 179.6875]], "interpolation": "nearest"},
        {"areas": {"seam": "POLYGON((170 -9, -171 -8, -172 7, 171 8, 170 -9), (178 -2, -177 -2, 179 3, 178 -2))"}},
        {
            "areas": {
                "north": "POLYGON((10 85, 100 85, 100 90, 10 90, 10 85))",
                "tiles": "POLYGON((-25 -75, -15 -74, -19 -66, -25 -75))",
            }
        },
    ],
)
def test_the_seam_the_poles_and_the_corner_of_a_tile(gateways, places):
    assert compare.check(gateways, {"dataset": "globe", "variables": ["t2m", "sst"]} | places) >= 0.5


def series(gateways, dataset, name, **fixed):
    """The stored values at SITE, by valid time."""
    archive = gateways.archives[dataset]
    cell = np.flatnonzero(archive.lats == SITE[0][0])[0], np.flatnonzero(archive.lons == SITE[0][1])[0]
    fields = [f for f in archive.fields if f.name == name and all(getattr(f, k) == v for k, v in fixed.items())]
    return {f.run + f.lead: float(f.values[cell]) for f in fields}


def test_the_day_on_which_clocks_go_forward_has_23_hours(gateways):
    days = gateways.main.read("era", "tp", points=SITE, over="1d:sum", timezone="Europe/Berlin").to_pandas()
    day = days[days.valid_time == "2026-03-29T22:00Z"].iloc[0]
    end, rain = day.valid_time.timestamp(), series(gateways, "era", "tp")
    assert day.period_hours == 23
    assert day.tp == sum(rain[end - hours * HOUR] for hours in range(23))


def test_the_last_span_is_whole_after_the_step_has_lengthened(gateways):
    run = gateways.archives["ens"].runs[0]
    stored = series(gateways, "ens", "t2m", run=run, member=0)
    spans = gateways.main.read("ens", "t2m", run=FIRST_RUN, member=0, points=SITE, over="12h:max").to_numpy()
    assert spans[-1] == max(stored[run + 54 * HOUR], stored[run + 60 * HOUR])


@pytest.mark.parametrize("keys", [{}, {"offset": "6h"}])
def test_all_of_a_day_ahead_span_is_known_on_the_day_before(gateways, keys):
    days = gateways.main.read("ens", "tp", member=0, points=SITE, as_of="-1d@10:00", over="1d:sum", **keys)
    day = days.to_pandas().dropna().iloc[0]
    run, end = gateways.archives["ens"].runs[0], day.valid_time.timestamp()
    total = series(gateways, "ens", "tp", run=run, member=0)
    assert (day.run.timestamp(), day.tp) == (run, total[end] - total[end - 24 * HOUR])


def test_best_takes_a_list_of_leads_of_which_one_never_wins(gateways):
    request = {"dataset": "ens", "variables": "t2m", "time": "2026-03-28T06:00", "lead": [6, 30], "points": SITE}
    assert compare.check(gateways, request) == 1


def test_a_variable_without_members_repeats_along_them(gateways):
    request = {"dataset": "ens", "variables": {"land": "t * lsm", "lsm": "lsm"}, "lead": 0, "box": [0, 50, 9, 58]}
    assert compare.check(gateways, request) == 1


def test_points_and_areas_follow_a_change_of_grid(gateways, dataset):
    before = worlds.regular(dataset, worlds.LATS[::2], worlds.LONS[::2], ["t2m"], [0, 6, 12], runs=[0])
    after = worlds.regular(dataset, worlds.LATS, worlds.LONS, ["t2m"], [0, 6, 12], runs=[12])
    gateways.add(before)
    gateways.add(after)
    for places in ({"points": [[50.3, 2.2]]}, {"areas": SQUARE}):
        request = {"dataset": dataset, "variables": "t2m", "run": "all"} | places
        table = gateways.main.read(**request).to_arrow()
        assert compare.check_answer(table[:3], {dataset: before}, request) == 1
        assert compare.check_answer(table[3:], {dataset: after}, request) == 1
        values = table["t2m"].to_numpy()
        best = gateways.main.read(**request | {"run": "best", "over": "24h:mean"}).to_numpy()
        assert best.item() == pytest.approx(values[[1, 3, 4, 5]].mean())
    with pytest.raises(isotach.InvalidError, match="one grid"):
        gateways.main.read(dataset, "t2m", run="all").to_arrow()


def test_an_array_of_leads_and_one_of_valid_times_do_not_join(gateways):
    with pytest.raises(isotach.InvalidError, match="select by time"):
        gateways.main.read(["coarse", "era"], "t2m", points=SITE).to_xarray()


def test_an_expression_matches_the_periods_of_an_analysis_at_a_single_time(gateways):
    request = {"dataset": "era", "variables": {"both": "tp + cp"}, "units": {"tp": "mm"}, "points": SITE}
    assert compare.check(gateways, request | {"time": "2026-03-28T09:00"}) == 1


def test_a_star_takes_every_variable(gateways):
    request = {"dataset": "coarse", "points": SITE}
    table = gateways.main.read(**request, variables="*").to_arrow()
    assert compare.check_answer(table, gateways.archives, request | {"variables": ["sst", "t2m", "tp"]}) > 0.5


def test_an_expression_converts_its_second_operand(gateways):
    keys = {"points": SITE, "level": 850}
    mixed = gateways.main.read("era", {"lapse": "t - t2m"}, **keys).to_numpy()
    upper, surface = gateways.main.read("era", ["t", "t2m"], **keys).to_numpy()
    np.testing.assert_allclose(mixed, upper - surface - 273.15, atol=1e-4)


def test_the_truth_may_go_by_another_name(gateways):
    verify = {"against": {"dataset": "era", "variables": {"u10": "v10"}}, "scores": "bias"}
    keys = {"run": FIRST_RUN, "member": 0, "lead": 6, "points": SITE}
    run = gateways.archives["ens"].runs[0]
    forecast, truth = series(gateways, "ens", "u10", run=run, member=0), series(gateways, "era", "v10")
    bias, count = gateways.main.read("ens", "u10", verify=verify, **keys).to_numpy()
    assert (bias, count) == pytest.approx((forecast[run + 6 * HOUR] - truth[run + 6 * HOUR], 1))


OBSERVED = {"lat": [50], "lon": [2], "time": ["2026-03-29T06:00"], "t2m": [280], "tp": [1]}
Invalid, NotFound = isotach.InvalidError, isotach.NotFoundError
REFUSALS = [
    ({"dataset": "nothing"}, NotFound, "ens"),
    ({"variables": "t3m"}, NotFound, "t2m"),
    ({"variables": {"x": "t2m +"}}, Invalid, "variables"),
    ({"variables": {"x": "t2m + u10"}}, Invalid, "m s-1"),
    ({"variables": {"lat": "t2m"}}, Invalid, "coordinate"),
    ({"variables": ["t2m", "t2m"]}, Invalid, "two columns"),
    ({"units": "mm"}, Invalid, "mm"),
    ({"units": {"tp": "mm"}}, Invalid, "not in the request"),
    ({"leads": 6}, Invalid, "leads"),
    ({"run": "2026-03-27T06:00"}, NotFound, "2026-03-29T12"),
    ({"run": "oldest"}, Invalid, "latest"),
    ({"lead": 7}, NotFound, "6h"),
    ({"lead": [6, 7], "run": "best"}, NotFound, "no lead 7h"),
    ({"lead": slice(30, 6)}, Invalid, "lead"),
    ({"lead": []}, Invalid, "empty"),
    ({"lead": [6, 6]}, Invalid, "twice"),
    ({"time": "2026-03-28T01:00"}, NotFound, "no time"),
    ({"member": 9}, NotFound, "member"),
    ({"level": 500}, NotFound, "single-level"),
    ({"variables": "t", "level": 700}, NotFound, "850"),
    ({"as_of": "2026-01-01"}, NotFound, "available from"),
    ({"as_of": "-12h", "run": "all"}, Invalid, "best"),
    ({"as_of": "-9d"}, NotFound, "available"),
    ({"period": "6h"}, Invalid, "instant"),
    ({"variables": "tp", "period": "0h"}, Invalid, "above zero"),
    ({"variables": "tp", "period": "5d", "run": "best"}, NotFound, "period"),
    ({"box": [100, 0, 110, 10]}, NotFound, "60N"),
    ({"box": [0, 55, 5, 50]}, Invalid, "south"),
    ({"stride": -1}, Invalid, "stride"),
    ({"box": [0, 50, 5, 55], "points": SITE}, Invalid, "points"),
    ({"points": SITE, "areas": SQUARE}, Invalid, "areas"),
    ({"points": [[114.3, 30.6]]}, Invalid, "latitude"),
    ({"points": SITE, "interpolation": "cubic"}, Invalid, "bilinear"),
    ({"points": SITE, "weights": "lsm"}, Invalid, "areas"),
    ({"reduce": "mean"}, Invalid, "areas"),
    ({"areas": SQUARE, "reduce": "median"}, Invalid, "mean"),
    ({"areas": SQUARE, "weights": "globe/t2m"}, Invalid, "grid"),
    ({"areas": SQUARE, "weights": "v10"}, Invalid, "negative"),
    ({"areas": "POLYGON((0 50, 2 52, 2 50, 0 52, 0 50))"}, Invalid, "cross"),
    ({"variables": "mwd", "areas": SQUARE, "reduce": "max"}, Invalid, "direction"),
    ({"variables": "mwd", "over": "24h:max"}, Invalid, "direction"),
    ({"variables": "mwd", "ensemble": "q90"}, Invalid, "direction"),
    ({"over": "24h"}, Invalid, "24h:max"),
    ({"over": "24h:mode"}, Invalid, "mean"),
    ({"over": "24h:max", "timezone": "Mars/Olympus"}, Invalid, "time zone"),
    ({"over": "24h:max", "rolling": True, "offset": "6h"}, Invalid, "offset"),
    ({"rolling": True}, Invalid, "over"),
    ({"ensemble": "q101"}, Invalid, "100"),
    ({"ensemble": "mean", "member": 0}, Invalid, "at least two"),
    ({"ensemble": "mean", "min_members": 5}, Invalid, "4 members"),
    ({"min_members": 2}, Invalid, "ensemble"),
    ({"dataset": "globe", "ensemble": "mean"}, Invalid, "members"),
    ({"dataset": "era", "lead": 6}, NotFound, "analysis"),
    ({"dataset": ["ens", "ens"]}, Invalid, "twice"),
    ({"dataset": ["ens", "era"], "only": "globe"}, Invalid, "ens, era"),
    ({"verify": "coarse"}, Invalid, "analysis"),
    ({"dataset": "globe", "verify": "era"}, Invalid, "grid"),
    ({"verify": "era", "ensemble": "mean"}, Invalid, "ensemble"),
    ({"verify": {"against": "era", "scores": ["skill"]}}, Invalid, "crps"),
    ({"verify": {"against": "era", "observations": OBSERVED}}, Invalid, "observations"),
    ({"variables": "mwd", "verify": "era"}, Invalid, "direction"),
    ({"variables": "tp", "verify": {"observations": OBSERVED}}, Invalid, "period"),
    ({"run": FIRST_RUN, "lead": 6, "verify": {"observations": OBSERVED}}, NotFound, "valid time"),
]


@pytest.mark.parametrize(("keys", "error", "reason"), REFUSALS, ids=[str(keys)[:60] for keys, _, _ in REFUSALS])
def test_refusals_give_the_reason(gateways, keys, error, reason):
    with pytest.raises(error, match=reason):
        gateways.main.read(**{"dataset": "ens", "variables": "t2m"} | keys).to_arrow()


def test_statistics_of_an_ensemble_that_is_short_of_members_must_be_asked_for(gateways, dataset):
    archive = worlds.regular(dataset, worlds.LATS[:4], worlds.LONS[:4], ["t2m"], [0, 6], members=3)
    archive.ensemble_size = 5
    gateways.add(archive)
    request = {"dataset": dataset, "variables": "t2m", "ensemble": ["mean", "count"]}
    with pytest.raises(Invalid, match="announce 5 members"):
        gateways.main.read(**request).to_arrow()
    assert compare.check(gateways, request | {"min_members": 3}) == 1
    assert compare.check(gateways, request | {"member": [0, 2]}) == 1
