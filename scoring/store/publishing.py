"""Building results.duckdb aside and renaming it into place."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from scoring import bundled_files, calendar
from scoring.bundled_files import bundled_sql
from scoring.progress import working
from scoring.sqltext import literal, name
from scoring.store import history
from scoring.store.database import Database
from scoring.store.files import move_into_place, write_ahead_log
from scoring.store.tables import RESULT_TABLES, SCORE_TABLES, runs
from scoring.store.warehouse import Warehouse

_COPIED_AUDIT_TABLES = ("runs", "loads", "checks", "metrics", "promotions", "actions")
# Each is a query on the warehouse in sql/results/, whose rows are copied.
_DERIVED_TABLES = ("models", "feature_importance", "purchase_funnel", "jobs")
# Each is a query on the published tables in sql/results/.
_VIEWS = ("churn_segments", "purchase_recommendations", "purchase_segments", "gaps")
# BI drivers lag behind DuckDB, and 1.x cannot open a newer format.
_STORAGE_VERSION = "v1.0.0"
# Their values seldom repeat, so compressing them doubles the time to publish and saves little.
_UNCOMPRESSED = ("customer_id", "item_id", "probability")


def publish(warehouse: Warehouse, *, rewrite_history: bool = False) -> None:
    workspace = warehouse.workspace
    workspace.unpublished_marker.touch()
    committed = warehouse.fetch(
        sa.select(*runs.c[history.RUN_FACTS])
        .where(runs.c.status == "succeeded", runs.c.pruned_at.is_(None))
        .order_by(runs.c.as_of, runs.c.run_id)
    )  # fmt: skip
    aside = workspace.scratch / "published.duckdb"
    with working("Publishing"), warehouse.unordered():
        for kind, table in SCORE_TABLES.items():
            history.write_missing(warehouse, table, _of_kind(committed, kind), rewrite=rewrite_history)
        _copy_tables(warehouse, aside, committed)
        _add_views(aside, workspace.history_folder, committed)
    aside.chmod(0o444 & aside.stat().st_mode)
    (workspace.state_folder / "published_size").write_text(str(aside.stat().st_size), encoding="utf-8")
    write_ahead_log(workspace.results_file).unlink(missing_ok=True)
    move_into_place(aside, workspace.results_file)
    history.remove_others(workspace.history_folder, committed)
    workspace.unpublished_marker.unlink()


def _of_kind(committed: Sequence[Any], kind: str) -> list[Any]:
    return [run for run in committed if run.kind == kind]


def _copy_tables(warehouse: Warehouse, aside: Path, committed: Sequence[Any]) -> None:
    workspace = warehouse.workspace
    latest = list({run.job: run for run in committed if run.is_current}.values())
    files = ", ".join(
        f"{{'name': {literal(file)}, 'size': {(workspace.history_folder / file).stat().st_size}}}"
        for file in map(history.file_name, committed)
    )
    queries = {
        **{table: _latest_rows(table, latest) for table in RESULT_TABLES},
        **{table: f"from audit.{table}" for table in _COPIED_AUDIT_TABLES},
        **{table: bundled_sql(f"results/{table}.sql") for table in _DERIVED_TABLES},
        "publication": f"""
            select {literal(workspace.path)} as path, {literal(workspace.settings.timezone)} as timezone,
                {literal(calendar.now())} as published_at, [{files}]::struct(name varchar,
                    size bigint)[] as history_files
            """,
    }
    for leftover in (aside, write_ahead_log(aside)):
        leftover.unlink(missing_ok=True)
    warehouse.execute("detach database if exists published")
    warehouse.execute(f"attach {literal(aside)} as published (storage_version {literal(_STORAGE_VERSION)})")
    # One transaction, so one flush to disk.
    with warehouse.transaction():
        for table, query in queries.items():
            _copy(warehouse, table, query)
    warehouse.execute("checkpoint published")
    warehouse.execute("detach published")


def _copy(warehouse: Warehouse, table: str, query: str) -> None:
    if table not in SCORE_TABLES.values():
        warehouse.execute(f"create table published.{table} as {query}")
        return
    columns = ", ".join(
        f"{name(column)} {type_} {_compression(column, type_)}"
        for column, type_ in warehouse.types(f"({query})").items()
    )
    warehouse.execute(f"create table published.{table} ({columns})")
    warehouse.execute(f"insert into published.{table} {query}")


def _compression(column: str, type_: str) -> str:
    """Naming a method spares DuckDB trying each one."""
    if column in _UNCOMPRESSED:
        return "using compression uncompressed"
    return "using compression dictionary" if type_ == "VARCHAR" else ""


def _latest_rows(table: str, latest: Sequence[Any]) -> str:
    own = [run for run in latest if table not in SCORE_TABLES.values() or SCORE_TABLES[run.kind] == table]
    return " union all by name ".join(history.run_rows(table, run) for run in own or [None])


def _add_views(aside: Path, history_folder: Path, committed: Sequence[Any]) -> None:
    comments = tomllib.loads((bundled_files.ROOT / "sql/results/comments.toml").read_text(encoding="utf-8"))
    with Database(aside, storage_compatibility_version=_STORAGE_VERSION) as database:
        database.execute("begin")
        for kind, table in SCORE_TABLES.items():
            query = history.view_sql(history_folder, table, _of_kind(committed, kind))
            database.execute(f"create view {table}_history as {query}")
        for view in _VIEWS:
            database.execute(f"create view {view} as {bundled_sql(f'results/{view}.sql')}")
        database.execute(";".join(_comment_statements(database, comments)))
        database.execute("commit")
        database.execute("checkpoint")


def _comment_statements(database: Database, comments: dict[str, dict[str, str]]) -> list[str]:
    statements = []
    for table, type_ in database.rows("select table_name, table_type from information_schema.tables"):
        own = comments.get(table.removesuffix("_history"), {}) | comments[table]
        statements.append(f"comment on {type_.split()[-1]} {table} is {literal(own['about'])}")
        for column in database.types(table):
            text = own.get(column) or comments["shared"].get(column) or comments["shared"]["kept"]
            statements.append(f"comment on column {table}.{name(column)} is {literal(text)}")
    return statements
