"""A source staged as text cells, whatever format it came in."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoring.base import sqltext
from scoring.base.sqltext import Relation
from scoring.ingest import headers, limits
from scoring.ingest.options import LoadOptions
from scoring.store.database import Database

# How a row in raw.set_aside was treated.
BAD_ROW, NOT_DATA, VALUE_BLANKED = "bad row", "not data", "value blanked"
_PADDING = "' ' || chr(9) || chr(10) || chr(13) || chr(0) || chr(160) || chr(12288) || chr(65279)"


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


@dataclass
class Sheet:
    """A staged table. `cells` has `line`, then one text column for each name in the header."""

    database: Database
    file: Path
    header: list[str]
    has_header: bool = True
    # How it was read, for the user: format, encoding and separator.
    description: str = ""
    separator: str = ""
    # Titles, units and footnotes, where a unit may be named.
    captions: list[str] = field(default_factory=list)
    strips_quotes: bool = False
    ascii_columns: set[str] = field(default_factory=set)
    # How it was read, for later files: a named `encoding`, or a named `sheet` among `sheet_names`.
    facts: dict[str, Any] = field(default_factory=dict)
    cells: Relation = field(init=False)
    # The rows for raw.set_aside: `line`, `treatment`, `reason` and `content`.
    aside: Relation = field(init=False)

    def __post_init__(self) -> None:
        limits.check_columns(len(self.header))
        self.header = headers.unique(self.header)
        database, rows = self.database, sqltext.parquet(self.file)
        self.aside = database.temp_table(
            "set aside", "select 0::bigint as line, '' as treatment, '' as reason, '' as content limit 0"
        )
        self._columns = [f"c{position}" for position in range(len(self.header))]
        # Empty rows are sought in the first two columns first, so the other columns are hardly read.
        is_empty = " and ".join(f"{self._cleaned(column)} is null" for column in self._columns[:2])
        self._excluded = database.temp_table("excluded lines", f"select line from {rows} where {is_empty}")
        if database.count(self._excluded):
            others = ", ".join(map(self._cleaned, self._columns))
            self._excluded = database.temp_table(
                "excluded lines",
                f"select line from {rows} where line in (from {self._excluded}) and coalesce({others}) is null",
            )
        self.exclude([])

    def exclude(self, lines: Sequence[int]) -> None:
        """Leave these lines out of `cells`, as empty rows are."""
        self.database.execute(f"insert into {self._excluded} select unnest(?::bigint[])", [lines])
        is_kept = f"line not in (from {self._excluded})" if self.database.count(self._excluded) else "true"
        self._rows = f"{sqltext.parquet(self.file)} where {is_kept}"
        cleaned = ", ".join(f"{self._cleaned(column)} as {column}" for column in self._columns)
        self.cells = self.database.temp_view("cells", f"select line, {cleaned} from {self._rows}")

    def _cleaned(self, column: str) -> str:
        if column in self.ascii_columns and not self.strips_quotes:
            return f"nullif(trim({column}), '')"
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
            wider = self.file.with_name("wider.parquet")
            self.database.write_parquet(f"select *, {', '.join(cells)} from {sqltext.parquet(self.file)}", wider)
            self.file, self.header = wider, [*self.header, *added]
            self._columns = [f"c{position}" for position in range(len(self.header))]
            self.exclude([])

    def rewrite(self, columns: Mapping[str, str], condition: str = "true") -> None:
        """Keep the rows that meet the condition, with these columns. Both are SQL on `cells`."""
        file = self.file.with_stem(f"{self.file.stem} rewritten")
        cells = ", ".join(f"{expression} as c{position}" for position, expression in enumerate(columns.values()))
        self.database.write_parquet(f"select line, {cells} from (from {self.cells} where {condition})", file)
        self.file, self.header, self.ascii_columns, self.strips_quotes = file, headers.unique(columns), set(), False
        self._columns = [f"c{position}" for position in range(len(self.header))]
        self.exclude([])

    def cell(self, name: str) -> str:
        """The column of `cells`, such as 'c3', that holds the header's column of this name."""
        return f"c{self.header.index(name)}"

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
        row = f"hash({', '.join(map(self.cell, self.header))})"
        sums = ", ".join(f"sum({row}) filter ({condition})" for condition in conditions)
        (found,) = self.database.rows(f"select {sums} from {self._rows}")
        return [hashlib.sha256(f"{self.header}{total}".encode()).hexdigest() for total in found]

    def set_aside(self, rows: Sequence[tuple[int, str, str, str]]) -> None:
        """Keep (line, treatment, reason, content) for raw.set_aside."""
        if rows:
            table = pa.table(list(map(list, zip(*rows, strict=True))), names=["line", "treatment", "reason", "content"])
            with self.database.registered("incoming", table):
                self.database.execute(f"insert into {self.aside} from incoming")


def write_cells(file: Path, width: int, batches: Iterable[Sequence[Any]]) -> set[str]:
    """The names of the columns that hold only printable ASCII, after writing the batches to `file`.

    Those columns need little cleaning. A batch is a list of columns: line numbers first, and the rest text.
    """
    schema = pa.schema([("line", pa.int64()), *((f"c{position}", pa.string()) for position in range(width))])
    plain, writing = set(schema.names[1:]), None
    options = {"write_statistics": ["line"], "use_dictionary": schema.names[1:]}
    # One batch is written while the next is parsed.
    with pq.ParquetWriter(file, schema, **options) as writer, ThreadPoolExecutor(1) as pool:
        for columns in batches:
            table = pa.table(list(columns), schema=schema)
            plain = {name for name in plain if all(map(_is_printable_ascii, table[name].chunks))}
            if writing:
                writing.result()
            writing = pool.submit(writer.write_table, table)
        if writing:
            writing.result()
    return plain


def _is_printable_ascii(texts: Any) -> bool:
    return bool(np.frombuffer(texts.buffers()[2] or b"", dtype=np.int8).min(initial=32) >= 32)


def columns_of(rows: Sequence[tuple[int, Sequence[str | None]]], width: int) -> list[list[Any]]:
    """Numbered rows as a batch for `write_cells`."""
    cells = ([row[position] if position < len(row) else None for _, row in rows] for position in range(width))
    return [[line for line, _ in rows], *cells]
