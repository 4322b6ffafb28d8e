"""The rows that a purchase model learns from: features as of past days, and whether a buy followed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation, names, stable_hash
from scoring.engine import inputs
from scoring.engine.inputs import Input
from scoring.learning.arrays import Array
from scoring.learning.trees import Rows
from scoring.purchase.days import PurchaseContext
from scoring.purchase.fitting import Examples, Stages
from scoring.purchase.sampling import draw_examples

FEWEST_BUYS = 10
NOT_INPUTS = ("user_id", "item_id", "category_id", "furthest_behavior")
CLEANING_RULES = ("bought with no view", "few views in one category", "few views in several categories")
ORDER = 'order by " day", user_id, item_id, category_id'


@dataclass(frozen=True)
class TrainingSet:
    examples: Examples
    # The same rows in SQL, when read in `ORDER`.
    rows: Relation
    inputs: list[Input]
    users: Array
    guests: list[str]


def training_set(context: PurchaseContext, cutoffs: Sequence[date], tested: Collection[date] = ()) -> TrainingSet:
    """A sample of labelled rows for each cutoff, and the inputs chosen from their columns."""
    warehouse = context.warehouse
    drawn = draw_examples(context, cutoffs, tested)
    rows = drawn.rows
    bought, passed = warehouse.count(f'{rows} where " bought"'), warehouse.count(f'{rows} where not " bought"')
    if min(bought, passed) < FEWEST_BUYS:
        what = (
            f"{counted(bought, 'buy')} of" if bought < FEWEST_BUYS else f"{counted(passed, 'row')} without a buy, among"
        )
        advice = "Load a longer log, or raise training_days."
        if context.settings.grain != "user":
            advice += ' If people seldom come back to the same item, set grain = "category" or "user".'
        elif bought < FEWEST_BUYS:
            advice += " If hardly anyone comes back to the shop, there is nothing to predict."
        raise ScoringError(
            f"There is too little to train on: {what} something seen in the {context.settings.candidate_days} days "
            f"before, from {cutoffs[0]} to {cutoffs[-1]}, and at least {FEWEST_BUYS} are needed. {advice}"
        )
    chosen = inputs.discover(warehouse, rows, skip=NOT_INPUTS, ages_at=None, person="user_id")
    if not chosen:
        raise ScoringError(
            f"sql/{context.settings.features} returns no column that varies, so there is nothing to learn from."
        )
    facts = names([" bought", " weight", " day", " rule", " buyer", " user weight"])
    table = warehouse.arrow(
        f"select {inputs.select_list(chosen)}, {facts}, {stable_hash('user_id')} from {rows} {ORDER}"
    )
    y, weight, day, rule, is_buyer, user_weight, users = (column.to_numpy() for column in table.columns[len(chosen) :])
    x, all_buys = inputs.matrix(table, len(chosen)), {day.toordinal(): count for day, count in drawn.all_buys.items()}
    del table
    is_amount = [each.type != "item" and not each.size for each in chosen]
    stages = Stages(is_buyer, user_weight, _about_users(x, day, users)) if context.settings.has_stages else None
    examples = Examples(
        Rows(x, y, weight),
        day,
        rule,
        is_amount,
        context.settings.horizon_days,
        all_buys,
        stages if stages and stages.user_inputs else None,
    )
    return TrainingSet(examples, rows, chosen, users, drawn.guests)


def _about_users(x: Array, day: Array, users: Array) -> list[int]:
    """The positions of the inputs that are the same on all of a user's rows, which come one after another."""
    pairs = np.flatnonzero((day[1:] == day[:-1]) & (users[1:] == users[:-1]))
    return [
        position
        for position, column in enumerate(x.T)
        if len(pairs) and np.array_equal(column[pairs], column[pairs + 1], equal_nan=True)
    ]
