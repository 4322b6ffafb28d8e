"""The date in a file's name."""

import re
from dataclasses import dataclass
from datetime import date

from scoring.ingest import dates

_YEAR, _MARK, _MONTH = (
    r"(?:19|20)\d\d",
    r"[-_. ]",
    rf"(?<![a-z])(?:{'|'.join(dates.MONTHS)})(?:[a-z]*(?:ary|ch|il|ust|ber)|[eyt])?(?![a-z])",
)
# Whole days come before months, so that a day is not taken for its month.
_WRITTEN = re.compile(
    rf"""(?<!\d)(?:
        {_YEAR}(?:{_MARK}|年)\d\d?(?:{_MARK}|月)\d\d?(?!\d) | {_YEAR}\d{{4}}(?=(?:\d{{4}}|\d{{6}})?(?!\d))
        | \d\d?{_MARK}\d\d?{_MARK}{_YEAR}(?!\d) | \d\d?{_MARK}?{_MONTH}{_MARK}?{_YEAR} |
            {_MONTH}{_MARK}?\d\d?,?{_MARK}{_YEAR}
        | {_YEAR}{_MARK}{_MONTH}(?:{_MARK}\d\d?(?!\d))? | {_MONTH}{_MARK}?{_YEAR}
        | {_YEAR}(?:{_MARK}?\d\d(?!\d)|年\d\d?月) | \d\d{_MARK}{_YEAR}(?!\d)
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class FileDate:
    day: date
    # False where it is only the day on which the file was modified.
    is_named: bool = True
    # Whether the name has a date that could have the day or the month first.
    is_unclear: bool = False


def file_date(name: str, modified: date) -> FileDate:
    """The last day that a name gives, so the end of a range or of a month; else the day of modification."""
    found = []
    for written in _WRITTEN.findall(name.lower()):
        if day := dates.read_day(written.replace("_", "-"), None):
            readings = {day.dmy} if day.form == "dmy" else {day.dmy, day.mdy}
            days = [each for each in readings if each]
            recent = [each for each in days if 0 <= (modified - each).days <= 3]
            if len(days) > 1 and not recent:
                return FileDate(modified, is_named=False, is_unclear=True)
            found.append((recent or days)[0])
    return FileDate(max(found)) if found else FileDate(modified, is_named=False)
