"""Writes Python values as the JSON of a request. What they mean is for the server to judge."""

import datetime as dt
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from isotach.errors import InvalidError

# The run, in seconds since 1970, under which a static field without a time is written.
TIMELESS = -62135596800


@dataclass(frozen=True)
class Verbatim:
    """Long JSON that is already written."""

    text: bytes


def _plain(value: Any) -> Any:
    """Converts a value that JSON cannot hold into a simpler one. The encoder calls it again until the value fits."""
    if isinstance(value, np.ndarray | np.generic):
        return _from_numpy(np.asarray(value))
    if isinstance(value, Verbatim):
        return json.loads(value.text)
    if isinstance(value, slice):
        if value.step is not None:
            raise ValueError("a slice here is an inclusive range, and has no step: give a list")
        return {end: given for end, given in (("from", value.start), ("to", value.stop)) if given is not None}
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, dt.timedelta):
        return f"{value.total_seconds():.0f}s"
    if isinstance(value, dt.tzinfo):
        return str(value)
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if hasattr(value, "__geo_interface__"):
        return value.__geo_interface__
    if hasattr(value, "__array__"):
        return np.asarray(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be part of a request")


def _from_numpy(array: np.ndarray) -> Any:
    match array.dtype.kind:
        case "M":
            return np.datetime_as_string(array.astype("datetime64[s]")).tolist()
        case "m":
            if np.isnat(array).any():
                raise ValueError("it holds NaT")
            return np.asarray(np.char.add(array.astype("timedelta64[s]").astype(np.int64).astype(str), "s")).tolist()
        case "f":
            return widen(array).tolist()
    return array.tolist()


def widen(numbers: np.ndarray) -> np.ndarray:
    """Returns float64. A float32 becomes the decimal that it prints as: 0.1, not 0.10000000149."""
    if numbers.dtype.kind == "f" and numbers.itemsize < 8:
        numbers = numbers.astype(str)
    return numbers.astype(np.float64, copy=False)


_ENCODER = json.JSONEncoder(default=_plain, allow_nan=False, separators=(",", ":"))


def encode(keys: Mapping[str, Any]) -> bytes:
    """Returns a JSON object, or names the key whose value cannot be written."""
    if "areas" in keys and isinstance(areas := keys["areas"], Verbatim) and len(keys) > 1:
        others = encode({key: value for key, value in keys.items() if key != "areas"})
        return b"".join((others[:-1], b',"areas":', areas.text, b"}"))
    try:
        return _ENCODER.encode(keys).encode()
    except (TypeError, ValueError) as error:
        cause = "it holds NaN or infinity" if "not JSON compliant" in str(error) else str(error)
        for key, value in keys.items():
            if not _encodes(value):
                raise InvalidError(f"{key}: {cause}", key) from None
        raise InvalidError(cause) from None


def _encodes(value: Any) -> bool:
    try:
        _ENCODER.encode(value)
    except (TypeError, ValueError):
        return False
    return True


def as_list(key: str, value: Any) -> list[Any]:
    """Returns one value or several as a list of plain values."""
    plain = json.loads(encode({key: value}))[key]
    if isinstance(plain, dict):
        raise InvalidError(f"{key}: give one value or a list, not a range", key)
    return plain if isinstance(plain, list) else [plain]
