"""A source as a table of cells, whatever format it came in."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa

from scoring.base import sqltext
from scoring.base.sqltext import Relation
from scoring.ingest import headers, limits
from scoring.ingest.cells import Cells
from scoring.ingest.options import LoadOptions
from scoring.ingest.surveys import PADDING, Cleaning, Survey
from scoring.store.database import Database

# How a row in raw.set_aside was treated.
BAD_ROW, NOT_DATA, VALUE_BLANKED = "bad row", "not data", "value blanked"
_PADDING = " || ".join(f"chr({ord(character)})" for character in PADDING)


@dataclass(frozen=True)
class Reading:
    """What every reader needs."""

    database: Database
    folder: Path
    options: LoadOptions
    vocabulary: headers.Vocabulary
    # The `facts` of the source's earlier sheets, oldest first.
    earlier: Sequence[Mapping[str, Any]] = ()

    @property
    def cells_file(self) -> Path:
        return self.folder / "cells.parquet"

    @property
    def threads(self) -> int:
        return int(self.database.value("select current_setting('threads')"))


@dataclass
class Sheet:
    """A staged table. `cells` has `line`, then one text column for each name in the header.

    Text is the same for every format. Where a column came typed, `typed` gives its values without the detour.
    """

    reading: Reading
    staged: Cells
    header: list[str]
    has_header: bool = True
    # How it was read, for the user: format, encoding and separator.
    description: str = ""
    separator: str = ""
    # Titles, units and footnotes, where a unit may be named.
    captions: list[str] = field(default_factory=list)
    strips_quotes: bool = False
    # How it was read, for later files: a named `encoding`, or a named `sheet` among `sheet_names`.
    facts: dict[str, Any] = field(default_factory=dict)
    cells: Relation = field(init=False)
    # The rows for raw.set_aside: `line`, `treatment`, `reason` and `content`.
    aside: Relation = field(init=False)

    def __post_init__(self) -> None:
        limits.check_columns(len(self.header))
        self.header = headers.unique(self.header)
        database, rows = self.database, self.staged.rows
        self.aside = database.temp_table(
            "set aside", "select 0::bigint as line, '' as treatment, '' as reason, '' as content limit 0"
        )
        self._columns = [f"c{position}" for position in range(len(self.header))]
        # Empty rows are sought in the first two columns first, so the other columns are hardly read.
        is_empty = " and ".join(f"{self._value(column)} is null" for column in self._columns[:2])
        if any(self.survey(column).is_always_filled for column in self._columns):
            is_empty = "false"
        self._excluded = database.temp_table("excluded lines", f"select line from {rows} where {is_empty}")
        if database.count(self._excluded):
            others = ", ".join(map(self._cleaned, self._columns))
            self._excluded = database.temp_table(
                "excluded lines",
                f"select line from {rows} where line in (from {self._excluded}) and coalesce({others}) is null",
            )
        self.exclude([])

    @property
    def database(self) -> Database:
        return self.reading.database

    def exclude(self, lines: Sequence[int]) -> None:
        """Leave these lines out of `cells`, as empty rows are."""
        self.database.execute(f"insert into {self._excluded} select unnest({sqltext.literal(lines)}::bigint[])")
        is_kept = f"line not in (from {self._excluded})" if self.database.count(self._excluded) else "true"
        self._rows = f"{self.staged.rows} where {is_kept}"
        cleaned = ", ".join(f"{self._cleaned(column)} as {column}" for column in self._columns)
        typed = "".join(f", v{column[1:]}" for column in self.staged.types)
        self.cells = self.database.temp_view("cells", f"select line, {cleaned}{typed} from {self._rows}")

    def survey(self, cell: str) -> Survey:
        return Survey() if self.strips_quotes else self.staged.surveys.get(cell, Survey())

    def typed(self, cell: str) -> tuple[str, str] | None:
        """The column of `cells` that has this one's values as they came, and their SQL type. None if they were text."""
        return (f"v{cell[1:]}", self.staged.types[cell]) if cell in self.staged.types else None

    def _value(self, column: str) -> str:
        """SQL for the column in the form in which it came, which is the cheapest to read."""
        return typed[0] if (typed := self.typed(column)) and column not in self.staged.parsed else self._cleaned(column)

    def _cleaned(self, column: str) -> str:
        cleaning = self.survey(column).cleaning
        if cleaning < Cleaning.ALL:
            return f"nullif(trim({column}), '')" if cleaning else column
        text = f"trim({column}, {_PADDING})"
        if self.strips_quotes:
            text = f"""replace(regexp_replace({text}, '(?s)^"(.*)"$', '\\1'), '""', '"')"""
        return f"nullif(nfc_normalize({text}), '')"

    def value_counts(self, cell: str) -> str:
        """A query for a column's values, as `text` and `row_count`. Each spelling is cleaned once, not on every row."""
        written = f"select {cell}, count(*) as row_count from {self._rows} group by {cell}"
        return (
            f"select {self._cleaned(cell)} as text, sum(row_count) as row_count from ({written}) "
            "where text is not null group by text"
        )

    def add_constants(self, columns: Mapping[str, str | None]) -> None:
        """Give every row these columns, unless the header has them."""
        added = {name: value for name, value in columns.items() if not headers.find(name, self.header)}
        if added:
            cells = (
                f"{sqltext.literal(value)}::varchar as c{at}"
                for at, value in enumerate(added.values(), len(self.header))
            )
            wider = f"(select *, {', '.join(cells)} from {self.staged.rows})"
            self.staged, self.header = replace(self.staged, rows=wider), [*self.header, *added]
            self._columns = [f"c{position}" for position in range(len(self.header))]
            self.exclude([])

    def rewrite(self, columns: Mapping[str, str], condition: str = "true") -> None:
        """Keep the rows that meet the condition, with these columns. Both are SQL on `cells`."""
        file = self.reading.folder / f"rewritten {uuid4().hex}.parquet"
        cells = ", ".join(f"{expression} as c{position}" for position, expression in enumerate(columns.values()))
        self.database.write_parquet(f"select line, {cells} from (from {self.cells} where {condition})", file)
        self.staged, self.header, self.strips_quotes = Cells(sqltext.parquet(file)), headers.unique(columns), False
        self._columns = [f"c{position}" for position in range(len(self.header))]
        self.exclude([])

    def cell(self, name: str) -> str:
        """The column of `cells`, such as 'c3', that holds the header's column of this name."""
        return f"c{self.header.index(name)}"

    def text_rows(self, clause: str = "") -> list[tuple[int, Sequence[str]]]:
        """The line and the texts of each row that a clause such as `limit 5` leaves."""
        rows = self.database.rows(f"select line, {', '.join(self._columns)} from {self.cells} {clause}")
        return [(row[0], row[1:]) for row in rows]

    @property
    def is_empty(self) -> bool:
        return not self.database.count(
            f"(select line from {self.cells} union all select line from {self.aside} limit 1)"
        )

    @property
    def row_text(self) -> str:
        """SQL for a row of `cells` as one line of text."""
        cells = ", ".join(f"coalesce({self.cell(name)}, '')" for name in self.header)
        return f"concat_ws({sqltext.literal(self.separator or ',')}, {cells})"

    def fingerprints(self, *conditions: str) -> list[str]:
        """For each condition on the file's columns, a hash of the header and its rows, in whatever order they are."""
        row = f"hash({', '.join(map(self._value, self._columns[: len(self.header)]))})"
        sums = ", ".join(f"sum(hash) filter ({condition})" for condition in conditions)
        (found,) = self.database.rows(f"select {sums} from (select *, {row} as hash from {self._rows})")
        return [hashlib.sha256(f"{self.header}{total}".encode()).hexdigest() for total in found]

    def set_aside(self, rows: Sequence[tuple[int, str, str, str]]) -> None:
        """Keep (line, treatment, reason, content) for raw.set_aside."""
        if rows:
            table = pa.table(list(map(list, zip(*rows, strict=True))), names=["line", "treatment", "reason", "content"])
            with self.database.registered("incoming", table):
                self.database.execute(f"insert into {self.aside} from incoming")
