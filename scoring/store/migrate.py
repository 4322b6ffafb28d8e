"""Creating the warehouse's schema and bringing an older one up to date."""

import shutil
from pathlib import Path

from scoring import bundled_files
from scoring.errors import ScoringError
from scoring.progress import log
from scoring.store.database import Database
from scoring.store.files import move_into_place
from scoring.store.tables import REVISION
from scoring.store.warehouse import Warehouse, alchemy_connection
from scoring.workspace import Workspace


def upgrade(file: Path, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(bundled_files.ROOT / "migrations").replace("%", "%%"))
    with Database(file) as database, alchemy_connection(database) as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
        database.execute("checkpoint")


def ensure_current(workspace: Workspace) -> None:
    """Refuse a newer warehouse untouched; back up an older one and migrate it. The caller holds the lock."""
    file = workspace.warehouse_file
    if not file.is_file():
        raise ScoringError(f"{file} is missing. Restore it from a backup.")
    with Warehouse(workspace, read_only=True) as warehouse:
        found = warehouse.value("select version_num from alembic_version")
    if found == REVISION:
        return
    if not any(path.name.startswith(f"{found}_") for path in (bundled_files.ROOT / "migrations/versions").iterdir()):
        raise ScoringError(
            f"{file} was written by a newer release (schema {found}; this one knows {REVISION}). "
            "Upgrade batch-scoring to use it. Nothing was changed."
        )
    with Warehouse(workspace) as warehouse:
        warehouse.execute("checkpoint")
    aside, backup = workspace.scratch / file.name, workspace.migration_backups / f"schema_{found}.duckdb"
    backup.parent.mkdir(exist_ok=True)
    move_into_place(shutil.copyfile(file, aside), backup)
    upgrade(shutil.copyfile(file, aside))
    workspace.unpublished_marker.touch()
    move_into_place(aside, file)
    log.info("Migrated the warehouse from schema %s to %s. The old one is kept as %s.", found, REVISION, backup)
