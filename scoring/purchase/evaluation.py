"""`evaluate purchase`: each method, refitted for each of the last windows, beside the usual simple rules."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa

from scoring.base.calendar import DAY, ranges
from scoring.base.errors import ScoringError, listed
from scoring.base.progress import track
from scoring.base.sqltext import Relation
from scoring.base.table import Table
from scoring.engine import features
from scoring.learning.arrays import Array
from scoring.learning.figures import Predictions, figures, with_intervals
from scoring.purchase import buyers, days, fitting, lists, rules
from scoring.purchase.days import PurchaseContext
from scoring.purchase.examples import CLEANING_RULES, ORDER, TrainingSet, training_set
from scoring.purchase.fitting import Examples
from scoring.purchase.rules import Method, Predicted

_TEST_DAYS = 3
_LENGTHS = range(7, 31)
_FIGURES = ("roc_auc", "pr_auc", "f1", "precision", "recall", "accuracy")


def compare(context: PurchaseContext, sweep: bool) -> list[Table]:
    """Tables of each method's figures and confusion matrix, of whether users buy, and of the paper's cleaning.

    With `sweep`, another gives the paper's method at each sequence length.
    """
    context = features.completed(context)
    count = context.settings.number("training_days") + _TEST_DAYS
    longer = context.of(context.job.with_settings(training_days=count))
    cutoffs = _cutoffs(longer)

    def drawn(method: str, length: int = context.settings.sequence_length) -> tuple[TrainingSet, Relation]:
        own = longer.of(longer.job.with_settings(method=method, sequence_length=length))
        data = training_set(own, cutoffs, tested=cutoffs[-_TEST_DAYS:])
        keys = f"""select user_id::varchar as user_id, item_id::varchar as item_id, category_id::varchar as category_id,
            furthest_behavior, " day", " buyer", " user weight" from {data.rows} {ORDER}"""
        return data, context.warehouse.temp_table(f"keys of {method}", keys)

    def model(method: str) -> Method:
        def predict(train: Examples, x: Array) -> Predicted:
            fitted = fitting.fit(train, method, context.threads).model
            probability, of_user = fitted.probabilities(x)
            return Predicted(probability, fitted.threshold, of_user)

        return predict

    default, paper = drawn("default"), drawn("paper")
    test_days = _test_days(paper[0].examples, cutoffs)
    methods = {"default": (default, model("default")), "paper": (paper, model("paper"))} | {
        name: (default, rule)
        for name, rule in rules.available([each.name for each in default[0].inputs], context.settings.grain).items()
    }
    scores, counts, tables = [], [], []
    for name in track(list(methods), "Comparing methods"):
        (data, keys), method = methods[name]
        by_day = _walk_forward(data.examples, test_days, method)
        predictions = _joined(data.examples, test_days, by_day)
        found = with_intervals(predictions, _FIGURES, data.users[np.isin(data.examples.day, test_days)])
        rows = [_scored_rows(context, keys, day, each) for day, each in zip(test_days, by_day, strict=True)]
        if name == "default":
            users = f'(select user_id, " user weight" as weight from {rows[-1]} where " user weight" > 0)'
            last = date.fromordinal(test_days[-1])
            before = max(day for day in cutoffs if (last - day).days >= context.settings.horizon_days)
            tables.append(buyers.compare(context, last, before, rows[-1], users))
        scores.append(
            {"method": name, **_list_figures(context, test_days, rows, is_ranked=name != "popularity"), **found}
        )
        counts.append({"method": name, **_confusion(predictions)})
    tested = default[0].examples[np.isin(default[0].examples.day, test_days)]
    note = (
        f"Each of {listed(ranges(map(date.fromordinal, test_days)))} is scored by a model trained on earlier days. The "
        f"scored rows cover {tested.coverage:.0%} of all {sum(tested.all_buys[day] for day in test_days):,} buys. The "
        "others count as missed, except in ROC AUC and accuracy. In brackets, 95% intervals from resampling users."
    )
    dropped = {rule: int((paper[0].examples.rule == number).sum()) for number, rule in enumerate(CLEANING_RULES, 1)}
    return [
        Table.of(scores, "Purchase methods", note),
        Table.of(counts, "Confusion matrices", "Where rows were sampled, the counts are estimates for all of them."),
        *tables,
        Table(
            ["rule", "rows_dropped"],
            list(dropped.items()),
            "The paper's cleaning",
            f"Of {len(paper[0].examples.rows):,} sampled rows.",
        ),
        *([_sweep(drawn("paper", max(_LENGTHS))[0], test_days[-1:], model("paper"))] if sweep else []),
    ]


def _cutoffs(context: PurchaseContext) -> list[date]:
    """The training days, where each of the last few has a window that ended before it to validate on."""
    log, horizon = days.Log.read(context), context.settings.horizon_days
    cutoffs = days.training_cutoffs(context, log)
    if (cutoffs[-1] - cutoffs[0]).days >= 2 * horizon:
        return cutoffs
    spaced = context.of(context.job.with_settings(training_step_days=max(1, horizon // 3)))
    return days.training_cutoffs(spaced, days.Log.read(spaced))


def _test_days(examples: Examples, cutoffs: Sequence[date]) -> list[int]:
    def can_train_for(day: int) -> bool:
        try:
            return bool(fitting.validation_days(examples.known_by(day)))
        except fitting.TooFewBuys:
            return False

    chosen = [day for day in map(date.toordinal, cutoffs[-_TEST_DAYS:]) if can_train_for(day)]
    if not examples.rows.y[np.isin(examples.day, chosen)].any():
        needed = 3 * examples.horizon_days + 1
        raise ScoringError(f"There are too few days with buys to evaluate on: at least {needed} in a row are needed.")
    return chosen


def _walk_forward(examples: Examples, test_days: Sequence[int], method: Method) -> list[Predicted]:
    """Predictions for each test day, from a model trained on what was known by that day."""
    return [method(examples.known_by(day), examples.rows.x[examples.day == day]) for day in test_days]


def _joined(examples: Examples, test_days: Sequence[int], by_day: Sequence[Predicted]) -> Predictions:
    tested = examples[np.isin(examples.day, test_days)]
    probability = np.concatenate([each.probability for each in by_day])
    label = np.concatenate([each.probability >= each.threshold for each in by_day])
    return Predictions(probability, label, tested.rows.y, tested.rows.weight, tested.coverage)


def _scored_rows(context: PurchaseContext, keys: Relation, day: int, predicted: Predicted) -> Relation:
    """A table of one day's rows with their predictions."""
    table = context.warehouse.arrow(f'from {keys} where " day" = {day} {ORDER}')
    of_user = np.full(table.num_rows, np.nan) if predicted.of_user is None else predicted.of_user
    for column, values in {"probability": predicted.probability, "user_probability": of_user}.items():
        table = table.append_column(column, pa.array(values))
    return context.warehouse.copy_in(f"scored on {day}", table)


