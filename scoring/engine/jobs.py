"""Job definitions, read from the workspace's jobs/ and sql/."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Generic

from scoring.engine.kind import JobKind, Model, S
from scoring.errors import ScoringError, listed, unknown
from scoring.settings import read_text, read_toml, validated
from scoring.store.loads import Loads
from scoring.store.tables import SCORE_TABLES
from scoring.workspace import Workspace


def kind_named(name: str) -> JobKind[Any]:
    """Each kind is the class of its name in its own package."""
    kind: JobKind[Any] = getattr(import_module(f"scoring.{name}.kind"), name.title())()
    return kind


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Job(Generic[S]):
    name: str
    kind: JobKind[S]
    settings: S
    # The text of each file, by its path under sql/.
    sql: dict[str, str]
    checks: dict[str, str]

    @property
    def sql_hash(self) -> str:
        return fingerprint(self.sql)

    @property
    def settings_hash(self) -> str:
        return fingerprint([self.settings.model_dump(), self.checks])

    def under(self, model: Model) -> "Job[S]":
        """The job as this model scores it: with the SQL and training settings that the model keeps."""
        return replace(self.with_settings(**model.settings), sql=model.sql)

    def with_settings(self, **changes: Any) -> "Job[S]":
        return replace(self, settings=self.settings.model_copy(update=changes))


def job_files(workspace: Workspace) -> dict[str, Path]:
    files = sorted(workspace.jobs_folder.glob("*"))
    return {file.stem: file for file in files if file.suffix.lower() == ".toml" and not file.name.startswith(".")}


def job_names(workspace: Workspace, loads: Loads, wanted: Sequence[str] = ()) -> list[str]:
    """The jobs asked for, else each whose source has ever been loaded. A broken file counts, so that it is reported."""
    files = job_files(workspace)
    for name in wanted:
        if name not in files:
            raise unknown("job", name, files)
    loaded = {load.kind for load in loads.every}
    return list(dict.fromkeys(wanted)) or [
        name
        for name, file in files.items()
        if (kind := declared_kind(file)) is None or kind_named(kind).sources[0] in loaded
    ]


def declared_kind(file: Path) -> str | None:
    try:
        kind = read_toml(file).get("kind")
    except ScoringError:
        return None
    return str(kind) if kind in tuple(SCORE_TABLES) else None


def read_job(workspace: Workspace, name: str) -> Job[Any]:
    files = job_files(workspace)
    if name not in files:
        raise unknown("job", name, files)
    file, values = files[name], read_toml(files[name])
    if values.get("kind") not in tuple(SCORE_TABLES):
        raise ScoringError(
            f"{file} has wrong settings:\n  kind = {values.get('kind')!r}: should be "
            f"{listed(map(repr, SCORE_TABLES), 'or')}."
        )
    kind = kind_named(values["kind"])
    settings = validated(kind.settings_type, values, file)
    sql = {}
    for path in (*settings.shared_features.values(), settings.features):
        if not (workspace.sql_folder / path).is_file():
            raise ScoringError(f"{file} names {path}, but there is no {workspace.sql_folder / path}.")
        sql[path] = _query_text(workspace.sql_folder / path)
    folder = settings.checks or f"checks/{kind.name}"
    if settings.checks and folder != f"checks/{kind.name}" and not (workspace.sql_folder / folder).is_dir():
        raise ScoringError(f"{file} names {folder}, but there is no folder {workspace.sql_folder / folder}.")
    checks = {
        f"{folder}/{check.name}": _query_text(check)
        for check in sorted((workspace.sql_folder / folder).glob("[!.]*.sql"))
    }
    return Job(name, kind, settings, sql, checks)


def _query_text(file: Path) -> str:
    """Without a final semicolon, so that it can stand inside another query."""
    return re.sub(r";((?:\s|--[^\n]*)*)\Z", r"\1", read_text(file)).rstrip() + "\n"


def job_of_run(run: Any, model: Model) -> Job[Any]:
    """The job exactly as a run used it, whatever the files say now."""
    kind = kind_named(run.kind)
    return Job(run.job, kind, kind.settings_type.model_validate(run.settings), model.sql, {})
