"""PostgreSQL and SQLite through ADBC, which moves Arrow's columns without a Python object for each value."""

import sqlite3
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from scoring.connections import addresses

_IN_UTF8 = "set client_encoding = 'utf8'"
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
_SQLITE = "case when +{0} < '' then quote({0}) when +{0} >= x'' then lower(hex({0})) else {0} end"
_SQLITE_FIRST_ROW = {pa.int64(): "0", pa.float64(): "0.0", pa.string(): "''"}

Batches = Generator[Sequence[Any], None, None]


class MixedTypes(Exception):
    """A column of SQLite's holds something other than what it was declared as."""


def is_available(url: sa.URL) -> bool:
    family = addresses.family(url)
    return family in ("postgresql", "sqlite") and "uri" not in url.query and bool(find_spec(f"adbc_driver_{family}"))


def read_sqlite(connection: sa.Connection, query: str, setup: str, *, trusts_types: bool) -> tuple[list[Any], Batches]:
    """The Arrow type of each column, and the rows. A value that breaks its column's type raises `MixedTypes`."""
    # A view says what its columns were declared as, without running its query.
    with closing(sqlite3.connect(f"{Path(_address(connection)).resolve().as_uri()}?mode=ro", uri=True)) as viewer:
        viewer.execute(f'create temp view "pulled rows" as select * from ({query}\n)')
        declared = [
            row[2].upper() if trusts_types else "" for row in viewer.execute('pragma table_info("pulled rows")')
        ]
    types = [
        pa.int64() if "INT" in each else pa.float64() if each.startswith(("REAL", "FLOA", "DOUB")) else pa.string()
        for each in declared
    ]
    names = [f"c{position}" for position in range(len(types))]
    cells = (_SQLITE.format(name) if type_ == pa.string() else name for name, type_ in zip(names, types, strict=True))
    # The driver takes the columns' types from the first rows, so a row of the right ones goes ahead.
    text = f"""with "pulled rows"({", ".join(names)}) as ({query}\n)
        select {", ".join(_SQLITE_FIRST_ROW[type_] for type_ in types)}
        union all select {", ".join(cells)} from "pulled rows" """

    def rows() -> Batches:
        batches = _batches(connection, [setup], text, {"adbc.sqlite.query.batch_rows": "50000"})
        try:
            with closing(batches):
                first = next(batches)
                if [column.type for column in first] != types:
                    raise MixedTypes
                yield [column[1:] for column in first]
                yield from batches
        except addresses.DatabaseError as error:
            raise MixedTypes if trusts_types and "Type mismatch" in str(error) else error from None

    return types, rows()


def read_postgresql(
    connection: sa.Connection, query: str, setup: str, codes: Sequence[int]
) -> tuple[list[Any], Batches]:
    """The Arrow type of each column, and the rows. `codes` are the numbers of the columns' types."""
    names = [f"c{position}" for position in range(len(codes))]
    forms, types = zip(*(_POSTGRESQL.get(code, ("{}::text", pa.string())) for code in codes), strict=True)
    text = f"select {', '.join(map(str.format, forms, names))} from ({query}\n) as pulled({', '.join(names)})"
    size = {"adbc.postgresql.batch_size_hint_bytes": str(2**20)}
    return list(types), _batches(connection, [setup, "set datestyle = iso", _IN_UTF8], text, size)


def write_postgresql(
    connection: sa.Connection, setup: Sequence[str], schema: str | None, table: str, batches: Any
) -> int:
    """How many rows were added to the table by a binary COPY, in one transaction with the statements before it."""
    with _transaction(connection, [_IN_UTF8, *setup]) as transaction:
        target = {"mode": "adbc.ingest.mode.append", "target_table": table, "target_db_schema": schema}
        transaction.statement.set_options(**{f"adbc.ingest.{key}": value for key, value in target.items() if value})
        transaction.statement.bind_stream(batches)
        count = transaction.pool.submit(transaction.statement.execute_update).result()
        transaction.connection.commit()
    return int(count)


def _batches(connection: sa.Connection, setup: Sequence[str], query: str, options: Mapping[str, str]) -> Batches:
    with _transaction(connection, setup) as transaction:
        statement, pool = transaction.statement, transaction.pool
        statement.set_options(**options)
        statement.set_sql_query(query)
        batches = iter(pa.RecordBatchReader.from_stream(pool.submit(statement.execute_query).result()[0]))
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch.columns


class _Transaction(NamedTuple):
    connection: Any
    statement: Any
    # The driver waits in this thread, so that Ctrl-C is heard and the next batch comes meanwhile.
    pool: ThreadPoolExecutor


@contextmanager
def _transaction(like: sa.Connection, setup: Sequence[str]) -> Iterator[_Transaction]:
    """A transaction on the same database as a usual connection, after these statements. It does not commit itself."""
    # Its DB-API layer would import pandas and Polars, which takes as long as fetching half a million rows.
    import adbc_driver_manager as manager

    url = like.engine.url
    try:
        with (
            import_module(f"adbc_driver_{addresses.family(url)}").connect(_address(like)) as database,
            manager.AdbcConnection(database) as connection,
            manager.AdbcStatement(connection) as statement,
            ThreadPoolExecutor(1) as pool,
        ):
            try:
                connection.set_autocommit(False)
                for each in setup:
                    statement.set_sql_query(each)
                    pool.submit(statement.execute_update).result()
                yield _Transaction(connection, statement, pool)
            except BaseException:
                with suppress(manager.Error):
                    statement.cancel()
                raise
    except (manager.Error, pa.ArrowException, OSError) as error:
        raise addresses.explained(error, url) from None


def _address(connection: sa.Connection) -> str:
    url = connection.engine.url
    if addresses.family(url) == "sqlite":
        return str(url.database)
    from psycopg.conninfo import make_conninfo

    # The settings as SQLAlchemy gives them to its own driver, which uses the same library.
    _, settings = connection.dialect.create_connect_args(url)
    return make_conninfo(**{key: value for key, value in settings.items() if key != "context"})
