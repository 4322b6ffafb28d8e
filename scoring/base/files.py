"""Looking for files without taking those that may not be read for missing, as `pathlib` does."""

import stat
from collections.abc import Callable
from itertools import filterfalse
from pathlib import Path
from typing import NoReturn


def is_file(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.stat().st_mode)
    except PermissionError:
        raise
    except OSError, ValueError:
        return False


def files_in(folder: Path, suffix: str) -> list[Path]:
    """The folder's visible files with that suffix, in whatever case, sorted by name. A missing folder has none."""
    try:
        entries = sorted(folder.iterdir())
    except FileNotFoundError, NotADirectoryError:
        return []
    return [file for file in entries if file.suffix.lower() == suffix and file.name[0] != "." and is_file(file)]


def files_under(folder: Path, is_skipped: Callable[[str], object]) -> list[Path]:
    """Every file in the folder, however deep, but for the folders whose name `is_skipped`."""
    found: list[Path] = []
    for parent, folders, names in folder.walk(on_error=_fail):
        folders[:] = filterfalse(is_skipped, folders)
        found += (parent / name for name in names if is_file(parent / name))
    return found


def _fail(error: OSError) -> NoReturn:
    raise error
