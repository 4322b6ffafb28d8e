"""The part of a migration that is about settings and SQL: untouched defaults, and renamed settings.

A revision renames a setting by declaring, say, `renamed_settings = {"churn": {"old": "new"}}`. The key is a kind of
job, or "workspace" for scoring.toml.
"""

import hashlib
import json
import re
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from scoring.base.errors import ScoringError
from scoring.base.progress import log
from scoring.store.files import move_into_place
from scoring.workspace import bundled
from scoring.workspace.job_files import job_files, unvalidated
from scoring.workspace.paths import Workspace

Renames = Mapping[str, Mapping[str, str]]


def upgrade_files(workspace: Workspace, renames: Sequence[Renames], backup: Path) -> None:
    """Bring the files up to date, keeping the old ones under `backup`. Doing it twice changes nothing more."""
    changes = _newer_defaults(workspace)
    scopes = {file: str(unvalidated(file).get("kind")) for file in job_files(workspace).values()}
    for file, scope in {**scopes, workspace.settings_file: "workspace"}.items():
        if file not in changes and (own := [each[scope] for each in renames if scope in each]):
            changes[file] = _with_renamed_keys(file, own)
    for file, content in changes.items():
        if content != file.read_bytes():
            kept = backup / file.relative_to(workspace.path)
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, kept)
            _rewrite(file.resolve(), content)
            log.info("Brought %s up to date. The old one is kept as %s.", file.relative_to(workspace.path), kept)


def _newer_defaults(workspace: Workspace) -> dict[Path, bytes]:
    """Today's default for each of the workspace's files that is still as some release shipped it."""
    releases = tomllib.loads((bundled.ROOT / "migrations/released_defaults.toml").read_text(encoding="utf-8"))
    return {
        file: (bundled.ROOT / path).read_bytes()
        for release in releases.values()
        for path, digest in release.items()
        if (file := workspace.path / path).is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == digest
    }


def _renamed(settings: Mapping[str, Any], renames: Mapping[str, str]) -> dict[str, Any]:
    return {renames.get(key, key): value for key, value in settings.items()}


def _with_renamed_keys(file: Path, steps: Sequence[Mapping[str, str]]) -> bytes:
    """The file with its keys renamed, and its comments and line endings as they were."""
    content, expected = file.read_bytes(), unvalidated(file)
    if not expected:
        return content
    for renames in steps:
        expected = _renamed(expected, renames)
        for old, new in renames.items():
            key = rf"""(?m)^(\ufeff?[ \t#]*)(["']?){re.escape(old)}\2(?=[ \t]*=)"""
            content = re.sub(key, rf"\g<1>{new}", content.decode()).encode()
    try:
        if tomllib.loads(content.decode("utf-8-sig")) == expected:
            return content
    except tomllib.TOMLDecodeError:
        pass
    pairs = ", ".join(f"{old} to {new}" for renames in steps for old, new in renames.items())
    raise ScoringError(f"{file} cannot be upgraded by itself. Rename its settings by hand ({pairs}), and try again.")


def _rewrite(file: Path, content: bytes) -> None:
    aside = file.with_name(f".{file.name}.new")
    aside.write_bytes(content)
    move_into_place(aside, file)


def rename_stored_settings(connection: sa.Connection, renames: Renames) -> None:
    """Rename the keys in the settings that runs and models keep, so that they still replay."""
    for kind, own in renames.items():
        for table, key in (("audit.runs", "run_id"), ("audit.models", "model_id")):
            stored = sa.text(f"select {key}, settings from {table} where kind = :kind and settings is not null")
            for row_id, settings in connection.execute(stored, {"kind": kind}).all():
                connection.execute(
                    sa.text(f"update {table} set settings = :settings where {key} = :row_id"),
                    {"settings": json.dumps(_renamed(settings, own)), "row_id": row_id},
                )
