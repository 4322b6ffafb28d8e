"""What the engine does alike for the kinds that give probabilities."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from scoring.base.errors import listed
from scoring.base.sqltext import Relation, names
from scoring.base.table import Table
from scoring.engine import features, inputs
from scoring.engine.charts import Bars, Line, Lines
from scoring.engine.findings import Check
from scoring.engine.kind import JobContext
from scoring.learning import drift, figures
from scoring.learning.arrays import Array, Json, in_parallel
from scoring.learning.figures import Predictions
from scoring.store import runs
from scoring.store.database import Database
from scoring.store.runs import Metric

DRIFT_LIMIT = 0.25
_FEWEST_FOR_DRIFT = 200
_CURVES = {
    "roc": ("ROC curve", "False alarms", "Cases found"),
    "gains": ("Gains", "Rows contacted, highest risk first", "Cases found"),
    "calibration": ("Calibration", "Predicted", "Actual"),
    "precision_recall": ("Precision and recall", "Recall", "Precision"),
}


def artifact(
    model: Json, model_inputs: Sequence[inputs.Input], usual: Array, contributions: Array, validation: Predictions
) -> Json:
    """What is stored for a classifier: the model, its inputs, drift reference, importances and curves.

    `usual` is the reference for drift: rows like those that a run should see, with the score as the last column.
    """
    sizes = np.abs(contributions).mean(axis=0)
    return {
        "model": model,
        "inputs": [asdict(each) for each in model_inputs],
        "reference": drift.reference(usual),
        "importance": {
            each.name: float(size / max(sizes.sum(), 1e-12)) for each, size in zip(model_inputs, sizes, strict=True)
        },
        "curves": figures.curves(validation),
    }


def validation(predictions: Predictions, threshold: float) -> Json:
    """The figures stored with a model, with the counts of rows and positives and the threshold."""
    counts = {"row_count": len(predictions.y), "positive_count": int(predictions.y.sum())}
    return figures.figures(predictions) | counts | {"threshold": threshold}


def input_checks(
    context: JobContext[Any],
    saved: Json,
    histograms: Array,
    may_be_blank: Sequence[str] = (),
    may_drift: tuple[str, ...] = (),
) -> tuple[list[Check], list[Metric]]:
    """The checks on blank inputs and on drift, and the metrics behind them.

    An input that has turned mostly blank fails its check; drift only warns. One that was mostly blank in the previous
    run too was accepted then, and does not count as turned.
    """
    input_names = [each["name"] for each in saved["inputs"]]
    then, now = [reference["counts"] for reference in saved["reference"]], histograms.tolist()
    last_night = runs.previous_metrics(context.warehouse, context.job.name, context.as_of, "blank_share")
    shifts = [drift.stability_index(*pair) for pair in zip(then, now, strict=True)]
    metrics, turned, drifted = [Metric("score_drift", shifts[-1])], [], []
    for position, name in enumerate(input_names):
        before, after = drift.blank_share(then[position]), drift.blank_share(now[position])
        metrics += [Metric("drift", shifts[position], name), Metric("blank_share", after, name)]
        usual = max(before, last_night.get(name, 0))
        if after > 0.5 and after - usual > 0.25 and not any(part in name for part in may_be_blank):
            turned.append(f"'{name}' ({after:.0%}, from {before:.0%} in training)")
    if min(sum(then[-1]), sum(now[-1])) >= _FEWEST_FOR_DRIFT:
        ranked = sorted(zip(shifts, [*input_names, "the score"], strict=True), reverse=True)
        drifted = [
            f"{name} ({shift:.2f})" for shift, name in ranked if shift > DRIFT_LIMIT and not name.startswith(may_drift)
        ]
    blank = (
        f"Inputs have turned mostly blank: {listed(turned, most=20)}." if turned else "None has turned mostly blank."
    )
    moved = (
        f"Shifted since training, by stability index: {listed(drifted, most=5)}." if drifted else "None has shifted."
    )
    return [
        Check("blank_inputs", not turned, blank, "Check the export, and load it again with --replace."),
        Check("drift", not drifted, moved, is_warning=True),
    ], metrics


def realised(database: Database, rows: str) -> dict[str, float]:
    """The `realised_` figures for a query with `probability`, `label` and `y`; empty if it has no rows.

    Near-equal probabilities are pooled, to bound memory.
    """
    pooled = database.arrow(f"""
        select round(ln(probability / (1 - probability)), 4) as step, label, y, count(*)::double from ({rows})
        group by all order by all""")
    if not pooled.num_rows:
        return {}
    step, label, y, weight = (column.to_numpy() for column in pooled.columns)
    found = figures.figures(Predictions(1 / (1 + np.exp(-step)), label, y, weight))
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
    extra = [column.to_numpy() for column in table.columns[len(model_inputs) :]]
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
    (title, x_label, y_label), (x, y) = _CURVES[name], saved["curves"][name]
    lines = [Line("Model", x, y)]
    if name != "precision_recall":
        end = max(*x, *y)
        lines.append(Line("Perfect" if name == "calibration" else "Chance", [0, end], [0, end], is_dashed=True))
    return Lines(f"{title}, in validation", x_label, y_label, lines, x_format="percent", y_format="percent")


def importance_chart(saved: Json) -> Bars:
    return Bars(
        "What the model relies on", sorted(saved["importance"].items(), key=lambda item: -item[1])[:10], "percent"
    )
