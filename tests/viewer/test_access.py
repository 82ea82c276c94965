"""What a page of another site can do to a gateway in a real Chromium, and what a forecaster with a token can."""

import functools
import http.server
import threading
import types
import urllib.error
import urllib.request

import pytest
from guarded import DATA, VALUES, eventually, guarded_fixture  # noqa: F401
from playwright.sync_api import expect

import isotach
from viewer.page import Viewer

pytestmark = pytest.mark.slow

READ = "/v1/datasets/shown/read?variables=t2m&points=0,0"
TILE = "/v1/datasets/shown/tiles/0/0/0.png?variables=t2m&lead=0"
FETCH = "([url, options]) => fetch(url, options).then(answer => answer.status, () => 'failed')"
OPAQUE = 0  # the status of an answer that the page may not look at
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
        assert page.evaluate(FETCH, [action, {"method": "POST", "body": remove, **options}]) in ("failed", OPAQUE)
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


def sign_in(viewer, token):
    viewer["token"].fill(token)
    with viewer.page.expect_event("load"):
        viewer["token"].press("Enter")
    viewer.settle()


def test_signing_in_keeps_the_view_and_lends_the_token_to_no_other_page(viewer, port, guarded):
    viewer.open(guarded, dataset="shown", time="2027-01-01T06:00:00Z", point="10,20")
    expect(viewer["empty"]).to_be_hidden()
    viewer.enter("token", "guess")
    expect(viewer["sign-in-problem"]).to_have_text("The gateway does not know this token.")
    sign_in(viewer, guarded.tokens["reader"])
    expect(viewer["origin"]).to_contain_text("+6h from shown")
    expect(viewer["dataset"].locator("option")).to_have_text(["shown"])
    viewer["plume-code"].click()
    expect(viewer["python"]).to_contain_text(f'isotach.connect("{guarded.url}")')

    viewer.origins.append(f"http://stranger.localhost:{port}/")
    viewer.page.goto(viewer.origins[-1])
    assert viewer.page.evaluate(IMAGE, guarded.http + TILE) == "failed"
    assert viewer.page.evaluate(FETCH, [guarded.http + READ, {"credentials": "include"}]) == "failed"


def test_a_browser_may_also_give_the_token_as_a_password(browser, guarded):
    answer_to_prompt = {"username": "me", "password": guarded.tokens["reader"]}
    with browser.new_context(ignore_https_errors=True, http_credentials=answer_to_prompt) as context:
        viewer = Viewer(context.new_page())
        viewer.page.goto(f"{guarded.http}/login")
        expect(viewer["origin"]).to_contain_text("shown")


@pytest.fixture(scope="module")
def proxied(serve, guarded):
    """A gateway on which one dataset is public, under a path of a reverse proxy."""

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            request = urllib.request.Request(gateway.http + self.path.removeprefix("/weather"), headers=headers)
            try:
                answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
            except urllib.error.HTTPError as refusal:
                answer = refusal
            with answer:
                self.send_response(answer.status)
                for name, value in answer.headers.items():
                    if name != "Transfer-Encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.read())

        def log_message(self, *_):
            pass

    flags = ["--tokens", guarded.folder / "tokens.yaml", "--public-read", "shown"]
    with (
        serve(guarded.folder / "store", *flags) as gateway,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield types.SimpleNamespace(url=gateway.url, http=f"http://127.0.0.1:{proxy.server_port}/weather")
        proxy.shutdown()


def test_behind_a_proxy_signing_in_adds_to_what_is_public_and_the_code_runs(viewer, guarded, proxied, monkeypatch):
    viewer.open(proxied, dataset="hidden", units="K", point="10,20")
    expect(viewer["notes"]).to_contain_text("Without signing in, the gateway has no dataset hidden")
    viewer.use("login", "click")
    sign_in(viewer, guarded.tokens["admin"])
    expect(viewer["origin"]).to_contain_text("from hidden")

    monkeypatch.setenv("ISOTACH_TOKEN", guarded.tokens["admin"])
    viewer["plume-code"].click()
    expect(viewer["python"]).to_contain_text(proxied.http)
    viewer.assert_all_forms_give(proxied, "t2m", VALUES[:, 8, 2])

    if viewer.is_phone:
        viewer["more"].click()
    viewer["logout"].click()
    expect(viewer["dataset"].locator("option")).to_have_text(["shown"])
