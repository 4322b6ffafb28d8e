"""Backups, and dropping old history."""

import shutil
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import sqlalchemy as sa

from scoring.base import calendar
from scoring.base.errors import ScoringError
from scoring.base.sqltext import is_in, qualified
from scoring.base.table import Table
from scoring.engine import kinds
from scoring.publishing import session
from scoring.sources import catalog
from scoring.store import published
from scoring.store.compaction import compact
from scoring.store.files import copy_access, move_into_place
from scoring.store.loads import Loads
from scoring.store.tables import runs
from scoring.store.warehouse import Warehouse
from scoring.workspace.job_files import named_files
from scoring.workspace.paths import Workspace


def backup(workspace: Workspace, destination: str | Path | None = None) -> Path:
    """The folder of a new backup, by default beside the workspace.

    The backup is itself a workspace, made from this one's settings, SQL, warehouse and results.
    """
    default = workspace.path.with_name(f"{workspace.path.name}-backups") / f"{calendar.now():%Y%m%d-%H%M%S}"
    target = Path(destination or default).expanduser().resolve()
    if target.is_relative_to(workspace.path):
        raise ScoringError(f"{target} is inside the workspace, and would be lost with it. Choose another folder.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ScoringError(f"{target} already exists. Choose a new folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with session.locked(workspace, "backup"):
        with Warehouse(workspace) as warehouse:
            # Recorded first, so that `erase` can name even a backup that was cut short.
            warehouse.record("backup", str(target))
            session.publish_if_needed(warehouse)
            warehouse.execute("checkpoint")
            loads = Loads.current(warehouse)
        # The file is closed by now: copying it while open would drop DuckDB's lock.
        with tempfile.TemporaryDirectory(prefix=f"{target.name}.unfinished-", dir=target.parent) as folder:
            copy = Workspace(Path(folder) / "workspace")
            catalog.make_inbox(copy, loads)
            for own in filter(Path.exists, (workspace.jobs_folder, workspace.sql_folder, workspace.history_folder)):
                shutil.copytree(own, copy.path / own.name)
            for name in (Path(workspace.settings_file.name), *named_files(workspace)):
                (copy.path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(workspace.path / name, copy.path / name)
            move_into_place(Path(shutil.copy(workspace.warehouse_file, folder)), copy.warehouse_file)
            published.copy(workspace, copy)
            copy_access(workspace.path, copy.path)
            move_into_place(copy.path, target)
    # The published copy names its folder, so it is brought up to date there.
    with session.writing(Workspace(target), "publish"):
        pass
    return target


@dataclass(frozen=True)
class Pruning:
    before: date
    # By job: the runs, their first and last days, and their rows.
    plan: Table


def prune(workspace: Workspace, retention_days: int | None = None, *, dry_run: bool = False) -> Pruning:
    """The old runs whose result rows were dropped, or would be on a dry run.

    Each job's latest scores, the raw rows and every audit row stay.
    """
    old = """audit.runs where status = 'succeeded' and pruned_at is null and as_of < ?
        and run_id not in (select arg_max(run_id, as_of) from audit.runs where is_current group by job)"""
    with session.locked(workspace, "prune"):
        days = workspace.settings.retention_days if retention_days is None else retention_days
        before = workspace.today() - days * calendar.DAY
        with Warehouse(workspace, read_only=dry_run) as warehouse:
            plan = warehouse.table(
                f"""select job, count(*) as runs, min(as_of) as first_day, max(as_of) as last_day,
                    sum(row_count - erased_count) as rows
                from {old} group by job order by job""",
                [before],
            )
            if dry_run:
                return Pruning(before, plan)
            if run_ids := warehouse.column(f"select run_id from {old}", [before]):
                with warehouse.transaction():
                    outputs = (output for kind in kinds.installed() for output in kind.outputs)
                    gathered = {f"results.{output.name}" for output in outputs if output.gathered_by}
                    for table in set(warehouse.tables_in("results")) - gathered:
                        warehouse.execute(f"delete from {qualified(table)} where {is_in('run_id', run_ids)}")
                    warehouse.change(sa.update(runs).where(runs.c.run_id.in_(run_ids)).values(pruned_at=calendar.now()))
                    warehouse.record("prune", f"days before {before}", f"{len(run_ids):,} runs")
            session.publish_if_needed(warehouse)
        if run_ids:
            compact(workspace, workspace.warehouse_file)
    return Pruning(before, plan)
