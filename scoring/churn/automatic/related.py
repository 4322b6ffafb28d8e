"""A table about a job's customers, as the features see it."""

from dataclasses import dataclass, field
from datetime import date


@dataclass(frozen=True)
class Completion:
    """A date by which a row's business is done, such as `paid_on`."""

    column: str
    # The date by which it should be, if the table has one; else the days that are longer than usual.
    due: str | None
    slow_days: int
    # Numbers that are filled in with it, such as a rating.
    figures: list[str]


@dataclass
class Related:
    """A table about the customers. A log has many rows for each, and a list has one."""

    name: str
    person: str
    time: str | None
    types: dict[str, str]
    # Columns that say the same on all of a customer's rows.
    facts: list[str] = field(default_factory=list)
    # The rest is for logs.
    first_day: date | None = None
    has_rows_daily: bool = False
    has_versions: bool = False
    amounts: list[str] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)
    completions: list[Completion] = field(default_factory=list)
