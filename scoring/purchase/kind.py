"""The purchase job, as the engine sees it."""

from collections.abc import Sequence
from typing import Any

from scoring.bundled_files import bundled_sql
from scoring.calendar import DAY, start_of
from scoring.engine import decisions, features
from scoring.engine.charts import Section
from scoring.engine.kind import Freshness, JobKind, Model, Scored, SourceRows, Trained
from scoring.errors import ScoringError
from scoring.learning.arrays import Json
from scoring.purchase import days
from scoring.purchase.days import PurchaseCut
from scoring.purchase.settings import PurchaseSettings
from scoring.sqltext import literal, same_key
from scoring.store import known
from scoring.store.loads import Load
from scoring.table import Table


class Purchase(JobKind[PurchaseSettings]):
    name = "purchase"
    settings_type = PurchaseSettings
    sources = ("events",)
    key = ("user_id", "item_id", "category_id")
    feature_columns = (*key, "furthest_behavior")
    partition_rows = 500_000

    def variables(self, cut: PurchaseCut) -> dict[str, object]:
        settings = cut.settings
        return {
            "as_of_at": start_of(cut.as_of, cut.zone),
            "window_start_at": start_of(cut.as_of - settings.window_days * DAY, cut.zone),
            "window_days": settings.window_days,
            "lookback_days": settings.seen_days,
            "grain": settings.grain,
            "sequence_length": settings.sequence_length,
        }

    def feature_source(self, cut: PurchaseCut) -> str:
        return days.seen_events(cut, cut.as_of)

    def inputs(self, cut: PurchaseCut) -> list[Load]:
        settings = cut.settings
        return cut.loads.touching(
            "events", cut.as_of - (settings.reach_days + settings.seen_days) * DAY, cut.as_of - DAY
        )

    def freshness(self, cut: PurchaseCut) -> Freshness:
        found = days.freshness(cut)
        if cut.settings.grain == "category" and not any(
            load.mapping["roles"].get("category") for load in cut.loads.active("events")
        ):
            raise ScoringError(
                f'The log has no categories, so jobs/{cut.job.name}.toml cannot have grain = "category".'
            )
        return found

    def training_data(self, cut: PurchaseCut) -> dict[str, str]:
        # Events are added or withdrawn, and never corrected in place.
        return {"through": str(cut.as_of)} | {f"load {load.load_id}": "active" for load in self.inputs(cut)}

    def train(self, cut: PurchaseCut, live: Model | None) -> Trained:
        from scoring.purchase import training

        return training.train(cut, live)

    def score(self, cut: PurchaseCut, artifact: Json) -> Scored:
        from scoring.engine import batches, classifiers
        from scoring.purchase.model import PurchaseModel

        carried = [f"{column}::varchar as {column}" for column in self.feature_columns]
        histograms = batches.score(cut, batches.Plan(PurchaseModel, artifact, carried))
        label = decisions.label_sql(cut.warehouse, cut.settings, self.key, artifact["model"]["threshold"])
        end = cut.as_of + cut.settings.horizon_days * DAY
        query = (
            f"select *, {label} as label, {literal(cut.as_of)} as window_start, {literal(end)} as window_end "
            "from scored"
        )
        # 'Hours since a cart' is blank for want of a cart, which is behaviour and not a broken export.
        # A few categories' figures stand on all rows, so they shift every night with no cause for alarm.
        checks, metrics = classifiers.input_checks(
            cut, artifact, histograms, may_be_blank=("hours_since", "behavior_"), may_drift=("category_",)
        )
        return Scored(query, checks, metrics)

    def source_rows(self, cut: PurchaseCut) -> SourceRows:
        return SourceRows(self.feature_source(cut), cut.settings.row_key, "event_at")

    def summaries(self, cut: PurchaseCut, artifact: Json) -> dict[str, str]:
        cut.expose()
        return {"purchase_funnel": bundled_sql("purchase/funnel.sql")}

    def realised(self, cut: PurchaseCut, runs: Sequence[Any]) -> dict[int, dict[str, float]]:
        from scoring.engine import classifiers

        if not runs:
            return {}
        log = days.Log.read(cut, min(run.as_of for run in runs) - cut.settings.reach_days * DAY)
        measured: dict[int, dict[str, float]] = {}
        for run in runs:
            then = cut.of(cut.job.with_settings(**run.settings))
            horizon, key = then.settings.horizon_days, then.settings.row_key
            if run.as_of + horizon * DAY > cut.as_of:
                continue
            if not log.is_whole(run.as_of, horizon):
                # Its days may still be loaded; in the end it is closed with no figures.
                if (cut.as_of - run.as_of).days > cut.settings.reach_days:
                    measured[run.run_id] = {}
                continue
            buys = days.buys(then, run.as_of, horizon, key)
            cut.warehouse.execute(f"create or replace temp table buys as select *, true as y from ({buys})")
            rows = f"""select probability, label, coalesce(y, false) as y
                from (from results.purchase_scores where run_id = {run.run_id}) as old left join buys
                    on {same_key(key, "old", "buys")}"""
            figures = classifiers.realised(cut.warehouse, rows)
            if figures and (all_buys := cut.warehouse.count("buys")):
                figures["realised_share_of_buys_covered"] = figures["realised_positive_count"] / all_buys
            measured[run.run_id] = figures
        return measured

    def explain(self, cut: PurchaseCut, artifact: Json, row: dict[str, Any]) -> list[Table]:
        from scoring.engine import classifiers
        from scoring.purchase.model import PurchaseModel

        features.define(cut)
        if features.is_separable(cut):
            features.narrow(cut, f"user_id = {literal(row['user_id'])}")
        where = " and ".join(f"{column} is not distinct from {literal(row[column])}" for column in self.key)
        explained = classifiers.contributions(cut, PurchaseModel.from_json(artifact["model"]), artifact, where)
        return [classifiers.explanation(explained, artifact)]

    def source_loads(self, cut: PurchaseCut, row: dict[str, Any]) -> list[int]:
        first, end = (start_of(day, cut.zone) for day in (cut.as_of - cut.settings.seen_days * DAY, cut.as_of))
        rows = known.event_rows(cut.warehouse, cut.loads)
        return cut.warehouse.column(
            f"select distinct load_id from ({rows}) where user_id = ? and event_at >= ? and event_at < ?",
            [row["user_id"], first, end],
        )

    def evaluate(self, cut: PurchaseCut, sweep: bool) -> list[Table]:
        from scoring.purchase import evaluation

        return evaluation.compare(cut, sweep)

    def section(self, cut: PurchaseCut, artifact: Json, scores: str) -> Section:
        from scoring.purchase import charts

        return charts.section(cut, artifact, scores)
