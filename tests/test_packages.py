"""The main job, in installations outside the checkout that are made as docs/deploy.md says."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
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
FIRST_LINES = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]

# Nothing of the checkout's environment may help.
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("ISOTACH_", "MAKE")) and name not in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH")
}


def run(*command, cwd, **settings):
    done = subprocess.run(command, cwd=cwd, env=CLEAN | settings, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(requirement, folder, environment=".venv"):
    run(sys.executable, "-m", "venv", "--without-pip", environment, cwd=folder)
    pip = sys.executable, "-m", "pip", "--python", f"{environment}/bin/python"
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


def do_the_main_job(command, python, folder):
    folder.mkdir()
    write_files(folder)
    for name in "grib", "netcdf":
        run(command, "ingest", "--store", "data", "--dataset", name, name, cwd=folder)
    serve = command, "serve", "--store", "data", "--flight", "127.0.0.1:0", "--http", ""
    with subprocess.Popen(serve, cwd=folder, env=CLEAN, stdout=subprocess.PIPE, text=True) as gateway:
        try:
            url = re.search(r"grpc://\S+", gateway.stdout.readline())[0]
            answers = run(python, "-c", READ, url, cwd=folder)
        finally:
            gateway.terminate()
    assert answers.splitlines() == [str(VALUES.ravel().tolist())] * 2


def follow_the_readme(environment, folder):
    """Loads GRIB and plots a map, in an environment that is not activated."""
    (folder / "downloads").mkdir()
    corpus = os.environ.get("ISOTACH_CORPUS")
    shutil.copy(Path(corpus, "timing/aifs_0p25_2t.grib2") if corpus else folder / "grib", folder / "downloads/a.grib2")
    check = """
import matplotlib.pyplot, sys
assert isotach.__file__.startswith(sys.prefix)
print(len([*matplotlib.pyplot.gcf().axes[0].images, *matplotlib.pyplot.gcf().axes[0].collections]))
print(client.ingest("netcdf", "netcdf")["added"], client.sql("SELECT 7 AS n")["n"][0])
"""
    drawn, rest = run(environment / "bin/python", "-c", FIRST_LINES + check, cwd=folder, MPLBACKEND="agg").splitlines()[
        -2:
    ]
    assert int(drawn) > 0 and rest == "1 7"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """Without the other platforms, each of which would take minutes to compile."""
    folder = tmp_path_factory.mktemp("dist")
    run("make", "dist", f"DIST={folder}", "VERSION=1.2.3", "CROSS=", cwd=ROOT)
    run("sha256sum", "--check", "SHA256SUMS", cwd=folder)
    return folder


def test_from_the_wheel(dist, tmp_path):
    (wheel,) = dist.glob("*-manylinux_*.whl")
    assert any("/licences/go/" in name for name in zipfile.ZipFile(wheel).namelist())
    install(f"{wheel}[ingest,plot]", tmp_path, "env")
    do_the_main_job(tmp_path / "env/bin/isotach", tmp_path / "env/bin/python", tmp_path / "work")
    follow_the_readme(tmp_path / "env", tmp_path / "work")


def test_without_go_the_wheel_holds_the_client_alone(tmp_path, gateway, client, dataset):
    nothing = {"PATH": str(tmp_path), "cwd": tmp_path}
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT / "python", **nothing)
    (wheel,) = tmp_path.glob("*-py3-none-any.whl")
    client.write(dataset, xr.DataArray(VALUES, {"lat": [4, 3, 2, 1], "lon": range(5)}, name="v"))
    program = f"""if True:
        import sys; sys.path.insert(0, "{wheel}"); sys.prefix = "{tmp_path}"
        import isotach
        print(isotach.connect("{gateway.url}").read("{dataset}", "v").to_numpy().sum())
        try:
            isotach.open("weather")
        except isotach.UnsupportedError as error:
            print(error)
    """
    total, refusal = run(sys.executable, "-c", program, **nothing).splitlines()
    assert float(total) == VALUES.sum() and "needs the isotach command" in refusal


def test_from_the_archive(dist, tmp_path):
    installation = tmp_path / "opt"
    (archive,), (wheel,) = dist.glob("isotach-1.2.3-linux-*.tar.gz"), dist.glob("*-any.whl")
    installation.mkdir()
    run("tar", "xf", archive, "--strip-components=1", cwd=installation)
    assert (installation / wheel.name).read_bytes() == wheel.read_bytes()
    assert run("bin/isotach", "version", cwd=installation).startswith("isotach 1.2.3 ")
    modules = re.findall(r"\tdep\t(\S+)", run("go", "version", "-m", "bin/isotach", cwd=installation))
    assert len(modules) > 20
    for name in "go", "viewer/leaflet", *modules:
        assert any(path.is_file() for path in (installation / "licences" / name).iterdir()), name
    install(f"{wheel}[ingest]", installation)
    python = installation / ".venv/bin/python"
    do_the_main_job(installation / "bin/isotach", python, tmp_path / "work")
    assert run(python, "-c", "import isotach; print(len(isotach.open('work/data').datasets()))", cwd=tmp_path) == "2\n"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_from_a_git_url(tmp_path):
    """This takes what is committed, not what is in the working tree."""
    # Older versions of pip take no URL without a host.
    url = ROOT.as_uri().replace("file://", "file://localhost", 1)
    install(f"isotach[ingest,plot] @ git+{url}#subdirectory=python", tmp_path, "env")
    do_the_main_job(tmp_path / "env/bin/isotach", tmp_path / "env/bin/python", tmp_path / "work")
    follow_the_readme(tmp_path / "env", tmp_path / "work")
