"""Rewriting a database file. DuckDB keeps deleted rows' bytes in its blocks, and never shrinks a file."""

import shutil
from collections.abc import Callable
from pathlib import Path

from scoring.base.sqltext import literal, name
from scoring.store.files import move_into_place, write_ahead_log
from scoring.store.warehouse import Warehouse
from scoring.workspace.paths import Workspace


def compact(workspace: Workspace, file: Path, change: Callable[[Warehouse], None] | None = None) -> None:
    """Replace the file with a fresh copy, after an optional change.

    The change and the copy happen together or not at all.
    """
    source, fresh = file, workspace.scratch / "compacted.duckdb"
    with Warehouse(workspace, file) as warehouse:
        warehouse.execute("checkpoint")
    if change:
        source = Path(shutil.copy(file, workspace.scratch / "changed.duckdb"))
    with Warehouse(workspace, source) as warehouse:
        if change:
            with warehouse.transaction():
                change(warehouse)
        warehouse.execute(f"attach {literal(fresh)} as compacted")
        warehouse.execute(f"copy from database {name(warehouse.catalog)} to compacted")
        warehouse.execute("checkpoint compacted")
        warehouse.execute("detach compacted")
    write_ahead_log(file).unlink(missing_ok=True)
    move_into_place(fresh, file)
