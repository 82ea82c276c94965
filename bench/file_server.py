"""A web server on loopback that is as slow, strict and unreliable as it is told to be. Tests use it too."""

import contextlib
import email.utils
import os
import random
import re
import socket
import struct
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self


@dataclass
class FileServer:
    folder: Path
    delay: float = 0
    # Further requests at once are refused with 429.
    most_at_once: int = 1000
    # The share of answers that break off halfway, and of those that are a 500.
    resets: float = 0
    errors: float = 0
    takes_ranges: bool = True

    requests: list[str] = field(default_factory=list)
    sent: int = 0
    at_once: int = 0
    peak: int = 0
    refusals: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)
    chance: random.Random = field(default_factory=lambda: random.Random(0))

    def __enter__(self) -> Self:
        self.listener = Listener(("127.0.0.1", 0), type("Bound", (Handler,), {"files": self}))
        self.url = f"http://127.0.0.1:{self.listener.server_port}"
        threading.Thread(target=self.listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.listener.shutdown()
        self.listener.server_close()


class Listener(ThreadingHTTPServer):
    request_queue_size = 256


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    files: FileServer

    def log_message(self, *_: object) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the client was killed
            super().handle()

    def do_GET(self) -> None:
        files = self.files
        with files.lock:
            files.requests.append(self.path)
            is_refused, luck = files.at_once >= files.most_at_once, files.chance.random()
            files.refusals += is_refused
            files.at_once += not is_refused
            files.peak = max(files.peak, files.at_once)
        if is_refused:
            return self.head(429, 0)
        time.sleep(files.delay)
        with files.lock:
            files.at_once -= 1
        path = files.folder / self.path.partition("?")[0].lstrip("/")
        if luck > 1 - files.errors:
            return self.head(500, 0)
        return self.send_file(path, luck < files.resets) if path.is_file() else self.head(404, 0)

    do_HEAD = do_GET

    def head(self, status: int, length: int, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(length), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def send_file(self, path: Path, breaks_off: bool) -> None:
        with path.open("rb") as file:
            about = os.fstat(file.fileno())
            status, start, end = 200, 0, about.st_size
            headers = {"Last-Modified": email.utils.formatdate(about.st_mtime, usegmt=True)}
            if self.files.takes_ranges and (span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
                status, start, end = 206, int(span[1]), min(end, int(span[2] or end) + 1)
                headers["Content-Range"] = f"bytes {start}-{end - 1}/{about.st_size}"
                if start >= end:
                    return self.head(416, 0)
            self.head(status, end - start, headers)
            count = 0 if self.command == "HEAD" else (end - start) // (1 + breaks_off)
            with self.files.lock:
                self.files.sent += count
            if count:
                self.connection.sendfile(file, start, count)
        if breaks_off:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
        return None
