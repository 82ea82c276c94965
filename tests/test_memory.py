"""Requests of legal but extreme sizes get answers or refusals, and the gateway keeps to its memory."""

import contextlib
import http.client
import json
import random
import re
import resource
import sys
import threading
import time
import urllib.parse
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr
from guarded import eventually, get
from pyarrow import flight

import isotach

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the peak of memory is read from /proc")

MIB = 1 << 20
READ = "/v1/datasets/ens/read"
POINT = f"{READ}?variables=t2m&points=0,0&member=0&lead=0&shape=values"
# A client leaves once it has this much, so that the size of an answer does not decide how long the test takes.
ENOUGH = 2 * MIB
MOST_LONG_EXPRESSIONS = 4000
# In seconds. Clients whose requests could compute for hours are impatient, which also shows that the work then stops.
PATIENT, IMPATIENT = 300, 2


def weather(members, leads):
    coords = {
        "member": np.arange(members),
        "lead": np.arange(leads).astype("timedelta64[h]").astype("timedelta64[ns]"),
        "lat": np.arange(90.0, -91, -1),
        "lon": np.arange(360.0),
    }
    values = np.random.default_rng(0).normal(280, 10, (members, leads, 181, 360)).round(1).astype(np.float32)
    data = xr.DataArray(values, coords, list(coords), "t2m", {"units": "K"})
    return data.assign_coords(run=np.datetime64("2027-01-01", "ns"))


@pytest.fixture(scope="module")
def store(serve, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with serve(folder) as gateway, isotach.connect(gateway.url) as client:
        client.write("ens", weather(10, 8))
    return folder


@contextlib.contextmanager
def capped(serve, store, mib, *flags):
    """Serves the store, and checks afterwards that all memory came back and that its peak stayed under the cap."""
    with serve(store, "--slow-query", "0", *flags, env={"GOMAXPROCS": 4}) as gateway:
        # This counts address space that is never touched, so it only keeps a failure from taking the machine.
        resource.prlimit(gateway.process.pid, resource.RLIMIT_DATA, (3 * mib * MIB,) * 2)
        yield gateway
        eventually(lambda: gauge(gateway, "query_memory_used_bytes") == 0 and gauge(gateway, "calls_active") == 1)
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{gateway.process.pid}/status").read_text())
        assert int(peak[1]) >> 10 < mib
        assert "level=ERROR" not in gateway.log.read_text()


def gauge(gateway, name):
    return float(re.search(rf"^isotach_{name} (\S+)", get(f"{gateway.http}/metrics").text, re.MULTILINE)[1])


def connect(url, patience=PATIENT):
    return contextlib.closing(http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=patience))


def over_http(url, path, body=None, patience=PATIENT):
    """Returns "ok", "left", or the kind of the refusal."""
    with connect(url, patience) as connection:
        try:
            connection.request("GET" if body is None else "POST", path, body)
            answer = connection.getresponse()
            start = answer.read(ENOUGH)
        except TimeoutError:
            return "left" if patience == IMPATIENT else "no answer"
    if answer.status < 300:
        return "ok"
    failure = json.loads(start)
    assert answer.status in (413, 503), failure
    return failure.get("kind") or failure["code"]


def over_flight(url, call, body, patience=PATIENT):
    """Likewise, for the calls get, info and action."""
    options = flight.FlightCallOptions(timeout=patience)
    with flight.connect(url, generic_options=[("grpc.use_local_subchannel_pool", 1)]) as client:
        try:
            if call == "get":
                with contextlib.closing(client.do_get(flight.Ticket(body), options).to_reader()) as reader:
                    next(batch for batch in reader if batch.num_rows)
            elif call == "info":
                client.get_flight_info(flight.FlightDescriptor.for_command(body), options)
            else:
                list(client.do_action(("maps", body), options))
        except (pa.ArrowException, OSError) as error:
            if patience == IMPATIENT and re.search("deadline|timeout|cancel", str(error), re.IGNORECASE):
                return "left"
            return re.search(r"\[isotach:(too_large|unavailable)|$", str(error))[1] or str(error)
    return "ok"


