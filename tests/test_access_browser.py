"""What a page of another site can do to a gateway in a real Chromium, and what a forecaster with a token can."""

import functools
import http.server
import threading

import pytest
from browser import Viewer, browser_fixture  # noqa: F401
from guarded import DATA, eventually, guarded_fixture  # noqa: F401
from playwright.sync_api import expect

import isotach

pytestmark = pytest.mark.slow

READ = "/v1/datasets/shown/read?variables=t2m&points=0,0"
TILE = "/v1/datasets/shown/tiles/0/0/0.png?variables=t2m&lead=0"
FETCH = "([url, options]) => fetch(url, options).then(answer => answer.status, () => 'failed')"
IMAGE = "url => Object.assign(new Image(), { src: url }).decode().then(() => 'shown', () => 'failed')"
EVENTS = """url => new Promise(done =>
    Object.assign(new EventSource(url), { onopen: () => done('open'), onerror: () => done('failed') }))"""


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    """That of a site with one empty page."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("site"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site.server_port
        site.shutdown()


@pytest.fixture(scope="module")
def local(serve, port, tmp_path_factory):
    flags = ["--allow-origin", f"http://friend.localhost:{port}", "--slow-query", "1ns"]
    with serve(tmp_path_factory.mktemp("store"), *flags) as gateway:
        isotach.connect(gateway.url).write("shown", DATA)
        yield gateway


@pytest.fixture
def page(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        yield context.new_page()


@pytest.mark.parametrize("host", ["stranger.localhost", "127.0.0.1"])
def test_a_page_elsewhere_gets_nothing(page, port, local, host):
    page.goto(f"http://{host}:{port}/")
    before = len(local.log.read_text())
    assert page.evaluate(FETCH, [local.http + READ, {}]) == "failed"
    assert page.evaluate(IMAGE, local.http + TILE) == "failed"
    assert page.evaluate(EVENTS, local.http + "/v1/datasets/shown/events") == "failed"
    # A simple POST is sent without asking, and the page cannot tell what became of it.
    post = {"method": "POST", "mode": "no-cors", "body": '{"variables": "t2m"}'}
    page.evaluate(FETCH, [local.http + "/v1/datasets/shown/read", post])
    eventually(lambda: local.log.read_text()[before:].count("msg=refused") == 4)

    action = local.url.replace("grpc:", "http:") + "/arrow.flight.protocol.FlightService/DoAction"
    remove = '\0\0\0\0\x1d\n\x06remove\x12\x13{"dataset":"shown"}'
    for options in ({"mode": "no-cors"}, {"headers": {"Content-Type": "application/grpc"}}):
        assert page.evaluate(FETCH, [action, {"method": "POST", "body": remove, **options}]) == "failed"
    assert isotach.connect(local.url).datasets().num_rows == 1


def test_a_name_that_is_pointed_at_the_gateway_gets_nothing(page, local):
    # Chromium itself resolves every name under .localhost to loopback, as a rebinding name server would.
    page.goto(local.http.replace("127.0.0.1", "stranger.localhost"))
    expect(page.locator("#notice")).to_contain_text("listens on loopback")
    assert page.evaluate(FETCH, [READ, {"headers": {"X-Forwarded-Host": "localhost"}}]) == 403


def test_an_allowed_origin_reads(page, port, local):
    page.goto(f"http://friend.localhost:{port}/")
    assert page.evaluate(FETCH, [local.http + READ, {"headers": {"Authorization": "Bearer any"}}]) == 200
    assert page.evaluate(IMAGE, local.http + TILE) == "shown"
    assert page.evaluate(EVENTS, local.http + "/v1/datasets/shown/events") == "open"


def test_the_viewer_takes_a_token_and_lends_it_to_no_other_page(browser, port, guarded):
    answer_to_prompt = {"username": "me", "password": guarded.tokens["reader"]}
    with browser.new_context(ignore_https_errors=True, http_credentials=answer_to_prompt) as context:
        viewer = Viewer(context.new_page())
        viewer.open(guarded)
        expect(viewer["origin"]).to_contain_text("shown")
        viewer.settle()
        assert "hidden" not in viewer["dataset"].inner_text()
        assert viewer.errors == []

        viewer.page.goto(f"http://stranger.localhost:{port}/")
        assert viewer.page.evaluate(IMAGE, guarded.http + TILE) == "failed"
        assert viewer.page.evaluate(FETCH, [guarded.http + READ, {"credentials": "include"}]) == "failed"


def test_signing_in_adds_to_what_is_public(browser, serve, guarded):
    flags = ["--tokens", guarded.folder / "tokens.yaml", "--public-read", "shown"]
    answer_to_prompt = {"username": "me", "password": guarded.tokens["admin"]}
    with (
        serve(guarded.folder / "store", *flags) as gateway,
        browser.new_context(http_credentials=answer_to_prompt) as context,
    ):
        viewer = Viewer(context.new_page())
        viewer.open(gateway)
        expect(viewer["dataset"].locator("option")).to_have_text(["shown"])
        viewer.page.get_by_role("link", name="Sign in").click()
        expect(viewer["dataset"].locator("option")).to_have_text(["hidden", "shown"])
        viewer.settle()
        expect(viewer["login"]).to_be_hidden()
