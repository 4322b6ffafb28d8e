"""Loading the files that other systems drop in the inbox."""

import re
import time
from dataclasses import dataclass
from datetime import date, datetime
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo

from scoring.errors import describe, is_interruption, is_machine_fault
from scoring.ingest.loading import Loaded, load_files
from scoring.ingest.options import LoadOptions
from scoring.progress import log
from scoring.store.warehouse import Warehouse
from scoring.workspace import SOURCES, Workspace

_UNFINISHED = (".part", ".tmp")
PAUSE_SECONDS = 2


@dataclass(frozen=True)
class Inbox:
    loaded: list[Loaded]
    # The message for each refused file.
    refused: list[str]


def _waiting_files(workspace: Workspace) -> dict[Path, tuple[int, int]]:
    files = (file for kind in SOURCES for file in (workspace.inbox / kind).glob("*"))
    return {
        file: (stat.st_size, stat.st_mtime_ns)
        for file in files
        if file.is_file()
        and not file.name.startswith((".", "~$"))
        and file.suffix.lower() not in _UNFINISHED
        and (stat := file.stat())
    }


def _finished_files(workspace: Workspace) -> list[Path]:
    before = _waiting_files(workspace)
    if not before:
        return []
    time.sleep(PAUSE_SECONDS)
    after = _waiting_files(workspace)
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
    """Load each file, oldest first, and then move it. If that move is lost, loading it again changes nothing."""
    workspace, inbox = warehouse.workspace, Inbox([], [])
    dated = [
        (_date_of(file, workspace.settings.timezone), file.stat().st_mtime_ns, file)
        for file in _finished_files(workspace)
    ]
    for day, _, file in sorted(dated):
        kind = file.parent.name
        try:
            loaded = load_files(warehouse, kind, [file], LoadOptions(), default_date=day)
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
            from scoring.operations.erasing_files import scrub_file

            for cleaned in scrub_file(warehouse, file, kind, erased_ids):
                _move(cleaned, workspace.inbox / "loaded" / kind)
        else:
            _move(file, workspace.inbox / "loaded" / kind)
    return inbox


def free_name(folder: Path, name: str) -> Path:
    """A path in the folder that overwrites nothing."""
    stem, dot, suffixes = name.partition(".")
    names = (f"{stem}{f' ({number})' if number > 1 else ''}{dot}{suffixes}" for number in count(1))
    return next(folder / each for each in names if not (folder / each).exists())


def _move(file: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return file.rename(free_name(folder, file.name))
