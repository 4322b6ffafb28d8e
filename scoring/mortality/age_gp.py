"""A Gaussian process over age, sex, cohort and year for one population, solved by a Kalman filter.

A cell is one sex and age group. Its log rate is a level, plus the effect of its year of birth, plus a passing shock.
Each year the level moves by a lasting drift, a fading drift and a permanent shock, all smooth in age.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg import block_diag, cholesky
from scipy.linalg.lapack import dtrtri

from scoring.learning.arrays import Array

# A covariance over cells and years, as a sum of products: each term's matrix over cells, and its matrix over years.
Terms = tuple[Array, Array]

# The share of the fading drift that is kept each year.
_PERSISTENCE = 0.9
# Cohorts born this long after the last year are told apart; later ones have no effect of their own.
_LATER_COHORTS = 10


@dataclass(frozen=True)
class Sizes:
    """The standard deviation of each part, in log rate a year."""

    lasting: float
    # The yearly step of the lasting drift.
    turning: float
    fading: float
    permanent: float
    passing: float
    # The independent part of a passing shock, besides chance in the count of deaths.
    noise: float
    cohort: float = 0
    # The lasting drift that is expected before any data, up to old age.
    usual_drift: float = 0
    # The spread of the first year's level about the pilot.
    level: float = 0.3


@dataclass(frozen=True)
class Cells:
    """For each cell, its sex as a number, and its ages from `start` up to the birthday `end`."""

    sex: Array
    start: Array
    end: Array

    @property
    def middle(self) -> Array:
        return np.asarray((self.start + self.end) / 2)

    def kernel(self, length: float, between_sexes: float) -> Array:
        """Correlations that are smooth in age. Childhood is stretched, since its causes of death change quickly."""
        age = self.middle - 0.5
        place = age + 8 * np.log1p(age)
        return _matern(place, length) * np.where(self.sex[:, None] == self.sex, 1, between_sexes)

    def smoothed(self, log_rate: Array, deaths: Array) -> Array:
        """Rough log rates in which a cell with few deaths follows the neighbouring ages."""
        weights = self.kernel(4, 0.1) * (deaths + 0.5)
        own = deaths / (deaths + 10)
        return np.asarray(own * log_rate + (1 - own) * (weights @ log_rate) / weights.sum(axis=1))


def _matern(place: Array, length: float) -> Array:
    distance = np.sqrt(3) * np.abs(place[:, None] - place) / length
    return np.asarray((1 + distance) * np.exp(-distance))


def _basis(kernel: Array) -> Array:
    """The few columns whose outer product is nearly the kernel, so that the state stays small."""
    values, vectors = np.linalg.eigh(kernel)
    kept = values > 1e-3 * values[-1]
    return np.asarray(vectors[:, kept] * np.sqrt(values[kept]))


class Prior:
    """The kernels on some cells and years. Many populations can share one."""

    def __init__(self, cells: Cells, year_count: int, sizes: Sizes) -> None:
        self.cells, self.sizes, count = cells, sizes, len(cells.sex)
        # The sexes share a lasting drift, so that they never drift apart for good.
        self.lasting, self.fading = _basis(cells.kernel(40, 1)), sizes.fading * _basis(cells.kernel(18, 0.7))
        self.permanent = sizes.permanent**2 * (cells.kernel(25, 0.7) + cells.kernel(4, 0.5) / 4)
        self.passing = sizes.passing**2 * cells.kernel(40, 0.9) + sizes.noise**2 * np.eye(count)
        self.jump = cells.kernel(25, 0.9) + cells.kernel(4, 0.5) / 25
        turning, fading = sizes.turning * self.lasting, np.sqrt(1 - _PERSISTENCE**2) * self.fading
        # What each year to come brings to the cells: to their level, each drift, and that year alone.
        self.to_come = np.array([self.permanent, turning @ turning.T, fading @ fading.T, self.passing])
        # Improvement has always died away towards the oldest ages.
        self.usual_drift = sizes.usual_drift * np.clip((105 - cells.middle) / 25, 0, 1)
        self._births = np.arange(-cells.end.max(), year_count + _LATER_COHORTS - cells.start.min())[
            : None if sizes.cohort else 0
        ]
        cohorts = _matern(self._births, 4) + _matern(self._births, 16) + np.eye(len(self._births)) / 8
        self.covariance = block_diag(
            sizes.level**2 * (cells.kernel(4, 0.5) + np.eye(count) / 50),
            sizes.lasting**2 * np.eye(self.lasting.shape[1]),
            np.eye(self.fading.shape[1]),
            sizes.cohort**2 * cohorts,
        )
        self._cohorts = lru_cache(1)(self._shares_of_cohorts)
        ends = np.cumsum([0, count, self.lasting.shape[1], self.fading.shape[1], len(self._births)])
        # Where each part lies in the state.
        self.level_at, self.lasting_at, self.fading_at, self.cohort_at = map(slice, ends[:-1], ends[1:], strict=True)

    def log_rate(self, state: Array, year: int) -> Array:
        """Each cell's level plus the effect of its cohorts in that year, from a state or from rows of states."""
        if not self.sizes.cohort:
            return state[self.level_at]
        return np.asarray(state[self.level_at] + self._cohorts(year) @ state[self.cohort_at])

    def _shares_of_cohorts(self, year: int) -> Array:
        """Each cell's share of each cohort."""
        age, start, end = year - self._births, self.cells.start[:, None], self.cells.end[:, None]
        return np.asarray(((start <= age) & (age < end)) / (end - start))

    def parts(self, state: Array, year: int) -> tuple[Array, Array, Array]:
        """Each cell's log rate, lasting drift and fading drift, from a state or from rows of states."""
        return self.log_rate(state, year), self.lasting @ state[self.lasting_at], self.fading @ state[self.fading_at]

    def spread(self, covariance: Array, year: int) -> Array:
        """The covariances among each cell's own `parts`, as parts by parts by cells."""
        return np.array(
            [
                [
                    part[:, self.level_at].diagonal() + (part[:, self.cohort_at] * self._cohorts(year)).sum(axis=1),
                    (part[:, self.lasting_at] * self.lasting).sum(axis=1),
                    (part[:, self.fading_at] * self.fading).sum(axis=1),
                ]
                for part in self.parts(covariance, year)
            ]
        )

    def moved(self, state: Array) -> Array:
        """Rows of states one year on, before that year's shocks."""
        result = state.copy()
        result[self.level_at] += self.lasting @ state[self.lasting_at] + self.fading @ state[self.fading_at]
        result[self.fading_at] *= _PERSISTENCE
        return result

    @cached_property
    def step(self) -> Array:
        """The covariance that a year adds to the state."""
        return np.asarray(
            block_diag(
                self.permanent,
                self.sizes.turning**2 * np.eye(self.lasting.shape[1]),
                (1 - _PERSISTENCE**2) * np.eye(self.fading.shape[1]),
                np.zeros((len(self._births),) * 2),
            )
        )


