"""Drawing the rows to train on, so that features are computed for a few users however large the log."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from scoring.base.calendar import DAY
from scoring.base.sqltext import Relation, is_in, literal, names, same_key, stable_share, with_inputs
from scoring.engine import features
from scoring.purchase import days
from scoring.purchase.days import PurchaseContext
from scoring.sources import later_dates
from scoring.workspace.bundled import bundled_sql
lazy from scoring.engine import remote_features

# On each training day, features are computed for about this many events of buyers, and as many of other users.
# With a long look-back each user has many more.
_EVENTS_PER_DAY, _LONG_FACTOR = 100_000, 3
# On each day, about this many rows with no buy are kept. Buyers have as many again, to learn what they buy.
_NEGATIVES_PER_DAY = 20_000
# The paper gives no number for 'too few' events.
_FEWEST_EVENTS = 5


@dataclass(frozen=True)
class Drawn:
    rows: Relation
    # The count of all buys in each day's window, whether or not they were of a scored row.
    all_buys: dict[date, int]
    # The ids that were left out.
    guests: list[str]


def draw_examples(context: PurchaseContext, cutoffs: Sequence[date], tested: Collection[date] = ()) -> Drawn:
    """The rows to train on. The `tested` days keep more of them, and all those of their buyers."""
    warehouse, settings, newest = context.warehouse, context.settings, cutoffs[-1]
    guests = days.guests(context)
    bought = (
        f'select *, {literal(day)} as " cutoff" from '
        f"({days.buys(context, day, settings.horizon_days, settings.row_key, guests)})"
        for day in cutoffs
    )
    buys = warehouse.temp_table("buys", " union all ".join(bought))
    span = days.seen_events(context.at(newest), cutoffs[0])
    seen_users = _seen_users(context, cutoffs, f"from ({span}) where not {is_in('user_id', guests)}")
    warehouse.set_variables({"events_per_day": _EVENTS_PER_DAY * (_LONG_FACTOR if settings.is_long else 1)})
    users = warehouse.temp_table(
        "drawn users", with_inputs(bundled_sql("purchase/drawn_users.sql"), seen_users=seen_users, buys=buys)
    )
    is_narrowed = warehouse.count(users) < warehouse.count(seen_users) and features.is_separable(context)
    people = {day: f"(select user_id from {users} where cutoff = {literal(day)})" for day in cutoffs}
    # A column that was filled in later is blank on some of the days, so those cannot be cut from one span.
    has_one_span = not later_dates.recorded(context.loads.active("events"))
    is_remote = has_one_span and warehouse.workspace.settings.dask_scheduler
    computed = _on_cluster(context, span, people) if is_remote else {}
    is_gathered = is_narrowed and has_one_span and not is_remote
    drawn_events = _drawn_events(context, cutoffs, span, users) if is_gathered else None
    for day in reversed(cutoffs):
        then, is_day = context.at(day), f'where " cutoff" = {literal(day)}'
        if drawn_events:
            some: str | None = f'select * exclude (" cutoff") from {drawn_events} {is_day}'
        else:
            some = f"from ({days.seen_events(then, day)}) where user_id in {people[day]}" if is_narrowed else None
        query = _drawn_rows(
            then,
            computed.get(day) or features.define(then, some),
            f"({some or days.seen_events(then, day)})",
            f"(from {buys} {is_day})",
            f"(from {users} where cutoff = {literal(day)})",
            is_tested=day in tested,
        )
        with features.explaining_errors(context), warehouse.unordered():
            if day == newest:
                examples = warehouse.temp_table("examples", query)
            else:
                warehouse.execute(f"insert into {examples} {query}")
    all_buys = {day: warehouse.count(f'{buys} where " cutoff" = {literal(day)}') for day in cutoffs}
    for table in filter(None, (buys, seen_users, drawn_events)):
        warehouse.execute(f"drop table {table}")
    return Drawn(examples, all_buys, guests)


def _on_cluster(context: PurchaseContext, span: str, people: Mapping[date, Relation]) -> dict[date, Relation]:

    # Its mistakes, such as a missing column, are found here first.
    features.define(context.at(max(people)), is_outline=True)
    seen = {day: days.seen_events(context.at(day), day, remote_features.HELD) for day in people}
    return remote_features.of_days(context, span, seen, people)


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
    context: PurchaseContext,
    feature_rows: Relation,
    events: Relation,
    buys: Relation,
    users: Relation,
    *,
    is_tested: bool,
) -> str:
    """A query for one day's sample.

    A row's `" weight"` is how many rows it stands for. One row of each user has a `" user weight"`, of as many users.
    """
    day, key = context.as_of, context.settings.row_key
    rows, rule = f"{feature_rows} as features left join {buys} as buys on {same_key(key, 'features', 'buys')}", "0"
    if context.settings.method == "paper":
        context.warehouse.set_variables({"fewest_events": _FEWEST_EVENTS, "has_clicks": days.has_clicks(context)})
        cleaning = with_inputs(bundled_sql("purchase/cleaning.sql"), events=events)
        rows += f" left join ({cleaning}) as dropped on {same_key(key, 'features', 'dropped')}"
        rule = "coalesce(dropped.rule, 0)"
    row_draw = stable_share(f"concat_ws('|', {names(key)})", f"row {day}")
    negatives, has_stages = _NEGATIVES_PER_DAY * (3 if is_tested else 1), context.settings.has_stages
    of_buyers = f'{2 * negatives} / " buyers rows"' if has_stages else "0"
    # Lists need all of a buyer's rows, and a user's likelihood needs all of anyone's unless a stage gives it.
    least = ('" buyer"::integer' if has_stages else "1") if is_tested else f'if(" buyer", {of_buyers}, 0)'
    is_first = (
        f"row_number() over (partition by features.user_id order by "
        f"{', '.join(f'features.{each}' for each in key)}) = 1"
    )
    return f"""
        with " drawn" as materialized (
            select features.*, buys." cutoff" is not null as " bought", {rule} as " rule", users.is_buyer as " buyer",
                users.weight as " weight", if({is_first if has_stages or is_tested else "false"}, users.weight, 0)
                    as " user weight"
            from {rows}
            join {users} as users on users.user_id = features.user_id
        ),
        " shared" as (
            select " drawn".*,
                if(" bought", 1, least(1, greatest({negatives} * " weight" / " total", {least}))) as " share"
            from " drawn", (
                select round(sum(" weight"), 3) as " total", count_if(" buyer") as " buyers rows" from " drawn"
                    where not " bought")
        )
        select * exclude (" share") replace (if({row_draw} < " share", " weight" / " share", 0) as " weight"),
            {day.toordinal()} as " day"
        from " shared" where " user weight" > 0 or {row_draw} < " share" """
