"""Tables for people, as text and as HTML. Whatever a cell holds is shown as text."""

import datetime as dt
import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_WIDEST_CELL = 100  # characters, in a terminal


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Sequence[Any]] = ()
    head: Sequence[str] = ()

    def text(self) -> str:
        lines = [[_abridge(spell(cell)) for cell in row] for row in self._lines()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.rjust if right else str.ljust for right in self._are_numbers()]
        rows = ("  ".join(pad(cell, n) for pad, cell, n in zip(pads, row, widths, strict=True)) for row in lines)
        return "\n".join([spell(self.title), *(f"  {row}".rstrip() for row in rows)])

    def html(self) -> str:
        sides = ["right" if right else "left" for right in self._are_numbers()]

        def line(tag: str, row: Sequence[Any]) -> str:
            cells = zip(sides, map(_markup, row), strict=True)
            return "<tr>" + "".join(f'<{tag} style="text-align:{side}">{c}</{tag}>' for side, c in cells) + "</tr>"

        head = f"<thead>{line('th', self.head)}</thead>" if self.rows and self.head else ""
        body = "".join(line("td", row) for row in self.rows)
        # The classes keep a notebook from reading dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_markup(self.title)}</b></p>'
            f"<table>{head}<tbody>{body}</tbody></table></div>"
        )

    def _lines(self) -> Sequence[Sequence[Any]]:
        return [self.head, *self.rows] if self.rows and self.head else self.rows

    def _are_numbers(self) -> list[bool]:
        return [any(type(cell) in (int, float, Size) for cell in column) for column in zip(*self.rows, strict=True)]


@dataclass(frozen=True)
class Size:
    """A number of bytes."""

    count: int

    def __str__(self) -> str:
        power = min(4, (len(str(self.count)) - 1) // 3)
        return f"{self.count / 1000**power:.1f} {' kMGT'[power]}B" if power else f"{self.count} B"


def spell(value: Any) -> str:
    """Returns one line. Control characters are escaped, so that a terminal does not obey them."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[s]")
    match value.item() if isinstance(value, np.generic) else value:
        case None:
            return ""
        case bool(truth):
            return "yes" if truth else "no"
        case float(number):
            return f"{number:g}"
        case dt.datetime() as moment:
            return moment.replace(tzinfo=None).isoformat(" ", "seconds" if moment.second else "minutes")
        case dt.timedelta() as span:
            return f"{span / dt.timedelta(hours=1):g}h"
        case other:
            return "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in str(other))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _abridge(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."


def _markup(value: Any) -> str:
    return html.escape(spell(value))
