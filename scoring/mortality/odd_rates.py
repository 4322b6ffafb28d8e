"""Single rates that are far from their own series, as a mistyped count makes them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scoring.mortality.panel import Panel

_FACTOR, _DEVIATIONS, _FEWEST_YEARS = 3, 8, 5


def set_aside(panel: Panel, first_year: int) -> tuple[Panel, list[str]]:
    """The panel without its odd rates from that year on, and each one in words."""
    log_rate = pd.DataFrame(panel.log_rate.T)
    usual = log_rate.rolling(7, center=True, min_periods=3).median().to_numpy().T
    apart = np.nan_to_num(panel.log_rate - usual)
    scatter = np.nan_to_num(1.05 * log_rate.diff().abs().median().to_numpy())[:, None]
    chance = np.sqrt(np.nan_to_num(1 / (np.exp(usual) * panel.size)))
    is_odd = np.abs(apart) > np.maximum(np.log(_FACTOR), _DEVIATIONS * np.maximum(scatter, chance))
    # With no counts, a rate among rare deaths can be anything, and the very oldest are no one's input.
    is_judged = (log_rate.count().to_numpy() >= _FEWEST_YEARS) & ~(panel.spans[:, 0] >= 100)
    is_judged &= ~((panel.rate == 0).any(axis=1) & np.isnan(panel.size).all(axis=1))
    is_odd &= is_judged[:, None] & (panel.years >= first_year)
    # Where much of a year is so, it is a catastrophe or another unit, and no slip.
    is_odd &= is_odd.sum(axis=0) <= max(1, len(panel) / 10)
    named = [
        f"{panel.label(row)} in {panel.years[year]} ({panel.rate[row, year]:.3g} against "
        f"{np.exp(usual[row, year]):.3g})"
        for row, year in np.argwhere(is_odd)
    ]
    blanked = replace(panel, rate=np.where(is_odd, np.nan, panel.rate), size=np.where(is_odd, np.nan, panel.size))
    return (blanked if named else panel), named
