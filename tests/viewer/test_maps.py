"""The map: what it shows, where it looks, and its colours."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from playwright.sync_api import expect

import isotach
from viewer.page import read
from viewer.weather import EARLY, LATE, WUHAN

pytestmark = pytest.mark.slow


def test_keys_page_through_time_levels_and_runs(viewer, demo):
    viewer.open(demo, variable="t", show="3", map="30,114,3")
    expect(viewer["synthetic"]).to_be_visible()
    expect(viewer["legend-units"]).to_have_text("°C")
    keys = {"units": "degC", "member": 3}
    viewer.assert_map_shows(WUHAN, demo, "demo", "t", level=850, lead=0, **keys)

    viewer.press("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "ArrowUp")
    expect(viewer["title"]).to_have_text("Temperature at 500 hPa · Member 3")
    expect(viewer["valid"]).to_have_text("Sat 21 Mar 2026 00Z")
    viewer.assert_map_shows(WUHAN, demo, "demo", "t", level=500, lead=12, **keys)
    assert len([url for url in viewer.requests if re.search(r"/read\?.*level=850.*lead=6h.*grid", url)]) == 1

    viewer.press("[")
    expect(viewer["origin"]).to_have_text("+24h from demo 2026-03-20 00Z")
    viewer.assert_map_shows(WUHAN, demo, "demo", "t", run=EARLY, level=500, lead=24, **keys)

    viewer.open(demo, show="0", map="50,180,5")
    for lon in [178.2, 179.5, -179.2]:
        viewer.assert_map_shows((50, lon), demo, "demo", "t2m", units="degC", lead=0, member=0)


def test_the_map_goes_to_the_data(viewer, demo):
    viewer.open(demo)
    viewer.pick(dataset="era5")
    assert all(viewer.is_in_sight(*corner) for corner in [(58, -10), (58, 2), (50, -10), (50, 2)])
    assert viewer.ink("field").mean() > 0.2
    viewer.pick(dataset="demo")
    assert not viewer.is_in_sight(0, 0), "a global model has data where the map is"
    viewer.pick(dataset="polar")
    assert all(viewer.is_in_sight(*place) for place in [(42, -150), (60, 170), (60, -110)])
    viewer.assert_map_shows((55, -150), demo, "polar", "ice", units="degC")


def test_the_value_under_the_cursor_is_that_of_read(viewer, demo):
    time = "2026-03-21T12:00:00Z"
    viewer.open(demo, variable="tp", period="24h", show="above", threshold="10", time=time, map="57.5,-3.5,6")
    point, _ = viewer.hover(57.5, -3.5)
    keys = {"period": "24h", "time": time, "ensemble": "p>10", "points": [point]}
    assert viewer.readout() == round(100 * read(demo, "demo", "tp", **keys).to_numpy().item()) == 100


def test_scales_and_units_suit_the_quantity(viewer, demo):
    viewer.open(demo, dataset="odd", variable="refl")
    assert [edge for edge, _ in viewer.legend()] == list(range(0, 75, 5))
    for place in [(57, -8), (52, -10), (55.6, -4)]:
        assert viewer.locate(*place)["colour"][3] == 0
    viewer.assert_map_shows((55.3, -4), demo, "odd", "refl", interpolation="nearest")

    viewer.pick(variable="prate")
    viewer.hover(54, -4)
    expect(viewer["readout"]).to_contain_text("1.00 mm/h")

    viewer.pick(dataset="upper", variable="z", show="1")
    expect(viewer["title"]).to_have_text("Geopotential height · Member 1")
    expect(viewer["legend-units"]).to_have_text("dam")
    viewer.assert_map_shows((54, -4), demo, "upper", {"z": "z / 9.80665 / 10"}, member=1, lead=0)

    viewer.pick(variable="vo")
    viewer.click(54, -4)
    ticks = viewer.in_module("panel", "({ charts: [{ axes }] }) => axes[1]._values")
    assert len(set(ticks)) == len(ticks) > 2
    assert all(re.fullmatch(r"0|-?\d(\.\d)?e-\d", tick) for tick in ticks)


def test_colours_hold_between_runs_and_their_range_can_be_set(viewer, demo):
    viewer.open(demo, variable="u10", show="0")
    sampled = viewer.legend()
    viewer.press("[")
    assert viewer.legend() == sampled
    low, high = map(float, viewer.address()["range"].split(","))  # so they hold for a receiver too
    assert low == sampled[0][0] == -high

    viewer["set-range"].click()
    viewer["range-low"].fill("-2")
    viewer.enter("range-high", "6")
    assert (viewer.legend()[0][0], viewer.legend()[-1][0]) == (-2, 5.8)
    viewer.assert_map_shows((10, 20), demo, "demo", "u10", run=EARLY, lead=12, member=0)
    viewer["set-range"].click()
    viewer.use("range-auto", "click")
    assert viewer.legend() == sampled


def test_real_files(viewer, cli, own, corpus):
    files = {
        "ens": "timing/ens_ecmwf_gust_50members_3steps.grib1",
        "chances": "formats/grib2_ll_jpeg_probabilities.grib2",
        "reduced": "formats/grib2_gaussian_reduced.grib2",
    }
    for name, path in files.items():
        cli("ingest", "--store", own.store, "--dataset", name, corpus / path)
    viewer.open(own, dataset="chances", variable="si10_height_sum_prob_gt_17_491")
    expect(viewer["title"]).to_contain_text("Probability of 10 metre wind speed above 17.491")
    assert [edge for edge, _ in viewer.legend()][::10] == [0, 40, 80]

    viewer.open(own, dataset="reduced", map="30,20,4")
    viewer.assert_map_shows((30, 20), own, "reduced", {"z": "z / 98.0665"})

    fields = isotach.connect(own.url).fields("ens").to_pandas()
    name, run, lead = fields["variable"][0], fields["run"][0], min(fields["lead_hours"])
    cells = read(own, "ens", name, lead=lead, member=1).to_xarray()
    middle = (float(cells["lat"].mean()), float(cells["lon"].mean()))
    viewer.open(own, dataset="ens", show="7")
    expect(viewer["synthetic"]).to_be_hidden()
    viewer.assert_map_shows(middle, own, "ens", name, lead=lead, member=7)
    point = viewer.click(*middle)
    viewer.assert_plume_shows(f"ens {run.day} {run:%b %H}Z", own, "ens", name, points=[point])


def test_an_empty_store_says_how_to_fill_it_and_names_stay_text(viewer, own):
    title, units = '<img src="x"> <b>Tom\'s</b> 温度', "<i>'$(echo)"
    client = isotach.connect(own.url)
    viewer.open(own)
    expect(viewer["empty"]).to_contain_text(re.compile("This store is empty.*isotach ingest", re.DOTALL))
    client.write_file("radar", "a", "2027-01-01", b"")
    viewer.page.reload()
    expect(viewer["empty"]).to_contain_text("This store has only radar (files)")

    values = np.arange(12, dtype="f4").reshape(1, 3, 4)
    coords = {"lead": pd.to_timedelta([6], "h"), "lat": [2.0, 1, 0], "lon": [10.0, 11, 12, 13]}
    data = xr.Dataset({"odd": (list(coords), values, {"long_name": title, "units": units})}, coords)
    client.write("mine", data.assign_coords(run=np.datetime64("2027-01-01", "s")))
    expect(viewer["title"]).to_have_text(title)
    expect(viewer["legend-units"]).to_have_text(units)
    viewer.settle()
    viewer.assert_map_shows((1.3, 11.4), own, "mine", "odd")
    viewer.click(1.3, 11.4)
    expect(viewer["plume-about"]).to_have_text(f"{title} · {units}")
    expect(viewer.page.locator("main :is(img, b, i)")).to_have_count(0)

    # The pickers offer no name with quotes in it, but the code must bear one.
    column = """it's "$(echo x)" \\ &="""
    request = {"dataset": "mine", "variables": {column: "odd + 1"}}
    viewer.in_module("snippets", "({ showSnippets }, request) => showSnippets([{ path: 'read', request }])", request)
    viewer.assert_all_forms_give(own, column, values.ravel() + 1)


