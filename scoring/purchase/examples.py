"""The rows that a purchase model learns from: features as of past days, and whether a buy followed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation, stable_hash
from scoring.engine import inputs
from scoring.engine.inputs import Input
from scoring.learning.arrays import Array
from scoring.learning.trees import Rows
from scoring.purchase.days import PurchaseContext
from scoring.purchase.fitting import Examples
from scoring.purchase.sampling import draw_examples

FEWEST_BUYS = 10
NOT_INPUTS = ("user_id", "item_id", "category_id", "furthest_behavior")
CLEANING_RULES = ("bought with no view", "few views in one category", "few views in several categories")
# On each training day, about this many rows with no buy are kept.
_NEGATIVES_PER_DAY = 20_000
ORDER = 'order by " day", user_id, item_id, category_id'


@dataclass(frozen=True)
class TrainingSet:
    examples: Examples
    # The same rows in SQL, when read in `ORDER`.
    rows: Relation
    inputs: list[Input]
    users: Array
    # The buys in each day's window, whether or not they were of a scored row.
    all_buys: dict[date, int]


def training_set(
    context: PurchaseContext, cutoffs: Sequence[date], negatives_per_day: int = _NEGATIVES_PER_DAY
) -> TrainingSet:
    """A sample of labelled rows for each cutoff, and the inputs chosen from their columns."""
    warehouse = context.warehouse
    rows, all_buys = draw_examples(context, cutoffs, negatives_per_day)
    bought, passed = warehouse.count(f'{rows} where " bought"'), warehouse.count(f'{rows} where not " bought"')
    if min(bought, passed) < FEWEST_BUYS:
        what = (
            f"{counted(bought, 'buy')} of" if bought < FEWEST_BUYS else f"{counted(passed, 'row')} without a buy, among"
        )
        raise ScoringError(
            f"There is too little to train on: {what} something seen in the {context.settings.window_days} days "
            f"before, from {cutoffs[0]} to {cutoffs[-1]}, and at least {FEWEST_BUYS} are needed. Load a longer log, "
            "raise training_days, or use a coarser grain."
        )
    chosen = inputs.discover(warehouse, rows, skip=NOT_INPUTS, ages_at=None, person="user_id")
    if not chosen:
        raise ScoringError(
            f"sql/{context.settings.features} returns no column that varies, so there is nothing to learn from."
        )
    facts = ", ".join(['" bought"', '" weight"', '" day"', '" rule"', stable_hash("user_id")])
    table = warehouse.arrow(f"select {inputs.select_list(chosen)}, {facts} from {rows} {ORDER}")
    y, weight, day, rule, users = (column.to_numpy() for column in table.columns[len(chosen) :])
    is_amount = [each.type != "item" and not each.size for each in chosen]
    examples = Examples(
        Rows(inputs.matrix(table, len(chosen)), y, weight), day, rule, is_amount, context.settings.horizon_days
    )
    return TrainingSet(examples, rows, chosen, users, all_buys)
