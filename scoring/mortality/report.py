"""The mortality part of the report."""

from collections.abc import Iterator
from itertools import groupby

from scoring.engine.charts import Band, Chart, Line, Lines, Section
from scoring.mortality import age_charts, findings, series
from scoring.mortality.settings import MortalityContext
from scoring.store.runs import Run

_MOST_FANS = 200
_SHOWN_YEARS = 20
_LABEL = "concat_ws(' ', region, sex, age_group)"


def _rate_fans(context: MortalityContext, scores: str) -> Iterator[Chart]:
    warehouse = context.warehouse
    forecasts = warehouse.rows(f"""
        select {_LABEL}, level, list(year order by year), list(rate order by year), list(rate_lower order by year),
            list(rate_upper order by year)
        from {scores}
        group by region, sex, age_group, level
        -- Past the limit, every region keeps its first series.
        qualify dense_rank() over (partition by region order by sex, age_group) <= greatest(1,
            {_MOST_FANS} // count(distinct region) over ())
            and dense_rank() over (order by region) <= {_MOST_FANS}
        order by region, sex, try_cast(regexp_extract(age_group, '[0-9]+') as integer), age_group, level desc""")
    observed = {
        label: (years[-_SHOWN_YEARS:], rates[-_SHOWN_YEARS:])
        for label, years, rates in warehouse.rows(
            f"select {_LABEL}, list(year order by year), list(rate order by year) from ({context.known('mortality')}) "
            "group by all"
        )
    }
    for label, own in groupby(forecasts, key=lambda row: row[0]):
        levels, (past_years, past) = list(own), observed.get(label, ([], []))
        start_year, start = past_years[-1:], past[-1:]
        bands = [Band(start_year + ahead, start + lower, start + upper) for _, _, ahead, _, lower, upper in levels]
        lines = [
            Line("Observed", past_years, past),
            Line("Forecast", start_year + levels[0][2], start + levels[0][3], is_dashed=True),
        ]
        yield Lines(label, "", "", lines, bands, x_format="year", is_small=True)


def _spread(context: MortalityContext, run: int) -> list[Chart]:
    dispersion = context.warehouse.rows(
        f"select year, coefficient_of_variation, theil_index from results.mortality_dispersion where run_id = {run} "
        "and region_count > 1 order by 1"
    )
    years = [row[0] for row in dispersion]
    return [
        Lines(
            f"Spread among regions: {title}",
            "",
            title[0].upper() + title[1:],
            [Line(title, years, [row[column] for row in dispersion])],
            x_format="year",
            note="A rising line means that the regions' rates are moving apart.",
        )
        for column, title in ((1, "coefficient of variation"), (2, "Theil index"))
    ]


def section(context: MortalityContext, run: Run) -> Section:
    warehouse, scores = context.warehouse, f"(from results.mortality_forecasts where run_id = {run.run_id})"
    charts, lives = _spread(context, run.run_id), []
    if warehouse.count(f"results.life_tables where run_id = {run.run_id}"):
        blocks = series.read_series(context).recent
        lives = age_charts.fans(context, run.run_id, blocks)
        improvement = age_charts.improvement(context, scores, blocks[0])
        charts = [*lives, *improvement, *age_charts.annuities(context, run.run_id), *charts]
    if lives:
        fans = "Life expectancy in years: observed, and forecast with its 95% interval" * lives[0].is_small
    else:
        charts += _rate_fans(context, scores)
        fans = f"Deaths per 1,000: observed, and forecast with its {max(context.settings.levels):.0%} interval"
    return Section(findings.charts(context, run), charts, fans)
