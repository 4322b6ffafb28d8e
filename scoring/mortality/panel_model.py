"""The default method: base GPs for each series, and a second GP on their out-of-time forecasts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from scoring.learning.arrays import Array, Json
from scoring.mortality import age_sizes
from scoring.mortality.age_base import AgeBase
from scoring.mortality.bases import AGE_BASE, TIME_BASES, Bases
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import Panel
from scoring.mortality.shocks import Shocks

# A calm spell is little reason to narrow intervals.
_LEAST_SCALE = 0.9
# The age GP's sizes already hold the bad winters, for which the risk of shocks allows again.
_SCALE_BY_AGE = 0.87
_BACKTEST_YEARS, _FEWEST_YEARS = 8, 5
# Tables by age are for the long run, so their bases are judged over it too.
_AHEAD, _AHEAD_BY_AGE = (1, 2, 3), (1, 3, 10)
_LAYER_TWO_PRIOR = 0.2
# Neighbouring ages miss together, so a year's many ages count as this many series at most.
_MOST_AGES = 8


@dataclass(frozen=True)
class PanelModel:
    """A weight for each base, how much wider or narrower intervals must be, and the sizes of the age GP's parts."""

    weights: list[float]
    scale: float
    sizes: Json = field(default_factory=dict)

    @classmethod
    def fit(cls, panel: Panel, shocks: Shocks) -> PanelModel:
        """The weights and scale learnt from the bases' backtest.

        The second layer is a GP about the bases' prior average, with a linear kernel on their leans and an effect for
        each year.
        """
        sizes = age_sizes.fit(panel, shocks) if panel.has_ages else {}
        horizons = _AHEAD_BY_AGE if panel.has_ages else _AHEAD
        ages = AgeBase(panel, shocks, sizes, _BACKTEST_YEARS + max(horizons)) if panel.has_ages else None
        bases = Bases(panel, shocks, ages)
        cases = list(_backtest(bases, horizons))
        counts_as = 2 / len(horizons) * min(1, _MOST_AGES / (panel.group.max() + 1))
        precision, evidence = np.eye(len(bases.names)) / _LAYER_TWO_PRIOR**2, np.zeros(len(bases.names))
        for leans, misses in cases:
            # Half of a year's misses is common to all series, so many series do not count as many years.
            common, total = 1 / (len(misses) + 1), leans.sum(axis=0)
            precision += counts_as * (leans.T @ leans - common * np.outer(total, total))
            evidence += counts_as * (leans.T @ misses.clip(-4, 4) - common * total * misses.clip(-4, 4).sum())
        shift = np.linalg.solve(precision, evidence)
        squares = [np.mean((misses - leans @ shift).clip(-4, 4) ** 2) for leans, misses in cases]
        # The model's own variance counts as much as a full backtest.
        prior_cases = _BACKTEST_YEARS * len(horizons)
        scale = np.sqrt((sum(squares) + prior_cases) / (len(squares) + prior_cases))
        weights = bases.prior + shift - bases.prior * shift.sum()
        return cls(weights.tolist(), float(max(scale, _LEAST_SCALE)), sizes)

    def forecast(self, panel: Panel, last_year: int, shocks: Shocks, ages: AgeBase | None) -> Forecast:
        bases, now = Bases(panel, shocks, ages), len(panel.years) - 1
        first = int(panel.last_position.min()) + 1
        # The filter has carried a series that stopped early on to each later year, beside the others' data.
        steps = [bases.forecast(target, np.zeros(1, dtype=int)) for target in range(first, now + 1)]
        steps.append(bases.forecast(now, np.arange(1, last_year - panel.years[-1] + 1)))
        means, variance = (np.concatenate(parts, axis=-1) for parts in zip(*steps, strict=True))
        # A table's totals over all ages have other bases than those that were weighed.
        weights = np.array(self.weights) if len(self.weights) == len(bases.names) else bases.prior
        return Forecast(
            panel,
            panel.years[0] + first,
            np.tensordot(weights, means, 1),
            (self.scale * (_SCALE_BY_AGE if ages else 1)) ** 2 * variance,
            shocks.risk,
            {name: (float(weight), mean) for name, weight, mean in zip(bases.names, weights, means, strict=True)},
        )

    def to_json(self) -> Json:
        return vars(self)

    @classmethod
    def from_json(cls, saved: Json) -> PanelModel:
        return cls(**saved)

    @property
    def importance(self) -> dict[str, float]:
        return dict(zip((*TIME_BASES, AGE_BASE), self.weights, strict=False))


def _backtest(bases: Bases, horizons: tuple[int, ...]) -> Iterator[tuple[Array, Array]]:
    """For each past forecast of a calm year: each base's lean from the prior average, and the miss.

    Leans and misses are in standard deviations.
    """
    panel, last = bases.panel, len(bases.panel.years) - 1
    earliest = last - _BACKTEST_YEARS - (max(horizons) - 1) * panel.has_ages
    for origin in range(max(_FEWEST_YEARS - 1, earliest), last):
        ahead = np.array([step for step in horizons if last - _BACKTEST_YEARS < origin + step <= last])
        if not len(ahead):
            continue
        means, variance = bases.forecast(origin, ahead)
        for step, target in enumerate(origin + ahead):
            usable = ~np.isnan(panel.log_rate[:, [origin, target]]).any(axis=1)
            if usable.any() and not bases.shocks.is_shock[target]:
                own = means[:, usable, step].T
                average, chance = own @ bases.prior, panel.chance_variance[usable, target]
                deviation = np.sqrt(variance[usable, step] + chance)
                yield (
                    (own - average[:, None]) / deviation[:, None],
                    (panel.log_rate[usable, target] - average) / deviation,
                )
