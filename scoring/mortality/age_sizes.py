"""Fitting the sizes of the age GP's parts to a table, by its marginal likelihood."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scoring.learning.arrays import Array, Json
from scoring.mortality.age_base import USUAL_SIZES, Counts
from scoring.mortality.age_gp import Sizes
from scoring.mortality.panel import Panel
from scoring.mortality.shocks import Shocks

# The others act over decades, of which a table has too few to tell.
_FITTED = ("fading", "permanent", "passing", "noise")
# The prior deviation of each log size about the usual one, and the step by which its likelihood is felt out.
_SPREAD, _STEP = 0.3, 0.5
# The parts are smooth in age, so five-year groups show them as well as single ages, and far sooner.
_GROUP_YEARS = 5
_MOST_REGIONS = 5


def fit(panel: Panel, shocks: Shocks) -> Json:
    """The fitted sizes by name: for the nation and, where there are several, for a region."""
    start, end = panel.spans.T
    is_single = (end - start == 1) & (start > 0)
    first = np.where(is_single, start // _GROUP_YEARS * _GROUP_YEARS, start)
    counts = Counts(
        panel, np.column_stack([np.maximum(first, is_single), np.where(is_single, first + _GROUP_YEARS, end)])
    )
    # Only their likelihood is wanted, and no forecast.
    never = len(panel.years)
    usual = replace(USUAL_SIZES["nation"], cohort=0)
    fitted = {"nation": _likeliest(usual, lambda sizes: counts.nation(sizes, shocks.jumps, never).log_likelihood)}
    if len(counts.size) > 1:
        nation = counts.nation(replace(usual, **fitted["nation"]), shocks.jumps, never)
        by_deaths = np.argsort(-counts.deaths.sum(axis=(1, 2)), kind="stable")
        sample = by_deaths[:: -(-len(by_deaths) // _MOST_REGIONS)]
        fitted["region"] = _likeliest(
            USUAL_SIZES["region"],
            lambda sizes: sum(
                each.log_likelihood for each in counts.regions(sample, nation, sizes, shocks.jumps, never)
            ),
        )
    return fitted


def _likeliest(usual: Sizes, log_likelihood: Callable[[Sizes], float]) -> dict[str, float]:
    """Sizes near the posterior's mode, from a parabola along each size in turn."""

    def scaled(logs: Array) -> dict[str, float]:
        return {name: getattr(usual, name) * float(np.exp(log)) for name, log in zip(_FITTED, logs, strict=True)}

    def merit(logs: Array) -> float:
        return log_likelihood(replace(usual, **scaled(logs))) - float(logs @ logs) / _SPREAD**2 / 2

    logs = np.zeros(len(_FITTED))
    for step in _STEP * np.eye(len(_FITTED)):
        below, here, above = (merit(logs + side * step) for side in (-1, 0, 1))
        logs += step * np.clip((above - below) / 2 / max(2 * here - above - below, 1e-9), -2.5, 2.5)
    return scaled(logs)
