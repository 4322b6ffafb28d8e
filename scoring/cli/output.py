"""Printing: results to stdout, and logs and progress to stderr."""

import csv
import json
import logging
import math
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from scoring.base import progress
from scoring.base.cells import inert, printable, shown
from scoring.base.table import Table


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(letter) else 2 if unicodedata.east_asian_width(letter) in "WF" else 1
        for letter in text
    )


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def print_table(table: Table) -> None:
    """Aligned columns, with no cell cut or wrapped."""
    if table.title:
        say(f"\n{table.title}")
    is_facts = list(table.columns) == ["name", "value"] and bool(table.title)
    rows = table.rows if is_facts else [table.columns, *table.rows]
    texts = [[printable(shown(value)).replace("\n", "\\n").replace("\t", "\\t") for value in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    is_right = [
        not is_facts and any(_is_number(row[position]) for row in table.rows) for position in range(len(widths))
    ]
    if not is_facts and widths:
        texts.insert(1, ["-" * width for width in widths])
    for row in texts:
        padding = (" " * (width - _width(text)) for text, width in zip(row, widths, strict=True))
        cells = (pad + text if right else text + pad for text, pad, right in zip(row, padding, is_right, strict=True))
        print("  " * bool(table.title) + "  ".join(cells).rstrip())
    if table.note:
        say(table.note)


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def to_json(value: object, indent: int | None = None) -> str:
    # Beyond ASCII only where that is safe to print.
    text = json.dumps(value, default=_plain, ensure_ascii=False, indent=indent)
    return text if printable(text) == text else json.dumps(value, default=_plain, indent=indent)


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], format_: str) -> None:
    if format_ == "csv":
        safe: Callable[[str], str] = (lambda text: printable(inert(text))) if sys.stdout.isatty() else inert
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(safe, columns))
        writer.writerows(
            [
                safe(value) if isinstance(value, str) else shown(value) if isinstance(value, bool) else value
                for value in row
            ]
            for row in rows
        )
    elif format_ == "json":
        print("[", end="")
        for number, row in enumerate(rows):
            values = (None if isinstance(value, float) and not math.isfinite(value) else value for value in row)
            print("," * bool(number), to_json(dict(zip(columns, values, strict=True))), sep="\n", end="")
        print("\n]")
    else:
        print_table(Table(columns, list(rows)))


def print_tables(tables: Sequence[Table], format_: str) -> None:
    if format_ == "json":
        print(
            to_json([{"title": table.title, "note": table.note, "rows": table.records()} for table in tables], indent=2)
        )
    else:
        for table in tables:
            print_table(table)


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # sys.stderr is looked up each time, since a progress bar redirects it.
        print(printable(prefix + record.getMessage()), file=sys.stderr, flush=True)


@cache
def _bars() -> Any:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    return Progress(
        *columns, console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )


@contextmanager
def _bar(title: str, total: int | None) -> Iterator[progress.Advance]:
    bars = _bars()
    task = bars.add_task(printable(title), total=total)
    bars.start()
    try:
        yield lambda: bars.advance(task)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


def set_up() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Libraries log tracebacks while they clean up after an error that is reported anyway.
    logging.getLogger().addHandler(logging.NullHandler())
    progress.log.handlers = [_LogLines()]
    progress.log.setLevel(logging.INFO)
    if sys.stderr.isatty():
        progress.bar = _bar
