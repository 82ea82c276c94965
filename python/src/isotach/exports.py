"""Exports to Parquet, which run in the gateway as jobs."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from isotach.connection import Connection
from isotach.errors import of_kind
from isotach.request import encode

Status = dict[str, Any]

_SECONDS_BETWEEN_REPORTS = 0.25


class ExportJob:
    """An export that the gateway runs. It goes on if this client ends; `Client.export_job(id)` finds it again."""

    def __init__(self, connection: Connection, job: str) -> None:
        self._connection = connection
        self.id = job

    def __repr__(self) -> str:
        return f"<isotach.ExportJob {self.id} at {self._connection.url}>"

    def _call(self, action: str, **keys: Any) -> Status:
        status: Status = self._connection.act(action, encode({"job": self.id} | keys))
        return status

    def status(self) -> Status:
        """Returns `state` (queued, running, done, failed or canceled), the counts so far, and any `error`."""
        return self._call("export_status")

    def wait(self, timeout: float | None = None, *, progress: Callable[[Status], object] | None = None) -> Status:
        """Returns the last status, or raises what the job failed with.

        `progress` is called with each status. Neither a TimeoutError nor Ctrl-C stops the job: `cancel` does.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            status = self._call(
                "export_status", wait=max(0, min(_SECONDS_BETWEEN_REPORTS, deadline - time.monotonic()))
            )
            if progress:
                progress(status)
            if "error" in status:
                raise of_kind(status["error_kind"])(status["error"])
            if status["state"] == "done":
                return status
            if time.monotonic() >= deadline:
                raise TimeoutError(f"the export to {status['to']} is still {status['state']} after {timeout} s")

    def cancel(self) -> Status:
        """Stops the job. Its finished files stay, and starting the same export again finishes it."""
        return self._call("export_cancel")


def start(
    connection: Connection,
    request: dict[str, Any],
    to: str | os.PathLike[str],
    partition_by: str | Sequence[str],
    file_size: int | str | None,
) -> ExportJob:
    keys = [partition_by] if isinstance(partition_by, str) else partition_by
    to = os.fspath(to)
    if connection.settings.is_store and to and "://" not in to:
        to = str(Path(to).expanduser().resolve())
    command = {"request": request, "to": to, "partition_by": keys, "file_size": file_size or ""}
    connection = connection.alone()  # a job lives in one gateway
    return ExportJob(connection, connection.act("export", encode(command))["job"])
