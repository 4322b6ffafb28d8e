"""Which days of a log are really there: stray timestamps and a day cut short are told from quiet days."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from itertools import groupby
from statistics import median

from scoring.base.calendar import DAY, days, start_of
from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, is_in, literal, names
from scoring.engine.guests import guest_ids
from scoring.engine.kind import JobContext
from scoring.purchase.settings import PurchaseSettings
lazy from scoring.engine.closures import Closures

PurchaseContext = JobContext[PurchaseSettings]
WEEK = 7 * DAY
# A day with less than this share of a usual day's events holds only strays.
_STRAY_SHARE = 0.02
_QUARTERS = 96
_YEAR_AND_MORE = 400 * DAY
_RARER_BEHAVIORS = ("fav", "cart", "buy")


def plausible_floor(earlier: Sequence[float]) -> float:
    """The least that a healthy day has: a third of the lowest so far in a steady log, far less in a lumpy one."""
    return min(earlier) / 3 * (min(earlier) / median(earlier)) ** 2 if min(earlier) else 0


def is_between(context: PurchaseContext, first: date, end: date) -> str:
    """SQL for whether an event falls from the start of `first` to the start of `end`."""
    return f"event_at >= {literal(start_of(first, context.zone))} and event_at < {literal(start_of(end, context.zone))}"


def events_between(context: PurchaseContext, first: date, end: date) -> str:
    return f"(from ({context.known('events')}) where {is_between(context, first, end)})"


def seen_events(context: PurchaseContext, first_as_of: date, among: Relation | None = None) -> str:
    """A query for the events that feature SQL sees on any day from `first_as_of` to the context's own."""
    is_seen = is_between(context, first_as_of - context.settings.seen_days * DAY, context.as_of)
    events = among or f"({context.known('events')})"
    return f"select {'distinct' if context.settings.method == 'paper' else ''} * from {events} where {is_seen}"


def buys(context: PurchaseContext, day: date, horizon_days: int, key: Sequence[str], guests: Sequence[str]) -> str:
    """A query for the keys bought in the window that starts on a day, by anyone but the guests."""
    events = events_between(context, day, day + horizon_days * DAY)
    return f"select distinct {names(key)} from {events} where behavior = 'buy' and not {is_in('user_id', guests)}"


def guests(context: PurchaseContext) -> list[str]:
    """The ids that stand for all guests, going by the last quarter's buys."""
    if context.settings.guest_ids is not None:
        return context.settings.guest_ids
    events = events_between(context, context.as_of - 13 * WEEK, context.as_of)
    return guest_ids(context.warehouse, f"(from {events} where behavior = 'buy')", "user_id", "event_at")


def has_clicks(context: PurchaseContext) -> bool:
    """Whether the last four weeks have any event but buys."""
    events = events_between(context, context.as_of - 4 * WEEK, context.as_of)
    return bool(context.warehouse.count(f"(from {events} where behavior <> 'buy' limit 1)"))


def chance_open(context: PurchaseContext) -> float:
    """The chance that the shop opens at all within the horizon."""
    horizon = context.settings.horizon_days
    if horizon >= WEEK.days:
        return 1
    first = context.as_of - 8 * WEEK
    # A shop that was open on that weekday last week needs no closer look.
    if context.warehouse.count(
        f"(from {events_between(context, context.as_of - WEEK, context.as_of - WEEK + horizon * DAY)} limit 1)"
    ):
        return 1
    log = Log.read(context, first)
    return log.chance_open(context.as_of, horizon) if log.full_days else 1


def closures_of(context: PurchaseContext, newest: date) -> Closures:
    events = events_between(context, newest - _YEAR_AND_MORE, newest + DAY)
    visitors = context.warehouse.rows(f"select event_at::date, approx_count_distinct(user_id) from {events} group by 1")
    return Closures(dict(visitors), context.zone)


