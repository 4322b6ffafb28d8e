"""Training a job's method, measuring it on the latest years, and saying what the table turned out to hold."""

from collections.abc import Iterator

import numpy as np

from scoring.base.errors import listed
from scoring.engine.findings import Trained
from scoring.mortality import backtest, projection, series, single_ages
from scoring.mortality.panel import SERIES, Panel
from scoring.mortality.settings import MortalityContext

_VALIDATION_ORIGINS = 3


def train(context: MortalityContext) -> Trained:
    found = series.read_series(context)
    panel, validation = found.recent[0], {}
    model = series.fit(context, panel)
    if origins := backtest.origins(panel, _VALIDATION_ORIGINS):
        # One year of a table by age is many forecasts, and dear, so it is forecast once, for all of the years.
        steps = dict.fromkeys(origins, 1) if not panel.has_ages else {origins[0]: len(origins)}
        earlier = series.fit(context, panel.window(origins[0], found.history_years))
        known = {origin: panel.window(origin, found.history_years) for origin in steps}
        rows = backtest.against_observed(
            projection.modelled(panel),
            {
                origin: projection.project(
                    earlier, then, origin + steps[origin], series.shocks_in(context, then)
                ).forecast
                for origin, then in known.items()
            },
        )
        validation = backtest.errors(rows) | {"row_count": len(rows)}
    return Trained(model.to_json(), validation, model.importance, list(_notes(context, found, panel)))


def _notes(context: MortalityContext, found: series.Series, panel: Panel) -> Iterator[str]:
    yield f"Learnt from {len(panel):,} series, {panel.years[0]} to {panel.years[-1]}."
    if len(found.totals):
        names = [name for key in SERIES for name in sorted(set(found.totals[key].dropna()) - set(panel.keys[key]))]
        yield (
            f"{len(found.totals):,} series are totals of others{f' ({listed(names)})' if names else ''}. "
            "They are forecast apart, and left out of pricing."
        )
    shocks = series.shocks_in(context, panel)
    if shocks.is_shock.any():
        years = zip(panel.years[shocks.is_shock], np.expm1(shocks.excess[shocks.is_shock]), strict=True)
        yield f"Shock years, kept out of the trend: {listed(f'{year} ({excess:+.0%})' for year, excess in years)}."
    if cause := series.cause(context):
        yield f"The deaths are of one cause, {cause}, so there are no life tables."
    elif panel.keys.age_group.notna().any():
        tabled = single_ages.populations(panel)
        if missing := len(panel.population_rows) - len(tabled):
            yield (
                f"{missing:,} of {len(panel.population_rows):,} regions and sexes have no life table. One needs "
                f"several "
                "age groups with readable ages, and rates like those of all causes together."
            )
        if short := sum(not population.is_closed for population in tabled):
            yield f"{short:,} life tables stop short of old age, and give no life expectancy or value for life."
