"""A query's rows from PostgreSQL or SQLite as Arrow columns, in types that lose nothing."""

import sqlite3
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from scoring.connections import adbc, addresses

_FINITE = "case when isfinite({0}) then {0} end"
# How PostgreSQL's types, by number, are fetched. The database writes any other as text, so none is beyond the driver.
_POSTGRESQL = {
    **dict.fromkeys((20, 21, 23), ("{}::bigint", pa.int64())),
    701: ("{}", pa.float64()),
    1082: (_FINITE, pa.date32()),
    1114: (_FINITE, pa.timestamp("us")),
    1184: (_FINITE, pa.timestamp("us", "UTC")),
    17: ("encode({}, 'hex')", pa.string()),
    790: ("{}::numeric::text", pa.string()),
    1700: ("trim_scale({})::text", pa.string()),
}
# Any column of SQLite's can hold any type. Numbers sort before text and blobs after it, which is quicker to ask than
# `typeof`. Its usual text of a float drops digits.
_SQLITE_NUMBER, _SQLITE_BLOB = "when +{0} < '' then quote({0})", "when +{0} >= x'' then lower(hex({0}))"
_SQLITE_FIRST_ROW = {pa.int64(): "0", pa.float64(): "0.0", pa.string(): "''"}
# Enough that the fetch goes on while a row group is surveyed and written.
_BATCHES_AHEAD = 12

Batches = Generator[Sequence[Any]]


class MixedTypes(Exception):
    """A column of SQLite's holds something other than what it was declared as."""


def read_sqlite(connection: sa.Connection, query: str, setup: str, *, trusts_types: bool) -> tuple[list[Any], Batches]:
    """The Arrow type of each column, and the rows. A value that breaks its column's type raises `MixedTypes`."""
    declared = _declared_types(connection, query)
    forms, types = zip(*(_sqlite_form(each if trusts_types else "") for each in declared), strict=True)
    names = [f"c{position}" for position in range(len(types))]
    cells = map(str.format, forms, names, strict=True)
    # The driver takes the columns' types from the first rows, so a row of the right ones goes ahead.
    text = f"""with "pulled rows"({", ".join(names)}) as ({query}\n)
        select {", ".join(_SQLITE_FIRST_ROW[type_] for type_ in types)}
        union all select {", ".join(cells)} from "pulled rows" """

    def rows() -> Batches:
        batches = _batches(connection, [setup], text, {"adbc.sqlite.query.batch_rows": "10000"})
        try:
            with closing(batches):
                first = next(batches)
                if [column.type for column in first] != list(types):
                    raise MixedTypes
                yield [column[1:] for column in first]
                yield from batches
        except addresses.DatabaseError as error:
            raise MixedTypes if trusts_types and "Type mismatch" in str(error) else error from None

    return list(types), rows()


def _declared_types(connection: sa.Connection, query: str) -> list[str]:
    """What the query's columns were declared as, which a view says without running it."""
    url = connection.engine.url
    try:
        with closing(sqlite3.connect(f"{Path(str(url.database)).resolve().as_uri()}?mode=ro", uri=True)) as viewer:
            viewer.execute(f'create temp view "pulled rows" as select * from ({query}\n)')
            return [row[2].upper() for row in viewer.execute('pragma table_info("pulled rows")')]
    except sqlite3.Error as error:
        raise addresses.explained(error, url) from None


def _sqlite_form(declared: str) -> tuple[str, Any]:
    """How a column is fetched, and its Arrow type."""
    if "INT" in declared:
        return "{}", pa.int64()
    if declared.startswith(("REAL", "FLOA", "DOUB")):
        return "{}", pa.float64()
    if declared.startswith(("DATE", "TIME")):
        return "{}", pa.string()
    # SQLite turns a number into text as it enters such a column.
    is_text = any(word in declared for word in ("CHAR", "CLOB", "TEXT"))
    return f"case {'' if is_text else _SQLITE_NUMBER} {_SQLITE_BLOB} else {{0}} end", pa.string()


def read_postgresql(
    connection: sa.Connection, query: str, setup: str, codes: Sequence[int]
) -> tuple[list[Any], Batches]:
    """The Arrow type of each column, and the rows. `codes` are the numbers of the columns' types."""
    names = [f"c{position}" for position in range(len(codes))]
    forms, types = zip(*(_POSTGRESQL.get(code, ("{}::text", pa.string())) for code in codes), strict=True)
    cells = map(str.format, forms, names, strict=True)
    text = f"select {', '.join(cells)} from ({query}\n) as pulled({', '.join(names)})"
    size = {"adbc.postgresql.batch_size_hint_bytes": str(2**20)}
    return list(types), _batches(connection, [setup, "set datestyle = iso", adbc.IN_UTF8], text, size)


def _batches(connection: sa.Connection, setup: Sequence[str], query: str, options: Mapping[str, str]) -> Batches:
    with adbc.transaction(connection, setup) as (_, statement, pool, set_up):
        set_up.result()
        statement.set_options(**options)
        statement.set_sql_query(query)
        try:
            reader = pa.RecordBatchReader.from_stream(pool.submit(statement.execute_query).result()[0])
            # A generator, so that the driver is not asked again after an error.
            batches = (batch for batch in reader)
            coming = deque(pool.submit(next, batches, None) for _ in range(_BATCHES_AHEAD))
            while (batch := coming.popleft().result()) is not None:
                coming.append(pool.submit(next, batches, None))
                yield batch.columns
        except pa.ArrowException as error:
            raise addresses.explained(error, connection.engine.url) from None
