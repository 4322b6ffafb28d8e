"""How every command opens the warehouse: locked, migrated, and published afterwards."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from scoring.store import migrate, published
from scoring.store.lock import writer_lock
from scoring.store.warehouse import Warehouse
from scoring.workspace.paths import Workspace
lazy from scoring.publishing import building


@contextmanager
def locked(workspace: Workspace, purpose: str, *, wait: bool = True) -> Iterator[None]:
    """Hold the workspace, with an up-to-date warehouse and an empty scratch folder."""
    workspace.forget_settings()
    with writer_lock(workspace, purpose, workspace.fixed_settings.lock_timeout_seconds if wait else 0):
        shutil.rmtree(workspace.scratch, ignore_errors=True)
        workspace.scratch.mkdir(mode=0o700)
        try:
            migrate.ensure_current(workspace)
            yield
        finally:
            shutil.rmtree(workspace.scratch, ignore_errors=True)


@contextmanager
def writing(workspace: Workspace, purpose: str, *, wait: bool = True) -> Iterator[Warehouse]:
    """The warehouse, open to write. At the end, whatever is unpublished is published."""
    with locked(workspace, purpose, wait=wait), Warehouse(workspace) as warehouse:
        try:
            yield warehouse
        except BaseException:
            # What was committed is still published if that is possible, but the first error is the one to report.
            with suppress(Exception):
                publish_if_needed(warehouse)
            raise
        publish_if_needed(warehouse)


@contextmanager
def reading(workspace: Workspace, purpose: str) -> Iterator[Warehouse]:
    """The warehouse, read-only."""
    with locked(workspace, purpose):
        with Warehouse(workspace, read_only=True) as warehouse:
            found = published.publication(warehouse)
            if not found or (found.path == str(workspace.path) and not found.is_from_older_release):
                yield warehouse
                return
        with Warehouse(workspace) as warehouse:
            publish_if_needed(warehouse)
        with Warehouse(workspace, read_only=True) as warehouse:
            yield warehouse


def publish_if_needed(warehouse: Warehouse) -> None:
    workspace = warehouse.workspace
    if workspace.unpublished_marker.exists() or not published.is_sound(workspace, published.publication(warehouse)):
        building.publish(warehouse)


def publish(workspace: Workspace) -> None:
    """Rebuild the published copy, with every history file, from the warehouse."""
    with writing(workspace, "publish") as warehouse:
        building.publish(warehouse, rewrite_history=True)
