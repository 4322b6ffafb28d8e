"""Drawing the rows to train on, so that features are computed for a few users however large the log."""

from collections.abc import Sequence
from datetime import date

from scoring.base.calendar import DAY
from scoring.base.sqltext import Relation, literal, names, same_key, stable_share, with_inputs
from scoring.engine import features
from scoring.purchase import days
from scoring.purchase.days import PurchaseContext
from scoring.workspace.bundled import bundled_sql

# On each training day, features are computed for about this many events of buyers, and as many of all users.
_EVENTS_PER_DAY = 100_000
# The paper gives no number for 'too few' events.
_FEWEST_EVENTS = 5


def draw_examples(
    context: PurchaseContext, cutoffs: Sequence[date], negatives_per_day: int
) -> tuple[Relation, dict[date, int]]:
    """A table of the rows to train on, and the count of all buys in each day's window."""
    warehouse, settings, newest = context.warehouse, context.settings, cutoffs[-1]
    bought = (
        f'select *, {literal(day)} as " cutoff" from '
        f"({days.buys(context, day, settings.horizon_days, settings.row_key)})"
        for day in cutoffs
    )
    buys = warehouse.temp_table("buys", " union all ".join(bought))
    span = days.seen_events(context.at(newest), cutoffs[0])
    seen_users = _seen_users(context, cutoffs, span)
    warehouse.set_variables({"events_per_day": _EVENTS_PER_DAY})
    users = warehouse.temp_table(
        "drawn users", with_inputs(bundled_sql("purchase/drawn_users.sql"), seen_users=seen_users, buys=buys)
    )
    is_narrowed = warehouse.count(users) < warehouse.count(seen_users) and features.is_separable(context)
    drawn_events = _drawn_events(context, cutoffs, span, users) if is_narrowed else None
    for day in reversed(cutoffs):
        then, is_day = context.at(day), f'where " cutoff" = {literal(day)}'
        some = drawn_events and f'select * exclude (" cutoff") from {drawn_events} {is_day}'
        query = _drawn_rows(
            then,
            features.define(then, some),
            f"({some or days.seen_events(then, day)})",
            f"(from {buys} {is_day})",
            f"(from {users} where cutoff = {literal(day)})",
            negatives_per_day,
        )
        with features.explaining_errors(context), warehouse.unordered():
            if day == newest:
                examples = warehouse.temp_table("examples", query)
            else:
                warehouse.execute(f"insert into {examples} {query}")
    all_buys = {day: warehouse.count(f'{buys} where " cutoff" = {literal(day)}') for day in cutoffs}
    for table in filter(None, (buys, seen_users, drawn_events)):
        warehouse.execute(f"drop table {table}")
    return examples, all_buys


def _is_seen(context: PurchaseContext, day: date) -> str:
    return days.is_between(context, day - context.settings.seen_days * DAY, day)


def _seen_users(context: PurchaseContext, cutoffs: Sequence[date], events: str) -> Relation:
    """A table of each cutoff's users, with their `event_count` and a repeatable `draw`, made in one pass."""
    counts = ", ".join(f"count(case when {_is_seen(context, day)} then 1 end)" for day in cutoffs)
    return context.warehouse.temp_table(
        "seen users",
        f"""select *, {stable_share("cutoff || user_id", "")} as draw from (
            select user_id, unnest({literal(list(cutoffs))}) as cutoff, unnest([{counts}]) as event_count
            from ({events}) group by user_id
        ) where event_count > 0""",
    )


def _drawn_events(context: PurchaseContext, cutoffs: Sequence[date], events: str, users: Relation) -> Relation:
    """A table of the events that each cutoff sees of its drawn users."""
    is_seen = " ".join(f"when {literal(day)} then {_is_seen(context, day)}" for day in cutoffs)
    return context.warehouse.temp_table(
        "drawn events",
        f"""from ({events}) join (select user_id, cutoff as " cutoff" from {users}) using (user_id)
        where case " cutoff" {is_seen} end""",
    )


def _drawn_rows(
    context: PurchaseContext, feature_rows: Relation, events: Relation, buys: Relation, users: Relation, negatives: int
) -> str:
    """A query for one day's sample. Each row's weight is how many rows it stands for."""
    day, key = context.as_of, context.settings.row_key
    rows, rule = f"{feature_rows} as features left join {buys} as buys on {same_key(key, 'features', 'buys')}", "0"
    if context.settings.method == "paper":
        context.warehouse.set_variables({"fewest_events": _FEWEST_EVENTS})
        cleaning = with_inputs(bundled_sql("purchase/cleaning.sql"), events=events)
        rows += f" left join ({cleaning}) as dropped on {same_key(key, 'features', 'dropped')}"
        rule = "coalesce(dropped.rule, 0)"
    row_draw = stable_share(f"concat_ws('|', {names(key)})", f"row {day}")
    return f"""
        with " drawn" as materialized (
            select features.*, buys." cutoff" is not null as " bought", {rule} as " rule",
                case when " bought" then users.buyer_weight else users.user_weight end as " weight"
            from {rows}
            join {users} as users on users.user_id = features.user_id
            where " weight" is not null
        )
        select " drawn".* replace (" weight" / case when " bought" then 1 else " share" end as " weight"),
            {day.toordinal()} as " day"
        from " drawn", (select least(1, {negatives} / count(*)) as " share" from " drawn" where not " bought")
        where {row_draw} < " share" or " bought" """
