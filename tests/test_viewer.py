"""The viewer in a real browser. What it draws is held to what `read` gives over Flight."""

import io
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from browser import browser_fixture, viewer_fixture  # noqa: F401
from playwright.sync_api import expect

import isotach

pytestmark = pytest.mark.slow

EARLY, LATE = "2026-03-20T00:00:00Z", "2026-03-20T12:00:00Z"
WUHAN = (30.6, 114.3)


@pytest.fixture(scope="module")
def demo(cli, serve, tmp_path_factory):
    store = tmp_path_factory.mktemp("demo")
    cli("demo", "--store", store)
    with serve(store) as gateway:
        yield gateway


def read(gateway, *args, **keys):
    return isotach.connect(gateway.url).read(*args, **keys)


def assert_map_shows(viewer, place, gateway, *args, **keys):
    """The number under the cursor is that of `read`, and the pixel has the legend's colour for it."""
    point, colour = viewer.hover(*place)
    expected = read(gateway, *args, points=[point], **keys).to_numpy().item()
    assert viewer.readout() == pytest.approx(expected, abs=0.051)
    bands = viewer.legend()
    band = next((rgb for edge, rgb in reversed(bands) if edge <= expected), bands[0][1])
    isoline = 0.82 * np.array(band)
    assert np.allclose(colour[:3], band, atol=2) or np.allclose(colour[:3], isoline, atol=2)


def assert_plume_shows(viewer, name, gateway, *args, **keys):
    times, series = viewer.plotted()
    members = read(gateway, *args, **keys).to_pandas()
    for member, rows in members.groupby("member"):
        np.testing.assert_array_equal(series[f"{name} member {member}"], rows.iloc[:, -1])
        np.testing.assert_array_equal(times, rows["valid_time"].dt.tz_localize(None))
    values = members.iloc[:, -1].groupby(members["valid_time"])
    for label, expected in {"mean": values.mean(), "q10": values.quantile(0.1), "q90": values.quantile(0.9)}.items():
        np.testing.assert_allclose(series[f"{name} {label}"], expected, rtol=1e-6, atol=1e-4)


