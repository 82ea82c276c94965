"""The main job, in installations outside the checkout that are made as docs/deploy.md says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import eccodes
import numpy as np
import pytest
import xarray as xr

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
VALUES = np.arange(20.0).reshape(4, 5) + 270
READ = """
import sys, isotach
assert isotach.__file__.startswith(sys.prefix), isotach.__file__
for dataset in "grib", "netcdf":
    print(isotach.connect(sys.argv[1]).read(dataset, "t2m").to_numpy().ravel().tolist())
"""

# Nothing of the checkout's environment may help.
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("ISOTACH_", "MAKE")) and name not in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH")
}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=CLEAN, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(requirement, folder):
    run(sys.executable, "-m", "venv", "--without-pip", ".venv", cwd=folder)
    pip = sys.executable, "-m", "pip", "--python", ".venv/bin/python"
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "scripts/requirements/run.txt", requirement, cwd=folder)


def write_files(folder):
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    keys = {
        "shortName": "2t", "Ni": 5, "Nj": 4, "iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1,
        "latitudeOfFirstGridPointInDegrees": 50, "latitudeOfLastGridPointInDegrees": 47,
        "longitudeOfFirstGridPointInDegrees": 10, "longitudeOfLastGridPointInDegrees": 14, "bitsPerValue": 16,
    }  # fmt: skip
    for key, value in keys.items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set_values(message, VALUES.ravel())
    (folder / "grib").write_bytes(eccodes.codes_get_message(message))
    eccodes.codes_release(message)
    coords = {
        "time": np.array(["2027-01-01"], "datetime64[ns]"),
        "lat": ("lat", np.arange(50.0, 46, -1), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(10.0, 15), {"units": "degrees_east"}),
    }
    xr.DataArray([VALUES], coords, list(coords), "t2m", {"units": "K"}).to_netcdf(folder / "netcdf", engine="netcdf4")


def do_the_main_job(installation, folder):
    command = installation / "bin/isotach"
    write_files(folder)
    for name in "grib", "netcdf":
        run(command, "ingest", "--store", "data", "--dataset", name, name, cwd=folder)
    serve = command, "serve", "--store", "data", "--flight", "127.0.0.1:0", "--http", ""
    with subprocess.Popen(serve, cwd=folder, env=CLEAN, stdout=subprocess.PIPE, text=True) as gateway:
        try:
            url = re.search(r"grpc://\S+", gateway.stdout.readline())[0]
            answers = run(installation / ".venv/bin/python", "-c", READ, url, cwd=folder)
        finally:
            gateway.terminate()
    assert answers.splitlines() == [str(VALUES.ravel().tolist())] * 2


def test_from_the_archive_and_the_wheel(tmp_path):
    dist, installation = tmp_path / "dist", tmp_path / "opt"
    run("make", "dist", f"DIST={dist}", "VERSION=1.2.3", cwd=ROOT)
    run("sha256sum", "--check", "SHA256SUMS", cwd=dist)
    (archive,), (wheel,) = dist.glob("isotach-1.2.3-linux-*.tar.gz"), dist.glob("*.whl")
    installation.mkdir()
    run("tar", "xf", archive, "--strip-components=1", cwd=installation)
    assert (installation / wheel.name).read_bytes() == wheel.read_bytes()
    assert run("bin/isotach", "version", cwd=installation).startswith("isotach 1.2.3 ")
    modules = re.findall(r"\tdep\t(\S+)", run("go", "version", "-m", "bin/isotach", cwd=installation))
    assert len(modules) > 20
    for name in "go", "viewer/leaflet", *modules:
        assert any(path.is_file() for path in (installation / "licences" / name).iterdir()), name
    install(f"{wheel}[ingest]", installation)
    do_the_main_job(installation, tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_from_a_git_url(tmp_path):
    """This takes what is committed, not what is in the working tree."""
    # Older versions of pip take no URL without a host.
    url, clone = ROOT.as_uri().replace("file://", "file://localhost", 1), tmp_path / "clone"
    run("git", "clone", "--quiet", "--depth=1", url, clone, cwd=tmp_path)
    run("make", "build", cwd=clone)
    install(f"isotach[ingest] @ git+{url}#subdirectory=python", clone)
    do_the_main_job(clone, tmp_path)