@dataclass(frozen=True)
class Log:
    """For each day, the count of events in each quarter-hour."""

    quarters: dict[date, list[int]]
    # For each day, the count of each behaviour.
    behaviors: dict[date, Counter[str]]

    @classmethod
    def read(cls, context: PurchaseContext, first: date | None = None) -> Log:
        """The log from `first`, by default as far back as a run looks, until the as-of day."""
        events = events_between(context, first or context.as_of - context.settings.reach_days * DAY, context.as_of)
        quarters: dict[date, list[int]] = {}
        behaviors: dict[date, Counter[str]] = defaultdict(Counter)
        each = ", ".join(f"count(case when behavior = '{behavior}' then 1 end)" for behavior in _RARER_BEHAVIORS)
        for day, quarter, count, rarer in context.warehouse.rows(f"""
            select moment::date, hour(moment) * 4 + minute(moment) // 15, count, rarer from (
                select to_timestamp(epoch_us(event_at) // 900000000 * 900) as moment, count(*) as count, [{each}]
                    as rarer
                from {events} group by epoch_us(event_at) // 900000000
            )"""):
            quarters.setdefault(day, [0] * _QUARTERS)[quarter] += count
            behaviors[day].update(dict(zip(_RARER_BEHAVIORS, rarer, strict=True)), pv=count - sum(rarer))
        return cls(quarters, behaviors)

    def count(self, day: date) -> int:
        return sum(self.quarters.get(day, ()))

    @cached_property
    def full_days(self) -> list[date]:
        """The days that have more than a few stray events, oldest first."""
        counts = sorted(map(self.count, self.quarters), reverse=True)
        # The third-busiest day sets the scale, so that neither a sale nor a long tail of strays can.
        scale = next((count for count in counts[:3][::-1] if count >= _STRAY_SHARE / 2 * counts[0]), 0)
        usual = median(count for count in counts if count >= _STRAY_SHARE * scale) if counts else 0
        return sorted(day for day in self.quarters if self.count(day) >= _STRAY_SHARE * usual)

    def _earlier_weeks(self, day: date) -> list[date]:
        return [
            day - weeks * WEEK for weeks in range(1, 5) if self.full_days and day - weeks * WEEK >= self.full_days[0]
        ]

    @cached_property
    def _weekdays(self) -> tuple[Counter[int], Counter[int]]:
        """For each weekday, how many the log spans, and how many of those are full."""
        spanned = days(self.full_days[0], self.full_days[-1])
        return Counter(map(date.weekday, spanned)), Counter(map(date.weekday, self.full_days))

    def is_usually_empty(self, day: date) -> bool:
        """Whether the shop is mostly closed on that weekday, going by the other weeks that the log spans."""
        spanned, full = (counts[day.weekday()] for counts in self._weekdays)
        others = spanned - (self.full_days[0] <= day <= self.full_days[-1])
        return full - (day in self.full_days) < others / 2

    def chance_open(self, first: date, count: int) -> float:
        """The chance that the shop opens on any of these days: 1, unless it never has on their weekdays."""
        spanned, full = self._weekdays
        weekdays = {day.weekday() for day in days(first, first + (count - 1) * DAY)}
        has_regular_days = any(full[weekday] >= 0.8 * spanned[weekday] > 0 for weekday in range(7))
        closed = min(0 if full[weekday] else spanned[weekday] for weekday in weekdays)
        return 0.1 / closed if has_regular_days and closed >= 3 else 1

    def empty_runs(self, first: date, last: date) -> Iterator[list[date]]:
        """Each run of empty days in a span, less the weekdays that are usually empty."""
        for is_full, run in groupby(days(first, last), set(self.full_days).__contains__):
            if not is_full and (empty := [day for day in run if not self.is_usually_empty(day)]):
                yield empty

    def is_whole(self, first: date, count: int, closures: Callable[[], Closures]) -> bool:
        """Whether none of these days is missing from the log. The shop may have been closed on a few."""
        if not self.full_days or first < self.full_days[0]:
            return False
        runs = list(self.empty_runs(first, first + (count - 1) * DAY))
        return sum(map(len, runs)) <= count / 2 and all(
            run[-1] < self.full_days[-1] and closures().explain(run) for run in runs
        )

    def is_thin(self, day: date) -> bool:
        """Whether a day has far fewer events than the four weeks before it make plausible."""
        earlier = [self.count(other) for other in self.full_days if day - 4 * WEEK <= other < day]
        return len(earlier) >= 7 and min(earlier) >= 200 and self.count(day) < plausible_floor(earlier)

    def why_cut_short(self, day: date) -> str | None:
        """The reason to think that a day's events are incomplete, or None if it looks whole.

        A quiet day is thinner all day. An incomplete one stops at an hour when earlier weeks were still busy, or has
        under a tenth of their events.
        """
        earlier = [other for other in self._earlier_weeks(day) if other in self.full_days]
        count = self.count(day)
        if not earlier:
            return None
        fewest = min(map(self.count, earlier))
        compared = f"{count:,} events, against at least {fewest:,} on earlier {day:%A}s"
        if count < 0.1 * min(fewest, median(map(self.count, self.full_days))) and fewest >= 200:
            return f"It has {compared}."
        running, last = 0, 0
        while (running := running + self.quarters[day][last]) < 0.995 * count:
            last += 1
        usual_rest = min(sum(self.quarters[other][last + 1 :]) / self.count(other) for other in earlier)
        # A few large orders can end a day early, but such a day is as large as some whole one.
        is_smaller = count < fewest or usual_rest > 0.5
        if is_smaller and usual_rest > 0.25 and count * usual_rest > 30 * (1 - usual_rest):
            hours, quarter = divmod(last + 1, 4)
            return (
                f"Its events stop by {hours:02}:{15 * quarter:02}, when {usual_rest:.0%} of a usual {day:%A}'s are "
                f"still to come; it has {compared}."
            )
        return None


def training_cutoffs(context: PurchaseContext, log: Log) -> list[date]:
    """The days to train at, oldest first. Each has events before it, and a window after it that has ended."""
    settings = context.settings
    horizon, step = settings.horizon_days, settings.number("training_step_days")
    closures = cache(lambda: closures_of(context, log.full_days[-1]))
    usable = [
        day
        for day in days(context.as_of - settings.reach_days * DAY, context.as_of - horizon * DAY)
        if any(day <= full < day + horizon * DAY for full in log.full_days)
        and any(day - settings.candidate_days * DAY <= full < day for full in log.full_days)
        and log.is_whole(day, horizon, closures)
    ]
    # The newest validates a model trained on the others, so their windows must have ended by then.
    earlier = [day for day in usable if day + horizon * DAY <= usable[-1]]
    if not earlier:
        raise ScoringError(
            f"There are too few days to train on: {len(log.full_days)} with events before {context.as_of}, and at "
            f"least {2 * horizon + 1} in a row are needed. Load a longer log, or run for a later day."
        )
    spaced = [day for day in earlier if (earlier[-1] - day).days % step == 0]
    return [*spaced[1 - settings.number("training_days") :], usable[-1]]
