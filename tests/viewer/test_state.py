"""The view: what an address holds, what stays as it was chosen, and what happens when the gateway does not answer."""

import re
import signal

import pandas as pd
import pytest
from playwright.sync_api import expect

import isotach
from viewer.weather import EARLY, LATE, MARCH, analysis, forecast

pytestmark = pytest.mark.slow


def look_again(viewer):
    """Spares the wait for the next poll."""
    viewer.in_module("catalogue", "({ poll }) => poll()")
    viewer.settle()


def receive(viewer, address):
    viewer.page.goto("about:blank")
    viewer.page.goto(address)
    viewer.settle()


def test_the_sender_follows_the_latest_and_the_receiver_sees_what_was_sent(viewer, own):
    client = isotach.connect(own.url)
    for run in (EARLY, "2026-03-20T06:00:00Z"):
        client.write("model", forecast(run))
    client.write("truth", analysis(MARCH[456:480]))
    viewer.open(own, dataset="model", time="2026-03-20T18:00")  # the browser's own zone is not UTC
    expect(viewer["valid"]).to_have_text("Fri 20 Mar 2026 18Z")
    viewer.press("[", "]")
    viewer.address()
    sent = viewer.page.url
    viewer.page.reload()
    viewer.settle()
    client.write("model", forecast(LATE))
    look_again(viewer)
    expect(viewer["origin"]).to_have_text("+6h from model 2026-03-20 12Z")
    receive(viewer, sent)
    expect(viewer["origin"]).to_have_text("+12h from model 2026-03-20 06Z")

    viewer.open(own, dataset="truth", point="54,-4", compare="model")
    client.write("truth", analysis(MARCH[480:481]))
    look_again(viewer)
    expect(viewer["valid"]).to_have_text("Sat 21 Mar 2026 00Z")
    expect(viewer["time"]).to_have_value("latest")
    viewer.use("step", "fill", "2")
    names = set(viewer.plotted()[1])
    viewer.address()
    sent = viewer.page.url
    client.write("model", forecast("2026-03-20T18:00:00Z"))
    receive(viewer, sent)
    assert set(viewer.plotted()[1]) == names == {"truth value", "model 20 Mar 12Z value"}


def test_a_long_record_comes_a_year_at_a_time(viewer, own):
    hours = pd.date_range("2025-01-01", "2026-01-15", freq="h")
    isotach.connect(own.url).write("long", analysis(hours).isel(lat=slice(2), lon=slice(2)))
    viewer.open(own, time="2026-01-01", point="57.5,-9.5")
    expect(viewer["plume-notice"]).to_contain_text("This is 1 Jan 2026 to 15 Jan 2026 of a longer record.")
    viewer.press("ArrowLeft")
    expect(viewer["valid"]).to_have_text("Wed 31 Dec 2025 23Z")
    assert len(viewer.plotted()[0]) == 8760
    viewer.use("date", "fill", "2026-01-10")
    expect(viewer["valid"]).to_have_text("Sat 10 Jan 2026 23Z")


def test_back_undoes_choices_and_a_threshold_keeps_its_meaning(viewer, demo):
    viewer.open(demo, show="above", threshold="20")
    viewer.pick(show="mean")
    viewer.pick(show="below", units="degF")
    expect(viewer["title"]).to_have_text("2 metre temperature · Probability below 68 °F")
    viewer.page.go_back()
    expect(viewer["title"]).to_have_text("2 metre temperature · Probability below 20 °C")

    if viewer.is_phone:
        viewer["more"].click()
    viewer["play"].click()
    viewer["threshold"].fill("-7")
    frame = viewer["valid"].inner_text()
    expect(viewer["valid"]).not_to_have_text(frame)
    viewer["threshold"].press("Enter")
    expect(viewer["title"]).to_contain_text("below -7 °C")
    viewer["play"].click()
    viewer["threshold-slider"].fill("5")
    expect(viewer["title"]).to_contain_text("below -30 °C")


def test_nothing_is_swapped_without_a_word(viewer, demo):
    viewer.open(demo, dataset="gone", run="2020-01-01", variable="snow", time="soon", point="north", map="1,2")
    for text in ["no dataset gone; this is demo.", "no variable snow; this is t2m.", "no time soon"]:
        expect(viewer["notes"]).to_contain_text(text)
    viewer.open(demo, dataset="demo", run="2020-01-01", variable="tp", period="5h")
    viewer.press("ArrowRight")
    for text in [f"demo has no run 2020-01-01; this is {EARLY}.", "no period 5h; this is 6h."]:
        expect(viewer["notes"]).to_contain_text(text)
    viewer["notes-close"].click()
    expect(viewer["notes"]).to_be_hidden()
    viewer.pick(dataset="era5")
    expect(viewer["notes"]).to_contain_text("era5 has no variable tp; this is t2m.")


def test_a_frozen_gateway_gets_a_lasting_notice_and_play_goes_on_afterwards(viewer, own):
    isotach.connect(own.url).write("model", forecast(EARLY, hours=range(40)))
    viewer.open(own)
    viewer["play"].click()
    own.process.send_signal(signal.SIGSTOP)
    try:
        viewer.in_module("catalogue", "({ poll }) => void poll()")
        expect(viewer.page.locator("#stage > .loading")).to_be_visible()
        expect(viewer.page.locator("canvas.field")).to_have_css("opacity", "0.12")
        expect(viewer["notice"]).to_contain_text("The gateway does not answer.")
        stuck = viewer["valid"].inner_text()
    finally:
        own.process.send_signal(signal.SIGCONT)
    viewer["notice-retry"].click()
    expect(viewer["notice"]).to_be_hidden()
    expect(viewer["valid"]).not_to_have_text(stuck)

    own.process.terminate()
    own.process.wait()
    expect(viewer["notice"]).to_be_visible()
    flickers = viewer["notice"].evaluate(
        """notice => new Promise(done => {
            new MutationObserver(() => notice.hidden && done(true)).observe(notice, { attributes: true });
            setTimeout(done, 1200, false);
        })"""
    )
    assert not flickers


def test_a_plume_that_is_slow_or_fails_leaves_no_old_chart(viewer, demo):
    viewer.open(demo, point="30,114", map="30,114,3")
    held = []
    viewer.page.route(re.compile(r"/read\?.*msl.*points"), lambda route: held.append(route))
    viewer["variable"].select_option("msl")
    expect(viewer.page.locator("#plume > .loading")).to_be_visible()
    expect(viewer["chart"].locator("canvas")).to_have_count(0)
    for route in held:
        route.fulfill(status=503, json={"error": "the store does not answer"})
    expect(viewer["plume-notice"]).to_have_text("the store does not answer")
    viewer.page.unroute_all()
    viewer["plume-retry"].dispatch_event("click")  # a poll may be about to do the same, and take the button away
    viewer.settle()
    viewer.assert_plume_shows("demo 20 Mar 12Z", demo, "demo", "msl", units="hPa", points=[(30, 114)])
