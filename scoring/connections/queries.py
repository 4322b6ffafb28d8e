"""One query on another database, which may only read, and its rows as batches of columns."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
import sqlparse

from scoring.base.cells import text_of
from scoring.base.errors import ScoringError
from scoring.base.files import is_file
from scoring.connections import adbc, addresses, arrow_rows

_BATCH_ROWS = 50_000
_OPENINGS = ("select", "with", "values", "table", "from", "(")
_CHANGING = {"insert", "update", "delete", "merge", "into", "create", "alter", "drop", "truncate", "exec", "execute"}
# A query can also call a function that writes, which only the database itself can stop.
_READ_ONLY = {
    "sqlite": "pragma query_only = on",
    **dict.fromkeys(("postgresql", "oracle"), "set transaction read only"),
    "mysql": "set session transaction read only",
}
_MYSQL_TIMESTAMP, _MYSQL_BIT = 7, 16


@dataclass(frozen=True)
class Fetched:
    names: list[str]
    # The Arrow type of each column, which is text unless the database guarantees another.
    types: list[Any]
    batches: Iterator[Sequence[Any]]


def one_select(query: str) -> str:
    """The query without a last semicolon. Some databases commit a change at once, so a rollback would be no guard."""
    parsed = [list(statement.flatten()) for statement in sqlparse.engine.FilterStack().run(query)]
    statements = [
        [token for token in tokens if not token.is_whitespace and token.ttype not in sqlparse.tokens.Comment]
        for tokens in parsed
    ]
    first, *others = [tokens for tokens in statements if any(token.value != ";" for token in tokens)] or [[]]
    keywords = {
        token.value.split()[0].lower()
        for before, token in pairwise(first)
        if token.is_keyword and before.value.lower() != "as"
    }
    if others or not first or first[0].value.lower() not in _OPENINGS or keywords & _CHANGING:
        raise ScoringError("A query may only read: give one SELECT statement. Nothing was sent to the database.")
    return "".join(token.value for tokens in parsed for token in tokens if token.value != ";")


@contextmanager
def opened(url: sa.URL) -> Iterator[Reader]:
    family = addresses.family(url)
    if family == "sqlite" and "uri" not in url.query and not is_file(Path(url.database or "")):
        raise addresses.DatabaseError("There is no such SQLite file.")
    options = {"read_only": True} if family == "duckdb" else {}
    with addresses.connected(url.difference_update_query(["access_mode"]), **options) as connection:
        if statement := _READ_ONLY.get(family):
            connection.exec_driver_sql(statement)
        yield Reader(connection.execution_options(no_parameters=True))


class Reader:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection, self._url = connection, connection.engine.url
        self._family = addresses.family(self._url)

    def quoted(self, column: str) -> str:
        return addresses.undoubled(self._connection, self._connection.dialect.identifier_preparer.quote(column))

    def literal(self, value: object) -> str:
        return str(sa.literal(value).compile(self._connection, compile_kwargs={"literal_binds": True}))

    def value(self, query: str) -> Any:
        return self._connection.exec_driver_sql(query).scalar()

    def values(self, query: str) -> Sequence[Any]:
        return self._connection.exec_driver_sql(query).scalars().all()

    def columns(self, query: str) -> list[tuple[str, Any]]:
        """The query's column names and the driver's codes for their types, without its rows."""
        with self._connection.exec_driver_sql(f"select * from ({query}\n) pulled where 1 = 0") as result:
            return [
                (str(name), column[1]) for name, column in zip(result.keys(), result.cursor.description, strict=True)
            ]

    def read(self, query: str, *, trusts_types: bool = True) -> Fetched:
        """The query's rows, a batch at a time."""
        if adbc.is_available(self._url):
            names, codes = map(list, zip(*self.columns(query), strict=True))
            setup = _READ_ONLY[self._family]
            if self._family == "sqlite":
                return Fetched(
                    names, *arrow_rows.read_sqlite(self._connection, query, setup, trusts_types=trusts_types)
                )
            return Fetched(names, *arrow_rows.read_postgresql(self._connection, query, setup, codes))
        result = self._connection.exec_driver_sql(query, execution_options={"stream_results": True})
        types = [column[1] for column in result.cursor.description]
        writers = [_writer(type_ if self._family == "mysql" else None) for type_ in types]
        batches = (
            [list(map(write, values)) for write, values in zip(writers, zip(*rows, strict=True), strict=True)]
            for rows in result.partitions(_BATCH_ROWS)
        )
        return Fetched(list(map(str, result.keys())), [pa.string()] * len(types), batches)


def _writer(mysql_type: object) -> Callable[[Any], str | None]:
    if mysql_type == _MYSQL_TIMESTAMP:
        # A zero date comes as text.
        return lambda value: value if value is None or isinstance(value, str) else f"{value}+00:00"
    if mysql_type == _MYSQL_BIT:
        return lambda value: None if value is None else str(int.from_bytes(value))
    return _text


def _text(value: object) -> str | None:
    if value is None or type(value) is str:
        return value
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict | list) else text_of(value)
