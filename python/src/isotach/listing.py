"""A table of the catalogue."""

from typing import Any

import pyarrow as pa

from isotach import display

_MOST_ROWS = 60
_ROWS_AT_EACH_END = 10


class Listing:
    """Prints as a table, and has the methods of the `pyarrow.Table` that it holds, such as `to_pandas`."""

    def __init__(self, table: pa.Table, noun: str, dataset: str | None = None) -> None:
        self._table = table
        self._title = display.count(len(table), noun) + (f" of {dataset}" if dataset else "")

    def to_arrow(self) -> pa.Table:
        """Returns the table itself, for a function that takes nothing else."""
        return self._table

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as asked by pickle, before there is a table
            raise AttributeError(name)
        return getattr(self._table, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in dir(self._table) if not name.startswith("_"))]

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, key: str | int | slice) -> Any:
        return self._table[key]

    def equals(self, other: "Listing | pa.Table", check_metadata: bool = False) -> bool:
        return bool(self._table.equals(other.to_arrow() if isinstance(other, Listing) else other, check_metadata))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Listing | pa.Table) and self.equals(other)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return self._shown().text()

    def _repr_html_(self) -> str:
        return self._shown().html()

    def _shown(self) -> display.Table:
        """Leaves out the columns that say nothing, and the middle of a long table."""
        table = self._table.select([name for name in self._table.column_names if _says_something(self._table[name])])
        if len(table) <= _MOST_ROWS:
            return display.Table(self._title, _rows(table), table.column_names)
        first, last = _rows(table[:_ROWS_AT_EACH_END]), _rows(table[-_ROWS_AT_EACH_END:])
        return display.Table(self._title, [*first, ["..."] * table.num_columns, *last], table.column_names)


def _says_something(column: pa.ChunkedArray) -> bool:
    if pa.types.is_boolean(column.type):
        return True in column.unique().to_pylist()
    return bool(column.null_count < len(column))


def _rows(table: pa.Table) -> list[list[Any]]:
    return [
        [display.Size(cell) if name == "bytes" and cell is not None else cell for name, cell in row.items()]
        for row in table.to_pylist()
    ]
