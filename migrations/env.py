"""Alembic's entry point. The product passes a connection; the `alembic` command opens the workspace itself."""

import sqlalchemy as sa
from alembic import context

from scoring.store.database import Database
from scoring.store.lock import writer_lock
from scoring.store.tables import metadata
from scoring.store.warehouse import alchemy_connection
from scoring.workspace import Workspace, default_folder


def migrate(connection: sa.Connection) -> None:
    context.configure(
        connection=connection, target_metadata=metadata, include_schemas=True, transaction_per_migration=True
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
        migrate(connection)
