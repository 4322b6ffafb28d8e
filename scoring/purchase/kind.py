"""The purchase job, as the engine sees it."""

from collections.abc import Sequence
from typing import Any

from scoring.base.calendar import DAY, Horizon, start_of
from scoring.base.errors import ScoringError
from scoring.base.sqltext import is_row, literal
from scoring.base.table import Table
from scoring.engine import features, lineage
from scoring.engine.charts import Answer, Section
from scoring.engine.findings import AutomaticFeatures, Freshness, Scored, SourceRows, Trained
from scoring.engine.kind import TABLES, JobKind, Row
from scoring.learning.arrays import Json
from scoring.purchase import automatic, days, log_checks, outputs, own_tables, windows
from scoring.purchase.days import PurchaseContext
from scoring.purchase.settings import PurchaseSettings
from scoring.store.models import Model
from scoring.store.runs import Run
from scoring.workspace.bundled import bundled_sql
lazy from scoring.engine import classifiers
lazy from scoring.purchase import evaluation, realised, report, scores, training
lazy from scoring.purchase.model import PurchaseModel


class Purchase(JobKind[PurchaseSettings]):
    name = "purchase"
    settings_type = PurchaseSettings
    source = "events"
    scores, summaries, views = (
        outputs.SCORES,
        (outputs.FUNNEL, outputs.RECOMMENDATIONS, outputs.SEGMENTS),
        outputs.VIEWS,
    )
    feature_columns = (*scores.key, "furthest_behavior")
    method_versions = {"paper": 2}
    separable_sql = bundled_sql("features/purchase.sql")
    partition_rows = 500_000
    can_sweep = True
    why_not_scored = "Only what a user saw or bought in the window is scored. A best seller that fills a list is not."
    rules_version = 2

    def label_horizon(self, settings: PurchaseSettings) -> Horizon:
        return Horizon(days=settings.horizon_days)

    def variables(self, context: PurchaseContext) -> dict[str, object]:
        settings = context.settings
        return {
            "as_of_at": start_of(context.as_of, context.zone),
            "window_start_at": start_of(context.as_of - settings.candidate_days * DAY, context.zone),
            "window_days": settings.candidate_days,
            "lookback_days": settings.seen_days,
            "horizon_days": settings.horizon_days,
            "max_candidates": settings.number("max_candidates"),
            "grain": settings.grain,
            "sequence_length": settings.sequence_length,
        }

    def feature_source(self, context: PurchaseContext) -> str:
        return days.seen_events(context, context.as_of)

    def chosen_settings(self, context: PurchaseContext) -> dict[str, Any]:
        return windows.choose(context)

    def candidate_sources(self, context: PurchaseContext) -> list[str]:
        return list(own_tables.candidates(context))

    def further_sources(self, context: PurchaseContext) -> tuple[str, ...]:
        return tuple(lineage.sources_read(context, filter(None, [context.settings.unavailable_items])))

    def automatic_features(self, context: PurchaseContext) -> AutomaticFeatures:
        return automatic.write(context)

    def freshness(self, context: PurchaseContext) -> Freshness:
        found = log_checks.freshness(context)
        if context.settings.grain == "category" and not any(
            load.mapping["roles"].get("category") for load in context.loads.active("events")
        ):
            raise ScoringError(
                f'The log has no categories, so jobs/{context.job.name}.toml cannot have grain = "category".'
            )
        return found

    def training_data(self, context: PurchaseContext) -> dict[str, str]:
        # Events are added or withdrawn, and never corrected in place.
        tables = own_tables.fingerprint(context) if features.is_default(context) else ""
        return {"through": str(context.as_of)} | super().training_data(context) | ({TABLES: tables} if tables else {})

    def train(self, context: PurchaseContext, live: Model | None) -> Trained:
        return training.train(context, live)

    def score(self, context: PurchaseContext, artifact: Json) -> Scored:
        return scores.score(context, artifact)

    def source_rows(self, context: PurchaseContext) -> SourceRows:
        return SourceRows(self.feature_source(context), context.settings.row_key, "event_at")

    def realised(self, context: PurchaseContext, runs: Sequence[Run]) -> dict[int, dict[str, float]]:
        return realised.measure(context, runs)

    def explain(self, context: PurchaseContext, artifact: Json, row: Row) -> list[Table]:
        own = features.of_people(context, f"(select {literal(row['user_id'])})")
        model, rows = PurchaseModel.from_json(artifact["model"]), f"(from {own} where {is_row(row, self.scores.key)})"
        explained = classifiers.contributions(context, model, artifact, rows)
        if not explained.keys and row["furthest_behavior"] is None:
            return [
                Table(
                    [], [], "Inputs", "The user has no event in the look-back, and gets the rate of those as long idle."
                )
            ]
        tables = [classifiers.explanation(explained, artifact)]
        if (chance := days.chance_open(context)) < 1:
            note = f"The shop is closed on those weekdays, so the model's probability is multiplied by {chance:.3g}."
            tables.append(Table([], [], "Closed", note))
        return tables

    def source_loads(self, context: PurchaseContext, row: Row) -> list[int]:
        first, end = (
            start_of(day, context.zone) for day in (context.as_of - context.settings.seen_days * DAY, context.as_of)
        )
        rows = context.source(self.source).rows(context)
        return context.warehouse.column(
            f"select distinct load_id from ({rows}) where user_id = ? and event_at >= ? and event_at < ?",
            [row["user_id"], first, end],
        )

    def evaluate(self, context: PurchaseContext, sweep: bool) -> list[Table]:

        # A log that ended long ago is evaluated as of its end.
        return evaluation.compare(context.at(min(context.as_of, self.freshness(context).data_through + DAY)), sweep)

    def answer(self, context: PurchaseContext, model: Model, run: Run) -> Answer:
        return report.answer(context, model, run)

    def section(self, context: PurchaseContext, model: Model, run: Run) -> Section:
        return report.section(context, model, run)
