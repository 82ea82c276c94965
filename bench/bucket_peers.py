"""An S3 server behind a slow link, and how the other stores write to it and read from it."""

import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

import icechunk
import omfiles
import s3fs
import tensorstore
import zarr

from bench.common import ROOT, Array
from bench.peers import LZ4, Copy, Reader
from bench.programs import Programs

KEY, SECRET, REGION = "bench", "bench-secret", "us-east-1"
SERVER = ".tools/versitygw-v1.8.0/versitygw"
CONNECTIONS = 64


class Server:
    """Each folder of the workspace is a bucket. `near` is the server itself, and `far` the link to it."""

    def __init__(self, programs: Programs) -> None:
        self.folder = programs.workspace.folder
        subprocess.run(["make", "--silent", SERVER], cwd=ROOT, check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        address = f"127.0.0.1:{port}"
        keys = "--access", KEY, "--secret", SECRET
        # Like S3 itself, it then keeps connections open.
        server = programs.start(
            ROOT / SERVER, "--quiet", "--keep-alive", "--port", address, *keys, "posix", self.folder
        )
        link = programs.start(programs.build("bench/link"), "-to", address)
        assert link.stdout
        self.near, self.far = f"http://{address}", f"http://{link.stdout.readline().strip()}"
        while server.poll() is None and not is_listening(port):
            time.sleep(0.05)
        os.environ |= {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": self.near,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        zarr.config.set({"async.concurrency": CONNECTIONS})

    def name_of(self, folder: Path) -> tuple[str, str]:
        bucket, _, prefix = str(folder.relative_to(self.folder)).partition("/")
        return bucket, prefix

    def url(self, folder: Path, endpoint: str) -> str:
        return f"s3://{folder.relative_to(self.folder)}?region={REGION}&endpoint={endpoint}"

    def _storage(self, folder: Path, endpoint: str) -> Any:
        bucket, prefix = self.name_of(folder)
        keys: dict[str, Any] = {"access_key_id": KEY, "secret_access_key": SECRET, "region": REGION}
        return icechunk.s3_storage(
            bucket=bucket, prefix=prefix, endpoint_url=endpoint, allow_http=True, force_path_style=True, **keys
        )

    def write_icechunk(self, copy: Copy, cube: Array, endpoint: str, folder: Path) -> None:
        session = icechunk.Repository.create(self._storage(folder, endpoint)).writable_session("main")
        values, chunks = copy.arrange(cube)
        array = zarr.create_array(
            session.store, name="values", shape=values.shape, chunks=chunks, dtype="float32", compressors=LZ4
        )
        array[:] = values
        session.commit("the forecast")

    def open_icechunk(self, folder: Path) -> Reader:
        session = icechunk.Repository.open(self._storage(folder, self.far)).readonly_session("main")
        array: Any = zarr.open_array(session.store, path="values", mode="r")
        read: Reader = array.__getitem__
        return read

    def open_tensorstore(self, folder: Path) -> Reader:
        # It insists on an ETag, which the server has only for what was uploaded.
        for path in folder.rglob("*"):
            os.setxattr(path, "user.etag", b'"unchanged"')
        bucket, prefix = self.name_of(folder)
        place = {"driver": "s3", "bucket": bucket, "path": f"{prefix}/", "endpoint": self.far, "aws_region": REGION}
        context = {"aws_credentials": {"type": "environment"}, "s3_request_concurrency": {"limit": CONNECTIONS}}
        array: Any = tensorstore.open({"driver": "zarr3", "kvstore": place, "context": context}, read=True).result()
        return lambda index: array[index].read().result()

    def _s3fs_options(self) -> dict[str, Any]:
        settings = {"max_pool_connections": CONNECTIONS, "region_name": REGION}
        return {"key": KEY, "secret": SECRET, "endpoint_url": self.far, "config_kwargs": settings}

    def zarr_store(self, folder: Path) -> Any:
        url = "s3://" + "/".join(self.name_of(folder))
        return zarr.storage.FsspecStore.from_url(url, storage_options=self._s3fs_options(), read_only=True)

    def open_om(self, folder: Path) -> Reader:
        files = s3fs.S3FileSystem(**self._s3fs_options())
        read: Reader = omfiles.OmFileReader.from_fsspec(files, "/".join(self.name_of(folder / "array.om"))).read_array
        return read


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
