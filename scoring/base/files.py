"""Looking for files without taking those that may not be read for missing, as `pathlib` does."""

import stat
from pathlib import Path
from typing import NoReturn


def is_file(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.stat().st_mode)
    except PermissionError:
        raise
    except OSError, ValueError:
        return False


def files_under(folder: Path) -> list[Path]:
    """Every file in the folder, however deep."""
    paths = (parent / name for parent, _, names in folder.walk(on_error=_fail) for name in names)
    return list(filter(is_file, paths))


def _fail(error: OSError) -> NoReturn:
    raise error
