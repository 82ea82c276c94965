"""Spreads Spark's tasks over the gateways of one store."""

import dataclasses

from pyspark import TaskContext

from isotach.connection import Connection, Settings


class Gateways:
    def __init__(self, settings: Settings) -> None:
        urls = settings.url.split(",")
        turns = (",".join(urls[first:] + urls[:first]) for first in range(len(urls)))
        self._connections = [Connection(dataclasses.replace(settings, url=url)) for url in turns]

    @property
    def own(self) -> Connection:
        """Starts at this task's gateway, or for a retry at the next one, and falls back on the others."""
        task = TaskContext.get()
        turn = task.partitionId() + task.attemptNumber() if task else 0
        return self._connections[turn % len(self._connections)]
