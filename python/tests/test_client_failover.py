"""Several gateways on one store, killed while they work."""

import contextlib
import json
import subprocess
import threading
import time

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import flight
from samples import forecast

import isotach
from isotach.arrays import gather
from isotach.connection import Connection, Settings

# Some 50 MB, far more than the buffers between gateway and client hold.
WIDE = {f"c{i}": f"t + {i}" for i in range(50)}


def kill(gateway):
    gateway.process.kill()
    gateway.process.wait()


@pytest.fixture
def gateways(serve, tmp_path):
    with contextlib.ExitStack() as stack:
        running = [stack.enter_context(serve(tmp_path / "store")) for _ in range(3)]
        isotach.connect(running[2].url).write("d", forecast().t)
        yield running


def test_a_stream_outlives_two_gateways_and_a_commit(gateways):
    client, survivor = isotach.connect([g.url for g in gateways], patience=0), isotach.connect(gateways[2].url)
    want = survivor.read("d", WIDE, run="all").to_arrow()
    got, living = [], gateways[:2]
    for batch in client.read("d", WIDE, run="all").batches():
        got.append(batch)
        if len(got) in (2, 12):
            survivor.write("d", forecast(seed=len(got)).t, replace=True)
            kill(living.pop(0))
    assert not living
    assert pa.Table.from_batches(got).equals(want)
    assert client._connection._current.url == gateways[2].url, "the stream did break twice"


def test_every_call_moves_on(gateways):
    kill(gateways[0])
    for call in (
        lambda client: client.datasets(),
        lambda client: client.read("d", "t").schema,
        lambda client: client.read("d", "t").explain(),
        lambda client: client.read("d", "t", member=0).save("saved"),
        lambda client: client.subscribe("d").close(),
        lambda client: client.seal("d"),
        lambda client: client.write("written", forecast().t2m),
        lambda client: client.remove("saved"),
    ):
        call(isotach.connect(f"{gateways[0].url}, {gateways[1].url}", patience=0))
    assert isotach.connect(gateways[2].url).datasets()["name"].to_pylist() == ["d", "written"]

    kill(gateways[1])
    start = time.monotonic()
    with pytest.raises(isotach.UnavailableError) as raised:
        isotach.connect([gateways[0].url, gateways[1].url], patience=600).datasets()
    assert time.monotonic() - start < 300, "a client that never had an answer does not wait"
    assert all(gateway.url in str(raised.value) for gateway in gateways[:2])


def test_a_write_starts_again(gateways, monkeypatch):
    from isotach.upload import Upload

    messages, data = Upload.messages, forecast(seed=1).t2m

    def interrupted(upload):
        for count, message in enumerate(messages(upload)):
            if count == 2:
                kill(gateways[0])
            yield message

    monkeypatch.setattr(Upload, "messages", interrupted)
    client = isotach.connect([g.url for g in gateways], patience=0)
    assert client.write("again", data)["added"] == 30
    assert gateways[0].process.returncode is not None
    np.testing.assert_array_equal(client.read("again", "t2m", run="all").to_numpy(), data.values)


def test_a_stream_sits_out_a_restart(serve, tmp_path):
    with serve(tmp_path) as first, contextlib.ExitStack() as stack:
        client = isotach.connect(first.url, patience=120)
        client.write("d", forecast().t)
        selection = client.read("d", WIDE, run="all")
        want, batches = selection.to_arrow(), selection.batches()
        got = [next(batches)]
        kill(first)
        restart = threading.Timer(0.5, stack.enter_context, [serve(tmp_path, "--flight", first.url[len("grpc://") :])])
        restart.start()
        got += batches
        restart.join()
        assert pa.Table.from_batches(got).equals(want)


def test_a_subscription_misses_and_repeats_nothing(gateways):
    client, survivor = isotach.connect([g.url for g in gateways], patience=0), isotach.connect(gateways[2].url)
    with client.subscribe("d") as events, survivor.subscribe("d") as unbroken:
        kill(gateways[0])
        survivor.write("d", forecast(seed=1).t, replace=True)
        got = [next(events)]
        kill(gateways[1])
        survivor.remove("d", "2027-01-01")
        got += [next(events), next(events)]
        assert got == [next(unbroken) for _ in got]
        assert [event.kind for event in got] == ["grew", "grew", "removed"]


def test_the_go_client_outlives_a_gateway(gateways, binary):
    want = isotach.connect(gateways[2].url).read("d", WIDE, run="all").to_arrow()
    variables = ",".join(f"{name}={expression}" for name, expression in WIDE.items())
    command = [binary, "read", "--server", ",".join(g.url for g in gateways), "--dataset", "d", "--run", "all"]
    with subprocess.Popen([*command, "--variables", variables, "--format", "arrow"], stdout=subprocess.PIPE) as process:
        got = []
        for batch in pa.ipc.open_stream(process.stdout):
            got.append(batch)
            if len(got) in (2, 24):
                isotach.connect(gateways[2].url).write("d", forecast(seed=len(got)).t, replace=True)
                kill(gateways[len(got) > 2])
    assert process.returncode == 0
    assert gateways[1].process.returncode is not None
    assert pa.Table.from_batches(got).equals(want)


class Scripted(flight.FlightServerBase):
    """Sends the numbers up to `count` in batches of a size of its own, and may then break off."""

    def __init__(self, size, count, breaks, shape=b"10"):
        super().__init__("grpc://127.0.0.1:0")
        self.url, self.size, self.count, self.breaks = f"127.0.0.1:{self.port}", size, count, breaks
        self.schema = pa.schema([("v", pa.float32())], {b"isotach:shape": shape, b"isotach:snapshot": b"3,4"})

    def do_get(self, _context, ticket):
        self.ticket = ticket.ticket
        return flight.GeneratorStream(self.schema, self.batches())

    def batches(self):
        yield from pa.table([np.arange(self.count, dtype="f4")], self.schema).to_batches(self.size)
        if self.breaks:
            raise flight.FlightUnavailableError("gone")

    def do_action(self, _context, action):
        """Follows commits of three events each, for `count` events."""
        after = json.loads(action.body.to_pybytes())["after"] or 1
        for event in range(3 * after, 3 * after + self.count):
            if event % 3 == 0:
                yield json.dumps({"commit": event // 3, "kind": "reached"}).encode()
            yield json.dumps({"commit": event // 3 + 1, "kind": "grew", "run": 0, "fields": event}).encode()
        raise flight.FlightUnavailableError("gone")


def test_a_subscription_may_break_within_a_commit():
    with Scripted(0, 5, breaks=True) as server, isotach.connect(server.url).subscribe("d") as events:
        assert [next(events).fields for _ in range(20)] == list(range(3, 23))


@pytest.mark.parametrize("had", [0, 3, 4, 10])
def test_gateways_may_cut_their_batches_differently(had):
    with Scripted(3, had, breaks=True) as first, Scripted(4, 10, breaks=False) as second:
        _, values = gather(Connection(Settings(f"{first.url},{second.url}", patience=0)), b'{"dataset": "d"}')
        assert values.tolist() == list(range(10))
        assert had == 0 or second.ticket == b'{"dataset": "d", "snapshot": [3, 4]}'


@pytest.mark.parametrize(("count", "shape"), [(2, b"10"), (10, b"2,5")])
def test_another_result_is_not_spliced_in(count, shape):
    with (
        Scripted(3, 3, breaks=True) as first,
        Scripted(4, count, breaks=False, shape=shape) as second,
        pytest.raises(isotach.ConflictError, match="one store"),
    ):
        Connection(Settings(f"{first.url},{second.url}", patience=0)).table(b"{}")
