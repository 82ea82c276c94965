"""How long a dataset keeps its runs."""

import datetime as dt
from typing import Any

import numpy as np

from isotach.connection import Connection
from isotach.errors import ConflictError, InvalidError
from isotach.request import as_list, encode

Span = dt.timedelta | np.timedelta64
_SECOND = dt.timedelta(seconds=1)


class Retention:
    """The policy and the pins of one dataset."""

    def __init__(self, connection: Connection, dataset: str) -> None:
        self._connection = connection
        self._dataset = dataset

    def __repr__(self) -> str:
        return f"<isotach.Retention of {self._dataset} at {self._connection.url}>"

    def _act(self, action: str, **keys: Any) -> Any:
        return self._connection.act(action, encode({"dataset": self._dataset} | keys))

    def policy(self) -> dict[str, Any]:
        """Returns the policy, as the keywords of `retain`. It is empty if nothing expires."""
        return _from_message(self._act("expire", dry_run=True)["policy"])

    def retain(
        self,
        lifetime: Span | None = None,
        *,
        map_lifetime: Span | None = None,
        min_reward: Span | None = None,
        max_reward: Span | None = None,
        period: Span | None = None,
        steepness: float | None = None,
        force: bool = False,
    ) -> dict[str, Any]:
        """Replaces the whole policy, and returns it with its defaults. Without arguments, nothing expires.

        A policy that would take runs or maps at once is refused, unless `force` is set.
        """
        spans = {
            "lifetime": lifetime,
            "map_lifetime": map_lifetime,
            "min_reward": min_reward,
            "max_reward": max_reward,
            "period": period,
        }
        policy = {key: _seconds(key, span) for key, span in spans.items() if span is not None}
        message = policy | {"steepness": steepness}
        if not force and (doomed := self._act("expire", dry_run=True, suppose=message)["verdicts"]):
            raise ConflictError(
                f"this policy would at once take {len(doomed)} of the runs of {self._dataset}, or their maps: "
                "pin those to keep, or say force=True"
            )
        return _from_message(self._act("retain", policy=message))

    def pin(self, runs: Any) -> None:
        """Keeps one run, or a list of them, whatever the policy."""
        self._act("pin", runs=as_list("runs", runs))

    def unpin(self, runs: Any) -> None:
        """Lets one run, or a list of them, expire again."""
        self._act("unpin", runs=as_list("runs", runs))

    def expire(self, *, dry_run: bool = False) -> list[dict[str, Any]]:
        """Applies the policy now. Returns each run's `run`, `fate` (keep, drop_maps or expire), `bytes` and `why`."""
        return [
            {"run": np.datetime64(verdict["run"], "s")} | {key: verdict[key] for key in ("fate", "bytes", "why")}
            for verdict in self._act("expire", dry_run=dry_run, all=True)["verdicts"] or []
        ]


def _seconds(key: str, span: Span) -> int:
    """Converts a span to seconds. A bare number is refused: if it meant days, data would expire far too early."""
    has_unit = isinstance(span, np.timedelta64) and np.datetime_data(span.dtype)[0] != "generic"
    plain = span.astype("timedelta64[s]").item() if isinstance(span, np.timedelta64) and has_unit else span
    if not isinstance(plain, dt.timedelta):
        raise InvalidError(f"{key}: give a span of time, such as datetime.timedelta(days=7)", key)
    if plain < _SECOND and not key.endswith("reward"):  # to the server, a lifetime of 0 is for ever
        raise InvalidError(f"{key}: it must be at least a second", key)
    return plain // _SECOND


def _from_message(policy: dict[str, Any]) -> dict[str, Any]:
    return {key: value if key == "steepness" else value * _SECOND for key, value in policy.items()}
