"""How earlier purchase scores and lists did, over every buy."""

from collections.abc import Sequence
from functools import cache

from scoring.base.calendar import DAY
from scoring.base.sqltext import Relation, is_in, same_key
from scoring.engine import classifiers
from scoring.purchase import days, lists
from scoring.purchase.days import PurchaseContext
from scoring.store.runs import Run


def measure(context: PurchaseContext, runs: Sequence[Run]) -> dict[int, dict[str, float]]:
    """Figures by run id, for the runs whose windows have ended."""
    ended = [run for run in runs if run.as_of + run.settings["horizon_days"] * DAY <= context.as_of]
    if not ended:
        return {}
    log = days.Log.read(context, min(run.as_of for run in ended) - 4 * days.WEEK)
    closures, guests = cache(lambda: days.closures_of(context, log.full_days[-1])), days.guests(context)
    measured: dict[int, dict[str, float]] = {}
    for run in ended:
        then = context.of(context.job.with_settings(**run.settings))
        if log.is_whole(run.as_of, then.settings.horizon_days, closures):
            measured[run.run_id] = _figures(then, run, guests)
        # Its days may still be loaded; in the end it is closed with no figures.
        elif (context.as_of - run.as_of).days > context.settings.reach_days:
            measured[run.run_id] = {}
    return measured


def _figures(context: PurchaseContext, run: Run, guests: Sequence[str]) -> dict[str, float]:
    warehouse, key, of_run = context.warehouse, context.settings.row_key, f"where run_id = {run.run_id}"
    buys = warehouse.temp_table(
        "buys",
        f"select *, true as y from ({days.buys(context, run.as_of, context.settings.horizon_days, key, guests)})",
    )
    rows = f"""select probability, label, coalesce(y, false) as y
        from (from results.purchase_scores {of_run} and not {is_in("user_id", guests)}) as old
        left join {buys} as buys on {same_key(key, "old", "buys")}"""
    all_buys = warehouse.count(buys)
    figures = classifiers.realised(warehouse, rows, all_buys)
    if figures and all_buys:
        figures["realised_share_of_buys_covered"] = figures["realised_positive_count"] / all_buys
    if context.settings.grain != "user":
        known = f"(select user_id, 1 as weight from results.user_segments {of_run})"
        found = lists.measured(context, f"(from results.purchase_recommendations {of_run})", buys, known)
        figures |= {f"realised_{name}": value for name, value in found.items()}
    return figures


def recall_beside_rules(context: PurchaseContext, run: Run) -> dict[str, float]:
    """Recall at ten of an earlier run's lists, and of two rules as of its day. Empty if no known user bought."""
    warehouse, of_run = context.warehouse, f"where run_id = {run.run_id}"
    then = context.of(context.job.with_settings(**run.settings)).at(run.as_of)
    settings, thing = then.settings, then.settings.row_key[-1]
    buys = warehouse.temp_table(
        "buys", days.buys(context, run.as_of, settings.horizon_days, settings.row_key, days.guests(context))
    )
    users = warehouse.temp_table(
        "known buyers",
        f"select user_id, 1 as weight from results.user_segments {of_run} and user_id in (select user_id from {buys})",
    )
    if not warehouse.count(users):
        return {}
    other = "category_id" if thing == "item_id" else "item_id"
    # Most often bought first, and of those the latest.
    again = f"""(
        select user_id, {thing}, null::varchar as {other}, false as label, 'buy' as furthest_behavior,
            count(distinct event_at) + epoch(max(event_at)) / 1e10 as probability
        from ({then.known("events")}) semi join {users} using (user_id) where behavior = 'buy' group by all)"""

    def recall(listed: Relation) -> float:
        return lists.measured(then, listed, buys, users)["recall_at_10"]

    # Each is measured before the next is made, since they share a temporary table.
    return {
        "ours": recall(f"(from results.purchase_recommendations {of_run})"),
        "buy again": recall(lists.recommendations(then, again, users)),
        "popularity": recall(lists.recommendations(then, f"(from {again} limit 0)", users)),
    }
