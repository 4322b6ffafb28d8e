"""A run's rows: the forecasts, and the tables that are worked out from them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from scoring.base.errors import listed
from scoring.base.sqltext import Relation, is_in, with_inputs
from scoring.engine.findings import Check, Scored
from scoring.learning.arrays import Json
from scoring.mortality import life_tables, outputs, projection, series, similarity
from scoring.mortality.panel import Panel
from scoring.mortality.settings import MortalityContext
from scoring.mortality.shocks import Shocks
from scoring.workspace.bundled import bundled_sql

_STEEPEST_FALL = 0.2


def score(context: MortalityContext, artifact: Json) -> Scored:
    warehouse, found = context.warehouse, series.read_series(context)
    blocks = found.recent
    shocks = series.shocks_in(context, blocks[0])
    # Each population's rows go to the warehouse as they are made, so that memory does not grow with them.
    tables = {
        output.name: warehouse.temp_table(
            f"made {output.name}",
            f"select {', '.join(f'null::{column.type} as {name}' for name, column in output.columns.items())} limit 0",
        )
        for output in (outputs.SCORES, *outputs.COMPUTED)
    }
    # One thread gives the same bits on any machine, and is the faster for matrices this small.
    with threadpool_limits(1, user_api="blas"):
        for name, frame in _frames(context, artifact, blocks, shocks):
            with warehouse.registered("incoming", frame) as incoming:
                warehouse.execute(f"insert into {tables[name]} by name from {incoming}")
    totals = warehouse.copy_in("totals", found.totals)
    seen = (
        f"Skipped, since their data ended long ago: {listed(found.skipped, most=200)}."
        if found.skipped
        else "None was skipped."
    )
    odd = (
        f"Left out, as too far from their own series: {listed(found.odd_rates)}."
        if found.odd_rates
        else "None was odd."
    )
    # Forecasts go on for the regions that a cut-off file lacks, so the newest year's are counted.
    regions = warehouse.value(
        f"select count(distinct region) from {found.rows} where year = (select max(year) from {found.rows})"
    )
    computed = {output.name: f"from {tables[output.name]}" for output in outputs.COMPUTED}
    return Scored(
        f"from {tables[outputs.SCORES.name]}",
        [
            Check("skipped_series", not found.skipped, seen, is_warning=True),
            _whole_year(blocks[0], shocks),
            Check("odd_rates", not found.odd_rates, odd, is_warning=True),
        ],
        count=regions,
        summaries=lambda scores: computed | _summaries(context, found.rows, scores, totals),
    )


def _whole_year(panel: Panel, shocks: Shocks) -> Check:
    """Deaths counted before a year was over, and not marked so, would pass as a sudden improvement."""
    change, is_counted = float(np.expm1(shocks.excess[-1])), np.nansum(panel.size[:, -1] * panel.rate[:, -1]) > 500
    return Check(
        "whole_year",
        bool(change > -_STEEPEST_FALL or shocks.is_shock[-1] or not is_counted),
        f"The rates of {panel.years[-1]} are {change:+.0%} from the path of the years before.",
        f'If its deaths are not all counted yet, add where = "year < {panel.years[-1]}" to the job.',
    )


def _frames(
    context: MortalityContext, artifact: Json, blocks: list[Panel], shocks: Shocks
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Rows, with the name of the table that they are for."""
    settings, last_year = context.settings, series.last_year(context, blocks[0])
    yield (
        "mortality_shocks",
        pd.DataFrame({"year": blocks[0].years, "excess": np.expm1(shocks.excess)})[shocks.is_shock],
    )
    for projected in series.projections(context, artifact, blocks):
        yield "mortality_forecasts", projected.forecast.through(last_year).rows(sorted(set(settings.levels)))
        panel = projection.modelled(projected.forecast.panel)
        peers, distances = similarity.nearest(panel)
        row, rank = np.nonzero(peers >= 0)
        lenders = panel.keys.region.to_numpy()[peers[row, rank]]
        yield (
            "similar_regions",
            panel.keys.iloc[row].assign(similar_region=lenders, rank=rank + 1, distance=distances[row, rank]),
        )
        for surface in () if series.cause(context) else life_tables.surfaces(projected):
            yield "life_tables", life_tables.life_table(surface, last_year)
            yield "mortality_valuations", life_tables.valuations(surface, settings.interest_rate)


def _summaries(context: MortalityContext, observed: Relation, scores: Relation, totals: Relation) -> dict[str, str]:
    """Queries for the dispersion, the pricing and the exceedances."""
    # Nightly runs repeat one forecast until the model changes, so each model's first run stands for the rest.
    first_runs = context.warehouse.column(
        "select arg_min(run_id, as_of) from audit.runs where job = ? and is_current and as_of < ? "
        "and pruned_at is null group by model_id",
        [context.job.name, context.as_of],
    )
    earlier = f"""(
        select forecasts.*, as_of from results.mortality_forecasts as forecasts join audit.runs using (run_id)
        where {is_in("run_id", first_runs)})"""
    rates = with_inputs(bundled_sql("mortality/regional_rates.sql"), features=observed, scores=scores, totals=totals)
    relations = {"features": observed, "regional_rates": f"({rates})", "earlier_forecasts": earlier}
    return {
        f"mortality_{name}": with_inputs(bundled_sql(f"mortality/{name}.sql"), **relations)
        for name in ("dispersion", "pricing", "exceedances")
    }