def _list_figures(
    context: PurchaseContext, test_days: Sequence[int], rows: Sequence[Relation], *, is_ranked: bool
) -> dict[str, float]:
    """Recall and NDCG at ten of the lists that these scores would give. Unranked, they hold only best sellers."""
    settings, found = context.settings, []
    for day, scored in zip(map(date.fromordinal, test_days), rows, strict=True) if settings.grain != "user" else ():
        then, warehouse = context.at(day), context.warehouse
        buys = warehouse.temp_table(
            "buys", days.buys(context, day, settings.horizon_days, settings.row_key, days.guests(context))
        )
        seen = days.events_between(then, day - settings.scored_days * DAY, day)
        # The drawn buyers stand for all who have rows. The other known buyers get only best sellers.
        users = warehouse.temp_table(
            "listed users",
            f"""select user_id, " user weight" as weight from {scored} where " buyer" and " user weight" > 0
            union all select distinct user_id, 1 from {buys}
            where user_id in (select user_id from ({then.known("events")})) and user_id not in (select user_id from
                {seen})""",
        )
        own = f'(select *, false as label from {scored} where " buyer" and {is_ranked} and probability > 0)'
        found.append(lists.measured(then, lists.recommendations(then, own, users), buys, users))
    return {
        name: round(float(np.mean([each[name] for each in found if each])), 3)
        for name in ("recall_at_10", "ndcg_at_10")
        if any(found)
    }


def _confusion(predictions: Predictions) -> dict[str, float]:
    y, label, weight = predictions.y, predictions.label, predictions.weight
    cells = {
        "true_positives": weight @ (label & y),
        "false_positives": weight @ (label & ~y),
        "false_negatives": weight @ y / predictions.coverage - weight @ (label & y),
        "true_negatives": weight @ (~label & ~y),
    }
    return {name: round(float(count)) for name, count in cells.items()}


def _sweep(data: TrainingSet, test_days: Sequence[int], method: Method) -> Table:
    rows, by_width = [], dict[int, dict[str, float]]()
    for length in track(_LENGTHS, "Sweeping the sequence length"):
        kept = [each.position <= length for each in data.inputs]
        # A log of orders alone has no sequence, and every length is the same.
        if sum(kept) not in by_width:
            examples = replace(data.examples, rows=data.examples.rows.with_x(data.examples.rows.x[:, kept]))
            by_width[sum(kept)] = figures(_joined(examples, test_days, _walk_forward(examples, test_days, method)))
        rows.append({"sequence_length": length, **{name: by_width[sum(kept)].get(name) for name in _FIGURES}})
    return Table.of(rows, "The paper's method by sequence length", f"Tested on {date.fromordinal(test_days[0])}.")
