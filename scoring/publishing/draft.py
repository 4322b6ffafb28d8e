"""The next published copy, which is filled in the scratch folder and then renamed into place."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scoring.base import calendar
from scoring.base.sqltext import literal
from scoring.store import published
from scoring.store.files import move_into_place, write_ahead_log
from scoring.store.warehouse import Warehouse
from scoring.workspace.paths import Workspace

# BI drivers lag behind DuckDB, and 1.x cannot open a newer format.
STORAGE_VERSION = "v1.0.0"


def file(workspace: Workspace) -> Path:
    return workspace.scratch / "published.duckdb"


@contextmanager
def attached(warehouse: Warehouse, *, starts_as_last: bool) -> Iterator[None]:
    """Let the warehouse fill the draft, as the database `published`."""
    draft = file(warehouse.workspace)
    for leftover in (draft, write_ahead_log(draft)):
        leftover.unlink(missing_ok=True)
    if starts_as_last:
        shutil.copyfile(warehouse.workspace.results_file, draft)
    warehouse.execute("detach database if exists published")
    warehouse.execute(f"attach {literal(draft)} as published (storage_version {literal(STORAGE_VERSION)})")
    # One transaction, so one flush to disk.
    with warehouse.transaction():
        yield
    warehouse.execute("checkpoint published")
    warehouse.execute("detach published")


def refill(warehouse: Warehouse, table: str, query: str) -> None:
    warehouse.execute(f"truncate published.{table}; insert into published.{table} {query}")


def put_in_place(workspace: Workspace, contents: str) -> None:
    write_ahead_log(workspace.results_file).unlink(missing_ok=True)
    move_into_place(file(workspace), workspace.results_file, like=workspace.warehouse_file, is_read_only=True)
    published.stamp(workspace, contents)


def publish_table(warehouse: Warehouse, table: str) -> None:
    """Publish an audit table, when nothing else has changed since the copy was last found sound."""
    workspace = warehouse.workspace
    if workspace.unpublished_marker.exists() and (contents := published.contents(workspace)):
        with attached(warehouse, starts_as_last=True):
            refill(warehouse, table, f"from audit.{table}")
            warehouse.execute(f"update published.publication set published_at = {literal(calendar.now())}")
        put_in_place(workspace, contents)
        workspace.unpublished_marker.unlink()
