"""Carrying the latest results to the tables and files that scoring.toml names."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from scoring.audit import export, query
from scoring.base import calendar
from scoring.base.errors import ScoringError, counted, describe, is_interruption, unknown
from scoring.base.progress import working
from scoring.connections import addresses, targets
from scoring.publishing import session
from scoring.store import runs, tables
from scoring.store.runs import Run
from scoring.store.warehouse import Warehouse
from scoring.workspace.connections import Delivery
from scoring.workspace.job_files import job_file, job_files


@dataclass(frozen=True)
class DeliveryOutcome:
    name: str
    # 'waiting': there are no scores for it yet.
    status: Literal["succeeded", "unchanged", "waiting", "failed"]
    message: str
    run_id: int | None = None
    row_count: int | None = None


def deliver_each(
    warehouse: Warehouse,
    wanted: Sequence[str] = (),
    *,
    again: bool = False,
    is_held: Callable[[Run], bool] = lambda run: False,
) -> list[DeliveryOutcome]:
    """The outcome of each delivery, by default all. One's failure stops no other. `is_held` keeps a run back."""
    deliveries = warehouse.workspace.settings.deliver
    if missing := [name for name in wanted if name not in deliveries]:
        raise unknown("delivery in scoring.toml", missing[0], deliveries)
    if deliveries:
        session.publish_if_needed(warehouse)
    return [_deliver(warehouse, name, deliveries[name], again, is_held) for name in dict.fromkeys(wanted or deliveries)]


def deliver_after_erasure(warehouse: Warehouse) -> list[DeliveryOutcome]:
    """Deliver again what this workspace has delivered. A backup's old scores must not replace the live ones."""
    workspace, own = warehouse.workspace, tables.deliveries.c
    made_here = {
        row.name for row in warehouse.fetch(sa.select(own.name).where(own.workspace == str(workspace.path)).distinct())
    }
    names = [name for name in workspace.settings.deliver if name in made_here]
    return deliver_each(warehouse, names) if names else []


def _deliver(
    warehouse: Warehouse, name: str, delivery: Delivery, again: bool, is_held: Callable[[Run], bool]
) -> DeliveryOutcome:
    workspace, own = warehouse.workspace, tables.deliveries.c
    jobs = [delivery.job] if delivery.job else job_files(workspace)
    latest = [run for job in jobs if (run := runs.latest(warehouse, job))]
    run = max(latest, key=lambda each: (each.as_of, each.run_id), default=None)
    if all(job in job_files(workspace) for job in jobs) and (not run or is_held(run)):
        return DeliveryOutcome(name, "waiting", "there are no scores to deliver yet")
    # What was sent changes with the runs, the settings and each erasure.
    parts = [each.run_id for each in latest], delivery, warehouse.count("audit.erasures"), _address(delivery)
    content = hashlib.sha256(str(parts).encode()).hexdigest()[:16]
    last = warehouse.first(sa.select(tables.deliveries).where(own.name == name).order_by(own.delivery_id.desc()))
    if last and (last.status, last.content_hash) == ("succeeded", content) and not again:
        return DeliveryOutcome(
            name,
            "unchanged",
            f"run {last.run_id} is already delivered, and `deliver --again` would send it anew",
            last.run_id,
            last.row_count,
        )
    # Recorded as failed first, which is what it is if the process is killed.
    delivery_id = warehouse.add(
        tables.deliveries,
        name=name,
        run_id=run and run.run_id,
        status="failed",
        error="It was interrupted.",
        content_hash=content,
        workspace=str(workspace.path),
        started_at=calendar.now(),
    )

    def finish(**values: Any) -> None:
        done = sa.update(tables.deliveries).where(own.delivery_id == delivery_id)
        warehouse.change(done.values(finished_at=calendar.now(), **values))

    try:
        if delivery.job:
            job_file(workspace, delivery.job)
        assert run
        with working(f"Delivering {name}"):
            target, count = _send(warehouse, delivery, run)
    except Exception as error:
        if is_interruption(error):
            raise
        finish(error=describe(error))
        return DeliveryOutcome(name, "failed", f"The delivery {name} failed. {describe(error)}")
    finish(status="succeeded", error=None, target=target, row_count=count)
    return DeliveryOutcome(
        name, "succeeded", f"{counted(count, 'row')} of run {run.run_id} to {target}", run.run_id, count
    )


def _address(delivery: Delivery) -> str:
    """Where a table lies, so that one in another database is filled at once."""
    try:
        return addresses.public_name(addresses.from_environment(delivery.url_env)) if delivery.url_env else ""
    except ScoringError:
        return ""


def _send(warehouse: Warehouse, delivery: Delivery, run: Run) -> tuple[str, int]:
    """The target's name, and how many rows it now has."""
    workspace = warehouse.workspace
    if delivery.file:
        file = _file(warehouse, delivery.file, run.as_of, run.run_id)
        return str(file), export.write(
            workspace, file, lambda database: delivery.query or export.scores(database, run.job)
        )
    url = addresses.from_environment(str(delivery.url_env))
    with (
        tempfile.TemporaryDirectory(dir=workspace.scratch) as folder,
        query.confined(workspace, Path(folder)) as database,
    ):
        rows = query.one_query(database, delivery.query or export.scores(database, run.job, is_ordered=False))
        return f"{delivery.table} in {addresses.public_name(url)}", targets.replace_rows(
            url, str(delivery.table), database, rows
        )


def _file(warehouse: Warehouse, pattern: str, as_of: date, run_id: int) -> Path:
    workspace = warehouse.workspace
    file = (workspace.path / Path(pattern.format(as_of=as_of, run_id=run_id)).expanduser()).resolve()
    if file.is_relative_to(workspace.inbox):
        raise ScoringError(f"{file} is in the inbox, where it would be loaded as data. Choose another folder.")
    is_own = file in workspace.exports() or warehouse.first(
        sa.select(tables.deliveries).where(tables.deliveries.c.target == str(file))
    )
    if file.exists() and not is_own:
        raise ScoringError(
            f"{file} is there already, and was not written by a delivery. Name another file, or move it."
        )
    # A missing folder elsewhere may be a share that is not mounted.
    if file.is_relative_to(workspace.path) and not file.is_relative_to(workspace.history_folder):
        file.parent.mkdir(parents=True, exist_ok=True)
    return file
