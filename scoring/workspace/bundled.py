"""The job definitions, SQL and migrations that ship with the package."""

import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries them inside the package; a checkout keeps them beside it.
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled" / "sql").is_dir() else _PACKAGE.parent
SETTINGS_TEMPLATE = Path(__file__).with_name("scoring.toml")


@cache
def bundled_sql(relative_path: str) -> str:
    return (ROOT / "sql" / relative_path).read_text(encoding="utf-8")


def without_heading(sql: str) -> str:
    """A query without the comment that opens its file, to stand inside another."""
    return re.sub(r"\A(--.*\n)+", "", sql)
