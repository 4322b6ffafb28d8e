"""The tables, views and comments of results.duckdb."""

import hashlib
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from scoring.base import calendar
from scoring.base.errors import ScoringError
from scoring.base.progress import working
from scoring.base.sqltext import Relation, literal, name, with_inputs
from scoring.base.version import REVISION, VERSION
from scoring.engine import jobs, kinds, lineage
from scoring.engine.outputs import Output
from scoring.publishing import draft, history
from scoring.sources import catalog
from scoring.store import published, runs
from scoring.store.database import Database
from scoring.store.loads import Loads
from scoring.store.runs import RunSummary
from scoring.store.warehouse import Warehouse
from scoring.workspace import bundled
from scoring.workspace.bundled import bundled_sql

_COPIED_AUDIT_TABLES = ("runs", "loads", "checks", "metrics", "promotions", "actions", "pulls", "deliveries")
# Each is a query on the warehouse in sql/results/, whose rows are copied.
_DERIVED_TABLES = ("models", "feature_importance")
# Each is a query on the published tables in sql/results/.
_VIEWS = ("gaps",)


def publish(warehouse: Warehouse, *, rewrite_history: bool = False) -> None:
    workspace, installed = warehouse.workspace, kinds.installed()
    workspace.unpublished_marker.touch()
    # The rows of a kind that is no longer installed stay in the warehouse, and are published when it is back.
    committed = [run for run in runs.with_rows(warehouse) if run.kind in {kind.name for kind in installed}]
    with working("Publishing"), warehouse.unordered():
        present = warehouse.tables_in("results")
        for kind in installed:
            for output in kind.outputs:
                if f"results.{output.name}" not in present:
                    output.create(warehouse)
            history.write_missing(warehouse, kind.scores, _of_kind(committed, kind.name), rewrite=rewrite_history)
        contents = _contents(warehouse, committed)
        is_same = not rewrite_history and published.contents(workspace) == contents
        last = published.publication(warehouse) if is_same else None
        _copy_tables(warehouse, committed, has_same_results=bool(last))
        # The views name the history files by their full paths.
        if not last or last.path != str(workspace.path):
            _add_views(draft.file(workspace), workspace.history_folder, committed)
    draft.put_in_place(workspace, contents)
    history.remove_others(workspace.history_folder, committed)
    workspace.unpublished_marker.unlink()


def _contents(warehouse: Warehouse, committed: Sequence[RunSummary]) -> str:
    """A hash of all that decides the result tables. An erasure needs a new file, with no old blocks."""
    parts = (
        (VERSION, REVISION),
        [(kind.name, kind.outputs, kind.views) for kind in kinds.installed()],
        [(history.file_name(run), run.is_current) for run in committed],
        warehouse.count("audit.actions where action = 'erase'"),
    )
    return hashlib.sha256(str(parts).encode()).hexdigest()


def _of_kind(committed: Sequence[RunSummary], kind: str) -> list[RunSummary]:
    return [run for run in committed if run.kind == kind]


def _copy_tables(warehouse: Warehouse, committed: Sequence[RunSummary], *, has_same_results: bool) -> None:
    """Fill a new file. After a load it starts as the last one, and only the audit trail is copied."""
    latest = list({run.job: run for run in committed if run.is_current}.values())
    gaps = f"({with_inputs(bundled_sql('results/gaps.sql'), runs='audit.runs')})"
    queries = {
        **{table: f"from audit.{table}" for table in _COPIED_AUDIT_TABLES},
        **{table: bundled_sql(f"results/{table}.sql") for table in _DERIVED_TABLES},
        "jobs": with_inputs(bundled_sql("results/jobs.sql"), corrections=_corrections(warehouse, latest), gaps=gaps),
        **_catalog_tables(warehouse),
        "publication": _publication(warehouse, committed),
    }
    with draft.attached(warehouse, starts_as_last=has_same_results):
        for kind in () if has_same_results else kinds.installed():
            for output in kind.outputs:
                _copy_output(warehouse, output, _of_kind(latest, kind.name))
        for table, query in queries.items():
            if has_same_results:
                draft.refill(warehouse, table, query)
            else:
                warehouse.execute(f"create table published.{table} as {query}")