class AgeGP:
    """The posterior in each year, given the years up to that one.

    `deaths` and `size` are cells by years, and a cell with no size was not observed. The expected deaths are the size
    times the rate. `pilot` is a rough log rate for the first year, and `jumps` the variance that a shock adds to each
    year's change in level. It can forecast from the year at `first_origin` and later ones.
    """

    def __init__(self, prior: Prior, deaths: Array, size: Array, pilot: Array, jumps: Array, first_origin: int) -> None:
        self.prior, self.log_likelihood = prior, 0.0
        level, self._states, self._spreads = prior.level_at, list[Array](), dict[int, Array]()
        # Each cell's log rate in each year, its passing shock included.
        self.fitted = np.zeros(deaths.shape)
        state, covariance = np.zeros(len(prior.covariance)), prior.covariance.copy()
        state[level] = pilot
        for year in range(deaths.shape[1]):
            if year:
                state, covariance = prior.moved(state), prior.moved(prior.moved(covariance).T) + prior.step
                state[level] += prior.usual_drift
                covariance[level, level] += jumps[year] * prior.jump
            if len(seen := np.flatnonzero(size[:, year] > 0)):
                self.fitted[:, year] = self._observe(
                    state, covariance, year, seen, deaths[seen, year], size[seen, year]
                )
            self.fitted[:, year] += prior.log_rate(state, year)
            self._states.append(state)
            if year >= first_origin:
                self._spreads[year] = prior.spread(covariance, year)
        self._covariance = covariance

    def _observe(self, state: Array, covariance: Array, year: int, seen: Array, deaths: Array, size: Array) -> Array:
        """Each cell's passing shock, after updating the state and its covariance in place with one year's deaths."""
        prior = self.prior
        shared = prior.log_rate(covariance, year)[seen]
        spread = (prior.log_rate(shared.T, year) + prior.passing[:, seen])[seen]
        expected = size * np.exp(prior.log_rate(state, year)[seen])
        # The Poisson likelihood as a normal one about each cell's likeliest count, which also suits no deaths at all.
        trust = 1 / (spread.diagonal() * expected)
        likeliest = (deaths + trust * expected) / (1 + trust)
        miss = np.log(likeliest / expected) + deaths / likeliest - 1
        root = cholesky(spread + np.diag(1 / likeliest), lower=True, check_finite=False)
        whiten, _ = dtrtri(root, lower=True)
        miss, gain = whiten @ miss, whiten @ shared
        state += gain.T @ miss
        covariance -= gain.T @ gain
        poisson = (deaths - 0.5) * np.log(likeliest) - likeliest + (deaths - likeliest) ** 2 / likeliest / 2
        self.log_likelihood += poisson.sum() - np.log(root.diagonal()).sum() - miss @ miss / 2
        return np.asarray(prior.passing[:, seen] @ (whiten.T @ miss))

    def forecast(self, origin: int, ahead: Array) -> tuple[Array, Array]:
        """The mean and variance of each cell's log rate so many years after an origin, as cells by years."""
        prior, state, reach = self.prior, self._states[origin], _reach(ahead)
        _, lasting, fading = prior.parts(state, origin)
        levels = np.column_stack([prior.log_rate(state, origin + step) for step in ahead])
        variance = np.einsum("ijc,ijh->ch", self._spreads[origin], reach[:, None] * reach)
        variance += np.einsum("kcc,khh->ch", prior.to_come, _to_come(ahead))
        return levels + np.column_stack([lasting + prior.usual_drift, fading]) @ reach[1:], variance

    def joint(self, cells: Array, ahead: Array) -> Terms:
        """The covariance of these cells over all these years after the last."""
        prior, last, reach = self.prior, len(self._states) - 1, _reach(ahead)
        known = [each for part in prior.parts(self._covariance, last) for each in prior.parts(part.T, last)]
        over_years = [np.outer(one, other) for other in reach for one in reach]
        return np.array([*known, *prior.to_come])[:, cells][:, :, cells], np.array([*over_years, *_to_come(ahead)])


def _reach(ahead: Array) -> Array:
    """How much of the level, the lasting drift and the fading drift is in the log rate so many years on."""
    return np.stack([np.ones(ahead.shape), ahead, (1 - _PERSISTENCE**ahead) / (1 - _PERSISTENCE)])


def _to_come(ahead: Array) -> Array:
    """How each of `Prior.to_come` covaries between the years ahead. A drift's step moves all later levels."""
    _, lasting, fading = _reach((ahead[:, None] - np.arange(1, ahead.max() + 1)).clip(min=0))
    return np.array([np.minimum(ahead[:, None], ahead), lasting @ lasting.T, fading @ fading.T, np.eye(len(ahead))])
