"""The gRPC channel to one gateway."""

import os
import re
from typing import ClassVar

from pyarrow import flight

from isotach.errors import InvalidError, IsotachError, UnavailableError, UnsupportedError, translate

DEFAULT_URL = "grpc://127.0.0.1:8815"

_URL = re.compile(r"(?:(grpc|grpc\+tcp|grpc\+tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?/?")
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|\[::1\]")


class Channel:
    """It opens at the first call, and again after a failure."""

    _owner: ClassVar[int | None] = None  # the process in which gRPC has started

    def __init__(self, url: str, tls_root_certs: bytes | None, *, alone: bool) -> None:
        if "@" in url:
            raise InvalidError("a gateway's address holds no user or password: give the token by itself")
        parts = _URL.fullmatch(url.strip())
        if not parts or int(parts[3] or 0) > 0xFFFF:
            raise InvalidError(f"{url!r} is not the address of a gateway: write it like {DEFAULT_URL}")
        self.url = f"{parts[1] or 'grpc'}://{parts[2]}:{parts[3] or 8815}"
        if tls_root_certs is not None and parts[1] != "grpc+tls":
            raise InvalidError(f"tls_root_certs is given, but {self.url} is not encrypted: write grpc+tls://")
        self.failed = False  # from an unavailability until the next call succeeds
        self._tls_root_certs = tls_root_certs
        self._client: flight.FlightClient | None = None
        self._options = [
            ("grpc.enable_retries", 0),  # the machinery costs every call, and no retry policy is set
            # A call to a vanished server must end, and soon if there is another to ask.
            ("grpc.keepalive_time_ms", 60_000 if alone else 15_000),
            ("grpc.keepalive_timeout_ms", 20_000 if alone else 10_000),
            ("grpc.http2.ping_timeout_ms", 60_000 if alone else 10_000),
            # gRPC would send even a loopback call to the proxy that the environment names.
            ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(parts[2]))),
        ]

    def open(self) -> flight.FlightClient:
        if Channel._owner not in (None, os.getpid()):  # gRPC would hang, for want of its threads
            raise UnsupportedError(
                "this process was forked from one that had already connected, and gRPC does not survive that: "
                "use threads, or multiprocessing.get_context('spawn')"
            )
        client = self._client
        if client is None:
            Channel._owner = os.getpid()
            client = self._client = flight.FlightClient(
                self.url, tls_root_certs=self._tls_root_certs, generic_options=self._options
            )
        return client

    def close(self) -> None:
        """Lets go of the channel, which closes when the calls on it have ended."""
        self._client = None

    def failure(self, error: Exception) -> IsotachError:
        failure = translate(error, self.url)
        if isinstance(failure, UnavailableError):
            self.failed = True
            self.close()  # a failed channel backs off, and would go on failing after the server is back
        return failure
