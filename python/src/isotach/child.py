"""The calls that a child process answers: all of them for a store, and arrays for gateways."""

import contextlib
import functools
import os
import socket
import struct
import threading
import time
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from isotach import command
from isotach.channel import Batches, Messages
from isotach.errors import CanceledError, IsotachError, UnavailableError
from isotach.process import Process

_HEADER = struct.Struct("<cxHI")  # a frame's kind, number and length
_FILE = struct.Struct("i")
_FIRST_READ = 64 << 10  # bytes, which hold all of most small arrays


class Child:
    """Starts a process at the first call, and again after a fork, a close or its death. Threads may share it."""

    def __init__(self, settings: Mapping[str, Any], flags: Sequence[str] = (), timeout: float | None = None) -> None:
        self._settings, self._flags, self.timeout = settings, flags, timeout
        self._process: Process | None = None
        self._locks: dict[int, threading.Lock] = {}  # by process, since a fork copies a lock as it is

    def process(self) -> Process:
        process = self._process
        if process is None or process.is_closed:
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                process = self._process
                if process is None or process.is_closed:
                    process = self._process = Process(self._settings, self._flags)
        return process

    def close(self) -> None:
        if self._process is not None:
            self._process.close()

    def array(self, ticket: bytes, gateway: int = 0) -> tuple[pa.Schema | None, np.ndarray]:
        """Returns a request's values, and their schema if its shape is "array"."""
        call = _Call(self.process(), self.timeout)
        try:
            return call.array(ticket, gateway)
        except BaseException as error:
            call.fail(error)


class _Call:
    """One call to the child, on a socket of its own, called a line. Closing the line early cancels the call."""

    __slots__ = ("_deadline", "_is_over", "_left", "_line", "_process")
    closed = False  # for pyarrow, which reads this as a file

    def __init__(self, process: Process, timeout: float | None) -> None:
        self._process, self._is_over, self._left = process, True, 0
        self._deadline = None if timeout is None else time.monotonic() + timeout

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        if not self._is_over:
            self._is_over = True
            self._process.drop_line(self._line)

    def _end(self) -> None:
        if self._deadline is not None:
            self._line.settimeout(None)
        self._is_over = True
        self._process.keep_line(self._line)

    def fail(self, error: BaseException) -> NoReturn:
        """Ends the call, and raises an error of the socket as one of ours."""
        self.close()
        if isinstance(error, IsotachError) or not isinstance(error, OSError):
            raise error
        if isinstance(error, TimeoutError):
            raise CanceledError("the call took longer than the client's timeout") from None
        if not isinstance(error, ConnectionError) and not self._process.is_closed:
            raise error
        self._process.close()
        raise UnavailableError(f"the engine's process, {self._process.pid}, has ended or hung up") from None

    def _socket(self) -> socket.socket:
        if self._deadline is not None:
            self._line.settimeout(max(1e-6, self._deadline - time.monotonic()))
        return self._line

    def start(self, kind: bytes, body: bytes, number: int = 0) -> None:
        self._line, self._is_over = self._process.take_line(), False
        self.send(kind, body, number)

    def send(self, kind: bytes, body: bytes | pa.Buffer, number: int = 0) -> None:
        try:
            self._socket().sendall(_HEADER.pack(kind, number, len(body)) + body)
        except ConnectionError:
            while self.result() is not None:  # a child that refuses a call half way says why
                pass
            raise

    def _fill(self, rest: memoryview) -> None:
        while rest:
            if not (count := self._socket().recv_into(rest)):
                raise ConnectionResetError
            rest = rest[count:]

    def _bytes(self, size: int, first: bytes = b"") -> bytes:
        """Returns the bytes that have come already, with as many more as make up the size."""
        more = bytearray(max(0, size - len(first)))
        self._fill(memoryview(more))
        return first + more

    def _next_frame(self) -> int | None:
        """Returns the length of the next frame, or None at the end of the answer."""
        kind, is_last, size = _HEADER.unpack(self._bytes(_HEADER.size))
        if kind == b"E":
            self._raise(self._bytes(size), is_last)
        if kind == b"Z":
            self._end()
            return None
        return int(size)

    def _raise(self, described: bytes, is_last: int) -> NoReturn:
        if not is_last:
            self._end()
        raise command.failure(described)

    def result(self) -> bytes | None:
        size = self._next_frame()
        return None if size is None else self._bytes(size)

    def read(self, size: int) -> pa.Buffer:
        """Reads the frames as one stream of bytes."""
        buffer = pa.allocate_buffer(size)
        view, filled = memoryview(buffer).cast("B"), 0
        while filled < size and not self._is_over:
            if not self._left:
                self._left = self._next_frame() or 0
            count = min(self._left, size - filled)
            self._fill(view[filled : filled + count])
            filled, self._left = filled + count, self._left - count
        return buffer[:filled]

    def finish(self) -> None:
        while not self._is_over:
            self.result()

    def array(self, ticket: bytes, gateway: int) -> tuple[pa.Schema | None, np.ndarray]:
        self.start(b"V", ticket, gateway)
        data, rights, _, _ = self._socket().recvmsg(_FIRST_READ, 32)
        if len(data) < _HEADER.size:
            data = self._bytes(_HEADER.size, data)
        kind, number, size = _HEADER.unpack_from(data)
        if len(data) < (end := _HEADER.size + size):
            data = self._bytes(end, data)
        if kind == b"E":
            self._raise(data[_HEADER.size :], number)
        lengths, _, schema = data[_HEADER.size : end].partition(b"\n")
        shape, value_bytes = _shape(lengths)
        if number:
            values = self._process.buffers.array(number, shape, _FILE.unpack(rights[0][2])[0] if rights else None)
        elif len(data) == end + value_bytes:
            values = np.ndarray(shape, np.float32, data, end).copy()
        else:
            values = np.empty(shape, np.float32)
            target = values.reshape(-1).data.cast("B")
            target[: len(data) - end] = data[end:]
            self._fill(target[len(data) - end :])
        self._end()
        return pa.ipc.read_schema(pa.py_buffer(schema)) if schema else None, values


