"""The purchase model as it is stored and scored: trees blended with a logistic model on logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array, Json, blended
from scoring.learning.logistic import fit_logistic
from scoring.learning.trees import Rows, Trees


def _logarithm(column: Array) -> Array:
    return np.asarray(np.copysign(np.log1p(np.abs(column)), column))


@dataclass(frozen=True)
class LogLinear:
    """For each input, a `slope` on its logarithm about a `centre`, and the term of a `blank`. Terms average zero."""

    terms: Sequence[Json]
    intercept: float

    @classmethod
    def fit(cls, rows: Rows, is_amount: Sequence[bool]) -> LogLinear:
        used = np.flatnonzero(is_amount)
        logs = _logarithm(rows.x[:, used])
        is_blank = np.isnan(logs)
        centre = np.nansum(logs, axis=0, dtype=np.float64) / np.maximum((~is_blank).sum(axis=0), 1)
        design = np.hstack([np.nan_to_num(logs - centre), is_blank - is_blank.mean(axis=0)], dtype=np.float32)
        # The floor keeps a rare flag from being scaled up past the penalty.
        scale = np.maximum(design.std(axis=0), 0.2)
        coefficients, intercept = fit_logistic(rows.with_x(design / scale), 0.02)
        slopes, blanks = (coefficients / scale).reshape(2, -1)
        terms = [
            {
                "position": int(position),
                "slope": slope,
                "centre": middle,
                "offset": -blank * share,
                "blank": blank * (1 - share),
            }
            for position, slope, middle, blank, share in zip(
                used, slopes.tolist(), centre.tolist(), blanks.tolist(), is_blank.mean(axis=0).tolist(), strict=True
            )
        ]
        return cls(terms, intercept)

    @staticmethod
    def _term(x: Array, term: Json) -> Array:
        values = _logarithm(x[:, term["position"]]) * term["slope"] + (term["offset"] - term["slope"] * term["centre"])
        return np.asarray(np.where(np.isnan(values), term["blank"], values))

    def margin(self, x: Array) -> Array:
        total = np.full(len(x), self.intercept)
        for term in self.terms:
            total += self._term(x, term)
        return total

    def contributions(self, x: Array) -> Array:
        total = np.zeros(x.shape)
        for term in self.terms:
            total[:, term["position"]] = self._term(x, term)
        return total


@dataclass(frozen=True)
class Stage:
    """The chance of one thing: that a row is bought, or that a user buys at all."""

    trees: Trees
    # None for the paper's method, whose trees also take a blank for 0.
    linear: LogLinear | None
    # The log-odds that undo the sampling of rows with no buy.
    correction: float = 0
    blend: Sequence[float] = (1, 0, 0)

    def _for_trees(self, x: Array) -> Array:
        return x if self.linear else np.nan_to_num(x)

    def margins(self, x: Array) -> Array:
        """Log-odds from the trees and from the logistic model, as two columns."""
        linear = self.linear.margin(x) if self.linear else np.zeros(len(x))
        return np.column_stack([self.trees.margin(self._for_trees(x)), linear]) + self.correction

    def probability(self, x: Array) -> Array:
        return blended(self.margins(x), self.blend)

    def contributions(self, x: Array) -> Array:
        """What each input adds to the log-odds of each row."""
        from_trees = self.blend[0] * self.trees.contributions(self._for_trees(x))
        return from_trees + self.blend[1] * self.linear.contributions(x) if self.linear else from_trees

    def to_json(self) -> Json:
        return vars(self) | {"trees": self.trees.saved, "linear": self.linear and vars(self.linear)}

    @classmethod
    def from_json(cls, saved: Json) -> Stage:
        linear = saved["linear"] and LogLinear(**saved["linear"])
        return cls(Trees(saved["trees"]), linear, saved["correction"], saved["blend"])


@dataclass(frozen=True)
class PurchaseModel:
    """The chance that a row is bought. With a stage for `users`, that of `rows` is given that the user buys at all."""

    rows: Stage
    threshold: float = 0.5
    users: Stage | None = None
    # The positions of the inputs that the users' stage takes.
    user_inputs: Sequence[int] = ()

    def probabilities(self, x: Array) -> list[Array]:
        """The chance of each row, and that of its user buying at all, which is NaN without that stage."""
        if not self.users:
            return [self.rows.probability(x), np.full(len(x), np.nan)]
        of_user = self.users.probability(x[:, self.user_inputs])
        return [of_user * self.rows.probability(x), of_user]

    def probability(self, x: Array) -> Array:
        return self.probabilities(x)[0]

    def contributions(self, x: Array) -> Array:
        """What each input adds to the log-odds of each row, over both stages."""
        total = self.rows.contributions(x)
        if self.users:
            total[:, self.user_inputs] += self.users.contributions(x[:, self.user_inputs])
        return total

    def to_json(self) -> Json:
        users = {"users": self.users.to_json(), "user_inputs": self.user_inputs} if self.users else {}
        return self.rows.to_json() | {"threshold": self.threshold} | users

    @classmethod
    def from_json(cls, saved: Json) -> PurchaseModel:
        users = Stage.from_json(saved["users"]) if "users" in saved else None
        return cls(Stage.from_json(saved), saved["threshold"], users, saved.get("user_inputs", ()))
