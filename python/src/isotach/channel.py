"""What a connection needs of a gateway or a child, and the gRPC channel to one gateway."""

import contextlib
import os
import re
from collections.abc import Callable, Generator, Iterable
from typing import Any, ClassVar, Protocol

import pyarrow as pa
from pyarrow import flight

from isotach.errors import InvalidError, IsotachError, UnavailableError, UnsupportedError, translate

DEFAULT_URL = "grpc://127.0.0.1:8815"

_URL = re.compile(r"(?:(grpc|grpc\+tcp|grpc\+tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?/?")
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|\[::1\]")
# pyarrow raises a plain OSError for some statuses.
_FAILURES = (pa.ArrowException, OSError)

Batches = Generator[pa.RecordBatch, None, None]
Messages = Iterable[bytes | pa.RecordBatch]


class Channel(Protocol):
    """Each method makes one attempt, and raises our own exceptions. Closing a generator cancels its call."""

    url: str
    failed: bool  # set when a call finds it unavailable, until another call succeeds

    def get(self, ticket: bytes, *, aligned: bool = True) -> tuple[pa.Schema, Batches]:
        """Starts a DoGet. An empty batch is a heartbeat."""

    def results(self, action: str, body: bytes, *, patient: bool = False) -> Generator[bytes, None, None]:
        """Runs an action, with no timeout if patient. An empty result is a heartbeat."""

    def put(self, command: bytes, schema: pa.Schema, messages: Messages) -> bytes | None:
        """Runs a DoPut, and returns its answer. An error of `messages` passes unchanged."""

    def schema(self, ticket: bytes) -> pa.Schema: ...

    def probe(self) -> None:
        """Returns if the next call is likely to be answered."""

    def close(self) -> None: ...


class FlightChannel:
    """The gRPC channel to one gateway. It connects at the first call, and again after a failure."""

    _owner: ClassVar[int | None] = None  # the process in which gRPC has started

    def __init__(
        self, url: str, tls_root_certs: bytes | None, token: str, timeout: float | None, *, alone: bool
    ) -> None:
        if "@" in url:
            raise InvalidError("a gateway's address holds no user or password: give the token by itself")
        parts = _URL.fullmatch(url.strip())
        if not parts or int(parts[3] or 0) > 0xFFFF:
            raise InvalidError(f"{url!r} is not the address of a gateway: write it like {DEFAULT_URL}")
        self.url = f"{parts[1] or 'grpc'}://{parts[2]}:{parts[3] or 8815}"
        if tls_root_certs is not None and parts[1] != "grpc+tls":
            raise InvalidError(f"tls_root_certs is given, but {self.url} is not encrypted: write grpc+tls://")
        self.failed = False
        self._tls_root_certs = tls_root_certs
        self._client: flight.FlightClient | None = None
        self._grpc_options = [
            ("grpc.enable_retries", 0),  # the machinery costs every call, and no retry policy is set
            # A call to a vanished server must end, and soon if there is another to ask.
            ("grpc.keepalive_time_ms", 60_000 if alone else 15_000),
            ("grpc.keepalive_timeout_ms", 20_000 if alone else 10_000),
            ("grpc.http2.ping_timeout_ms", 60_000 if alone else 10_000),
            # gRPC would send even a loopback call to the proxy that the environment names.
            ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(parts[2]))),
        ]
        headers = [(b"authorization", f"Bearer {token}".encode())] if token else []
        self._options = flight.FlightCallOptions(timeout=timeout, headers=headers)
        # gRPC does not align its buffers. Arrays are copied anyway, but Arrow's kernels need aligned tables.
        aligned = pa.ipc.IpcReadOptions(ensure_alignment=pa.ipc.Alignment.DataTypeSpecific, use_threads=False)
        self._table_options = flight.FlightCallOptions(timeout=timeout, headers=headers, read_options=aligned)
        self._patient_options = flight.FlightCallOptions(headers=headers)

    def _open(self) -> flight.FlightClient:
        if FlightChannel._owner not in (None, os.getpid()):  # gRPC would hang, for want of its threads
            raise UnsupportedError(
                "this process was forked from one that had already connected, and gRPC does not survive that: "
                "use threads, multiprocessing.get_context('spawn'), or isotach.open"
            )
        client = self._client
        if client is None:
            FlightChannel._owner = os.getpid()
            client = self._client = flight.FlightClient(
                self.url, tls_root_certs=self._tls_root_certs, generic_options=self._grpc_options
            )
        return client

    def close(self) -> None:
        """Lets go of the channel, which closes when the calls on it have ended."""
        self._client = None

    def _failure(self, error: Exception) -> IsotachError:
        failure = translate(error, self.url)
        if isinstance(failure, UnavailableError):
            self.close()  # a failed channel backs off, and would go on failing after the server is back
        return failure

    def _attempt(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except _FAILURES as error:
            raise self._failure(error) from None

    def get(self, ticket: bytes, *, aligned: bool = True) -> tuple[pa.Schema, Batches]:
        client, options = self._attempt(self._open), self._table_options if aligned else self._options
        reader = self._attempt(client.do_get, flight.Ticket(ticket), options)
        return self._attempt(lambda: reader.schema), self._batches(client, reader)

    def _batches(self, _client: flight.FlightClient, reader: flight.FlightStreamReader) -> Batches:
        """Yields the batches. `_client` is passed only to keep it alive for as long as the call lasts."""
        try:
            for chunk in reader:
                yield chunk.data
        except _FAILURES as error:
            raise self._failure(error) from None
        except BaseException:
            reader.cancel()
            raise

    def results(self, action: str, body: bytes, *, patient: bool = False) -> Generator[bytes, None, None]:
        try:
            client, options = self._open(), self._patient_options if patient else self._options
            for result in client.do_action(flight.Action(action, body), options):
                yield result.body.to_pybytes()
        except _FAILURES as error:
            raise self._failure(error) from None

    def put(self, command: bytes, schema: pa.Schema, messages: Messages) -> bytes | None:
        client, descriptor = self._attempt(self._open), flight.FlightDescriptor.for_command(command)
        writer, answers = self._attempt(client.do_put, descriptor, schema, self._options)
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
        return None if answer is None else bytes(answer)

    def schema(self, ticket: bytes) -> pa.Schema:
        descriptor = flight.FlightDescriptor.for_command(ticket)
        return self._attempt(lambda: self._open().get_schema(descriptor, self._options).schema)

    def probe(self) -> None:
        self._attempt(lambda: self._open().list_actions(self._options))
