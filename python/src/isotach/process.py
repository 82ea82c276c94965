"""The child process that holds the engine, and the sockets to it. docs/child.md describes the messages."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from isotach import command, shared
from isotach.errors import UnsupportedError

PROTOCOL = 1

_SECONDS_TO_STOP = 5
_SOCKET_BYTES = 1 << 20

# Held while a socket is made and recorded. A fork in between would keep an unrecorded copy of it open, and the child
# would not notice when its parent ends.
_lock = threading.RLock()
_processes: "weakref.WeakSet[Process]" = weakref.WeakSet()


class Process:
    """One child. It ends when this is closed or collected, or when Python ends in any way.

    Each call has a socket to itself, called a line. Closing the line cancels the call.
    """

    def __init__(self, settings: Mapping[str, Any], flags: Sequence[str]) -> None:
        self.is_closed = False
        self.buffers = shared.Pool()
        self._idle: list[socket.socket] = []
        self._lines: set[socket.socket] = set()
        path = command.find()
        with _lock:
            self._control, theirs = socket.socketpair()
            try:
                with theirs:  # in a session of its own, a terminal's Ctrl-C passes it by
                    self._child = subprocess.Popen(
                        [path, "child", *flags],
                        stdin=theirs.fileno(),
                        stdout=subprocess.DEVNULL,
                        start_new_session=True,
                    )
            except OSError as error:
                self._control.close()
                raise UnsupportedError(f"the isotach command cannot be started: {error}") from error
            self._stop = weakref.finalize(self, _stop, self._child, self._control, self._lines, self.buffers)
            _processes.add(self)
        try:
            self._greet(settings, path)
        except BaseException:
            self._child.kill()
            self._stop()
            raise

    def _greet(self, settings: Mapping[str, Any], path: str) -> None:
        answer = b""
        self._control.settimeout(None)
        with contextlib.suppress(OSError), self._control.makefile("rb") as answers:
            self._control.sendall(json.dumps({"protocol": PROTOCOL, **settings}).encode())
            answer = answers.readline()
        if not answer:
            raise UnsupportedError(f"{path} ended as it started: is it of the same release as this package?")
        if answer != b"\n":
            raise command.failure(answer)

    @property
    def pid(self) -> int:
        return self._child.pid

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def take_line(self) -> socket.socket:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        with _lock:
            ours, theirs = socket.socketpair()
            self._lines.add(ours)
            with theirs:
                for end in (ours, theirs):
                    end.settimeout(None)  # in place of socket.setdefaulttimeout's
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
                socket.send_fds(self._control, [b"L"], [theirs.fileno()])
        return ours

    def keep_line(self, line: socket.socket) -> None:
        """Takes back a line whose call is over."""
        self._idle.append(line)
        if self.is_closed:
            self.close()

    def drop_line(self, line: socket.socket) -> None:
        line.close()
        self._lines.discard(line)
        if self.is_closed:
            self.close()

    def close(self) -> None:
        """Stops the child, once the calls under way have ended."""
        self.is_closed = True
        if len(self._idle) >= len(self._lines):
            self._stop()

    def abandon(self) -> None:
        """Leaves the child to the process that started it, after a fork."""
        self.is_closed, self._child.returncode = True, 0
        self._stop()


def _stop(
    child: "subprocess.Popen[bytes]", control: socket.socket, lines: set[socket.socket], buffers: shared.Pool
) -> None:
    for end in (control, *lines):
        end.close()
    buffers.clear()
    try:
        child.wait(_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def _in_fork() -> None:
    global _lock
    _lock = threading.RLock()
    for process in list(_processes):
        process.abandon()


if sys.platform != "win32":
    os.register_at_fork(
        before=lambda: _lock.acquire(), after_in_parent=lambda: _lock.release(), after_in_child=_in_fork
    )
