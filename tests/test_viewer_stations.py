"""The viewer's layer of stations, in a real browser."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from browser import browser_fixture, viewer_fixture  # noqa: F401
from playwright.sync_api import expect

import isotach

pytestmark = pytest.mark.slow

TIMES = pd.date_range("2027-01-01", periods=3, freq="6h")
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def mixed(serve, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("mixed")) as gateway, isotach.connect(gateway.url) as client:
        coords = {"time": TIMES, "lat": np.arange(60, 9, -10.0), "lon": np.arange(70, 141, 10.0)}
        client.write("model", xr.DataArray(np.full((3, 6, 8), 280.0), coords, name="t2m", attrs={"units": "K"}))
        reports = {
            "time": TIMES[[0, 0, 1, 1]],
            "id": ["57494", "01009"] * 2,
            "lat": [30.6, 50] * 2,
            "lon": [114.0, 90] * 2,
        }
        reports |= {"t": [1.5, None, 2.5, 3.5], "name": ["Wuhan", MARKUP] * 2}
        client.write_stations("synop", pd.DataFrame(reports), units={"t": "degC"})
        client.write_file("radar", "a", TIMES[0], b"")
        yield gateway


def assert_reads(viewer, place, text):
    viewer.hover(*place)
    expect(viewer["readout"]).to_have_text(text)


def ink(viewer):
    return viewer.page.locator("canvas.stations").evaluate(
        "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.filter(Boolean).length"
    )


def test_stations_over_a_field(viewer, mixed):
    viewer.open(mixed, time="2027-01-01T00:00:00Z")
    viewer.settle()
    expect(viewer["dataset"].locator("option")).to_have_text(["model", "synop"])
    assert ink(viewer) == 0
    viewer.pick(stations="synop")
    expect(viewer["reports"]).to_have_text("t (°C) at 2 stations of synop, Fri 1 Jan 2027 00Z")
    assert ink(viewer) > 200
    assert_reads(viewer, (30.6, 114), "1.5 °C 57494 Wuhan")
    assert_reads(viewer, (50, 90), f"missing 01009 {MARKUP}")
    viewer.press("ArrowRight")
    assert_reads(viewer, (30.6, 114), "2.5 °C 57494 Wuhan")
    viewer.press("ArrowRight")
    expect(viewer["reports"]).to_have_text("synop has no reports at this time")
    assert ink(viewer) == 0


def test_stations_alone(viewer, mixed):
    viewer.open(mixed, dataset="synop")
    viewer.settle()
    assert_reads(viewer, (30.6, 114), "2.5 °C 57494 Wuhan")
    viewer.press("ArrowLeft", "ArrowUp", "[")
    assert_reads(viewer, (30.6, 114), "1.5 °C 57494 Wuhan")
    viewer.pick(element="name")
    assert_reads(viewer, (30.6, 114), "Wuhan 57494 Wuhan")
    viewer.pick(dataset="model")
    expect(viewer["title"]).to_be_visible()
    expect(viewer["reports"]).to_be_hidden()
