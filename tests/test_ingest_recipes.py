"""The recipes of docs/sources.md, on one run and two leads, against a server on loopback."""

import bz2
import json
import re
import shlex
from pathlib import Path

import eccodes
import numpy as np
import pytest
from test_ingest_remote import ingest, server  # noqa: F401

from bench import gfs, icosahedron

PAGE = (Path(__file__).parents[1] / "docs/sources.md").read_text()
RECIPES = {
    re.search(r"--dataset (\w+)", block)[1]: shlex.split(block.replace("\\\n", ""))[6:]
    for block in re.findall(r"```sh\n(isotach ingest .*?)```", PAGE, re.DOTALL)
}
LEADS = 0, 6
# Category, number, type of surface and its value.
CODES = {
    "TMP:2 m above ground": (0, 0, 103, 2), "DPT:2 m above ground": (0, 6, 103, 2),
    "UGRD:10 m above ground": (2, 2, 103, 10), "VGRD:10 m above ground": (2, 3, 103, 10),
    "PRMSL:mean sea level": (3, 1, 101, 0), "APCP:surface": (1, 8, 1, 0), "TMP:surface": (0, 0, 1, 0),
} | {
    f"{name}:{level} mb": (*gfs.ALOFT[name], 100, 100 * level)
    for name in ("TMP", "HGT", "UGRD", "VGRD")
    for level in (850, 700, 500)
}  # fmt: skip
KEYS = "parameterCategory", "parameterNumber", "typeOfFirstFixedSurface", "scaledValueOfFirstFixedSurface"
VALUES = np.random.default_rng(0).random((19, 36))
LAMBERT = {
    "gridDefinitionTemplateNumber": 30, "Nx": 36, "Ny": 19, "shapeOfTheEarth": 6, "scanningMode": 64,
    "latitudeOfFirstGridPointInDegrees": 21.138, "longitudeOfFirstGridPointInDegrees": 237.28, "LoVInDegrees": 262.5,
    "LaDInDegrees": 38.5, "Latin1InDegrees": 38.5, "Latin2InDegrees": 38.5,
    "DxInMetres": 150_000, "DyInMetres": 150_000,
}  # fmt: skip


def encode(field, lead, member=None, **keys):
    is_sum = field.startswith("APCP")
    keys |= {"dataDate": 20261201, "dataTime": 0, "productDefinitionTemplateNumber": 8 * is_sum}
    if member is not None:
        keys |= {"productDefinitionTemplateNumber": 1 + 10 * is_sum, "perturbationNumber": member}
        keys |= {"numberOfForecastsInEnsemble": 30}
    keys |= {"typeOfStatisticalProcessing": 1, "stepRange": f"0-{lead}"} if is_sum else {"step": lead}
    return gfs.encode(
        VALUES + lead, **keys, **dict(zip(KEYS, CODES[field], strict=True)), scaleFactorOfFirstFixedSurface=0
    )


def ncep(lead, fields=CODES, member=None, **keys):
    data, inventory = b"", ""
    for number, field in enumerate((f for f in fields if lead or not f.startswith("APCP")), 1):
        when = f"0-{lead} hour acc fcst" if field.startswith("APCP") else f"{lead} hour fcst" if lead else "anl"
        ensemble = "" if member is None else f"ENS=+{member}" if member else "ENS=low-res ctl"
        inventory += f"{number}:{len(data)}:d=2026120100:{field}:{when}:{ensemble}\n"
        data += encode(field, lead, member, **keys)
    return data, inventory.encode()


def ecmwf(lead):
    """ecCodes itself gives the keys of the index."""
    data, index = b"", ""
    for member in (1, 2, 3):
        for field in ("TMP:2 m above ground", "APCP:surface", "TMP:850 mb", "TMP:500 mb", "UGRD:850 mb"):
            mars = {"centre": 98, "setLocalDefinition": 1, "localDefinitionNumber": 1, "stream": "enfo", "type": "pf"}
            message = encode(field, lead, member, **mars)
            handle = eccodes.codes_new_from_message(message)
            names = ["date", "stream", "type", "levtype", "step", "number"] + ["levelist"] * field.endswith("mb")
            keys = {name: eccodes.codes_get_string(handle, "mars." + name) for name in names}
            keys |= {"time": "0000", "param": eccodes.codes_get(handle, "shortName")}
            index += json.dumps(keys | {"_offset": len(data), "_length": len(message)}) + "\n"
            data += message
    return data, index.encode()


def files_of(model, lead):
    """Yields each file's path, its content and its index."""
    if model == "gfs":
        yield f"gfs.20261201/00/atmos/gfs.t00z.pgrb2.0p25.f{lead:03}", *ncep(lead)
    for member, name in enumerate(["c00", "p01", "p02"] if model == "gefs" else []):
        yield (
            f"gefs.20261201/00/atmos/pgrb2ap5/ge{name}.t00z.pgrb2a.0p50.f{lead:03}",
            *ncep(lead, list(CODES)[:7], member),
        )
    if model == "hrrr":
        yield f"hrrr.20261201/conus/hrrr.t00z.wrfsfcf{lead:02}.grib2", *ncep(lead, list(CODES)[:7], **LAMBERT)
    if model == "ens":
        yield f"forecasts/20261201/00z/ifs/0p25/enfo/20261201000000-{lead}h-enfo-ef.grib2", *ecmwf(lead)
    if model == "icon":
        name = f"weather/nwp/icon/grib/00/t_2m/icon_global_icosahedral_single-level_2026120100_{lead:03}_T_2M.grib2.bz2"
        yield name, bz2.compress(icosahedron.encode(np.resize(VALUES, 1280) + lead, step=lead)), None
    if model == "icon_eu":
        name = "weather/nwp/icon-eu/grib/00/{}/icon-eu_europe_regular-lat-lon_{}-level_2026120100_{:03}_{}.grib2.bz2"
        yield (
            name.format("t_2m", "single", lead, "T_2M"),
            bz2.compress(encode("TMP:2 m above ground", lead, centre=78)),
            None,
        )
        for level in (850, 500):
            yield (
                name.format("t", "pressure", lead, f"{level}_T"),
                bz2.compress(encode(f"TMP:{level} mb", lead, centre=78)),
                None,
            )


FIELDS = {"gfs": 27, "gefs": 6, "hrrr": 7, "ens": 12, "icon_eu": 6, "icon": 2}


@pytest.mark.parametrize("model", RECIPES)
def test_recipe(server, ingest, client, dataset, tmp_path, model):  # noqa: F811
    for lead in LEADS:
        for name, data, index in files_of(model, lead):
            (path := server.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            if index:
                (path.with_suffix(".index") if model == "ens" else Path(f"{path}.idx")).write_bytes(index)
    smaller = {"--runs": "2026-12-01", "--leads": "0,6", "--members": "0..1" if model == "gefs" else "1..2"}
    if model == "icon":
        smaller["--grid"] = str(icosahedron.Icosahedron(2, 2).write_grid(tmp_path / "grid.nc"))
    words = [smaller.get(before, word) for before, word in zip(["", *RECIPES[model]], RECIPES[model], strict=False)]
    words = [re.sub("^https://[^/]+", server.url, word) for word in words]
    assert all(word.startswith(server.url) for word in words if "://" in word)

    said = ingest(*words)
    assert f"added {FIELDS[model]} fields" in said
    assert "run 2026-12-01T00:00:00Z is sealed" in said
    assert "note" not in said
    values = client.read(dataset, "t2m", lead="6h").to_numpy()
    assert 6 <= np.nanmin(values) < np.nanmax(values) <= 7
