"""Finding a workspace's job files. Nothing here is slow to import, since `status` uses it."""

import os
import tomllib
from pathlib import Path
from typing import Any

from scoring.base.errors import ScoringError, listed, unknown
from scoring.base.files import files_in, is_file
from scoring.workspace.paths import Workspace


def job_files(workspace: Workspace) -> dict[str, Path]:
    """Each job's file, by the job's name."""
    return {file.stem: file for file in files_in(workspace.jobs_folder, ".toml")}


def job_file(workspace: Workspace, job: str) -> Path:
    """The one file that defines a job."""
    files = [file for file in files_in(workspace.jobs_folder, ".toml") if file.stem == job]
    if not files:
        raise unknown("job", job, job_files(workspace))
    if len(files) > 1:
        raise ScoringError(f"{listed(f'jobs/{file.name}' for file in files)} both define the job {job}. Remove one.")
    return files[0]


def unvalidated(file: Path) -> dict[str, Any]:
    """A settings file's values as written; empty if it cannot be read."""
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError, ValueError:
        return {}


def named_files(workspace: Workspace) -> set[Path]:
    """The files in the workspace that a job's settings name, such as a map, as paths from its folder."""
    values = (value for file in job_files(workspace).values() for value in unvalidated(file).values())
    paths = (Path(os.path.normpath(workspace.path / value)) for value in values if isinstance(value, str))
    return {path.relative_to(workspace.path) for path in paths if path.is_relative_to(workspace.path) and is_file(path)}
