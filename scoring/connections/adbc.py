"""PostgreSQL and SQLite through ADBC, which moves Arrow's columns without a Python object for each value.

The driver's DB-API layer is avoided: it imports pandas and Polars, which takes as long as fetching half a million rows.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import sqlalchemy as sa
lazy import adbc_driver_manager as manager
lazy from psycopg.conninfo import make_conninfo

from scoring.connections import addresses

IN_UTF8 = "set client_encoding = 'utf8'"


def is_available(url: sa.URL) -> bool:
    family = addresses.family(url)
    return family in ("postgresql", "sqlite") and "uri" not in url.query and bool(find_spec(f"adbc_driver_{family}"))


def write_postgresql(
    connection: sa.Connection, setup: Sequence[str], schema: str | None, table: str, batches: Callable[[], Any]
) -> int:
    """How many rows were added to the table by a binary COPY, in one transaction with the statements before it."""
    with transaction(connection, [IN_UTF8, *setup]) as (own, statement, pool, set_up):
        # The rows are made ready while the server deletes the old ones.
        stream = batches()
        set_up.result()
        target = {"mode": "adbc.ingest.mode.append", "target_table": table, "target_db_schema": schema}
        statement.set_options(**{f"adbc.ingest.{key}": value for key, value in target.items() if value})
        statement.bind_stream(stream)
        count = pool.submit(statement.execute_update).result()
        own.commit()
    return int(count)


class Transaction(NamedTuple):
    connection: Any
    statement: Any
    # The driver waits in this thread, so that Ctrl-C is heard and the next batch comes meanwhile.
    pool: ThreadPoolExecutor
    # The first statements, which must have ended before `statement` is used.
    set_up: Future[None]


@contextmanager
def transaction(like: sa.Connection, setup: Sequence[str]) -> Iterator[Transaction]:
    """A transaction on the same database as a usual connection, which does not commit itself."""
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
                yield Transaction(connection, statement, pool, pool.submit(_execute, statement, setup))
            except BaseException:
                with suppress(manager.Error):
                    statement.cancel()
                raise
    except (manager.Error, OSError) as error:
        raise addresses.explained(error, url) from None


def _execute(statement: Any, texts: Sequence[str]) -> None:
    for text in texts:
        statement.set_sql_query(text)
        statement.execute_update()


def _address(connection: sa.Connection) -> str:
    url = connection.engine.url
    if addresses.family(url) == "sqlite":
        return str(url.database)
    # The settings as SQLAlchemy gives them to its own driver, which uses the same library.
    _, settings = connection.dialect.create_connect_args(url)
    return make_conninfo(**{key: value for key, value in settings.items() if key != "context"})
