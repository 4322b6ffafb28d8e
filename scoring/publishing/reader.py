"""Opening the published copy for a command that only reads. It never waits for a writer."""

from contextlib import suppress

import duckdb

from scoring.base.errors import ScoringError, running
from scoring.store import published
from scoring.store.database import Database
from scoring.store.published import Publication
from scoring.workspace.paths import Workspace
lazy from scoring.publishing.session import writing
lazy from scoring.store.lock import Busy


def open_published(workspace: Workspace, *, repair: bool = True, upgrade: bool = False) -> Database:
    """The published copy, republished first if the workspace has moved.

    `repair` also republishes a broken copy, and `upgrade` one that an older release made.
    """
    database, found = _opened(workspace)
    is_outdated = bool(found and upgrade and found.is_from_older_release)
    if is_outdated or (found.path != str(workspace.path) if found else repair):
        if database:
            database.close()
        _republish(workspace)
        database, found = _opened(workspace)
    if database and found and not (upgrade and found.is_from_older_release):
        return database
    if database:
        database.close()
    problem = "is from an older release" if found else "is missing or damaged"
    raise ScoringError(
        f"The results are not published: {workspace.results_file} {problem}. Run `scoring publish`.",
        running("To publish them", "publish"),
    )


def _opened(workspace: Workspace) -> tuple[Database | None, Publication | None]:
    database = None
    with suppress(duckdb.Error, ValueError):
        database = published.connect(workspace)
        found = Publication.of(database)
        database.set_zone(found.timezone)
        return database, found
    return database, None


def _republish(workspace: Workspace) -> None:
    with suppress(Busy, PermissionError), writing(workspace, "publish", wait=False):
        pass
