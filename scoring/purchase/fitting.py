"""Fitting a purchase model: validate on the later days, calibrate, and refit on all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scoring.learning.arrays import Array, blended, in_parallel
from scoring.learning.calibration import best_threshold, fit_blend
from scoring.learning.figures import Predictions
from scoring.learning.trees import Rows, Trees
from scoring.purchase.model import LogLinear, PurchaseModel

_TREES = {"max_depth": 3, "eta": 0.06, "reg_lambda": 10, "subsample": 0.8, "colsample_bynode": 0.3, "max_bin": 64}
_ROUNDS = 120
# With this many buys to learn from, deeper trees stop fitting noise.
_BUYS_FOR_DEPTH = 2_000
_PAPER_TREES, _PAPER_ROUNDS = {"max_depth": 6, "eta": 0.3, "max_bin": 256}, 100
_FEWEST_NEGATIVES, _NEGATIVES_PER_BUY = 30_000, 5
_FEWEST_OF_EACH = 3
_ENOUGH_TO_VALIDATE = 200


@dataclass(frozen=True)
class Examples:
    rows: Rows
    # The ordinal of each row's cutoff, and the number of the paper's rule that drops it, or 0.
    day: Array
    rule: Array
    is_amount: Sequence[bool]
    horizon_days: int

    def __getitem__(self, chosen: Array) -> "Examples":
        return replace(self, rows=self.rows[chosen], day=self.day[chosen], rule=self.rule[chosen])

    def known_by(self, day: int) -> "Examples":
        """The rows whose windows had ended by that day."""
        return self[self.day + self.horizon_days <= day]

    @property
    def can_be_fitted(self) -> bool:
        kept = self.rows.y[self.rule == 0]
        return bool(min(kept.sum(), (~kept).sum()) >= _FEWEST_OF_EACH)


@dataclass(frozen=True)
class Fitted:
    model: PurchaseModel
    validated: Array
    validation: Predictions


class TooFewBuys(Exception):
    """No day has buys to validate on and enough buys before it to train on."""


def fit(examples: Examples, method: str, threads: int) -> Fitted:
    """The model fitted on all days and calibrated on the later ones, with its predictions for those."""
    rows, later_days = examples.rows, validation_days(examples)
    parts = [examples, *map(examples.known_by, later_days)]
    final, *earlier = in_parallel(_fit_paper if method == "paper" else _fit_default, parts, threads)
    margins, validated = np.zeros((len(rows), 2)), np.isin(examples.day, later_days)
    for day, model in zip(later_days, earlier, strict=True):
        margins[examples.day == day] = model.margins(rows.x[examples.day == day])

    held_out = rows[validated]
    # Buys count as one each, so that their number sets how firmly the data outweighs the prior.
    weight = held_out.weight / held_out.weight[held_out.y].mean()
    prior, firmness = ([0.5, 0], 1) if method == "paper" else ([0.5, 0.5], 200)
    blend = fit_blend(margins[validated], held_out.y, weight, prior, firmness)
    probability = blended(margins[validated], blend)
    threshold = best_threshold(probability, held_out.y, weight)
    validation = Predictions(probability, probability >= threshold, held_out.y, held_out.weight)
    return Fitted(replace(final, blend=blend, threshold=threshold), validated, validation)


def validation_days(examples: Examples) -> list[int]:
    """The ordinals of the days to validate on, newest first.

    That is the latest day, and up to two more if it has few buys, or more still until one has a buy.
    """
    chosen: list[int] = []
    buys = 0
    for day in np.unique(examples.day)[::-1].tolist():
        if buys >= _ENOUGH_TO_VALIDATE or (len(chosen) >= 3 and buys) or not examples.known_by(day).can_be_fitted:
            break
        chosen.append(day)
        buys += int(examples.rows.y[examples.day == day].sum())
    if not buys or examples.rows.y[np.isin(examples.day, chosen)].all():
        raise TooFewBuys
    return chosen


def balanced(rows: Rows) -> tuple[Rows, float]:
    """The rows with weights that average 1 in each class, and the log-odds that undo this and the sampling."""
    positive, negative = rows.weight[rows.y].mean(), rows.weight[~rows.y].mean()
    return Rows(rows.x, rows.y, rows.weight / np.where(rows.y, positive, negative)), float(np.log(positive / negative))


def _thinned(rows: Rows) -> Rows:
    """The rows with only a sample of those with no buy, weighted up to stand for the rest.

    Validation needs many rows with no buy, to place a threshold among the top few. Fitting needs fewer.
    """
    share = min(1, max(_FEWEST_NEGATIVES, _NEGATIVES_PER_BUY * rows.y.sum()) / (~rows.y).sum())
    kept = rows[rows.y | (np.random.default_rng(0).random(len(rows)) < share)]
    return Rows(kept.x, kept.y, kept.weight / np.where(kept.y, 1, share))


def _fit_default(examples: Examples) -> PurchaseModel:
    rows, correction = balanced(_thinned(examples.rows))
    depth = {"max_depth": 5} if rows.y.sum() >= _BUYS_FOR_DEPTH else {}
    linear = LogLinear.fit(rows, examples.is_amount)
    trees = Trees.fit(rows, _TREES | depth, _ROUNDS)
    return PurchaseModel(trees, linear, correction=correction)


def _fit_paper(examples: Examples) -> PurchaseModel:
    """The paper's model, not yet calibrated: trees fitted after cleaning and SMOTE.

    Both touch only these training rows. Calibration later undoes what they do to the odds.
    """
    from imblearn.over_sampling import SMOTE

    rows = _thinned(examples.rows[examples.rule == 0])
    neighbours = min(5, int(min(rows.y.sum(), (~rows.y).sum())) - 1)
    x, y = SMOTE(k_neighbors=neighbours, random_state=0).fit_resample(np.nan_to_num(rows.x), rows.y)
    return PurchaseModel(Trees.fit(Rows(x, y, np.ones(len(y))), _PAPER_TREES, _PAPER_ROUNDS), None)
