"""The rows that a purchase model learns from: features as of past days, and whether a buy followed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from scoring.bundled_files import bundled_sql
from scoring.calendar import DAY
from scoring.engine import features, inputs
from scoring.engine.inputs import Input
from scoring.errors import ScoringError, counted
from scoring.learning.arrays import Array
from scoring.learning.trees import Rows
from scoring.purchase.days import PurchaseCut, events_between, is_between, seen_events
from scoring.purchase.fitting import Examples
from scoring.sqltext import literal, names, same_key, stable_hash, stable_share
from scoring.store.database import Database

FEWEST_BUYS = 10
NOT_INPUTS = ("user_id", "item_id", "category_id", "furthest_behavior")
CLEANING_RULES = ("bought with no view", "few views in one category", "few views in several categories")
# On each training day, features are computed for about this many events of buyers, and as many of all users,
_EVENTS_PER_DAY = 100_000
# and about this many rows with no buy are kept.
_NEGATIVES_PER_DAY = 20_000
# The paper gives no number for 'too few' events.
_FEWEST_EVENTS = 5
ORDER = 'order by " day", user_id, item_id, category_id'


@dataclass(frozen=True)
class TrainingSet:
    """Its rows are also the table `examples`, read in `ORDER`."""

    examples: Examples
    inputs: list[Input]
    users: Array
    # The buys in each day's window, whether or not they were of a scored row.
    all_buys: dict[date, int]


def buys(cut: PurchaseCut, day: date, horizon_days: int, key: Sequence[str]) -> str:
    """A query for the keys bought in the window that starts on a day."""
    return (
        f"select distinct {names(key)} from {events_between(cut, day, day + horizon_days * DAY)} where behavior = 'buy'"
    )


def training_set(cut: PurchaseCut, cutoffs: Sequence[date], negatives_per_day: int = _NEGATIVES_PER_DAY) -> TrainingSet:
    warehouse = cut.warehouse
    all_buys = _sample_days(cut, cutoffs, negatives_per_day)
    bought, passed = warehouse.count('examples where " bought"'), warehouse.count('examples where not " bought"')
    if min(bought, passed) < FEWEST_BUYS:
        what = (
            f"{counted(bought, 'buy')} of" if bought < FEWEST_BUYS else f"{counted(passed, 'row')} without a buy, among"
        )
        raise ScoringError(
            f"There is too little to train on: {what} something seen in the {cut.settings.window_days} days before, "
            "from "
            f"{cutoffs[0]} to {cutoffs[-1]}, and at least {FEWEST_BUYS} are needed. "
            "Load a longer log, raise training_days, "
            "or use a coarser grain."
        )
    chosen = inputs.discover(warehouse, "examples", skip=NOT_INPUTS, ages_at=None)
    if not chosen:
        raise ScoringError(
            f"sql/{cut.settings.features} returns no column that varies, so there is nothing to learn from."
        )
    facts = ", ".join(['" bought"', '" weight"', '" day"', '" rule"', stable_hash("user_id")])
    table = warehouse.arrow(f"select {inputs.select_list(chosen)}, {facts} from examples {ORDER}")
    y, weight, day, rule, users = (column.to_numpy() for column in table.columns[len(chosen) :])
    is_amount = [each.type != "item" and not each.size for each in chosen]
    examples = Examples(
        Rows(inputs.matrix(table, len(chosen)), y, weight), day, rule, is_amount, cut.settings.horizon_days
    )
    return TrainingSet(examples, chosen, users, all_buys)


def _sample_days(cut: PurchaseCut, cutoffs: Sequence[date], negatives_per_day: int) -> dict[date, int]:
    """Fill the table `examples`, and return the count of all buys for each day."""
    warehouse, settings, all_buys = cut.warehouse, cut.settings, {}
    _count_users_events(cut, cutoffs)
    is_separable = None
    for day in cutoffs:
        then, bought = cut.at(day), buys(cut, day, settings.horizon_days, settings.row_key)
        warehouse.execute(f'create or replace temp table buys as select *, true as " bought" from ({bought})')
        all_buys[day] = warehouse.count("buys")
        features.define(then)
        if _draw_users(warehouse, day):
            is_separable = features.is_separable(then) if is_separable is None else is_separable
            if is_separable:
                features.narrow(then, "user_id in (select user_id from temp.drawn_users)")
        action = "create or replace temp table examples as" if day == cutoffs[0] else "insert into examples"
        warehouse.execute(f"{action} {_drawn_rows(then, negatives_per_day)}")
    return all_buys


def _count_users_events(cut: PurchaseCut, cutoffs: Sequence[date]) -> None:
    """The table `event_counts` has, in a column for each cutoff, how many of a user's events that day sees."""
    counts = (
        f'count(case when {is_between(cut, day - cut.settings.seen_days * DAY, day)} then 1 end) as "{day}"'
        for day in cutoffs
    )
    cut.warehouse.execute(f"""
        create or replace temp table event_counts as
        select user_id, {", ".join(counts)} from ({seen_events(cut.at(cutoffs[-1]), cutoffs[0])}) group by user_id""")


def _drawn_rows(cut: PurchaseCut, negatives: int) -> str:
    """A query for the day's sample. Each row's weight is how many rows it stands for."""
    warehouse, settings, day, key = cut.warehouse, cut.settings, cut.as_of, cut.settings.row_key
    rows, rule = f"features left join buys on {same_key(key, 'features', 'buys')}", "0"
    if settings.method == "paper":
        warehouse.set_variables({"fewest_events": _FEWEST_EVENTS})
        cleaning = bundled_sql("purchase/cleaning.sql")
        rows += f" left join ({cleaning}) as dropped on {same_key(key, 'features', 'dropped')}"
        rule = "coalesce(dropped.rule, 0)"
    with features.explaining_errors(cut):
        warehouse.execute(f"""
            create or replace temp table drawn as
            select features.*, coalesce(buys." bought", false) as " bought", {rule} as " rule",
                case when buys." bought" then buyer_weight else user_weight end as " weight"
            from {rows} join drawn_users on drawn_users.user_id = features.user_id
            where " weight" is not null""")
    share = min(1.0, negatives / max(warehouse.count('drawn where not " bought"'), 1))
    row_draw = stable_share(f"concat_ws('|', {names(key)})", f"row {day}")
    return f"""
        select * replace (" weight" / case when " bought" then 1 else {literal(share)} end as " weight"),
            {day.toordinal()} as " day"
        from drawn where " bought" or {row_draw} < {literal(share)}"""


def _draw_users(warehouse: Database, day: date) -> bool:
    """Fill the table `drawn_users`, and say whether it leaves anyone out."""
    warehouse.set_variables({"events_per_day": _EVENTS_PER_DAY})
    warehouse.execute(f"""
        create or replace temp table seen_users as
        select *, user_id in (select user_id from buys) as is_buyer, {stable_share("user_id", str(day))} as draw
        from (select user_id, "{day}" as event_count from event_counts where event_count > 0)""")
    warehouse.execute(f"create or replace temp table drawn_users as {bundled_sql('purchase/drawn_users.sql')}")
    return warehouse.count("drawn_users") < warehouse.count("seen_users")