def test_a_fine_grid_is_thinned_until_zoomed_in_and_codes_are_not_blended(viewer, own):
    codes = np.random.default_rng(1).integers(0, 5, (1001, 1200)).astype("f4")
    coords = {"lat": np.linspace(60, 10, 1001), "lon": 0.05 * np.arange(1200), "time": np.datetime64("2027-01-01", "s")}
    isotach.connect(own.url).write("fine", xr.Dataset({"code": (("lat", "lon"), codes, {"kind": "category"})}, coords))

    viewer.open(own)
    expect(viewer["origin"]).to_contain_text("1 in 2 rows and columns")
    viewer.open(own, map="30,30,8")
    expect(viewer["origin"]).to_have_text("from fine")
    for place in [(30.06, 30.04), (29.86, 30.16), (30.24, 29.74)]:
        viewer.assert_map_shows(place, own, "fine", "code")


def test_contours_and_barbs_lie_over_the_colours(viewer, demo):
    viewer.open(demo, dataset="simple", map="50,0,4")
    viewer.pick(contours="msl", barbs="wind_speed10")
    viewer.enter("interval", "5")
    expect(viewer["layers"]).to_have_text("Contours: Pressure, every 5 hPa Barbs: 10 metre wind, in knots")
    corner = viewer["map"].bounding_box()

    def pixel(lat, lon):
        found = viewer.locate(lat, lon)
        return int(found["y"] - corner["y"]), int(found["x"] - corner["x"])

    labels = viewer.in_module("contours", "({ labels }) => labels")
    assert {1005, 1010, 1015} <= {label["value"] for label in labels}
    for label in labels:
        assert label["y"] == pytest.approx(pixel(1060 - label["value"], 0)[0], abs=1.5)
    lines = viewer.ink("contours")
    on, between = pixel(50, 0)[0], pixel(52.5, 0)[0]
    assert lines[on - 1 : on + 2].any(axis=0).all(), "a contour crosses the seam of the grid"
    assert not lines[between].any()

    # The staff points west, and has two feathers and a half on its northern side.
    y, x = pixel(50, 0)
    barbs = viewer.ink("barbs")
    assert barbs[y - 1 : y + 2, x - 22 : x - 1].any(axis=0).all()
    assert not barbs[y + 3 : y + 10, x - 30 : x].any()
    assert not barbs[y - 2 : y + 3, x + 3 : x + 12].any()
    assert [(np.diff(barbs[y - up, x - 32 : x].astype(int)) == 1).sum() for up in (3, 8)] == [3, 2]
    viewer.hover(50, 0)
    expect(viewer["readout"]).to_contain_text(re.compile(r"6.85 °C\s+1010.\d hPa\s+25 kt from 270°"))

    with_borders = viewer.ink("outlines").sum()
    assert viewer.ink("cities").any()
    viewer.use("places", "uncheck")
    assert 0 < viewer.ink("outlines").sum() < with_borders
    assert not viewer.ink("cities").any()


