"""One Chromium and one gateway for the tests of the viewer. Each runs at the size of a desktop and of a phone."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import isotach
from viewer.page import Viewer
from viewer.weather import write_all

expect.set_options(timeout=30_000)

SIZES = {
    "desktop": {"viewport": {"width": 1100, "height": 640}},
    "phone": {"viewport": {"width": 390, "height": 760}, "has_touch": True},
}


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("The viewer's tests need Chromium on PATH. On Debian: sudo apt-get install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture(params=SIZES)
def viewer(browser, request):
    """A page that must end with no script error, no breach of its policy, and no request to anywhere else."""
    context = browser.new_context(**SIZES[request.param], timezone_id="Asia/Shanghai", ignore_https_errors=True)
    viewer = Viewer(context.new_page(), is_phone=request.param == "phone")
    yield viewer
    context.close()
    assert viewer.errors == []
    assert [url for url in viewer.requests if not url.removeprefix("blob:").startswith(tuple(viewer.origins))] == []


@pytest.fixture(scope="package")
def demo(cli, serve, tmp_path_factory):
    """The demo, and the datasets of weather.py. No test writes to it."""
    store = tmp_path_factory.mktemp("demo")
    cli("demo", "--store", store)
    with serve(store) as gateway:
        write_all(isotach.connect(gateway.url))
        yield gateway


@pytest.fixture
def own(serve, tmp_path):
    """A gateway with an empty store."""
    with serve(tmp_path / "store") as gateway:
        yield gateway
