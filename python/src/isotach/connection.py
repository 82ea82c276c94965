"""The low-level calls behind `Client`. They take JSON, raise our own exceptions, and fail over between gateways."""

import contextlib
import dataclasses
import functools
import json
import math
import os
import re
import time
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from isotach.channel import DEFAULT_URL, Batches, Channel, FlightChannel, Messages
from isotach.child import Child, ChildChannel
from isotach.errors import ConflictError, InternalError, InvalidError, UnavailableError, UnsupportedError, no_answer

__all__ = ["DEFAULT_PATIENCE", "DEFAULT_URL", "Batches", "Connection", "Settings"]

DEFAULT_PATIENCE = 10.0

_PAUSE_BETWEEN_ROUNDS = 0.2
# Other actions are sent once: repeating them would fail, or undo another's work.
_REPEATABLE = {"explain", "seal", "expect", "describe"}

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Settings:
    """All that another process needs to open the same connection."""

    url: str = dataclasses.field(repr=False)  # of a store, of one gateway, or of several with commas between them
    token: str | None = dataclasses.field(default=None, repr=False)
    tls_root_certs: bytes | None = dataclasses.field(default=None, repr=False)
    timeout: float | None = None
    patience: float = DEFAULT_PATIENCE
    compressed: bool = True  # whether a child decodes the arrays of gateways, where there is a command to start
    is_store: bool = False
    create: bool = True
    flags: tuple[str, ...] = ()  # of the child


