"""Turns rows of grid cells, in any order, into fields. The values wait in a temporary file, not in memory."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import xarray as xr

from isotach import conventions
from isotach.arrays import metadata_of
from isotach.errors import InvalidError
from isotach.request import widen

_KEY_ROLES = ("run", "valid_time", "time", "lead", "member", "level")
_FEWEST_CELLS = 0.001  # the share of a grid that the rows must fill, to be taken for one
_ROWS_AT_ONCE = 1 << 19


def of_parquet(path: str) -> xr.Dataset:
    """Reads a file, or a folder of them with Hive partitions."""
    return _fields(pyarrow.dataset.dataset(path, format="parquet", partitioning="hive"))


def of_frame(frame: Any) -> xr.Dataset:
    """Reads a table of pandas, Polars or pyarrow."""
    is_pandas = isinstance(frame, pd.DataFrame)
    table = pa.Table.from_pandas(frame, preserve_index=any(frame.index.names)) if is_pandas else pa.table(frame)
    return _fields(pyarrow.dataset.dataset(table.replace_schema_metadata()))


def _fields(rows: pyarrow.dataset.Dataset) -> xr.Dataset:
    names = rows.schema.names
    lat, lon = _column_for("lat", names), _column_for("lon", names)
    keys = [name for name in names if _is_key(name)]
    values = [name for name in names if name not in (lat, lon, *keys)]
    for name in values:
        if not (pa.types.is_floating(kind := rows.schema.field(name).type) or pa.types.is_integer(kind)):
            raise InvalidError(f"the column {name} holds {kind}, and only numbers can be stored: leave it out")
    lats, lons, fields, count = _axes(rows, lat, lon, keys)
    shape = len(fields), len(lats), len(lons)
    cubes, seen = {name: _scratch(shape, np.float32, np.nan) for name in values}, _scratch(shape, np.bool_, False)
    numbered = fields.assign(_field=range(len(fields)))
    for frame in _frames(rows, names):
        number = frame[keys].merge(numbered, how="left", on=keys)["_field"].to_numpy() if keys else 0
        at = number, np.searchsorted(lats, frame[lat]), np.searchsorted(lons, frame[lon])
        seen[at] = True
        for name, cube in cubes.items():
            cube[at] = frame[name].to_numpy(np.float32, na_value=np.nan)
    if repeats := count - np.count_nonzero(seen):
        raise InvalidError(f"{repeats:,} rows have the same {', '.join([*keys, lat])} and {lon} as another")
    coords = {"lat": widen(lats), "lon": widen(lons)} | {
        key.removesuffix("_hours"): ("field", _plain(fields[key]), _attributes(rows, key)) for key in keys
    }
    variables = {name: (("field", "lat", "lon"), cubes[name], _attributes(rows, name)) for name in values}
    return xr.Dataset(variables, coords)


def _column_for(role: str, names: list[str]) -> str:
    found = next((name for name in names if name.lower() in conventions.NAMES[role]), None)
    if found is None:
        raise InvalidError(f"rows of a grid need the columns lat and lon, and these have {', '.join(names)}")
    return found


def _is_key(name: str) -> bool:
    plain = name.lower().removesuffix("_hours")
    is_named = any(plain in conventions.NAMES[role] for role in _KEY_ROLES)
    return is_named or plain in ("level_to", "period") or name.endswith("_period_hours")


def _frames(rows: pyarrow.dataset.Dataset, columns: list[str]) -> Iterator[pd.DataFrame]:
    """Reads one row group at a time, since a scan of all would run ahead of its reader."""
    for file in rows.get_fragments():
        for group in file.split_by_row_group() if hasattr(file, "split_by_row_group") else [file]:
            for batch in group.to_batches(rows.schema, columns, batch_size=_ROWS_AT_ONCE):
                yield batch.replace_schema_metadata().to_pandas()


def _axes(
    rows: pyarrow.dataset.Dataset, lat: str, lon: str, keys: list[str]
) -> tuple[np.ndarray, np.ndarray, pd.DataFrame, int]:
    """Returns the distinct latitudes, longitudes and fields, and the number of rows."""
    count, lats, lons, fields = rows.count_rows(), None, None, pd.DataFrame(index=[0])
    if not count:
        raise InvalidError("there are no rows")
    for frame in _frames(rows, [lat, lon, *keys]):
        if frame[[lat, lon]].isna().any(axis=None):
            raise InvalidError(f"some rows have no {lat} or no {lon}")
        if keys:
            fields = pd.concat([None if lats is None else fields, frame[keys].drop_duplicates()]).drop_duplicates()
        lats, lons = _union(lats, frame[lat]), _union(lons, frame[lon])
        if len(fields) * len(lats) * len(lons) * _FEWEST_CELLS > count:
            break
    assert lats is not None and lons is not None
    is_scattered = min(len(lats), len(lons)) > 2 and len(fields) * max(len(lats), len(lons)) >= count
    if is_scattered or len(fields) * len(lats) * len(lons) * _FEWEST_CELLS > count:
        raise InvalidError(
            f"the rows are not the cells of a grid of latitudes and longitudes: they have {len(lats):,} of one and "
            f"{len(lons):,} of the other. For scattered places, use write_stations"
        )
    return lats, lons, fields.sort_values(keys, ignore_index=True), count


def _union(known: np.ndarray | None, column: pd.Series) -> np.ndarray:
    return np.unique(column.unique()) if known is None else np.union1d(known, column.unique())


def _scratch(shape: tuple[int, ...], dtype: type, fill: float) -> np.ndarray:
    with tempfile.TemporaryFile(prefix="isotach-") as file:
        field = np.full(shape[1:], fill, dtype).data
        for _ in range(shape[0]):  # not left sparse: a full disk must be an error here, not a SIGBUS later
            file.write(field)
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def _plain(column: pd.Series) -> np.ndarray:
    zoned = isinstance(column.dtype, pd.DatetimeTZDtype)
    return np.asarray(column.dt.tz_convert(None) if zoned else column)


def _attributes(rows: pyarrow.dataset.Dataset, name: str) -> dict[str, str]:
    own = {"period_coordinate": f"{name}_period"} if f"{name}_period_hours" in rows.schema.names else {}
    return metadata_of(rows.schema.field(name)) | own
