"""Runs `isotach ingest`, and shows its progress."""

import glob
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from isotach import command
from isotach.connection import Settings
from isotach.errors import InternalError, InvalidError, IsotachError, NotFoundError
from isotach.request import as_list

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Progress = Callable[[str, int, int], object]

_EVENT = "\x1e"  # begins the lines of standard error that are JSON
_NOT_FLAGS = ("store", "server", "token", "tls_ca", "json", "watch")


def run(
    settings: Settings, dataset: str, sources: Sources, flags: Mapping[str, Any], progress: Progress
) -> dict[str, Any]:
    """Returns the command's summary."""
    if refused := next((name for name in _NOT_FLAGS if name in flags), None):
        raise InvalidError(f"{refused}: this is only for the command, `isotach ingest`", refused)
    words = ["ingest", f"--dataset={dataset}", *_flags(flags), "--", *expand(sources)]
    with tempfile.NamedTemporaryFile() as roots:
        # Other users can see a command's flags, and a store's URL may hold a password.
        environment = command.environment() | {"ISOTACH_EVENTS": "json"}
        for name in ("STORE", "SERVER", "WATCH", "TLS_CA"):
            environment.pop(f"ISOTACH_{name}", None)
        environment["ISOTACH_STORE" if settings.is_store else "ISOTACH_SERVER"] = settings.url
        if settings.token is not None:
            environment["ISOTACH_TOKEN"] = settings.token
        if settings.tls_root_certs:
            roots.write(settings.tls_root_certs)
            roots.flush()
            environment["ISOTACH_TLS_CA"] = roots.name
        summary: dict[str, Any] = _answer(words, environment, progress)
    return summary


def inspect(path: str, flags: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns what `isotach inspect` lists."""
    environment = command.environment() | {"ISOTACH_EVENTS": "json"}
    contents: list[dict[str, Any]] = _answer(["inspect", *_flags(flags), "--", path], environment, lambda *_: None)
    return contents


def _answer(words: list[str], environment: dict[str, str], progress: Progress) -> Any:
    with tempfile.TemporaryFile() as output:
        _follow([command.find(), words[0], "--json", *words[1:]], environment, output, progress)
        output.seek(0)
        return json.load(output)


def _follow(words: list[str], environment: dict[str, str], output: Any, progress: Progress) -> None:
    failure: IsotachError | None = None
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=environment, errors="replace", start_new_session=True, **streams) as process:
        try:
            for line in process.stderr or ():
                if not line.startswith(_EVENT):
                    sys.stderr.write(line)
                elif "kind" in (event := json.loads(line[1:])):
                    failure = command.failure(line[1:])
                else:
                    progress(event["label"], event["done"], event["total"])
        except BaseException:
            process.send_signal(signal.SIGINT)  # it then drops what it has staged
            process.communicate()
            raise
    if process.returncode:
        raise failure or InternalError(f"isotach {words[1]} ended with status {process.returncode}")


def expand(sources: Sources) -> list[str]:
    """Expands patterns as a shell would. URLs and templates are the command's to expand."""
    paths = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        path = os.path.expanduser(source)  # noqa: PTH111 (a Path would spoil a URL)
        if "://" in path or "{" in path or Path(path).exists() or glob.escape(path) == path:
            paths.append("./-" if path == "-" else path)
        elif matches := sorted(glob.glob(path, recursive=True)):  # noqa: PTH207 (the pattern may be absolute)
            paths += matches
        else:
            raise NotFoundError(f"no file matches {path}")
    if not paths:
        raise InvalidError("name some files or folders to ingest")
    return paths


def _flags(flags: Mapping[str, Any]) -> list[str]:
    return [_flag(name, value) for name, value in flags.items() if value is not None and value is not False]


def _flag(name: str, value: Any) -> str:
    flag = "--" + name.replace("_", "-")
    if value is True:
        return flag
    if isinstance(value, os.PathLike):
        return f"{flag}={os.fspath(value)}"
    if isinstance(value, Mapping):
        return f"{flag}=" + ",".join(f"{key}={given}" for key, given in value.items())
    if isinstance(value, slice):
        first, last, step = (_text(name, end) for end in (value.start, value.stop, value.step))
        return f"{flag}={first}..{last}" + (f"/{step}" if step else "")
    return f"{flag}={_text(name, value)}"


def _text(name: str, value: Any) -> str:
    return "" if value is None else ",".join(map(str, as_list(name, value)))


class Bar:
    """A line on standard error that is drawn anew at each call, and wiped at the end."""

    _WIDTH = 30

    def __init__(self) -> None:
        self._length = 0

    @staticmethod
    def is_seen() -> bool:
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

    def __call__(self, label: str, done: int, total: int) -> None:
        if total <= 0:
            self._draw(f"{label} {done / 1e6:,.0f} MB")
        else:
            filled = min(self._WIDTH, self._WIDTH * done // total)
            self._draw(f"{label} [{'#' * filled:.<{self._WIDTH}}] {min(1, done / total):.0%}")

    def _draw(self, text: str) -> None:
        print(f"\r{text:<{self._length}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self._length = len(text)

    def close(self) -> None:
        if self._length:
            self._draw("")
