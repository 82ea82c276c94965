"""A client that needs no gateway."""

import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from isotach import ingestion
from isotach.client import Client
from isotach.connection import Connection, Settings
from isotach.errors import InvalidError
from isotach.receipt import Receipt

if TYPE_CHECKING:
    import pyarrow
    import xarray


def open(
    url: str | os.PathLike[str],
    *,
    create: bool = True,
    cache_memory: str | int | None = None,
    query_memory: str | int | None = None,
    sql_memory: str | int | None = None,
    timeout: float | None = None,
) -> "Store":
    """Opens a store, and returns a client with every method of `connect`'s. The engine runs in a child process.

    url         a folder, or the URL of a store elsewhere, such as cassandra://db1,db2/weather. Given grpc://, it
                works through that gateway
    create      whether to create the store if there is none
    cache_memory, query_memory, sql_memory
                as the flags of `isotach serve`: bytes, or text such as "2GiB"
    timeout     bounds each call, in seconds
    """
    sizes = {"cache": cache_memory, "query": query_memory, "sql": sql_memory}
    flags = tuple(f"--{name}-memory={size}" for name, size in sizes.items() if size is not None)
    return Store(connection_to(url, create=create, flags=flags, timeout=timeout))


def connection_to(url: str | os.PathLike[str], **settings: Any) -> Connection:
    """Opens a store at once, so that its errors come here."""
    location = os.fspath(url)
    if location.startswith(("grpc://", "grpc+")):
        return Connection(Settings(location, **settings))
    if not location:  # an unset variable must not mean the current folder
        raise InvalidError("the name of the store is empty")
    if "://" not in location:
        location = str(Path(location).expanduser().resolve())  # a worker may have another current folder
    connection = Connection(Settings(location, is_store=True, **settings))
    connection.probe()
    return connection


class Store(Client):
    """What `isotach.open` returns. Threads and forked workers may share it, and it pickles."""

    def ingest(
        self,
        dataset: str,
        sources: "ingestion.Sources | xarray.Dataset | xarray.DataArray | pyarrow.Table",
        *,
        progress: bool | ingestion.Progress | None = None,
        **flags: Any,
    ) -> Receipt:
        """Loads GRIB, NetCDF or other files as one commit, or an archive as several. Returns the receipt.

        sources     a file, a folder, a pattern such as "downloads/*.grib2", or a list of them; or an archive:
                    the path of Zarr, Icechunk or Parquet, xarray data, or a data frame of grid rows
        progress    whether to show a bar, by default in terminals and notebooks; or a function of the step's name,
                    what is done and the total
        flags       those of `isotach ingest`: analysis=True, variables=["t2m", "tp"], keep_going=True
        """
        with contextlib.closing(ingestion.Bar()) as bar:
            if not callable(progress):
                progress = bar if (bar.is_seen() if progress is None else progress) else lambda *_: None
            if any(hasattr(sources, name) for name in ("coords", "columns", "schema")):
                from isotach import archives

                summary = archives.load(self._connection, dataset, sources, progress, **archives.settings_of(flags))
            else:
                summary = ingestion.run(self._connection.settings, dataset, cast(Any, sources), flags, progress)
        for note in summary["read"].get("notes") or ():
            print("note:", "".join(c if c.isprintable() else "?" for c in note), file=sys.stderr)
        return Receipt(dataset, summary)

    def view(self) -> str:
        """Starts the viewer on loopback, and returns its address. It runs until the client is closed."""
        return self._connection.view()
