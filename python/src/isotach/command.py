"""Finds the `isotach` command, which holds the engine."""

import functools
import json
import os
import re
import shutil
import site
import sys
from pathlib import Path

from isotach.errors import IsotachError, UnsupportedError, of_kind


def find() -> str:
    """Returns the path of the command."""
    path = os.environ.get("ISOTACH_BIN") or _installed() or shutil.which("isotach")
    if path is None or sys.platform == "win32":
        raise UnsupportedError(
            "this needs the isotach command, which this installation lacks: install a wheel for this platform, or "
            "install from source where Go is present, or name the command in ISOTACH_BIN. isotach.connect needs none"
        )
    return path


@functools.cache
def _installed() -> str | None:
    """Looks where pip has put the wheel's command, and then beside the .venv of a checkout or a release archive."""
    packages = Path(__file__).parent.parent
    for record in packages.glob("isotach-*.dist-info/RECORD"):
        if script := re.search(r"^[^,\n]*bin/isotach(?=,)", record.read_text(), re.MULTILINE):
            # pip's --target moves the scripts, and leaves the record as it was.
            return next((str(path) for path in (packages / "bin/isotach", packages / script[0]) if path.exists()), None)
    beside = Path(sys.prefix).parent / "bin/isotach"
    return str(beside) if Path(sys.prefix).name == ".venv" and beside.exists() else None


def environment() -> dict[str, str]:
    """Tells the command of this Python, and of its packages, among which are the C libraries of ingest."""
    folders = [str(Path(__file__).parent.parent), *site.getsitepackages()]
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    return {"ISOTACH_PYTHON": sys.executable, **os.environ, "ISOTACH_PYTHON_PATH": os.pathsep.join(folders)}


def failure(described: bytes | str) -> IsotachError:
    """Returns an error that the command has described in JSON."""
    error = json.loads(described)
    return of_kind(error["kind"])(error["message"], error["key"] or None)
