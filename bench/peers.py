"""The other stores: how each writes a copy of a forecast in some chunk shape, and reads from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import omfiles
import tensorstore
import tiledb
import zarr
from zarr.codecs import BloscCodec

from bench.common import Array, on_all_cores

Index = tuple[int | slice, ...]
Reader = Callable[[Index], Array]
Peer = Literal["zarr", "tensorstore", "zarrs", "tiledb", "om"]
Use = Literal["maps", "regions", "series"]

ALL = 0
ZARR_READERS: tuple[Peer, ...] = ("zarr", "tensorstore", "zarrs")
LZ4 = BloscCodec(cname="lz4", shuffle="shuffle")
# The step of 12 bits over the range of a global temperature field.
OM_PRECISION = 1 / 32


@dataclass(frozen=True)
class Copy:
    """One peer's copy of a dataset."""

    peer: Peer
    # Members, leads, rows and columns.
    chunks: tuple[int, int, int, int]
    uses: tuple[Use, ...]
    # Cut to suit particular jobs of this benchmark, beyond the two copies that a user would keep.
    tuned: bool = False

    @property
    def name(self) -> str:
        return f"{self.peer}-" + "x".join(str(size or "all") for size in self.chunks)

    @property
    def folder(self) -> str:
        """All readers of Zarr share its copies."""
        return (replace(self, peer="zarr") if self.peer in ZARR_READERS else self).name

    @property
    def axes(self) -> tuple[int, ...]:
        """The stored order. A series-shaped copy keeps each cell's values together."""
        return (2, 3, 0, 1) if "series" in self.uses else (0, 1, 2, 3)

    def arrange(self, cube: Array) -> tuple[Array, tuple[int, ...]]:
        """Returns a cube in the stored order, and the shape of its chunks."""
        chunks = tuple(min(self.chunks[axis] or cube.shape[axis], cube.shape[axis]) for axis in self.axes)
        return cube.transpose(self.axes), chunks

    def write(self, cube: Array, folder: Path) -> None:
        WRITERS["zarr" if self.peer in ZARR_READERS else self.peer](*self.arrange(cube), folder)

    def open(self, folder: Path) -> Reader:
        """Returns a function that takes an index in the stored order."""
        return OPENERS[self.peer](folder)


ZARR_COPIES = (
    Copy("zarr", (1, 1, ALL, ALL), ("maps", "regions")),
    Copy("zarr", (ALL, ALL, 32, 32), ("series",)),
    Copy("zarr", (ALL, ALL, 8, 8), ("series",), tuned=True),
    Copy("zarr", (1, 1, 181, 360), ("maps", "regions"), tuned=True),
    Copy("zarr", (1, 24, 96, 96), ("regions",), tuned=True),
)
COPIES = (
    *(replace(copy, peer=reader) for reader in ZARR_READERS for copy in ZARR_COPIES),
    Copy("tiledb", (1, 1, 181, 360), ("maps", "regions")),
    Copy("tiledb", (ALL, ALL, 16, 16), ("series",)),
    Copy("tiledb", (ALL, ALL, 4, 4), ("series",), tuned=True),
    Copy("tiledb", (1, 24, 48, 48), ("regions",), tuned=True),
    Copy("om", (1, 1, 32, 32), ("maps", "regions")),
    Copy("om", (1, ALL, 3, 3), ("series", "regions")),
    Copy("om", (ALL, ALL, 2, 2), ("series",), tuned=True),
)


def slabs(values: Array, chunks: tuple[int, ...]) -> list[slice]:
    return [slice(start, min(start + chunks[0], len(values))) for start in range(0, len(values), chunks[0])]


def write_zarr(values: Array, chunks: tuple[int, ...], folder: Path) -> None:
    array = zarr.create_array(
        folder, shape=values.shape, chunks=chunks, dtype="float32", compressors=LZ4, config={"write_empty_chunks": True}
    )
    on_all_cores(lambda slab: array.__setitem__(slab, values[slab]), slabs(values, chunks))


def open_zarr(folder: Path) -> Reader:
    array: Any = zarr.open_array(folder, mode="r")
    read: Reader = array.__getitem__
    return read


def open_zarrs(folder: Path) -> Reader:
    # Without "strict", it would quietly leave to Zarr's own pipeline what it cannot do.
    with zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline", "codec_pipeline.strict": True}):
        read = open_zarr(folder)

    def by_slices(index: Index) -> Array:
        """zarrs refuses an integer where the part of a chunk that is wanted has a single row."""
        values = read(tuple(key if isinstance(key, slice) else slice(key, key + 1) for key in index))
        return values[tuple(slice(None) if isinstance(key, slice) else 0 for key in index)]

    return by_slices


def open_tensorstore(folder: Path) -> Reader:
    array: Any = tensorstore.open({"driver": "zarr3", "kvstore": folder.as_uri()}, read=True).result()
    return lambda index: array[index].read().result()


def write_tiledb(values: Array, chunks: tuple[int, ...], folder: Path) -> None:
    dimensions = [
        tiledb.Dim(f"d{axis}", domain=(0, size - 1), tile=chunk, dtype=np.int32)
        for axis, (size, chunk) in enumerate(zip(values.shape, chunks, strict=True))
    ]
    attribute = tiledb.Attr(dtype=np.float32, filters=[tiledb.ByteShuffleFilter(), tiledb.LZ4Filter()])
    tiledb.Array.create(str(folder / "array"), tiledb.ArraySchema(tiledb.Domain(*dimensions), attrs=[attribute]))
    # One write makes one fragment, which reads quickest.
    with tiledb.open(str(folder / "array"), "w") as array:
        array[:] = np.ascontiguousarray(values)


def open_tiledb(folder: Path) -> Reader:
    read: Reader = tiledb.open(str(folder / "array")).__getitem__
    return read


def write_om(values: Array, chunks: tuple[int, ...], folder: Path) -> None:
    writer = omfiles.OmFileWriter(str(folder / "array.om"))
    pieces = (np.ascontiguousarray(values[slab]) for slab in slabs(values, chunks))
    written = writer.write_array_streaming(
        values.shape, chunks, pieces, values.dtype, scale_factor=1 / OM_PRECISION, compression="pfor_delta_2d_int16"
    )
    writer.close(written)


def open_om(folder: Path) -> Reader:
    read: Reader = omfiles.OmFileReader(str(folder / "array.om")).read_array
    return read


WRITERS = {"zarr": write_zarr, "tiledb": write_tiledb, "om": write_om}
OPENERS = {
    "zarr": open_zarr,
    "tensorstore": open_tensorstore,
    "zarrs": open_zarrs,
    "tiledb": open_tiledb,
    "om": open_om,
}
