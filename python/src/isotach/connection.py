"""The Flight calls under the client. They take JSON, raise our own exceptions, and move on when a gateway fails."""

import contextlib
import dataclasses
import functools
import json
import math
import os
import re
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyarrow import flight

from isotach.channel import DEFAULT_URL, Channel
from isotach.errors import ConflictError, InternalError, InvalidError, UnavailableError

__all__ = ["DEFAULT_PATIENCE", "DEFAULT_URL", "Batches", "Connection", "Settings"]

DEFAULT_PATIENCE = 10.0

_PAUSE_BETWEEN_ROUNDS = 0.2
# pyarrow raises a plain OSError for some statuses.
_FAILURES = (pa.ArrowException, OSError)
# Other actions are sent once: repeating them would fail, or undo another's work.
_REPEATABLE = {"parse", "explain", "begin", "commit", "abort", "seal", "expect", "describe"}

Batches = Generator[pa.RecordBatch, None, None]
Messages = Iterable[bytes | pa.RecordBatch]
Result = TypeVar("Result")
# A call holds on to its client for as long as it lasts.
_Stream = tuple[Channel, flight.FlightClient, flight.FlightStreamReader]


@dataclasses.dataclass(frozen=True)
class Settings:
    """All that another process needs to open the same connection."""

    url: str  # of one gateway, or of several with commas between them
    token: str | None = dataclasses.field(default=None, repr=False)
    tls_root_certs: bytes | None = dataclasses.field(default=None, repr=False)
    timeout: float | None = None
    patience: float = DEFAULT_PATIENCE


