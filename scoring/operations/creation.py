"""Making a new workspace."""

import json
import shutil
from pathlib import Path

import tzlocal

from scoring.base.errors import ScoringError, listed, running
from scoring.publishing import session
from scoring.sources import catalog
from scoring.store import migrate
from scoring.store.files import move_into_place
from scoring.store.loads import Loads
from scoring.workspace import bundled
from scoring.workspace.paths import Workspace
from scoring.workspace.settings import check_zone


def init(path: str | Path, timezone: str | None = None) -> Workspace:
    """A workspace made in a new or existing folder. The zone defaults to the machine's."""
    workspace = Workspace(path)
    zone = timezone or tzlocal.get_localzone_name() or "UTC"
    try:
        check_zone(zone)
    except ValueError as error:
        raise ScoringError(f"--timezone {zone}: it {error}.") from None
    if workspace.settings_file.exists():
        raise ScoringError(
            f"{workspace.path} is already a workspace, and was left as it is.",
            running("To see its state", "-w", path, "status"),
        )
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

    catalog.make_inbox(workspace, Loads(()))
    workspace.scratch.mkdir(parents=True, exist_ok=True)
    built = workspace.scratch / workspace.warehouse_file.name
    built.unlink(missing_ok=True)
    migrate.upgrade(built)
    move_into_place(built, workspace.warehouse_file)
    for folder in ("jobs", "sql/features", "sql/checks"):
        shutil.copytree(bundled.ROOT / folder, workspace.path / folder, copy_function=shutil.copyfile)
    template = bundled.SETTINGS_TEMPLATE.read_text(encoding="utf-8")
    workspace.settings_file.write_text(template.replace('"UTC"', json.dumps(zone)), encoding="utf-8")
    session.publish(workspace)
    return workspace
