"""Reading the published copy. Nothing here waits for a writer, or is slow to import."""

from contextlib import suppress

import duckdb

from scoring.errors import ScoringError
from scoring.store.database import Database
from scoring.workspace import Workspace


def _connect(workspace: Workspace) -> Database:
    # With no temporary folder, a query cannot leave files in the workspace.
    return Database(workspace.results_file, read_only=True, temp_directory="")


def recorded_path(workspace: Workspace) -> str | None:
    """Where the workspace was when it was published; None if the copy is missing or damaged."""
    try:
        with _connect(workspace) as database:
            return str(database.value("select path from publication"))
    except duckdb.Error:
        return None


def has_moved(workspace: Workspace) -> bool:
    return recorded_path(workspace) not in (None, str(workspace.path))


def is_sound(workspace: Workspace) -> bool:
    """Whether the copy was published here, and its files have the sizes they were written with."""
    try:
        with _connect(workspace) as database:
            ((path, files),) = database.rows("select path, history_files from publication")
        size = int((workspace.state_folder / "published_size").read_text(encoding="utf-8"))
        return (
            path == str(workspace.path)
            and size == workspace.results_file.stat().st_size
            and all((workspace.history_folder / file["name"]).stat().st_size == file["size"] for file in files)
        )
    except (duckdb.Error, OSError, ValueError):
        return False


def open_published(workspace: Workspace, *, repair: bool = True) -> Database:
    """Open the published copy, republishing first if the workspace has moved or, with `repair`, the copy is broken."""
    database = None
    with suppress(duckdb.Error):
        database = _connect(workspace)
        ((path, zone),) = database.rows("select path, timezone from publication")
        database.set_zone(zone)
        if path == str(workspace.path):
            return database
        repair = True
    if database:
        database.close()
    if repair:
        from scoring.store.lock import Busy
        from scoring.store.session import writing

        with suppress(Busy), writing(workspace, "publish", wait=False):
            pass
    try:
        database = _connect(workspace)
        database.set_zone(database.value("select timezone from publication"))
    except duckdb.Error:
        raise ScoringError(
            f"The results are not published: {workspace.results_file} is missing or damaged. Run `scoring publish`."
        ) from None
    return database
