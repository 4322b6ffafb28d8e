"""Whether the event log is fresh and whole: no day missing or cut short, and no behaviour gone."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import cache, partial

from scoring.base.calendar import DAY, days, ranges
from scoring.base.errors import ScoringError, listed
from scoring.engine.findings import Check, Freshness
from scoring.purchase.days import Log, PurchaseContext, closures_of, events_between, plausible_floor
from scoring.store import runs
from scoring.store.runs import Metric
lazy from scoring.engine.closures import Closures

_LONGEST_SILENCE = 60 * DAY
# A behaviour has vanished when it has under a tenth of at least this many events, going by its lowest earlier share.
_FEWEST_EXPECTED = 15


def freshness(context: PurchaseContext) -> Freshness:
    """The newest day with events, and the checks that the log is recent and whole."""
    log = Log.read(context)
    if not _has_real_days(log):
        log = Log.read(context, date(1800, 1, 1))
    if not log.full_days:
        raise ScoringError(
            f"There are no events before {context.as_of}. Load some with `scoring load events` or `load orders`, or "
            f"run for a later day."
        )
    # A healthy night never needs the year of visitors, nor the calendars.
    closures = cache(partial(closures_of, context, log.full_days[-1]))
    recent = check_recent(log, context.as_of, context.settings.max_age_days, closures)
    faults = find_faults(log, context.as_of - context.settings.recent_days * DAY, closures)
    # A fault stays in the window for some nights, and is accepted once.
    accepted = runs.previous_metrics(context.warehouse, context.job.name, context.as_of, "log_fault")
    new = {check: [text for key, text in own.items() if key not in accepted] for check, own in faults.items()}
    days_seen = f"There are {listed(new['days_whole'])}, which neither a holiday nor chance explains."
    checks = [
        Check(
            "days_whole", not new["days_whole"], days_seen if new["days_whole"] else "No day is missing.", "Load them."
        ),
        Check(
            "behaviors_present",
            not new["behaviors_present"],
            " ".join(new["behaviors_present"]) or "No behaviour has vanished.",
            "If it was renamed, unload those files and load them with --behavior NAME=pv|fav|cart|buy.",
        ),
    ]
    checks.append(_buys_match(context, log))
    metrics = [Metric("log_fault", 1, key) for own in faults.values() for key in own]
    return Freshness(log.full_days[-1], [*recent, *checks], metrics)


def _buys_match(context: PurchaseContext, log: Log) -> Check:
    """The check `buys_match`: the newest day's buys are of items and users that its other events have too."""
    day, strange = log.full_days[-1], list[str]()
    if 2 * _FEWEST_EXPECTED <= log.behaviors[day]["buy"] <= log.count(day) / 3:
        events = events_between(context, day, day + DAY)
        for column in ("item_id", "user_id"):
            bought = f"(select distinct {column} from (from {events} where behavior = 'buy' limit 2000))"
            seen = (
                f"(select distinct {column} from {events} semi join {bought} using ({column}) where behavior <> 'buy')"
            )
            strange += [] if context.warehouse.count(f"(from {seen} limit 1)") else [column]
    seen = (
        f"No buy on {day} shares its {listed(strange, 'or')} with another event."
        if strange
        else "Buys match other events."
    )
    return Check("buys_match", not strange, seen, "Export them all with the same ids, then unload and load again.")


def _has_real_days(log: Log) -> bool:
    """Whether the log has real traffic. Long after a log's end, the recent weeks may hold only strays."""
    return sum(map(log.count, log.full_days)) >= 100 and len(log.full_days) > 1


def check_recent(log: Log, as_of: date, max_age_days: int, closures: Callable[[], Closures]) -> list[Check]:
    """The checks `freshness` and `last_day_whole`."""
    newest = log.full_days[-1]
    missing = [
        day for day in days(newest + DAY, min(as_of - DAY, newest + _LONGEST_SILENCE)) if not log.is_usually_empty(day)
    ]
    is_fresh = len(missing) < max_age_days or closures().explain(missing)
    seen = f"The newest day with events is {newest}" + ("." if is_fresh else f", and {as_of - DAY} is needed.")
    if not is_fresh and log.count(missing[-1]):
        seen += f" {missing[-1]} has only {log.count(missing[-1]):,}: strays, or a day cut short."
    why = log.why_cut_short(newest) if is_fresh else None
    if why and closures().may_close_early(newest):
        why = None
    whole = f"{newest} looks cut short. {why}" if why else f"{newest} looks whole."
    return [
        Check("freshness", is_fresh, seen, "Load the missing days."),
        Check("last_day_whole", not why, whole, "Load the rest of it."),
    ]


def find_faults(log: Log, window_start: date, closures: Callable[[], Closures]) -> dict[str, dict[str, str]]:
    """For the checks `days_whole` and `behaviors_present`, each fault in the window in words, by a lasting key."""
    holes = [
        empty
        for empty in log.empty_runs(log.full_days[0], log.full_days[-1])
        if empty[-1] >= window_start and not closures().explain(empty)
    ]
    vanished = {
        f"{behavior} {gone[0]}": (
            f"The behaviour {behavior} has vanished, or fallen far too low, on {listed(ranges(gone))}."
        )
        for behavior, gone in _vanished_behaviors(log)
        if gone[-1] >= window_start and not all(map(closures().is_holiday, gone))
    }
    thin = [day for day in log.full_days if day >= window_start and log.is_thin(day)]
    days_lost = {str(empty[-1]): f"no events on {listed(ranges(empty))}" for empty in holes} | {
        str(day): f"only {log.count(day):,} events on {day}" for day in thin if not closures().may_close_early(day)
    }
    return {"days_whole": days_lost, "behaviors_present": vanished}


def _vanished_behaviors(log: Log) -> Iterator[tuple[str, Sequence[date]]]:
    """Each behaviour with the days on which it is all but gone, after being there on every day before."""
    for behavior in ("pv", "fav", "cart", "buy"):
        shares: list[float] = []
        gone = []
        for day in log.full_days:
            count = log.behaviors[day][behavior]
            others = log.count(day) - count
            recent = shares[-14:]
            expected = min(recent) * others if len(recent) >= 2 else 0
            # With a week to go by and many events, less than a vanishing is told from chance too.
            is_steady = len(recent) >= 7 and expected >= 4 * _FEWEST_EXPECTED
            if expected >= _FEWEST_EXPECTED and count < max(
                0.1 * expected, is_steady and plausible_floor(recent) * others
            ):
                gone.append(day)
            elif others:
                shares.append(count / others)
        if gone:
            yield behavior, gone