class Connection:
    """A store, or the gateways of one. It stays with one until that fails. Threads may share it, and it pickles."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._channels: list[Channel]
        self._child: Child | None  # reads arrays
        if settings.is_store:
            store = {"store": settings.url, "must_exist": not settings.create}
            self._child = Child(store, settings.flags, settings.timeout)
            self.url = re.sub(r"(?<=://)[^/]*@|\?.*", "", settings.url) if "://" in settings.url else settings.url
            self._channels = [ChildChannel(self._child, self.url)]
        else:
            urls, token, roots = settings.url.split(","), _token(settings.token), settings.tls_root_certs
            self._channels = [FlightChannel(url, roots, token, settings.timeout, alone=len(urls) == 1) for url in urls]
            self.url = ",".join(channel.url for channel in self._channels)
            gateways = {"gateways": self.url, "token": token, "roots": (roots or b"").decode(errors="replace")}
            self._child = Child(gateways, timeout=settings.timeout) if settings.compressed else None
        self._current = self._channels[0]
        self._answered = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.settings,)

    def close(self) -> None:
        """Lets go of the channels, which close when the calls on them have ended. A later call opens others."""
        for channel in self._channels:
            channel.close()
        if self._child:
            self._child.close()

    def _persist(self, call: Callable[..., Result], *arguments: Any) -> Result:
        """Makes call(channel, *arguments), which is safe to repeat, on one gateway after another."""
        channel, failures, deadline = self._current, [], math.inf
        if channel.failed:  # asking a frozen one again would take another timeout
            channel = self._after(channel)
        while True:
            try:
                result = call(channel, *arguments)
            except UnavailableError as failure:
                channel.failed = True
                failures.append(str(failure))
            else:
                self._current, self._answered, channel.failed = channel, True, False
                return result
            if len(failures) == len(self._channels):
                # If no gateway has ever answered, a wrong address is likelier than a restart, so do not wait.
                patience = min(self.settings.patience, self.settings.timeout or math.inf) if self._answered else 0
                deadline = min(deadline, time.monotonic() + patience)
                if time.monotonic() >= deadline:
                    raise UnavailableError("\n".join(failures))
                failures.clear()
                time.sleep(_PAUSE_BETWEEN_ROUNDS)
            channel = self._after(channel)

    def _after(self, channel: Channel) -> Channel:
        return self._channels[(self._channels.index(channel) + 1) % len(self._channels)]

    def _living(self) -> Channel:
        """Finds a gateway for a call that must not be repeated."""

        def probe(channel: Channel) -> Channel:
            channel.probe()
            return channel

        return self._persist(probe)

    def probe(self) -> None:
        """Raises what keeps the store or the gateways from answering."""
        self._living()

    def view(self) -> str:
        if not self.settings.is_store:
            raise UnsupportedError("a gateway serves the viewer itself, at the HTTP address that it printed")
        url: str = self._persist(ChildChannel.view)
        return url

    def alone(self) -> "Connection":
        """Returns a connection to one gateway that answers, for work that only that gateway knows of."""
        if len(self._channels) == 1:
            return self
        return Connection(dataclasses.replace(self.settings, url=self._living().url))

    def get(self, ticket: bytes, *, aligned: bool = True) -> tuple[pa.Schema, Batches]:
        """Starts a DoGet. Closing the batches early cancels it. A caller that copies bytes needs no alignment."""
        channel, schema, batches = self._persist(lambda channel: (channel, *channel.get(ticket, aligned=aligned)))
        return schema, self._resuming(channel, batches, ticket, schema)

    def _resuming(self, channel: Channel, batches: Batches, ticket: bytes, schema: pa.Schema) -> Batches:
        """Yields the batches. If the stream breaks, it asks again for the same snapshot and skips the rows it had."""
        rows, resumed = 0, None
        while True:
            try:
                with contextlib.closing(batches):
                    if resumed is not None:
                        rows += resumed.num_rows
                        yield resumed
                    for batch in batches:
                        if count := batch.num_rows:  # an empty batch is a heartbeat, which lets Python see Ctrl-C
                            rows += count
                            yield batch
                return
            except UnavailableError:
                channel.failed = True
                if (commits := (schema.metadata or {}).get(b"isotach:snapshot")) is None:
                    raise
            pinned = json.loads(ticket) | {"snapshot": [int(commit) for commit in commits.split(b",")]}
            channel, batches, resumed = self._persist(_resume, json.dumps(pinned).encode(), schema, rows)
            if resumed is None:
                return

    def array(self, ticket: bytes) -> tuple[pa.Schema | None, np.ndarray] | None:
        """Has a child read a request's values, and their schema if its shape is "array". None means that none can."""
        child = self._child
        return None if child is None else self._persist(self._array, child, ticket)

    def _array(self, channel: Channel, child: Child, ticket: bytes) -> tuple[pa.Schema | None, np.ndarray] | None:
        if self.settings.is_store:
            return child.array(ticket)
        try:
            child.process()
        except UnsupportedError:  # there is no command that fits
            self._child = None
            return None
        try:
            return child.array(ticket, self._channels.index(channel))
        except UnavailableError as error:
            child.close()  # its channel backs off, and would go on failing after the server is back
            if cause := re.fullmatch(r"no answer from a gateway at .*? \((.*)\)", str(error), re.DOTALL):
                raise no_answer(channel.url, cause[1]) from None  # the child's advice is for the command line
            raise
        except UnsupportedError as error:
            if not str(error).startswith("there is no action"):  # as a gateway of an earlier release says
                raise
            self._child = None
            return None

    def small_array(self, ticket: bytes) -> np.ndarray | None:
        """Returns a request's values, or None if they are many. For few, it is quicker than a DoGet."""
        answers = self._persist(_answers, "values", ticket)
        return _small_array(answers[0]) if answers else None

    def small_arrays(self, tickets: Sequence[bytes]) -> list[np.ndarray | None]:
        """Does `small_array` for several requests in one call. It raises the first error."""
        answers = self._persist(_answers, "many_values", b"[%s]" % b",".join(tickets))
        return [None if answer == b"-" else _small_array(answer) for answer in answers]

    def table(self, ticket: bytes) -> pa.Table:
        schema, batches = self.get(ticket)
        return pa.Table.from_batches(batches, schema)

    def listing(self, ticket: bytes) -> pa.Table:
        """Reads a table of the catalogue. It has no snapshot, so after a break it starts again."""

        def read(channel: Channel) -> pa.Table:
            schema, batches = channel.get(ticket)
            return pa.Table.from_batches(self._resuming(channel, batches, ticket, schema), schema)

        return self._persist(read)

    def schema(self, ticket: bytes) -> pa.Schema:
        return self._persist(lambda channel: channel.schema(ticket))

    def act(self, action: str, body: bytes) -> Any:
        """Runs an action, and returns its one result."""
        repeatable = action in _REPEATABLE
        (result,) = self._persist(_answers, action, body) if repeatable else _answers(self._living(), action, body)
        return json.loads(result)

    def follow(self, action: str, body: bytes) -> tuple[Any, Generator[Any, None, None]]:
        """Starts an action that ends only with its gateway. Returns its first result, and the others or heartbeats."""

        def start(channel: Channel) -> tuple[Any, Generator[Any, None, None]]:
            results = (json.loads(result or b"null") for result in channel.results(action, body, patient=True))
            return next(result for result in results if result is not None), results

        return self._persist(start)

    def put(self, command: bytes, schema: pa.Schema, messages: Messages | Callable[[], Messages]) -> Any:
        """Sends metadata and batches, and returns the server's answer. An error of `messages` passes unchanged.

        Given a function that makes the messages, it sends them again after a break.
        """
        if not callable(messages):
            return _put(self._living(), command, schema, messages)

        def send(channel: Channel) -> tuple[Any, Exception | None]:
            try:
                return _put(channel, command, schema, _marked(messages())), None
            except _SourceError as marked:
                return None, marked.args[0]

        answer, error = self._persist(send)
        if error:
            raise error
        return answer


