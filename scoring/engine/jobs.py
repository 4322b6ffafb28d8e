"""Job definitions, read from the workspace's jobs/ and sql/, and the contexts that they run in."""

from collections.abc import Sequence
from datetime import date
from functools import cache, partial
from pathlib import Path
from typing import Any

from scoring.base.calendar import Horizon
from scoring.base.errors import ScoringError, listed
from scoring.base.files import files_in, is_file
from scoring.base.sqltext import without_semicolon
from scoring.engine import kinds
from scoring.engine.job_settings import JobSettings
from scoring.engine.kind import Job, JobContext, JobKind
from scoring.store import models
from scoring.store.loads import Loads
from scoring.store.runs import Run
from scoring.store.warehouse import Warehouse
from scoring.workspace.job_files import job_file, job_files, unvalidated
from scoring.workspace.paths import Workspace
from scoring.workspace.settings import read_text, read_toml, validated


def job_names(workspace: Workspace, loads: Loads, wanted: Sequence[str] = ()) -> list[str]:
    """The jobs asked for, else each whose source has ever been loaded. A broken file counts, so that it is reported."""
    return list(dict.fromkeys(job_file(workspace, name).stem for name in wanted)) or [
        name
        for name, file in job_files(workspace).items()
        if (kind := declared_kind(file)) is None or loads.of(kind.main_source(unvalidated(file), loads))
    ]


def declared_kind(file: Path) -> JobKind[Any] | None:
    """The kind that a job's file names; None if the file or the kind is broken."""
    name = unvalidated(file).get("kind")
    return next((kind for kind in kinds.installed() if kind.name == name), None)


def _settings(file: Path) -> tuple[JobKind[Any], Any]:
    values = read_toml(file)
    if values.get("kind") not in kinds.names():
        raise ScoringError(
            f"{file} has wrong settings:\n  kind = {values.get('kind')!r}: should be "
            f"{listed(map(repr, kinds.names()), 'or')}."
        )
    kind = kinds.named(values["kind"])
    return kind, validated(kind.settings_type, values, file)


def read_job(workspace: Workspace, name: str) -> Job[Any]:
    file = job_file(workspace, name)
    (kind, settings), sql = _settings(file), {}
    for path in (*settings.shared_features.values(), settings.features):
        if not is_file(workspace.sql_folder / path):
            raise ScoringError(f"{file} names {path}, but there is no {workspace.sql_folder / path}.")
        sql[path] = without_semicolon(read_text(workspace.sql_folder / path))
    folder = settings.checks or f"checks/{kind.name}"
    if settings.checks and folder != f"checks/{kind.name}" and not (workspace.sql_folder / folder).is_dir():
        raise ScoringError(f"{file} names {folder}, but there is no folder {workspace.sql_folder / folder}.")
    checks = {
        f"{folder}/{check.name}": without_semicolon(read_text(check))
        for check in files_in(workspace.sql_folder / folder, ".sql")
    }
    return Job(name, kind, settings, sql, checks)


def panel_horizons(workspace: Workspace) -> list[Horizon]:
    """The horizons of the jobs that learn from a panel's labels. Any other job sees a label once all have ended."""
    horizons = []
    for name, file in job_files(workspace).items():
        kind = declared_kind(file)
        # A file that cannot be read may be the one with the longest horizon, so it is an error here too.
        if kind is None or kind.label_source:
            horizons.append(Job(name, *_settings(file), {}, {}).panel_horizon)
    return sorted(set(filter(None, horizons)), key=str)


def context_for[S: JobSettings](warehouse: Warehouse, job: Job[S], as_of: date) -> JobContext[S]:
    """The job on a day, with every load that is active now."""
    workspace = warehouse.workspace
    horizons = cache(partial(panel_horizons, workspace))
    return JobContext(warehouse, Loads.current(warehouse), as_of, workspace.settings.timezone, horizons, job).of(job)


def context_of_run(warehouse: Warehouse, run: Run) -> JobContext[Any]:
    """The loads, SQL, settings and zone that a run used, whatever has changed since."""
    kind, model = kinds.named(run.kind), models.summary(warehouse, run.model_id)
    job = Job(run.job, kind, kind.settings_type.model_validate(run.settings), model.sql, {})
    return JobContext(warehouse, Loads.current(warehouse), run.as_of, run.timezone, list, job).as_seen_by(run)
