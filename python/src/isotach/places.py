"""Points, areas and observations in the forms that Python users have them.

Only the server parses and checks them. It also picks the columns of a table, so all columns are sent.
"""

import base64
import datetime as dt
import json
import math
import os
import sys
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from isotach.errors import InvalidError
from isotach.request import Verbatim, encode, widen


def points(value: Any) -> Any:
    if isinstance(value, Mapping) and isinstance(value.get("stations"), str):
        return station_keys(value)
    if isinstance(value, list | tuple):
        return [_pair(point) for point in value] if value and hasattr(value[0], "geom_type") else value
    if isinstance(value, str | os.PathLike):
        return _file("points", value)
    if hasattr(value, "__geo_interface__"):
        return _geojson(value)
    if type(value) is dict and _names_points(value):
        pairs = [_pair(point) for point in value.values()]
        return {"id": [str(name) for name in value], "lat": [p[0] for p in pairs], "lon": [p[1] for p in pairs]}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return points(value.tolist())
    return _table(value)


def areas(value: Any) -> Any:
    if isinstance(value, str) and ("(" in value or "{" in value) and not os.path.isfile(value):  # noqa: PTH113 (Path raises on long text)
        return {"text": value}
    if isinstance(value, str | os.PathLike):
        return _file("areas", value)
    if isinstance(value, list | tuple | np.ndarray):
        return _packed(value, []) or value
    if hasattr(value, "__geo_interface__"):
        return _geojson(value)
    if hasattr(value, "items"):
        named = {str(name): shape for name, shape in value.items()}
        return _packed(named.values(), list(named)) or named
    return value


def _packed(shapes: Any, ids: list[str]) -> Verbatim | None:
    """Packs shapely's polygons, which is far quicker to write and to read than their numbers. Others give None."""
    shapely, kinds = sys.modules.get("shapely"), set(map(type, shapes))
    if not (shapely and kinds and kinds <= {shapely.Polygon, shapely.MultiPolygon}):
        return None
    _, vertices, offsets = shapely.to_ragged_array(np.fromiter(shapes, object))
    sizes = [np.diff(ends).tolist() for ends in offsets]
    if len(sizes) == 2:
        sizes.append([1] * len(shapes))
    if any(0 in counts for counts in sizes):  # the server says better which is empty
        return None
    head = encode({"type": "Packed", "id": ids, "sizes": sizes})[:-1]
    return Verbatim(
        b'%s,"coordinates":"%s"}' % (head, base64.b64encode(np.ascontiguousarray(vertices[:, :2], "<f8").data))
    )


def verify(value: Any) -> Any:
    if isinstance(value, str):
        return {"against": value}
    if not isinstance(value, Mapping) or (observations := value.get("observations")) is None:
        return value
    return {**value, "observations": _table_or_file("observations", observations)}


def trajectory(value: Any) -> Any:
    return _table_or_file("trajectory", value)


def _table_or_file(key: str, value: Any) -> Any:
    return _file(key, value) if isinstance(value, str | os.PathLike) else _table(value)


def station_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the keys of a request for station reports."""
    given = {key: value for key, value in keys.items() if value is not None}
    if "areas" in given:
        given["areas"] = areas(given["areas"])
    if "near" in given:
        given["near"] = _pair(given["near"])
    return given


READERS: dict[str, Callable[[Any], Any]] = {
    "points": points,
    "areas": areas,
    "verify": verify,
    "trajectory": trajectory,
}


def _file(key: str, path: str | os.PathLike[str]) -> dict[str, str]:
    try:
        data = Path(path).expanduser().read_bytes()
        return {"text": data.decode(json.detect_encoding(data))}
    except OSError as error:
        raise InvalidError(f"{key}: cannot read the file {os.fspath(path)!r}: {error.strerror}", key) from None
    except UnicodeDecodeError:
        raise InvalidError(f"{key}: {os.fspath(path)!r} is not UTF-8: save the file as UTF-8", key) from None


def _names_points(entries: dict[Any, Any]) -> bool:
    """Tells {"Wuhan": (30.6, 114.3)} from a dict of columns and from GeoJSON."""
    if any(str(name).lower() in ("lat", "latitude", "y") for name in entries):
        return False
    return all(hasattr(point, "geom_type") or np.shape(point) == (2,) for point in entries.values())


def _pair(point: Any) -> Any:
    kind = getattr(point, "geom_type", None)
    if kind not in (None, "Point"):
        raise InvalidError(f"points: a {kind} is not a Point; polygons go in areas", "points")
    return point if kind is None else (point.y, point.x)


def _geojson(shapes: Any) -> Any:
    """Converts a geometry or GeoDataFrame. Plain row numbers are dropped as ids, so that a name column can serve."""
    if getattr(shapes, "crs", None) is not None:
        shapes = shapes.to_crs("EPSG:4326")
    geojson = shapes.__geo_interface__
    if hasattr(shapes, "iloc") and not _has_labels(shapes):
        return {**geojson, "features": [{k: v for k, v in f.items() if k != "id"} for f in geojson["features"]]}
    return geojson


def _has_labels(frame: Any) -> bool:
    """Says whether the index of a pandas table holds more than row numbers."""
    return any(frame.index.names) or frame.index.dtype.kind not in "iu"


def _table(table: Any) -> Any:
    """Returns the columns of a table of pandas, polars, pyarrow, numpy or xarray, or of a dict."""
    if hasattr(table, "iloc") and table.ndim == 2:
        columns = list(table.items())
        if _has_labels(table):
            levels = [(name or "label", table.index.get_level_values(i)) for i, name in enumerate(table.index.names)]
            columns += [(name, level) for name, level in levels if name not in table.columns]
            if table.index.nlevels == 1 and table.index.dtype.kind != "M" and "label" not in table.columns:
                columns.append(("label", table.index))  # the server's last choice for the id column
    elif isinstance(table, Mapping):
        if isinstance(table.get("type"), str) or table.keys() == {"text"}:
            return table
        columns = list(getattr(table, "variables", table).items())
    else:
        names = getattr(table, "column_names", None) or getattr(table, "columns", None)
        names = table.dtype.names if isinstance(table, np.ndarray) else names
        if names is None:
            return table
        columns = [(name, table[name]) for name in names]
    return {str(name): _cells(column) for name, column in columns}


def _cells(column: Any) -> Any:
    cells = np.array(column, object) if isinstance(column, list | tuple) else np.atleast_1d(np.asarray(column))
    if cells.dtype.kind == "f":
        return np.where(np.isfinite(cells), widen(cells).astype(object), np.array(None))
    if cells.dtype.kind == "m":
        return cells.astype(str)
    return [_cell(cell) for cell in cells.tolist()] if cells.dtype.kind in "OS" else cells


def _cell(cell: Any) -> Any:
    if cell is None or isinstance(cell, str | int | dt.date | np.datetime64):
        return cell
    if isinstance(cell, float | Real):
        return cell if math.isfinite(cell) else None
    return None if str(cell) == "<NA>" else str(cell)
