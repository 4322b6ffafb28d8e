"""Creating the warehouse's schema, and bringing an older workspace up to date."""

import shutil
from pathlib import Path

lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.script import ScriptDirectory

from scoring.base.errors import ScoringError
from scoring.base.progress import log
from scoring.base.version import REVISION
from scoring.store import migrate_files
from scoring.store.database import Database
from scoring.store.files import move_into_place
from scoring.store.warehouse import alchemy_connection, open_waiting
from scoring.workspace import bundled
from scoring.workspace.paths import Workspace


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(bundled.ROOT / "migrations").replace("%", "%%"))
    return config


def upgrade(file: Path, revision: str = "head") -> None:
    config = _config()
    with Database(file) as database, alchemy_connection(database) as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
        database.execute("checkpoint")


def upgrade_files(workspace: Workspace, found: str) -> None:
    """Bring the settings and SQL of a workspace at revision `found` up to date."""
    pending = list(ScriptDirectory.from_config(_config()).iterate_revisions("head", found))[::-1]
    renames = [getattr(revision.module, "renamed_settings", {}) for revision in pending]
    if pending:
        migrate_files.upgrade_files(workspace, renames, workspace.migration_backups / f"schema_{found}")


def ensure_current(workspace: Workspace) -> None:
    """Refuse a newer workspace untouched; back up an older one and migrate it. The caller holds the lock."""
    file, timeout = workspace.warehouse_file, workspace.fixed_settings.lock_timeout_seconds
    if not file.is_file():
        raise ScoringError(f"{file} is missing. Restore it from a backup.")
    with open_waiting(file, timeout, read_only=True) as database:
        found = database.value("select version_num from alembic_version")
    if found == REVISION:
        return
    if not any(path.name.startswith(f"{found}_") for path in (bundled.ROOT / "migrations/versions").iterdir()):
        raise ScoringError(
            f"{file} was written by a newer release (schema {found}; this one knows {REVISION}). "
            "Upgrade batch-scoring to use it. Nothing was changed."
        )
    with open_waiting(file, timeout) as database:
        database.execute("checkpoint")
    aside, backup = workspace.scratch / file.name, workspace.migration_backups / f"schema_{found}.duckdb"
    backup.parent.mkdir(exist_ok=True)
    move_into_place(Path(shutil.copy(file, aside)), backup)
    upgrade(Path(shutil.copy(file, aside)))
    # The warehouse goes last, so that after a crash the next command does the files again.
    upgrade_files(workspace, found)
    workspace.unpublished_marker.touch()
    move_into_place(aside, file)
    log.info("Migrated the warehouse from schema %s to %s. The old one is kept as %s.", found, REVISION, backup)
