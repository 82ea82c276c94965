"""Writes a result as NetCDF, Zarr or Parquet on the client's machine, a block at a time."""

import contextlib
import itertools
import json
import math
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from isotach.arrays import Axes, Column, label, metadata_of
from isotach.connection import Connection
from isotach.errors import ConflictError, InternalError, InvalidError, require

if TYPE_CHECKING:
    import xarray

# A block is what is held at a time, and is a chunk in the file. One global field of 0.25 degrees fits.
_BLOCK_CELLS = 1 << 20
_CELLS_OF_ALL_COLUMNS = 32 << 20
_SPARK_TYPES = {"int32": "integer", "int64": "long", "date32": "date"} | {
    name: name for name in ("float", "double", "string", "timestamp")
}

Create = Callable[[Column, tuple[int, ...], tuple[int, ...], dict[str, Any]], Any]
"""Adds a variable, given its shape, chunks and attributes, and returns something to assign blocks to."""


@dataclass(frozen=True)
class Format:
    package: str
    save: Callable[["xarray.Dataset", Path], object]
    extend: Callable[[Path], contextlib.AbstractContextManager[Create]]


@contextlib.contextmanager
def _extend_netcdf(path: Path) -> Iterator[Create]:
    with require("netCDF4").Dataset(path, "a") as file:

        def create(column: Column, shape: tuple[int, ...], chunks: tuple[int, ...], attrs: dict[str, Any]) -> Any:
            for dim, size in zip(column.dims, shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            storage = {"compression": "zlib", "complevel": 1, "chunksizes": chunks} if chunks else {}
            variable = file.createVariable(column.name, "f4", column.dims, fill_value=np.nan, **storage)
            variable.set_var_chunk_cache(size=0)  # whole chunks are written, and each variable would keep its own
            variable.setncatts(attrs)
            return variable

        yield create


def _save_zarr(dataset: "xarray.Dataset", path: Path) -> None:
    """Avoids text of a fixed width, which Zarr 3 does not specify."""
    texts = {name: coord.variable.astype(object) for name, coord in dataset.coords.items() if coord.dtype.kind == "U"}
    dataset.assign_coords(texts).to_zarr(path, zarr_format=3, consolidated=False)
    _finish_zarr(path)


def _finish_zarr(path: Path) -> None:
    """Repeats the grid mapping where GDAL looks for it in Zarr 3, and consolidates the metadata."""
    zarr = require("zarr")
    group = zarr.open_group(path, mode="r+", use_consolidated=False)
    for _, array in group.arrays():
        if (mapping := array.attrs.get("grid_mapping")) and (text := group[mapping].attrs.get("crs_wkt")):
            array.attrs["_CRS"] = {"wkt": text}
    with warnings.catch_warnings():
        # It is an extension of Zarr 3, which readers that do not know it pass over.
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(path)


@contextlib.contextmanager
def _extend_zarr(path: Path) -> Iterator[Create]:
    group = require("zarr").open_group(path, mode="r+", use_consolidated=False)

    def create(column: Column, shape: tuple[int, ...], chunks: tuple[int, ...], attrs: dict[str, Any]) -> Any:
        return group.create_array(
            column.name, shape=shape, chunks=chunks, dtype="f4", fill_value=np.nan, dimension_names=column.dims,
            attributes=attrs,
        )  # fmt: skip

    yield create
    _finish_zarr(path)


NETCDF = Format("netCDF4", lambda dataset, path: dataset.to_netcdf(path, engine="netcdf4"), _extend_netcdf)
ZARR = Format("zarr", _save_zarr, _extend_zarr)


@contextlib.contextmanager
def creating(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a hidden path, and moves what was written there into place if all went well."""
    if "://" in os.fspath(path):
        raise InvalidError(f"{path} is no path on this machine; for a bucket, use to_xarray().to_zarr(url), or export")
    final = Path(path).expanduser()

    def check_free() -> None:
        if os.path.lexists(final):
            raise ConflictError(f"{final} exists, and nothing is ever overwritten: delete it, or choose another name")

    check_free()
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{final.name}.", suffix=".tmp", dir=final.parent) as hidden:
        yield Path(hidden, final.name)
        check_free()
        Path(hidden, final.name).rename(final)


def save(form: Format, path: Path, result: "xarray.Dataset", columns: list[Column]) -> None:
    """Writes a result that is held whole."""
    from isotach import cf

    form.save(cf.complete(result, columns), path)


def stream(form: Format, path: Path, connection: Connection, ticket: bytes) -> None:
    """Writes a result of shape "array". xarray encodes the coordinates, and the values are added to its file."""
    from isotach import cf

    schema, batches = connection.get(ticket)
    axes = Axes.of(schema).located(connection, ticket)
    blanks = [np.broadcast_to(np.float32(0), [axes.sizes[dim] for dim in column.dims]) for column in axes.columns]
    outline = cf.complete(label(axes, blanks), axes.columns)
    form.save(outline.drop_vars(outline.data_vars), path)
    chunks = _chunks(axes.sizes, min(_BLOCK_CELLS, _CELLS_OF_ALL_COLUMNS // len(axes.columns)))
    with form.extend(path) as create:
        variables = [
            create(
                column,
                outline[column.name].shape,
                tuple(chunks[dim] for dim in column.dims),
                _attributes(outline.variables[column.name]),
            )
            for column in axes.columns
        ]
        for region, block in blocks(axes, chunks, batches):
            for column, variable, values in zip(axes.columns, variables, block, strict=True):
                # A column is constant along the dimensions that it lacks, so write it from their first block only.
                if all(part.start == 0 for dim, part in region.items() if dim not in column.dims):
                    own = values[tuple(slice(None) if dim in column.dims else 0 for dim in region)]
                    variable[tuple(region[dim] for dim in column.dims) or ...] = own


def stream_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Gathers batches into row groups, since a file of many small ones is large and slow."""
    with require("pyarrow.parquet").ParquetWriter(path, schema, compression="zstd") as writer:
        writer.add_key_value_metadata({"org.apache.spark.sql.parquet.row.metadata": _spark_schema(schema)})
        group, rows = [], 0
        for batch in batches:
            group.append(batch)
            rows += batch.num_rows
            if rows >= _BLOCK_CELLS:
                writer.write_table(pa.Table.from_batches(group), rows)
                group, rows = [], 0
        if rows:
            writer.write_table(pa.Table.from_batches(group))


def _spark_schema(schema: pa.Schema) -> str:
    """Spark does not read the Arrow schema, and finds the metadata of columns only in one of its own."""
    fields = [
        {
            "name": field.name,
            "type": _SPARK_TYPES[str(field.type).partition("[")[0]],
            "nullable": True,
            "metadata": metadata_of(field),
        }
        for field in schema
    ]
    return json.dumps({"type": "struct", "fields": fields})


def _attributes(variable: "xarray.Variable") -> dict[str, Any]:
    coordinates = variable.encoding["coordinates"]
    return variable.attrs | ({"coordinates": coordinates} if coordinates else {})


def _chunks(sizes: dict[str, int], cells: int) -> dict[str, int]:
    """Returns chunk sizes that fill the last dimensions first, so that each block is contiguous in the stream."""
    chunks = {}
    for dim, size in reversed(sizes.items()):
        chunks[dim] = max(1, min(size, cells))
        cells //= size
    return chunks


def blocks(
    axes: Axes, chunks: dict[str, int], batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[dict[str, slice], np.ndarray]]:
    """Yields where each block lies, and its values by column."""
    cuts = [
        [slice(start, min(size, start + chunks[dim])) for start in range(0, size, chunks[dim])]
        for dim, size in axes.sizes.items()
    ]
    source = iter(batches)
    rest = np.empty((len(axes.columns), 0), np.float32)
    for region in itertools.product(*cuts):
        shape = [part.stop - part.start for part in region]
        cells, parts, held = math.prod(shape), [rest], rest.shape[1]
        while held < cells:
            if (batch := next(source, None)) is None:
                raise InternalError("the gateway sent fewer values than it announced")
            parts.append(np.stack([column.to_numpy() for column in batch.columns]))
            held += batch.num_rows
        block, rest = np.split(np.concatenate(parts, axis=1) if len(parts) > 1 else rest, [cells], axis=1)
        yield dict(zip(axes.sizes, region, strict=True)), block.reshape(len(axes.columns), *shape)
