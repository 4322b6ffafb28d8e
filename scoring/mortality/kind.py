"""The mortality job, as the engine sees it."""

from collections.abc import Sequence
from datetime import date

from scoring.base.errors import ScoringError, counted, listed
from scoring.base.sqltext import Relation, is_in, is_row, same_key, with_inputs
from scoring.base.table import Table
from scoring.engine.charts import Section
from scoring.engine.findings import Check, Freshness, Scored, SourceRows, Trained
from scoring.engine.kind import JobKind, Row
from scoring.learning.arrays import Json
from scoring.mortality import outputs
from scoring.mortality.settings import MortalityContext, MortalitySettings
from scoring.store.models import Model
from scoring.store.runs import Run
from scoring.workspace.bundled import bundled_sql

_SERIES = ("region", "sex", "age_group")
_VALIDATION_ORIGINS = 3


class Mortality(JobKind[MortalitySettings]):
    name = "mortality"
    settings_type = MortalitySettings
    source = "mortality"
    scores, summaries = outputs.SCORES, outputs.SUMMARIES
    feature_columns = (*_SERIES, "year", "rate", "deaths", "exposure")
    counted = "regions"
    # The Gaussian processes are conditioned on the known rates each time that they forecast.
    refits_to_score = True

    def freshness(self, context: MortalityContext) -> Freshness:
        newest = context.warehouse.value(f"select max(year) from ({context.known('mortality')})")
        if newest is None:
            raise ScoringError(
                f"There are no mortality rates for years before {context.as_of.year}. "
                "Load some with `scoring load mortality`."
            )
        age, limit = context.as_of.year - newest, context.settings.max_age_years
        seen = f"The newest mortality year is {newest}, {counted(age, 'year')} back; the limit is {limit}."
        check = Check("freshness", age <= limit, seen, "Load later years, or raise max_age_years.")
        return Freshness(date(newest, 12, 31), [check])

    def training_data(self, context: MortalityContext) -> dict[str, str]:
        total = "sum(md5_number_lower(rows::varchar)::hugeint)::varchar"
        return {"rows": str(context.warehouse.value(f"select {total} from ({context.known('mortality')}) as rows"))}

    def train(self, context: MortalityContext, live: Model | None) -> Trained:
        from scoring.mortality import backtest, series

        found, model_type = series.read_series(context), series.model_type(context.settings.method)
        model, panel, validation = model_type.fit(found.recent), found.recent, {}
        if origins := backtest.origins(panel, _VALIDATION_ORIGINS):
            rows = backtest.backtest(
                panel, origins, 1, len(panel.years), lambda then, year: model_type.fit(then).forecast(then, year)
            )
            validation = backtest.errors(rows) | {"row_count": len(rows)}
        notes = [f"Learnt from {len(panel):,} series, {panel.years[0]} to {panel.years[-1]}."]
        return Trained(model.to_json(), validation, model.importance, notes)

    def score(self, context: MortalityContext, artifact: Json) -> Scored:
        import numpy as np

        from scoring.mortality import series, similarity

        found = series.read_series(context)
        panel = found.recent
        forecasts = context.warehouse.copy_in(
            "forecasts", series.forecast(context, artifact, panel).rows(sorted(set(context.settings.levels)))
        )
        peers, distances = similarity.nearest(panel)
        row, rank = np.nonzero(peers >= 0)
        lenders = panel.keys.region.to_numpy()[peers[row, rank]]
        similar = context.warehouse.copy_in(
            "similar regions",
            panel.keys.iloc[row].assign(similar_region=lenders, rank=rank + 1, distance=distances[row, rank]),
        )
        seen = (
            f"Skipped, since their data ended long ago: {listed(found.skipped, most=200)}."
            if found.skipped
            else "None was skipped."
        )
        query = (
            "select * replace (region::varchar as region, sex::varchar as sex, age_group::varchar as age_group) "
            f"from {forecasts}"
        )
        # Forecasts go on for the regions that a cut-off file lacks, so the newest year's are counted.
        regions = context.warehouse.value(
            f"select count(distinct region) from {found.rows} where year = (select max(year) from {found.rows})"
        )
        return Scored(
            query,
            [Check("skipped_series", not found.skipped, seen, is_warning=True)],
            count=regions,
            summaries=lambda scores: {**_summaries(context, found.rows, scores), "similar_regions": f"from {similar}"},
        )

    def source_rows(self, context: MortalityContext) -> SourceRows:
        return SourceRows(context.known("mortality"), _SERIES, "year")

    def realised(self, context: MortalityContext, runs: Sequence[Run]) -> dict[int, dict[str, float]]:
        """The realised errors by run id, for each run that forecast a year that is now known.

        A run is measured on its widest interval.
        """
        from scoring.mortality.backtest import errors

        newest = context.warehouse.value(f"select max(year) from ({context.known('mortality')})")
        due = {run.run_id: run.data_through.year for run in runs if run.data_through.year < newest}
        if not due:
            return {}
        rows = context.warehouse.frame(f"""
            select run_id, old.year, level, old.rate, rate_lower, rate_upper, new.rate as actual
            from results.mortality_forecasts as old join ({context.known("mortality")}) as new
                on {same_key((*_SERIES, "year"), "old", "new")}
            where {is_in("run_id", due)}
            qualify level = max(level) over (partition by run_id)""")
        return {
            int(run_id): {
                f"realised_{name}": value
                for name, value in (errors(own) | {"row_count": len(own), "level": own.level.max()}).items()
            }
            for run_id, own in rows.groupby("run_id")
        }

    def explain(self, context: MortalityContext, artifact: Json, row: Row) -> list[Table]:
        import numpy as np

        from scoring.mortality import series, similarity

        found = series.read_series(context)
        panel = found.recent
        forecast = series.forecast(context, artifact, panel)
        own = [panel.label(each) for each in range(len(panel))].index(
            " ".join(row[column] for column in _SERIES if row[column] is not None)
        )
        step, weights = (
            row["year"] - forecast.first_year,
            series.model_type(context.settings.method).from_json(artifact).importance,
        )
        bases = [
            (
                name,
                float(np.exp(means[own, step])),
                weights[name],
                "up" if means[own, step] > forecast.mean[own, step] else "down",
            )
            for name, means in forecast.bases.items()
        ]
        peers, distances = (values[own] for values in similarity.nearest(panel))
        similar = [
            (panel.label(peer), float(distance), float(panel.at_last(panel.rate)[peer]))
            for peer, distance in zip(peers, distances, strict=True)
            if peer >= 0
        ]
        observed = context.warehouse.table(
            f"select year, rate, deaths, exposure from {found.rows} where {is_row(row, _SERIES)} and year >= "
            f"{panel.years[0]} order by year"
        )
        return [
            observed.titled("Inputs: the observed rates"),
            *(
                [Table(["base", "rate", "weight", "pushes"], bases, f"Base forecasts for {row['year']}")]
                if bases
                else []
            ),
            Table(["region", "distance", "last_rate"], similar, "Similar regions, which lent data"),
        ]

    def source_loads(self, context: MortalityContext, row: Row) -> list[int]:
        return context.warehouse.column(
            f"select distinct load_id from ({context.source(self.source).rows(context)}) where {is_row(row, _SERIES)}"
        )

    def evaluate(self, context: MortalityContext, sweep: bool) -> list[Table]:
        from scoring.mortality import evaluation, series

        return evaluation.compare(
            series.read_series(context).everything, context.settings.horizon_years, context.settings.history_years
        )

    def section(self, context: MortalityContext, artifact: Json, scores: Relation) -> Section:
        from scoring.mortality import charts

        return charts.section(context, scores)


def _summaries(context: MortalityContext, observed: Relation, scores: Relation) -> dict[str, str]:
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
    rates = with_inputs(bundled_sql("mortality/regional_rates.sql"), features=observed, scores=scores)
    relations = {"features": observed, "regional_rates": f"({rates})", "earlier_forecasts": earlier}
    return {
        f"mortality_{name}": with_inputs(bundled_sql(f"mortality/{name}.sql"), **relations)
        for name in ("dispersion", "pricing", "exceedances")
    }
