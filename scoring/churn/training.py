"""Training a churn model on what is known on a day."""

from dataclasses import asdict
from datetime import date

import numpy as np

from scoring.base.errors import counted, listed
from scoring.churn import fitting, reasons
from scoring.churn.cohorts.choice import cohort_of
from scoring.churn.examples import ORDER, TrainingSet, training_set
from scoring.churn.model import ChurnModel
from scoring.churn.settings import ChurnContext
from scoring.engine import classifiers, inputs
from scoring.engine.findings import Check, Trained
from scoring.ingest import headers
from scoring.learning.arrays import Json
from scoring.learning.figures import why_worse
from scoring.store.loads import own_columns
from scoring.store.models import Model

_IMPORTANCE_ROWS = 500
_FLAWLESS, _FEWEST_TO_JUDGE = 0.997, 30


def train(context: ChurnContext, live: Model | None) -> Trained:
    """A newly trained model with its validation figures and, if it is worse than `live`, the reason."""
    cohort, data = cohort_of(context), training_set(context)
    examples, rows = data.examples, data.examples.rows
    with context.warehouse.lending_memory():
        fitted = fitting.fit(examples, context.settings.method, context.threads)
    model, choice = fitted.model, fitted.choice
    automatic = context.job.automatic.origins if context.job.automatic else {}

    # Those who had left are never scored, so they are no yardstick for drift.
    usual = examples[(examples.period == examples.period.max()) & (data.labelled.has_windows | ~rows.y)]
    sample = rows.x[:: len(rows) // _IMPORTANCE_ROWS + 1]
    probability = model.probability(usual.rows.x, usual.hashes)
    contributions = model.members[-1].contributions(sample, model.blend)
    rates = [float(rows.y[examples.period == period].mean()) for period in np.unique(examples.period)]
    artifact: Json = classifiers.artifact(
        model.to_json(),
        data.inputs,
        usual=np.column_stack([usual.rows.x, probability]),
        contributions=contributions,
        validation=fitted.validation,
    ) | {
        "mean_probability": float(probability.mean()),
        "risk_range": None if cohort.has_dated_columns else [min(rates), max(rates)],
        "has_windows": data.labelled.has_windows,
        **data.labelled.faults,
        "source": context.main_source,
        "log_features": [column for column in automatic if column not in own_columns(context.loads.every)],
        "last_date": str(data.labelled.days[-1]),
        "spectra": fitted.spectra,
        "medians": reasons.medians(usual.rows.x, data.inputs),
        "directions": reasons.directions(sample, contributions, data.inputs),
    }
    meaning = (
        f"who left after {cohort.learnt_after}" if data.labelled.has_windows else "resemblance to those who had left by"
    )
    notes = [
        f"Learnt {meaning} {listed(data.labelled.days)}, from {len(rows):,} rows with {rows.y.sum():,} leavers.",
        f"Validated {'on the later dates' if fitted.is_validated_later else 'out of fold'}; "
        f"depth {choice.depth}, {choice.rounds} rounds, {counted(choice.components, 'component')}.",
        *data.notes,
        *(f"Left out '{column}': {reason}." for column, reason in data.left_out.items() if reason),
    ]
    if any(reason and "settings" not in reason for reason in data.left_out.values()):
        notes.append("To keep a column that was left out, list it in the job's `include`.")
    validation = classifiers.validation(fitted.validation, model.threshold) | asdict(choice)
    del validation["loss"]
    worse = _why_worse(context, data, fitted, live) if live else None
    accepted = live.artifact if live else {}
    checks = [
        *cohort.label_checks(data.labelled.faults, accepted),
        _hindsight_check(context, validation, artifact["importance"]),
    ]
    return Trained(artifact, validation, artifact["importance"], notes, worse, checks)


def _hindsight_check(context: ChurnContext, validation: Json, importance: dict[str, float]) -> Check:
    """The check `hindsight`: nobody foresees leavers without fail, so a model that does has been told."""
    strongest = [name for name in sorted(importance, key=lambda name: -importance[name]) if importance[name] > 0.1][:4]
    is_vouched_for = any(headers.find(name, context.settings.include) for name in strongest)
    fewest = min(validation["positive_count"], validation["row_count"] - validation["positive_count"])
    if validation.get("roc_auc", 0) < _FLAWLESS or fewest < _FEWEST_TO_JUDGE or is_vouched_for:
        return Check("hindsight", True, "No columns give the label away.")
    return Check(
        "hindsight",
        False,
        f"{listed(map(repr, strongest or importance))} together give the label away "
        f"(ROC AUC {validation['roc_auc']:.3f}), so every active customer would look safe.",
        "List those written after a customer left in the job's `exclude`, or those known beforehand in `include`.",
    )


def _why_worse(context: ChurnContext, data: TrainingSet, fitted: fitting.Fitted, live: Model) -> str | None:
    """The reason that the new model is worse than the live one, or None if it is not shown to be.

    They are compared on validation rows dated after the live model's training rows. The live model scores the customers
    that it was trained on out of fold.
    """
    if live.artifact["has_windows"] != data.labelled.has_windows:
        return None
    is_newer = np.array([day > date.fromisoformat(live.artifact["last_date"]) for day in data.labelled.days])
    unseen = (
        is_newer[data.examples.period] if data.labelled.has_windows else np.full(len(fitted.validated), is_newer.any())
    )
    chosen = unseen & fitted.validated
    if not chosen.any():
        return None
    x = inputs.read_matrix(context.warehouse, data.rows, inputs.from_json(live.artifact["inputs"]), ORDER)[chosen]
    probability = ChurnModel.from_json(live.artifact["model"]).probability(x, data.examples.hashes[chosen])
    return why_worse(fitted.validation[unseen[fitted.validated]], probability)
