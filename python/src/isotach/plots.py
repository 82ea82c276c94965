"""A first look at a result: maps, series, plumes, profiles, or values at places."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import dates, pyplot, ticker

from isotach import display
from isotach.arrays import SPATIAL, Axes
from isotach.errors import InvalidError, TooLargeError

_MOST_PANELS = 12
_MOST_VALUES = 100_000_000
_MOST_LINES = 200  # in a panel, not counting members
_MOST_IN_LEGEND = 12
_PLACES = ("point", "area", "group")
# The endings that statistics give to a variable's name.
_STATISTIC = re.compile(r"(.+)_(mean|median|min|max|q\d+(?:_\d+)?)")


@dataclass
class _Panel:
    """One variable or its statistics, at one label of each dimension that is not drawn."""

    name: str
    statistics: dict[str, xr.DataArray]  # under "" if it is no statistic
    labels: str = ""

    @property
    def first(self) -> xr.DataArray:
        return next(iter(self.statistics.values()))

    @property
    def quantity(self) -> str:
        units = self.first.attrs.get("units", "1")
        return _literal(self.name if units == "1" else f"{self.name} ({units})")


def check_size(outlines: Sequence[Axes]) -> None:
    """Refuses what cannot be drawn, before it is fetched."""
    maps = values = 0
    for axes in outlines:
        values += len(axes.columns) * math.prod(axes.sizes.values())
        if math.prod(axes.sizes.get(dim, 1) for dim in SPATIAL) > 1:
            maps += sum(math.prod(axes.sizes[dim] for dim in column.dims[:-2]) for column in axes.columns)
    if maps > _MOST_PANELS:
        raise _too_many_panels(
            maps, [dim for dim, size in outlines[0].sizes.items() if size > 1 and dim not in SPATIAL]
        )
    if values > _MOST_VALUES:
        raise TooLargeError(f"plot draws up to {_MOST_VALUES:,} values, and these are {values:,}: select fewer")


def draw(result: xr.Dataset, ax: Any, style: dict[str, Any]) -> Any:
    """Returns the axes: one, or an array of them."""
    result = result.squeeze([dim for dim, size in result.sizes.items() if size == 1 and dim not in ("lat", "lon")])
    is_map = {"lat", "lon"} <= {*result.dims}
    if is_map and result.sizes["lat"] == result.sizes["lon"] == 1:
        result, is_map = result.squeeze(), False
    along = next((dim for dim in _line_dimensions(result) if not is_map), None)
    if along:
        panels = _statistics_together(result)
        apart = [dim for dim in _PLACES if dim in result.dims and _is_plume(panels[0])]
    else:
        panels = [_Panel(str(name), {"": array}) for name, array in result.data_vars.items()]
        apart = [str(dim) for dim in result.dims if dim not in ("lat", "lon", *_PLACES)]
    panels = _split(panels, apart)
    axes = _axes_for(len(panels), ax, in_a_column=bool(along) and along != "level", result=result)
    for panel, own in zip(panels, axes, strict=True):
        if along:
            _draw_lines(own, panel, along, style)
        elif is_map or ("lat" in result.coords and result.lat.ndim):
            _draw_map(own, panel, _colours(result[panel.name], style))
        else:
            _draw_bars(own, panel, style)
        own.set_title(_literal(panel.labels), fontsize="medium")
    if ax is None:
        axes[0].figure.suptitle(_literal(_title(result)), fontsize="medium")
    else:
        axes[0].set_title(_literal(" ".join([_title(result), panels[0].labels]).strip()), fontsize="medium")
    return axes[0] if len(axes) == 1 else np.array(axes)


def _line_dimensions(result: xr.Dataset) -> Iterator[str]:
    """Yields the dimensions along which a line makes sense, the best first."""
    yield from (dim for dim in ("valid_time", "lead", "run", "dayofyear", "month", "hour") if dim in result.dims)
    if "valid_time" in result.coords and result.valid_time.ndim == 1 and result.valid_time.dims[0] != "dataset":
        yield str(result.valid_time.dims[0])  # of a trajectory
    if "level" in result.dims:
        yield "level"


def _statistics_together(result: xr.Dataset) -> list[_Panel]:
    panels: dict[tuple[str, Any, Any], _Panel] = {}
    for name, array in result.data_vars.items():
        found = _STATISTIC.fullmatch(str(name))
        stem, statistic = found.groups() if found else (str(name), "")
        panel = panels.setdefault((stem, array.attrs.get("units"), array.dims), _Panel(stem, {}))
        panel.statistics[statistic] = array
    return list(panels.values())


def _is_plume(panel: _Panel) -> bool:
    return "member" in panel.first.dims or len(panel.statistics) > 1


def _split(panels: list[_Panel], apart: list[str]) -> list[_Panel]:
    """Gives each label of some dimensions a panel of its own."""
    count = sum(math.prod(panel.first.sizes.get(dim, 1) for dim in apart) for panel in panels)
    if count > _MOST_PANELS:
        raise _too_many_panels(count, apart)
    return [
        _Panel(panel.name, {key: array.isel(at) for key, array in panel.statistics.items()}, labels)
        for panel in panels
        for at, labels in _each(panel.first, apart)
    ]


def _too_many_panels(count: int, dims: Sequence[str]) -> TooLargeError:
    fewer = " or ".join(f"{dim.removeprefix('valid_')}s" for dim in [*dims, "variable"])
    return TooLargeError(f"plot draws up to {_MOST_PANELS} panels, and this would take {count:,}: select fewer {fewer}")


def _each(array: xr.DataArray, dims: Sequence[Hashable]) -> Iterator[tuple[dict[Hashable, int], str]]:
    """Yields the positions along those of the dimensions that an array has, and their labels."""
    own = [dim for dim in array.dims if dim in dims]
    for positions in np.ndindex(*(array.sizes[dim] for dim in own)):
        at = dict(zip(own, positions, strict=True))
        yield at, ", ".join(_label(array[dim][i]) for dim, i in at.items())


def _label(coordinate: xr.DataArray) -> str:
    text, name = display.spell(coordinate.values[()]), str(coordinate.name)
    if name == "point" and coordinate.dtype.kind == "i":
        lat, lon = float(coordinate.lat), (float(coordinate.lon) + 180) % 360 - 180
        return f"{abs(lat):g}°{'NS'[lat < 0]} {abs(lon):g}°{'EW'[lon < 0]}"
    if units := coordinate.attrs.get("units"):
        return f"{text} {units}"
    return text if coordinate.dtype.kind in "OU" else f"{name.removesuffix('_time')} {text}"


def _title(result: xr.Dataset) -> str:
    names = [*(() if "analysis" in result.attrs else ("run", "lead")), "valid_time", "member", "level", *_PLACES]
    labels = [_label(result[name]) for name in names if name in result.coords and not result[name].ndim]
    return ", ".join([result.attrs["dataset"], *labels] if "dataset" in result.attrs else labels)


def _axes_for(count: int, given: Any, *, in_a_column: bool, result: xr.Dataset) -> list[Any]:
    if given is not None:
        axes = list(np.ravel(given))
        if len(axes) != count:
            raise InvalidError(f"ax: this selection takes {display.count(count, 'panel')}, not {len(axes)}", "ax")
        return axes
    across = (1 if count <= 4 else 2) if in_a_column else count if count <= 3 else math.ceil(math.sqrt(count))
    down, width = math.ceil(count / across), (8, 6, 4.6, 4)[across - 1]
    height = 4 if count == 1 else 2.6 if in_a_column else 3.6
    if {"lat", "lon"} <= {*result.dims}:
        height = 0.7 + 0.75 * width * np.clip(_stretch(result) * np.ptp(result.lat.values) / _width(result), 0.3, 1.2)
    figure = pyplot.figure(figsize=(width * across, height * down), layout="constrained")
    return [figure.add_subplot(down, across, i + 1) for i in range(count)]


def _width(array: xr.Dataset) -> float:
    return max(float(np.ptp(array.lon.values)), 1e-6)


def _stretch(array: xr.Dataset | xr.DataArray) -> float:
    """Keeps shapes true at the middle latitude."""
    return 1 / max(math.cos(math.radians(float(array.lat.min() + array.lat.max()) / 2)), 0.3)


def _colours(array: xr.DataArray, style: dict[str, Any]) -> dict[str, Any]:
    """All panels of a variable share a scale. That of a signed difference or a component has zero in the middle."""
    values = array.values[np.isfinite(array.values)]
    if "norm" in style or not values.size:
        return style
    least, most = float(values.min()), float(values.max())
    if least < 0 < most and ("difference" in array.attrs or "component" in array.attrs):
        return {"vmin": -max(-least, most), "vmax": max(-least, most), "cmap": "RdBu_r"} | style
    return {"vmin": least, "vmax": most} | style


def _draw_map(ax: Any, panel: _Panel, style: dict[str, Any]) -> None:
    array = panel.first
    if "lat" in array.dims:
        drawn = ax.pcolormesh(array.lon, array.lat, array.values, **{"shading": "nearest", "rasterized": True} | style)
    else:
        drawn = ax.scatter(array.lon, array.lat, c=array.values, **style)
    if "transform" not in style:  # cartopy's axes have their own ways
        ax.set_aspect(_stretch(array), adjustable="box" if "lat" in array.dims else "datalim")
        ax.xaxis.set_major_formatter("{x:g}°")
        ax.yaxis.set_major_formatter("{x:g}°")
    ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.03, 1)), label=panel.quantity)


def _draw_bars(ax: Any, panel: _Panel, style: dict[str, Any]) -> None:
    array = panel.first
    if array.size > _MOST_LINES:
        raise TooLargeError(f"plot draws up to {_MOST_LINES} bars, and these are {array.size:,}")
    labels = [_literal(label) for _, label in _each(array, array.dims)]
    ax.barh(range(array.size), array.values.ravel(), tick_label=labels, **style)
    ax.invert_yaxis()
    ax.set_xlabel(panel.quantity)


def _draw_lines(ax: Any, panel: _Panel, along: str, style: dict[str, Any]) -> None:
    if along not in panel.first.dims:  # a surface variable beside a profile
        return _draw_bars(ax, panel, {})
    others = [dim for dim in panel.first.dims if dim not in (along, "member")]
    if (count := math.prod(panel.first.sizes[dim] for dim in others)) > _MOST_LINES:
        fewer = " or ".join(f"{dim}s" for dim in others)
        raise TooLargeError(f"plot draws up to {_MOST_LINES} lines, and these are {count:,}: select fewer {fewer}")
    legend: list[tuple[Any, str]] = []
    for number, (at, labels) in enumerate(_each(panel.first, others)):
        statistics = {key: array.isel(at) for key, array in panel.statistics.items()}
        drawn = _draw_plume(ax, statistics, along, {"color": f"C{number}"} | style)
        legend += [(drawn[-1][0], labels)] if count > 1 else [entry for entry in drawn if entry[1]]
    if 0 < len(legend) <= _MOST_IN_LEGEND:
        ax.legend([entry[0] for entry in legend], [_literal(entry[1]) for entry in legend], fontsize="small")
    ax.grid(alpha=0.3)
    _label_axes(ax, panel, along)
    return None


def _draw_plume(ax: Any, statistics: dict[str, xr.DataArray], along: str, style: dict[str, Any]) -> list[Any]:
    """Shades between statistics that mirror each other, and draws the others and members as lines."""
    if "dataset" in next(iter(statistics.values())).coords:  # steps that only another dataset has would break the line
        present = np.any([array.notnull().transpose(along, ...).values for array in statistics.values()], axis=0)
        present = present.reshape(len(present), -1).any(axis=1)
        statistics = {key: array.isel({along: present}) for key, array in statistics.items()}
    positions = _positions(next(iter(statistics.values())), along)

    def line(values: np.ndarray, **own: Any) -> Any:
        return ax.plot(*((values, positions) if along == "level" else (positions, values)), **own | style)

    drawn: list[tuple[Any, str]] = []
    for low in sorted(statistics, key=_rank):
        high = next((key for key in statistics if _rank(key) > 50 and _rank(key) + _rank(low) == 100), None)
        if high and "member" not in statistics[low].dims:
            shade = ax.fill_betweenx if along == "level" else ax.fill_between
            shading = {"color": style["color"], "alpha": min(0.15 * (len(drawn) + 1), 0.45), "linewidth": 0}
            band = shade(positions, statistics.pop(low), statistics.pop(high), **shading)
            drawn.append((band, f"{low} to {high}"))
    for number, (key, array) in enumerate(statistics.items()):
        if "member" in array.dims:
            members = line(array.transpose(along, "member").values, linewidth=0.7, alpha=0.45)
            drawn.append((members[0], f"{key} of members" if key else "members"))
            array, key = array.mean("member"), f"mean {key}".strip()
        drawn.append((line(array.values, linewidth=2, linestyle=("-", "--", ":", "-.")[number % 4])[0], key))
    return drawn


def _rank(statistic: str) -> float:
    if statistic.startswith("q"):
        return float(statistic[1:].replace("_", "."))
    return {"min": 0, "max": 100}.get(statistic, 50)


def _positions(array: xr.DataArray, along: str) -> np.ndarray:
    """Goes by valid time where there is one, so that runs and datasets line up."""
    is_timed = "valid_time" in array.coords and along in array.valid_time.dims
    values = array["valid_time" if is_timed else along].values
    return values / np.timedelta64(1, "h") if values.dtype.kind == "m" else values


def _label_axes(ax: Any, panel: _Panel, along: str) -> None:
    if along == "level":
        kind, units = panel.first.attrs.get("level_type", "level"), panel.first.level.attrs.get("units")
        ax.set(xlabel=panel.quantity, ylabel=_literal(f"{kind} ({units})" if units else kind))
        ax.yaxis.set_inverted(kind not in ("height", "altitude"))
    elif _positions(panel.first, along).dtype.kind == "M":
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
        ax.set(xlabel="UTC", ylabel=panel.quantity)
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(steps=[1, 1.2, 2.4, 3, 6, 10], integer=True))
        ax.set(xlabel="lead (h)" if along == "lead" else along, ylabel=panel.quantity)


def _literal(text: str) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return text.replace("$", r"\$")
