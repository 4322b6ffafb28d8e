"""The churn job, as the engine sees it."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Any

from scoring.base.calendar import DAY, Horizon
from scoring.base.errors import ScoringError, counted, listed
from scoring.base.sqltext import Relation, is_in, is_row, literal, name, stable_share
from scoring.base.table import Table
from scoring.churn import labels, outcome_checks, outputs, population, windows
from scoring.churn.labels import ChurnContext
from scoring.churn.settings import ChurnSettings
from scoring.churn.windows import Window
from scoring.engine import decisions, features
from scoring.engine.charts import Section
from scoring.engine.findings import Check, Freshness, Scored, SourceRows, Trained
from scoring.engine.kind import JobKind, Row
from scoring.learning.arrays import Json
from scoring.store.loads import ids, own_columns
from scoring.store.models import Model
from scoring.store.runs import Run
from scoring.workspace.bundled import bundled_sql


class Churn(JobKind[ChurnSettings]):
    name = "churn"
    settings_type = ChurnSettings
    source, label_source = "customers", "outcomes"
    scores, views = outputs.SCORES, outputs.VIEWS
    feature_columns = ("customer_id", "snapshot_date")
    separable_sql = bundled_sql("features/churn.sql")
    counted = "customers"
    why_not_scored = "Customers known to have left are not scored."
    # Features also read snapshots that are not themselves labelled.
    tracks_source = False
    method_versions = dict.fromkeys(("default", "raw", "paper"), 2)
    rules_version = 2

    def label_horizon(self, settings: ChurnSettings) -> Horizon:
        return settings.outcome_horizon

    def variables(self, context: ChurnContext) -> dict[str, object]:
        snapshots = context.loads.by_date("customers", context.as_of)
        newest = max(snapshots, default=context.as_of)
        types = own_columns(load for part in snapshots.values() for load in part)
        # A few days' slack, since monthly snapshots are seldom exactly a month apart.
        earlier = [
            day for day in snapshots if day < newest and context.settings.outcome_horizon.after(day) <= newest + 3 * DAY
        ]
        numbers = [column for column, type_ in types.items() if type_ == "number" and f"{column}_change" not in types]
        return {
            "snapshot_date": newest,
            "earlier_snapshot_date": max(earlier, default=date.min),
            "compared_columns": ["snapshot_date", *numbers],
        }

    def freshness(self, context: ChurnContext) -> Freshness:
        dates, limit = labels.snapshot_dates(context), context.settings.max_age_days
        if not dates:
            later = min((load.data_from for load in context.loads.active("customers")), default=None)
            hint = (
                f"The first is dated {later}; run for that day or later"
                if later
                else "Load one with `scoring load customers`"
            )
            raise ScoringError(f"There is no customer snapshot dated {context.as_of} or earlier. {hint}.")
        age = (context.as_of - dates[-1]).days
        seen = f"The newest customer snapshot is dated {dates[-1]}, {counted(age, 'day')} old; the limit is {limit}."
        check = Check("freshness", age <= limit, seen, "Load a newer one, or raise max_age_days.")
        return Freshness(dates[-1], [check, *outcome_checks.freshness_check(context, dates[-1])])

    def training_data(self, context: ChurnContext) -> dict[str, str]:
        ended = windows.training_windows(context.loads, context.as_of, context.settings.outcome_horizon)
        extracts = windows.training_extracts(context.loads, context.as_of)
        return {f"window from {window.start}": str(window.load_ids) for window in ended} | {
            f"extract of {day}": str(ids(loads)) for day, loads in extracts.items()
        }

    def last_training_day(self, context: ChurnContext) -> date:
        ended = windows.training_windows(context.loads, context.as_of, context.settings.outcome_horizon)
        extracts = windows.training_extracts(context.loads, context.as_of)
        return max([*(window.start for window in ended), *extracts], default=context.as_of)

    def train(self, context: ChurnContext, live: Model | None) -> Trained:
        from scoring.churn import training

        return training.train(context, live)

    def score(self, context: ChurnContext, artifact: Json) -> Scored:
        from scoring.churn import score_checks
        from scoring.churn.model import ChurnModel
        from scoring.churn.movement import movement, with_changes_credited
        from scoring.engine import batches, classifiers, input_checks

        settings, snapshot = context.settings, labels.snapshot_dates(context)[-1]
        plan = batches.Plan(
            model_type=ChurnModel,
            artifact=artifact,
            carried=["customer_id"],
            arguments=[labels.CUSTOMER_HASH],
            rows="features anti join shared.leavers using (customer_id)",
            shared={"leavers": population.leavers(context).rows},
        )
        predicted = batches.score(context, plan)
        rows = predicted.rows
        if settings.label_rule == "profit":
            value = settings.customer_value
            if isinstance(value, str):
                column = name(features.source_column(context, value, "customer_value"))
                values = f"select customer_id, {column}::double as value from ({self.source_rows(context).query})"
                rows = f"{rows} left join ({values}) using (customer_id)"
            worth = "value" if isinstance(value, str) else literal(value)
            label = f"coalesce(probability * {settings.save_rate} * {worth} > {settings.offer_cost}, false)"
        else:
            label = decisions.label_sql(context.warehouse, rows, settings, self.scores.key, artifact)
        reasons = _reasons(context, artifact, predicted.features, predicted.rows)
        is_holdout = (
            f"{stable_share('customer_id', 'holdout')} < {settings.holdout_share}"
            if settings.holdout_share
            else "false"
        )
        start = windows.outcomes_through(context.loads, snapshot, context.as_of)
        window = (start, settings.outcome_horizon.after(start)) if artifact["has_windows"] else (None, None)
        query = f"""
            select customer_id, probability, {label} as label, reasons, main_reason, {is_holdout} as is_holdout,
                {literal(window[0])}::date as window_start, {literal(window[1])}::date as window_end
            from {rows} left join {reasons} using (customer_id)"""
        moves = partial(movement, context, date.fromisoformat(artifact["last_date"]))
        credited = artifact | {"importance": with_changes_credited(artifact["importance"])}
        checks, metrics = input_checks.check_inputs(context, credited, predicted.sample, moves)
        jump, mean = score_checks.risk_jump(context, artifact, predicted.sample[:, -1], metrics)
        checks += [
            jump,
            *score_checks.rows_aligned(context, credited["importance"]),
            classifiers.chance_check(artifact),
        ]
        return Scored(query, [_inputs_present(context, artifact, snapshot), *checks], [*metrics, mean])

    def source_rows(self, context: ChurnContext) -> SourceRows:
        snapshot = literal(labels.snapshot_dates(context)[-1])
        return SourceRows(
            f"from ({context.known('customers')}) where snapshot_date = {snapshot}", self.scores.key, "snapshot_date"
        )

    def realised(self, context: ChurnContext, runs: Sequence[Run]) -> dict[int, dict[str, float]]:
        from scoring.engine import classifiers

        ended = windows.ended_windows(context.loads, context.as_of, context.settings.outcome_horizon)
        due, measured = [run for run in runs if run.data_through in ended], {}
        stored = f"results.churn_scores where {is_in('run_id', [run.run_id for run in due])}"
        starts = dict(context.warehouse.rows(f"select run_id, any_value(window_start) from {stored} group by run_id"))
        for run in due:
            window, start = ended[run.data_through], starts.get(run.run_id) or run.data_through
            if start > window.start:
                # The run's window began after its snapshot, so only outcome files can say who left in it.
                window = Window(start, context.settings.outcome_horizon.after(start), True, [])
                if windows.outcomes_through(context.loads, start, context.as_of) < window.end:
                    continue
            truth = labels.window_labels(context, window, run.data_through)
            rows = f"""select probability, label, churned as y
                from results.churn_scores join {truth} using (customer_id) where run_id = {run.run_id}"""
            measured[run.run_id] = classifiers.realised(context.warehouse, rows)
        return measured

    def explain(self, context: ChurnContext, artifact: Json, row: Row) -> list[Table]:
        from scoring.engine import classifiers

        explained = _contributions(
            context, artifact, f"(from {features.define(context)} where {is_row(row, self.scores.key)})"
        )
        return [classifiers.explanation(explained, artifact)]

    def source_loads(self, context: ChurnContext, row: Row) -> list[int]:
        variables = self.variables(context)
        snapshots = context.loads.by_date("customers", context.as_of)
        used = {
            day: part
            for day, part in snapshots.items()
            if day in (variables["snapshot_date"], variables["earlier_snapshot_date"])
        }
        is_used = is_in("load_id", ids(load for part in used.values() for load in part))
        return context.warehouse.column(
            f"select distinct load_id from raw.customers where {is_used} and {is_in('snapshot_date', used)} "
            "and customer_id = ?",
            [row["customer_id"]],
        )

    def evaluate(self, context: ChurnContext, sweep: bool) -> list[Table]:
        from scoring.churn import evaluation, examples

        return evaluation.compare(examples.training_set(context).examples, context.threads)

    def section(self, context: ChurnContext, artifact: Json, scores: Relation) -> Section:
        from scoring.churn import charts

        return charts.section(context, artifact, scores)


def _reasons(context: ChurnContext, artifact: Json, feature_rows: Relation, predictions: Relation) -> Relation:
    """A table of `reasons` and `main_reason` for the riskiest customers."""
    from scoring.churn.reasons import reasons_table

    warehouse, count = context.warehouse, context.settings.reason_count
    riskiest = warehouse.temp_table(
        "riskiest", f"select customer_id from {predictions} order by probability desc, customer_id limit {count}"
    )
    explained = _contributions(context, artifact, f"(from {feature_rows} where customer_id in (from {riskiest}))")
    customers = [key[0] for key in explained.keys]
    return warehouse.copy_in(
        "reasons", reasons_table(customers, explained.values, explained.x, explained.contributions, artifact)
    )


def _contributions(context: ChurnContext, artifact: Json, rows: Relation) -> Any:
    from scoring.churn.model import ChurnModel
    from scoring.engine import classifiers

    model = ChurnModel.from_json(artifact["model"])
    return classifiers.contributions(context, model, artifact, rows, [labels.CUSTOMER_HASH])


def _inputs_present(context: ChurnContext, artifact: Json, snapshot: date) -> Check:
    """A check that the snapshot has each of the model's inputs that comes from a loaded column."""
    snapshots = context.loads.by_date("customers", context.as_of)
    tonight, ever = own_columns(snapshots[snapshot]), own_columns(load for part in snapshots.values() for load in part)
    missing = [
        saved["column"] for saved in artifact["inputs"] if saved["column"] in ever and saved["column"] not in tonight
    ]
    seen = (
        f"The snapshot of {snapshot} lacks the model's input {listed(map(repr, missing))}."
        if missing
        else "All are there."
    )
    return Check(
        "inputs_present",
        not missing,
        seen,
        "Load it again with them and --replace, or list them in the job's `exclude`.",
    )
