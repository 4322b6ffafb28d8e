"""Opening the published copy, and telling whether it is sound. Nothing here waits, or is slow to import."""

import shutil
from dataclasses import dataclass

import duckdb

from scoring.base.errors import TransientError
from scoring.base.sqltext import literal
from scoring.base.version import REVISION
from scoring.store.database import Database
from scoring.workspace.paths import Workspace
lazy from scoring.store.warehouse import Warehouse

# Holds the copy's size and time when it was published, and a hash of what decided its results.
_STAMP = "published_stamp"


@dataclass(frozen=True)
class Publication:
    """Where, and by which release, the copy was published."""

    path: str
    timezone: str
    is_from_older_release: bool
    # The size of each file under history/, by its name.
    history_files: dict[str, int]

    @classmethod
    def of(cls, database: Database, table: str = "publication") -> Publication:
        (row,) = database.table(f"from {table}").records()
        files = {file["name"]: file["size"] for file in row["history_files"]}
        return cls(row["path"], row["timezone"], row.get("revision", "") < REVISION, files)


def connect(workspace: Workspace) -> Database:
    """The published copy, attached to a database of its own.

    Connections to one path share their settings within a process, and would go on seeing a file that was replaced.
    """
    # With no temporary folder, a query cannot leave files in the workspace.
    database = Database(temp_directory="")
    try:
        database.execute(f"attach {literal(workspace.results_file)} as results (read_only); use results")
    except duckdb.Error as error:
        database.close()
        if "handle conflict" in str(error) or "Conflicting lock" in str(error):
            raise TransientError(
                f"{workspace.results_file} is open for writing elsewhere. Close it, or open it with read_only=True."
            ) from None
        raise
    return database


def publication(warehouse: Warehouse) -> Publication | None:
    """The record in the published copy; None if the copy is missing or damaged."""
    try:
        warehouse.execute(f"attach {literal(warehouse.workspace.results_file)} as last_published (read_only)")
        try:
            return Publication.of(warehouse, "last_published.publication")
        finally:
            warehouse.execute("detach last_published")
    except duckdb.Error, ValueError:
        return None


def stamp(workspace: Workspace, contents: str) -> None:
    (workspace.state_folder / _STAMP).write_text(" ".join([*_size_and_time(workspace), contents]), encoding="utf-8")


def contents(workspace: Workspace) -> str | None:
    """The hash that the copy was stamped with; None if anything has touched it since."""
    try:
        *then, found = _stamped(workspace)
        return found if then == _size_and_time(workspace) else None
    except OSError, ValueError:
        return None


def copy(workspace: Workspace, other: Workspace) -> None:
    """Give another folder the copy, if nothing has touched it, so that publishing there can keep its result tables."""
    if found := contents(workspace):
        shutil.copy(workspace.results_file, other.results_file)
        other.state_folder.mkdir(exist_ok=True)
        stamp(other, found)


def _stamped(workspace: Workspace) -> list[str]:
    return (workspace.state_folder / _STAMP).read_text(encoding="utf-8").split(" ")


def _size_and_time(workspace: Workspace) -> list[str]:
    file = workspace.results_file.stat()
    return [str(file.st_size), str(file.st_mtime_ns)]


def is_sound(workspace: Workspace, found: Publication | None) -> bool:
    """Whether this release published the copy here, and its files have the sizes they were written with."""
    if not found or found.path != str(workspace.path) or found.is_from_older_release:
        return False
    try:
        return _stamped(workspace)[0] == _size_and_time(workspace)[0] and all(
            (workspace.history_folder / name).stat().st_size == size for name, size in found.history_files.items()
        )
    except OSError, ValueError:
        return False
