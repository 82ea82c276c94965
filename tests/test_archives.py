"""Ingest of compressed files and archives."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import micaps_files
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr
from test_ingest import message

LITTER = {
    "README": b"Columns: lat, lon\nlat,lon\n",
    "run/notes.txt": b"Made on Tuesday.",
    "__MACOSX/run/._a.grib2": b"\x00\x05\x16\x07",
    "run/.DS_Store": b"\x00\x00\x00\x01Bud1",
    "run/a.grib2.idx": b"1:0:d=2024013112",
    "provenance.json": b"{}",
}


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def tarred(members):
    """A member whose content is text is a link to that path."""
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, data
                archive.addfile(entry)
            else:
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


PACKINGS = {
    "zip": zipped,
    "zip of bzip2": lambda members: zipped(members, zipfile.ZIP_BZIP2),
    "tar": tarred,
    "tar.gz": lambda members: gzip.compress(tarred(members)),
    "tar.bz2": lambda members: bz2.compress(tarred(members)),
    "tar.xz": lambda members: lzma.compress(tarred(members)),
    "tar.zst": lambda members: zstd(tarred(members)),
    "zip in tar.gz": lambda members: gzip.compress(tarred({"inner.zip": zipped(members)})),
    "tars end to end": lambda members: b"".join(tarred({name: data}) for name, data in members.items()),
}


@pytest.fixture
def ingest(cli, gateway, dataset, tmp_path):
    """Ingests a file called download.nc, and gives the receipt or what was said of a failure."""

    def run(data, *flags, code=0):
        (tmp_path / "spool").mkdir(exist_ok=True)
        (tmp_path / "download.nc").write_bytes(data)
        command = "ingest", "--store", gateway.store, "--dataset", dataset, "--json", *flags, tmp_path / "download.nc"
        done = cli(*command, code=code, env={"TMPDIR": tmp_path / "spool"}, cwd=tmp_path / "spool")
        assert sorted(path.name for path in tmp_path.rglob("*")) == ["download.nc", "spool"]
        return done.stderr if code else json.loads(done.stdout)

    return run


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_member_is_read_and_litter_is_named(ingest, client, dataset, packing):
    members = {
        "GRIB/a": message(0),
        **LITTER,
        "../b.xz": lzma.compress(message(6) + message(12)),
        "/c": zstd(message(18)),
    }
    skipped = ingest(PACKINGS[packing](members))["read"]["skipped"]
    assert [name.rpartition(", ")[2] for name in skipped] == list(LITTER)
    assert client.read(dataset, "t2m").to_numpy()[:, 0, 1].tolist() == [1, 7, 13, 19]


def test_netcdf_files_in_a_zip(ingest, client, dataset, tmp_path_factory):
    coordinates = {"time": np.array(["2024-01-31"], "M8[ns]"), "lat": [50.0, 49.0], "lon": [10.0, 11.0]}
    members, path = {}, tmp_path_factory.mktemp("netcdf") / "a.nc"
    for value, name in enumerate(["t2m", "sp", "tcc"]):
        xr.Dataset({name: (list(coordinates), np.full((1, 2, 2), value, "f4"))}, coordinates).to_netcdf(path)
        members[f"{name}.nc"] = path.read_bytes()
    assert ingest(zipped(members))["added"] == 3
    assert client.read(dataset, "tcc").to_numpy().ravel().tolist() == [2] * 4


def test_reports_come_from_each_member(ingest, client, dataset):
    members = {f"{n}.txt": f"id,lat,lon,time,t\n{n},1,2,2026-03-21,{n}\n".encode() for n in range(5)}
    ingest(gzip.compress(tarred(members)))
    assert client.stations(dataset)["t"].to_pylist() == list(range(5))


def test_folders_in_an_archive_name_micaps_variables(ingest):
    members = {"TMP\\850\\17030108.024": micaps_files.diamond4(np.ones((2, 2)))}
    assert ingest(zipped(members), "--timezone", "+08:00")["variables"] == ["TMP_isobaric"]


def test_links_are_not_followed(ingest, tmp_path_factory):
    (outside := tmp_path_factory.mktemp("outside") / "a").write_bytes(message(6))
    receipt = ingest(tarred({"link": str(outside), "a": message(0)}))
    assert (receipt["added"], len(receipt["read"]["skipped"])) == (1, 1)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


TWO = {"a": message(0), "b": message(6)}
BOMB = {str(n): message(0) * 100 for n in range(20)}
REFUSED = {
    "zip data is cut off": (zipped(TWO)[:-30], 2),
    "tar data is cut off": (
        tarred({"a": message(0), "README": b"\0" * 1024, "b": b"x"}).partition(b"b\0\0\0\0" + bytes(90))[0],
        2,
    ),
    "xz data is cut off": (lzma.compress(message(0))[:-20], 2),
    "zstd data is cut off": (zstd(message(0))[:-20], 2),
    "gzip data is damaged": (flipped(gzip.compress(tarred(TWO) + bytes(1 << 20)), -6), 2),
    "a: its zip data is damaged": (flipped(zipped(TWO, zipfile.ZIP_STORED), 500), 2),
    "c.grib2: it is not a GRIB file": (zipped(TWO | {"c.grib2": b"\x01\x02"}), 2),
    "no data in it": (zipped(LITTER), 2),
    "save its table as CSV": (zipped({"[Content_Types].xml": b"<Types/>"}), 9),
    "method 14": (zipped(TWO, zipfile.ZIP_LZMA), 9),
    "packed more than": (zstd(zstd(zstd(zstd(zstd(message(0)))))), 9),
    "128 MiB of memory": (b"\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x", 6),
    "--max-unpacked": (zipped(BOMB), 6),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_archive_names_its_cause_and_stores_nothing(ingest, client, dataset, cause):
    data, code = REFUSED[cause]
    assert cause in ingest(data, "--max-unpacked", "2MB", code=code)
    assert dataset not in client.datasets()["name"].to_pylist()


def test_keep_going_passes_over_a_bad_member(ingest, client, dataset):
    assert "1 failure" in ingest(tarred({"bad": b"\x01\x02" * 50_000} | TWO), "--keep-going", code=2)
    assert client.fields(dataset).num_rows == 2
