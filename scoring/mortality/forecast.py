"""Forecasts of log rates, and the intervals that they give for the rate that will be observed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from scoring.learning.arrays import Array
from scoring.mortality.panel import Panel

_TAIL_DEGREES = 5
# Below this many expected deaths, chance is lopsided enough to be taken from the Poisson distribution.
_FEW_DEATHS = 30


@dataclass(frozen=True)
class Forecast:
    """The mean and variance of each series' log rate, as arrays of series by years from `first_year`.

    The variance leaves out chance in the count of deaths.
    """

    panel: Panel
    first_year: int
    mean: Array
    variance: Array
    bases: dict[str, Array]

    def bounds(self, level: float) -> tuple[Array, Array]:
        """The lower and upper bounds of the observed rate at this level, chance in the count of deaths included."""
        panel, rate = self.panel, np.exp(self.mean)
        size = panel.at_last(panel.size)[:, None]
        deaths, tail = rate * size, (1 - level) / 2
        # Student's t, scaled to the variance.
        quantile = stdtrit(_TAIL_DEGREES, 1 - tail) * np.sqrt((_TAIL_DEGREES - 2) / _TAIL_DEGREES)
        reach = np.minimum(quantile * np.sqrt(self.variance + np.nan_to_num(1 / deaths)), 10)
        lower, upper = rate * np.exp(-reach), rate * np.exp(reach)
        if (is_few := deaths < _FEW_DEATHS).any():
            from scipy.stats import nbinom

            shape = 1 / np.expm1(self.variance[is_few].clip(1e-6, 5))
            counts = nbinom(shape, shape / (shape + deaths[is_few]))
            # Half a death either way, since exposure will differ a little from last year's.
            per_death = (rate / deaths)[is_few]
            lower[is_few], upper[is_few] = (
                (counts.ppf(tail) - 0.5).clip(min=0) * per_death,
                (counts.ppf(1 - tail) + 0.5) * per_death,
            )
        # With no counts to go by, a series that has had a year without deaths can have another.
        lower[np.isnan(size[:, 0]) & ((panel.rate == 0).sum(axis=1) > tail * (~np.isnan(panel.rate)).sum(axis=1))] = 0
        return np.minimum(lower, rate), np.maximum(upper, rate)

    def rows(self, levels: Sequence[float]) -> pd.DataFrame:
        """One row for each series, level and year after the series' last observed one."""
        years = self.first_year + np.arange(self.mean.shape[1])
        series, step = np.nonzero(years > self.panel.years[self.panel.last_position][:, None])
        frame = self.panel.keys.iloc[series].assign(year=years[step], rate=np.exp(self.mean[series, step]))
        parts = []
        for level in levels:
            lower, upper = self.bounds(level)
            parts.append(frame.assign(rate_lower=lower[series, step], rate_upper=upper[series, step], level=level))
        return pd.concat(parts, ignore_index=True)
