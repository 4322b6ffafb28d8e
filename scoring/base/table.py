"""A small table of results, which the command line prints and the report draws."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

lazy import pandas as pd
lazy import pyarrow as pa

from scoring.base.cells import printable, shown

# What a notebook is shown of a table.
_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_LETTERS = 10, 14, 24


@dataclass(frozen=True, repr=False)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""
    note: str = ""

    @classmethod
    def of(cls, records: Iterable[Mapping[str, Any]], title: str = "", note: str = "") -> Table:
        """A table with a row for each record and a column for each key that any of them has."""
        rows = list(records)
        columns = list(dict.fromkeys(column for row in rows for column in row))
        return cls(columns, [[row.get(column) for column in columns] for row in rows], title, note)

    @classmethod
    def of_facts(cls, facts: Mapping[str, Any], title: str = "", note: str = "") -> Table:
        """A table of two columns, `name` and `value`."""
        return cls(["name", "value"], list(facts.items()), title, note)

    def titled(self, title: str, note: str = "") -> Table:
        return Table(self.columns, self.rows, title, note)

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def df(self) -> Any:
        """The table as a pandas data frame."""
        return pd.DataFrame(list(self.rows), columns=list(self.columns))

    def arrow(self) -> Any:
        """The table in Arrow. A column that mixes types, as a list of facts does, becomes text."""
        columns = [[row[position] for row in self.rows] for position in range(len(self.columns))]
        for values in columns:
            if len({float if type(value) is int else type(value) for value in values if value is not None}) > 1:
                values[:] = [None if value is None else str(value) for value in values]
        return pa.table(columns, names=list(self.columns))

    def _head(self, count: int) -> tuple[Sequence[Sequence[Any]], int]:
        """The first rows, and how many there are in all."""
        return self.rows[:count], len(self.rows)

    def _preview(self, letters: int) -> tuple[list[list[str]], str]:
        """The header and the first rows as short texts, and the table's size in words."""
        rows, count = self._head(_SHOWN_ROWS)
        texts = [
            [printable(" ".join(shown(value).split())) for value in row[:_SHOWN_COLUMNS]]
            for row in (self.columns, *rows)
        ]
        cut = [[text if len(text) <= letters else f"{text[: letters - 1]}…" for text in row] for row in texts]
        return cut, f"{count:,} row{'s' * (count != 1)}, {len(self.columns):,} column{'s' * (len(self.columns) != 1)}"

    def __repr__(self) -> str:
        rows, size = self._preview(_SHOWN_LETTERS)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n".join(filter(None, [self.title, *lines, f"[{size}]"]))

    def _repr_html_(self) -> str:
        (header, *rows), size = self._preview(4 * _SHOWN_LETTERS)

        def line(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        # The class keeps a notebook from reading dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><caption>{escape(self.title)}</caption>'
            f"<thead>{line('th', header)}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
            f"<p>{escape(f'{size}. {self.note}')}</p></div>"
        )
