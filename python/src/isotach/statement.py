"""The ticket of an SQL statement."""

import datetime
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from isotach.errors import InvalidError


def ticket(text: str, parameters: Sequence[Any]) -> bytes:
    return json.dumps({"sql": text, "parameters": [_value(parameter) for parameter in parameters]}).encode()


def _value(parameter: Any) -> dict[str, str]:
    """Returns an SQL type, and text that can be cast to it."""
    if isinstance(parameter, np.datetime64 | np.timedelta64):
        parameter = parameter.astype(f"{parameter.dtype.char}8[us]")
    match parameter.item() if isinstance(parameter, np.generic) else parameter:
        case None:
            return {}
        case bool(truth):
            return {"type": "BOOLEAN", "text": str(truth).lower()}
        case int(number):
            return {"type": "BIGINT", "text": str(number)}
        case float(number):
            return {"type": "DOUBLE", "text": repr(number)}
        case str(text):
            return {"type": "VARCHAR", "text": text}
        case datetime.datetime() as moment:
            utc = moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment
            return {"type": "TIMESTAMP", "text": utc.isoformat(" ", "microseconds")}
        case datetime.date() as day:
            return {"type": "DATE", "text": day.isoformat()}
        case datetime.timedelta() as span:
            return {"type": "INTERVAL", "text": f"{span // datetime.timedelta(microseconds=1)} microseconds"}
    kinds = "a number, text, a boolean, a date, a time, a duration or None"
    raise InvalidError(f"parameters: each is {kinds}, not {type(parameter).__name__}", "parameters")
