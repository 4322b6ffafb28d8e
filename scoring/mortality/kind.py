"""The mortality job, as the engine sees it."""

from collections.abc import Sequence
from datetime import date

from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import is_in, is_row, same_key
from scoring.base.table import Table
from scoring.engine.charts import Answer, Section
from scoring.engine.findings import Check, Freshness, Scored, SourceRows, Trained
from scoring.engine.kind import JobKind, Row
from scoring.learning.arrays import Json
from scoring.mortality import outputs
from scoring.mortality.settings import MortalityContext, MortalitySettings
from scoring.store.models import Model
from scoring.store.runs import Run
lazy from scoring.mortality import evaluation, explaining, findings, report, results, training
lazy from scoring.mortality.backtest import errors

_SERIES = ("region", "sex", "age_group")


class Mortality(JobKind[MortalitySettings]):
    name = "mortality"
    settings_type = MortalitySettings
    source = "mortality"
    scores, summaries = outputs.SCORES, outputs.SUMMARIES
    feature_columns = (*_SERIES, "year", "rate", "deaths", "exposure")
    counted = "regions"
    # The Gaussian processes are conditioned on the known rates each time that they forecast.
    refits_to_score = True
    method_versions = {"default": 2, "paper": 2}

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
        return training.train(context)

    def score(self, context: MortalityContext, artifact: Json) -> Scored:
        return results.score(context, artifact)

    def source_rows(self, context: MortalityContext) -> SourceRows:
        return SourceRows(context.known("mortality"), _SERIES, "year")

    def realised(self, context: MortalityContext, runs: Sequence[Run]) -> dict[int, dict[str, float]]:
        """The realised errors by run id, for each run that forecast a year that is now known.

        A run is measured on its widest interval.
        """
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
        return explaining.explain(context, artifact, row)

    def source_loads(self, context: MortalityContext, row: Row) -> list[int]:
        return context.warehouse.column(
            f"select distinct load_id from ({context.source(self.source).rows(context)}) where {is_row(row, _SERIES)}"
        )

    def evaluate(self, context: MortalityContext, sweep: bool) -> list[Table]:
        return evaluation.compare(context)

    def answer(self, context: MortalityContext, model: Model, run: Run) -> Answer:
        return findings.answer(context, model, run)

    def section(self, context: MortalityContext, model: Model, run: Run) -> Section:
        return report.section(context, run)
