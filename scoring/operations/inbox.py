"""Loading the files that other systems drop in the inbox."""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from scoring.base.errors import describe, is_interruption, is_machine_fault
from scoring.base.progress import log
from scoring.ingest.options import LoadOptions
from scoring.loading.loading import Loaded, load_files
from scoring.operations.erasing_files import scrub_file
from scoring.sources import catalog
from scoring.store.files import free_name
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace.inbox import misplaced_files, waiting_files
from scoring.workspace.paths import Workspace

PAUSE_SECONDS = 2


@dataclass(frozen=True)
class Inbox:
    loaded: list[Loaded]
    # The message for each refused file.
    refused: list[str]


def _sizes_and_times(workspace: Workspace, sources: Collection[str]) -> dict[Path, tuple[int, int]]:
    files = (file for file in waiting_files(workspace) if file.parent.name.lower() in sources)
    return {file: (stat.st_size, stat.st_mtime_ns) for file in files if (stat := file.stat())}


def _finished_files(workspace: Workspace, sources: Collection[str]) -> list[Path]:
    """The waiting files that did not change during a short pause, and so are not still being written."""
    before = _sizes_and_times(workspace, sources)
    if not before:
        return []
    time.sleep(PAUSE_SECONDS)
    after = _sizes_and_times(workspace, sources)
    for file in after.keys() - (finished := {file for file in after if before.get(file) == after[file]}):
        log.info("%s is still being written, and is left for next time.", file.name)
    return list(finished)


def _date_of(file: Path, zone: str) -> date:
    """The ISO date in the file's name, else the day it was last modified."""
    for parts in re.findall(r"(?<!\d)((?:19|20)\d\d)(-?)(0[1-9]|1[0-2])\2([0-3]\d)(?!\d)", file.name):
        try:
            return date(int(parts[0]), int(parts[2]), int(parts[3]))
        except ValueError:
            continue
    return datetime.fromtimestamp(file.stat().st_mtime, ZoneInfo(zone)).date()


def load_inbox(warehouse: Warehouse) -> Inbox:
    """What was loaded and what was refused, after trying each waiting file, oldest first.

    Each file is then moved to `loaded` or `refused`. If a crash loses that move, loading the file again changes
    nothing.
    """
    workspace, inbox = warehouse.workspace, Inbox([], [])
    sources = catalog.sources(Loads.current(warehouse))
    for message in misplaced_files(workspace, sources):
        log.warning("%s", message)
    dated = [
        (_date_of(file, workspace.settings.timezone), file.stat().st_mtime_ns, file)
        for file in _finished_files(workspace, sources)
    ]
    for day, _, file in sorted(dated):
        kind = file.parent.name.lower()
        try:
            loaded = load_files(warehouse, kind, [file], LoadOptions(), file_date=day)
        except Exception as error:
            # A full disk is not the file's fault, but a file that cannot be read must not block every night.
            if is_interruption(error) or (is_machine_fault(error) and not isinstance(error, PermissionError)):
                raise
            inbox.refused.append(describe(error))
            warehouse.record(
                "refused file",
                f"refused/{kind}/{_move(file, workspace.inbox / 'refused' / kind).name}",
                inbox.refused[-1],
            )
            continue
        inbox.loaded.extend(loaded)
        if erased_ids := [id_ for each in loaded for id_ in each.erased_ids]:
            for cleaned in scrub_file(warehouse, file, sources[kind], erased_ids):
                _move(cleaned, workspace.inbox / "loaded" / kind)
        else:
            _move(file, workspace.inbox / "loaded" / kind)
    return inbox


def _move(file: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return file.rename(free_name(folder, file.name))
