"""Series as a regression: each year's change from the rates before it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from scoring.learning.arrays import Array

LAGS = 3


def _filled(log_rate: Array) -> Array:
    """The log rates with gaps interpolated and the first value repeated in front, so every year has its lags."""
    filled = pd.DataFrame(log_rate.T).interpolate(limit_direction="both").to_numpy().T
    return np.column_stack([np.repeat(filled[:, :1], LAGS - 1, axis=1), filled])


def lag_rows(log_rate: Array) -> tuple[Array, Array, Array, Array]:
    """For each observed change: its lagged log rates, the change, its series and its year's position."""
    changes = np.diff(log_rate, axis=1)
    series, position = np.nonzero(~np.isnan(changes))
    lagged = np.lib.stride_tricks.sliding_window_view(_filled(log_rate), LAGS, axis=1)[series, position]
    return lagged, changes[series, position], series, position


def roll_forward(history: Array, steps: int, predict: Callable[[Array], tuple[Array, Array]]) -> tuple[Array, Array]:
    """Means and variances of the log rate, series by steps, from a model of the next change and its deviation."""
    lagged, means, variances = _filled(history)[:, -LAGS:], [], []
    for _ in range(steps):
        change, deviation = predict(lagged)
        lagged = np.column_stack([lagged[:, 1:], lagged[:, -1] + change])
        means.append(lagged[:, -1])
        variances.append(deviation**2)
    return np.column_stack(means), np.cumsum(np.column_stack(variances), axis=1)
