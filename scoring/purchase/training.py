"""Training a purchase model on what is known on a day."""

from datetime import date

import numpy as np

from scoring.base.calendar import ranges
from scoring.base.errors import ScoringError, listed
from scoring.engine import classifiers, inputs
from scoring.engine.findings import Trained
from scoring.engine.guests import guest_notes
from scoring.learning.arrays import Json
from scoring.learning.figures import why_worse
from scoring.purchase import days, fitting, users
from scoring.purchase.days import PurchaseContext
from scoring.purchase.examples import CLEANING_RULES, ORDER, TrainingSet, training_set
from scoring.purchase.model import PurchaseModel
from scoring.store.models import Model

_IMPORTANCE_ROWS = 500


def train(context: PurchaseContext, live: Model | None) -> Trained:
    """A newly trained model with its validation figures and, if it is worse than `live`, the reason."""
    cutoffs = days.training_cutoffs(context, days.Log.read(context))
    data = training_set(context, cutoffs)
    examples, rows = data.examples, data.examples.rows
    try:
        fitted = fitting.fit(examples, context.settings.method, context.threads)
    except fitting.TooFewBuys:
        by_day = (f"{rows.y[examples.day == day.toordinal()].sum()} on {day}" for day in cutoffs)
        raise ScoringError(
            f"There are too few buys to validate on a later day: {listed(by_day)}. At least 3 are needed on earlier "
            "days, and 1 on a later one. Load a longer log, or run for a later day."
        ) from None
    model = fitted.model

    # Buyers' rows are drawn more often than a night has them, so the reference is drawn again by weight.
    weight = rows.weight * ((examples.day == examples.day.max()) & ~rows.y)
    usual = rows.x[np.random.default_rng(0).random(len(rows)) * weight.max() < weight]
    artifact: Json = classifiers.artifact(
        model.to_json(),
        data.inputs,
        usual=np.column_stack([usual, model.probability(usual)]),
        contributions=model.contributions(rows.x[:: len(rows) // _IMPORTANCE_ROWS + 1]),
        validation=fitted.validation,
    ) | {"idle_rates": users.idle_rates(context, cutoffs[-1])}
    validation_days = [date.fromordinal(day) for day in np.unique(examples.day[fitted.validated])]
    covered = fitted.validation.coverage
    validation = classifiers.validation(fitted.validation, model.threshold) | {"share_of_buys_covered": covered}
    notes = [
        f"Learnt from {listed(ranges(cutoffs))}: {len(rows):,} sampled rows with {rows.y.sum():,} buys. "
        f"Validated on {listed(ranges(validation_days))}, where the scored rows covered {covered:.0%} of all buys.",
        *guest_notes(data.guests),
    ]
    if context.settings.method == "paper":
        dropped = {rule: int((examples.rule == number).sum()) for number, rule in enumerate(CLEANING_RULES, 1)}
        notes.append(
            f"Cleaning dropped from those rows: {listed(f'{count:,} {rule}' for rule, count in dropped.items())}."
        )
        validation["dropped_by_cleaning"] = dropped
    return Trained(
        artifact, validation, artifact["importance"], notes, _why_worse(context, data, fitted, live) if live else None
    )


def _why_worse(context: PurchaseContext, data: TrainingSet, fitted: fitting.Fitted, live: Model) -> str | None:
    """The reason that the new model is worse than the live one, or None if it is not shown to be.

    They are compared on the validation days whose windows start at or after the live model's cutoff.
    """
    unseen = data.examples.day >= live.cutoff.toordinal()
    chosen = unseen & fitted.validated
    if not chosen.any():
        return None
    x = inputs.read_matrix(context.warehouse, data.rows, inputs.from_json(live.artifact["inputs"]), ORDER)[chosen]
    probability = PurchaseModel.from_json(live.artifact["model"]).probability(x)
    return why_worse(fitted.validation[unseen[fitted.validated]], probability)
