"""A mortality run's answer, and the tables behind it: life expectancy, valuations and regional differences."""

from pathlib import Path
from typing import Any

from scoring.base.errors import counted, listed
from scoring.base.sqltext import literal
from scoring.base.table import Table
from scoring.engine.charts import Answer, Bars, Chart, Map, extremes
from scoring.mortality.settings import MortalityContext
from scoring.store.models import Model
from scoring.store.runs import Run

_MOST_ROWS = 12
_PENSION_AGE = 65
_LEAST_COVERAGE = 0.88
_WHO = "concat(region, ' (' || sex || ')')"


def _year(context: MortalityContext, run: Run) -> int:
    """The forecast year nearest to the run's own."""
    years = f"select year from results.mortality_forecasts where run_id = {run.run_id}"
    return int(context.warehouse.value(f"{years} order by abs(year - {run.as_of.year}) limit 1"))


def _at(age: int) -> str:
    return f"at {age or 'birth'}"


def _lives(context: MortalityContext, run: Run, year: int) -> list[dict[str, Any]]:
    """Each life table's figures at the youngest age, longest first."""
    return context.warehouse.table(f"""
        with own as (from results.life_tables where run_id = {run.run_id} and life_expectancy is not null),
        youngest as (from own where age = (select min(age) from own))
        select who, age, now, lower, upper, last_year, last, at_pension_age from (
            select {_WHO} as who, any_value(age) as age, max(year) as last_year, arg_max(life_expectancy, year) as last,
                max(life_expectancy) filter (year = {year}) as now,
                max(life_expectancy_lower) filter (year = {year}) as lower,
                max(life_expectancy_upper) filter (year = {year}) as upper
            from youngest group by 1
        ) left join (
            select {_WHO} as who, life_expectancy as at_pension_age from own
            where age = {_PENSION_AGE} and year = {year}
        ) using (who)
        where now is not null order by now desc, who""").records()


def _relative_rates(context: MortalityContext, run: Run, year: int) -> list[tuple[str, float, str]]:
    """Each region's rate over that of all, highest first, with the basis; none if there is only one."""
    found = context.warehouse.rows(f"""
        select region, any_value(relative_rate), any_value(basis) from results.mortality_pricing
        where run_id = {run.run_id} and year = {year} and relative_rate is not null
        group by 1 order by 2 desc, 1""")
    return found if len(found) > 1 else []


def answer(context: MortalityContext, model: Model, run: Run) -> Answer:
    warehouse, year, of_run = context.warehouse, _year(context, run), f"where run_id = {run.run_id}"
    ((regions, last_year, low, high, is_by_age),) = warehouse.rows(f"""
        select count(distinct region), max(year), min(rate) filter (year = {year}), max(rate) filter (year = {year}),
            count(distinct age_group) > 1
        from results.mortality_forecasts {of_run}""")
    lives, details = _lives(context, run, year), []
    query = f"from mortality_forecasts where job = {literal(run.job)} and year = {year} limit 10"
    if lives:
        figure = _span(lives[-1]["now"], lives[0]["now"])
        what = "the range of life expectancies" if len(lives) > 1 else "the life expectancy"
        claim = f"years is {what} {_at(lives[0]['age'])} forecast for {year}"
        details += [f"It is longest for {lives[0]['who']}, and shortest for {lives[-1]['who']}."] * (len(lives) > 1)
        query = f"from life_tables where job = {literal(run.job)} and year = {year} and age = {lives[0]['age']}"
    elif is_by_age:
        figure, claim = (
            f"{regions:,}",
            f"region{'s have' if regions != 1 else ' has'} mortality forecast to {last_year}",
        )
    else:
        figure, claim = _span(low, high), f"deaths per 1,000 are forecast for {year}, in {counted(regions, 'region')}"
    for region, ratio, _ in _relative_rates(context, run, year)[:1]:
        details.append(f"The death rate is highest in {region}, {ratio - 1:.0%} above the regions' average.")
    if shocks := warehouse.column(f"select year from results.mortality_shocks {of_run} order by 1"):
        details.append(f"Kept out of the trend as shocks: {listed(shocks)}.")
    coverage = model.validation.get("coverage")
    trust = (
        "The table is too short to test the intervals on."
        if coverage is None
        else f"In testing on past years, {coverage:.0%} of actual rates fell inside the 95% intervals."
    )
    if coverage is not None and coverage < _LEAST_COVERAGE:
        trust += " They were too narrow then, and may be again."
    return Answer(figure, claim, " ".join(details), trust, query)


def _span(low: float, high: float) -> str:
    return "–".join(dict.fromkeys(f"{each:.1f}" if high >= 1 else f"{each:.2g}" for each in (low, high)))


def charts(context: MortalityContext, run: Run) -> list[Chart]:
    year = _year(context, run)
    return [_life_expectancy(context, run, year), _valuations(context, run), *_regional_differences(context, run, year)]


def _life_expectancy(context: MortalityContext, run: Run, year: int) -> Table:
    lives, cut = extremes(_lives(context, run, year), _MOST_ROWS)
    rows = [
        {"For": each["who"], _at(each["age"]).capitalize(): f"{each['now']:.1f}"}
        | {"95% interval": f"{each['lower']:.1f}–{each['upper']:.1f}"}
        | ({f"At {_PENSION_AGE}": f"{each['at_pension_age']:.1f}"} if each["at_pension_age"] else {})
        | ({f"By {each['last_year']}": f"{each['last'] - each['now']:+.1f}"} if each["last_year"] > year else {})
        for each in lives
    ]
    return Table.of(rows, f"Life expectancy in {year}", f"The years still to live, if that year's rates held.{cut}")


def _valuations(context: MortalityContext, run: Run) -> Table:
    found = context.warehouse.rows(f"""
        select {_WHO}, age, first_year, interest_rate, value, value_stressed from results.mortality_valuations
        where run_id = {run.run_id} and product = 'annuity_due' and term_years is null
        qualify age = arg_min(age, (abs(age - {_PENSION_AGE}), age)) over () order by value desc, 1""")
    if not found:
        return Table([], [])
    (shown, cut), (_, age, year, interest, *_) = extremes(found, _MOST_ROWS), found[0]
    rows = [[who, f"{value:.2f}", f"{worst:.2f}", f"{worst / value - 1:+.1%}"] for who, *_, value, worst in shown]
    note = (
        f"What 1 a year for life, paid in advance from {year}, is worth at {100 * interest:g}% interest. Stressed is "
        f"the same if lives are as long as the model expects once in 200 tries.{cut}"
    )
    return Table(["For", "Value", "Stressed", "Margin"], rows, f"A life annuity {_at(age)}", note)


def _regional_differences(context: MortalityContext, run: Run, year: int) -> list[Chart]:
    if not (rates := _relative_rates(context, run, year)):
        return []
    (high, most, basis), (low, least, _) = rates[0], rates[-1]
    note = f"{high} is {most - 1:.0%} above the regions' average, and {low} {1 - least:.0%} below. " + (
        "Unless the rates were loaded age-adjusted or for one age, they also reflect how old a region's people are."
        if basis == "crude"
        else "Like ages are compared."
    )
    shown, cut = extremes(rates, _MOST_ROWS)
    bars = Bars(
        f"Mortality in {year}, with the average as 100",
        [(each[0], round(100 * each[1])) for each in shown],
        note=note + cut,
    )
    if not context.settings.geojson:
        return [bars]
    file = context.warehouse.workspace.path / Path(context.settings.geojson).expanduser()
    differences = {region: ratio - 1 for region, ratio, _ in rates}
    return [Map(f"Where mortality is higher in {year}", file, differences, note), bars]
