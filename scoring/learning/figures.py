"""How good probabilities and labels are, with weights for sampled or grouped rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array, Json

_RESAMPLES = 200
# A retrain is rejected only on this many rows of each class, and this many standard errors.
_FEWEST_TO_COMPARE = 30
_STANDARD_ERRORS = 2.58
_ONE_IN_A_HUNDRED = 2.33


@dataclass(frozen=True)
class Predictions:
    """For each row: the predicted `probability` and `label`, the true outcome `y`, and a `weight`."""

    probability: Array
    label: Array
    y: Array
    weight: Array
    # The share of all positives that are among these rows. Recall, F1 and PR AUC count the others as missed.
    coverage: float = 1

    def __getitem__(self, chosen: Array) -> Predictions:
        return Predictions(
            self.probability[chosen], self.label[chosen], self.y[chosen], self.weight[chosen], self.coverage
        )


class _Ranking:
    """Rows grouped by probability, highest first, so that figures for any weights need no second sort."""

    def __init__(self, predictions: Predictions) -> None:
        self._of = predictions
        self._group = np.unique(-predictions.probability, return_inverse=True)[1]

    def cumulative(self, weight: Array) -> tuple[Array, Array]:
        """Positives and negatives at or above each probability, starting from none."""
        positives, negatives = (np.bincount(self._group, weight * side) for side in (self._of.y, ~self._of.y))
        return np.append(0, np.cumsum(positives)), np.append(0, np.cumsum(negatives))

    def figures(self, weight: Array) -> dict[str, float]:
        y, label, probability = self._of.y, self._of.label, self._of.probability
        positives, negatives = self.cumulative(weight)
        total, actual, picked, hits = weight.sum(), positives[-1], weight @ label, weight @ (label & y)
        seen, every = positives + negatives, actual / self._of.coverage
        with np.errstate(divide="ignore", invalid="ignore"):
            figures = {
                "roc_auc": np.trapezoid(positives, negatives) / (actual * negatives[-1]),
                "pr_auc": np.diff(positives) @ (positives[1:] / np.maximum(seen[1:], 1e-12)) / every,
                "accuracy": weight @ (label == y) / total,
                "precision": hits / picked,
                "recall": hits / every,
                "f1": 2 * hits / (picked + every),
                "brier": weight @ (probability - y) ** 2 / total,
                "lift": 10 * np.interp(total / 10, seen, positives) / actual,
                "calibration": weight @ probability / actual,
                "rate": actual / total,
            }
        return {name: float(value) for name, value in figures.items() if np.isfinite(value)}


def figures(predictions: Predictions) -> dict[str, float]:
    """ROC AUC, F1 and the other figures by name, leaving out any that is undefined for these rows.

    `lift` is the top decile's, and `calibration` is predicted over actual.
    """
    return _Ranking(predictions).figures(predictions.weight)


def reach(predictions: Predictions, share: float) -> float:
    """The share of all positives that lie in this top share of the rows."""
    positives, negatives = _Ranking(predictions).cumulative(predictions.weight)
    seen = positives + negatives
    return float(predictions.coverage * np.interp(share * seen[-1], seen, positives) / positives[-1])


def roc_auc(score: Array, y: Array, weight: Array | None = None) -> float:
    """The ROC AUC of any score; a half where one class is missing."""
    return figures(Predictions(score, y, y, np.ones(len(y)) if weight is None else weight)).get("roc_auc", 0.5)


def is_at_chance(predictions: Predictions) -> bool:
    """Whether guessing would reach this ROC AUC more than once in a hundred tries."""
    positives, negatives = int(predictions.y.sum()), int((~predictions.y).sum())
    error = np.sqrt((positives + negatives + 1) / (12 * max(positives * negatives, 1)))
    return bool(figures(predictions).get("roc_auc", 0.5) - 0.5 < _ONE_IN_A_HUNDRED * error)


def with_intervals(predictions: Predictions, names: Sequence[str], clusters: Array) -> dict[str, str]:
    """The named figures as 'value (low-high)', with 95% intervals from resampling whole customers or users."""
    ranking, random = _Ranking(predictions), np.random.default_rng(0)
    cluster = np.unique(clusters, return_inverse=True)[1]
    draws = [
        ranking.figures(predictions.weight * random.poisson(size=cluster.max() + 1)[cluster]) for _ in range(_RESAMPLES)
    ]
    found = ranking.figures(predictions.weight)
    return {
        name: spread(found[name], [draw[name] for draw in draws if name in draw]) for name in names if name in found
    }


def spread(value: float, draws: Sequence[float]) -> str:
    """The text 'value (low-high)', where the range holds the middle 95% of the draws."""
    low, high = np.quantile(draws, [0.025, 0.975])
    return f"{value:.3f} ({low:.3f}–{high:.3f})"


def curves(predictions: Predictions) -> Json:
    """Points for the report's ROC, gains, precision-recall and calibration charts."""
    weight = predictions.weight
    positives, negatives = _Ranking(predictions).cumulative(weight)
    recall, false_rate, seen = positives / positives[-1], negatives / negatives[-1], positives + negatives
    steps = np.unique(np.searchsorted(recall + false_rate, np.linspace(0, 2, 81)).clip(max=len(seen) - 1))
    order = np.argsort(predictions.probability, kind="stable")
    tenth = np.minimum(10 * np.cumsum(weight[order]) / weight.sum(), 9).astype(int)
    sums = [np.bincount(tenth, (weight * values)[order]) for values in (1, predictions.probability, predictions.y)]
    used = sums[0] > 0
    points: Mapping[str, tuple[Array, Array]] = {
        "roc": (false_rate[steps], recall[steps]),
        "gains": (seen[steps] / seen[-1], recall[steps]),
        "precision_recall": (predictions.coverage * recall[steps[1:]], positives[steps[1:]] / seen[steps[1:]]),
        "calibration": (sums[1][used] / sums[0][used], sums[2][used] / sums[0][used]),
    }
    return {name: np.round(pair, 5).tolist() for name, pair in points.items()}


def why_worse(candidate: Predictions, live_probability: Array) -> str | None:
    """The reason that a new model should not replace the live one, or None.

    There is a reason only if its log loss is higher beyond doubt.
    """
    y, weight = candidate.y, candidate.weight / max(candidate.weight.sum(), 1e-12)
    if min(y.sum(), (~y).sum()) < _FEWEST_TO_COMPARE:
        return None
    new, old = (-np.log(np.where(y, p, 1 - p).clip(1e-9)) for p in (candidate.probability, live_probability))
    difference = weight @ (new - old)
    error = np.sqrt(weight**2 @ (new - old - difference) ** 2)
    # A loss within 1% of the live one is no reason to keep an ageing model.
    if difference <= max(_STANDARD_ERRORS * error, 0.01 * weight @ old):
        return None
    return (
        f"On {len(y):,} rows that neither had seen, its log loss was {weight @ new:.4f} against the live model's "
        f"{weight @ old:.4f} (standard error of the difference {error:.4f})."
    )
