"""What the engine does alike for the kinds that give probabilities."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from scoring.base.arrow import to_numpy
from scoring.base.sqltext import Relation, names
from scoring.base.table import Table
from scoring.engine import features, input_checks, inputs
from scoring.engine.charts import Bars, Line, Lines
from scoring.engine.findings import Check
from scoring.engine.kind import JobContext
from scoring.learning import drift, figures
from scoring.learning.arrays import Array, Json, in_parallel
from scoring.learning.figures import Predictions
from scoring.store.database import Database
from scoring.store.models import Model

# A threshold that labels more than this share of rows, most of them wrongly, singles out no one.
_MOST_LABELLED = 0.8
_ENOUGH_CASES = 50
REACH_PERCENTS = (5, 10, 20)
_CURVES = {
    "roc": ("ROC curve", "False alarms", "Cases found", "The further above the dashed line, the better the ranking."),
    "gains": ("Gains", "Rows contacted, highest risk first", "Cases found", "What any length of list would find."),
    "calibration": ("Calibration", "Predicted", "Actual", "Near the dashed line, a probability means what it says."),
    "precision_recall": ("Precision and recall", "Recall", "Precision", "Finding more cases takes more false alarms."),
}


def artifact(
    model: Json, model_inputs: Sequence[inputs.Input], usual: Array, contributions: Array, validation: Predictions
) -> Json:
    """What is stored for a classifier: the model, its inputs, drift reference, importances and curves.

    `usual` is the reference for drift: rows like those that a run should see, with the score as the last column.
    """
    sizes = np.abs(contributions).mean(axis=0)
    reference = drift.reference(usual)
    for each, own, column in zip(model_inputs, reference, usual.T, strict=False):
        own |= input_checks.summary(each, column)
    is_at_chance = figures.is_at_chance(validation)
    labelled, actual = (np.average(side, weights=validation.weight) for side in (validation.label, validation.y))
    return {
        "is_at_chance": is_at_chance,
        "labels_by_base_rate": bool(is_at_chance or (labelled > _MOST_LABELLED and actual < labelled / 2)),
        "model": model,
        "inputs": [asdict(each) for each in model_inputs],
        "reference": reference,
        "importance": {
            each.name: float(size / max(sizes.sum(), 1e-12)) for each, size in zip(model_inputs, sizes, strict=True)
        },
        "curves": figures.curves(validation),
    }


def validation(predictions: Predictions, threshold: float) -> Json:
    """The figures stored with a model, with the counts of rows and positives and the threshold."""
    counts = {"row_count": len(predictions.y), "positive_count": int(predictions.y.sum())}
    return figures.figures(predictions) | counts | {"threshold": threshold}


def chance_check(artifact: Json) -> Check:
    """A warning for a model that is no better than chance, on every run that uses it."""
    seen = (
        "In validation the model was no better than chance, so its ranking means nothing, and a tuned label marks no "
        "more rows than the base rate suggests. Give it more history or more telling columns."
    )
    is_at_chance = bool(artifact.get("is_at_chance"))
    return Check("chance", not is_at_chance, seen if is_at_chance else "The model beat guessing.", is_warning=True)


def realised(database: Database, rows: str, all_positives: int = 0) -> dict[str, float]:
    """The `realised_` figures for a query with `probability`, `label` and `y`; empty if it has no rows.

    `all_positives` counts those outside the rows too. Near-equal probabilities are pooled, to bound memory.
    """
    pooled = database.arrow(f"""
        select round(ln(probability / (1 - probability)), 4) as step, label, y, count(*)::double from ({rows})
        group by all order by all""")
    if not pooled.num_rows:
        return {}
    step, label, y, weight = (to_numpy(column) for column in pooled.columns)
    coverage = float(weight @ y) / all_positives if all_positives and y.any() else 1
    predictions = Predictions(1 / (1 + np.exp(-step)), label, y, weight, coverage)
    found = figures.figures(predictions)
    if y.any():
        found |= {f"reach_at_{percent}": figures.reach(predictions, percent / 100) for percent in REACH_PERCENTS}
    if all_positives and not y.any():
        found |= dict.fromkeys(("recall", "f1"), 0)
    found |= {"row_count": float(weight.sum()), "positive_count": float(weight @ y)}
    return {f"realised_{name}": value for name, value in found.items()}


@dataclass(frozen=True)
class Explained:
    keys: list[tuple[Any, ...]]
    # The inputs as the user knows them, and as the model got them.
    values: list[tuple[Any, ...]]
    x: Array
    contributions: Array


def contributions(
    context: JobContext[Any], model: Any, saved: Json, rows: Relation, arguments: Sequence[str] = ()
) -> Explained:
    """Exact contributions for a few rows of features."""
    warehouse, model_inputs, key = (
        context.warehouse,
        inputs.from_json(saved["inputs"]),
        names(context.job.kind.scores.key),
    )
    with features.explaining_errors(context):
        explained = warehouse.temp_table("explained rows", f"from {rows} order by {key}")
    available = warehouse.types(explained)
    table = warehouse.arrow(
        f"select {', '.join([inputs.select_list(model_inputs, available), *arguments])} from {explained}"
    )
    x = inputs.matrix(table, len(model_inputs))
    extra = [to_numpy(column) for column in table.columns[len(model_inputs) :]]
    chunks = [slice(start, start + 500) for start in range(0, len(x), 500)]
    parts = in_parallel(
        lambda rows: model.contributions(x[rows], *(column[rows] for column in extra)), chunks, context.threads
    )
    values = warehouse.rows(f"select {', '.join(each.shown_sql(available) for each in model_inputs)} from {explained}")
    return Explained(warehouse.rows(f"select {key} from {explained}"), values, x, np.vstack(parts) if parts else x)


def explanation(explained: Explained, saved: Json) -> Table:
    """A table of the first explained row's inputs, largest contribution first."""
    if not explained.keys:
        return Table([], [], "Inputs", "The rows behind this score are no longer stored.")
    rows = [
        (each["name"], value, round(float(push), 4), "up" if push > 5e-4 else "down" if push < -5e-4 else "")
        for each, value, push in zip(saved["inputs"], explained.values[0], explained.contributions[0], strict=True)
    ]
    note = "A contribution is what the input adds to the log-odds, against an average row."
    return Table(
        ["input", "value", "contribution", "pushes"], sorted(rows, key=lambda row: -abs(row[2])), "Inputs", note
    )


