"""Replacing a file so that a reader, or a crash, meets the old one or the new one whole."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path


def move_into_place(built: Path, target: Path, like: Path | None = None, *, is_read_only: bool = False) -> None:
    """Rename `built` to `target`, flushing it to disk before and the folder after.

    It keeps the permissions and the group of the file that it replaces, or else takes those of `like`.
    """
    _flush(built)
    if model := next((path for path in (target, like) if path and path.is_file()), None):
        copy_access(model, built)
    if is_read_only:
        built.chmod(built.stat().st_mode & 0o444)
    built.replace(target)
    _flush(target.parent)


def copy_access(model: Path, file: Path) -> None:
    """Let the same people use the file as may use the model."""
    with suppress(PermissionError):
        os.chown(file, -1, model.stat().st_gid)
    shutil.copymode(model, file)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_ahead_log(database_file: Path) -> Path:
    return database_file.with_name(database_file.name + ".wal")


def free_name(folder: Path, name: str) -> Path:
    """A path in the folder that overwrites nothing."""
    stem, dot, suffixes = name.partition(".")
    names = (f"{stem}{f' ({number})' if number > 1 else ''}{dot}{suffixes}" for number in count(1))
    return next(folder / each for each in names if not (folder / each).exists())
