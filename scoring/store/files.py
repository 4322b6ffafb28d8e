"""Replacing a file so that a reader, or a crash, meets the old one or the new one whole."""

import os
from itertools import count
from pathlib import Path


def move_into_place(built: Path, target: Path) -> None:
    """Rename `built` to `target`, flushing it to disk before and the folder after."""
    _flush(built)
    built.replace(target)
    _flush(target.parent)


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
