"""Several gateways of one store, any of which can do a task's work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa
from pyspark import TaskContext

from isotach.connection import Connection
from isotach.errors import UnavailableError

Result = TypeVar("Result")


@dataclass(frozen=True)
class Gateways:
    connections: list[Connection]

    def _in_turn(self) -> list[Connection]:
        """Spreads tasks over the gateways, and starts a retry at the next one."""
        task = TaskContext.get()
        first = (task.partitionId() + task.attemptNumber()) % len(self.connections) if task else 0
        return self.connections[first:] + self.connections[:first]

    def call(self, action: Callable[[Connection], Result]) -> Result:
        """Asks one gateway after another, until one answers."""
        failures = []
        for connection in self._in_turn():
            try:
                return action(connection)
            except UnavailableError as error:
                failures.append(str(error))
        raise UnavailableError("\n".join(failures))

    def living(self) -> Connection:
        """Finds a gateway for a call that cannot be repeated."""
        return self.call(lambda connection: (connection.act("parse", b"{}"), connection)[1])

    def batches(self, ticket: bytes) -> Iterator[pa.RecordBatch]:
        """Streams a pinned ticket. Its rows are the same everywhere, so one gateway takes over where another died."""
        delivered, failures = 0, []
        for connection in self._in_turn():
            seen = 0
            try:
                for batch in connection.get(ticket)[1]:
                    seen += batch.num_rows
                    if seen > delivered:
                        yield batch.slice(batch.num_rows - (seen - delivered))
                        delivered = seen
                return
            except UnavailableError as error:
                failures.append(str(error))
        raise UnavailableError("\n".join(failures))