class Connection:
    """The gateways of one store. It stays with one until that fails. Threads may share it, and it pickles."""

    def __init__(self, settings: Settings) -> None:
        urls = settings.url.split(",")
        self._channels = [Channel(url, settings.tls_root_certs, alone=len(urls) == 1) for url in urls]
        self._current = self._channels[0]
        self._answered = False
        self.settings = settings
        self.url = ",".join(channel.url for channel in self._channels)
        headers = _authorization(settings.token)
        self._options = flight.FlightCallOptions(timeout=settings.timeout, headers=headers)
        # gRPC leaves buffers wherever they fall. Arrays are copied anyway, but Arrow's kernels need tables aligned.
        aligned = pa.ipc.IpcReadOptions(ensure_alignment=pa.ipc.Alignment.DataTypeSpecific, use_threads=False)
        self._table_options = flight.FlightCallOptions(timeout=settings.timeout, headers=headers, read_options=aligned)
        self._patient_options = flight.FlightCallOptions(headers=headers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.settings,)

    def close(self) -> None:
        """Lets go of the channels, which close when the calls on them have ended. A later call opens others."""
        for channel in self._channels:
            channel.close()

    def _persist(self, call: Callable[..., Result], *arguments: Any) -> Result:
        """Makes call(channel, *arguments), which is safe to repeat, on one gateway after another."""
        channel, failures, deadline = self._current, [], math.inf
        if channel.failed:  # asking a frozen one again would take another timeout
            channel = self._after(channel)
        while True:
            try:
                result = _attempt(channel, call, channel, *arguments)
            except UnavailableError as failure:
                failures.append(str(failure))
            else:
                self._current, self._answered, channel.failed = channel, True, False
                return result
            if len(failures) == len(self._channels):
                # Whoever has never had an answer more likely has the wrong address than a restart to sit out.
                patience = min(self.settings.patience, self.settings.timeout or math.inf) if self._answered else 0
                deadline = min(deadline, time.monotonic() + patience)
                if time.monotonic() >= deadline:
                    raise UnavailableError("\n".join(failures))
                failures.clear()
                time.sleep(_PAUSE_BETWEEN_ROUNDS)
            channel = self._after(channel)

    def _after(self, channel: Channel) -> Channel:
        return self._channels[(self._channels.index(channel) + 1) % len(self._channels)]

    def _living(self) -> Channel:
        """Finds a gateway for a call that must not be repeated."""

        def probe(channel: Channel) -> Channel:
            channel.open().list_actions(self._options)
            return channel

        return self._persist(probe)

    def alone(self) -> "Connection":
        """Returns a connection to one gateway that answers, for work that only that gateway knows of."""
        if len(self._channels) == 1:
            return self
        return Connection(dataclasses.replace(self.settings, url=self._living().url))

    def get(self, ticket: bytes, *, aligned: bool = True) -> tuple[pa.Schema, Batches]:
        """Starts a DoGet. Closing the batches early cancels it. A caller that copies bytes needs no alignment."""
        stream, schema = self._persist(self._start, ticket, aligned)
        return schema, self._batches(stream, ticket, schema)

    def _start(self, channel: Channel, ticket: bytes, aligned: bool = True) -> tuple[_Stream, pa.Schema]:
        client = channel.open()
        options = self._table_options if aligned else self._options
        reader = client.do_get(flight.Ticket(ticket), options)
        return (channel, client, reader), reader.schema

    def _batches(self, stream: _Stream, ticket: bytes, schema: pa.Schema) -> Batches:
        """After a break, it asks for the same snapshot, whose rows are the same everywhere, and skips those it had."""
        rows, resumed = 0, None
        while True:
            channel, _, reader = stream
            try:
                if resumed is not None:
                    rows += resumed.num_rows
                    yield resumed
                for chunk in reader:
                    batch = chunk.data
                    if count := batch.num_rows:  # an empty batch is a heartbeat, which lets Python see Ctrl-C
                        rows += count
                        yield batch
                return
            except _FAILURES as error:
                failure = channel.failure(error)
            except BaseException:
                reader.cancel()
                raise
            commits = (schema.metadata or {}).get(b"isotach:snapshot")
            if not isinstance(failure, UnavailableError) or commits is None:
                raise failure
            pinned = json.loads(ticket) | {"snapshot": [int(commit) for commit in commits.split(b",")]}
            stream, resumed = self._persist(self._resume, json.dumps(pinned).encode(), schema, rows)
            if resumed is None:
                return

    def _resume(self, channel: Channel, ticket: bytes, schema: pa.Schema, skip: int) -> tuple[_Stream, Any]:
        """Succeeds only with new rows or the end, so a request that kills every gateway is not sent for ever."""
        stream, found = self._start(channel, ticket)
        reader = stream[2]
        try:
            if found.equals(schema, check_metadata=True):
                for chunk in reader:
                    batch = chunk.data
                    if skip < batch.num_rows:  # a slice would keep the skipped values at the start of its buffers
                        return stream, batch.take(np.arange(skip, batch.num_rows)) if skip else batch
                    skip -= batch.num_rows
                if skip == 0:
                    return stream, None
            raise ConflictError(
                f"the gateway at {channel.url} has another result than the one that broke off: "
                "do all gateways serve one store?"
            )
        except BaseException:
            reader.cancel()
            raise

    def small_array(self, ticket: bytes) -> np.ndarray | None:
        """Returns a request's values, or None if they are many. For few, it is quicker than a DoGet."""
        answer = self._persist(self._values, ticket)
        if not answer:
            return None
        end = answer.index(b"\n")
        shape = [*map(int, answer[:end].split(b","))] if end else []
        return np.ndarray(shape, np.float32, answer, end + 1).copy()

    def _values(self, channel: Channel, ticket: bytes) -> bytes:
        client, answer = channel.open(), b""
        for result in client.do_action(flight.Action("values", ticket), self._options):
            answer += result.body.to_pybytes()  # the others are heartbeats
        return answer

    def table(self, ticket: bytes) -> pa.Table:
        schema, batches = self.get(ticket)
        return pa.Table.from_batches(batches, schema)

    def listing(self, ticket: bytes) -> pa.Table:
        """Reads a table of the catalogue. It has no snapshot, so after a break it starts again."""

        def read(channel: Channel) -> pa.Table:
            stream, schema = self._start(channel, ticket)
            return pa.Table.from_batches(self._batches(stream, ticket, schema), schema)

        return self._persist(read)

    def schema(self, ticket: bytes) -> pa.Schema:
        descriptor = flight.FlightDescriptor.for_command(ticket)
        return self._persist(lambda channel: channel.open().get_schema(descriptor, self._options).schema)

    def endpoints(self, ticket: bytes) -> list[bytes]:
        """Returns the tickets of a result's consecutive parts, all on one snapshot."""
        descriptor = flight.FlightDescriptor.for_command(ticket)
        info = self._persist(lambda channel: channel.open().get_flight_info(descriptor, self._options))
        return [endpoint.ticket.ticket for endpoint in info.endpoints]

    def act(self, action: str, body: bytes) -> Any:
        """Runs an action, and returns its one result."""

        def run(channel: Channel) -> Any:
            (result,) = (result for result in _results(channel, action, body, self._options) if result is not None)
            return result

        return self._persist(run) if action in _REPEATABLE else run(self._living())

    def follow(self, action: str, body: bytes) -> tuple[Any, Generator[Any, None, None]]:
        """Starts an action that ends only with its gateway. Returns its first result, and the others or heartbeats."""

        def start(channel: Channel) -> tuple[Any, Generator[Any, None, None]]:
            results = _results(channel, action, body, self._patient_options)
            return next(result for result in results if result is not None), results

        return self._persist(start)

    def put(self, command: bytes, schema: pa.Schema, messages: Messages | Callable[[], Messages]) -> Any:
        """Sends metadata and batches, and returns the server's answer. An error of `messages` passes unchanged.

        Given a function that makes the messages, it sends them again after a break.
        """
        if not callable(messages):
            return self._put(self._living(), command, schema, messages)

        def send(channel: Channel) -> tuple[Any, Exception | None]:
            try:
                return self._put(channel, command, schema, _marked(messages())), None
            except _SourceError as marked:
                return None, marked.args[0]

        answer, error = self._persist(send)
        if error:
            raise error
        return answer

    def _put(self, channel: Channel, command: bytes, schema: pa.Schema, messages: Messages) -> Any:
        descriptor = flight.FlightDescriptor.for_command(command)
        client = channel.open()
        writer, answers = _attempt(channel, client.do_put, descriptor, schema, self._options)
        try:
            for message in messages:
                _attempt(channel, writer.write_metadata if isinstance(message, bytes) else writer.write_batch, message)
        except BaseException:
            with contextlib.suppress(*_FAILURES):
                writer.close()  # the server refuses a stream that lacks its last message
            raise
        _attempt(channel, writer.done_writing)
        answer = _attempt(channel, answers.read)
        _attempt(channel, writer.close)
        if answer is None and "piece" in json.loads(command):
            return None  # the stream's status is all that a piece gets
        if answer is None:
            raise InternalError(f"the gateway at {channel.url} did not confirm the write")
        return json.loads(answer.to_pybytes())


