"""Following a dataset as its runs arrive."""

import datetime as dt
import time
from dataclasses import dataclass
from typing import Literal, Self

from isotach.connection import Connection
from isotach.errors import UnavailableError
from isotach.request import encode


@dataclass(frozen=True)
class Event:
    """What one commit did to one run. Pass `commit` as `after` to resume a subscription."""

    commit: int
    run: dt.datetime
    kind: Literal["grew", "sealed", "removed"]
    fields: int


class Subscription:
    """An iterator of events. It misses no commit made after it was created, also when a gateway fails."""

    def __init__(self, connection: Connection, dataset: str, after: int, timeout: float | None) -> None:
        self._connection, self._dataset, self._timeout = connection, dataset, timeout
        self._after, self._had = after, 0  # delivered so far: all events up to commit _after, and _had more
        self._start()

    def _start(self) -> None:
        command = {"dataset": self._dataset, "after": self._after, "resumable": True}
        reached, self._results = self._connection.follow("subscribe", encode(command))
        self._after, self._skip, self._broken = reached["commit"], self._had, False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        start = time.monotonic()
        while True:
            if self._broken:
                self._start()
            try:
                result = next(self._results)
            except UnavailableError:
                self._broken = True
                continue
            if result is None:
                if self._timeout is not None and time.monotonic() - start >= self._timeout:
                    self.close()
            elif result["kind"] == "reached":
                self._after, self._had = result["commit"], 0
            elif self._skip:
                self._skip -= 1
            else:
                self._had += 1
                run = dt.datetime.fromtimestamp(0, dt.UTC) + dt.timedelta(seconds=result["run"])
                return Event(result["commit"], run, result["kind"], result.get("fields", 0))

    def close(self) -> None:
        """Ends the subscription."""
        self._broken = False
        self._results.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
