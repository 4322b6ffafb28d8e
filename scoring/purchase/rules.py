"""The simple rules that `evaluate` sets beside the purchase models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array, sigmoid
from scoring.learning.calibration import best_threshold
from scoring.purchase import fitting
from scoring.purchase.fitting import Examples
from scoring.purchase.model import LogLinear


@dataclass(frozen=True)
class Predicted:
    probability: Array
    threshold: float
    # The chance that the row's user buys at all, where a method says.
    of_user: Array | None = None


# From training rows and the inputs to score.
Method = Callable[[Examples, Array], Predicted]


def available(inputs: Sequence[str], grain: str) -> dict[str, Method]:
    """The rules by name, as far as the feature SQL has the columns for them."""

    def column(*names: str) -> Callable[[Array], Array] | None:
        position = next((inputs.index(name) for name in names if name in inputs), None)
        return None if position is None else lambda x: x[:, position].astype(float)

    times, since_buy = column("times_bought", "buy_count"), column("days_since_buy", "hours_since_buy")
    sold, carted = column("item_buys_7d_per_100k", "item_buy_count"), column("hours_since_cart")
    since = column("days_since_event", "hours_since_event")
    found: dict[str, Method] = {"logistic regression": _logistic}
    if times and since_buy:
        # Most often bought first, and of those the latest.
        found["buy again"] = _ranking(lambda x: np.nan_to_num(times(x) + 1 / (2 + since_buy(x))))
    if sold and grain == "item":
        found["popularity"] = _ranking(lambda x: np.nan_to_num(sold(x)))
    if carted:
        found["carted in the last day"] = lambda _, x: Predicted((carted(x) <= 24).astype(float), 0.5)
    if since:
        found["recency"] = _ranking(lambda x: np.nan_to_num(1 / (1 + since(x))))
    return found


def _logistic(train: Examples, x: Array) -> Predicted:
    train = train[train.rows.weight > 0]
    rows, correction = fitting.balanced(fitting.thinned(train.rows))
    linear = LogLinear.fit(rows, train.is_amount)
    fitted = sigmoid(linear.margin(train.rows.x) + correction)
    return Predicted(
        sigmoid(linear.margin(x) + correction), best_threshold(fitted, train.rows.y, train.rows.weight, train.coverage)
    )


def _ranking(score: Callable[[Array], Array]) -> Method:
    def predict(train: Examples, x: Array) -> Predicted:
        # Scaled so far down that the threshold is tuned on the labels alone.
        threshold = best_threshold(1e-12 * score(train.rows.x), train.rows.y, train.rows.weight, train.coverage)
        return Predicted(1e-12 * score(x), threshold)

    return predict
