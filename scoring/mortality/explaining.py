"""What `explain` shows of one forecast: its inputs, bases, lenders, shocks, and the life table that it is part of."""

import numpy as np

from scoring.base.sqltext import is_row
from scoring.base.table import Table
from scoring.engine.kind import Row
from scoring.learning.arrays import Json
from scoring.mortality import life_tables, projection, series, similarity
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import SERIES, Panel
from scoring.mortality.settings import MortalityContext


def explain(context: MortalityContext, artifact: Json, row: Row) -> list[Table]:
    found = series.read_series(context)
    blocks = found.recent
    observed = context.warehouse.table(
        f"select year, rate, deaths, exposure from {found.rows} where {is_row(row, SERIES)} and year >= "
        f"{blocks[0].years[0]} order by year"
    )
    shocks = series.shocks_in(context, blocks[0])
    years = zip(
        blocks[0].years[shocks.is_shock].tolist(), np.expm1(shocks.excess[shocks.is_shock]).tolist(), strict=True
    )
    tables = [observed.titled("Inputs: the observed rates"), Table(["year", "excess"], list(years), "Shock years")]
    for projected in series.projections(context, artifact, blocks):
        panel = projected.forecast.panel
        for own in _rows_of(panel, row):
            tables += [_bases(projected.forecast, own, row["year"]), _lenders(projection.modelled(panel), row)]
            tables += _life(context, projected, own, row["year"])
    return [table for table in tables if table.rows]


def _rows_of(panel: Panel, row: Row) -> list[int]:
    """The panel's row for a result's series, if it has one."""
    keys = panel.keys.fillna("")
    return list(np.flatnonzero((keys == [row[column] or "" for column in SERIES]).all(axis=1)).tolist())


def _bases(forecast: Forecast, own: int, year: int) -> Table:
    # The bases speak for the years that they were weighed on.
    steps = {means.shape[1] - 1 for _, means in forecast.bases.values()}
    step = min([year - forecast.first_year, *steps])
    rows = [
        (name, float(np.exp(mean)), weight, "up" if mean > forecast.mean[own, step] else "down")
        for name, (weight, means) in forecast.bases.items()
        if not np.isnan(mean := means[own, step])
    ]
    later = "Later years improve as the GP over ages does." if forecast.years[step] < year else ""
    return Table(["base", "rate", "weight", "pushes"], rows, f"Base forecasts for {forecast.years[step]}", later)


def _lenders(panel: Panel, row: Row) -> Table:
    peers, distances = similarity.nearest(panel)
    rows = [
        (panel.label(peer), float(distance), float(panel.at_last(panel.rate)[peer]))
        for own in _rows_of(panel, row)
        for peer, distance in zip(peers[own], distances[own], strict=True)
        if peer >= 0
    ]
    return Table(["region", "distance", "last_rate"], rows, "Similar regions, which lent data")


def _life(context: MortalityContext, projected: projection.Projection, own: int, year: int) -> list[Table]:
    """The life table's row and the valuations at the series' first age, and the rates that those rest on."""
    age = projected.forecast.panel.spans[own, 0]
    population = next((each for each in projected.populations if own in (*each.rows, *each.oldest_rows)), None)
    if not population or series.cause(context) or age not in population.ages:
        return []
    surface = life_tables.Surface(projected, population)
    table = life_tables.life_table(surface, max(year, surface.years[0]))
    values = life_tables.valuations(surface, context.settings.interest_rate).astype({"term_years": "Int64"})
    force, _ = surface.along_cohort(int(age - population.ages[0]))
    alive = np.exp(force - np.cumsum(force))
    path = [
        (int(surface.years[step]), int(age + step), float(-np.expm1(-force[step])), float(alive[step]))
        for step in range(0, len(force) - 1, 5)
    ]
    return [
        *(
            Table.of(frame.astype(object).where(frame.notna(), None).to_dict("records"), title)
            for title, frame in (
                ("Life table", table[(table.age == age) & (table.year == year)].drop(columns=["region", "sex"])),
                ("Valuations", values[values.age == age].drop(columns=["region", "sex"])),
            )
        ),
        Table(["year", "age", "death_probability", "still_alive"], path, "The cohort that is valued, every five years"),
    ]
