"""The report's charts for a table by age: life expectancy, improvement and an annuity's value."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from scoring.base.sqltext import Relation
from scoring.engine.charts import Band, Chart, Heatmap, Line, Lines
from scoring.mortality import life_tables
from scoring.mortality.panel import Panel
from scoring.mortality.settings import MortalityContext
from scoring.mortality.single_ages import CENTENARIAN

_MOST_FANS, _MOST_LARGE_FANS = 200, 3
_GROUP_YEARS, _MOST_COLUMNS = 5, 60


def fans(context: MortalityContext, run: int, blocks: list[Panel]) -> list[Lines]:
    """Life expectancy at each table's youngest age, observed and forecast."""
    forecasts = context.warehouse.frame(f"""
        from results.life_tables where run_id = {run} and life_expectancy is not null
        qualify age = min(age) over (partition by region, sex) and dense_rank() over (order by region, sex) <=
            {_MOST_FANS}
        order by region, sex, year""")
    observed = pd.concat([life_tables.observed(block) for block in blocks])
    groups, charts = forecasts.groupby(["region", "sex", "age"], dropna=False, sort=False), []
    for (region, sex, age), own in groups:
        past = observed.merge(own[["region", "sex", "age"]].head(1).astype(observed[["region", "sex"]].dtypes))
        years, start = past.year.tolist()[-1:] + own.year.tolist(), past.life_expectancy.tolist()[-1:]
        lines = [
            Line("Observed", past.year.tolist(), past.life_expectancy.tolist()),
            Line("Forecast, with its 95% interval", years, start + own.life_expectancy.tolist(), is_dashed=True),
        ]
        band = Band(years, start + own.life_expectancy_lower.tolist(), start + own.life_expectancy_upper.tolist())
        who, at = " ".join(name for name in (region, sex) if isinstance(name, str)), f"at {age or 'birth'}"
        is_small = groups.ngroups > _MOST_LARGE_FANS
        title = f"{who}, {at}" if is_small else f"Life expectancy {at}: {who}"
        charts.append(Lines(title, "", "" if is_small else "Years", lines, [band], x_format="year", is_small=is_small))
    return charts


def improvement(context: MortalityContext, scores: Relation, panel: Panel) -> Iterator[Chart]:
    """The yearly fall in rates by age and year, over all regions and sexes, observed and then forecast."""
    last = int(panel.years[-1])
    rows = context.warehouse.frame(
        f"select distinct region, sex, age_group, year, rate from {scores} where year > {last}"
    )
    rows = panel.keys.reset_index().merge(rows.astype(panel.keys.dtypes))
    ahead = rows.pivot(index="index", columns="year", values="rate").reindex(range(len(panel)))
    rates = np.hstack([panel.rate, ahead.to_numpy()[:, : max(_MOST_COLUMNS - len(panel.years), 10)]])
    deaths = rates * panel.at_last(panel.with_sizes().size)[:, None]
    is_shown, is_pair = panel.spans[:, 0] < CENTENARIAN, ~np.isnan(np.diff(deaths))
    starts, group = np.unique(panel.spans[is_shown, 0] // _GROUP_YEARS * _GROUP_YEARS, return_inverse=True)
    before, after = (
        pd.DataFrame(np.where(is_pair, each, 0)[is_shown]).groupby(group).sum().to_numpy() + 0.5
        for each in (deaths[:, :-1], deaths[:, 1:])
    )
    # A single year's changes are mostly chance.
    falls = -np.expm1(gaussian_filter(np.log(after / before), (0.5, 1), mode="nearest"))
    years = (panel.years[1] + np.arange(falls.shape[1])).tolist()
    note = "How fast rates fell at each age. A diagonal band is a generation that does better or worse than the rest."
    title = "Yearly improvement in death rates, smoothed"
    yield Heatmap(title, "Age", years, starts.astype(int).tolist(), falls.tolist(), "Falling", "Rising", last, note)


def annuities(context: MortalityContext, run: int) -> Iterator[Chart]:
    """The value of a life annuity by age, for each sex, averaged over the regions."""
    rows = context.warehouse.rows(f"""
        select coalesce(sex, 'All'), list(age order by age), list(value order by age), any_value(interest_rate)
        from (
            select sex, age, avg(value) as value, any_value(interest_rate) as interest_rate
            from results.mortality_valuations
            where run_id = {run} and product = 'annuity_due' and term_years is null and age between 50 and 95
            group by all
        ) group by sex order by sex limit 4""")
    if rows:
        title = f"A life annuity of 1 a year, at {100 * rows[0][3]:g}% interest"
        yield Lines(title, "Age", "Present value", [Line(sex, ages, values) for sex, ages, values, _ in rows])
