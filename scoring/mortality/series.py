"""The panel that a job's feature SQL gives, and its forecast by the job's method."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation
from scoring.engine import features
from scoring.learning.arrays import Json
from scoring.mortality import odd_rates, projection, totals
from scoring.mortality.backtest import FEWEST_YEARS
from scoring.mortality.panel import Panel
from scoring.mortality.projection import Projection
from scoring.mortality.settings import MortalityContext
from scoring.mortality.shocks import Shocks
from scoring.mortality.single_ages import CENTENARIAN
from scoring.sources.mortality.ages import OLDEST_AGE
lazy from scoring.mortality.panel_model import PanelModel
lazy from scoring.mortality.paper_model import PaperModel

# A lifetime's trend needs a longer past than the next few years' do.
_HISTORY_YEARS, _HISTORY_YEARS_BY_AGE = 20, 40


@dataclass(frozen=True)
class Series:
    rows: Relation
    # Every year of the series that are forecast, as tables in which nobody counts twice. The first has the most detail.
    blocks: list[Panel]
    history_years: int
    # The keys of the series that are totals of others.
    totals: pd.DataFrame
    skipped: list[str]
    odd_rates: list[str]

    @property
    def recent(self) -> list[Panel]:
        """The years of each block that the model sees."""
        return [block.window(block.years[-1], self.history_years) for block in self.blocks]


def read_series(context: MortalityContext) -> Series:
    """The series that the feature SQL gives on the as-of day. Those that ended long ago are not forecast."""
    # Where nobody lived, a rate of 0 is no rate.
    rows = f"(from {features.define(context)} where rate is not null and exposure is distinct from 0)"
    with features.explaining_errors(context):
        frame = context.warehouse.frame(f"""
            select region::varchar as region, sex::varchar as sex, age_group::varchar as age_group,
                year::integer as year,
                rate::double as rate, deaths::double as deaths, exposure::double as exposure
            from {rows}""")
    _refuse_unusable(context, frame)
    panel, settings = Panel.of(frame), context.settings
    history = settings.history_years
    if history == "auto":
        history = _HISTORY_YEARS if np.isnan(panel.spans).all() else _HISTORY_YEARS_BY_AGE
    panel, odd = odd_rates.set_aside(panel, panel.years[-1] - history + 1)
    last_years = panel.years[panel.last_position]
    # In some years nobody reaches the oldest ages, which is no end of their data.
    is_oldest, lasts_to = panel.spans[:, 0] >= CENTENARIAN, last_years.copy()
    for own in panel.population_rows:
        lasts_to[own[is_oldest[own]]] = last_years[own].max()
    has_ended = panel.years[-1] - lasts_to >= min(settings.max_age_years, history)
    skipped = [f"{panel.label(row)} (ends in {last_years[row]})" for row in has_ended.nonzero()[0]]
    is_live = ~has_ended & (panel.years[-1] - last_years < history)
    found = totals.find(panel) if has_ended.any() else np.zeros((len(panel), 3), dtype=bool)
    found[is_live] = totals.find(panel.series(is_live).window(panel.years[-1], history))
    blocks = totals.blocks(panel.series(is_live), found[is_live])
    return Series(rows, blocks, history, panel.keys[found.any(axis=1)], skipped, odd)


def _refuse_unusable(context: MortalityContext, frame: pd.DataFrame) -> None:
    if (
        frame.duplicated(["region", "sex", "age_group", "year"]).any()
        or not frame.rate.between(0, 1e9).all()
        or frame.year.isna().any()
    ):
        raise ScoringError(
            f"sql/{context.settings.features} must return each series and year once, with a rate of 0 or more."
        )
    if frame.year.nunique() < FEWEST_YEARS:
        raise ScoringError(
            f"There is too little to train on: {counted(frame.year.nunique(), 'year')} of rates before "
            f"{context.as_of.year}, and at least {FEWEST_YEARS} are needed. Load earlier years."
        )


def cause(context: MortalityContext) -> str | None:
    """The one cause of death that a load says it holds, if any does."""
    loads = context.source("mortality").loads_at(context)
    return next((load.mapping["cause"] for load in loads if "cause" in load.mapping), None)


def model_type(method: str) -> Any:
    """The model class for a job's `method`."""
    if method == "paper":
        return PaperModel

    return PanelModel


def shocks_in(context: MortalityContext, panel: Panel) -> Shocks:
    return Shocks.of(projection.modelled(panel), context.settings.shock_years)


def fit(context: MortalityContext, panel: Panel) -> Any:
    return model_type(context.settings.method).fit(projection.modelled(panel), shocks_in(context, panel))


def last_year(context: MortalityContext, panel: Panel) -> int:
    """The job's horizon, or the as-of day's year if that is later."""
    return int(max(panel.years[-1] + context.settings.horizon_years, context.as_of.year))


def projections(context: MortalityContext, artifact: Json, blocks: list[Panel]) -> Iterator[Projection]:
    """The stored model's forecast of each block. By age it runs for a lifetime, whatever the horizon."""
    model, shocks = model_type(context.settings.method).from_json(artifact), shocks_in(context, blocks[0])
    for block in blocks:
        end = max(last_year(context, block), block.years[-1] + (OLDEST_AGE + 1) * block.has_ages)
        yield projection.project(model, block, end, shocks)
