"""Narrows a request to the rows that some filters may let through, and changes none of those rows.

A filter cannot simply become a key: `lead` changes which run is best, `time` moves the spans of `over`, a named value
must exist, and fewer runs may have fewer members to pool. So filters are held against the axes that the request has.
The labels that match become keys where that is harmless, and the server confirms that nothing else has changed.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql.datasource import Filter

from isotach.errors import InvalidError, NotFoundError, TooLargeError
from isotach.spark import predicates

Request = dict[str, Any]
Describe = Callable[[Request], pa.Schema]
Mask = np.ndarray
# Keys to set, and the labels that they must leave of the axes that they cut.
Step = tuple[Request, dict[str, list[Any]]]

_COLUMNS = {"lead": "lead_hours"}
_SHARED_AXES: tuple[str, ...] = ("member", "level", "level_to", "lat", "lon")


def has_axes(request: Request) -> bool:
    """Says whether the result is one whole array."""
    several = isinstance(request["dataset"], list) and len(request["dataset"]) > 1
    return not (several or request.get("verify") or request.get("part"))


class Axes:
    """The coordinates of a request's result, before any members are pooled."""

    def __init__(self, describe: Describe, request: Request) -> None:
        self.schema = describe(request | {"shape": "array", "ensemble": None, "min_members": None})
        axes = json.loads(self.schema.metadata[b"isotach:axes"])
        self.dims: list[str] = axes["dims"]
        self.coords: dict[str, Any] = axes["coords"]
        self.is_analysis: bool = axes["attrs"].get("analysis") == "true"

    def values(self, name: str, mask: Mask | None = None) -> list[Any]:
        values: list[Any] = self.coords[name]["values"] if name in self.coords else []
        return values if mask is None or not values else [values[i] for i in np.flatnonzero(mask)]

    def matching(self, name: str, filters: Sequence[Filter]) -> Mask:
        """Says which labels of a coordinate meet the filters on its column."""
        values = self.values(name)
        match self.coords[name]["type"]:
            case "time":
                column = pa.array(values, pa.timestamp("s", "UTC")).cast(pa.timestamp("us", "UTC"))
            case "duration":
                column = pa.array([None if seconds is None else seconds / 3600 for seconds in values], pa.float64())
            case kind:
                column = pa.array(values, pa.int32() if kind == "int" else pa.float64())
        own = [one for one in filters if predicates.column_of(one) == _COLUMNS.get(name, name)]
        mask: Mask = predicates.matches(column, own).to_numpy(zero_copy_only=False)
        return mask

    def matching_moments(self, filters: Sequence[Filter]) -> Mask:
        """Returns a mask of runs by leads, or of valid times by one."""
        mask = np.ones((1, 1), bool)
        for name in self.coords.keys() & ("run", "lead", "valid_time"):  # static fields may have none
            dims = self.coords[name]["dims"]
            leads = len(self.values("lead")) if "lead" in dims else 1
            mask = mask & self.matching(name, filters).reshape(-1, leads)
        return mask


def narrow(describe: Describe, request: Request, filters: Sequence[Filter]) -> Request | None:
    """Returns a pinned request that has all the rows that match, or None if there are none."""
    if not filters or not has_axes(request):
        return request
    axes, table = Axes(describe, request), describe(request)
    masks = {name: axes.matching(name, filters) for name in _SHARED_AXES if name in axes.coords}
    moments = axes.matching_moments(filters)
    if not all(mask.any() for mask in (moments, *masks.values())):
        return None
    expected = {name: axes.values(name) for name in _SHARED_AXES}
    for keys, labels in (*_steps_in_time(axes, request, moments), *_other_steps(axes, request, masks)):
        if _is_faithful(describe, request | keys, axes, table, expected | labels):
            request, expected = request | keys, expected | labels
    return request