def _put(channel: Channel, command: bytes, schema: pa.Schema, messages: Messages) -> Any:
    answer = channel.put(command, schema, messages)
    if answer is None:
        raise InternalError(f"the gateway at {channel.url} did not confirm the write")
    return json.loads(answer)


def _resume(channel: Channel, ticket: bytes, schema: pa.Schema, skip: int) -> tuple[Channel, Batches, Any]:
    """Restarts a broken stream, skipping `skip` rows, and returns the channel, the stream and its first new batch.

    It reads up to that batch, or the end, before it returns. So a request that crashes every gateway counts as a
    failure each time, and is not retried for ever.
    """
    found, batches = channel.get(ticket)
    if found.equals(schema, check_metadata=True):
        for batch in batches:
            if skip < batch.num_rows:  # a slice would keep the skipped values at the start of its buffers
                return channel, batches, batch.take(np.arange(skip, batch.num_rows)) if skip else batch
            skip -= batch.num_rows
        if skip == 0:
            return channel, batches, None
    batches.close()
    raise ConflictError(
        f"the gateway at {channel.url} has another result than the one that broke off: do all gateways serve one store?"
    )


def _answers(channel: Channel, action: str, body: bytes) -> list[bytes]:
    """Returns an action's results, without the heartbeats."""
    return [result for result in channel.results(action, body) if result]


def _small_array(answer: bytes) -> np.ndarray:
    end = answer.index(b"\n")
    shape = [*map(int, answer[:end].split(b","))] if end else []
    return np.ndarray(shape, np.float32, answer, end + 1).copy()


def _token(token: str | None) -> str:
    token = (os.environ.get("ISOTACH_TOKEN", "") if token is None else token).strip()
    if not re.fullmatch("[!-~]*", token):
        raise InvalidError("token: it holds a space, or a character that is not ASCII", "token")
    return token


class _SourceError(Exception):
    """Carries an error of the data being written, which must not pass for one of the gateway."""


def _marked(messages: Messages) -> Messages:
    try:
        yield from messages
    except Exception as error:
        raise _SourceError(error) from None


@functools.lru_cache(maxsize=32)
def _shared(settings: Settings) -> Connection:
    """Gives all the tasks that a worker unpickles one channel to each gateway, and one child."""
    return Connection(settings)
