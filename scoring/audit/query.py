"""Read-only SQL on the published results or on the warehouse."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import duckdb

from scoring.base.calendar import Day, as_day
from scoring.base.errors import ScoringError, running
from scoring.base.sqltext import literal, without_semicolon
from scoring.base.table import Table
from scoring.publishing.reader import open_published
from scoring.store.database import Database
from scoring.workspace.paths import Workspace
lazy from scoring.audit.as_of import expose
lazy from scoring.audit.results import Result
lazy from scoring.publishing import session

# Table functions that act, though they stand in a SELECT.
_ACTING = re.compile(
    r"(?i)\b(enable_logging|enable_profiling|(force_)?checkpoint|\w*_external_resource\w*|json_execute_serialized_sql|query)\"?\s*\("
)


def query(workspace: Workspace, sql: str, *, warehouse: bool = False, as_of: Day | None = None) -> Table:
    """The whole result in memory. `as_of` implies the warehouse, and adds `known.*` and `features.<job>`."""
    with checked(workspace, sql, warehouse=warehouse, as_of=None if as_of is None else as_day(as_of)) as database:
        return Result(database, sql)


@contextmanager
def checked(
    workspace: Workspace, sql: str, *, warehouse: bool = False, as_of: date | None = None
) -> Iterator[Database]:
    """The database to run a query on, once it is known only to read."""
    with _opened(workspace, sql, warehouse, as_of) as database, explaining_errors():
        database.execute("set arrow_lossless_conversion = true")
        confine(database, workspace)
        check_reads_only(database, sql)
        yield database


@contextmanager
def _opened(workspace: Workspace, sql: str, warehouse: bool, as_of: date | None) -> Iterator[Database]:
    if not warehouse and not as_of:
        with open_published(workspace) as published:
            yield published
        return

    with session.reading(workspace, "query") as database:
        if as_of:
            expose(database, as_of, sql)
        yield database


@contextmanager
def confined(workspace: Workspace, folder: Path) -> Iterator[Database]:
    """The published copy, for a query that may spill to this folder and write in it."""
    with open_published(workspace, upgrade=True) as database, explaining_errors():
        database.execute(f"set temp_directory = {literal(folder / 'spill')}")
        confine(database, workspace, folder)
        yield database


def one_query(database: Database, sql: str) -> str:
    """A query that only reads, written so that it can stand inside another."""
    check_reads_only(database, sql)
    return without_semicolon(sql)


def confine(database: Database, workspace: Workspace, *writable: Any) -> None:
    """A read-only database can still write other files, so it is shut off from all but its own."""
    folders = [
        f"{folder}/" for folder in (workspace.history_folder, glob.escape(str(workspace.history_folder)), *writable)
    ]
    database.execute(
        f"set allowed_directories = {literal(folders)}; set enable_external_access = false; "
        "set lock_configuration = true"
    )


def check_reads_only(database: Database, sql: str) -> None:
    statements = database.connection.extract_statements(sql)
    type_ = statements[0].type.name if len(statements) == 1 else ""
    if type_ == "EXPLAIN" and (inner := re.sub(r"(?is)^\s*explain\s+(analy[sz]e\s+)?", "", sql)) != sql:
        return check_reads_only(database, inner)
    # DuckDB runs a PIVOT as several statements.
    is_pivot = type_ == "MULTI" and re.match(r"(?i)\s*(pivot|select|with|from)\b", sql)
    if not (type_ == "SELECT" or is_pivot) or _ACTING.search(re.sub(r"'(?:[^']|'')*'", "", sql)):
        raise ScoringError("A query is read-only: give one SELECT statement.")
    return None


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.PermissionException:
        raise ScoringError("A query can read the workspace's tables, and no other files.") from None
    except duckdb.CatalogException as error:
        hint = (
            "Raw tables need --warehouse, and known.* and features.* need --as-of. "
            "`show tables` lists the published ones."
        )
        raise ScoringError(f"The query failed: {error}\n{hint}") from None
    except duckdb.IOException as error:
        raise ScoringError(
            f"The query failed: {error}\nIf a published file is missing or damaged, run `scoring publish`.",
            running("To publish again", "publish"),
        ) from None
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        raise ScoringError(f"The query failed: {error}") from None
