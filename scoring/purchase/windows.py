"""The windows of a purchase job, chosen from how soon people come back to an item and to the shop."""

import math
from typing import Any

from scoring.base.calendar import DAY
from scoring.base.sqltext import stable_share, with_inputs
from scoring.engine import feeds
from scoring.purchase import days
from scoring.purchase.days import PurchaseContext
from scoring.purchase.settings import WEEK_DAYS
from scoring.workspace.bundled import bundled_sql

# Few and far apart, so that the choice seldom changes from one night to the next.
_LENGTHS = (7, 28, 91, 182, 365, 730)
# A log is short until it has this many days. Until then it cannot show that anyone waits for longer than a week.
_SHORT_LOG_DAYS = 21
_SAMPLE_EVENTS = 500_000
_MOST_CANDIDATES = 500
_LONG_TRAINING_DAYS = 12
_ENOUGH_BUYS = 500


def choose(context: PurchaseContext) -> dict[str, Any]:
    """A value for each setting that is "auto", and the user grain if the log has no items."""
    settings, horizon = context.settings, context.settings.horizon_days
    loads = context.source("events").loads_at(context)
    chosen: dict[str, Any] = {}
    if settings.grain == "item" and loads and not any(load.mapping["roles"].get("item") for load in loads):
        chosen["grain"] = "user"
    if "auto" not in (settings.window_days, settings.lookback_days, settings.training_days):
        return chosen
    counts = feeds.rows_by_day(context, "events")
    history = (context.as_of - feeds.first_real_day(counts)).days if counts else 0
    window = lookback = WEEK_DAYS
    if history >= _SHORT_LOG_DAYS:
        window, lookback = _from_returns(context, sum(counts.values()), history)
    if isinstance(settings.lookback_days, int):
        window, lookback = max(WEEK_DAYS, min(window, settings.lookback_days)), settings.lookback_days
    is_long = lookback > 2 * WEEK_DAYS and settings.training_days == "auto"
    # Steps of three days meet every weekday. Longer ones keep the windows from overlapping, where history allows.
    step = (
        3
        if horizon < WEEK_DAYS
        else min(horizon, WEEK_DAYS * math.ceil((history - horizon) / 2 / WEEK_DAYS / _LONG_TRAINING_DAYS))
    )
    values = {
        "window_days": window,
        "lookback_days": lookback,
        "training_days": _training_days(context) if is_long else WEEK_DAYS,
    }
    values |= {"training_step_days": max(1, step)} if is_long else {}
    values |= {"max_candidates": _MOST_CANDIDATES} if settings.window_days == "auto" and window > WEEK_DAYS else {}
    return chosen | {key: value for key, value in values.items() if getattr(settings, key) == "auto"}


def _training_days(context: PurchaseContext) -> int:
    """How many days of a long log to train at. A quiet shop needs more of them, to have enough buys."""
    horizon = context.settings.horizon_days
    events = days.events_between(context, context.as_of - 91 * DAY, context.as_of)
    in_window = context.warehouse.count(f"(from {events} where behavior = 'buy')") * horizon / 91
    usual = 14 if horizon < WEEK_DAYS else _LONG_TRAINING_DAYS
    return next((count for count in (usual, 2 * usual) if count * in_window >= _ENOUGH_BUYS), 4 * usual)


def _from_returns(context: PurchaseContext, event_count: int, history: int) -> tuple[int, int]:
    """A window that holds the last event before nearly every repeat buy, and a look-back of several visits."""
    events = days.events_between(context, context.as_of - _LENGTHS[-1] * DAY, context.as_of)
    users = context.warehouse.temp_table(
        "sampled users",
        f"with users as materialized (select distinct user_id from {events}) from users where "
        f"{stable_share('user_id', 'windows')} < "
        f"{_SAMPLE_EVENTS / event_count}",
    )
    sample = f"(from {events} where user_id in (from {users}))"
    ((to_item, to_shop),) = context.warehouse.rows(with_inputs(bundled_sql("purchase/returns.sql"), events=sample))

    def length(at_least: float) -> int:
        return next((each for each in _LENGTHS if each >= min(at_least, history)), _LENGTHS[-1])

    # Waits that are longer than the log so far cannot show, so there is room to spare.
    window = length(1.5 * (to_item or 0))
    return window, max(window, length(8 * (to_shop or history)))
