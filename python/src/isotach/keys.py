"""The keys of a request, as keywords that an editor completes and a type checker checks."""

import datetime as dt
import difflib
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

import numpy as np

from isotach.errors import InvalidError

Time: TypeAlias = str | dt.date | np.datetime64
Span: TypeAlias = str | float | dt.timedelta | np.timedelta64
Times: TypeAlias = Time | Iterable[Any] | slice
Spans: TypeAlias = Span | Iterable[Any] | slice
Numbers: TypeAlias = float | str | Iterable[Any] | slice
Texts: TypeAlias = str | Sequence[str]
Variables: TypeAlias = str | Iterable[str] | Mapping[str, str]
Snapshot: TypeAlias = int | str | Sequence[int | str]


class Climatology(TypedDict, total=False):
    by: Texts
    statistics: Texts
    window: Span


class Verify(TypedDict, total=False):
    against: str | Mapping[str, Any]
    observations: Any
    units: str | Mapping[str, str]
    scores: Texts
    by: Texts
    neighbourhood: str
    normal: str | Mapping[str, Any]


class StepKeys(TypedDict, total=False):
    """The keys of any request, also of one that follows another."""

    units: str | Mapping[str, str] | None
    run: Times | None
    member: Numbers | None
    level: Numbers | None
    vertical: Literal["pressure", "height", "altitude"] | None
    lead: Spans | None
    time: Times | None
    step: Span | None
    period: Span | None
    box: Iterable[float] | None
    stride: int | None
    window: Iterable[int] | None
    grid: float | str | Mapping[str, Any] | None
    points: Any
    trajectory: Any
    interpolation: Literal["bilinear", "nearest", "conservative", "land", "sea"] | None
    mask: str | None
    neighbourhood: str | None
    areas: Any
    reduce: Literal["mean", "sum", "min", "max", "none"] | None
    min_coverage: float | None
    weight: str | int | None
    weights: str | Mapping[str, str] | None
    over: Texts | Mapping[str, Texts] | None
    timezone: str | dt.tzinfo | None
    offset: Span | None
    rolling: bool | None
    label: Literal["date"] | None
    climatology: Climatology | None
    ensemble: Texts | None
    min_members: int | None
    pool: Literal["run", "dataset"] | Sequence[Literal["run", "dataset"]] | None
    inputs: Mapping[str, Any] | None
    then: Mapping[str, Any] | None


class Keys(StepKeys, total=False):
    """The keys of a request that reads a dataset."""

    as_of: Time | None
    winds: Literal["earth", "grid"] | None
    verify: str | Verify | None
    snapshot: Snapshot | None
    layout: Literal["map", "series"] | None
    part: Mapping[str, int] | None
    only: str | None


class StationKeys(TypedDict, total=False):
    time: Times | None
    id: str | Iterable[str] | None
    level: Numbers | None
    box: Iterable[float] | None
    areas: Any
    near: Any
    count: int | None
    radius: float | str | None
    as_of: Time | None
    snapshot: Snapshot | None


class FileKeys(TypedDict, total=False):
    time: Times | None
    before: Time | None
    after: Time | None
    as_of: Time | None
    snapshot: Snapshot | None


def check(given: Iterable[str], known: Collection[str]) -> None:
    """Refuses a key that is not known, and names the one that was most likely meant."""
    for key in given:
        if key not in known:
            close = difflib.get_close_matches(str(key).lower(), known, n=1)
            hint = f"did you mean {close[0]}? The" if close else "the"
            raise InvalidError(f"{key}: not a key of this request; {hint} keys are {', '.join(sorted(known))}", key)


Function = TypeVar("Function", bound=Callable[..., Any])


def completing(keys: type) -> Callable[[Function], Function]:
    """Spells out `**keys` in a function's signature. Notebooks complete from that, and do not read `Unpack`."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        named += [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None) for key in keys.__annotations__]
        function.__dict__["__signature__"] = signature.replace(parameters=named)
        return function

    return spell_out
