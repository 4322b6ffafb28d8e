"""Logistic regression, for the models that are blended with trees."""

import warnings

import numpy as np
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import LogisticRegression

from scoring.learning.arrays import Array
from scoring.learning.trees import Rows


def fit_logistic(rows: Rows, inverse_penalty: float) -> tuple[Array, float]:
    """The coefficients and the intercept. Stopping a little short of the optimum only shrinks them more."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=inverse_penalty, max_iter=200).fit(rows.x, rows.y, rows.weight)
    return model.coef_[0].astype(np.float64), float(model.intercept_[0])
