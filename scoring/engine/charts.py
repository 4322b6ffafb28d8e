"""What a job kind gives the report: data for charts, with nothing about how they are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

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


@dataclass(frozen=True)
class Bars:
    title: str
    bars: Sequence[tuple[str, float]]
    format: Format = "number"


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


Chart = Lines | Bars | Heatmap


@dataclass(frozen=True)
class Section:
    """A job's part of the report. `figure` and `claim` are read as one sentence on the first screen."""

    figure: str
    claim: str
    detail: str
    charts: Sequence[Chart]
    small_charts_title: str = ""