def _authorization(token: str | None) -> list[tuple[bytes, bytes]]:
    token = (os.environ.get("ISOTACH_TOKEN", "") if token is None else token).strip()
    if not re.fullmatch("[!-~]*", token):
        raise InvalidError("token: it holds a space, or a character that is not ASCII", "token")
    return [(b"authorization", f"Bearer {token}".encode())] if token else []


class _SourceError(Exception):
    """Carries an error of the data being written, which must not pass for one of the gateway."""


def _marked(messages: Messages) -> Messages:
    try:
        yield from messages
    except Exception as error:
        raise _SourceError(error) from None


def _attempt(channel: Channel, call: Callable[..., Result], *arguments: Any) -> Result:
    try:
        return call(*arguments)
    except UnavailableError:  # an OSError too, and translated already
        raise
    except _FAILURES as error:
        raise channel.failure(error) from None


def _results(
    channel: Channel, action: str, body: bytes, options: flight.FlightCallOptions
) -> Generator[Any, None, None]:
    """Yields None for a heartbeat."""
    try:
        client = channel.open()
        for result in client.do_action(flight.Action(action, body), options):
            yield json.loads(result.body.to_pybytes() or b"null")
    except _FAILURES as error:
        raise channel.failure(error) from None


@functools.lru_cache(maxsize=32)
def _shared(settings: Settings) -> Connection:
    """Gives all the tasks that a worker unpickles one channel to each gateway."""
    return Connection(settings)