def split_by_lead(describe: Describe, request: Request, count: int) -> list[Request] | None:
    """Returns the keys of about so many partitions, each with the members of a few leads, if the request allows it.

    The result's own order has the leads of one member together. Spark would then have to shuffle every row to pool
    members, where now it does most of that within each partition.
    """
    if not has_axes(request) or request.get("ensemble") or request.get("over"):
        return None
    axes, table = Axes(describe, request), describe(request)
    leads, members = len(axes.values("lead")), len(axes.values("member"))
    if not {"member", "lead"} <= set(axes.dims) or min(leads, members, count) < 2:
        return None
    groups, expected = min(count, leads), {name: axes.values(name) for name in _SHARED_AXES}
    parts, partitions = round(count / groups), []
    for group in range(groups):
        keys = _lead_keys(axes, request, np.arange(leads) * groups // leads == group)
        if not _is_faithful(describe, request | keys, axes, table, expected):
            return None
        partitions += [keys | {"part": {"index": index, "of": parts}} for index in range(parts)]
    return partitions


def narrow_cells(
    positions: Callable[[Request], pa.Table], request: Request, filters: Sequence[Filter]
) -> Request | None:
    """Narrows a map whose dimensions are y and x to the window round the cells that match; None if none does."""
    own = {name: [one for one in filters if predicates.column_of(one) == name] for name in ("lat", "lon")}
    if request.get("window") or request.get("stride"):
        return request
    table = positions(request | {"shape": "coordinates"})
    lat, lon = (predicates.matches(table[n].combine_chunks(), own[n]).to_numpy(zero_copy_only=False) for n in own)
    mask = (lat & lon).reshape([int(size) for size in table.schema.metadata[b"isotach:shape"].split(b",")])
    rows, columns = np.flatnonzero(mask.any(axis=1)).tolist(), np.flatnonzero(mask.any(axis=0)).tolist()
    return request | {"window": [rows[0], columns[0], rows[-1], columns[-1]]} if rows else None


def _is_faithful(describe: Describe, request: Request, before: Axes, table: pa.Schema, labels: Request) -> bool:
    try:
        after = Axes(describe, request)
        return (
            all(after.values(name) == values for name, values in labels.items())
            and all(a.equals(b, check_metadata=True) for a, b in zip(after.schema, before.schema, strict=False))
            and describe(request).equals(table)
        )
    except (InvalidError, NotFoundError, TooLargeError):  # such as a variable that the runs left do not have
        return False


def _steps_in_time(axes: Axes, request: Request, moments: Mask) -> Iterator[Step]:
    outer, inner = np.asarray(moments.any(axis=1)), np.asarray(moments.any(axis=0))
    # Each run has its own spans, but a span needs times other than the one that labels it.
    if "run" in axes.dims and not outer.all():
        yield {"run": _times(axes.values("run", outer))}, {}
    if request.get("over"):
        return
    if "valid_time" in axes.dims and not outer.all():
        yield {"time": _choice(_times(axes.values("valid_time", outer)), outer, request.get("time"))}, {}
    if "lead" in axes.dims and not inner.all():
        yield _lead_keys(axes, request, inner), {}


def _lead_keys(axes: Axes, request: Request, mask: Mask) -> Request:
    return {"lead": _choice([f"{seconds}s" for seconds in axes.values("lead", mask)], mask, request.get("lead"))}


def _times(seconds: list[int]) -> list[str]:
    return [str(moment) for moment in np.array(seconds, "datetime64[s]")]


def _choice(labels: list[str], mask: Mask, given: Any) -> Any:
    """Prefers a range, which is short and need not exist in every run. A list's order may be any, so it stays one."""
    chosen = np.flatnonzero(mask)
    is_range = not isinstance(given, list) and chosen[-1] - chosen[0] + 1 == len(chosen)
    return {"from": labels[0], "to": labels[-1]} if is_range else labels


def _other_steps(axes: Axes, request: Request, masks: dict[str, Mask]) -> Iterator[Step]:
    cut = {name for name, mask in masks.items() if name in axes.dims and not mask.all()}
    # Which run is best depends on whether it has the members asked for.
    if "member" in cut and (axes.is_analysis or not _may_be_best(request)):
        members = axes.values("member", masks["member"])
        yield {"member": members}, {"member": members}
    if "level" in cut:
        levels, ends = axes.values("level", masks["level"]), axes.values("level_to", masks["level"])
        texts = [a if b is None else f"{a}-{b}" for a, b in zip(levels, ends, strict=True)] if ends else levels
        yield {"level": texts}, {"level": levels, "level_to": ends}
    if cut & {"lat", "lon"} and not request.get("window"):
        lats, lons = (axes.values(name, _hull(masks[name])) for name in ("lat", "lon"))
        yield {"box": [lons[0], lats[-1], lons[-1], lats[0]]}, {"lat": lats, "lon": lons}


def _may_be_best(request: Request) -> bool:
    if request.get("run") is None:
        return request.get("time") is not None or request.get("as_of") is not None
    return str(request["run"]).lower() == "best"


def _hull(mask: Mask) -> Mask:
    hull: Mask = np.maximum.accumulate(mask) & np.maximum.accumulate(mask[::-1])[::-1]
    return hull
