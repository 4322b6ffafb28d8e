"""What a job kind gives the report: data for charts, with nothing about how they are drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from scoring.base.table import Table

Format = Literal["number", "percent", "year", "day"]


@dataclass(frozen=True)
class Line:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    is_dashed: bool = False


@dataclass(frozen=True)
class Band:
    x: Sequence[float]
    lower: Sequence[float]
    upper: Sequence[float]


@dataclass(frozen=True)
class Lines:
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    bands: Sequence[Band] = ()
    # A day is given as its ordinal.
    x_format: Format = "number"
    y_format: Format = "number"
    is_small: bool = False
    # What the chart says, in words. Without one, its data is described.
    note: str = ""


@dataclass(frozen=True)
class Bars:
    title: str
    bars: Sequence[tuple[str, float]]
    format: Format = "number"
    note: str = ""


@dataclass(frozen=True)
class Heatmap:
    """Shares around zero by year, with a row of `values` for each of `rows`, from the bottom up."""

    title: str
    y_label: str
    years: Sequence[int]
    rows: Sequence[int]
    values: Sequence[Sequence[float]]
    # What a value above zero means, and one below.
    positive: str
    negative: str
    last_observed: int
    note: str = ""


@dataclass(frozen=True)
class Map:
    """Shares around zero by region, drawn on the shapes of a GeoJSON file."""

    title: str
    file: Path
    values: Mapping[str, float]
    note: str


# One with nothing to show is left off the page.
Chart = Lines | Bars | Heatmap | Map | Table


def extremes(rows: Sequence[Any], most: int, unit: str = "") -> tuple[list[Any], str]:
    """At most so many of the sorted rows, from both ends, and a sentence if any are left out."""
    if len(rows) <= most:
        return list(rows), ""
    half, total = most // 2, f"{len(rows):,} {unit}".strip()
    return [*rows[:half], *rows[-half:]], f" These are the highest and the lowest {half} of {total}."


@dataclass(frozen=True)
class Answer:
    """What a run found, in a manager's words. `figure` and `claim` are read as one sentence."""

    figure: str
    claim: str
    detail: str = ""
    # How good the model was in testing.
    trust: str = ""
    # A query on the published results that shows the scores.
    query: str = ""


@dataclass(frozen=True)
class Section:
    """A job's part of the report, after its answer: what to act on, and then how the model behaves."""

    findings: Sequence[Chart] = ()
    diagnostics: Sequence[Chart] = ()
    small_charts_title: str = ""
    # What cannot be shown yet, and why.
    notes: Sequence[str] = ()
