"""Following a dataset as its runs arrive."""

import datetime as dt
import time
from dataclasses import dataclass
from typing import Literal, Self

from isotach.connection import Connection
from isotach.request import encode


@dataclass(frozen=True)
class Event:
    """What one commit did to one run. Pass `commit` as `after` to resume a subscription."""

    commit: int
    run: dt.datetime
    kind: Literal["grew", "sealed", "removed"]
    fields: int


class Subscription:
    """An iterator of events. It misses no commit made after it was created."""

    def __init__(self, connection: Connection, dataset: str, after: int, timeout: float | None) -> None:
        self._timeout = timeout
        self._results = connection.follow("subscribe", encode({"dataset": dataset, "after": after}))
        next(self._results)  # the first heartbeat says that the server is watching

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        start = time.monotonic()
        for result in self._results:
            if result is not None:
                run = dt.datetime.fromtimestamp(0, dt.UTC) + dt.timedelta(seconds=result["run"])
                return Event(result["commit"], run, result["kind"], result.get("fields", 0))
            if self._timeout is not None and time.monotonic() - start >= self._timeout:
                self.close()
        raise StopIteration

    def close(self) -> None:
        """Ends the subscription."""
        self._results.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
