"""`evaluate purchase`: each method, refitted for each of the last days, beside two simple rules."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from scoring.base.calendar import ranges
from scoring.base.errors import ScoringError, listed
from scoring.base.progress import track
from scoring.base.table import Table
from scoring.learning.arrays import Array, sigmoid
from scoring.learning.calibration import best_threshold
from scoring.learning.figures import Predictions, figures, with_intervals
from scoring.purchase import days, fitting
from scoring.purchase.days import PurchaseContext
from scoring.purchase.examples import CLEANING_RULES, TrainingSet, training_set
from scoring.purchase.fitting import Examples
from scoring.purchase.model import LogLinear

_TEST_DAYS = 3
_NEGATIVES_PER_DAY = 60_000
_LENGTHS = range(7, 31)
_FIGURES = ("roc_auc", "pr_auc", "f1", "precision", "recall", "accuracy")
# From training rows and the inputs to score: probabilities, and the threshold for a label.
Method = Callable[[Examples, Array], tuple[Array, float]]


def compare(context: PurchaseContext, sweep: bool) -> list[Table]:
    """Tables of each method's figures and confusion matrix, and of the rows that the paper's cleaning drops.

    With `sweep`, another gives the paper's method at each sequence length.
    """

    def prepared(method: str, length: int) -> TrainingSet:
        own = context.of(
            context.job.with_settings(
                method=method, sequence_length=length, training_days=context.settings.training_days + _TEST_DAYS
            )
        )
        return training_set(own, days.training_cutoffs(own, days.Log.read(own)), _NEGATIVES_PER_DAY)

    def model(method: str) -> Method:
        def predict(train: Examples, x: Array) -> tuple[Array, float]:
            fitted = fitting.fit(train, method, context.threads).model
            return fitted.probability(x), fitted.threshold

        return predict

    default, paper = (prepared(method, context.settings.sequence_length) for method in ("default", "paper"))
    test_days = _test_days(paper.examples)
    methods = {
        "default": (default, model("default")),
        "paper": (paper, model("paper")),
        "logistic regression": (default, _logistic),
    }
    names = [each.name for each in default.inputs]
    if "hours_since_cart" in names:
        methods["carted in the last day"] = (
            default,
            lambda _, x: ((x[:, names.index("hours_since_cart")] <= 24).astype(float), 0.5),
        )
    if "hours_since_event" in names:
        methods["recency"] = (default, _recency(names.index("hours_since_event")))

    all_buys = sum(default.all_buys[date.fromordinal(day)] for day in test_days)
    scores, counts = [], []
    for name in track(list(methods), "Comparing methods"):
        data, method = methods[name]
        predictions = _walk_forward(data.examples, test_days, method)
        scores.append(
            {"method": name, **with_intervals(predictions, _FIGURES, data.users[np.isin(data.examples.day, test_days)])}
        )
        counts.append({"method": name, **_confusion(predictions, all_buys)})
    tested = default.examples.rows[np.isin(default.examples.day, test_days)]
    covered = round(float(tested.weight @ tested.y))
    note = (
        f"Each of {listed(ranges(map(date.fromordinal, test_days)))} is scored by a model trained on earlier days. "
        f"The scored rows cover {covered:,} of all {all_buys:,} buys ({covered / all_buys:.0%}). In brackets, 95% "
        "intervals from resampling users."
    )
    dropped = {rule: int((paper.examples.rule == number).sum()) for number, rule in enumerate(CLEANING_RULES, 1)}
    tables = [
        Table.of(scores, "Purchase methods", note),
        Table.of(counts, "Confusion matrices", "Where rows were sampled, the counts are estimates for all of them."),
        Table(
            ["rule", "rows_dropped"],
            list(dropped.items()),
            "The paper's cleaning",
            f"Of {len(paper.examples.rows):,} sampled rows.",
        ),
    ]
    return [*tables, _sweep(prepared("paper", max(_LENGTHS)), test_days[-1:], model("paper"))] if sweep else tables


def _test_days(examples: Examples) -> list[int]:
    def can_train_for(day: int) -> bool:
        try:
            return bool(fitting.validation_days(examples.known_by(day)))
        except fitting.TooFewBuys:
            return False

    chosen = [day for day in np.unique(examples.day).tolist() if can_train_for(day)][-_TEST_DAYS:]
    if not examples.rows.y[np.isin(examples.day, chosen)].any():
        needed = 3 * examples.horizon_days + 1
        raise ScoringError(f"There are too few days with buys to evaluate on: at least {needed} in a row are needed.")
    return chosen


def _walk_forward(examples: Examples, test_days: Sequence[int], method: Method) -> Predictions:
    """Predictions for the test days, each from a model trained on what was known by that day."""
    parts = []
    for day in test_days:
        test = examples.rows[examples.day == day]
        probability, threshold = method(examples.known_by(day), test.x)
        parts.append(Predictions(probability, probability >= threshold, test.y, test.weight))
    return Predictions.joined(parts)


def _logistic(train: Examples, x: Array) -> tuple[Array, float]:
    rows, correction = fitting.balanced(train.rows)
    linear = LogLinear.fit(rows, train.is_amount)
    threshold = best_threshold(sigmoid(linear.margin(rows.x) + correction), rows.y, train.rows.weight)
    return sigmoid(linear.margin(x) + correction), threshold


def _recency(position: int) -> Method:
    def predict(train: Examples, x: Array) -> tuple[Array, float]:
        # Scaled so far down that the threshold is tuned on the labels alone.
        scores, own = (1e-6 / (1 + rows[:, position].astype(float)) for rows in (x, train.rows.x))
        return scores, best_threshold(own, train.rows.y, train.rows.weight)

    return predict


def _confusion(predictions: Predictions, all_buys: int) -> dict[str, float]:
    y, label, weight = predictions.y, predictions.label, predictions.weight
    cells = {
        "true_positives": label & y,
        "false_positives": label & ~y,
        "false_negatives": ~label & y,
        "true_negatives": ~label & ~y,
    }
    f1 = float(2 * weight @ (label & y) / (weight @ label + all_buys))
    return {**{name: round(float(weight @ cell)) for name, cell in cells.items()}, "f1_all_buys": f1}


def _sweep(data: TrainingSet, test_days: Sequence[int], method: Method) -> Table:
    rows = []
    for length in track(_LENGTHS, "Sweeping the sequence length"):
        kept = [each.position <= length for each in data.inputs]
        examples = replace(data.examples, rows=data.examples.rows.with_x(data.examples.rows.x[:, kept]))
        found = figures(_walk_forward(examples, test_days, method))
        rows.append({"sequence_length": length, **{name: found.get(name) for name in _FIGURES}})
    return Table.of(rows, "The paper's method by sequence length", f"Tested on {date.fromordinal(test_days[0])}.")
