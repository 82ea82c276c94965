"""What the commands under test are started with."""

import os
import sys

SETTINGS_THAT_TESTS_INHERIT = {"ISOTACH_ECCODES", "ISOTACH_KERNEL"}


def environment(extra):
    """Keeps the developer's ISOTACH_STORE or ISOTACH_SERVER away from the commands under test."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("ISOTACH_") or name in SETTINGS_THAT_TESTS_INHERIT
    }
    inherited["VIRTUAL_ENV"] = sys.prefix  # where ingest finds ecCodes
    return inherited | {name: str(value) for name, value in (extra or {}).items()}
