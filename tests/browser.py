"""Headless Chromium, and the viewer as a user handles it."""

import os
import shutil
from urllib.parse import parse_qsl, urlencode

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module", name="browser")
def browser_fixture():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("The viewer's tests need Chromium on PATH. On Debian: sudo apt-get install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture(name="viewer")
def viewer_fixture(browser):
    """A page that must end with no script error, no breach of its policy, and no request to anywhere else."""
    context = browser.new_context(viewport={"width": 1100, "height": 640}, timezone_id="Asia/Shanghai")
    viewer = Viewer(context.new_page())
    yield viewer
    context.close()
    assert viewer.errors == []
    assert [url for url in viewer.requests if not url.startswith(f"{viewer.origin}/")] == []


class Viewer:
    def __init__(self, page):
        self.page, self.origin, self.requests, self.errors = page, None, [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", lambda line: "Security Policy" in line.text and self.errors.append(line.text))

    def __getitem__(self, element_id):
        return self.page.locator(f"#{element_id}")

    def open(self, gateway, **view):
        self.origin = gateway.http
        self.page.goto(f"{gateway.http}/#{urlencode(view)}")

    def settle(self):
        expect(self["stage"]).to_have_attribute("aria-busy", "false")
        if self["plume"].is_visible():
            expect(self["plume"]).to_have_attribute("aria-busy", "false")
        # The map learns of a new size only as a frame is rendered.
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def pick(self, **choices):
        for picker, value in choices.items():
            self[picker].select_option(value)
            self.settle()

    def address(self):
        return dict(parse_qsl(self.page.url.partition("#")[2]))

    def hover(self, lat, lon):
        """Moves the mouse to the pixel nearest a place. Returns where exactly that is, and the colour there."""
        found = self.page.evaluate(
            """async (place) => {
                const { map, pointOf } = await import("/viewer/map.js");
                const { x, y } = map.latLngToContainerPoint(place);
                const corner = map.getContainer().getBoundingClientRect();
                const pixel = document.querySelector("canvas.field").getContext("2d").getImageData(x, y, 1, 1);
                const point = pointOf(map.containerPointToLatLng([x, y]));
                return { x: Math.ceil(corner.x + x), y: Math.ceil(corner.y + y), point, colour: [...pixel.data] };
            }""",
            [lat, lon],
        )
        self.page.mouse.move(found["x"], found["y"])
        self.settle()  # the page hears of a move with its next frame
        return tuple(found["point"]), found["colour"]

    def readout(self):
        return float(self["readout"].inner_text().split()[0])

    def click(self, lat, lon):
        """Clicks the map, and returns the place that the plume is for."""
        self.hover(lat, lon)
        self.page.mouse.down()
        self.page.mouse.up()
        expect(self["plume"]).to_be_visible()
        self.settle()
        north, east = self["plume-title"].inner_text().split()
        return tuple(float(text[:-2]) * (-1 if text[-1] in "SW" else 1) for text in (north, east))

    def plotted(self):
        """The chart's times, and its series by label."""
        (_, times), *series = self.page.evaluate(
            """async () => {
                const { chart } = await import("/viewer/chart.js");
                return chart.series.map(({ label }, i) => [label, chart.data[i]]);
            }"""
        )
        return np.array(times, "datetime64[s]"), {label: np.array(values, "f4") for label, values in series}

    def legend(self):
        """Each band's lower edge and RGB colour."""
        return self.page.locator("#legend-bands div").evaluate_all(
            r"""bands => bands.map(
                ({ title, style }) => [+title, style.backgroundColor.match(/\d+/g).slice(0, 3).map(Number)]
            )"""
        )
