"""Spark's options, which are all text."""

import ast
import contextlib
import json
import os
from collections.abc import Collection, Mapping
from typing import Any

from isotach import places
from isotach.connection import DEFAULT_URL, Settings
from isotach.errors import InvalidError
from isotach.request import encode
from isotach.spark.gateways import Gateways

CONNECTION_OPTIONS = ("url", "token", "tls_root_certs", "timeout")
READ_OPTIONS = (*CONNECTION_OPTIONS, "request", "partitions", "columns")


class Options:
    def __init__(self, given: Mapping[str, str | None]) -> None:
        self.texts = {name.lower(): _without_python(text) for name, text in given.items() if text is not None}
        if path := self.texts.pop("path", None):  # from load("ens") or save("ens")
            self.texts.setdefault("dataset", path)

    def allow(self, names: Collection[str]) -> None:
        if unknown := self.texts.keys() - set(names):
            name = min(unknown)
            raise InvalidError(f"{name}: there is no such option; there are {', '.join(sorted(names))}", name)

    def items(self, name: str) -> list[str]:
        """Reads a list, as JSON or with commas."""
        text = self.texts.get(name, "")
        items = self._json(name, list) if text.startswith("[") else text.split(",")
        return [str(item).strip() for item in items if str(item).strip()]

    def by_column(self, name: str) -> dict[str, str]:
        """Reads a=x,b=y or its JSON. A value without a name is for every column, "*"."""
        if self.texts.get(name, "").startswith("{"):
            return {column: str(value) for column, value in self._json(name, dict).items()}
        pairs = (item.rpartition("=") for item in self.items(name))
        return {column.strip() or "*": value.strip() for column, _, value in pairs}

    def word(self, name: str, *words: str) -> str | None:
        word = self.texts[name].lower() if name in self.texts else None
        if word is not None and word not in words:
            raise InvalidError(f"{name}: {word!r} is none of {', '.join(words)}", name)
        return word

    def flag(self, name: str) -> bool | None:
        return None if (word := self.word(name, "true", "false")) is None else word == "true"

    def count(self, name: str, most: int) -> int | None:
        if (text := self.texts.get(name)) is not None and not (text.isdecimal() and 1 <= int(text) <= most):
            raise InvalidError(f"{name}: {text!r} is not a whole number from 1 to {most}", name)
        return None if text is None else int(text)

    def _json(self, name: str, kind: type) -> Any:
        with contextlib.suppress(ValueError):
            if isinstance(value := json.loads(self.texts[name]), kind):
                return value
        raise InvalidError(f"{name}: {self.texts[name][:80]!r} is not a JSON {kind.__name__}", name)

    def gateways(self) -> Gateways:
        certificates = self.texts["tls_root_certs"].encode() if "tls_root_certs" in self.texts else None
        urls = ",".join(self.items("url")) or DEFAULT_URL
        return Gateways(Settings(urls, self.texts.get("token"), certificates, self.count("timeout", 10**6)))

    def request(self, gateways: Gateways) -> dict[str, Any]:
        """Returns the request. The server reads its keys, just as it reads the command line's."""
        keys = {name: [_with_file(name, text)] for name, text in self.texts.items() if name not in READ_OPTIONS}
        request = self._json("request", dict) if "request" in self.texts else {}
        request |= gateways.own.act("parse", encode(keys))
        if request.pop("shape", "table") != "table":
            raise InvalidError("shape: a DataFrame is always a table", "shape")
        return dict(request)


def _without_python(text: str) -> str:
    """PySpark sends a list, tuple or dict as Python prints it. That becomes JSON."""
    text = text.strip()
    if text.startswith(("[", "(", "{")):
        try:
            json.loads(text)
        except ValueError:
            with contextlib.suppress(ValueError, TypeError, SyntaxError):
                return json.dumps(ast.literal_eval(text))
    return text


def _with_file(name: str, text: str) -> str:
    """Reads a file of points or areas here, since the server sees none of the driver's files."""
    if name not in ("points", "areas") or text.startswith(("[", "{")):
        return text
    is_path = os.path.isfile(text) or text.lower().endswith((".csv", "json", ".wkt"))  # noqa: PTH113 (Path raises on long text)
    return json.dumps(places.READERS[name](text)) if is_path else text
