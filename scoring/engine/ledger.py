"""The record of runs, which decides what is done and what is due."""

import platform
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache
from importlib.metadata import version
from typing import Any

import sqlalchemy as sa

from scoring import calendar
from scoring.engine.kind import Metric
from scoring.errors import unknown
from scoring.store.tables import metrics, runs
from scoring.store.warehouse import Warehouse, user_name
from scoring.version import VERSION

_INTERRUPTED = "The run was stopped before it finished. The earlier scores stay; run it again."


@cache
def versions() -> dict[str, str]:
    import duckdb

    xgboost = "xgboost" if platform.system() == "Darwin" else "xgboost-cpu"
    return {"batch-scoring": VERSION, "python": platform.python_version(), "duckdb": duckdb.__version__} | {
        name: version(name) for name in (xgboost, "scikit-learn", "numpy")
    }


def start(warehouse: Warehouse, job: str, as_of: date, trigger: str, **known: Any) -> int:
    """Record a run as interrupted, which it stays unless it gets to say otherwise."""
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


def get(warehouse: Warehouse, run_id: int) -> Any:
    if run := warehouse.first(sa.select(runs).where(runs.c.run_id == run_id)):
        return run
    raise unknown("run", str(run_id), warehouse.column("select run_id::varchar from audit.runs order by run_id desc"))


def _current(job: str, *conditions: Any) -> sa.Select[Any]:
    return sa.select(runs).where(runs.c.job == job, runs.c.is_current, *conditions).order_by(runs.c.as_of.desc())


def current(warehouse: Warehouse, job: str, as_of: date) -> Any:
    return warehouse.first(_current(job, runs.c.as_of == as_of))


def latest(warehouse: Warehouse, job: str) -> Any:
    return warehouse.first(_current(job))


def previous_metrics(warehouse: Warehouse, job: str, as_of: date, name: str) -> dict[str | None, float]:
    """One metric, by feature, of the scores that a run for this day follows."""
    before = warehouse.first(_current(job, runs.c.as_of < as_of)) or current(warehouse, job, as_of)
    if not before:
        return {}
    rows = warehouse.fetch(
        sa.select(metrics.c.feature, metrics.c.value).where(metrics.c.run_id == before.run_id, metrics.c.name == name)
    )
    return dict(map(tuple, rows))


def unmeasured(warehouse: Warehouse, job: str, kind: str, before: date) -> Sequence[Any]:
    waiting = (
        runs.c.kind == kind,
        runs.c.as_of < before,
        runs.c.measured_by_run_id.is_(None),
        runs.c.pruned_at.is_(None),
    )
    return warehouse.fetch(
        _current(job, *waiting).with_only_columns(*runs.c["run_id", "as_of", "data_through", "model_id", "settings"])
    )


def history(warehouse: Warehouse, job: str) -> Sequence[Any]:
    """Every attempt, in the order made."""
    columns = runs.c[
        "run_id",
        "as_of",
        "status",
        "is_current",
        "is_retryable",
        "error",
        "started_at",
        "inputs_hash",
        "sql_hash",
        "settings_hash",
    ]
    return warehouse.fetch(sa.select(*columns).where(runs.c.job == job).order_by(runs.c.run_id))