def test_keys_page_through_time_levels_and_runs(viewer, demo):
    viewer.open(demo, variable="t", show="3")
    viewer.settle()
    expect(viewer["synthetic"]).to_be_visible()
    expect(viewer["legend-units"]).to_have_text("°C")
    keys = {"units": "degC", "member": 3}
    assert_map_shows(viewer, WUHAN, demo, "demo", "t", level=850, lead=0, **keys)

    viewer.press("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "ArrowUp")
    expect(viewer["title"]).to_have_text("Temperature at 500 hPa · Member 3")
    expect(viewer["valid"]).to_have_text("Sat 21 Mar 2026 00Z")
    for place in [WUHAN, (-41.2, -72.5)]:
        assert_map_shows(viewer, place, demo, "demo", "t", level=500, lead=12, **keys)

    viewer.press("[")
    expect(viewer["origin"]).to_have_text("+24h from demo 2026-03-20 00Z")
    assert_map_shows(viewer, WUHAN, demo, "demo", "t", run=EARLY, level=500, lead=24, **keys)


def test_the_next_frame_is_fetched_ahead_and_play_animates(viewer, demo):
    with viewer.page.expect_response(re.compile(r"/read\?.*lead=12h")):
        viewer.open(demo)
    viewer.press("ArrowRight")
    expect(viewer["origin"]).to_contain_text("+6h")
    assert len([url for url in viewer.requests if re.search(r"/read\?.*lead=6h", url)]) == 1
    viewer.press(" ")
    expect(viewer["origin"]).to_contain_text(re.compile(r"\+(2|3|4|5|6|7|8|9|1\d)\dh"))
    viewer.press(" ")
    expect(viewer["play"]).to_have_text("Play")


def test_the_map_is_right_across_the_date_line(viewer, demo):
    viewer.open(demo, show="0", map="50,180,5")
    viewer.settle()
    for lon in [178.2, 179.5]:
        assert_map_shows(viewer, (50, lon), demo, "demo", "t2m", units="degC", lead=0, member=0)


def test_the_slider_moves_a_probability(viewer, demo):
    viewer.open(demo, variable="u10", time="2026-03-24T12:00:00Z")
    viewer.pick(variable="wind_speed10", units="kt", show="above")
    before = viewer["threshold"].input_value()
    viewer["threshold-slider"].fill("5")
    viewer.settle()
    threshold = viewer["threshold"].input_value()
    assert threshold != before
    expect(viewer["title"]).to_have_text(f"10 metre wind speed · Probability above {threshold} kt")

    request = ("demo", {"speed": "hypot(u10, v10)"})
    keys = {"units": "kt", "lead": 96, "ensemble": f"p>{threshold}"}
    chances = read(demo, *request, box=(-60, -40, 120, 30), **keys).to_pandas()
    uncertain = chances[chances.iloc[:, -1].between(0.4, 0.6)].iloc[-1]
    point, _ = viewer.hover(uncertain["lat"], uncertain["lon"])
    cells = read(demo, *request, **keys).to_xarray().to_dataarray()
    assert viewer.readout() == pytest.approx(100 * cells.interp(lat=point[0], lon=point[1]).item(), abs=0.51)


def test_a_click_plots_the_plume_beside_others_and_the_address_keeps_it(viewer, demo):
    viewer.open(demo)
    viewer.settle()
    keys = {"points": [viewer.click(*WUHAN)], "units": "degC"}
    assert_plume_shows(viewer, "demo 20 Mar 12Z", demo, "demo", "t2m", **keys)

    for choice in ["Run 20 Mar 00Z", "demo_analysis"]:
        viewer.page.get_by_role("button", name=choice).click()
        viewer.settle()
    viewer.press("ArrowRight")
    expect(viewer.page).to_have_url(re.compile("time=2026-03-20T18.*compare=.*demo_analysis"))
    address = viewer.address()
    viewer.page.reload()
    viewer.settle()
    assert viewer.address() | {"map": ""} == address | {"map": ""}  # which is kept to the nearest pixel
    expect(viewer["origin"]).to_contain_text("+6h")

    times, series = viewer.plotted()
    earlier = read(demo, "demo", "t2m", run=EARLY, ensemble="mean", **keys).to_numpy().ravel()
    np.testing.assert_array_equal(series["demo 20 Mar 00Z mean"], [*earlier, np.nan, np.nan])
    truth = read(demo, "demo_analysis", "t2m", time=times[2:], **keys).to_numpy().ravel()
    np.testing.assert_array_equal(series["demo_analysis value"][2:], truth)


def test_rain_comes_by_period_and_an_analysis_pages_too(viewer, demo):
    viewer.open(demo, variable="tp", point="5,120")
    viewer.settle()
    expect(viewer["title"]).to_contain_text("6h sum")
    assert_plume_shows(viewer, "demo 20 Mar 12Z", demo, "demo", "tp", period="6h", units="mm", points=[(5, 120)])

    viewer.pick(dataset="demo_analysis", variable="msl")
    viewer.press("ArrowRight", "Escape")
    expect(viewer["valid"]).to_have_text("Sat 21 Mar 2026 00Z")
    assert_map_shows(viewer, (10, 20), demo, "demo_analysis", "msl", time="2026-03-21", units="hPa")


def test_a_real_ensemble(viewer, cli, gateway, dataset, corpus):
    path = corpus / "timing" / "ens_ecmwf_gust_50members_3steps.grib1"
    cli("ingest", "--store", gateway.store, "--dataset", dataset, path)
    fields = isotach.connect(gateway.url).fields(dataset).to_pandas()
    name, run, leads = fields["variable"][0], fields["run"][0], sorted(set(fields["lead_hours"]))
    cells = read(gateway, dataset, name, lead=leads[0], member=1).to_xarray()
    middle = (float(cells["lat"].mean()), float(cells["lon"].mean()))

    viewer.open(gateway, dataset=dataset, show="7")
    viewer.settle()
    expect(viewer["synthetic"]).to_be_hidden()
    for lead in leads:
        assert_map_shows(viewer, middle, gateway, dataset, name, lead=lead, member=7)
        viewer.press("ArrowRight")
    point = viewer.click(*middle)
    assert_plume_shows(viewer, f"{dataset} {run.day} {run:%b %H}Z", gateway, dataset, name, points=[point])


def assert_all_forms_give(viewer, gateway, expected):
    """Runs the code on show, and downloads the file."""
    expect(viewer["code"]).to_be_visible()
    column = expected.columns[-1]
    names = {}
    exec(viewer["python"].inner_text(), names)
    with viewer.page.expect_download() as download:
        viewer["download-csv"].click()
    forms = {
        "python": names["data"][column].to_numpy().ravel(),
        "sql": isotach.connect(gateway.url).sql(viewer["sql"].inner_text()).to_pandas()[column],
        "curl": pd.read_csv(io.BytesIO(subprocess.check_output(["sh", "-c", viewer["curl"].inner_text()])))[column],
        "download": pd.read_csv(download.value.path())[column],
    }
    for form, values in forms.items():
        np.testing.assert_array_equal(np.float32(values), expected[column], err_msg=form)
    viewer["code-close"].click()


def test_the_code_on_offer_gives_what_is_shown(viewer, demo):
    viewer.open(demo, variable="t", level="500", show="below", threshold="-12.5", map="30,114,5")
    viewer.settle()
    viewer["map-code"].click()
    expect(viewer["code"]).to_be_visible()
    west, south, east, north = box = [
        int(n) for n in re.search(r"box=\[(.*)\]", viewer["python"].inner_text())[1].split(",")
    ]
    assert west < 114 < east < west + 30
    assert south < 30 < north
    keys = {"level": 500, "units": "degC", "run": LATE}
    assert_all_forms_give(
        viewer, demo, read(demo, "demo", "t", lead=0, box=box, ensemble="p<-12.5", **keys).to_pandas()
    )

    point = viewer.click(*WUHAN)
    viewer["plume-code"].click()
    assert_all_forms_give(viewer, demo, read(demo, "demo", "t", points=[point], **keys).to_pandas())


def test_an_empty_store_says_how_to_fill_it_and_names_stay_text(viewer, serve, tmp_path):
    title, units = '<img src="x"> <b>Tom\'s</b> 温度', "<i>'$(echo)"
    with serve(tmp_path / "store") as gateway:
        viewer.open(gateway)
        expect(viewer["empty"]).to_be_visible()
        expect(viewer["empty"]).to_contain_text("isotach ingest")

        values = np.arange(12, dtype="f4").reshape(1, 3, 4)
        coords = {"lead": pd.to_timedelta([6], "h"), "lat": [2.0, 1, 0], "lon": [10.0, 11, 12, 13]}
        data = xr.Dataset({"odd": (list(coords), values, {"long_name": title, "units": units})}, coords)
        isotach.connect(gateway.url).write("mine", data.assign_coords(run=np.datetime64("2027-01-01", "s")))

        expect(viewer["title"]).to_have_text(title)
        expect(viewer["legend-units"]).to_have_text(units)
        viewer.settle()
        assert_map_shows(viewer, (1.3, 11.4), gateway, "mine", "odd")
        viewer.click(1.3, 11.4)
        expect(viewer["plume-about"]).to_have_text(f"{title} · {units}")
        expect(viewer.page.locator("main :is(img, b, i)")).to_have_count(0)

        # The pickers offer no name with quotes in it, but the code must bear one.
        request = {"dataset": "mine", "variables": {"""it's "$(echo x)" \\ &=""": "odd + 1"}}
        viewer.page.evaluate("async r => (await import('/viewer/snippets.js')).showSnippets(r)", request)
        assert_all_forms_give(viewer, gateway, read(gateway, **request).to_pandas())


def test_a_fine_grid_is_thinned_until_zoomed_in_and_codes_are_not_blended(viewer, gateway, dataset):
    codes = np.random.default_rng(1).integers(0, 5, (1001, 1200)).astype("f4")
    coords = {"lat": np.linspace(60, 10, 1001), "lon": 0.05 * np.arange(1200), "time": np.datetime64("2027-01-01", "s")}
    data = xr.Dataset({"code": (("lat", "lon"), codes, {"kind": "category"})}, coords)
    isotach.connect(gateway.url).write(dataset, data)

    viewer.open(gateway, dataset=dataset)
    expect(viewer["origin"]).to_contain_text("1 in 2 rows and columns")
    viewer.open(gateway, dataset=dataset, map="30,30,8")
    expect(viewer["origin"]).to_have_text(f"from {dataset}")
    viewer.settle()
    for place in [(30.06, 30.04), (29.86, 30.16), (30.24, 29.74)]:
        assert_map_shows(viewer, place, gateway, dataset, "code")


def test_an_address_that_names_what_is_gone_says_so(viewer, demo):
    viewer.open(demo, run="2020-01-01T00:00:00Z", variable="snow", time="soon", point="north", map="1,2")
    expect(viewer["notice"]).to_contain_text(f"There is no run 2020-01-01T00:00:00Z; this is {EARLY}.")
    expect(viewer["notice"]).to_contain_text("There is no variable snow; this is t2m.")
    expect(viewer["title"]).to_have_text("2 metre temperature · Mean of 11 members")


def test_a_phone_needs_no_scrolling(viewer, demo):
    viewer.page.set_viewport_size({"width": 390, "height": 760})
    viewer.open(demo, variable="t", show="above", point="30,114")
    viewer.settle()
    for part in ["dataset", "threshold-slider", "map-code", "legend", "chart", "play", "step"]:
        expect(viewer[part]).to_be_in_viewport(ratio=0.99)
