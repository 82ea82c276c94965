"""Fixtures for tests/ and python/tests: the built command, running gateways, and the corpus of real files."""

import contextlib
import dataclasses
import itertools
import os
import re
import secrets
import subprocess
from pathlib import Path

import pytest
import xarray
from processes import environment

import isotach

ROOT = Path(__file__).parent

# If a test names a bucket without its endpoint and keys, no library may look for the machine's own credentials.
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "STORAGE_EMULATOR_HOST": "127.0.0.1:9",
    "AZURE_STORAGE_ACCOUNT": "none",
    "AZURE_STORAGE_KEY": "bm9uZQ==",
    "AZURE_STORAGE_DOMAIN": "127.0.0.1:9",
}

# xclim installs numbagg, with which xarray would compile each reduction before its first use.
xarray.set_options(use_numbagg=False, use_flox=False)


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    """The path of the isotach command: ISOTACH_BIN, or a fresh build. The Python client starts the same."""
    if given := os.environ.get("ISOTACH_BIN"):
        path = Path(given).resolve()
    else:
        path = tmp_path_factory.mktemp("bin") / "isotach"
        subprocess.run(["go", "build", "-o", path, "./cmd/isotach"], cwd=ROOT, check=True)
    os.environ["ISOTACH_BIN"] = str(path)
    return path


@pytest.fixture(scope="session")
def cli(binary):
    """Runs the command and returns the finished process. `code` is the exit code to insist on; None takes any."""

    def run(*args, code=0, env=None, text=True, timeout=120, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = [binary, *map(str, args)]
        done = subprocess.run(
            command, capture_output=True, check=False, env=environment(env), text=text, timeout=timeout, **options
        )
        assert code in (None, done.returncode), f"{args} exited with {done.returncode}:\n{done.stderr}"
        return done

    return run


@dataclasses.dataclass
class Gateway:
    url: str
    store: Path | str
    process: subprocess.Popen
    log: Path
    http: str | None
    gds: str | None


@pytest.fixture(scope="session")
def serve(binary, tmp_path_factory):
    """A context manager that serves a store on a free port, and checks that the gateway stops cleanly."""

    @contextlib.contextmanager
    def start(store, *flags, env=None):
        log = tmp_path_factory.mktemp("log") / "gateway.log"
        command = [binary, "serve", "--store", store, "--flight", "127.0.0.1:0", "--http", "127.0.0.1:0", *flags]
        with (
            log.open("w") as stderr,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=stderr, text=True, env=environment(env)
            ) as process,
        ):
            try:
                urls = re.search(r"(grpc\S+)(?: and (https?://\S+))?(?: and gds://(\S+))?", process.stdout.readline())
                assert urls, log.read_text()
                yield Gateway(urls[1], store, process, log, urls[2], urls[3])
                if process.returncode is None:  # a test that ends the gateway itself waits for it
                    process.terminate()
                    assert process.wait(timeout=30) == 0, log.read_text()
            finally:
                process.kill()

    return start


@pytest.fixture(scope="session")
def shared_store(tmp_path_factory):
    """An empty store: a folder, or a keyspace if ISOTACH_TEST_CASSANDRA is "new" or a cluster's cassandra://HOSTS."""
    folder, hosts = tmp_path_factory.mktemp("store"), os.environ.get("ISOTACH_TEST_CASSANDRA")
    keyspace = f"test_{secrets.token_hex(8)}"
    if hosts != "new":
        yield f"{hosts}/{keyspace}" if hosts else folder
        return
    settings = {
        "CASSANDRA_DIR": folder,
        "CASSANDRA_PORT": 31000 + 11 * secrets.randbelow(150),
        "CASSANDRA_OWNER": os.getpid(),
        "CASSANDRA_JVM": "-XX:TieredStopAtLevel=1",
    }
    script, env = ROOT / "deploy/cassandra.sh", environment(settings)
    try:
        yield f"{subprocess.check_output([script, 'start'], env=env, text=True).strip()}/{keyspace}"
    finally:
        subprocess.run([script, "kill"], env=env, check=True)


@pytest.fixture(scope="session")
def gateway(serve, shared_store):
    """One gateway on a temporary store, shared by all tests. Each test writes datasets of its own."""
    with serve(shared_store) as running:
        yield running


@pytest.fixture(scope="session")
def client(gateway):
    with isotach.connect(gateway.url) as connected:
        yield connected


dataset_numbers = itertools.count()


@pytest.fixture
def dataset():
    """A dataset name that no other test uses."""
    return f"dataset{next(dataset_numbers)}"


@pytest.fixture(scope="session")
def corpus():
    """The folder of real files."""
    if not (folder := os.environ.get("ISOTACH_CORPUS")):
        pytest.skip("ISOTACH_CORPUS does not name a folder of real files")
    assert Path(folder).is_dir(), f"ISOTACH_CORPUS={folder} is not a folder"
    return Path(folder).resolve()
