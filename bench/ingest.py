"""The writing job: the ensemble from GRIB into both layouts, against ecCodes and two Zarr copies."""

import shutil
import time
from collections.abc import Collection

import pyarrow as pa

from bench import grib
from bench.common import Array
from bench.peers import COPIES
from bench.programs import Programs, measure
from bench.race import EXACT, Timing, compare
from bench.report import ISOTACH, Row, Target, judge, memory_row
from bench.weather import ENS

PEER = "ecCodes, then two Zarr copies"


def ingest(programs: Programs, peers: Collection[str]) -> list[Row]:
    """Times each side once, since that takes seconds. Only Isotach's time includes syncing to the disk."""
    files, scratch = programs.workspace.grib(ENS), programs.workspace.scratch()
    for file in files.iterdir():
        file.read_bytes()

    seconds, peak = measure(*programs.ingest_command(ENS, scratch / "isotach"))

    def read_back(*flags: str) -> Array:
        source = "--store", str(scratch / "isotach"), "--dataset", ENS.name, "--variables", "t2m"
        stream = programs.command("read", *source, *flags, "--shape", "values", "--format", "arrow")
        values: Array = pa.ipc.open_stream(stream).read_all().column(0).to_numpy()
        return values

    contenders = [Timing(ISOTACH, ISOTACH, seconds=[seconds])]
    if "zarr" in peers:
        start = time.perf_counter()
        cube = grib.read(ENS, "t2m", files)
        for copy in COPIES:
            if copy.peer == "zarr" and not copy.tuned:
                copy.write(cube, scratch / copy.name)
        contenders.append(Timing(PEER, PEER, seconds=[time.perf_counter() - start]))
        compare("a map", read_back("--member", "7", "--lead", "18h"), cube[7, 3].ravel(), EXACT)
        compare("a series", read_back("--points", "40,0"), cube[:, :, 200, 720].ravel(), EXACT)
    shutil.rmtree(scratch)
    return [*judge("ingest", contenders, [Target(PEER, ahead=3)]), memory_row("ingest", peak)]
