"""The churn job, as the engine sees it."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from scoring.base.calendar import DAY, Horizon
from scoring.base.sqltext import literal
from scoring.base.table import Table
from scoring.churn import outputs
from scoring.churn.automatic import candidates
from scoring.churn.cohorts import choice
from scoring.churn.cohorts.choice import cohort_of
from scoring.churn.settings import ChurnContext, ChurnSettings
from scoring.churn.snapshots.cohort import Snapshots
from scoring.engine import features
from scoring.engine.charts import Answer, Section
from scoring.engine.findings import AutomaticFeatures, Freshness, Scored, SourceRows, Trained
from scoring.engine.kind import TABLES, JobKind, Row
from scoring.learning.arrays import Json
from scoring.store.loads import Loads
from scoring.store.models import Model
from scoring.store.runs import Run
from scoring.workspace.bundled import bundled_sql
lazy from scoring.churn import evaluation, examples, report, scores, training
lazy from scoring.churn.automatic import writing
lazy from scoring.engine import classifiers


class Churn(JobKind[ChurnSettings]):
    name = "churn"
    settings_type = ChurnSettings
    source, label_source = "customers", "outcomes"
    scores, summaries, views = outputs.SCORES, (outputs.CAMPAIGNS,), outputs.VIEWS
    feature_columns = ("customer_id", "snapshot_date")
    separable_sql = bundled_sql("features/churn.sql")
    counted = "customers"
    why_not_scored = "Customers who have left, or are not active, are not scored."
    # Features also read snapshots that are not themselves labelled.
    tracks_source = False
    method_versions = dict.fromkeys(("default", "raw", "paper"), 2)
    rules_version = 4

    def label_horizon(self, settings: ChurnSettings) -> Horizon:
        return settings.outcome_horizon

    def main_source(self, settings: Mapping[str, Any], loads: Loads) -> str:
        return choice.main_source(settings, loads)

    def own_sources(self, context: ChurnContext) -> tuple[str, ...]:
        return super().own_sources(context) if context.main_source == self.source else ()

    def further_sources(self, context: ChurnContext) -> tuple[str, ...]:
        return ("contacts",) if context.loads.of("contacts") else ()

    def candidate_sources(self, context: ChurnContext) -> list[str]:
        return candidates.candidates(context) if _may_add_features(context) else []

    def automatic_features(self, context: ChurnContext) -> AutomaticFeatures:
        return writing.write(context)

    def variables(self, context: ChurnContext) -> dict[str, object]:
        ends = {
            f"{source}_until": min(context.as_of, max(load.data_through for load in loads) + DAY)
            for source in context.sources
            if (loads := context.loads.active(context.source(source).stored_with))
        }
        return (
            ends
            | {"horizon_start": context.settings.outcome_horizon.before(context.as_of)}
            | Snapshots(context).variables()
        )

    def freshness(self, context: ChurnContext) -> Freshness:
        return cohort_of(context).freshness()

    def training_data(self, context: ChurnContext) -> dict[str, str]:
        tables = candidates.fingerprint(context) if _may_add_features(context) else ""
        return cohort_of(context).training_data() | ({TABLES: tables} if tables else {})

    def last_training_day(self, context: ChurnContext) -> date:
        return cohort_of(context).last_training_day()

    def train(self, context: ChurnContext, live: Model | None) -> Trained:
        return training.train(context, live)

    def score(self, context: ChurnContext, artifact: Json) -> Scored:
        return scores.score(context, artifact)

    def source_rows(self, context: ChurnContext) -> SourceRows:
        return cohort_of(context).source_rows()

    def realised(self, context: ChurnContext, runs: Sequence[Run]) -> dict[int, dict[str, float]]:
        cohort, measured = cohort_of(context), {}
        for run in runs:
            if truth := cohort.run_outcomes(run):
                rows = f"""select probability, label, churned as y
                    from results.churn_scores join {truth} using (customer_id) where run_id = {run.run_id}"""
                measured[run.run_id] = classifiers.realised(context.warehouse, rows)
        return measured

    def explain(self, context: ChurnContext, artifact: Json, row: Row) -> list[Table]:
        explained = scores.contributions(context, artifact, f"(select {literal(row['customer_id'])})")
        return [classifiers.explanation(explained, artifact)]

    def source_loads(self, context: ChurnContext, row: Row) -> list[int]:
        return cohort_of(context).source_loads(row["customer_id"])

    def evaluate(self, context: ChurnContext, sweep: bool) -> list[Table]:
        context = features.completed(context)
        return evaluation.compare(context, examples.training_set(context))

    def answer(self, context: ChurnContext, model: Model, run: Run) -> Answer:
        return report.answer(context, model, run)

    def section(self, context: ChurnContext, model: Model, run: Run) -> Section:
        return report.section(context, model, run)


def _may_add_features(context: ChurnContext) -> bool:
    """Whether the job's SQL is the default, and there are outcomes after the features to learn from."""
    is_extract = context.main_source == "customers" and not cohort_of(context).training_days()
    return features.is_default(context) and not is_extract
