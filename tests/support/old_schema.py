"""A workspace's data under the first Alembic revision."""

import duckdb

from scoring.store import migrate


def downgrade(workspace_path):
    current, old = workspace_path / "warehouse.duckdb", workspace_path / "old.duckdb"
    migrate.upgrade(old, "0001")
    with duckdb.connect(old) as connection:
        connection.execute(f"attach '{current}' as warehouse (read_only)")
        for (table,) in connection.execute(
            "select schema_name || '.' || table_name from duckdb_tables() where database_name = 'old' "
            "and schema_name <> 'main'"
        ).fetchall():
            if table.startswith("raw."):
                connection.execute(f"create or replace table {table} as from warehouse.{table}")
            else:
                columns = ", ".join(f'"{row[0]}"' for row in connection.execute(f"describe {table}").fetchall())
                connection.execute(f"insert into {table} select {columns} from warehouse.{table}")
    old.replace(current)
