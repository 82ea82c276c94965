"""The exceptions of the client, one for each kind of error that the server knows."""

import importlib
import re
from typing import Any

from pyarrow import flight


class IsotachError(Exception):
    """Any error of Isotach. `key` is the key of the request that is at fault, if there is one."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class InvalidError(IsotachError, ValueError):
    """The request or the data makes no sense."""


class NotFoundError(IsotachError, LookupError):
    """There is no such dataset, variable, run or field."""


class ConflictError(IsotachError):
    """The store holds something that contradicts the write."""


class ExpiredError(IsotachError):
    """The snapshot is past its grace period."""


class TooLargeError(IsotachError):
    """The request is past a stated limit."""


class NoSpaceError(IsotachError):
    """The store's disk is full."""


class CorruptError(IsotachError):
    """Stored bytes are damaged."""


class UnsupportedError(IsotachError):
    """The request is valid, but not something that this version handles."""


class UnavailableError(IsotachError, ConnectionError):
    """The server is down or out of reach. Trying again may help."""


class CanceledError(IsotachError):
    """The call was cancelled, or took longer than the client's timeout."""


class UnauthenticatedError(IsotachError):
    """It takes a token, and the client has none that the gateway knows."""


class ForbiddenError(IsotachError):
    """The client's token does not allow it."""


class InternalError(IsotachError):
    """A defect in Isotach."""


_KINDS: dict[str, type[IsotachError]] = {
    "invalid": InvalidError,
    "not_found": NotFoundError,
    "conflict": ConflictError,
    "expired": ExpiredError,
    "too_large": TooLargeError,
    "no_space": NoSpaceError,
    "corrupt": CorruptError,
    "unsupported": UnsupportedError,
    "unavailable": UnavailableError,
    "canceled": CanceledError,
    "unauthenticated": UnauthenticatedError,
    "forbidden": ForbiddenError,
}

# pyarrow puts words of its own around the server's message, which ends in a tag with the kind and the key.
_PREAMBLE = re.compile(r"(?:[\w ]+: )?(?:Flight|gRPC) [\w ]+?,? with message: ")
_TAG = re.compile(r" \[isotach:(\w+)(?::([\w.]+))?\]")
_POSTSCRIPT = re.compile(r"\. (?:gRPC client debug context|Client context|Detail): .*", re.DOTALL)


def of_kind(kind: str) -> type[IsotachError]:
    """Returns the exception for a kind of error as the server names it."""
    return _KINDS.get(kind, InternalError)


def kind_of(error: IsotachError) -> str:
    """Undoes `of_kind`."""
    return next((kind for kind, own in _KINDS.items() if isinstance(error, own)), "internal")


def translate(error: Exception, url: str) -> IsotachError:
    """Turns an exception of pyarrow's Flight client into one of ours."""
    text = str(error.args[0]) if error.args else str(error)
    # For GetSchema, pyarrow raises a plain OSError, and only its first words give the status.
    status = text.partition(", with message")[0]
    if preamble := _PREAMBLE.match(text):
        text = text[preamble.end() :]
    if tag := _TAG.search(text):
        return of_kind(tag[1])(text[: tag.start()], tag[2])
    text = _POSTSCRIPT.sub("", text)
    if isinstance(error, flight.FlightUnavailableError) or status == "Flight returned unavailable error":
        return no_answer(url, text)
    if isinstance(error, flight.FlightTimedOutError) or status == "Flight returned timeout error":
        return CanceledError(f"the gateway at {url} took longer than the client's timeout")
    if isinstance(error, flight.FlightCancelledError):
        return CanceledError(f"the call to {url} was cancelled")
    if size := re.search(r"larger than max \((\d+) vs\. (\d+)\)", text):
        return TooLargeError(f"the request takes {size[1]} bytes, and the server accepts {size[2]}: send it in parts")
    return InternalError(f"the call to {url} failed: {text}")


def no_answer(url: str, text: str) -> UnavailableError:
    """Adds advice to what gRPC says, in C++ or in Go, of a connection that failed."""
    cause = "connection refused" if "refused" in text else text
    advice = "is `isotach serve` running there?"
    if "certificate verify failed" in text.lower().replace("_", " ") or "x509:" in text:
        advice = "its certificate must come from an authority of the system's, or of tls_root_certs"
    elif ("Socket closed" in text or "server preface" in text) and url.startswith("grpc://"):
        advice += " One with TLS is at grpc+tls://"
    return UnavailableError(f"no answer from a gateway at {url} ({cause}); {advice}")


def require(package: str) -> Any:
    """Imports an optional package, or says how to get it."""
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"this call needs {package}: pip install {package}", name=package) from error
