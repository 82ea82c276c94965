"""A real S3 server for tests: SeaweedFS from conda-forge, on loopback.

A test module gets the fixture `s3` by importing `s3_fixture`.
"""

import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pyarrow.fs
import pytest

VERSION = "4.18"
INSTALLED = Path(__file__).parents[1] / ".tools" / f"seaweedfs-{VERSION}"
KEY, SECRET, REGION, BUCKET = "isotach-test", "isotach-test-secret", "us-east-1", "lake"
SERVICES = ("master", "volume", "filer", "s3")

# The AWS libraries in this process must not look for a cloud's metadata service either.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def install():
    """Returns the program, which is installed on first use."""
    program = INSTALLED / "bin/weed"
    if not program.exists():
        if not shutil.which("micromamba"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                "The S3 tests install SeaweedFS with micromamba, which is not on PATH. It is one file: see "
                "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html. Or, with conda: "
                f"conda create --prefix {INSTALLED} --channel conda-forge seaweedfs={VERSION}"
            )
        shutil.rmtree(INSTALLED, ignore_errors=True)
        channel = "--override-channels", "--channel", "conda-forge"
        subprocess.run(
            ["micromamba", "create", "--quiet", "--yes", "--prefix", INSTALLED, *channel, f"seaweedfs={VERSION}"],
            check=True,
        )
    return program


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class S3:
    """The server, and what each client needs to reach it and nothing else."""

    key, secret, region, bucket = KEY, SECRET, REGION, BUCKET

    def __init__(self, folder):
        self.program, self.folder, self.process = install(), folder, None
        flags = [f"-{service}.{kind}" for service in SERVICES for kind in ("port", "port.grpc")]
        self.ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        self.address = f"127.0.0.1:{self.ports['-s3.port']}"
        self.endpoint = f"http://{self.address}"
        self.numbers = itertools.count()
        identity = {
            "name": "test",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
        (folder / "data").mkdir()

    def start(self):
        """Starts the server, or starts it again on the same data and ports, and waits until it takes writes."""
        command = [
            self.program, "server", "-s3", "-dir=data", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
            "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256",
            "-volume.max=100", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0",
            "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-s3.config=identities.json",
            "-s3.port.iceberg=0", *(f"{flag}={port}" for flag, port in self.ports.items()),
        ]  # fmt: skip
        log = self.folder / "server.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env={"HOME": str(self.folder)}, stdout=output, stderr=output
            )
        files, deadline = self.filesystem(attempts=1), time.monotonic() + 120
        while True:
            try:
                files.create_dir(BUCKET)
                with files.open_output_stream(f"{BUCKET}/ready") as probe:
                    probe.write(b"ready")
                return
            except OSError:
                assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
                time.sleep(0.2)

    def stop(self):
        """Kills the server, as a crash would."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def new_path(self):
        """Returns "bucket/prefix" with a prefix that no other test uses."""
        return f"{BUCKET}/export{next(self.numbers)}"

    def url(self, path):
        """The destination for `isotach export --to` and `isotach serve --export-to`, which also need `env`."""
        return f"s3://{path}?endpoint={self.endpoint}&region={REGION}"

    @property
    def env(self):
        return {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": "",
            "AWS_PROFILE": "",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def filesystem(self, attempts=3):
        return pyarrow.fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region=REGION,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
            retry_strategy=pyarrow.fs.AwsStandardS3RetryStrategy(attempts),
        )


@pytest.fixture(scope="module", name="s3")
def s3_fixture(tmp_path_factory):
    server = S3(tmp_path_factory.mktemp("s3"))
    try:
        server.start()
        yield server
    finally:
        server.stop()
