"""Paging through a global model in the viewer, with colours, contours and barbs."""

import shutil
import statistics
from contextlib import ExitStack

import xarray as xr
from playwright.sync_api import sync_playwright

from bench.edr import address_of, start
from bench.programs import Programs
from bench.report import Row, duration, verdict
from bench.weather import DET

NAME, FRAMES, TARGET_SECONDS = "layers", 24, 0.1
CAMERAS = {"the world": "0,0,1.3", "Europe": "50,5,3.5"}
# How long a user looks at each frame, during which the next ones are fetched. With none, the key is held down.
PAUSES = {"three frames a second": 0.33, "without a pause": 0}

# Returns the seconds from each key to the frame after the one in which the map was drawn.
PAGE = """async ([frames, pause]) => {
    const rendered = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const seconds = [];
    for (let i = 0; i < frames; i++) {
        await new Promise(done => setTimeout(done, 1000 * pause));
        const began = performance.now();
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
        do await rendered(); while (document.getElementById("stage").ariaBusy === "true");
        seconds.push((performance.now() - began) / 1000);
    }
    return seconds;
}"""


def write_layers(programs: Programs) -> None:
    """The other fields are made from the temperature, so the isobars are rougher than real ones."""
    programs.load(DET)
    if NAME in programs.client.datasets()["name"].to_pylist():
        return
    t2m = programs.client.read(DET.name, "t2m", lead=list(DET.leads[:FRAMES])).to_xarray()["t2m"]

    def derived(offset: float, factor: float, shift: int, **attrs: str) -> xr.DataArray:
        values = offset + factor * (t2m.roll(lon=shift).to_numpy() - 280)
        return xr.DataArray(values, t2m.coords, t2m.dims, attrs=attrs)

    fields = {
        "t2m": t2m,
        "msl": derived(101300, 64, 200, units="Pa", level_type="sea_level"),
        "u10": derived(0, 0.5, 500, units="m s-1"),
        "v10": derived(0, 0.25, 900, units="m s-1"),
    }
    programs.client.write(NAME, xr.Dataset(fields))


def viewer(programs: Programs) -> list[Row]:
    write_layers(programs)
    rows = []
    with ExitStack() as stack:
        flags = ("--store", programs.workspace.store, "--flight", "127.0.0.1:0", "--http", "127.0.0.1:0")
        url = address_of(start(stack, programs.binary, "serve", *flags))
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for region, camera in CAMERAS.items():
            for pace, pause in PAUSES.items():
                page = browser.new_page(viewport={"width": 1280, "height": 720})
                page.goto(f"{url}/#dataset={NAME}&contours=msl&barbs=wind_speed10&map={camera}")
                page.get_by_text("in knots").wait_for()
                page.wait_for_load_state("networkidle")
                seconds = page.evaluate(PAGE, [FRAMES - 1, pause])
                page.close()
                median = statistics.median(seconds)
                found = f"{duration(median)}, at worst {duration(max(seconds))}"
                target = duration(TARGET_SECONDS)
                rows.append(
                    Row(f"viewer: {region}, {pace}", found, target=target, verdict=verdict(median < TARGET_SECONDS))
                )
    return rows
