"""A small table of results, which the command line prints and the report draws."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""
    note: str = ""

    @classmethod
    def of(cls, records: Iterable[Mapping[str, Any]], title: str = "", note: str = "") -> "Table":
        """A table with a row for each record and a column for each key that any of them has."""
        rows = list(records)
        columns = list(dict.fromkeys(column for row in rows for column in row))
        return cls(columns, [[row.get(column) for column in columns] for row in rows], title, note)

    @classmethod
    def of_facts(cls, facts: Mapping[str, Any], title: str = "", note: str = "") -> "Table":
        """A table of two columns, `name` and `value`."""
        return cls(["name", "value"], list(facts.items()), title, note)

    def titled(self, title: str, note: str = "") -> "Table":
        return Table(self.columns, self.rows, title, note)

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]