def test_an_expression_is_a_variable(viewer, demo):
    viewer.open(demo, show="2", time="2026-03-22T00:00:00Z", map="30,114,3")
    viewer.pick(variable="=")
    for expression, keys in {
        "t2m - previous.t2m": {"inputs": {"previous": {"run": "previous"}}},
        "t2m - demo_analysis.t2m": {},
        "t[850] - t[500]": {},
    }.items():
        viewer.enter("expression", expression)
        expect(viewer["title"]).to_have_text(f"{expression} · Member 2")
        viewer.assert_map_shows(WUHAN, demo, "demo", {"x": expression}, run=LATE, lead=36, member=2, **keys)
    point = viewer.click(*WUHAN)
    viewer.assert_plume_shows("demo 20 Mar 12Z", demo, "demo", {"x": expression}, points=[point])

    viewer.enter("expression", "t2m - snow")
    expect(viewer["notice"]).to_contain_text("snow")
    expect(viewer["expression"]).to_have_value("t2m - snow")
    assert not viewer.ink("field").any()


def test_members_lie_side_by_side(viewer, demo):
    viewer.open(demo, variable="msl", time="2026-03-25T00:00:00Z", map="55,-20,3.5")
    viewer.pick(show="members")
    panels = viewer.page.locator("#members button")
    expect(panels).to_have_count(11)
    expect(panels.last).to_be_in_viewport(ratio=0.99)
    middles = viewer.page.locator("#members canvas").evaluate_all(
        "all => all.map(c => [...c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data.slice(0, 3)])"
    )
    edges, colours = map(np.array, zip(*viewer.legend(), strict=True))
    expected = read(demo, "demo", "msl", lead=108, units="hPa", points=[(55, -20)]).to_numpy().ravel()
    assert np.ptp(expected) > 8
    for colour, value in zip(middles, expected, strict=True):
        near = colours[np.abs(edges + 2 - value) <= 3]
        assert any(np.allclose(colour, shade * fill, atol=2) for fill in near for shade in (1, 0.82))
    panels.nth(4).click()
    expect(viewer["title"]).to_contain_text("Member 4")
