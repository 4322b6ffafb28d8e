"""Dates and times as people write them.

SQL only cuts each text into a day and a clock. Those have few distinct values, which dateutil parses.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache

from dateutil import parser

from scoring.base.calendar import month_end, month_number
from scoring.base.sqltext import literal
from scoring.ingest import headers
from scoring.ingest.spellings import narrow

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC|[+-]\d\d(:?\d\d)?)?)?"
ISO_WITH_NO_ZONE = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?"
# A number that is a date in a column known to hold dates, such as 20240131 or 2024.01.
DIGIT_DATE = r"(19|20)\d\d\.?(0[1-9]|1[0-2])([0-3]\d(\D.*|[0-2]\d([0-5]\d){0,2}Z?)?)?"
_PART = rf"(?:\d{{4}}|\d\d?(?:st|nd|rd|th)?|(?:{'|'.join(MONTHS)})[a-z]*)"
_DAY_AND_CLOCK = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{{8}}|{_PART}(?:[-/., 年月m]*{_PART}){{0,2}}[日月.]?)"
    r"(?:(?:[t ,_]+(\d\d?(?:[:时](?:\d\d)?)?))(?:[:分]([0-5]\d(?:[.,]\d+)?)?秒?)?( ?[apzug+-].*)?)?$"
)
# dateutil makes a date of almost any numbers, such as the version 1.2.3 or the code 4010-03.
_NUMBERS_OF_A_DATE = re.compile(
    r"""\d{4} ([-/.]) \ ?\d\d? \1 \ ?\d\d? \.? | \d\d? [-/.] \d\d? (?:[-/.](?:\d\d){1,2})? \.? | \d{1,4} | \d{8}
    | (?:19|20)\d\d [-/.m]? \d\d? | \d\d? [-/] (?:19|20)\d\d | .*[年月].*""",
    re.VERBOSE,
)
_AHEAD = r"expir\w*|due|ends?|until|renew\w*"
_BIRTH = r"birth\w*|dob|born|\w*(出生|生日)\w*"
# What a text does not give stays as in these, and so shows.
_NO_YEAR = 1004
_DEFAULTS = (datetime(_NO_YEAR, 1, 1), datetime(_NO_YEAR, 3, 3))


class _Centuries(parser.parserinfo):  # type: ignore[misc]
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        # dateutil's own hundred years move with the clock.
        return year if century_specified or year >= 100 else year + (2000 if year < 50 else 1900)


_PARSER = parser.parser(_Centuries())


@dataclass(frozen=True)
class Day:
    """A day's text, read with the day first and with the month first. A month alone means its last day."""

    # 'date' where the order does not matter; else 'dmy', 'mdy' or 'dmy or mdy'; or 'no year'.
    form: str
    dmy: date | None
    mdy: date | None
    has_century: bool


def parts(text: str) -> str:
    """SQL for a struct of a text's `day`, `clock` to the minute, `seconds` and `suffix`; all empty if it is no date."""
    plain = f"lower({narrow(text)})"
    # Digits alone, as in 20240131093000, get the marks of a clock.
    plain = rf"regexp_replace({plain}, '^(\d{{8}})t?(\d\d)(?:(\d\d)(\d\d)?)?(z?)$', '\1 \2:\3:\4\5')"
    return f"regexp_extract({plain}, {literal(_DAY_AND_CLOCK)}, ['day', 'clock', 'seconds', 'suffix'])"


@lru_cache(maxsize=2**17)
def read_day(written: str, year: int | None) -> Day | None:
    """The day that a text means, or None. `year` is for a text that has none."""
    if not (any(month in written for month in MONTHS) or _NUMBERS_OF_A_DATE.fullmatch(written)):
        return None
    # Three letters of a month are the same in many languages.
    text = re.sub(r"([a-z]{3})[a-z]*\.?", r"\1", re.sub(r"^(?=\d\d年)", "20", written.removesuffix("日")))
    return _read(re.sub(r"[年月] ?|(?<=\d{4})m(?=\d)", "-", text).strip("-."), year, is_chinese="月" in written)


