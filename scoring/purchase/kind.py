"""The purchase job, as the engine sees it."""

import re
from collections.abc import Sequence

from scoring.base.calendar import DAY, Horizon, start_of
from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, is_row, literal, same_key, with_inputs
from scoring.base.table import Table
from scoring.engine import decisions, features
from scoring.engine.charts import Section
from scoring.engine.findings import Freshness, Scored, SourceRows, Trained
from scoring.engine.kind import JobKind, Row
from scoring.learning.arrays import Json
from scoring.purchase import days, log_checks, outputs
from scoring.purchase.days import PurchaseContext
from scoring.purchase.settings import PurchaseSettings
from scoring.store.loads import Load
from scoring.store.models import Model
from scoring.store.runs import Run
from scoring.workspace.bundled import bundled_sql


class Purchase(JobKind[PurchaseSettings]):
    name = "purchase"
    settings_type = PurchaseSettings
    source = "events"
    scores, summaries, views = outputs.SCORES, (outputs.FUNNEL,), outputs.VIEWS
    feature_columns = (*scores.key, "furthest_behavior")
    method_versions = {"paper": 2}
    separable_sql = bundled_sql("features/purchase.sql")
    partition_rows = 500_000
    can_sweep = True

    def label_horizon(self, settings: PurchaseSettings) -> Horizon:
        return Horizon(days=settings.horizon_days)

    def variables(self, context: PurchaseContext) -> dict[str, object]:
        settings = context.settings
        return {
            "as_of_at": start_of(context.as_of, context.zone),
            "window_start_at": start_of(context.as_of - settings.window_days * DAY, context.zone),
            "window_days": settings.window_days,
            "lookback_days": settings.seen_days,
            "grain": settings.grain,
            "sequence_length": settings.sequence_length,
        }

    def feature_source(self, context: PurchaseContext) -> str:
        return days.seen_events(context, context.as_of)

    def inputs(self, context: PurchaseContext) -> list[Load]:
        settings = context.settings
        return context.loads.touching(
            "events", context.as_of - (settings.reach_days + settings.seen_days) * DAY, context.as_of - DAY
        )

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
        return {"through": str(context.as_of)} | super().training_data(context)

    def train(self, context: PurchaseContext, live: Model | None) -> Trained:
        from scoring.purchase import training

        return training.train(context, live)

    def score(self, context: PurchaseContext, artifact: Json) -> Scored:
        from scoring.engine import batches, classifiers, input_checks
        from scoring.purchase.model import PurchaseModel

        carried = [f"{column}::varchar as {column}" for column in self.feature_columns]
        predicted = batches.score(context, batches.Plan(PurchaseModel, artifact, carried))
        label = decisions.label_sql(context.warehouse, predicted.rows, context.settings, self.scores.key, artifact)
        end = context.as_of + context.settings.horizon_days * DAY
        query = (
            f"select *, {label} as label, {literal(context.as_of)} as window_start, {literal(end)} as window_end "
            f"from {predicted.rows}"
        )
        # What the shipped SQL derives from behaviour swings with sales and weekdays, and is checked on the log itself.
        derived = set(re.findall(r"\w+", str(self.separable_sql).rpartition("\nselect\n")[2]))
        checks, metrics = input_checks.check_inputs(
            context, artifact, predicted.sample, lambda each: "free" if each.column in derived else "steady"
        )
        checks.append(classifiers.chance_check(artifact))
        return Scored(query, checks, metrics, summaries=lambda scores: {outputs.FUNNEL.name: _funnel(context)})

    def source_rows(self, context: PurchaseContext) -> SourceRows:
        return SourceRows(self.feature_source(context), context.settings.row_key, "event_at")

    def realised(self, context: PurchaseContext, runs: Sequence[Run]) -> dict[int, dict[str, float]]:
        from scoring.engine import classifiers

        if not runs:
            return {}
        log = days.Log.read(context, min(run.as_of for run in runs) - context.settings.reach_days * DAY)
        measured: dict[int, dict[str, float]] = {}
        for run in runs:
            then = context.of(context.job.with_settings(**run.settings))
            horizon, key = then.settings.horizon_days, then.settings.row_key
            if run.as_of + horizon * DAY > context.as_of:
                continue
            if not log.is_whole(run.as_of, horizon):
                # Its days may still be loaded; in the end it is closed with no figures.
                if (context.as_of - run.as_of).days > context.settings.reach_days:
                    measured[run.run_id] = {}
                continue
            buys = context.warehouse.temp_table(
                "buys", f"select *, true as y from ({days.buys(then, run.as_of, horizon, key)})"
            )
            rows = f"""select probability, label, coalesce(y, false) as y
                from (from results.purchase_scores where run_id = {run.run_id}) as old left join {buys} as buys
                    on {same_key(key, "old", "buys")}"""
            figures = classifiers.realised(context.warehouse, rows)
            if figures and (all_buys := context.warehouse.count(buys)):
                figures["realised_share_of_buys_covered"] = figures["realised_positive_count"] / all_buys
            measured[run.run_id] = figures
        return measured

    def explain(self, context: PurchaseContext, artifact: Json, row: Row) -> list[Table]:
        from scoring.engine import classifiers
        from scoring.purchase.model import PurchaseModel

        own = f"from ({self.feature_source(context)}) where user_id = {literal(row['user_id'])}"
        defined = features.define(context, own if features.is_separable(context) else None)
        model, rows = (
            PurchaseModel.from_json(artifact["model"]),
            f"(from {defined} where {is_row(row, self.scores.key)})",
        )
        explained = classifiers.contributions(context, model, artifact, rows)
        return [classifiers.explanation(explained, artifact)]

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
        from scoring.purchase import evaluation

        # A log that ended long ago is evaluated as of its end.
        return evaluation.compare(context.at(min(context.as_of, self.freshness(context).data_through + DAY)), sweep)

    def section(self, context: PurchaseContext, artifact: Json, scores: Relation) -> Section:
        from scoring.purchase import charts

        return charts.section(context, artifact, scores)


def _funnel(context: PurchaseContext) -> str:
    context.warehouse.set_variables(context.variables())
    return with_inputs(bundled_sql("purchase/funnel.sql"), events=f"({context.known('events')})")
