"""Names and values written into SQL so that they stay names and values."""

import glob
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path

# SQL that can stand after `from`: a table, a view, or a query in brackets.
Relation = str


def name(identifier: str) -> str:
    """The identifier, quoted for SQL."""
    return '"' + identifier.replace('"', '""') + '"'


def names(identifiers: Iterable[str]) -> str:
    return ", ".join(map(name, identifiers))


def select_list(columns: Mapping[str, str]) -> str:
    """Expressions under their names, as they follow `select`."""
    return ", ".join(f"{expression} as {name(column)}" for column, expression in columns.items())


def qualified(table: str) -> str:
    """A `schema.table` name with each part quoted."""
    return ".".join(map(name, table.split(".", 1)))


def literal(value: object) -> str:
    """The value as a SQL literal, for statements that take no parameters, such as views and COPY."""
    match value:
        case None:
            return "null"
        case bool() | int():
            return str(value).lower()
        case float():
            return f"'{value!r}'::double"
        case datetime():
            return f"'{value.isoformat()}'::timestamptz"
        case date():
            return f"'{value.isoformat()}'::date"
        case str() | Path():
            return "'" + str(value).replace("'", "''") + "'"
        case list() | tuple():
            return "[" + ", ".join(map(literal, value)) + "]"
    raise TypeError(f"No SQL literal for {type(value).__name__}")


def is_in(expression: str, values: Iterable[object]) -> str:
    items = ", ".join(map(literal, values))
    return f"{expression} in ({items})" if items else "false"


def same_key(key: Sequence[str], left: str, right: str) -> str:
    """A join condition under which blank parts of a key match."""
    return " and ".join(f"{left}.{name(column)} is not distinct from {right}.{name(column)}" for column in key)


def is_row(row: Mapping[str, object], key: Sequence[str]) -> str:
    """A condition that holds where the key columns have this row's values, blank ones included."""
    return " and ".join(f"{name(column)} is not distinct from {literal(row[column])}" for column in key)


def without_semicolon(query: str) -> str:
    """The query without a final semicolon, so that it can stand inside another."""
    return re.sub(r";((?:\s|--[^\n]*|/\*(?:(?!\*/)[\s\S])*\*/)*)\Z", r"\1", query).rstrip() + "\n"


def with_inputs(sql: str, **relations: Relation) -> str:
    """A query that runs `sql` with each of the table names that it reads bound to a relation."""
    bindings = ", ".join(f"{table} as not materialized (from {relation})" for table, relation in relations.items())
    return f"with {bindings} from (\n{sql}\n)"


def file_path(path: Path) -> str:
    """The path as a SQL literal for DuckDB's readers.

    Brackets, stars and question marks are escaped, since the readers would take them as a pattern.
    """
    return literal(glob.escape(str(path)))


def parquet(*paths: Path) -> str:
    """SQL that reads these Parquet files as one relation."""
    # A folder named like `a=b` must not become a column.
    return f"read_parquet([{', '.join(map(file_path, paths))}], hive_partitioning = false)"


def stable_hash(expression: str) -> str:
    """SQL for a 32-bit hash of text. Unlike DuckDB's `hash`, it is the same in every release."""
    # The bits of `md5_number_lower`, which takes four times as long.
    return f"((md5_number({expression}) >> 64) & 4294967295)::uinteger"


def stable_share(expression: str, salt: str) -> str:
    """SQL for a number between 0 and 1 that looks random but is always the same for a given text and salt."""
    return f"({stable_hash(f'{literal(salt)} || {expression}')} / 4294967296)"
