"""The panel for one place, the ways to open it, and the data on offer."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from viewer.page import read
from viewer.weather import EARLY, LATE, MARCH, WUHAN

pytestmark = pytest.mark.slow


def test_a_click_plots_the_plume_beside_what_can_be_compared(viewer, demo):
    viewer.open(demo, map="30,114,3")
    keys = {"points": [viewer.click(*WUHAN)], "units": "degC"}
    viewer.assert_plume_shows("demo 20 Mar 12Z", demo, "demo", "t2m", **keys)
    # The others lack the variable or the times.
    expect(viewer["compare"].get_by_role("button")).to_have_text(["Run 20 Mar 00Z", "demo_analysis", "era5"])

    for choice in ["Run 20 Mar 00Z", "demo_analysis", "era5"]:
        viewer.page.get_by_role("button", name=choice).click()
        viewer.settle()
    times, series = viewer.plotted()
    earlier = read(demo, "demo", "t2m", run=EARLY, ensemble="mean", **keys).to_numpy().ravel()
    np.testing.assert_array_equal(series["demo 20 Mar 00Z mean"], [*earlier, np.nan, np.nan])
    truth = read(demo, "demo_analysis", "t2m", time=times[2:], **keys).to_numpy().ravel()
    np.testing.assert_array_equal(series["demo_analysis value"][2:], truth)
    expect(viewer["plume-notice"]).to_have_text("This place is outside the grid of era5.")

    viewer.open(demo, dataset="odd", variable="swh", point="54,0")
    expect(viewer["plume-notice"]).to_contain_text("masked")


def test_a_meteogram_has_rain_by_period_and_directions_have_a_mean(viewer, demo):
    viewer.open(demo, variable="wind_direction10", point="5,120")
    keys = {"points": [(5, 120)], "ensemble": "mean"}

    def assert_row(row, *args, **own):
        expected = read(demo, "demo", *args, **keys, **own).to_numpy().ravel()
        np.testing.assert_array_equal(viewer.plotted(row)[1]["demo 20 Mar 12Z mean"], expected)

    assert_row(0, {"from": "wind_direction(u10, v10)"})
    viewer.use("meteogram", "click")
    titles = ["2 metre temperature · °C", "Total precipitation, 6h sum · mm", "10 metre wind speed · m/s"]
    expect(viewer["rows"].locator("h3")).to_have_text([*titles, "Mean sea level pressure · hPa"])
    assert_row(2, "tp", period="6h", units="mm")
    assert_row(4, "msl", units="hPa")
    viewer.page.get_by_role("button", name="Remove Mean sea level").click()
    viewer.pick(**{"add-row": "t"})
    assert_row(4, "t", level=850, units="degC")


def test_a_month_of_an_analysis_is_whole_and_can_be_zoomed(viewer, demo):
    viewer.open(demo, dataset="era5")
    expect(viewer["valid"]).to_have_text("Tue 31 Mar 2026 23Z")
    point = viewer.click(51.5, -0.1)
    expected = read(demo, "era5", "t2m", units="degC", points=[point]).to_numpy().ravel()
    times, series = viewer.plotted()
    np.testing.assert_array_equal(times, MARCH)
    np.testing.assert_array_equal(series["era5 value"], expected)
    viewer["plume-code"].click()
    viewer.assert_all_forms_give(demo, "t2m", expected)

    def days_shown():
        return viewer.in_module("panel", "({ charts: [{ scales: { x } }] }) => (x.max - x.min) / 86400")

    viewer.use("step", "fill", "300")
    expect(viewer["valid"]).to_have_text("Fri 13 Mar 2026 12Z")
    expect(viewer["step"]).to_have_attribute("max", "743")
    viewer.use("zoom-in", "click")
    assert days_shown() == pytest.approx(31 / 3, abs=0.1)
    plot = viewer.page.locator("#chart .u-over")
    width = plot.bounding_box()["width"]
    plot.drag_to(plot, source_position={"x": width / 4, "y": 20}, target_position={"x": width / 2, "y": 20})
    viewer.settle()
    assert days_shown() == pytest.approx(31 / 12, abs=0.1)
    expect(viewer["valid"]).to_have_text("Fri 13 Mar 2026 12Z")


def test_the_keyboard_alone_opens_a_plume(viewer, demo):
    viewer.open(demo)
    for text, title in {
        "zurich": "47.37°N 8.55°E",
        "London, CA": "42.98°N 81.23°W",
        "33.9S 18.4E": "33.90°S 18.40°E",
    }.items():
        viewer.press("/")
        viewer.page.keyboard.type(text)
        viewer.press("Enter")
        expect(viewer["plume-title"]).to_have_text(title)
    assert viewer.is_in_sight(-33.9, 18.4)
    viewer.assert_plume_shows("demo 20 Mar 12Z", demo, "demo", "t2m", points=[(-33.9, 18.4)], units="degC")

    viewer.press("Escape", "Shift+ArrowUp", "Enter")
    expect(viewer["plume-title"]).to_have_text(re.compile(r"(2\d|3[0-2])\.\d\d°S 18\.\d\d°E"))
    viewer.enter("place", "Nowhereville")
    assert "No such city" in viewer["place"].evaluate("input => input.validationMessage")


def test_the_page_fits_and_suits_a_finger(viewer, demo):
    viewer.open(demo, variable="t", show="above", map="30,114,4")
    box = viewer["map"].bounding_box()
    for y in (box["height"] - 40, 30):
        viewer.press("Escape")
        place = viewer.in_module(
            "map", "({ map, pointOf }, pixel) => pointOf(map.containerPointToLatLng(pixel))", [150, y]
        )
        assert viewer.is_in_sight(*viewer.click(*place))
    for part in ["dataset", "place", "legend", "chart", "play", "step"]:
        expect(viewer[part]).to_be_in_viewport(ratio=0.99)
    if viewer.is_phone:
        expect(viewer["readout"]).to_be_hidden()
        viewer["more"].click()
        expect(viewer["threshold-slider"]).to_be_in_viewport(ratio=0.99)
        controls = viewer.page.locator(":is(button, select, input:not([type=checkbox])):visible")
        assert min(controls.evaluate_all("all => all.map(control => control.offsetHeight)")) >= 44


def test_the_data_on_offer_is_what_is_shown(viewer, demo):
    viewer.open(demo, variable="t", level="500", show="below", threshold="-12.5", map="30,114,5")
    viewer.use("map-code", "click")
    west, south, east, north = box = [
        int(n) for n in re.search(r"box=\[(.*)\]", viewer["python"].inner_text())[1].split(",")
    ]
    assert west < 114 < east < west + 30
    assert south < 30 < north
    expected = read(demo, "demo", "t", level=500, units="degC", run=LATE, lead=0, box=box, ensemble="p<-12.5")
    name, _ = viewer.assert_all_forms_give(demo, "t_p_lt_m12_5", expected.to_numpy().ravel())
    assert name == "demo_t_500_20260320T1200Z_+0h_p_below_-12.5.csv"

    viewer.open(demo, variable="tp", units="in", point="5,120")
    viewer["plume-code"].click()
    keys = {"period": "6h", "units": "in", "points": [(5, 120)]}
    name, table = viewer.assert_all_forms_give(demo, "tp", read(demo, "demo", "tp", **keys).to_numpy().ravel())
    assert name == "demo_tp_6h_20260320T1200Z_5_120.csv"
    for statistic in ("mean", "q10", "q90"):
        expected = read(demo, "demo", "tp", ensemble=statistic, **keys).to_numpy().ravel()
        np.testing.assert_allclose(table[f"tp_{statistic}"], np.tile(expected, 11), rtol=1e-6)

    viewer.page.route("**/read?*format=csv*", lambda route: route.fulfill(status=413, json={"error": "too many"}))
    viewer.page.on("download", lambda _: viewer.errors.append("an error was saved as a file"))
    viewer["plume-code"].click()
    viewer["download-csv"].click()
    expect(viewer["code-notice"]).to_have_text("This is too much for one file. Zoom in, or take Parquet.")


def test_the_page_about_the_api_has_examples_that_work(viewer, demo):
    viewer.origins.append(f"{demo.http}/")
    viewer.page.goto(f"{demo.http}/docs")
    viewer.page.get_by_text("Answers a request").first.click()
    expect(viewer.page.get_by_text("Statistics across members").first).to_be_visible()
    assert viewer.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    links = viewer.page.locator("a").evaluate_all("all => all.map(({ href }) => href)")
    assert len(links) > 8
    assert [link for link in links if not viewer.page.request.get(link).ok] == []
