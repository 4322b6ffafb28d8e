"""What a user can say about a load."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from scoring.base.arguments import as_names
from scoring.base.calendar import as_day


@dataclass(frozen=True)
class LoadOptions:
    date: datetime.date | None = None
    # Role to column name. An empty name says that no column has the role.
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    sheet: str | None = None
    replace: bool = False
    label_means: Literal["left", "leaves-next"] | None = None
    # The value, or values, that the label has for a leaver.
    churned_value: str | Sequence[str] | None = None
    behaviors: Mapping[str, str] = field(default_factory=dict)
    per: float | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    year: int | None = None
    text_columns: tuple[str, ...] = ()
    dry_run: bool = False
    # The own table that `load table` makes or adds to.
    name: str | None = None
    # Columns of dates that are known in advance, such as a due date.
    planned: tuple[str, ...] = ()
    # For mortality: the value, or values, that a row must have in a column to be read.
    only: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    # For mortality: the region or sex of a file that names none.
    constants: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """A notebook may give the date as text, and one column in place of several."""
        given = {
            "date": self.date and as_day(self.date),
            "text_columns": as_names(self.text_columns),
            "planned": as_names(self.planned),
        }
        vars(self).update(given)