def _read(text: str, year: int | None, *, is_chinese: bool = False) -> Day | None:
    with suppress(ValueError):
        if len(text) == 10:
            return Day("date", date.fromisoformat(text), date.fromisoformat(text), True)
    if digits := re.fullmatch(r"(\d{4})\.?(\d\d)|(\d{4})(\d\d)(\d\d)|(0?[1-9]|1[0-2])([0-3]\d)", text):
        text = " ".join(filter(None, digits.groups()))
    numbers, has_name = re.findall(r"\d+", text), any(month in text for month in MONTHS)
    has_century = any(len(number) == 4 for number in numbers)
    if not has_century and len(numbers) + has_name < 3:
        # Chinese dates, and digits such as 1111, have the month first.
        is_month_first = is_chinese or bool(digits) or (len(numbers) == 1 and not has_name)
        day = _read(
            f"{year or 2000}-{text}" if is_month_first else f"{text}{'.' if '.' in text else ' '}{year or 2000}", None
        )
        return day if year or not day else Day("no year", None, None, False)
    if has_name or len(numbers) < 3 or len(numbers[0]) == 4:
        found = _parsed(text.replace(".", " "), is_day_first=has_name and len(numbers[0]) < 4)
        # dateutil swaps a month and a day that will not fit.
        is_swapped = found and len(numbers) == 3 and found.month != int(numbers[1])
        is_code = found and len(numbers) + has_name < 3 and not 1900 <= found.year < 2100
        return Day("date", found, found, has_century) if found and not (is_swapped or is_code) else None
    first, second = int(numbers[0]), int(numbers[1])
    dmy, mdy = (_parsed(text, is_day_first=order) for order in (True, False))
    dmy = dmy if dmy and (dmy.day, dmy.month) == (first, second) else None
    mdy = mdy if mdy and (mdy.month, mdy.day) == (first, second) else None
    # With points, the day comes first.
    form = "date" if dmy == mdy else "mdy" if not dmy else "dmy" if not mdy or "." in text else "dmy or mdy"
    return Day(form, dmy, mdy, has_century) if dmy or mdy else None


def _parsed(text: str, *, is_day_first: bool) -> date | None:
    with suppress(ValueError, OverflowError):
        found: datetime = _PARSER.parse(text, _DEFAULTS[0], dayfirst=is_day_first)
        other = _PARSER.parse(text, _DEFAULTS[1], dayfirst=is_day_first) if found.day == 1 else found
        if found.year != _NO_YEAR and found.month == other.month and found.time() == _DEFAULTS[0].time():
            return found.date() if found == other else month_end(month_number(found))
    return None


def in_their_century(days: dict[str, date], short: set[str], column: str, today: date) -> dict[str, date]:
    """The days, with future two-digit years a century earlier in a column that reaches far back, as births do."""
    old = [text for text in short if days[text].year < 1990 and days[text] != date(1970, 1, 1)]
    if headers.has_word(column, _AHEAD) or not (headers.has_word(column, _BIRTH) or len(old) > len(short) / 10):
        return days
    return days | {text: days[text].replace(year=days[text].year - 100) for text in short if days[text] > today}


def read_clock(clock: str, suffix: str) -> tuple[timedelta, timedelta | None] | None:
    """The time of day to the minute, and the offset from UTC if one is given; None if it is no time."""
    hour, _, minute = clock.replace("时", ":").partition(":")
    # dateutil would turn the sign of 'GMT+8' round, and ignore a zone that it does not know.
    suffix = re.sub(r"(utc|gmt) ?(?=[+-])|\.", "", suffix).upper()
    if re.sub(r"[AP]M|UTC|GMT|Z|[\d\s:+-]", "", suffix) or f"{hour:0>2}{minute:0>2}" > "2400":
        return None
    with suppress(ValueError, OverflowError):
        suffix = suffix.replace("PM", "") if int(hour) > 12 else suffix
        found = _PARSER.parse(f"{int(hour) % 24}:{minute or '00'} {suffix}", _DEFAULTS[0])
        return timedelta(days=int(hour) // 24, hours=found.hour, minutes=found.minute), found.utcoffset()
    return None


def from_unix(number: str) -> str:
    """SQL for the moment of a Unix time. Its size tells seconds from milliseconds, microseconds and nanoseconds."""
    micros = f"""case
        when abs({number}) < 1e10 then {number} * 1000000
        when abs({number}) between 1e11 and 1e13 then {number} * 1000
        when abs({number}) between 1e14 and 1e16 then {number}
        when abs({number}) between 1e17 and 9e18 then {number} / 1000 end"""
    return f"make_timestamptz(({micros})::bigint)"


def from_serial(number: str) -> str:
    """SQL for the local time, to the second, of a spreadsheet's count of days."""
    moment = f"timestamp '1899-12-30' + to_seconds(round({number} * 86400))"
    return f"case when {number} between 1 and 2958465 then {moment} end"
