"""The viewer as a user handles it, and checks of what it shows against `read` over Flight."""

import io
import subprocess
from urllib.parse import parse_qsl, urlencode

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import isotach


def read(gateway, *args, **keys):
    return isotach.connect(gateway.url).read(*args, **keys)


class Viewer:
    def __init__(self, page, is_phone=False):
        self.page, self.is_phone, self.origins, self.requests, self.errors = page, is_phone, [], [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", lambda line: "Security Policy" in line.text and self.errors.append(line.text))

    def __getitem__(self, element_id):
        return self.page.locator(f"#{element_id}")

    def visit(self, root, **view):
        self.origins.append(f"{root}/")
        self.page.goto(f"{root}/#{urlencode(view)}")

    def open(self, gateway, **view):
        self.visit(gateway.http, **view)
        self.settle()

    def settle(self):
        """Waits until nothing has been loading for two frames. The map learns of a new size only as one is rendered."""
        self.page.evaluate(
            """async () => {
                const busy = "[aria-busy=true]:not([hidden]), #readout[aria-busy=true]";
                for (let calm = 0, end = Date.now() + 60000; calm < 3; await new Promise(requestAnimationFrame)) {
                    calm = document.querySelector(busy) ? 0 : calm + 1;
                    if (Date.now() > end) throw new Error("it is still loading");
                }
            }"""
        )

    def in_module(self, name, function, argument=None):
        """Calls a function in the page with one of the viewer's modules."""
        script = (
            f"async (argument) => ({function})(await import(new URL('viewer/{name}.js', document.baseURI)), argument)"
        )
        return self.page.evaluate(script, argument)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def use(self, element_id, action, *arguments):
        """Acts on a control. A phone has most of those of the header behind Options."""
        if is_folded := self.is_phone and not self[element_id].is_visible():
            self["more"].click()
        getattr(self[element_id], action)(*arguments)
        if is_folded and not self.page.locator("dialog[open]").count():
            self["more"].click()
        self.settle()

    def pick(self, **choices):
        for picker, value in choices.items():
            self.use(picker, "select_option", value)

    def enter(self, element_id, text):
        if is_folded := self.is_phone and not self[element_id].is_visible():
            self["more"].click()
        self[element_id].fill(text)
        self.press("Enter")
        self[element_id].blur()
        if is_folded:
            self.use("more", "click")

    def address(self):
        self.page.wait_for_timeout(400)  # it is written a few times a second
        return dict(parse_qsl(self.page.url.partition("#")[2]))

    def locate(self, lat, lon):
        """The pixel nearest a place, where exactly that is, and the colour there."""
        return self.in_module(
            "map",
            """({ map, pointOf }, [lat, lon]) => {
                const turns = Math.round((map.getCenter().lng - lon) / 360);
                const { x, y } = map.latLngToContainerPoint([lat, lon + 360 * turns]);
                const corner = map.getContainer().getBoundingClientRect();
                const pixel = document.querySelector("canvas.field").getContext("2d").getImageData(x, y, 1, 1);
                const point = pointOf(map.containerPointToLatLng([x, y]));
                return { x: Math.ceil(corner.x + x), y: Math.ceil(corner.y + y), point, colour: [...pixel.data] };
            }""",
            [lat, lon],
        )

    def is_in_sight(self, lat, lon):
        """Whether a place is on the map, and under neither the caption nor the legend."""
        found = self.locate(lat, lon)

        def is_within(name):
            box = self[name].bounding_box()
            return box and 0 <= found["x"] - box["x"] <= box["width"] and 0 <= found["y"] - box["y"] <= box["height"]

        return is_within("map") and not is_within("caption") and not is_within("legend")

    def hover(self, lat, lon):
        found = self.locate(lat, lon)
        self.page.mouse.move(found["x"], found["y"])
        self.settle()
        return tuple(found["point"]), found["colour"]

    def readout(self):
        return float(self["readout"].inner_text().split()[0])

    def click(self, lat, lon):
        """Clicks or taps the map, and returns the place that the panel is for."""
        found = self.locate(lat, lon)
        (self.page.touchscreen.tap if self.is_phone else self.page.mouse.click)(found["x"], found["y"])
        expect(self["plume"]).to_be_visible()
        self.settle()
        return tuple(map(float, self.in_module("state", "({ view }) => view.point").split(",")))

    def plotted(self, row=0):
        """A chart's times, and its series by label."""
        (_, times), *series = self.in_module(
            "panel", "({ charts }, row) => charts[row].series.map(({ label }, i) => [label, charts[row].data[i]])", row
        )
        return np.array(times, "datetime64[s]"), {label: np.array(values, "f4") for label, values in series}

    def legend(self):
        """Each band's lower edge and RGB colour."""
        return self.page.locator("#legend-bands div").evaluate_all(
            r"""bands => bands.map(
                ({ title, style }) => [+title, style.backgroundColor.match(/\d+/g).slice(0, 3).map(Number)]
            )"""
        )

    def ink(self, layer):
        """Which pixels of a layer have been drawn on."""
        width, alphas = self.page.locator(f"canvas.{layer}").evaluate(
            """canvas => {
                const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
                const isInked = (_, i) => Number(!canvas.hidden && data[4 * i + 3] > 60);
                return [canvas.width, Array.from({ length: data.length / 4 }, isInked).join("")];
            }"""
        )
        return (np.frombuffer(alphas.encode(), "u1") == ord("1")).reshape(-1, width)

    def download(self):
        """The name and the table of the CSV file that the open dialog offers."""
        with self.page.expect_download() as download:
            self["download-csv"].click()
        return download.value.suggested_filename, pd.read_csv(download.value.path(), dtype={"id": str})

    def assert_map_shows(self, place, gateway, *args, **keys):
        """The number under the cursor is that of `read`, and the pixel has the legend's colour for it."""
        point, colour = self.hover(*place)
        expected = read(gateway, *args, points=[point], **keys).to_numpy().item()
        assert self.readout() == pytest.approx(expected, abs=0.051)
        bands = self.legend()
        near = [expected + side * 0.05 * (bands[1][0] - bands[0][0]) for side in (0, 1, -1)]  # the place is rounded
        fills = [next((rgb for edge, rgb in reversed(bands) if edge <= value), bands[0][1]) for value in near]
        assert any(np.allclose(colour[:3], shade * np.array(fill), atol=2) for fill in fills for shade in (1, 0.82))

    def assert_plume_shows(self, name, gateway, *args, **keys):
        times, series = self.plotted()
        members = read(gateway, *args, **keys).to_pandas()
        for member, rows in members.groupby("member"):
            np.testing.assert_array_equal(series[f"{name} member {member}"], rows.iloc[:, -1])
            np.testing.assert_array_equal(times, rows["valid_time"].dt.tz_localize(None))
        values = members.iloc[:, -1].groupby(members["valid_time"])
        for label, expected in {
            "mean": values.mean(),
            "q10": values.quantile(0.1),
            "q90": values.quantile(0.9),
        }.items():
            np.testing.assert_allclose(series[f"{name} {label}"], expected, rtol=1e-6, atol=1e-4)

    def assert_all_forms_give(self, gateway, column, expected):
        """Runs the code on show, and downloads the file. Returns the file's name and table."""
        expect(self["code"]).to_be_visible()
        names = {}
        exec(self["python"].inner_text(), names)
        name, table = self.download()
        forms = {
            "python": names["data"][column].to_numpy().ravel(),
            "sql": isotach.connect(gateway.url).sql(self["sql"].inner_text()).to_pandas()[column],
            "curl": pd.read_csv(io.BytesIO(subprocess.check_output(["sh", "-c", self["curl"].inner_text()])))[column],
            "download": table[column],
        }
        for form, values in forms.items():
            np.testing.assert_array_equal(np.float32(values), np.float32(expected), err_msg=form)
        self["code-close"].click()
        return name, table
