"""What every part of the benchmark needs: array types, a pool of threads, and a cache of built folders."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy.typing as npt

Array = npt.NDArray[Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

ROOT = Path(__file__).parent.parent
CORES = len(os.sched_getaffinity(0))
_pool = ThreadPoolExecutor(CORES)


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like map, with one task for each core, since a task for each item would cost more than small items do."""
    listed = list(items)
    share = -(-len(listed) // CORES)
    parts = _pool.map(
        lambda start: [work(item) for item in listed[start : start + share]], range(0, len(listed), share)
    )
    return [result for part in parts for result in part]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def cached(folder: Path, build: Callable[[Path], object]) -> Path:
    """Builds a folder unless it exists. An interrupted build leaves nothing under its name."""
    if not folder.exists():
        say(f"building {folder}")
        partial = folder.with_name(folder.name + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        build(partial)
        partial.rename(folder)
    return folder
