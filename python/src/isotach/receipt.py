"""What a write returns."""

from typing import Any

import numpy as np

from isotach import display

_MOST_RUNS = 10
_NOUNS = {"stations": "report", "files": "file"}


class Receipt(dict[str, Any]):
    """A dict of `commit`, `added`, `replaced`, `unchanged`, `bytes`, `variables` and `runs`. It prints as a summary."""

    def __init__(self, dataset: str, answer: dict[str, Any]) -> None:
        super().__init__(answer)
        self.dataset = dataset

    def __repr__(self) -> str:
        return self._shown().text()

    def _repr_html_(self) -> str:
        return self._shown().html()

    def _shown(self) -> display.Table:
        added = display.count(self["added"], _NOUNS.get(self.get("kind", ""), "field"))
        title = f"{self.dataset}: added {added} ({display.Size(self['bytes'])})"
        title += f", replaced {self['replaced']:,}" if self["replaced"] else ""
        title += f", found {self['unchanged']:,} already stored" if self["unchanged"] else ""
        rows = [("variables", ", ".join(self["variables"]))] if self["variables"] else []
        runs = self["runs"] or []
        if self.get("kind"):
            rows += [("times", _span(runs))] if runs else []
        else:
            sealed, waiting = [run for run in runs if run["sealed"]], [run for run in runs if not run["sealed"]]
            rows += [("sealed", _span(sealed))] if sealed else []
            rows += [("open", f"{_time(run)}: {run.get('why', 'more is expected')}") for run in waiting[:_MOST_RUNS]]
            rows += [("open", f"{len(waiting) - _MOST_RUNS:,} more")] if len(waiting) > _MOST_RUNS else []
        return display.Table(f"{title}; snapshot {self['commit']}", rows)


def _time(run: dict[str, Any]) -> str:
    return display.spell(np.datetime64(run["time"], "s"))


def _span(runs: list[dict[str, Any]]) -> str:
    return _time(runs[0]) if len(runs) == 1 else f"{len(runs):,} from {_time(runs[0])} to {_time(runs[-1])}"
