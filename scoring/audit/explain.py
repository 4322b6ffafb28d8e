"""Why a row got its score."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from scoring.audit.past_runs import run_with_rows
from scoring.base.arguments import as_names
from scoring.base.calendar import Day, as_day
from scoring.base.errors import ScoringError, listed, running, swapping, unknown
from scoring.base.sqltext import is_row, literal
from scoring.base.table import Table
from scoring.engine import kinds, lifecycle, lineage
from scoring.engine.jobs import context_of_run
from scoring.engine.kind import JobKind
from scoring.publishing import history, session
from scoring.store import runs, tables
from scoring.store.runs import Run
from scoring.store.warehouse import Warehouse
from scoring.workspace.job_files import job_files
from scoring.workspace.paths import Workspace

_MOST_ROWS, _MOST_HISTORY = 20, 30


def explain(workspace: Workspace, job: str, *key: str, as_of: Day | None = None) -> list[Table]:
    """Tables that trace a score of the latest or a given day.

    The key is one or more customers; a user and optionally an item; or a region and optionally sex, age group and year.
    """
    with session.reading(workspace, "explain") as warehouse:
        run, key = _find_run(warehouse, job, None if as_of is None else as_day(as_of)), as_names(key)
        kind = kinds.named(run.kind)
        keys = [[part] for part in key] if len(kind.scores.key) == 1 else [key]
        runs = [run if as_of else _last_run_with(warehouse, kind, run, parts[0]) for parts in keys]
        return [
            table for own, parts in zip(runs, keys, strict=True) for table in _explain_one(warehouse, kind, own, parts)
        ]


def _last_run_with(warehouse: Warehouse, kind: JobKind[Any], latest: Run, subject: str) -> Run:
    """The latest run that scored this customer, user or region."""
    rows = f"results.{kind.scores.name} where {kind.scores.key[0]} = {literal(subject)}"
    if warehouse.count(f"{rows} and run_id = {latest.run_id}"):
        return latest
    run_id = warehouse.value(
        "select arg_max(run_id, as_of) from audit.runs where job = ? and is_current and run_id in (select run_id "
        f"from {rows})",
        [latest.job],
    )
    return runs.get(warehouse, run_id) if run_id else latest


def _find_run(warehouse: Warehouse, job: str, as_of: date | None) -> Run:
    latest = runs.latest(warehouse, job)
    if not latest:
        if job in (names := job_files(warehouse.workspace)):
            raise ScoringError(f"{job} has no scores yet. Run `scoring run {job}`.", running("To score it", "run", job))
        raise unknown("job", job, names)
    run = runs.current(warehouse, job, as_of) if as_of else latest
    if not run:
        near = warehouse.column(
            "select as_of from audit.runs where job = ? and is_current order by abs(as_of - ?) limit 3", [job, as_of]
        )
        raise ScoringError(f"{job} has no scores for {as_of}. The nearest days with scores: {listed(sorted(near))}.")
    return run_with_rows(warehouse, run.run_id)


def _matching(warehouse: Warehouse, kind: JobKind[Any], run: Run, parts: Sequence[str]) -> str:
    """A condition for the rows with this key. Each part takes the next key column that has its value."""
    rows, tests, columns = f"results.{kind.scores.name} where run_id = {run.run_id}", ["true"], list(kind.scores.key)
    for part in parts:
        so_far = f"{rows} and {' and '.join(tests)}"
        candidates = columns if len(tests) > 1 else columns[:1]
        column = next(
            (each for each in candidates if warehouse.count(f"{so_far} and {each}::varchar = {literal(part)}")), None
        )
        if not column:
            values = " union ".join(
                f"select {each}::varchar as text from {so_far}" for each in candidates or kind.scores.key
            )
            near = warehouse.column(
                f"select text from (select distinct text from ({values})) where text is not null "
                "order by jaro_winkler_similarity(lower(text), lower(?)) desc, text limit 5",
                [part],
            )
            raise ScoringError(
                f"There is no '{part}' in the {run.job} scores for {run.as_of}. {kind.why_not_scored}".rstrip()
                + f" Near matches: {listed(near)}.",
                *(swapping("For the nearest", part, each) for each in near[:1]),
            )
        tests.append(f"{column}::varchar = {literal(part)}")
        columns = columns[columns.index(column) + 1 :]
    return " and ".join(tests)


def _explain_one(warehouse: Warehouse, kind: JobKind[Any], run: Run, parts: Sequence[str]) -> list[Table]:
    rows = warehouse.table(f"""
        select * exclude (job, run_id, model_id) from ({history.run_rows(kind.scores, run)})
        where {_matching(warehouse, kind, run, parts)} order by {kind.scores.order} limit {_MOST_ROWS}""")
    row = rows.records()[0]
    values = ", ".join(kind.scores.shown_columns)
    past = warehouse.table(
        f"""select as_of, run_id, model_id, {values}, is_current from results.{kind.scores.name} join audit.runs
            using (run_id)
        where job = ? and {is_row(row, kind.scores.key)} order by abs(as_of - ?), run_id desc limit {_MOST_HISTORY}""",
        [run.job, run.as_of],
    )
    context, model, loads = context_of_run(warehouse, run), lifecycle.load(warehouse, run.model_id), tables.loads.c
    others = (source for source in lineage.feature_sources(context) if source != context.main_source)
    load_ids = [
        *kind.source_loads(context, row),
        *(each for source in others for each in context.loads_behind(source, row)),
    ]
    file_facts = loads["load_id", "file_name", "data_from", "data_through", "loaded_at", "withdrawn_at"]
    files = warehouse.fetch(
        sa.select(loads.kind.label("source"), *file_facts, sa.func.left(loads.file_hash, 12).label("hash"))
        .where(loads.load_id.in_(load_ids))
        .order_by(loads.load_id)
    )  # fmt: skip
    model_facts = {
        name: getattr(model, name) for name in ("model_id", "method", "cutoff", "trained_at", "trained_because")
    }
    run_facts = (
        "run_id",
        "as_of",
        "data_through",
        "trigger",
        "is_backfill",
        "run_by",
        "started_at",
        "sql_hash",
        "settings_hash",
    )
    return [
        Table.of_facts({name: value for name, value in row.items() if value is not None}, "Score"),
        *(
            [rows.titled("Rows with this key", "The first is the one explained; give more of the key for another.")]
            if len(rows.rows) > 1
            else []
        ),
        Table(past.columns, sorted(map(tuple, past.rows), reverse=True), "History"),
        *kind.explain(context, model.artifact, row),
        Table.of_facts(
            model_facts | {f"validation {name}": value for name, value in model.validation.items()},
            "Model",
            "\n".join(model.notes),
        ),
        Table.of_facts({name: getattr(run, name) for name in run_facts}, "Run"),
        Table.of((file._asdict() for file in files), "Source files"),
    ]
