"""Whether the further tables that a job's SQL reads are still arriving."""

from datetime import date
from itertools import pairwise
from typing import Any

from scoring.base.calendar import DAY
from scoring.base.errors import counted
from scoring.base.sqltext import name
from scoring.engine import lineage
from scoring.engine.findings import Check
from scoring.engine.kind import JobContext
from scoring.store import runs
from scoring.store.runs import Metric

# Fewer days than this say too little about how long a silence can be.
_FEWEST_DAYS = 10
_RECENT_DAYS = 366
_EPOCH = date(1970, 1, 1)


def check_feeds(context: JobContext[Any]) -> tuple[list[Check], list[Metric]]:
    """The check `feeds`, if the job has any, and metrics by which a silence accepted once stays accepted."""
    if not (sources := lineage.other_sources(context)):
        return [], []
    accepted = runs.previous_metrics(context.warehouse, context.job.name, context.as_of, "silent_since")
    problems, metrics = [], []
    for source in sources:
        if context.loads.of(source) and not context.loads.active(source):
            problems.append(f"Every load of {source} is withdrawn.")
            continue
        days = _days_with_rows(context, source)
        if len(days) < _FEWEST_DAYS:
            continue
        longest, silence = max((later - day).days for day, later in pairwise(days)), (context.as_of - days[-1]).days
        if silence > 3 * longest + 1:
            metrics.append(Metric("silent_since", days[-1].toordinal(), source))
            if accepted.get(source) != days[-1].toordinal():
                problems.append(
                    f"{source} has no rows after {days[-1]}, {counted(silence, 'day')} ago, and its rows were never "
                    f"more than {counted(longest, 'day')} apart."
                )
    seen = " ".join(problems) or "No further table has gone silent."
    return [Check("feeds", not problems, seen, "Load its newer rows.")], metrics


def _days_with_rows(context: JobContext[Any], source: str) -> list[date]:
    """The days with any row, in the last year that has some. They are days in UTC, which are quick to find."""
    if not (time := context.source(source).time_column) or not context.source(source).loads_at(context):
        return []
    numbers = context.warehouse.column(
        f"select distinct floor(epoch({name(time)}) / 86400)::integer from ({context.known(source)}) order by 1"
    )
    return [_EPOCH + number * DAY for number in numbers if number > numbers[-1] - _RECENT_DAYS]
