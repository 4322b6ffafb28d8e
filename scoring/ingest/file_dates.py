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
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DAYS = re.compile(
    rf"""(?<!\d)(?:
        {_YEAR}(?:{_MARK}|年)\d\d?(?:{_MARK}|月)\d\d?(?!\d) | {_YEAR}\d{{4}}(?=(?:\d\d){{0,3}}(?!\d))
        | \d\d?(?P<mark>{_MARK})\d\d?(?P=mark){_YEAR}(?!\d) | {_DAY}{_MARK}?{_MONTH}{_MARK}?{_YEAR}
        | {_MONTH}{_MARK}?{_DAY},?{_MARK}{_YEAR} | {_YEAR}{_MARK}?{_MONTH}{_MARK}?\d\d?(?!\d)
    )""",
    re.VERBOSE,
)
_MONTHS = re.compile(
    rf"""(?<!\d)(?:
        {_YEAR}{_MARK}{_MONTH} | {_MONTH}{_MARK}?{_YEAR} | {_YEAR}(?:{_MARK}?\d\d(?!\d)|年\d\d?月)
        | (?<![a-z])\d\d{_MARK}{_YEAR}(?!\d)
    )""",
    re.VERBOSE,
)
# A range whose end is not a whole date, as in 2025-04-01_to_04-28.
_SHORT_END = re.compile(
    rf"{_MARK}*(?:to|thru|through|until|[~至到]|日[-~至到]){_MARK}*\d|{_MARK}*(?:to{_MARK}*)?{_MONTH}"
)


@dataclass(frozen=True)
class FileDate:
    day: date
    # False where it is only the day on which the file was modified.
    is_named: bool = True
    # Whether the name could have the day or the month first, or has a range with no clear end.
    is_unclear: bool = False


def file_date(name: str, modified: date) -> FileDate:
    """The last day that a name gives, so the end of a range or of a month; else the day of modification."""
    name = name.lower()
    # Digits beside a whole date, such as the time 203012, are no month.
    for pattern in (_DAYS, _MONTHS):
        found = {match.end(): days for match in pattern.finditer(name) if (days := _readings(match[0], modified))}
        if found and (any(len(days) > 1 for days in found.values()) or _SHORT_END.match(name, max(found))):
            return FileDate(modified, is_named=False, is_unclear=True)
        if found:
            return FileDate(max(days[0] for days in found.values()))
    return FileDate(modified, is_named=False)


def _readings(written: str, modified: date) -> list[date]:
    """The days that the text could mean. Of two, one that is just before the file was made is the one."""
    day = dates.read_day(re.sub("[_ ]", "-", written), None)
    readings = ({day.dmy} if day.form == "dmy" else {day.dmy, day.mdy}) if day else set()
    days = [each for each in readings if each and each.year <= modified.year + 1]
    return [each for each in days if 0 <= (modified - each).days <= 3] or days
