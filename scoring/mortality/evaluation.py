"""`evaluate mortality`: rolling-origin backtests of both methods and the baselines."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from scoring.base.errors import ScoringError
from scoring.base.progress import track
from scoring.base.table import Table
from scoring.mortality import backtest
from scoring.mortality.baselines import Baseline, baselines
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import SERIES, Panel
from scoring.mortality.panel_model import PanelModel
from scoring.mortality.paper_model import PaperModel

_ORIGINS, _FEWEST_YEARS = 8, 6
# The baselines fit each series on its own, which is slow.
_MOST_SERIES = 60


def compare(panel: Panel, horizon: int, history_years: int) -> list[Table]:
    """Tables of each method's backtest errors: by years ahead, and one year ahead by year."""
    origins = backtest.origins(panel, _ORIGINS, _FEWEST_YEARS)
    if not origins:
        raise ScoringError(f"There are too few years to evaluate on: at least {_FEWEST_YEARS + 1} are needed.")
    sample = panel.series(
        np.isin(np.arange(len(panel)), np.random.default_rng(0).permutation(len(panel))[:_MOST_SERIES])
    )
    methods: dict[str, tuple[Panel, Callable[[Panel, int], Forecast]]] = {
        "default": (panel, lambda known, last_year: PanelModel.fit(known).forecast(known, last_year)),
        "paper": (
            panel if len(panel) <= 4 * _MOST_SERIES else sample,
            lambda known, last_year: PaperModel.fit(known).forecast(known, last_year),
        ),
        **{name: (sample, _as_forecast(baseline)) for name, baseline in baselines().items()},
    }
    parts = []
    for name in track(list(methods), "Comparing methods"):
        data, method = methods[name]
        parts.append(
            backtest.backtest(data, origins, horizon, history_years, method)
            .merge(sample.keys, on=SERIES)
            .assign(method=name)
        )
    rows = pd.concat(parts)

    def table(chosen: pd.DataFrame, column: str, title: str, note: str) -> Table:
        groups = chosen.sort_values(column, kind="stable").groupby([column, "method"], sort=False)
        return Table.of(
            ({column: int(key), "method": name, **backtest.errors(own)} for (key, name), own in groups), title, note
        )

    note = (
        f"{len(sample):,} of {len(panel):,} series, forecast from each year from {origins[0]} to {origins[-1]}. "
        f"Errors are in deaths per 1,000, and intervals at {backtest.LEVEL:.0%}."
    )
    return [
        table(rows, "ahead", "Mortality methods by years ahead", note),
        table(
            rows[rows.ahead == 1],
            "year",
            "One year ahead, by year",
            "A shock common to all regions shows as one year's low coverage.",
        ),
    ]


def _as_forecast(baseline: Baseline) -> Callable[[Panel, int], Forecast]:
    def forecast(panel: Panel, last_year: int) -> Forecast:
        current = panel.series(~np.isnan(panel.rate[:, -1]))
        mean, variance = baseline(current.log_rate, int(last_year - panel.years[-1]))
        # A baseline's own variance already holds the chance in a count of deaths.
        return Forecast(
            replace(current, size=np.full(current.size.shape, np.nan)), panel.years[-1] + 1, mean, variance, {}
        )

    return forecast
