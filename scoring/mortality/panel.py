"""Mortality series side by side, as log rates on a common run of years."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from scoring.learning.arrays import Array

SERIES = ["region", "sex", "age_group"]
# With zero deaths there is no logarithm, so half a death stands in.
_LEAST_DEATHS = 0.5


@dataclass(frozen=True)
class Panel:
    """Mortality rates as arrays with a row for each series and a column for each year. A missing year is NaN."""

    keys: pd.DataFrame
    years: Array
    rate: Array
    # Deaths per unit of rate: NaN where the table has neither deaths nor exposure.
    size: Array

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Panel":
        series = frame.groupby(SERIES, dropna=False, sort=True).ngroup().to_numpy()
        keys = frame[SERIES].iloc[np.unique(series, return_index=True)[1]].reset_index(drop=True)
        years = np.arange(frame.year.min(), frame.year.max() + 1)
        rate, size = np.full((2, len(keys), len(years)), np.nan)
        cell = series, frame.year.to_numpy() - years[0]
        rate[cell] = frame.rate
        size[cell] = (
            (frame.exposure / 1000).fillna(frame.deaths / frame.rate.where(frame.rate > 0)).where(lambda size: size > 0)
        )
        return cls(keys, years, rate, size)

    def __len__(self) -> int:
        return len(self.keys)

    def series(self, chosen: Array) -> "Panel":
        """A panel of only the chosen series."""
        return Panel(self.keys[chosen].reset_index(drop=True), self.years, self.rate[chosen], self.size[chosen])

    def window(self, last_year: int, length: int) -> "Panel":
        """A panel of the `length` years up to `last_year`, with the series that have any value in them."""
        chosen = (self.years <= last_year) & (self.years > last_year - length)
        context = replace(self, years=self.years[chosen], rate=self.rate[:, chosen], size=self.size[:, chosen])
        return context.series(np.count_nonzero(~np.isnan(context.rate), axis=1) > 0)

    @property
    def group(self) -> Array:
        """For each series, the number of its sex and age group.

        Only series in one group share a path or lend each other data.
        """
        return np.asarray(self.keys.groupby(SERIES[1:], dropna=False, sort=True).ngroup())

    @property
    def last_position(self) -> Array:
        """For each series, the column of its last observed year."""
        return np.asarray(len(self.years) - 1 - np.argmax(~np.isnan(self.rate[:, ::-1]), axis=1))

    @property
    def floor(self) -> Array:
        """What stands in for a rate of zero: half a death, or else half the series' least rate."""
        least = np.where(self.rate > 0, self.rate, np.inf).min(axis=1, keepdims=True)
        overall = least.min() if np.isfinite(least.min()) else 0.01
        return np.where(
            np.isnan(self.size), np.where(np.isfinite(least), least, overall) / 2, _LEAST_DEATHS / self.size
        )

    @property
    def log_rate(self) -> Array:
        return np.log(np.where(self.rate == 0, self.floor, self.rate))

    @property
    def chance_variance(self) -> Array:
        """The variance that the chance count of deaths alone gives a log rate: one over the deaths to be expected."""
        rate = pd.DataFrame(self.rate.T).rolling(5, min_periods=1).mean().to_numpy().T
        return np.asarray(np.nan_to_num(1 / np.maximum(rate * self.size, 1)))

    def at_last(self, values: Array) -> Array:
        """Each series' entry in `values` for its last observed year."""
        return np.asarray(values[np.arange(len(self)), self.last_position])

    def label(self, row: int) -> str:
        """The series' region, sex and age group as one text."""
        key: Any = self.keys.iloc[row]
        return " ".join(key.dropna())