def points(count):
    """Up to a thousand different ones, over and over."""
    some = np.random.default_rng(count).uniform(-80, 80, (min(count, 1000), 2)).round(4)
    return "[" + ",".join([json.dumps(some.tolist(), separators=(",", ":"))[1:-1]] * max(1, count // 1000)) + "]"


def quantiles(count):
    return json.dumps([f"q{(i + 1) / 10}%" for i in range(count)])


def request(**keys):
    """Joins values that are JSON already, as encoding a million points would take longer than answering them."""
    keys = {"dataset": '"ens"', "variables": '"t2m"'} | keys
    return ("{" + ",".join(f'"{key}":{value}' for key, value in keys.items()) + "}").encode()


def size(rng, most):
    """Half of all sizes are within a factor of ten of the limit."""
    return round(most ** rng.random() if rng.random() < 0.5 else most / 10 ** rng.random())


def random_request(rng):
    """Returns a request, and the patience of its client."""
    keys, patience = {"shape": rng.choice(['"table"', '"array"', '"values"'])}, PATIENT
    match rng.choice(["points", "points", "groups", "areas", "map", "grid"]):
        case "points":
            keys["points"] = points(size(rng, 1_000_000))
        case "groups":
            keys |= {"points": points(size(rng, 1_000_000)), "reduce": '"max"'}
        case "areas":
            side = rng.choice([0.5, 20, 85])
            keys["areas"] = json.dumps([f"POLYGON((0 0,{side} 0,{side} {side},0 0))"] * size(rng, 200_000))
        case "grid":
            keys["grid"] = str(rng.choice([0.025, 0.1, 0.5]))
    match rng.choice(["plain", "quantiles", "columns", "long expressions", "spans"]):
        case "quantiles":
            keys["ensemble"] = quantiles(size(rng, 999))
        case "columns":
            keys["variables"] = json.dumps({f"x{i}": f"t2m + {i}" for i in range(size(rng, 4096))})
            patience = IMPATIENT
        case "long expressions":
            count = size(rng, MOST_LONG_EXPRESSIONS)
            keys["variables"] = json.dumps({f"x{i}": "t2m" + "+t2m" * 4000 for i in range(count)})
            patience = IMPATIENT
        case "spans":
            keys |= {"over": '"4h:mean"', "rolling": "true", "ensemble": '["mean", "std"]'}
    return request(**keys), patience


def upload(url, name, rng):
    cells = size(rng, 4_000_000)
    rows = max(2, round(cells**0.5))
    coords = {"lat": np.linspace(80, -80, rows), "lon": np.linspace(0, 300, rows)}
    data = xr.DataArray(np.zeros((rows, rows), np.float32), coords, list(coords), "t2m")
    with isotach.connect(url) as client:
        client.write(name, data.assign_coords(run=np.datetime64("2027-01-01", "ns")))
    return "ok"


def statement(url, text):
    with isotach.connect(url) as client:
        try:
            client.sql(text)
        except isotach.TooLargeError:
            return "too_large"
    return "ok"


def latest_micaps_file(address):
    answer = get(f"http://{address}/DataService?requestType=getLatestData&directory=ens/TMP_2M")
    return "ok" if len(answer.content) > MIB else answer.text


FRONTS = ["post", "chunks", "get", "info", "action", "edr", "tile", "gds", "sql", "write"]


def ask(gateway, seed):
    rng, front = random.Random(seed), FRONTS[seed % len(FRONTS)]
    match front:
        case "post":
            return over_http(gateway.http, f"{READ}?format={rng.choice(['json', 'arrow'])}", *random_request(rng))
        case "chunks":
            body, patience = random_request(rng)
            return over_http(gateway.http, f"{READ}?format=arrow", iter([body]), patience)
        case "get" | "info" | "action":
            return over_flight(gateway.url, front, *random_request(rng))
        case "edr":
            return over_http(gateway.http, f"/edr/collections/ens.surface/cube?bbox=0,-90,{size(rng, 359)},90")
        case "tile":
            query = f"variables=t2m&lead=7&ensemble=q{size(rng, 99)}%25"
            return over_http(gateway.http, f"/v1/datasets/ens/tiles/0/0/0.png?{query}")
        case "gds":
            return latest_micaps_file(gateway.gds)
        case "sql":
            return statement(gateway.url, f"SELECT median(t2m) FROM ens.surface WHERE lon < {size(rng, 100)}")
    return upload(gateway.url, f"upload{seed}", rng)


def test_random_extremes_through_every_front_at_once(serve, store):
    flags = "--query-memory", "128MiB", "--cache-memory", "32MiB", "--sql-memory", "64MiB", "--gds", "127.0.0.1:0"
    with capped(serve, store, 480, *flags) as gateway, ThreadPoolExecutor(12) as clients:
        want = get(gateway.http + POINT).json()
        outcomes = [clients.submit(ask, gateway, seed) for seed in range(60)]
        while not all(outcome.done() for outcome in outcomes):
            assert get(gateway.http + POINT).json() == want
            assert gauge(gateway, "query_memory_used_bytes") <= 128 * MIB
            time.sleep(0.1)
        counts = Counter(outcome.result() for outcome in outcomes)
        assert counts.keys() <= {"ok", "left", "too_large", "unavailable"}
        assert counts["ok"] > 30
        assert counts["too_large"] > 0


def test_a_million_points_are_answered_but_not_with_999_quantiles(serve, store):
    with capped(serve, store, 800) as gateway:
        keys = {"points": points(1_000_000), "lead": "0", "shape": '"array"'}
        assert over_http(gateway.http, f"{READ}?format=arrow", request(**keys, ensemble=quantiles(2))) == "ok"
        too_much = request(**keys, ensemble=quantiles(999))
        assert over_http(gateway.http, f"{READ}?format=arrow", too_much) == "too_large"
        assert over_flight(gateway.url, "get", too_much) == "too_large"


@pytest.mark.parametrize("front", ["http", "flight"])
def test_24_requests_of_a_million_points_take_turns_and_end_with_their_clients(serve, store, front):
    body = request(points=points(1_000_000), shape='"values"')
    with capped(serve, store, 800) as gateway, ThreadPoolExecutor(24) as clients:
        leave = threading.Event()

        def post():
            with connect(gateway.http) as connection:
                connection.connect()
                connection.sock.settimeout(0.1)
                header = f"POST {READ}?format=arrow HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
                for rest in memoryview(header.encode()), memoryview(body):
                    while rest and not leave.is_set():
                        with contextlib.suppress(TimeoutError):
                            rest = rest[connection.sock.send(rest) :]
                leave.wait()

        def do_get():
            with flight.connect(gateway.url) as client, contextlib.suppress(flight.FlightTimedOutError):
                client.do_get(flight.Ticket(body), flight.FlightCallOptions(timeout=4)).read_all()

        sent = [clients.submit(post if front == "http" else do_get) for _ in range(24)]
        try:
            eventually(lambda: gauge(gateway, "queries_waiting") > 10)
            assert get(gateway.http + POINT).ok
            assert get(f"{gateway.http}{READ}?variables=t2m&member=0&format=arrow").ok, "nor does a map wait for them"
        finally:
            leave.set()
        for outcome in sent:
            outcome.result()
