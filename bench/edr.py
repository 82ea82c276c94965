"""Position and area requests over HTTP, against xpublish-edr on the same values in Zarr."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import numpy as np
import xarray as xr

from bench import grib
from bench.common import CORES, ROOT, Array, cached, say
from bench.peers import LZ4
from bench.programs import Programs
from bench.report import Row, verdict
from bench.weather import DET, FIRST_RUN
from bench.workspace import Workspace

CLIENTS = (1, 50, 100)
TARGETS = {"position": 20, "area": 5}
CASES = 500
CASES_COMPARED = 20
# The peer's copies, as times by rows by columns. The quicker for each query counts.
CHUNKS = {"series": (120, 16, 16), "days": (24, 64, 64)}
AREA_HOURS = 24
AREA_RADIUS = 3


@dataclass(frozen=True)
class Load:
    rate: float
    failed: int


def write_zarr(workspace: Workspace, chunks: tuple[int, ...], folder: Path) -> None:
    coords = {
        "time": ("time", [FIRST_RUN + timedelta(hours=lead) for lead in DET.leads], {"axis": "T"}),
        "lat": ("lat", DET.grid.lats, {"axis": "Y", "standard_name": "latitude", "units": "degrees_north"}),
        "lon": ("lon", DET.grid.lons, {"axis": "X", "standard_name": "longitude", "units": "degrees_east"}),
    }
    values = grib.read(DET, "t2m", workspace.grib(DET))[0]
    dataset = xr.Dataset({"t2m": (list(coords), values, {"units": "K"})}, coords)
    encoding = {"chunks": chunks, "compressors": [LZ4], "_FillValue": None}
    dataset.to_zarr(folder, encoding={"t2m": encoding}, consolidated=False)


def position(random: np.random.Generator) -> dict[str, str]:
    [(lat, lon)] = DET.grid.scatter(random, 1)
    return {"coords": f"POINT({lon:.7f} {lat:.7f})"}


def area(random: np.random.Generator) -> dict[str, str]:
    """A hexagon of about 370 cells, for a day."""
    centre, angles = random.uniform((-170, -80), (170, 80)), random.uniform(0, 1) + np.arange(6) * np.pi / 3
    corners = [f"{x:.5f} {y:.5f}" for x, y in centre + AREA_RADIUS * np.stack([np.cos(angles), np.sin(angles)], 1)]
    first = FIRST_RUN + timedelta(hours=AREA_HOURS * int(random.integers(len(DET.leads) // AREA_HOURS)))
    last = first + timedelta(hours=AREA_HOURS - 1)
    return {
        "coords": f"POLYGON(({','.join([*corners, corners[0]])}))",
        "datetime": f"{first.isoformat()}/{last.isoformat()}",
    }


def paths_of(query: str, cases: Sequence[dict[str, str]], extra: dict[str, str]) -> list[str]:
    return [f"/{query}?" + urlencode(case | extra | {"parameter-name": "t2m"}, quote_via=quote) for case in cases]


def values_at(url: str) -> Array:
    """Returns the values in order of time, row and column. Isotach has nulls round an area, where the peer has none."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=120)
    connection.request("GET", f"{parts.path}?{parts.query}")
    response = connection.getresponse()
    text = response.read()
    connection.close()
    if response.status != 200:
        raise RuntimeError(f"{url} gave {response.status}: {text!r}")
    return np.array([value for value in json.loads(text)["ranges"]["t2m"]["values"] if value is not None], np.float32)


def load(program: Path, servers: Sequence[str], paths: Sequence[str], clients: int, seconds: float) -> Load:
    command = [str(program), f"-clients={clients}", f"-for={seconds}s", *servers]
    done = subprocess.run(command, input="\n".join(paths), text=True, stdout=subprocess.PIPE, check=True)
    counts: dict[str, Any] = json.loads(done.stdout)
    return Load(counts["answered"] / counts["seconds"], counts["failed"])


def start(stack: ExitStack, *command: str | Path) -> subprocess.Popen[str]:
    server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT))
    stack.callback(server.terminate)
    return server


def address_of(server: subprocess.Popen[str]) -> str:
    for line in server.stdout or ():
        if found := re.search(r"http://127\.0\.0\.1:\d+", line):
            return found.group()
    raise RuntimeError(f"{server.args!r} did not start")


def row_of(query: str, clients: int, ours: Load, theirs: Load, chunks: str) -> Row:
    def rate(found: Load) -> str:
        return f"{found.rate:,.{0 if found.rate >= 100 else 1}f}/s, {found.failed} errors"

    ratio, target = ours.rate / theirs.rate, TARGETS[query]
    return Row(
        f"edr {query}, {clients} at once",
        rate(ours),
        f"xpublish-edr ({chunks})",
        rate(theirs),
        f"{ratio:.3g} x",
        f"{target} x, no errors",
        verdict(ratio >= target and not ours.failed),
    )


def edr(programs: Programs, seconds: float, seed: int) -> list[Row]:
    workspace, random = programs.workspace, np.random.default_rng(seed)
    programs.load(DET)
    run = partial(load, programs.build("bench/load"))
    copies = [
        cached(workspace.folder / "peers" / DET.name / "edr" / name, partial(write_zarr, workspace, chunks))
        for name, chunks in CHUNKS.items()
    ]
    rows = []
    with ExitStack() as stack:
        anywhere = "127.0.0.1:0"
        flags = ("--store", workspace.store, "--flight", anywhere, "--http", anywhere)
        gateway = start(stack, programs.binary, "serve", *flags)
        workers = [start(stack, sys.executable, "-m", "bench.edr_peer", *copies) for _ in range(CORES)]
        ours = f"{address_of(gateway)}/edr/collections/{DET.name}.surface"
        addresses = [address_of(worker) for worker in workers]
        peers = {name: [f"{address}/datasets/{name}/edr" for address in addresses] for name in CHUNKS}

        # The nearest cell is the peer's default, and its quicker way.
        for query, draw, extra in ("position", position, {"interpolation": "nearest"}), ("area", area, {}):
            cases = [draw(random) for _ in range(CASES)]
            our_paths, their_paths = paths_of(query, cases, extra), paths_of(query, cases, {})
            for i in range(CASES_COMPARED):
                answer = values_at(ours + our_paths[i])
                for servers in peers.values():
                    np.testing.assert_array_equal(answer, values_at(servers[i % CORES] + their_paths[i]))
            trials = {name: run(servers, their_paths, CORES, seconds).rate for name, servers in peers.items()}
            best = max(trials, key=trials.__getitem__)
            run([ours], our_paths, CORES, seconds)
            for clients in CLIENTS:
                own = run([ours], our_paths, clients, 3 * seconds)
                theirs = run(peers[best], their_paths, clients, 3 * seconds)
                rows.append(row_of(query, clients, own, theirs, " x ".join(map(str, CHUNKS[best]))))
                say(f"  {rows[-1].job}: {rows[-1].isotach} against {rows[-1].theirs}")
    return rows
