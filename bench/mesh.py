"""ICON's global mesh of 2.9 million cells, against the same weather on a regular grid."""

import functools
import shutil
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

import isotach
from bench import gfs
from bench.common import Array, cached
from bench.icosahedron import Icosahedron, encode
from bench.programs import Programs, measure
from bench.race import Case, Contender, Tolerance, check, race
from bench.report import ISOTACH, Row, Target, duration, judge, memory_row, verdict
from bench.weather import GLOBE, SPACING, Forecast, Weather

REGULAR = "a regular grid"
FORECAST = Forecast("mesh", GLOBE, leads=range(8))


def write(weather: Weather, folder: Path) -> None:
    """Both are packed as DWD's files are, with 16 bits and CCSDS."""
    mesh = Icosahedron(3, 7)
    mesh.write_grid(folder / "grid.nc")
    places = (90 - mesh.centres[0]) / SPACING, (mesh.centres[1] - GLOBE.west) % 360 / SPACING
    with (folder / "mesh.grib2").open("wb") as on_mesh, (folder / "regular.grib2").open("wb") as regular:
        for lead, values in zip(FORECAST.leads, weather.values(FORECAST, "t2m", 0), strict=True):
            at_centres = map_coordinates(np.column_stack([values, values[:, 0]]), places, order=1)
            on_mesh.write(encode(at_centres, step=lead, packingType="grid_ccsds"))
            from_greenwich = np.roll(values, round(GLOBE.west / SPACING), axis=1)
            regular.write(gfs.encode(from_greenwich, step=lead, bitsPerValue=16, packingType="grid_ccsds", paramId=167))


def mesh_job(programs: Programs, seed: int, seconds: float) -> list[Row]:
    workspace = programs.workspace
    files, store = cached(workspace.folder / "mesh", functools.partial(write, workspace.weather)), workspace.scratch()
    ingest = programs.binary, "ingest", "--store", store, "--dataset"
    took, memory = measure(*ingest, "mesh", "--grid", files / "grid.nc", files / "mesh.grib2")
    measure(*ingest, "regular", files / "regular.grib2")
    rows = [Row("mesh: ingest with its grid file", duration(took)), memory_row("ingest of a mesh", memory)]

    with isotach.open(store) as client:

        def point(dataset: str, case: Case) -> Array:
            return client.read(dataset, "t2m", points=[case]).to_numpy()

        contenders = [
            Contender(REGULAR, REGULAR, functools.partial(point, "regular")),
            Contender(ISOTACH, ISOTACH, functools.partial(point, "mesh")),
        ]
        cases = [tuple(place) for place in GLOBE.scatter(np.random.default_rng(seed), 50)]
        check(contenders, cases, Tolerance(each=2, mean=1))  # the mesh has been interpolated twice
        race(contenders, cases, seconds)
        rows += judge("mesh: a point", contenders, [Target(REGULAR, within=2)])
        client.ingest("maps", files / "mesh.grib2", grid=files / "grid.nc", layouts="map")
        stored, grib = client.runs("maps")["bytes"][0].as_py(), (files / "mesh.grib2").stat().st_size
    sizes = f"{stored / 1e6:.1f} MB", "its GRIB", f"{grib / 1e6:.1f} MB", f"{stored / grib:.2f} x its size"
    shutil.rmtree(store)
    return [*rows, Row("mesh: the map layout", *sizes, "no larger", verdict(stored <= grib))]
