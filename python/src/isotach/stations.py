"""Station reports and files, as the messages of a write and as a download."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from isotach.errors import InvalidError
from isotach.files import creating
from isotach.request import encode

SCHEMA = pa.schema([("encoded", pa.uint8())])

_PART_BYTES = 1 << 20
_BATCH_CELLS = 1 << 21
_END = b'{"end":true}'

Messages = Iterator[bytes | pa.RecordBatch]
Content = bytes | bytearray | memoryview | str | os.PathLike[str] | BinaryIO


def reports_table(reports: Any, units: Mapping[str, str]) -> pa.Table:
    """Returns a table of pandas, polars or pyarrow, or a dict of columns, in the types that the server takes."""
    try:
        if hasattr(reports, "iloc"):
            table = pa.Table.from_pandas(reports, preserve_index=any(reports.index.names))
        else:
            table = pa.table(reports)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InvalidError(f"the reports are not a table with one type in each column: {error}") from None
    if unknown := units.keys() - set(table.column_names):
        raise InvalidError(f"units: {sorted(unknown)} are not among the columns {table.column_names}", "units")
    columns = [_plain(name, column) for name, column in zip(table.column_names, table.columns, strict=True)]
    fields = [
        pa.field(
            field.name, column.type, metadata={"units": units[field.name]} if field.name in units else field.metadata
        )
        for field, column in zip(table.schema, columns, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _plain(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    try:
        if name.lower() == "time" and is_text:
            zoned = len(column) > 0 and any(sign in str(column[0])[10:] for sign in "Z+-")
            return column.cast(pa.timestamp("s", "UTC" if zoned else None))
        if pa.types.is_date(kind) and name.lower() == "time":
            return column.cast(pa.timestamp("s"))
        if is_text or (name.lower() == "id" and pa.types.is_integer(kind)):
            return column.cast(pa.string())
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            return column.cast(pa.int64())
        if pa.types.is_null(kind) or pa.types.is_decimal(kind) or pa.types.is_float16(kind):
            return column.cast(pa.float64())
    except pa.ArrowException as error:
        raise InvalidError(f"the column {name!r}: {error}") from None
    return column


def report_messages(table: pa.Table) -> Messages:
    for batch in table.to_batches(_BATCH_CELLS // max(1, table.num_columns)):
        stream = io.BytesIO()
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_batch(batch)
        stream.seek(0)
        yield b'{"reports":{}}'
        yield from _parts(stream)
    yield _END


def file_messages(path: str, time: Any, name: str | None, content: Content) -> Messages:
    if name is None and isinstance(content, str | os.PathLike):
        name = Path(content).name
    yield encode({"file": {"path": path, "time": time, "name": name or ""}})
    if isinstance(content, str | os.PathLike):
        with Path(content).expanduser().open("rb") as file:
            yield from _parts(file)
    else:
        yield from _parts(io.BytesIO(content) if isinstance(content, bytes | bytearray | memoryview) else content)
    yield _END


def _parts(file: BinaryIO) -> Messages:
    while part := file.read(_PART_BYTES):
        yield pa.RecordBatch.from_arrays([pa.array(np.frombuffer(part, np.uint8))], schema=SCHEMA)


def save(batches: Iterator[pa.RecordBatch], path: Path) -> None:
    with creating(path) as hidden, hidden.open("wb") as file:
        file.writelines(content_of(batches))


def content_of(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Buffer]:
    return (part.as_buffer() for batch in batches for part in batch.column(0))
