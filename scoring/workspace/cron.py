"""Cron expressions with cron's own meaning, as APScheduler triggers."""

import re
from typing import Any

from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.cron.expressions import MONTHS

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}


def cron_trigger(expression: str, zone: str) -> Any:
    """The APScheduler trigger for a five-field cron expression, or a shorthand such as `@daily`, in a time zone."""
    try:
        minute, hour, day, month, weekday = _SHORTHANDS.get(expression.strip().lower(), expression).lower().split()
        # After a range of names, APScheduler ignores a step.
        month = re.sub("|".join(MONTHS), lambda match: str(MONTHS.index(match[0]) + 1), month)
        shared = {"minute": minute, "hour": hour, "month": month, "timezone": zone}
        weekdays = _weekday_names(weekday)
        if day.startswith("*") or weekday.startswith("*"):
            return CronTrigger(day=day, day_of_week=weekdays, **shared)
        # Given both, cron fires on either; APScheduler would want both.
        return OrTrigger([CronTrigger(day=day, **shared), CronTrigger(day_of_week=weekdays, **shared)])
    except ValueError:
        raise ValueError(
            "should be five cron fields (minute hour day month weekday), such as '0 2 * * *', or @daily"
        ) from None


def _weekday_names(field: str) -> str:
    """Cron's weekday field as a list of names, such as 'mon,tue'.

    Numbers would be misread: cron counts weekdays from Sunday and APScheduler from Monday.
    """
    chosen = set()
    for part in field.split(","):
        numbered = re.sub("|".join(_WEEKDAYS), lambda match: str(_WEEKDAYS.index(match[0])), part.replace("*", "0-6"))
        match = re.fullmatch(r"([0-7])(?:-([0-7]))?(?:/([1-7]))?", numbered)
        if not match:
            raise ValueError(part)
        first, last = int(match[1]), int(match[2] or match[1])
        for number in range(first, last + (7 if last < first else 0) + 1, int(match[3] or 1)):
            chosen.add(_WEEKDAYS[number % 7])
    return ",".join(sorted(chosen))
