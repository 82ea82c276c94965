"""One worker of xpublish-edr, which serves each Zarr folder that it is given under that folder's name."""

import socket
import sys
from pathlib import Path

import rioxarray  # noqa: F401
import uvicorn
import xarray as xr
from xpublish.rest import Rest


def open_copy(path: str) -> xr.Dataset:
    """Without dask, whose tasks would only add time, and with the CRS that each request would otherwise work out."""
    dataset: xr.Dataset = xr.open_dataset(path, engine="zarr", consolidated=False).rio.write_crs(4326)
    return dataset


app = Rest({Path(path).name: open_copy(path) for path in sys.argv[1:]}).app
# Like Isotach, it sends at once, and takes every client without making any wait to connect.
listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
config = uvicorn.Config(app, loop="uvloop", http="httptools", log_level="warning", timeout_keep_alive=120)
uvicorn.Server(config).run([listener])
