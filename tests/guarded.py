"""A gateway with TLS and tokens, which holds the datasets `shown` and `hidden`."""

import dataclasses
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import requests
import xarray as xr

import isotach

RIGHTS = {
    "admin": ["--write", "*", "--export"],
    "reader": ["--read", "show*"],
    "lab": ["--read", "shown", "--write", "lab_*", "--export"],
}
COORDS = {
    "lead": np.array([0, 6], "timedelta64[h]").astype("timedelta64[ns]"),
    "lat": np.arange(90.0, -91, -10),
    "lon": np.arange(0.0, 360, 10),
}
VALUES = np.random.default_rng(0).normal(280, 10, (2, 19, 36)).astype(np.float32)
DATA = xr.DataArray(VALUES, COORDS, list(COORDS), "t2m", {"units": "K"}).assign_coords(
    run=np.datetime64("2027-01-01", "ns")
)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def get(url, token=None, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, headers={"Authorization": f"Bearer {token}"} if token else {}, timeout=60, **options)


def certify(chain, key):
    """Writes a self-signed certificate for 127.0.0.1."""
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-days",
        "2",
    ]
    command += ["-subj", "/CN=gateway", "-addext", "subjectAltName=IP:127.0.0.1", "-out", chain, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)


@dataclasses.dataclass
class Guarded:
    url: str
    http: str
    log: Path
    folder: Path
    tokens: dict

    @property
    def ca(self):
        return self.folder / "chain.pem"

    def connect(self, name):
        return isotach.connect(self.url, token=self.tokens.get(name, name), tls_root_certs=self.ca.read_bytes())

    def get(self, path, name=None):
        return get(self.http + path, self.tokens.get(name, name), verify=self.ca)


@pytest.fixture(scope="module", name="guarded")
def guarded_fixture(cli, serve, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    file, chain, key = folder / "tokens.yaml", folder / "chain.pem", folder / "key.pem"
    certify(chain, key)
    tokens = {name: cli("token", "add", name, "--tokens", file, *RIGHTS[name]).stdout.strip() for name in RIGHTS}
    flags = ["--tokens", file, "--tls-cert", chain, "--tls-key", key, "--export-to", folder / "out"]
    with serve(folder / "store", *flags, "--slow-query", "1ns") as gateway:  # every call is logged
        guarded = Guarded(gateway.url, gateway.http, gateway.log, folder, tokens)
        for dataset in ("shown", "hidden"):
            guarded.connect("admin").write(dataset, DATA)
        yield guarded
    written = gateway.log.read_text() + file.read_text()
    assert "token=admin" in written
    assert [name for name, token in tokens.items() if token.removeprefix("isotach_") in written] == []
