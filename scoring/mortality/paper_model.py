"""The paper's method: the double-layer GP on lagged rates and the region, pooled over similar regions."""

from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array, Json
from scoring.mortality import lags, similarity
from scoring.mortality.age_base import AgeBase
from scoring.mortality.double_layer_gp import DoubleLayerGP, default_kernels, default_second_kernel
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import Panel
from scoring.mortality.shocks import Shocks

# The kernels' parameters are the medians over this many pools. Each series' own pool then conditions the GPs.
_FITTED_POOLS = 4
_FEWEST_ROWS = 4
_DEVIATION_WITHOUT_DATA = 0.05


def _pool_rows(log_rate: Array, pool: Array, shocks: Shocks) -> tuple[Array, Array]:
    """The inputs and the changes to learn, less those that a shock made."""
    lagged, changes, series, position = lags.lag_rows(log_rate[pool])
    is_calm = shocks.jumps[position + 1] == 0
    return np.column_stack([lagged, np.eye(len(pool))[series]])[is_calm], changes[is_calm]


def _pools(panel: Panel) -> list[Array]:
    """For each series, the panel rows of its pool: itself first, then its peers."""
    return [np.append(row, peers[peers >= 0]) for row, peers in enumerate(similarity.nearest(panel)[0])]


@dataclass(frozen=True)
class PaperModel:
    # The log parameters of each base kernel, then of the second layer's.
    thetas: list[list[float]]

    @classmethod
    def fit(cls, panel: Panel, shocks: Shocks) -> PaperModel:
        pools, log_rate = _pools(panel), panel.log_rate
        samples = [_pool_rows(log_rate, pool, shocks) for pool in pools[:: -(-len(pools) // _FITTED_POOLS)]]
        fitted = [DoubleLayerGP().fit(x, y) for x, y in samples if len(y) >= _FEWEST_ROWS]
        kernels = [[gp.kernel_ for gp in (*model.bases_, model.second_)] for model in fitted]
        by_layer = zip(*(kernels or [[*default_kernels(), default_second_kernel()]]), strict=True)
        return cls([np.median([kernel.theta for kernel in layer], axis=0).tolist() for layer in by_layer])

    def forecast(self, panel: Panel, last_year: int, shocks: Shocks, ages: AgeBase | None) -> Forecast:
        log_rate, last = panel.log_rate, panel.last_position
        first, end = int(last.min()) + 1, last_year - panel.years[0] + 1
        mean, variance = np.zeros((len(panel), end - first)), np.ones((len(panel), end - first))
        for row, pool in enumerate(_pools(panel)):
            steps = end - last[row] - 1
            mean[[row], -steps:], variance[[row], -steps:] = self._roll(log_rate, pool, last[row], steps, shocks)
        # The GP's noise already holds the chance in a count of deaths, which a forecast's variance leaves out.
        variance = np.maximum(variance - panel.at_last(panel.chance_variance)[:, None], variance / 10)
        return Forecast(panel, panel.years[0] + first, mean, variance, shocks.risk)

    def _roll(self, log_rate: Array, pool: Array, last: int, steps: int, shocks: Shocks) -> tuple[Array, Array]:
        x, y = _pool_rows(log_rate, pool, shocks)
        history = log_rate[pool[:1], : last + 1]
        if len(y) < _FEWEST_ROWS:
            return lags.roll_forward(history, steps, lambda _: (np.zeros(1), np.full(1, _DEVIATION_WITHOUT_DATA)))
        defaults = [*default_kernels(), default_second_kernel()]
        *kernels, second = (
            kernel.clone_with_theta(np.array(theta)) for kernel, theta in zip(defaults, self.thetas, strict=True)
        )
        model, region = DoubleLayerGP(kernels, second, optimize=False).fit(x, y), np.eye(len(pool))[:1]
        return lags.roll_forward(
            history, steps, lambda lagged: model.predict(np.hstack([lagged, region]), return_std=True)
        )

    def to_json(self) -> Json:
        return vars(self)

    @classmethod
    def from_json(cls, saved: Json) -> PaperModel:
        return cls(**saved)

    @property
    def sizes(self) -> Json:
        """The paper has no GP over ages, so a long forecast is carried on by one of the usual sizes."""
        return {}

    @property
    def importance(self) -> dict[str, float]:
        return {}
