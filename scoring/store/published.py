"""Opening the published copy, and telling whether it is sound. Nothing here waits, or is slow to import."""

from dataclasses import dataclass

import duckdb

from scoring.base.errors import TransientError
from scoring.base.sqltext import literal
from scoring.base.version import REVISION
from scoring.store.database import Database
from scoring.workspace.paths import Workspace


@dataclass(frozen=True)
class Publication:
    """Where, and by which release, the copy was published."""

    path: str
    timezone: str
    is_from_older_release: bool
    # The size of each file under history/, by its name.
    history_files: dict[str, int]

    @classmethod
    def of(cls, database: Database) -> "Publication":
        (row,) = database.table("from publication").records()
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


def publication(workspace: Workspace) -> Publication | None:
    """The record in the published copy; None if the copy is missing or damaged."""
    try:
        with connect(workspace) as database:
            return Publication.of(database)
    except (duckdb.Error, ValueError, TransientError):
        return None


def is_sound(workspace: Workspace, found: Publication | None) -> bool:
    """Whether this release published the copy here, and its files have the sizes they were written with."""
    if not found or found.path != str(workspace.path) or found.is_from_older_release:
        return False
    try:
        size = int((workspace.state_folder / "published_size").read_text(encoding="utf-8"))
        return size == workspace.results_file.stat().st_size and all(
            (workspace.history_folder / name).stat().st_size == size for name, size in found.history_files.items()
        )
    except (OSError, ValueError):
        return False
