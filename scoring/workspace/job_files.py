"""Finding a workspace's job files. Nothing here is slow to import, since `status` uses it."""

import tomllib
from pathlib import Path
from typing import Any

from scoring.base.errors import ScoringError, listed, unknown
from scoring.workspace.paths import Workspace


def files_in(folder: Path, suffix: str) -> list[Path]:
    """The folder's visible files with that suffix, in whatever case, sorted by name."""
    files = (file for file in folder.glob("[!.]*") if file.suffix.lower() == suffix)
    return sorted(filter(Path.is_file, files))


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
