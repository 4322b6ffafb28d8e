"""Making a new workspace."""

import json
import shutil
from pathlib import Path

import tzlocal

from scoring import bundled_files
from scoring.errors import ScoringError, listed
from scoring.settings import check_zone
from scoring.store import migrate, session
from scoring.store.files import move_into_place
from scoring.workspace import SOURCES, Workspace


def init(path: str | Path, timezone: str | None = None) -> Workspace:
    """Make a workspace in a new or existing folder. The zone defaults to the machine's."""
    workspace = Workspace(path)
    zone = timezone or tzlocal.get_localzone_name() or "UTC"
    try:
        check_zone(zone)
    except ValueError as error:
        raise ScoringError(f"--timezone {zone}: it {error}.") from None
    if workspace.settings_file.exists():
        raise ScoringError(f"{workspace.path} is already a workspace, and was left as it is.")
    own = (
        workspace.warehouse_file,
        workspace.results_file,
        workspace.jobs_folder,
        workspace.sql_folder,
        workspace.history_folder,
    )
    if taken := [path.name for path in own if path.exists()]:
        raise ScoringError(
            f"{workspace.path} already has {listed(taken)}, which a workspace needs. Choose another folder."
        )

    for source in SOURCES:
        (workspace.inbox / source).mkdir(parents=True, exist_ok=True)
    workspace.scratch.mkdir(parents=True, exist_ok=True)
    built = workspace.scratch / workspace.warehouse_file.name
    built.unlink(missing_ok=True)
    migrate.upgrade(built)
    move_into_place(built, workspace.warehouse_file)
    for folder in ("jobs", "sql/features", "sql/checks"):
        shutil.copytree(bundled_files.ROOT / folder, workspace.path / folder, copy_function=shutil.copyfile)
    template = (Path(__file__).parent / "scoring.toml").read_text(encoding="utf-8")
    workspace.settings_file.write_text(template.replace('"UTC"', json.dumps(zone)), encoding="utf-8")
    session.publish(workspace)
    return workspace
