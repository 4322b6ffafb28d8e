"""The mortality job, as the engine sees it."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from scoring.bundled_files import bundled_sql
from scoring.calendar import DAY
from scoring.engine.charts import Section
from scoring.engine.checks import Check
from scoring.engine.kind import Freshness, JobKind, Model, Scored, SourceRows, Trained
from scoring.errors import ScoringError, counted, listed
from scoring.learning.arrays import Json
from scoring.mortality.settings import MortalityCut, MortalitySettings
from scoring.sqltext import is_in, literal, same_key
from scoring.store import known
from scoring.store.loads import Load
from scoring.table import Table

_SERIES = ("region", "sex", "age_group")
_VALIDATION_ORIGINS = 3


def _is_series(row: dict[str, Any]) -> str:
    return " and ".join(f"{column} is not distinct from {literal(row[column])}" for column in _SERIES)


class Mortality(JobKind[MortalitySettings]):
    name = "mortality"
    settings_type = MortalitySettings
    sources = ("mortality",)
    key = (*_SERIES, "year", "level")
    # Forecasts go on for the regions that a cut-off file lacks, so the newest year's are counted.
    counted = ("regions", "select count(distinct region) from features where year = (select max(year) from features)")
    feature_columns = (*_SERIES, "year", "rate", "deaths", "exposure")
    value_column = "rate"
    sound_row = "0 <= rate_lower and rate_lower <= rate and rate <= rate_upper and isfinite(rate_upper)"

    def inputs(self, cut: MortalityCut) -> list[Load]:
        return [
            load for part in cut.loads.by_date("mortality", date(cut.as_of.year, 1, 1) - DAY).values() for load in part
        ]

    def freshness(self, cut: MortalityCut) -> Freshness:
        newest = cut.warehouse.value(f"select max(year) from ({cut.known('mortality')})")
        if newest is None:
            raise ScoringError(
                f"There are no mortality rates for years before {cut.as_of.year}. "
                "Load some with `scoring load mortality`."
            )
        age, limit = cut.as_of.year - newest, cut.settings.max_age_years
        seen = f"The newest mortality year is {newest}, {counted(age, 'year')} back; the limit is {limit}."
        check = Check("freshness", age <= limit, seen, "Load later years, or raise max_age_years.")
        return Freshness(date(newest, 12, 31), [check])

    def training_data(self, cut: MortalityCut) -> dict[str, str]:
        total = "sum(md5_number_lower(rows::varchar)::hugeint)::varchar"
        return {"rows": str(cut.warehouse.value(f"select {total} from ({cut.known('mortality')}) as rows"))}

    def train(self, cut: MortalityCut, live: Model | None) -> Trained:
        from scoring.mortality import backtest, series

        found, model_type = series.read_series(cut), series.model_type(cut.settings.method)
        model, panel, validation = model_type.fit(found.recent), found.recent, {}
        if origins := backtest.origins(panel, _VALIDATION_ORIGINS):
            rows = backtest.backtest(
                panel, origins, 1, len(panel.years), lambda then, year: model_type.fit(then).forecast(then, year)
            )
            validation = backtest.errors(rows) | {"row_count": len(rows)}
        notes = [f"Learnt from {len(panel):,} series, {panel.years[0]} to {panel.years[-1]}."]
        return Trained(model.to_json(), validation, model.importance, notes)

    def score(self, cut: MortalityCut, artifact: Json) -> Scored:
        import numpy as np

        from scoring.mortality import series, similarity

        found = series.read_series(cut)
        panel = found.recent
        cut.warehouse.keep("forecasts", series.forecast(cut, artifact, panel).rows(sorted(set(cut.settings.levels))))
        peers, distances = similarity.nearest(panel)
        row, rank = np.nonzero(peers >= 0)
        lenders = panel.keys.region.to_numpy()[peers[row, rank]]
        cut.warehouse.keep(
            "peers", panel.keys.iloc[row].assign(similar_region=lenders, rank=rank + 1, distance=distances[row, rank])
        )
        seen = (
            f"Skipped, since their data ended long ago: {listed(found.skipped, most=200)}."
            if found.skipped
            else "None was skipped."
        )
        query = (
            "select * replace (region::varchar as region, sex::varchar as sex, age_group::varchar as age_group) "
            "from forecasts"
        )
        return Scored(query, [Check("skipped_series", not found.skipped, seen, is_warning=True)])

    def source_rows(self, cut: MortalityCut) -> SourceRows:
        return SourceRows(cut.known("mortality"), _SERIES, "year")

    def summaries(self, cut: MortalityCut, artifact: Json) -> dict[str, str]:
        cut.expose()
        # Nightly runs repeat one forecast until the model changes, so each model's first run stands for the rest.
        first_runs = cut.warehouse.column(
            "select arg_min(run_id, as_of) from audit.runs where job = ? and is_current and as_of < ? "
            "and pruned_at is null group by model_id",
            [cut.job.name, cut.as_of],
        )
        cut.warehouse.execute(f"""
            create or replace temp view earlier_forecasts as
            select forecasts.*, as_of from results.mortality_forecasts as forecasts join audit.runs using (run_id)
            where {is_in("run_id", first_runs)}""")
        cut.warehouse.execute(
            f"create or replace temp view regional_rates as {bundled_sql('mortality/regional_rates.sql')}"
        )
        queries = {
            f"mortality_{name}": bundled_sql(f"mortality/{name}.sql")
            for name in ("dispersion", "pricing", "exceedances")
        }
        return {**queries, "similar_regions": "from peers"}

    def realised(self, cut: MortalityCut, runs: Sequence[Any]) -> dict[int, dict[str, float]]:
        """A run is measured once a year that it forecast is known, on its widest interval."""
        from scoring.mortality.backtest import errors

        newest = cut.warehouse.value(f"select max(year) from ({cut.known('mortality')})")
        due = {run.run_id: run.data_through.year for run in runs if run.data_through.year < newest}
        if not due:
            return {}
        rows = cut.warehouse.frame(f"""
            select run_id, old.year, level, old.rate, rate_lower, rate_upper, new.rate as actual
            from results.mortality_forecasts as old join ({cut.known("mortality")}) as new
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

    def explain(self, cut: MortalityCut, artifact: Json, row: dict[str, Any]) -> list[Table]:
        import numpy as np

        from scoring.mortality import series, similarity

        panel = series.read_series(cut).recent
        forecast = series.forecast(cut, artifact, panel)
        own = [panel.label(each) for each in range(len(panel))].index(
            " ".join(row[column] for column in _SERIES if row[column] is not None)
        )
        step, weights = (
            row["year"] - forecast.first_year,
            series.model_type(cut.settings.method).from_json(artifact).importance,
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
        observed = cut.warehouse.table(
            f"select year, rate, deaths, exposure from features where {_is_series(row)} and year >= {panel.years[0]} "
            "order by year"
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

    def source_loads(self, cut: MortalityCut, row: dict[str, Any]) -> list[int]:
        return cut.warehouse.column(
            f"select distinct load_id from ({known.mortality_rows(cut.warehouse, cut.loads, cut.as_of)}) "
            f"where {_is_series(row)}"
        )

    def evaluate(self, cut: MortalityCut, sweep: bool) -> list[Table]:
        from scoring.mortality import evaluation, series

        return evaluation.compare(
            series.read_series(cut).everything, cut.settings.horizon_years, cut.settings.history_years
        )

    def section(self, cut: MortalityCut, artifact: Json, scores: str) -> Section:
        from scoring.mortality import charts

        return charts.section(cut, scores)
