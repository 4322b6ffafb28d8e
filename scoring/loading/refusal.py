"""A refused load, and the part of its message that may be stored or sent."""

import re
from collections.abc import Collection

from scoring.base.errors import Remedy, ScoringError

# Where a message may start to show a file's content. A file with no header has a row for its names.
_CONTENT = re.compile(r"""(?<!\w)['"]|\n|Its columns are|\(""")


class Refusal(ScoringError):
    """A load that was refused. Its `record` stops before the first of the file's values."""

    def __init__(self, name: str, cause: str, known_columns: Collection[str], *remedies: Remedy) -> None:
        opening = f"{name} was refused, and nothing was stored."
        super().__init__(f"{opening} {cause}", *remedies)
        masked = cause
        for column in known_columns:
            masked = masked.replace(f"'{column}'", "_" * (len(column) + 2))
        content = _CONTENT.search(masked)
        shown = f"{cause[: content.start()].rstrip()} … Load it with --dry-run to see the rest." if content else cause
        self.record = f"{opening} {shown}"


class Unpaired(Refusal):
    """A file that is half of a table, such as deaths with no exposure, and came without the other half."""
