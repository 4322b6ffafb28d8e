"""Limits on input, well above real files. Past one, a load is refused before it can exhaust the machine."""

from scoring.base.errors import ScoringError

LINE_BYTES = 2**20
COLUMNS = 2_000
NESTING = 16
# An archive may unpack to this many times its size, or to the floor if that is more.
UNPACKED_RATIO = 200
UNPACKED_FLOOR_BYTES = 2**28
ARCHIVE_FILES = 1_000
# These are read whole into memory.
WORKBOOK_BYTES = 2**29
WORKBOOK_CELLS = 20_000_000
JSON_OBJECT_BYTES = 2**26


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise ScoringError(f"It has more than {COLUMNS:,} columns, which is the limit. Export fewer.")


def check_nesting(depth: int) -> None:
    if depth > NESTING:
        raise ScoringError(f"Its objects are nested over {NESTING} deep, which is the limit.")


def line_too_long() -> ScoringError:
    return ScoringError(
        f"It has a line longer than the limit of {LINE_BYTES // 2**20} MB, or a quotation mark that is never closed."
    )
