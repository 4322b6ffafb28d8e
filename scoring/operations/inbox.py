"""Loading the files that other systems drop in the inbox."""

import errno
import os
import shutil
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from scoring.base import calendar
from scoring.base.errors import ScoringError, describe, is_interruption, is_out_of_room
from scoring.base.progress import log
from scoring.ingest.file_dates import FileDate, file_date
from scoring.ingest.options import LoadOptions
from scoring.ingest.readers.archives import storable
from scoring.loading.loading import load_files
from scoring.loading.recording import Loaded
from scoring.loading.refusal import Refusal, Unpaired
from scoring.operations.erasing_files import scrub_file
from scoring.sources import catalog
from scoring.sources.source import Source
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
    # The same without any of the files' values, as they are stored and sent.
    refusal_records: list[str]


def _sizes_and_times(workspace: Workspace, sources: Collection[str]) -> dict[Path, tuple[int, float]]:
    found = {}
    for file in waiting_files(workspace):
        # Its writer may have renamed it since.
        with suppress(FileNotFoundError):
            if file.parent.name.lower() in sources:
                found[file] = (file.stat().st_size, file.stat().st_mtime)
    return found


def _finished_files(workspace: Workspace, sources: Collection[str]) -> dict[Path, float]:
    """The modification time of each waiting file that did not change during a short pause, and so is whole."""
    before = _sizes_and_times(workspace, sources)
    if not before:
        return {}
    time.sleep(PAUSE_SECONDS)
    after = _sizes_and_times(workspace, sources)
    for file in after.keys() - (finished := {file for file in after if before.get(file) == after[file]}):
        log.info("%s is still being written, and is left for next time.", file.name)
    return {file: after[file][1] for file in finished}


def load_inbox(warehouse: Warehouse) -> Inbox:
    """What was loaded and what was refused, after trying each waiting file, oldest first.

    Each file is then moved to `loaded` or `refused`. If a crash loses that move, loading the file again changes
    nothing.
    """
    workspace, inbox = warehouse.workspace, Inbox([], [], [])
    sources = catalog.sources(Loads.current(warehouse))
    for message in misplaced_files(workspace, sources):
        log.warning("%s", message)
    zone = workspace.settings.timezone
    dated = [
        (file_date(file.name, calendar.day_of(datetime.fromtimestamp(modified, UTC), zone)), modified, file)
        for file, modified in _finished_files(workspace, sources).items()
    ]
    # Files that are half of a table, such as deaths with no exposure, until their other half turns up.
    halves: dict[Path, Refusal] = {}
    for day, _, file in sorted(dated, key=lambda each: (each[0].day, *each[1:])):
        for files in [[file], *([half, file] for half in halves if half.parent == file.parent)]:
            outcome = _try_loading(warehouse, files, day)
            if not isinstance(outcome, Unpaired):
                for each in files:
                    halves.pop(each, None)
                _put_away(warehouse, inbox, files, outcome, sources)
                break
            halves.setdefault(file, outcome)
    for file, refusal in halves.items():
        _put_away(warehouse, inbox, [file], refusal, sources)
    return inbox


def _try_loading(warehouse: Warehouse, files: list[Path], day: FileDate) -> list[Loaded] | Refusal:
    try:
        return load_files(warehouse, files[-1].parent.name.lower(), files, LoadOptions(), file_date=day)
    except Exception as error:
        # A full disk is not the file's fault. Nothing else that one file meets may stop the night.
        if is_interruption(error) or is_out_of_room(error):
            raise
        return error if isinstance(error, Refusal) else Refusal(storable(files[-1].name), describe(error), ())


def _put_away(
    warehouse: Warehouse,
    inbox: Inbox,
    files: list[Path],
    outcome: list[Loaded] | Refusal,
    sources: Mapping[str, Source],
) -> None:
    folder, kind = warehouse.workspace.inbox, files[-1].parent.name.lower()
    if isinstance(outcome, Refusal):
        inbox.refused.append(str(outcome))
        inbox.refusal_records.append(outcome.record)
        for file in files:
            moved = _move(file, folder / "refused" / kind)
            warehouse.record("refused file", storable(str(moved.relative_to(folder))), outcome.record)
        return
    inbox.loaded.extend(outcome)
    for file in files:
        moved = _move(file, folder / "loaded" / kind)
        if erased_ids := [id_ for each in outcome for id_ in each.erased_ids]:
            try:
                scrub_file(warehouse, moved, sources[kind], erased_ids)
            except ScoringError, OSError:
                log.warning("%s holds a person who was erased, and could not be cleaned. Delete it.", moved)


def _move(file: Path, folder: Path) -> Path:
    """Where the file now lies. One that cannot be moved stays, and loading it again changes nothing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        target = free_name(folder, file.name)
        # Across mounts a move is a copy, which would be left behind each night if the file cannot be removed.
        if not os.access(file.parent, os.W_OK):
            raise PermissionError(errno.EACCES, "Its folder is read-only")
        return Path(shutil.move(file, target))
    except OSError as error:
        log.warning("%s could not be moved to %s (%s), and stays where it is.", file.name, folder, error.strerror)
        return file
