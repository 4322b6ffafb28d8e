"""The open warehouse: DuckDB SQL for bulk data and SQLAlchemy Core for the audit tables, in one transaction."""

import getpass
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import sqlalchemy as sa
from duckdb_sqlalchemy import ConnectionWrapper

from scoring.base import calendar
from scoring.base.errors import ScoringError, TransientError
from scoring.base.progress import log
from scoring.store import tables
from scoring.store.database import Database
from scoring.workspace.paths import Workspace

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_IDLE_BYTES = 64 * 10**6
_connecting: ContextVar[Database] = ContextVar("connecting")


def alchemy_connection(database: Database) -> sa.Connection:
    token = _connecting.set(database)
    try:
        return _engine().connect()
    finally:
        _connecting.reset(token)


@cache
def _engine() -> sa.Engine:
    """One for all databases, since it takes longer to set up than most queries, and keeps what it has compiled."""
    return sa.create_engine(
        "duckdb://", creator=lambda: ConnectionWrapper(_connecting.get().connection), poolclass=sa.NullPool
    )


def user_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:
        return str(os.getuid())


def open_waiting(file: Path, timeout: float, **options: Any) -> Database:
    """The database, once any other program that has it open lets go."""
    deadline, has_said = time.monotonic() + timeout, False
    while True:
        try:
            return Database(file, **options)
        except duckdb.IOException as error:
            if "lock" not in str(error).replace("block", ""):
                raise ScoringError(f"{file} cannot be opened: {error}\nIf it is damaged, restore a backup.") from None
            advice = f"Another program has {file.name} open. Close it there, and open results.duckdb instead."
            if time.monotonic() >= deadline:
                raise TransientError(f"{advice}\n{error}") from None
            if not has_said:
                log.info("Waiting. %s\n%s", advice, error)
            has_said = True
            time.sleep(0.2)


class Warehouse(Database):
    def __init__(self, workspace: Workspace, file: Path | None = None, *, read_only: bool = False) -> None:
        self.workspace = workspace
        settings, file = workspace.settings, file or workspace.warehouse_file
        config = {
            "memory_limit": f"{settings.sql_memory}B",
            "threads": settings.thread_count,
            "temp_directory": str(workspace.scratch / "spill"),
            "enable_external_file_cache": False,
        }
        self.connection = open_waiting(file, settings.lock_timeout_seconds, read_only=read_only, **config).connection
        self.set_zone(workspace.settings.timezone)
        self.catalog: str = self.value("select current_database()")
        # What feature SQL reads lives in memory, and never in the warehouse's file.
        for catalog in ("known", "shared"):
            self.execute(f"attach ':memory:' as {catalog} (read_write)")
        self._alchemy = alchemy_connection(self)

    def close(self) -> None:
        with suppress(sa.exc.SQLAlchemyError, duckdb.Error):
            self._alchemy.close()
        super().close()

    @contextmanager
    def lending_memory(self) -> Iterator[None]:
        """Give up what can be evicted, while something else in this process does the work."""
        with suppress(duckdb.OutOfMemoryException):
            self.execute(f"set memory_limit = '{_IDLE_BYTES}B'")
        try:
            yield
        finally:
            self.execute(f"set memory_limit = '{self.workspace.settings.sql_memory}B'")

    @contextmanager
    def transaction(self, *, commit: bool = True) -> Iterator[None]:
        """All or nothing. An inner block joins the outer one."""
        if self._alchemy.in_transaction():
            yield
            return
        if commit:
            self.workspace.unpublished_marker.touch()
        transaction = self._alchemy.begin()
        try:
            yield
            if commit:
                transaction.commit()
        finally:
            if self._alchemy.in_transaction() or not transaction.is_active:
                with suppress(sa.exc.SQLAlchemyError, duckdb.Error):
                    self._alchemy.rollback()

    def fetch(self, statement: sa.Executable) -> list[Any]:
        with self.transaction(commit=False):
            return list(self._alchemy.execute(statement))

    def records[Record: DataclassInstance](
        self, record: type[Record], table: sa.Table, query: sa.Select[Any]
    ) -> list[Record]:
        """The rows that a query on the table finds, each as the dataclass whose fields name the columns."""
        columns = table.c[tuple(field.name for field in fields(record))]
        return [record(*row) for row in self.fetch(query.with_only_columns(*columns))]

    def first(self, statement: sa.Select[Any]) -> Any:
        return next(iter(self.fetch(statement.limit(1))), None)

    def change(self, statement: sa.Executable) -> None:
        with self.transaction():
            self._alchemy.execute(statement)

    def next_id(self, table: sa.Table) -> int:
        (key,) = table.primary_key
        return int(self.first(sa.select(sa.func.max(key)))[0] or 0) + 1

    def add(self, table: sa.Table, **values: Any) -> int:
        """Insert a row under the next id, and return that id."""
        (key,) = table.primary_key
        row_id = self.next_id(table)
        self.change(table.insert().values({key.name: row_id, **values}))
        return row_id

    def add_all(self, table: sa.Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            self.change(table.insert().values(rows))

    def record(self, action: str, subject: str, detail: str = "") -> None:
        """Note in the audit trail something done that is no load, run or promotion."""
        self.add(
            tables.actions, action=action, subject=subject, detail=detail, done_at=calendar.now(), done_by=user_name()
        )
