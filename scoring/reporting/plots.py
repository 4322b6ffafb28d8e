"""Laying charts out as coordinates. The template draws them, and escapes their text."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from scoring.base.cells import shown
from scoring.base.table import Table
from scoring.engine.charts import Bars, Chart, Format, Heatmap, Line, Lines, Map
from scoring.reporting import maps

_LEFT, _TOP, _RIGHT = 44, 8, 18
# A heatmap's colours are at their fullest from this size.
_FULLEST = 0.05


def formatted(value: float, format_: Format) -> str:
    match format_:
        case "percent":
            return f"{round(100 * value, 1):g}%"
        case "year":
            return str(round(value))
        case "day":
            return f"{date.fromordinal(round(value)):%m-%d}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4):.3g}"


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    ticks: list[float]
    start: float
    end: float

    @classmethod
    def over(cls, values: Sequence[float], start: float, end: float, count: int, *, is_whole: bool = False) -> _Axis:
        low, high = min(values), max(values)
        if high - low < 1e-9:
            pad = 1 if is_whole else abs(low) / 10 or 1
            low, high = low - pad, high + pad
        power = 10 ** math.floor(math.log10((high - low) / count))
        step = max(next(size * power for size in (1, 2, 5, 10) if size * power >= (high - low) / count), is_whole)
        if not is_whole:
            low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
        return cls(
            low,
            high,
            [step * number for number in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)],
            start,
            end,
        )

    def at(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)


def layout(chart: Chart) -> dict[str, Any] | None:
    """What the template needs to draw the chart, or None if it has nothing to show."""
    match chart:
        case Heatmap():
            return _heatmap(chart)
        case Map():
            return maps.layout(chart)
        case Table():
            return _table(chart)
    return _bars(chart) if isinstance(chart, Bars) else _lines(chart)


def _table(table: Table) -> dict[str, Any] | None:
    rows = [[shown(cell) for cell in row] for row in table.rows]
    is_figure = [
        any(re.match(r"[+-]?\d[\d,.%–]*( \(|$)", cell) for cell in column) for column in zip(*rows, strict=True)
    ]
    own = {"type": "table", "title": table.title, "note": table.note, "columns": table.columns}
    return own | {"rows": rows, "is_figure": [False, *is_figure[1:]]} if rows else None


def _bars(chart: Bars) -> dict[str, Any] | None:
    if not (longest := max((value for _, value in chart.bars), default=0)):
        return None
    bars = [(label, formatted(value, chart.format), round(100 * value / longest, 1)) for label, value in chart.bars]
    label, value, _ = max(bars, key=lambda bar: bar[2])
    return {
        "type": "bars",
        "title": chart.title,
        "bars": bars,
        "note": chart.note or f"The largest is {label}: {value}.",
    }


def _in_words(chart: Lines) -> str:
    """Where each line starts and ends, for those who cannot see it."""

    def point(line: Line, at: int) -> str:
        word = {"year": "in", "day": "on"}.get(chart.x_format, "at")
        return f"{formatted(line.y[at], chart.y_format)} {word} {formatted(line.x[at], chart.x_format)}"

    lines = [line for line in chart.lines if len(line.x)]
    # A line that goes on from another needs no start of its own.
    starts = [
        "" if number and lines[number - 1].x[-1] == line.x[0] else f"{point(line, 0)} to "
        for number, line in enumerate(lines)
    ]
    return " ".join(f"{line.name}: {start}{point(line, -1)}." for line, start in zip(lines, starts, strict=True))


def _heatmap(chart: Heatmap) -> dict[str, Any]:
    width, height = 380, 240
    across = _Axis.over([chart.years[0] - 0.5, chart.years[-1] + 0.5], _LEFT, width - _RIGHT, 5, is_whole=True)
    bottom, count = height - 22, len(chart.rows)
    cell_width, cell_height = (width - _RIGHT - _LEFT) / len(chart.years), (bottom - _TOP) / count
    tops = [round(bottom - (row + 1) * cell_height, 1) for row in range(count)]
    return {
        **vars(chart),
        "type": "heatmap",
        "width": width,
        "height": height,
        "left": _LEFT,
        "bottom": bottom,
        "x_ticks": [(across.at(tick), formatted(tick, "year")) for tick in across.ticks],
        "y_ticks": [(top + cell_height / 2, row) for top, row in zip(tops, chart.rows, strict=True)][
            :: -(-count // 10)
        ],
        "cell_size": (round(cell_width, 2), round(cell_height, 2)),
        "cells": [
            (across.at(year - 0.5), top, value > 0, round(min(abs(value) / _FULLEST, 1), 2))
            for top, row in zip(tops, chart.values, strict=True)
            for year, value in zip(chart.years, row, strict=True)
        ],
        "divider": across.at(chart.last_observed + 0.5),
        "fullest": formatted(_FULLEST, "percent"),
    }


def _lines(chart: Lines) -> dict[str, Any] | None:
    xs = [x for line in chart.lines for x in line.x]
    ys = [
        *(y for line in chart.lines for y in line.y),
        *(y for band in chart.bands for y in (*band.lower, *band.upper)),
    ]
    if not xs:
        return None
    width, height = (240, 140) if chart.is_small else (380, 240)
    bottom = height - (38 if chart.x_label else 22)
    across = _Axis.over(xs, _LEFT, width - _RIGHT, 5, is_whole=chart.x_format in ("year", "day"))
    up = _Axis.over(ys, bottom, _TOP, 3 if chart.is_small else 5)

    def points(x: Sequence[float], y: Sequence[float]) -> list[tuple[float, float]]:
        return [(across.at(one), up.at(other)) for one, other in zip(x, y, strict=True)]

    described = _in_words(chart)
    return {
        **vars(chart),
        "type": "small" if chart.is_small else "lines",
        "note": chart.note or described,
        "described": described,
        "width": width,
        "height": height,
        "left": _LEFT,
        "right": width - _RIGHT,
        "x_ticks": [(across.at(tick), formatted(tick, chart.x_format)) for tick in across.ticks],
        "y_ticks": [(up.at(tick), formatted(tick, chart.y_format)) for tick in up.ticks],
        "bottom": bottom,
        "paths": [(line, points(line.x, line.y)) for line in chart.lines],
        "areas": [points(band.x, band.lower) + points(band.x, band.upper)[::-1] for band in chart.bands],
    }
