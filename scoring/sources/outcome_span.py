"""The days for which a file lists everyone who left, told from stray dates around them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

from scoring.base.calendar import month_number

# Finding a tenth of so many expected rows, or none, is beyond chance.
_BEYOND_CHANCE = 7
_MONTH_DAYS = 30
_DAILY_DATES = 5


def covered_span(counts: Mapping[date, int]) -> tuple[date, date]:
    """The first and last day of the newest stretch in which rows come at a steady rate, from their count by day."""
    by_month: dict[int, list[date]] = {}
    for day in sorted(counts):
        by_month.setdefault(month_number(day), []).append(day)
    totals = Counter({month: sum(counts[day] for day in days) for month, days in by_month.items()})
    # The second-busiest month sets the rate, so that one wave of leavers cannot, unless it is a stray itself.
    busiest, second, *_ = [*sorted(totals.values(), reverse=True), 0]
    usual = second if second > 3 else busiest
    anchor = max(month for month in totals if totals[month] >= 0.3 * usual)
    is_daily = any(len(days) >= _DAILY_DATES for days in by_month.values())

    def reach(months: Sequence[int], near: int, far: int) -> date:
        """The farthest day that these months, going outward from the anchor, carry the stretch to."""
        edge, passed = by_month[anchor][far], [anchor]
        for month in months:
            recent = passed[-3:]
            daily_rate = (
                min(usual, sum(totals[each] for each in recent) / (abs(recent[-1] - recent[0]) + 1)) / _MONTH_DAYS
            )
            expected = daily_rate * abs((by_month[month][far] - edge).days)
            is_stray = expected >= _BEYOND_CHANCE and totals[month] <= 0.15 * expected
            silence = abs((by_month[month][near] - edge).days)
            # Where leavers come on any day, a month with none is missing from the file.
            if is_stray or (is_daily and silence > _MONTH_DAYS and daily_rate * silence >= 2 * _BEYOND_CHANCE):
                break
            edge = by_month[month][far]
            passed.append(month)
        return edge

    first = reach([month for month in reversed(by_month) if month < anchor], near=-1, far=0)
    last = reach([month for month in by_month if month > anchor], near=0, far=-1)
    days = [day for day in counts if first <= day <= last]
    # The file starts with its month, unless so many days without a leaver would be beyond chance.
    starts_late = is_daily and (first.day - 1) * len(days) / ((last - first).days + 1) >= _BEYOND_CHANCE
    return (first if starts_late else first.replace(day=1)), last
