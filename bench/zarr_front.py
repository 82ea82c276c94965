"""A global map through /zarr, against xpublish on the same values, with the same client."""

import sys
from contextlib import ExitStack
from functools import partial

import numpy as np
import zarr

from bench.common import Array, cached
from bench.edr import address_of, start, write_zarr
from bench.programs import Programs
from bench.race import EXACT, Contender, check
from bench.report import ISOTACH, Row, duration, verdict
from bench.weather import DET

COMPARED, TURNS = 4, 4


def zarr_front(programs: Programs, seed: int) -> list[Row]:
    workspace = programs.workspace
    programs.load(DET)
    chunks = (1, DET.grid.rows, DET.grid.cols)
    copy = cached(workspace.folder / "peers" / DET.name / "edr" / "maps", partial(write_zarr, workspace, chunks))
    with ExitStack() as stack:
        flags = ("--store", workspace.store, "--flight", "127.0.0.1:0", "--http", "127.0.0.1:0")
        gateway = start(stack, programs.binary, "serve", *flags)
        peer = start(stack, sys.executable, "-m", "bench.edr_peer", copy)

        def reader(name: str, url: str) -> Contender:
            array = zarr.open_array(url, mode="r")

            def answer(lead: int) -> Array:
                return np.asarray(array[lead])

            return Contender(name, name, answer)

        ours = reader(ISOTACH, f"{address_of(gateway)}/zarr/{DET.name}/run=latest/t2m")
        theirs = reader("xpublish", f"{address_of(peer)}/datasets/maps/zarr/t2m")
        # xpublish keeps the chunks that it has sent, so each lead is timed once.
        leads = np.random.default_rng(seed).permutation(len(DET.leads)).tolist()
        check([ours, theirs], leads[:COMPARED], EXACT)
        for turn in range(TURNS):
            for contender in (ours, theirs):
                contender.run_round(leads[COMPARED + turn :: TURNS])
    ratio = theirs.median / ours.median
    times = duration(ours.median), theirs.name, duration(theirs.median)
    return [Row("a map as Zarr over HTTP", *times, f"{ratio:.3g} x", "1 x", verdict(ratio >= 1))]
