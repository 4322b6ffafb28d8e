"""Rates at every single age, from a population's age groups, closed at the oldest ages."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from scoring.learning.arrays import Array
from scoring.mortality.panel import Panel
from scoring.sources.mortality.ages import OLDEST_AGE, usual_rate

# From this age there are too few people to model, so the rates come from those below it.
CENTENARIAN = 100
# Every schedule is taken to reach this rate a year at this age, and to creep on towards 1.
_PLATEAU_AGE, _PLATEAU_RATE, _PLATEAU_SLOPE = 110, 0.72, 0.1
# A table that stops short of this age says too little about the rest of life.
_OLD_AGE = 75
_WIDEST_GAP = 15


@dataclass(frozen=True)
class Population:
    """One region and sex: the panel's rows for its age groups, youngest first, and their ages."""

    rows: Array
    start: Array
    end: Array
    # The rows for centenarians, which the closed schedule gives.
    oldest_rows: Array

    @property
    def is_closed(self) -> bool:
        """Whether the schedule runs to the end of life."""
        return bool(self.start[-1] >= _OLD_AGE)

    @cached_property
    def ages(self) -> Array:
        """Where the schedule is not closed, an open last group has no known ages."""
        last = OLDEST_AGE + 1 if self.is_closed else self.start[-1] if np.isinf(self.end[-1]) else self.end[-1]
        return np.arange(int(self.start[0]), int(last))

    @cached_property
    def _interpolation(self) -> tuple[Array, Array]:
        """Logits at single ages are straight between the groups' middles: a weight for each group, and a constant."""
        middle = np.where(np.isinf(self.end), self.start + 5, (self.start + self.end) / 2)
        values = np.eye(len(middle) + 1)[:-1]
        if self.end[0] == 1 and middle[1] > 1.5:
            # Infants' rates say nothing of children's.
            middle, values = np.insert(middle, 1, 1.5), np.insert(values, 1, values[1], axis=0)
        if self.is_closed:
            plateau, ends = np.zeros((2, values.shape[1])), np.array([_PLATEAU_AGE, OLDEST_AGE])
            plateau[:, -1] = logit(_PLATEAU_RATE) + _PLATEAU_SLOPE * (ends - _PLATEAU_AGE)
            middle, values = np.append(middle, ends + 0.5), np.vstack([values, plateau])
        # Within the first and the last group an adult's rate goes on as between the groups.
        below = values[0] - (values[1] - values[0]) * (middle[0] >= 35)
        middle = np.array([2 * middle[0] - middle[1], *middle, 2 * middle[-1] - middle[-2]])
        values = np.vstack([below, values, 2 * values[-1] - values[-2]])
        found = np.column_stack([np.interp(self.ages + 0.5, middle, column) for column in values.T])
        return found[:, :-1], found[:, -1:]

    @property
    def weights(self) -> Array:
        """How much each single age moves with each group."""
        return self._interpolation[0]

    def force(self, log_rate: Array) -> Array:
        """Deaths per person-year as single ages by years, from the groups' log rates per 1,000.

        A group's single ages give its rate back, in the life table's own population.
        """
        weights, constant = self._interpolation
        wanted = logit(np.minimum(np.exp(log_rate) / 1000, 0.95))
        knots, is_within = wanted.copy(), self.end <= self.ages[-1] + 1
        is_matched = (self.end - self.start > 1) & (is_within | self.is_closed)
        for _ in range(20 * bool(is_matched.any())):
            found = self.grouped(expit(weights @ knots + constant), self.start[is_matched], self.end[is_matched])
            knots[is_matched] += wanted[is_matched] - logit(found)
        return np.asarray(expit(weights @ knots + constant))

    def grouped(self, force: Array, start: Array, end: Array) -> Array:
        """The rates of age groups, with each single age weighted by the years lived in it."""
        lived = np.exp(force / 2 - np.cumsum(force, axis=0))
        members = (start.clip(max=OLDEST_AGE)[:, None] <= self.ages) & (self.ages < end[:, None])
        return np.asarray((members @ (lived * force)) / (members @ lived))


def populations(panel: Panel) -> list[Population]:
    """The regions and sexes whose rates by age can be those of a life table."""
    if not panel.has_ages:
        return []
    found, mean_rate = [], np.nanmean(panel.rate, axis=1) / 1000
    for every in panel.population_rows:
        every = every[np.argsort(panel.spans[every, 0], kind="stable")]
        is_oldest = panel.spans[every, 0] >= CENTENARIAN
        rows = every[~is_oldest]
        start, end = panel.spans[rows].T
        # Too wide a gap cannot be bridged, so the table starts above it.
        first = max((np.flatnonzero(start[1:] - end[:-1] > _WIDEST_GAP) + 1).tolist(), default=0)
        old = [mean_rate[row] / usual_rate(age) for row, age in zip(rows, start, strict=True) if age >= _OLD_AGE]
        # One cause of death, or a wrong unit, would give lives of centuries or of days.
        if len(rows) - first > 1 and 0.3 < np.mean(old or [1]) < 10:
            found.append(Population(rows[first:], start[first:], end[first:], every[is_oldest & bool(old)]))
    return found
