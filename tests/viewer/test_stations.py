"""The layer of stations."""

import numpy as np
import pytest
from playwright.sync_api import expect

from viewer.weather import MARKUP

pytestmark = pytest.mark.slow

WUHAN, OTHER = (30.6, 114), (35, 108)


def assert_reads(viewer, place, text):
    viewer.hover(*place)
    expect(viewer["readout"]).to_have_text(text)


def test_stations_over_a_field(viewer, demo):
    viewer.open(demo, units="K", map="32,111,4")
    assert not viewer.ink("stations").any()
    viewer.pick(stations="synop")
    expect(viewer["reports"]).to_have_text("tmax (°C) at 2 stations of synop, Fri 20 Mar 2026 12Z")
    assert viewer.ink("stations").sum() > 50
    assert_reads(viewer, WUHAN, "1.5 °C 57494 Wuhan at 11:50Z")
    assert_reads(viewer, OTHER, f"missing 01009 {MARKUP} at 12:10Z")
    viewer.press("ArrowRight")
    assert_reads(viewer, WUHAN, "2.5 °C 57494 Wuhan")

    assert viewer.click(*WUHAN) == WUHAN
    expect(viewer["plume-title"]).to_have_text("57494 Wuhan")
    series = viewer.plotted()[1]
    reports = series["57494 Wuhan tmax value"]
    np.testing.assert_allclose(reports[~np.isnan(reports)], np.array([1.5, 9, 2.5]) + 273.15)
    assert "demo 20 Mar 12Z mean" in series
    viewer.pick(variable="msl")  # the reports get a chart of their own
    np.testing.assert_array_equal(viewer.plotted(1)[1]["57494 Wuhan tmax value"], [1.5, 9, 2.5])

    viewer.press("ArrowRight")
    expect(viewer["reports"]).to_have_text("synop has no reports within half an hour of this time")
    assert not viewer.ink("stations").any()


def test_stations_alone(viewer, demo):
    viewer.open(demo, dataset="synop")
    assert_reads(viewer, WUHAN, "2.5 °C 57494 Wuhan")
    viewer.use("map-code", "click")
    viewer.assert_all_forms_give(demo, "tmax", [3.5, 2.5])
    viewer.press("ArrowLeft", "ArrowUp")
    assert_reads(viewer, WUHAN, "9 °C 57494 Wuhan")

    viewer.enter("place", "5749")
    np.testing.assert_array_equal(viewer.plotted()[1]["57494 Wuhan tmax value"], [1.5, 9, 2.5])
    viewer["plume-code"].click()
    name, _ = viewer.assert_all_forms_give(demo, "tmax", [1.5, 9, 2.5])
    assert name.endswith("_57494.csv")

    viewer.pick(element="name")
    expect(viewer["plume-notice"]).to_have_text("name is text, which cannot be plotted.")
    viewer.pick(dataset="demo")
    expect(viewer["title"]).to_be_visible()
    expect(viewer["reports"]).to_be_hidden()
