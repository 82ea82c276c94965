"""Hands batches to the threads of other libraries.

DuckDB reads ahead on a thread of Arrow's, and goes on after a LIMIT has been met. If that thread is in Python code
when the interpreter ends, the process aborts.
"""

import atexit
import threading
import time
import weakref
from collections.abc import Generator

import pyarrow as pa

from isotach.errors import CanceledError

_SECONDS_TO_FINISH = 5
_SECONDS_TO_LEAVE = 0.02


class Batches:
    """An iterator that refuses to go on once Python is ending."""

    def __init__(self, batches: Generator[pa.RecordBatch, None, None]) -> None:
        self._batches, self._lock, self._is_stopped = batches, threading.Lock(), False
        _streams.add(self)
        atexit.unregister(_stop_all)
        atexit.register(_stop_all)  # the last to be registered runs first, while a child process still answers

    def __iter__(self) -> "Batches":
        return self

    def __next__(self) -> pa.RecordBatch:
        with self._lock:
            if self._is_stopped:
                raise CanceledError("Python is ending")
            return next(self._batches)

    def stop(self) -> None:
        self._is_stopped = True
        if self._lock.acquire(timeout=_SECONDS_TO_FINISH):
            self._batches.close()
            self._lock.release()


_streams: "weakref.WeakSet[Batches]" = weakref.WeakSet()


def _stop_all() -> None:
    if streams := list(_streams):
        for stream in streams:
            stream.stop()
        time.sleep(_SECONDS_TO_LEAVE)  # lets a reading thread get its error and leave Python code