@functools.lru_cache(maxsize=256)
def _shape(lengths: bytes) -> tuple[tuple[int, ...], int]:
    shape = tuple(map(int, lengths.split()))
    return shape, 4 * int(np.prod(shape))


class ChildChannel:
    """The channel to a store that a child has opened. The child answers as a gateway does."""

    def __init__(self, child: Child, url: str) -> None:
        self._child, self.url, self.failed = child, url, False

    def close(self) -> None:
        self._child.close()

    def probe(self) -> None:
        if (process := self._child.process()).has_ended():
            process.close()

    def _results(self, kind: bytes, body: bytes, timeout: float | None) -> Generator[bytes, None, None]:
        call = _Call(self._child.process(), timeout)
        try:
            call.start(kind, body)
            yield from iter(call.result, None)
        except BaseException as error:
            call.fail(error)

    def results(self, action: str, body: bytes, *, patient: bool = False) -> Generator[bytes, None, None]:
        return self._results(
            b"C", b"DoAction\n%s\n%s" % (action.encode(), body), None if patient else self._child.timeout
        )

    def schema(self, ticket: bytes) -> pa.Schema:
        (schema,) = self._results(b"C", b"GetSchema\n" + ticket, self._child.timeout)
        return pa.ipc.read_schema(pa.py_buffer(schema))

    def view(self) -> str:
        (url,) = self._results(b"W", b"", self._child.timeout)
        return url.decode()

    def get(self, ticket: bytes, *, aligned: bool = True) -> tuple[pa.Schema, Batches]:
        call = _Call(self._child.process(), self._child.timeout)

        def batches() -> Batches:
            try:
                yield from reader
                call.finish()
            except BaseException as error:
                call.fail(error)

        try:
            call.start(b"C", b"DoGet\n" + ticket)
            reader = pa.ipc.open_stream(pa.PythonFile(call, "r"), options=pa.ipc.IpcReadOptions(use_threads=False))
        except BaseException as error:
            call.fail(error)
        return reader.schema, batches()

    def put(self, command: bytes, schema: pa.Schema, messages: Messages) -> bytes | None:
        call = _Call(self._child.process(), self._child.timeout)

        def attempt(step: Any, *arguments: Any) -> Any:
            try:
                return step(*arguments)
            except BaseException as error:
                call.fail(error)

        with contextlib.closing(call):
            attempt(call.start, b"C", b"DoPut\n" + command)
            attempt(call.send, b"A", schema.serialize())
            for message in messages:
                attempt(call.send, *((b"M", message) if isinstance(message, bytes) else (b"A", message.serialize())))
            attempt(call.send, b"Z", b"")
            answers: list[bytes] = attempt(list, iter(call.result, None))
        return answers[0] if answers else None
