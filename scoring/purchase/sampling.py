"""Drawing the rows to train on, so that features are computed for a few users however large the log."""

from collections.abc import Sequence
from datetime import date

from scoring.bundled_files import bundled_sql
from scoring.calendar import DAY
from scoring.engine import features
from scoring.purchase.days import PurchaseCut, buys, is_between, seen_events
from scoring.sqltext import literal, names, same_key, stable_share

# On each training day, features are computed for about this many events of buyers, and as many of all users.
_EVENTS_PER_DAY = 100_000
# The paper gives no number for 'too few' events.
_FEWEST_EVENTS = 5


def draw_examples(cut: PurchaseCut, cutoffs: Sequence[date], negatives_per_day: int) -> dict[date, int]:
    """Fill the table `examples`, and return the count of all buys in each day's window."""
    warehouse, settings, newest = cut.warehouse, cut.settings, cutoffs[-1]
    bought = (
        f'select *, {literal(day)} as " cutoff" from ({buys(cut, day, settings.horizon_days, settings.row_key)})'
        for day in cutoffs
    )
    warehouse.execute(f"create or replace temp table buys as {' union all '.join(bought)}")
    span = seen_events(cut.at(newest), cutoffs[0])
    leaves_users_out, is_narrowed = _draw_users(cut, cutoffs, span), False
    for day in reversed(cutoffs):
        then = cut.at(day)
        features.define(then)
        if day == newest and leaves_users_out and features.is_separable(then):
            is_narrowed = True
            _draw_events(cut, cutoffs, span)
        if is_narrowed:
            warehouse.execute(f"""
                create or replace view known.events as
                select * exclude (" cutoff") from temp.drawn_events where " cutoff" = {literal(day)}""")
        action = "create or replace temp table examples as" if day == newest else "insert into examples"
        with features.explaining_errors(cut), warehouse.unordered():
            warehouse.execute(f"{action} {_drawn_rows(then, negatives_per_day)}")
    all_buys = {day: warehouse.count(f'buys where " cutoff" = {literal(day)}') for day in cutoffs}
    for table in ("buys", "seen_users", "drawn_events"):
        warehouse.execute(f"drop table if exists temp.{table}")
    return all_buys


def _is_seen(cut: PurchaseCut, day: date) -> str:
    return is_between(cut, day - cut.settings.seen_days * DAY, day)


def _draw_users(cut: PurchaseCut, cutoffs: Sequence[date], events: str) -> bool:
    """Fill the table `drawn_users` for all days in one pass, and say whether it leaves anyone out."""
    warehouse = cut.warehouse
    counts = ", ".join(f"count(case when {_is_seen(cut, day)} then 1 end)" for day in cutoffs)
    warehouse.set_variables({"events_per_day": _EVENTS_PER_DAY})
    warehouse.execute(f"""
        create or replace temp table seen_users as
        select *, {stable_share("cutoff || user_id", "")} as draw from (
            select user_id, unnest({literal(list(cutoffs))}) as cutoff, unnest([{counts}]) as event_count
            from ({events}) group by user_id
        ) where event_count > 0""")
    warehouse.execute(f"create or replace temp table drawn_users as {bundled_sql('purchase/drawn_users.sql')}")
    return warehouse.count("drawn_users") < warehouse.count("seen_users")


def _draw_events(cut: PurchaseCut, cutoffs: Sequence[date], events: str) -> None:
    """Fill the table `drawn_events` with what each day sees of its users."""
    is_seen = " ".join(f"when {literal(day)} then {_is_seen(cut, day)}" for day in cutoffs)
    cut.warehouse.execute(f"""
        create or replace temp table drawn_events as
        from ({events}) join (select user_id, cutoff as " cutoff" from drawn_users) using (user_id)
        where case " cutoff" {is_seen} end""")


def _drawn_rows(cut: PurchaseCut, negatives: int) -> str:
    """A query for the day's sample. Each row's weight is how many rows it stands for."""
    warehouse, day, key = cut.warehouse, cut.as_of, cut.settings.row_key
    rows = f"""features left join (from buys where " cutoff" = {literal(day)}) as buys
        on {same_key(key, "features", "buys")}"""
    rule = "0"
    if cut.settings.method == "paper":
        warehouse.set_variables({"fewest_events": _FEWEST_EVENTS})
        cleaning = bundled_sql("purchase/cleaning.sql")
        rows += f" left join ({cleaning}) as dropped on {same_key(key, 'features', 'dropped')}"
        rule = "coalesce(dropped.rule, 0)"
    row_draw = stable_share(f"concat_ws('|', {names(key)})", f"row {day}")
    return f"""
        with " drawn" as materialized (
            select features.*, buys." cutoff" is not null as " bought", {rule} as " rule",
                case when " bought" then users.buyer_weight else users.user_weight end as " weight"
            from {rows}
            join (from temp.drawn_users where cutoff = {literal(day)}) as users on users.user_id = features.user_id
            where " weight" is not null
        )
        select " drawn".* replace (" weight" / case when " bought" then 1 else " share" end as " weight"),
            {day.toordinal()} as " day"
        from " drawn", (select least(1, {negatives} / count(*)) as " share" from " drawn" where not " bought")
        where {row_draw} < " share" or " bought" """
