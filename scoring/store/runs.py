"""The record of runs, which decides what is done and what is due."""

import platform
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

import sqlalchemy as sa
lazy import duckdb

from scoring.base import calendar
from scoring.base.errors import unknown
from scoring.base.version import VERSION
from scoring.store.tables import metrics, runs
from scoring.store.warehouse import Warehouse, user_name

_INTERRUPTED = "The run was stopped before it finished. The earlier scores stay; run it again."


@dataclass(frozen=True)
class RunSummary:
    """The few facts of a run that are cheap to read for years of runs."""

    run_id: int
    job: str
    kind: str
    as_of: date
    model_id: int
    is_current: bool
    # The name and SQL type of each column copied by `keep_columns`.
    kept_columns: list[tuple[str, str]]
    erased_count: int
    started_at: datetime


@dataclass(frozen=True)
class Run(RunSummary):
    """One attempt to score a job for a day. A run that did not succeed lacks what it did not get to."""

    status: str
    row_count: int
    error: str | None
    is_retryable: bool | None
    data_through: date
    trigger: str
    is_backfill: bool
    run_by: str
    versions: dict[str, str]
    timezone: str
    sql_hash: str
    settings_hash: str
    inputs_hash: str
    checks_hash: str | None
    rules_version: int
    settings: dict[str, Any]
    newest_load_id: int
    withdrawn_load_ids: list[int]
    label_horizons: list[str]
    pruned_at: datetime | None


@dataclass(frozen=True)
class Metric:
    name: str
    value: float
    feature: str | None = None


@cache
def versions() -> dict[str, str]:
    """The versions of the product and of the libraries that a score depends on."""
    xgboost = "xgboost" if platform.system() == "Darwin" else "xgboost-cpu"
    return {"batch-scoring": VERSION, "python": platform.python_version(), "duckdb": duckdb.__version__} | {
        name: version(name) for name in (xgboost, "scikit-learn", "numpy")
    }


def start(warehouse: Warehouse, job: str, as_of: date, trigger: str, **known: Any) -> int:
    """The id of a new run, recorded as interrupted until it gets to say otherwise."""
    workspace = warehouse.workspace
    return warehouse.add(
        runs,
        job=job,
        as_of=as_of,
        status="interrupted",
        is_current=False,
        error=_INTERRUPTED,
        is_retryable=True,
        trigger=trigger,
        is_backfill=trigger == "backfill" or as_of < workspace.today(),
        run_by=user_name(),
        started_at=calendar.now(),
        versions=versions(),
        timezone=workspace.settings.timezone,
        **known,
    )


def update(warehouse: Warehouse, run_id: int, **values: Any) -> None:
    warehouse.change(sa.update(runs).where(runs.c.run_id == run_id).values(**values))


def add_metrics(warehouse: Warehouse, run_id: int, found: Iterable[Metric]) -> None:
    rows = [
        {"run_id": run_id, "name": each.name, "feature": each.feature, "value": float(each.value)} for each in found
    ]
    warehouse.add_all(metrics, rows)


def _first(warehouse: Warehouse, query: sa.Select[Any]) -> Run | None:
    return next(iter(warehouse.records(Run, runs, query.limit(1))), None)


def get(warehouse: Warehouse, run_id: int) -> Run:
    if run := _first(warehouse, sa.select(runs).where(runs.c.run_id == run_id)):
        return run
    raise unknown("run", str(run_id), warehouse.column("select run_id::varchar from audit.runs order by run_id desc"))


def _current(job: str, *conditions: sa.ColumnElement[bool]) -> sa.Select[Any]:
    return sa.select(runs).where(runs.c.job == job, runs.c.is_current, *conditions).order_by(runs.c.as_of.desc())


def current(warehouse: Warehouse, job: str, as_of: date) -> Run | None:
    """The run whose scores stand for that day."""
    return _first(warehouse, _current(job, runs.c.as_of == as_of))


def latest(warehouse: Warehouse, job: str) -> Run | None:
    """The run whose scores stand for the job's latest scored day."""
    return _first(warehouse, _current(job))


def last_attempt(warehouse: Warehouse, job: str, as_of: date) -> Run | None:
    attempts = sa.select(runs).where(runs.c.job == job, runs.c.as_of == as_of)
    return _first(warehouse, attempts.order_by(runs.c.run_id.desc()))


def previous_metrics(warehouse: Warehouse, job: str, as_of: date, name: str) -> dict[str | None, float]:
    """One metric, by feature, of the scores that a run for this day follows."""
    before = _first(warehouse, _current(job, runs.c.as_of < as_of)) or current(warehouse, job, as_of)
    if not before:
        return {}
    rows = warehouse.fetch(
        sa.select(metrics.c.feature, metrics.c.value).where(metrics.c.run_id == before.run_id, metrics.c.name == name)
    )
    return dict(map(tuple, rows))


def unmeasured(warehouse: Warehouse, job: str, kind: str, before: date) -> list[Run]:
    """The earlier current runs that have no realised metrics yet."""
    is_waiting = runs.c.measured_by_run_id.is_(None) & runs.c.pruned_at.is_(None)
    return warehouse.records(Run, runs, _current(job, runs.c.kind == kind, runs.c.as_of < before, is_waiting))


def attempts(warehouse: Warehouse, job: str) -> list[RunSummary]:
    """Every run of the job, in the order made."""
    return warehouse.records(RunSummary, runs, sa.select(runs).where(runs.c.job == job).order_by(runs.c.run_id))


def with_rows(warehouse: Warehouse) -> list[RunSummary]:
    """Every run whose result rows are stored, in order of day."""
    stored = sa.select(runs).where(runs.c.status == "succeeded", runs.c.pruned_at.is_(None))
    return warehouse.records(RunSummary, runs, stored.order_by(runs.c.as_of, runs.c.run_id))
