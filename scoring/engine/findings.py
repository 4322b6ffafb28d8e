"""What a kind hands back to the engine from each step of a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from scoring.base.sqltext import Relation
from scoring.store.runs import Metric


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    # What it saw, and what to do if it failed.
    seen: str
    fix: str = ""
    is_warning: bool = False


@dataclass(frozen=True)
class Freshness:
    data_through: date
    checks: list[Check] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)


@dataclass(frozen=True)
class AutomaticFeatures:
    # None where there is nothing to add to the default query.
    sql: str | None = None
    # What was used, and what was left out and why.
    notes: list[str] = field(default_factory=list)
    # The source that each of the query's columns comes from.
    origins: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Trained:
    # Everything that scoring needs, as JSON.
    artifact: dict[str, Any]
    validation: dict[str, Any] = field(default_factory=dict)
    importance: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Set when it is worse than the live model that it was compared with.
    why_worse: str | None = None
    # Checks of the training data and the model. A model that fails one is not kept.
    checks: list[Check] = field(default_factory=list)


@dataclass(frozen=True)
class Scored:
    # A query for the columns of the kind's score table.
    query: str
    checks: list[Check] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    # How many there are of what the kind counts, if that is not its rows.
    count: int | None = None
    # Given the scores, a query for each of the kind's other outputs, by name.
    summaries: Callable[[Relation], Mapping[str, str]] = lambda scores: {}


@dataclass(frozen=True)
class SourceRows:
    """The source rows behind the scores. Of those with one key, the last in `order` gives the kept columns."""

    query: str
    key: Sequence[str]
    order: str
