"""Whether the further tables that a job's SQL reads are still arriving, and have no gaps."""

from collections.abc import Mapping
from datetime import date
from itertools import accumulate, pairwise
from typing import Any

from scoring.base import calendar
from scoring.base.calendar import DAY
from scoring.base.errors import counted
from scoring.base.sqltext import name
from scoring.engine import lineage
from scoring.engine.findings import Check
from scoring.engine.kind import JobContext
from scoring.sources import catalog
from scoring.store import runs
from scoring.store.runs import Metric
lazy from scoring.engine.closures import Closures

_SHORTEST_GAP, _LONGEST_CLOSURE = 4 * DAY, 21 * DAY
# A gap that the rows have resumed after still distorts features for a while.
_RECENT = 14 * DAY
# So many rows that chance cannot explain a day without any.
_BUSY = 100


def check_feeds(context: JobContext[Any]) -> tuple[list[Check], list[Metric]]:
    """The check `feeds`, if the job has any, and metrics by which a silence accepted once stays accepted."""
    if not (sources := [each for each in lineage.other_sources(context) if context.source(each).is_feed]):
        return [], []
    accepted = runs.previous_metrics(context.warehouse, context.job.name, context.as_of, "silent_since")
    problems, metrics = [], []
    for source in sources:
        if context.loads.of(source) and not context.loads.active(source):
            problems.append(f"Every load of {source} is withdrawn.")
            continue
        counts = rows_by_day(context, source)
        for before, after in gaps(context, counts | {context.as_of: 0}):
            if after > context.as_of - _RECENT:
                metrics.append(Metric("silent_since", before.toordinal(), f"{source} {before}"))
                if f"{source} {before}" not in accepted:
                    problems.append(_in_words(source, list(counts), before, after))
    seen = " ".join(problems) or "No further table has gone silent."
    return [Check("feeds", not problems, seen, "Load its missing rows.")], metrics


def _in_words(source: str, days: list[date], before: date, after: date) -> str:
    when = (
        f"after {before}, {counted((after - before).days, 'day')} ago"
        if before == days[-1]
        else f"between {before} and {after}"
    )
    return f"{source} has no rows {when}, which is far longer than its rows are usually apart."


def gaps(context: JobContext[Any], counts: Mapping[date, int]) -> list[tuple[date, date]]:
    """The pairs of days between which a table was silent for far longer than before, with no holiday to explain it."""
    days, found = list(counts), list[tuple[date, date]]()
    for count, (before, after) in enumerate(pairwise(days), 1):
        if after - before <= _SHORTEST_GAP:
            continue
        # One outage does not excuse the next. Two may be a new rhythm.
        earlier = _closed_up(days[:count], *found[0]) if len(found) == 1 else days[:count]
        if calendar.is_silent(earlier, after) and not _is_closure(context, counts, before, after):
            found.append((before, after))
    return found


def _closed_up(days: list[date], before: date, after: date) -> list[date]:
    """The days with those up to a gap moved forward to close it."""
    return [day + (after - before - DAY) if day <= before else day for day in days]


def _is_closure(context: JobContext[Any], counts: Mapping[date, int], before: date, after: date) -> bool:
    earlier = {day: count for day, count in counts.items() if day <= before}
    # A table with rows on every day so far keeps no holidays, and a sparse one was judged by its own gaps.
    if after - before > _LONGEST_CLOSURE or not 1 < calendar.longest_gap(list(earlier)) <= _SHORTEST_GAP.days + 1:
        return False
    return Closures(dict.fromkeys(earlier, _BUSY), context.zone).explain(calendar.days(before + DAY, after - DAY))


def first_real_day(counts: Mapping[date, int]) -> date:
    """The day on which a table begins, leaving aside a few stray rows long before."""
    days, strays = list(counts), sum(counts.values()) / 1000
    return next(day for day, so_far in zip(days, accumulate(counts.values()), strict=True) if so_far > strays)


def rows_by_day(context: JobContext[Any], source: str) -> dict[date, int]:
    """The count of a source's known rows on each day that has any, oldest first."""
    if not (time := context.source(source).time_column) or not context.source(source).loads_at(context):
        return {}
    rows = f"({catalog.known(context.source(source), context)})"
    if context.warehouse.types(rows)[time] == "TIMESTAMP WITH TIME ZONE":
        # Every zone's days start on a quarter-hour, and there are far fewer of those than rows to place in it.
        quarter = f"epoch_us({name(time)}) // 900000000"
        rows = f"(select to_timestamp({quarter} * 900) as day, count(*) as n from {rows} group by {quarter})"
    else:
        rows = f"(select {name(time)}::date as day, count(*) as n from {rows} group by 1)"
    return dict(context.warehouse.rows(f"select day::date, sum(n)::bigint from {rows} group by 1 order by 1"))