def curve_chart(saved: Json, name: str) -> Lines:
    (title, x_label, y_label, note), (x, y) = _CURVES[name], saved["curves"][name]
    lines = [Line("Model", x, y)]
    if name != "precision_recall":
        end = max(*x, *y)
        lines.append(Line("Perfect" if name == "calibration" else "Chance", [0, end], [0, end], is_dashed=True))
    return Lines(f"{title}, in validation", x_label, y_label, lines, x_format="percent", y_format="percent", note=note)


def importance_chart(saved: Json) -> Bars:
    strongest = sorted(saved["importance"].items(), key=lambda item: -item[1])[:10]
    return Bars("What the model relies on", strongest, "percent", "Each input's share of what moves the scores.")


def trust(model: Model, cases: str) -> str:
    """How good the model was in validation, in a manager's words. `cases` are what it finds, such as "leavers"."""
    validation = model.validation
    if model.artifact.get("is_at_chance") or "lift" not in validation:
        return "In testing, the model was no better than chance, so do not act on its ranking."
    # Lift is over the scored rows, which need not hold every buy.
    covered = validation.get("share_of_buys_covered", 1)
    chance = "against 10% by chance."
    if covered < 1:
        chance = (
            f"which is {validation['lift']:.1f} times a random tenth. Of all {cases}, {1 - covered:.0%} had no score."
        )
    few = " With so few, that figure is rough." if validation["positive_count"] < _ENOUGH_CASES else ""
    return (
        f"In testing on {validation['positive_count']:,} {cases} that the model had not seen, the top tenth by score "
        f"held {validation['lift'] / 10 * covered:.0%} of them, {chance}{few}"
    )
