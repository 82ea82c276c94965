"""The Flight calls under the client. They take JSON, and raise our own exceptions."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pyarrow as pa
from pyarrow import flight

from isotach.errors import InternalError, InvalidError, IsotachError, UnavailableError, UnsupportedError, translate

DEFAULT_URL = "grpc://127.0.0.1:8815"

_URL = re.compile(r"(?:(grpc|grpc\+tcp|grpc\+tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?/?")
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|\[::1\]")
# pyarrow raises a plain OSError for some statuses.
_FAILURES = (pa.ArrowException, OSError)

_CHANNEL_OPTIONS = [
    ("grpc.enable_retries", 0),  # the machinery costs every call, and no retry policy is set
    ("grpc.keepalive_time_ms", 60_000),  # so that a call to a vanished server ends
]

Batches = Generator[pa.RecordBatch, None, None]


@dataclass(frozen=True)
class Settings:
    """All that another process needs to open the same connection."""

    url: str
    token: str | None = field(default=None, repr=False)
    tls_root_certs: bytes | None = field(default=None, repr=False)
    timeout: float | None = None


class Connection:
    """A channel that opens at the first call. Threads may share it, and it pickles."""

    _owner: ClassVar[int | None] = None  # the process in which gRPC has started

    def __init__(self, settings: Settings) -> None:
        parts = _URL.fullmatch(settings.url.strip())
        if not parts or int(parts[3] or 0) > 0xFFFF:
            raise InvalidError(f"{settings.url!r} is not the address of a gateway: write it like {DEFAULT_URL}")
        self.settings = settings
        self.url = f"{parts[1] or 'grpc'}://{parts[2]}:{parts[3] or 8815}"
        self._channel: flight.FlightClient | None = None
        # gRPC would send even a loopback call to the proxy that the environment names.
        self._channel_options = [*_CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(parts[2])))]
        headers = [(b"authorization", f"Bearer {settings.token}".encode())] if settings.token else []
        self._options = flight.FlightCallOptions(timeout=settings.timeout, headers=headers)
        self._patient_options = flight.FlightCallOptions(headers=headers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.settings,)

    def close(self) -> None:
        """Lets go of the channel, which closes when the calls on it have ended. A later call opens another."""
        self._channel = None

    def _open(self) -> flight.FlightClient:
        if Connection._owner not in (None, os.getpid()):  # gRPC would hang, for want of its threads
            raise UnsupportedError(
                "this process was forked from one that had already connected, and gRPC does not survive that: "
                "use threads, or multiprocessing.get_context('spawn')"
            )
        channel = self._channel
        if channel is None:
            Connection._owner = os.getpid()
            channel = self._channel = flight.FlightClient(
                self.url, tls_root_certs=self.settings.tls_root_certs, generic_options=self._channel_options
            )
        return channel

    def _failure(self, error: Exception) -> IsotachError:
        failure = translate(error, self.url)
        if isinstance(failure, UnavailableError):
            self.close()  # a failed channel backs off, and would go on failing after the server is back
        return failure

    def get(self, ticket: bytes) -> tuple[pa.Schema, Batches]:
        """Starts a DoGet. Closing the batches early cancels it."""
        try:
            channel = self._open()
            reader = channel.do_get(flight.Ticket(ticket), self._options)
            return reader.schema, self._batches(reader, channel)
        except _FAILURES as error:
            raise self._failure(error) from None

    def _batches(self, reader: flight.FlightStreamReader, _channel: flight.FlightClient) -> Batches:
        """Holds on to the channel for as long as the call lasts."""
        try:
            for chunk in reader:
                batch = chunk.data
                if batch.num_rows:  # an empty batch is a heartbeat, which lets Python see Ctrl-C
                    yield batch
        except _FAILURES as error:
            raise self._failure(error) from None
        except BaseException:
            reader.cancel()
            raise

    def table(self, ticket: bytes) -> pa.Table:
        schema, batches = self.get(ticket)
        return pa.Table.from_batches(batches, schema)

    def schema(self, ticket: bytes) -> pa.Schema:
        try:
            return self._open().get_schema(flight.FlightDescriptor.for_command(ticket), self._options).schema
        except _FAILURES as error:
            raise self._failure(error) from None

    def endpoints(self, ticket: bytes) -> list[bytes]:
        """Returns the tickets of a result's consecutive parts, all on one snapshot."""
        info = self._attempt(self._open().get_flight_info, flight.FlightDescriptor.for_command(ticket), self._options)
        return [endpoint.ticket.ticket for endpoint in info.endpoints]

    def act(self, action: str, body: bytes) -> Any:
        """Runs an action, and returns its one result."""
        (result,) = (result for result in self._results(action, body, self._options) if result is not None)
        return result

    def follow(self, action: str, body: bytes) -> Generator[Any, None, None]:
        """Runs an action that does not end. It yields None for a heartbeat."""
        return self._results(action, body, self._patient_options)

    def _results(self, action: str, body: bytes, options: flight.FlightCallOptions) -> Generator[Any, None, None]:
        try:
            channel = self._open()
            for result in channel.do_action(flight.Action(action, body), options):
                yield json.loads(result.body.to_pybytes() or b"null")
        except _FAILURES as error:
            raise self._failure(error) from None

    def put(self, command: bytes, schema: pa.Schema, messages: Iterable[bytes | pa.RecordBatch]) -> Any:
        """Sends metadata and batches, and returns the server's answer. An error of `messages` passes unchanged."""
        descriptor = flight.FlightDescriptor.for_command(command)
        channel = self._open()
        writer, answers = self._attempt(channel.do_put, descriptor, schema, self._options)
        try:
            for message in messages:
                self._attempt(writer.write_metadata if isinstance(message, bytes) else writer.write_batch, message)
        except BaseException:
            with contextlib.suppress(*_FAILURES):
                writer.close()  # the server refuses a stream that lacks its last message
            raise
        self._attempt(writer.done_writing)
        answer = self._attempt(answers.read)
        self._attempt(writer.close)
        if answer is None and "piece" in json.loads(command):
            return None  # the stream's status is all that a piece gets
        if answer is None:
            raise InternalError(f"the gateway at {self.url} did not confirm the write")
        return json.loads(answer.to_pybytes())

    def _attempt(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except _FAILURES as error:
            raise self._failure(error) from None


@functools.lru_cache(maxsize=32)
def _shared(settings: Settings) -> Connection:
    """Gives all the tasks that a worker unpickles one channel."""
    return Connection(settings)
