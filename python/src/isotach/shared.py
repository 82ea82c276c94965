"""Arrays in memory that a child process has filled.

The child reuses a buffer once its array has been collected. After a fork, two processes hold that array, so before each
fork the buffers in use are remapped as private and never reused. This takes ctypes: `mmap.mmap` cannot remap in place.
"""

import ctypes
import mmap
import os
import sys
import threading
import weakref

import numpy as np

# The first word of a buffer tells the child its state.
_RETURNED, _RETIRED = 1, 2
_VALUES_AT = 64
_MAP_FIXED = 0x10  # on Linux and macOS

_lock = threading.RLock()
_buffers: "weakref.WeakSet[_Buffer]" = weakref.WeakSet()

if sys.platform != "win32":
    _libc = ctypes.CDLL(None, use_errno=True)
    _libc.mmap.restype = ctypes.c_ssize_t
    _libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64]
    _libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


def _map(file: int, size: int, flags: int, address: int | None = None) -> int:
    mapped: int = _libc.mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, file, 0)
    if mapped == -1:
        raise MemoryError(f"{size} bytes cannot be mapped: {os.strerror(ctypes.get_errno())}")
    return mapped


class _Buffer:
    def __init__(self, file: int, pool: "dict[int, _Buffer]", number: int) -> None:
        self._file, self._pool, self._number = file, pool, number
        self._close = weakref.finalize(self, os.close, file)
        self._size = os.fstat(file).st_size
        self.address = _map(file, self._size, mmap.MAP_SHARED)
        self.state = ctypes.c_uint32.from_address(self.address)
        self.is_lent = False
        unmap = weakref.finalize(self, _libc.munmap, self.address, self._size)
        unmap.atexit = self._close.atexit = False  # arrays outlive the handlers of exit

    def retire(self) -> None:
        if self.is_lent:
            self.is_lent, self.state.value = False, _RETIRED
            _map(self._file, self._size, mmap.MAP_PRIVATE | _MAP_FIXED, self.address)
            self._close()
            if self._pool.get(self._number) is self:
                del self._pool[self._number]


class _Loan:
    """The base of an array and all its views."""

    __slots__ = ("__array_interface__", "_buffer")

    def __init__(self, buffer: _Buffer, shape: tuple[int, ...]) -> None:
        self._buffer, buffer.is_lent = buffer, True
        data = (buffer.address + _VALUES_AT, False)
        self.__array_interface__ = {"version": 3, "typestr": "<f4", "shape": shape, "data": data}

    def __del__(self, returned: int = _RETURNED) -> None:
        buffer = self._buffer
        if buffer.is_lent:
            buffer.is_lent, buffer.state.value = False, returned


class Pool:
    """The buffers of one child, by their numbers."""

    def __init__(self) -> None:
        self._buffers: dict[int, _Buffer] = {}

    def array(self, number: int, shape: tuple[int, ...], file: int | None) -> np.ndarray:
        """Returns the array in a buffer. A file is a new buffer of that number, and is closed with it."""
        with _lock:
            if file is not None:
                os.set_inheritable(file, False)
                self._buffers[number] = _Buffer(file, self._buffers, number)
                _buffers.add(self._buffers[number])
            return np.asarray(_Loan(self._buffers[number], shape))

    def clear(self) -> None:
        """Lets go of the buffers. Each lasts as long as its array."""
        self._buffers.clear()


def _before_fork() -> None:
    _lock.acquire()
    for buffer in list(_buffers):
        buffer.retire()


def _in_fork() -> None:
    global _lock
    _lock = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_parent=lambda: _lock.release(), after_in_child=_in_fork)
