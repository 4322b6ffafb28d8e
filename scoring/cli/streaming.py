"""Printing a query's rows as they come. For a file or a pipe, DuckDB writes the lines."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from scoring.base.cells import inert_sql
from scoring.base.sqltext import literal, without_semicolon
from scoring.cli.output import print_rows, to_json
from scoring.store.database import Database

# The types that DuckDB spells as Python does.
_PLAIN_TYPES = re.compile("VARCHAR|BOOLEAN|DOUBLE|DATE|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|HUGEINT")
_LINES_AT_ONCE = 10_000


def print_result(database: Database, sql: str, format_: str) -> None:
    # As DuckDB has it, so that a PRAGMA is the query that it stands for.
    statement = database.connection.extract_statements(sql)[0]
    if statement.type.name == "SELECT" and format_ in ("csv", "json") and not sys.stdout.isatty():
        result = database.connection.sql(sql)
        columns, types = result.columns, list(map(str, result.types))
        if all(map(_PLAIN_TYPES.fullmatch, types)) and len(set(columns)) == len(columns) > 1:
            line = _csv_line(types) if format_ == "csv" else _json_line(columns, types)
            cursor = database.connection.execute(f"select {line} from ({without_semicolon(statement.query)})")
            return _print_lines(columns, cursor, format_)
    cursor = database.connection.execute(sql)
    rows = (row for rows in iter(lambda: cursor.fetchmany(_LINES_AT_ONCE), []) for row in rows)
    return print_rows([column[0] for column in cursor.description], rows, format_)


def _csv_line(types: Sequence[str]) -> str:
    def cell(value: str, type_: str) -> str:
        text = inert_sql(value)
        quoted = f"""if(regexp_matches({value}, '[",\\n\\r]'), '"' || replace({text}, '"', '""') || '"', {text})"""
        return quoted if type_ == "VARCHAR" else value

    return "concat(" + ", ',', ".join(cell(f"#{place}", type_) for place, type_ in enumerate(types, 1)) + ")"


def _json_line(columns: Sequence[str], types: Sequence[str]) -> str:
    parts = []
    for place, (column, type_) in enumerate(zip(columns, types, strict=True), 1):
        forms = {"VARCHAR": "to_json(#{0})", "DATE": "to_json(#{0})", "DOUBLE": "if(isfinite(#{0}), #{0}, null)"}
        value = forms.get(type_, "#{0}").format(place)
        parts += [literal(f"{'{' if place == 1 else ', '}{to_json(column)}: "), f"coalesce({value}::varchar, 'null')"]
    return f"concat({', '.join(parts)}, '}}')"


def _print_lines(columns: Sequence[str], lines: Any, format_: str) -> None:
    if format_ == "csv":
        print_rows(columns, [], format_)
    before, between, after = ("[\n", ",\n", "\n]\n") if format_ == "json" else ("", "\n", "\n")
    has_rows = False
    while rows := lines.fetchmany(_LINES_AT_ONCE):
        sys.stdout.write((between if has_rows else before) + between.join([row[0] for row in rows]))
        has_rows = True
    sys.stdout.write(after if has_rows else "[\n]\n" * (format_ == "json"))
