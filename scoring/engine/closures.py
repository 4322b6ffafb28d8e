"""Whether days with no events are a closed or quiet shop, and not a hole in its log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from statistics import median

from scoring.base.calendar import DAY, days
from scoring.engine import holidays

# So many expected visitors all stay away about once in three thousand times.
_BEYOND_CHANCE = 8
_SATURDAY = 5


@dataclass(frozen=True)
class Closures:
    """What a log's past says about when the shop closes."""

    # The number of users on each day that had any, for a good year before the days in question.
    visitors: Mapping[date, int]
    zone: str

    @cached_property
    def _open_days(self) -> list[date]:
        usual = median(self.visitors.values())
        return sorted(day for day, count in self.visitors.items() if count >= 0.02 * usual)

    def explain(self, empty: Sequence[date]) -> bool:
        """Whether chance or the calendar accounts for a run of empty days."""
        earlier = [day for day in self._open_days if day < empty[0]][-28:]
        quiet = sorted(self.visitors[day] for day in earlier)[len(earlier) // 10] if earlier else 0
        if quiet * len(empty) < _BEYOND_CHANCE:
            return True
        has_holiday = any(map(self.is_holiday, empty))
        return all(
            self.is_holiday(day)
            or self._was_closed_a_year_before(day)
            # A weekend beside a holiday, or one that the log has yet to show open.
            or (day.weekday() >= _SATURDAY and (has_holiday or day.weekday() not in map(date.weekday, self._open_days)))
            # A bridge between a holiday and a weekend.
            or (has_holiday and self._has_closed_before(empty[0]) and any(map(self.is_holiday, (day - DAY, day + DAY))))
            for day in empty
        )

    def is_holiday(self, day: date) -> bool:
        """Whether this shop may keep a holiday on that day. One that has never closed keeps only the greatest."""
        if day in holidays.kept_nearly_everywhere(day.year):
            return True
        own = holidays.country_of(self.zone)
        if self._has_closed_before(day):
            countries = filter(None, (own, *holidays.LARGE_MARKETS))
            return any(day in holidays.public(country, day.year, with_regions=True) for country in countries)
        if not own or day not in holidays.public(own, day.year):
            return False
        return sum(each in holidays.public(own, each.year) for each in self._open_days if each < day) < 3

    def may_close_early(self, day: date) -> bool:
        """Whether the day is a holiday or its eve."""
        return self.is_holiday(day) or self.is_holiday(day + DAY)

    def _has_closed_before(self, day: date) -> bool:
        """Whether the shop has been closed on more than a day or two, which an outage could explain."""
        earlier = [each for each in self._open_days if each < day]
        return bool(earlier) and len(days(earlier[0], earlier[-1])) - len(earlier) > 2

    def _was_closed_a_year_before(self, day: date) -> bool:
        then = day - 364 * DAY
        return then > self._open_days[0] and then not in self._open_days
