"""Alembic's entry point. The product passes a connection; the `alembic` command opens the workspace itself."""

# The dialect tells Alembic of itself only if that was imported before its first connection.
import duckdb_sqlalchemy.alembic_impl  # noqa: F401
import sqlalchemy as sa
from alembic import context
from alembic.runtime.migration import MigrationContext, MigrationInfo
from alembic.script import Script

from scoring.store.database import Database
from scoring.store.lock import writer_lock
from scoring.store.migrate import upgrade_files
from scoring.store.migrate_files import rename_stored_settings
from scoring.store.tables import metadata
from scoring.store.warehouse import alchemy_connection
from scoring.workspace.paths import Workspace, default_folder


def rename_settings(ctx: MigrationContext, step: MigrationInfo, heads: object, run_args: object) -> None:
    if ctx.connection and isinstance(step.up_revision, Script):
        rename_stored_settings(ctx.connection, getattr(step.up_revision.module, "renamed_settings", {}))


def migrate(connection: sa.Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=metadata,
        include_schemas=True,
        transaction_per_migration=True,
        on_version_apply=rename_settings,
    )
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    workspace = Workspace(default_folder())
    workspace.path.mkdir(parents=True, exist_ok=True)
    with (
        writer_lock(workspace, "alembic", timeout=3600),
        Database(workspace.warehouse_file) as database,
        alchemy_connection(database) as connection,
    ):
        is_upgrade = getattr(context.config.cmd_opts, "revision", None) == "head"
        if is_upgrade and "main.alembic_version" in database.tables_in("main"):
            upgrade_files(workspace, database.value("select version_num from alembic_version"))
        migrate(connection)
