"""BG/NBD (Fader, Hardie and Lee, 2005), the usual baseline for whether a customer will buy again."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, gammaln

from scoring.learning.arrays import Array


def chance_of_buying(repeats: Array, last: Array, age: Array, weight: Array, horizon: float) -> Array:
    """Each customer's chance of a buy within the horizon, from a model fitted to these customers.

    `repeats` counts the buys after the first. `last` and `age` are the days from the first to the last, and to now.
    """

    def log_terms(logs: Array) -> tuple[Array, Array]:
        """The log-likelihood of each history if the customer is still alive, and if they left at their last buy."""
        r, alpha, a, b = np.exp(logs)
        common = gammaln(r + repeats) - gammaln(r) + r * np.log(alpha) + betaln(a, b + repeats) - betaln(a, b)
        gone = np.log(a / (b + np.maximum(repeats, 1) - 1)) - (r + repeats) * np.log(alpha + last)
        return common - (r + repeats) * np.log(alpha + age), np.where(repeats > 0, common + gone, -np.inf)

    def loss(logs: Array) -> float:
        return -float(np.average(np.logaddexp(*log_terms(logs)), weights=weight))

    logs = minimize(loss, np.log([0.5, 20, 0.5, 3]), method="L-BFGS-B", bounds=[(-8, 10)] * 4).x
    alive, gone = log_terms(logs)
    r, alpha = np.exp(logs[:2])
    return np.asarray(
        np.exp(alive - np.logaddexp(alive, gone)) * (1 - ((alpha + age) / (alpha + age + horizon)) ** (r + repeats))
    )
