"""The panel that a job's feature SQL gives, and the model for a job's method."""

from dataclasses import dataclass
from typing import Any

from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation
from scoring.engine import features
from scoring.mortality.backtest import FEWEST_YEARS
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import Panel
from scoring.mortality.settings import MortalityContext


@dataclass(frozen=True)
class Series:
    rows: Relation
    everything: Panel
    # The recent years of the series that are forecast.
    recent: Panel
    skipped: list[str]


def read_series(context: MortalityContext) -> Series:
    """The series that the feature SQL gives on the as-of day. Those that ended long ago are not forecast."""
    rows = features.define(context)
    with features.explaining_errors(context):
        frame = context.warehouse.frame(f"""
            select region::varchar as region, sex::varchar as sex, age_group::varchar as age_group,
                year::integer as year,
                rate::double as rate, deaths::double as deaths, exposure::double as exposure
            from {rows} where rate is not null""")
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
    panel, settings = Panel.of(frame), context.settings
    last_years = panel.years[panel.last_position]
    has_ended = panel.years[-1] - last_years >= min(settings.max_age_years, settings.history_years)
    skipped = [f"{panel.label(row)} (ends in {last_years[row]})" for row in has_ended.nonzero()[0]]
    return Series(rows, panel, panel.series(~has_ended).window(panel.years[-1], settings.history_years), skipped)


def model_type(method: str) -> Any:
    """The model class for a job's `method`."""
    if method == "paper":
        from scoring.mortality.paper_model import PaperModel

        return PaperModel
    from scoring.mortality.panel_model import PanelModel

    return PanelModel


def forecast(context: MortalityContext, artifact: dict[str, Any], panel: Panel) -> Forecast:
    """The stored model's forecast to the job's horizon, or to the as-of day's year if that is later."""
    last_year = max(panel.years[-1] + context.settings.horizon_years, context.as_of.year)
    result: Forecast = model_type(context.settings.method).from_json(artifact).forecast(panel, last_year)
    return result
