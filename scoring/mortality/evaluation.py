"""`evaluate mortality`: rolling-origin backtests of both methods and the baselines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from scoring.base.errors import ScoringError
from scoring.base.progress import track
from scoring.base.table import Table
from scoring.mortality import age_baselines, backtest, life_tables, projection, series
from scoring.mortality.baselines import Baseline, baselines
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import SERIES, Panel
from scoring.mortality.projection import TESTED_YEARS, Projection
from scoring.mortality.settings import MortalityContext

_ORIGINS, _FEWEST_YEARS = 8, 6
# Most baselines fit each series on its own, which is slow.
_MOST_SERIES = 60
_SHOWN_AHEAD = (1, 3, 5, TESTED_YEARS)
_OLD_AGES, _PENSION_AGE = (60, 90), 65

Method = Callable[[Panel, int], Projection]


def compare(context: MortalityContext) -> list[Table]:
    """Tables of each method's backtest errors. A table by age adds the actuary's models, over ten years."""
    found, horizon = series.read_series(context), context.settings.horizon_years
    panel = projection.modelled(found.blocks[0])
    origins = backtest.origins(panel, _ORIGINS, _FEWEST_YEARS)
    if not origins:
        raise ScoringError(f"There are too few years to evaluate on: at least {_FEWEST_YEARS + 1} are needed.")
    if panel.has_ages:
        # Further apart, so that several have ten years after them.
        origins, horizon = backtest.origins(panel, 2 * _ORIGINS, _FEWEST_YEARS)[::-2][::-1], max(horizon, TESTED_YEARS)
    sample = panel.series(np.random.default_rng(0).permutation(len(panel)).argsort() < _MOST_SERIES)
    methods: dict[str, tuple[Panel, Method]] = {
        "default": (panel, partial(_own, context, "default", panel, found.history_years)),
        "paper": (
            panel if len(panel) <= 4 * _MOST_SERIES and not panel.has_ages else sample,
            partial(_own, context, "paper", panel, found.history_years),
        ),
        **{name: (sample, partial(_baseline, baseline)) for name, baseline in baselines().items()},
    }
    old = panel.series((panel.spans[:, 0] >= _OLD_AGES[0]) & (panel.spans[:, 1] <= _OLD_AGES[1]))
    if panel.has_ages:
        methods["Lee-Carter"] = panel, partial(age_baselines.project, age_baselines.lee_carter)
    if len(old) and old.has_ages:
        methods["Cairns-Blake-Dowd"] = old, partial(age_baselines.project, age_baselines.cairns_blake_dowd)
    rows, lives = {}, {}
    with threadpool_limits(1, user_api="blas"):
        for name in track(list(methods), "Comparing methods"):
            data, method = methods[name]
            made = {origin: method(data.window(origin, found.history_years), origin + horizon) for origin in origins}
            rows[name] = backtest.against_observed(data, {origin: each.forecast for origin, each in made.items()})
            if data is not sample or len(sample) == len(panel):
                lives[name] = _life_expectancies(panel, made)
    span = f"forecast from {len(origins)} years between {origins[0]} and {origins[-1]}"
    units = f"Errors are in deaths per 1,000, and intervals at {backtest.LEVEL:.0%}."
    sampled = _stacked({name: own for name, own in rows.items() if methods[name][0] is not old}, sample)
    if panel.has_ages:
        sampled = sampled[sampled.ahead.isin([*_SHOWN_AHEAD, horizon])]
    tables = [
        _errors(
            sampled,
            "ahead",
            "Mortality methods by years ahead",
            f"{len(sample):,} of {len(panel):,} series, {span}. {units}",
        ),
        _errors(
            sampled[sampled.ahead == 1],
            "year",
            "One year ahead, by year",
            "A shock common to all regions shows as one year's low coverage.",
        ),
    ]
    if panel.has_ages:
        tables += _by_age(rows, lives, panel, old, [*_SHOWN_AHEAD, horizon])
    return tables


def _own(
    context: MortalityContext, method: str, whole: Panel, history_years: int, known: Panel, last_year: int
) -> Projection:
    shocks = series.shocks_in(context, whole.window(known.years[-1], history_years))
    return projection.project(series.model_type(method).fit(known, shocks), known, last_year, shocks)


def _baseline(baseline: Baseline, panel: Panel, last_year: int) -> Projection:
    current = panel.series(~np.isnan(panel.rate[:, -1]))
    mean, variance = baseline(current.log_rate, int(last_year - panel.years[-1]))
    # A baseline's own variance already holds the chance in a count of deaths.
    unsized = replace(current, size=np.full(current.size.shape, np.nan))
    return Projection(Forecast(unsized, panel.years[-1] + 1, mean, variance))


def _stacked(rows: Mapping[str, pd.DataFrame], chosen: Panel) -> pd.DataFrame:
    return pd.concat([own.merge(chosen.keys, on=SERIES).assign(method=name) for name, own in rows.items()])


def _errors(rows: pd.DataFrame, column: str, title: str, note: str) -> Table:
    groups = rows.sort_values(column, kind="stable").groupby([column, "method"], sort=False)
    return Table.of(
        ({column: int(key), "method": name, **backtest.errors(own)} for (key, name), own in groups), title, note
    )


def _by_age(
    rows: Mapping[str, pd.DataFrame], lives: Mapping[str, pd.DataFrame], panel: Panel, old: Panel, shown: Sequence[int]
) -> list[Table]:
    tables = []
    for title, chosen, names in (
        ("All ages", panel, ("default", "Lee-Carter")),
        (f"Ages {_OLD_AGES[0]} to {_OLD_AGES[1] - 1}", old, ("default", "Lee-Carter", "Cairns-Blake-Dowd")),
    ):
        if all(name in rows for name in names):
            own = _stacked({name: rows[name] for name in names}, chosen)
            note = f"All {len(chosen):,} series of these ages. log_mse_over_last_value weighs every age alike."
            tables.append(_errors(own[own.ahead.isin(shown)], "ahead", f"{title}, by years ahead", note))
    found = [own.assign(method=name) for name, own in lives.items() if len(own)]
    if not found:
        return tables
    stacked = pd.concat(found)
    stacked = stacked[stacked.ahead.isin(shown)].sort_values(["age", "ahead"], kind="stable")
    records = (
        {
            "age": int(age),
            "ahead": int(ahead),
            "method": name,
            "mae": float((own.life_expectancy - own.actual).abs().mean()),
            "bias": float((own.life_expectancy - own.actual).mean()),
            "coverage": float(own.actual.between(own.life_expectancy_lower, own.life_expectancy_upper).mean()),
            "width": float((own.life_expectancy_upper - own.life_expectancy_lower).mean()),
        }
        for (age, ahead, name), own in stacked.groupby(["age", "ahead", "method"], sort=False)
    )
    return [*tables, Table.of(records, "Life expectancy, by years ahead", "Errors are in years.")]


def _life_expectancies(panel: Panel, made: Mapping[int, Projection]) -> pd.DataFrame:
    """Each forecast of life expectancy, at the youngest age and at pension age, beside the one that was observed."""
    tables = [
        life_tables.life_table(surface, int(panel.years[-1])).assign(
            ahead=lambda rows, origin=origin: rows.year - origin
        )
        for origin, each in made.items()
        for surface in life_tables.surfaces(each)
        if surface.population.is_closed
    ]
    if not tables or not len(observed := life_tables.observed(panel)):
        return pd.DataFrame()
    observed = observed[observed.age.isin([observed.age.min(), _PENSION_AGE])]
    return pd.concat(tables).merge(
        observed.rename(columns={"life_expectancy": "actual"}), on=["region", "sex", "age", "year"]
    )