def _corrections(warehouse: Warehouse, latest: Sequence[RunSummary]) -> Relation:
    """A table of each job's `changed_sources`: those whose data for its latest day is no longer what was scored."""
    loads, rows = Loads.current(warehouse), ["select '' as job, []::varchar[] as changed_sources where false"]
    for run in (runs.get(warehouse, summary.run_id) for summary in latest):
        if (run.newest_load_id, run.withdrawn_load_ids) != (loads.newest_id, loads.withdrawn_ids):
            # A job that cannot be set up again says so when it next runs, and must not stop a publish.
            with suppress(ScoringError, ValidationError):
                then = jobs.context_of_run(warehouse, run)
                changed = lineage.changed_since_run(replace(then, loads=loads), run)
                rows.append(f"select {literal(run.job)}, {literal(changed)}")
    return f"({' union all '.join(rows)})"


def _catalog_tables(warehouse: Warehouse) -> dict[str, str]:
    """The kinds and the sources, for the commands that read only the published copy."""
    loads = Loads.current(warehouse)
    rows = ", ".join(
        f"({', '.join(map(literal, (kind.name, kind.main_source({}, loads), kind.scores.name, kind.scores.order)))})"
        for kind in kinds.installed()
    )
    names = literal(list(catalog.sources(loads)))
    return {
        "kinds": f"from (values {rows}) as kinds(kind, source, score_table, score_order)",
        "sources": with_inputs(bundled_sql("results/sources.sql"), names=f"(select unnest({names}) as source)"),
    }


def _publication(warehouse: Warehouse, committed: Sequence[RunSummary]) -> str:
    workspace = warehouse.workspace
    files = ", ".join(
        f"{{'name': {literal(file)}, 'size': {(workspace.history_folder / file).stat().st_size}}}"
        for file in map(history.file_name, committed)
    )
    return f"""
        select {literal(workspace.path)} as path, {literal(workspace.settings.timezone)} as timezone,
            {literal(calendar.now())} as published_at, [{files}]::struct(name varchar, size bigint)[] as history_files,
            {literal(REVISION)} as revision"""


def _copy_output(warehouse: Warehouse, output: Output, latest: Sequence[RunSummary]) -> None:
    parts = [history.run_rows(output, run) for run in latest] or [history.run_rows(output, None)]
    query = output.gathered_by or " union all by name ".join(parts)
    if output.gathered_by:
        warehouse.execute(f"create table published.{output.name} as {query}")
        return
    columns = ", ".join(
        f"{name(column)} {type_} {_compression(output, column, type_)}"
        for column, type_ in warehouse.types(f"({query})").items()
    )
    warehouse.execute(f"create table published.{output.name} ({columns})")
    warehouse.execute(f"insert into published.{output.name} {query}")


def _compression(output: Output, column: str, type_: str) -> str:
    """The column's compression clause. Naming a method spares DuckDB trying each one."""
    declared = output.columns.get(column)
    # Even uncompressed, a stretch of equal numbers or dates is stored as one.
    is_constant = column in ("run_id", "as_of", "model_id") or (declared and type_ == "DATE")
    if type_ == "BOOLEAN" or is_constant or (declared and declared.is_unique):
        return "using compression uncompressed"
    return "using compression dictionary" * (type_ == "VARCHAR")


def _add_views(aside: Path, history_folder: Path, committed: Sequence[RunSummary]) -> None:
    comments = tomllib.loads((bundled.ROOT / "sql/results/comments.toml").read_text(encoding="utf-8"))
    views = {view: bundled_sql(f"results/{view}.sql") for view in _VIEWS}
    for kind in kinds.installed():
        scores = kind.scores
        views[f"{scores.name}_history"] = history.view_sql(history_folder, scores, _of_kind(committed, kind.name))
        views |= {view.name: view.sql for view in kind.views}
        comments |= {each.name: {**each.comments, "about": each.about} for each in kind.outputs}
        comments |= {each.name: {**each.comments, "about": each.about} for each in kind.views}
        comments[f"{scores.name}_history"] = scores.comments | {"about": f"The {scores.name} of every committed run."}
    with Database(aside, storage_compatibility_version=draft.STORAGE_VERSION) as database:
        database.execute("begin")
        for view, query in views.items():
            database.execute(f"create or replace view {view} as {query}")
        database.execute(";".join(_comment_statements(database, comments)))
        database.execute("commit")
        database.execute("checkpoint")


def _comment_statements(database: Database, comments: Mapping[str, Mapping[str, str]]) -> list[str]:
    statements, shared = [], comments["shared"]
    for table, type_ in database.rows("select table_name, table_type from information_schema.tables"):
        statements.append(f"comment on {type_.split()[-1]} {table} is {literal(comments[table]['about'])}")
        for column in database.types(table):
            text = comments[table].get(column) or shared.get(column) or shared["kept"]
            statements.append(f"comment on column {table}.{name(column)} is {literal(text)}")
    return statements
