"""The clock, and arithmetic on days and months."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, Literal, cast

lazy import duckdb

from scoring.base.errors import ScoringError

# A date, or its text as in '2025-01-31'.
Day = date | str
Cadence = Literal["daily", "weekly", "monthly"]
DAY = timedelta(days=1)
# Fewer days than this say too little about how long a silence can be.
_FEWEST_DAYS = 10


def now() -> datetime:
    return datetime.now(UTC)


def today(zone: str) -> date:
    return day_of(now(), zone)


def as_day(given: Day) -> date:
    """The date itself, also of a time or a pandas timestamp."""
    try:
        moment = given if isinstance(given, date) else datetime.fromisoformat(str(given).strip())
        return date(moment.year, moment.month, moment.day)
    except TypeError, ValueError:
        raise ScoringError(f"{given!r} is not a date such as 2025-01-31.") from None


def duration(text: str) -> timedelta:
    if not (match := re.fullmatch(r"\s*(\d{1,5})\s*(second|minute|hour|day|week)s?\s*", text.lower())):
        raise ValueError("should be a number of minutes, hours or days, such as '2 hours'")
    return timedelta(**{f"{match[2]}s": int(match[1])})


def period_start(day: date, cadence: str) -> date:
    """The first day of the week, which is a Monday, or of the month. For a daily cadence, the day itself."""
    return {"weekly": day - day.weekday() * DAY, "monthly": day.replace(day=1)}.get(cadence, day)


def period_end(day: date, cadence: str) -> date:
    return {"weekly": day + (6 - day.weekday()) * DAY, "monthly": month_end(month_number(day))}.get(cadence, day)


def day_of(moment: datetime, zone: str) -> date:
    (day,) = _in_duckdb("select timezone(?, to_timestamp(?))::date", zone, moment.timestamp())
    return cast(date, day)


@lru_cache(maxsize=4096)
def start_of(day: date, zone: str) -> datetime:
    (seconds,) = _in_duckdb("select epoch(timezone(?, ?::timestamp))", zone, day)
    return datetime.fromtimestamp(seconds, UTC)


def _in_duckdb(sql: str, *parameters: object) -> tuple[Any, ...]:
    # DuckDB places the events, and Python's own database of zones can disagree with it. So DuckDB makes every cut.
    with _zones().cursor() as cursor:
        return tuple(cursor.execute(sql, parameters).fetchall()[0])


@cache
def _zones() -> Any:
    return duckdb.connect(config={"threads": 1})


def days(first: date, last: date) -> list[date]:
    """Every day from `first` to `last`, both included."""
    return [first + offset * DAY for offset in range((last - first).days + 1)]


def longest_gap(some_days: Sequence[date]) -> int:
    """The most days between two that follow each other, in the year up to the last of these sorted days."""
    recent = [day for day in some_days if (some_days[-1] - day).days < 366]
    return max(((later - day).days for day, later in pairwise(recent)), default=0)


def is_silent(some_days: Sequence[date], on: date) -> bool:
    """Whether the last of these sorted days lies far longer before a day than they have been apart."""
    is_judged = len(some_days) >= _FEWEST_DAYS and (some_days[-1] - some_days[-_FEWEST_DAYS]).days < 366
    return is_judged and (on - some_days[-1]).days > 3 * longest_gap(some_days) + 1


def month_number(day: date) -> int:
    """The day's month as a count of months since year 0, so that months can be added and subtracted."""
    return day.year * 12 + day.month - 1


def month_end(number: int) -> date:
    """The last day of the month with this `month_number`."""
    year, month = divmod(number + 1, 12)
    return date(year, month + 1, 1) - DAY


def ranges(some_days: Iterable[date]) -> list[str]:
    """The days as texts, with consecutive ones joined, as in '2025-01-01 to 2025-01-04'."""
    spans: list[list[date]] = []
    for day in sorted(some_days):
        if spans and day - spans[-1][1] == DAY:
            spans[-1][1] = day
        else:
            spans.append([day, day])
    return [str(first) if first == last else f"{first} to {last}" for first, last in spans]


@dataclass(frozen=True)
class Horizon:
    """A number of calendar months or of days."""

    months: int = 0
    days: int = 0

    @classmethod
    def parse(cls, text: str) -> Horizon:
        match = re.fullmatch(r"\s*([1-9]\d{0,3})\s*(day|week|month)s?\s*", text.lower())
        if not match:
            raise ValueError("should be a number of days, weeks or months, such as '1 month' or '30 days'")
        count, unit = int(match[1]), match[2]
        return cls(months=count) if unit == "month" else cls(days=count * (7 if unit == "week" else 1))

    def __str__(self) -> str:
        return f"{self.months} months" if self.months else f"{self.days} days"

    def after(self, day: date) -> date:
        """The day one horizon later. A month after a month's last day is the next month's last day."""
        return self._shifted(day, 1)

    def before(self, day: date) -> date:
        return self._shifted(day, -1)

    def _shifted(self, day: date, sign: int) -> date:
        if not self.months:
            return day + sign * self.days * DAY
        last = month_end(month_number(day) + sign * self.months)
        return last if (day + DAY).day == 1 else last.replace(day=min(day.day, last.day))
