"""The churn job, as the engine sees it."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from scoring.calendar import DAY
from scoring.churn import labels, windows
from scoring.churn.labels import ChurnCut
from scoring.churn.settings import ChurnSettings
from scoring.engine import decisions, features
from scoring.engine.charts import Section
from scoring.engine.checks import Check
from scoring.engine.kind import Freshness, JobKind, Model, Scored, SourceRows, Trained
from scoring.errors import ScoringError, counted, listed
from scoring.learning.arrays import Json
from scoring.sqltext import literal, name, stable_share
from scoring.store.loads import Load, ids, own_columns
from scoring.table import Table


class Churn(JobKind[ChurnSettings]):
    name = "churn"
    settings_type = ChurnSettings
    sources = ("customers", "outcomes")
    key = ("customer_id",)
    counted = ("customers", "select count(*) from scores")
    feature_columns = ("customer_id", "snapshot_date")

    def variables(self, cut: ChurnCut) -> dict[str, object]:
        snapshots = cut.loads.by_date("customers", cut.as_of)
        newest = max(snapshots, default=cut.as_of)
        types = own_columns(load for part in snapshots.values() for load in part)
        # A few days' slack, since monthly snapshots are seldom exactly a month apart.
        earlier = [
            day for day in snapshots if day < newest and cut.settings.outcome_horizon.after(day) <= newest + 3 * DAY
        ]
        numbers = [column for column, type_ in types.items() if type_ == "number" and f"{column}_change" not in types]
        return {
            "snapshot_date": newest,
            "earlier_snapshot_date": max(earlier, default=date.min),
            "compared_columns": ["snapshot_date", *numbers],
        }

    def inputs(self, cut: ChurnCut) -> list[Load]:
        snapshots = cut.loads.by_date("customers", cut.as_of).values()
        return [*(load for part in snapshots for load in part), *cut.loads.touching("outcomes", date.min, cut.as_of)]

    def freshness(self, cut: ChurnCut) -> Freshness:
        dates, limit = labels.snapshot_dates(cut), cut.settings.max_age_days
        if not dates:
            later = min((load.data_from for load in cut.loads.active("customers")), default=None)
            hint = (
                f"The first is dated {later}; run for that day or later"
                if later
                else "Load one with `scoring load customers`"
            )
            raise ScoringError(f"There is no customer snapshot dated {cut.as_of} or earlier. {hint}.")
        age = (cut.as_of - dates[-1]).days
        seen = f"The newest customer snapshot is dated {dates[-1]}, {counted(age, 'day')} old; the limit is {limit}."
        return Freshness(
            dates[-1], [Check("freshness", age <= limit, seen, "Load a newer one, or raise max_age_days.")]
        )

    def training_data(self, cut: ChurnCut) -> dict[str, str]:
        ended = windows.training_windows(cut.loads, cut.as_of, cut.settings.outcome_horizon)
        extracts = windows.training_extracts(cut.loads, cut.as_of)
        return {f"window from {window.start}": str(window.load_ids) for window in ended} | {
            f"extract of {day}": str(ids(loads)) for day, loads in extracts.items()
        }

    def train(self, cut: ChurnCut, live: Model | None) -> Trained:
        from scoring.churn import training

        return training.train(cut, live)

    def score(self, cut: ChurnCut, artifact: Json) -> Scored:
        from scoring.churn.model import ChurnModel
        from scoring.engine import batches, classifiers

        settings, snapshot = cut.settings, labels.snapshot_dates(cut)[-1]
        plan = batches.Plan(
            model_type=ChurnModel,
            artifact=artifact,
            carried=["customer_id"],
            arguments=[labels.CUSTOMER_HASH],
            rows="features anti join shared.leavers using (customer_id)",
            shared={"leavers": labels.leavers(cut)},
        )
        histograms = batches.score(cut, plan)
        rows = "scored"
        if settings.label_rule == "profit":
            value = settings.customer_value
            if isinstance(value, str):
                column = name(features.source_column(cut, value, "customer_value"))
                values = f"select customer_id, {column}::double as value from ({self.source_rows(cut).query})"
                rows = f"scored left join ({values}) using (customer_id)"
            worth = "value" if isinstance(value, str) else literal(value)
            label = f"coalesce(probability * {settings.save_rate} * {worth} > {settings.offer_cost}, false)"
        else:
            label = decisions.label_sql(cut.warehouse, settings, self.key, artifact["model"]["threshold"])
        self._find_reasons(cut, artifact)
        is_holdout = (
            f"{stable_share('customer_id', 'holdout')} < {settings.holdout_share}"
            if settings.holdout_share
            else "false"
        )
        window = (snapshot, settings.outcome_horizon.after(snapshot)) if artifact["has_windows"] else (None, None)
        query = f"""
            select customer_id, probability, {label} as label, reasons, main_reason, {is_holdout} as is_holdout,
                {literal(window[0])}::date as window_start, {literal(window[1])}::date as window_end
            from {rows} left join reasons using (customer_id)"""
        checks, metrics = classifiers.input_checks(cut, artifact, histograms)
        return Scored(query, [_inputs_present(cut, artifact, snapshot), *checks], metrics)

    def _find_reasons(self, cut: ChurnCut, artifact: Json) -> None:
        from scoring.churn.reasons import reasons_table

        cut.warehouse.execute(f"""
            create or replace temp table riskiest as
            select customer_id from scored order by probability desc, customer_id limit {cut.settings.reason_count}""")
        explained = self._contributions(cut, artifact, "customer_id in (from riskiest)")
        customers = [key[0] for key in explained.keys]
        cut.warehouse.keep(
            "reasons", reasons_table(customers, explained.values, explained.x, explained.contributions, artifact)
        )

    def _contributions(self, cut: ChurnCut, artifact: Json, where: str) -> Any:
        from scoring.churn.model import ChurnModel
        from scoring.engine import classifiers

        features.define(cut)
        return classifiers.contributions(
            cut, ChurnModel.from_json(artifact["model"]), artifact, where, [labels.CUSTOMER_HASH]
        )

    def source_rows(self, cut: ChurnCut) -> SourceRows:
        snapshot = literal(labels.snapshot_dates(cut)[-1])
        return SourceRows(
            f"from ({cut.known('customers')}) where snapshot_date = {snapshot}", self.key, "snapshot_date"
        )

    def realised(self, cut: ChurnCut, runs: Sequence[Any]) -> dict[int, dict[str, float]]:
        from scoring.engine import classifiers

        ended = windows.ended_windows(cut.loads, cut.as_of, cut.settings.outcome_horizon)
        measured = {}
        for run in runs:
            if run.data_through in ended:
                truth = labels.window_labels(cut, ended[run.data_through])
                rows = f"""select probability, label, churned as y, is_holdout
                    from results.churn_scores join {truth} using (customer_id) where run_id = {run.run_id}"""
                measured[run.run_id] = classifiers.realised(cut.warehouse, rows) | _campaign_effect(cut, rows)
        return measured

    def explain(self, cut: ChurnCut, artifact: Json, row: dict[str, Any]) -> list[Table]:
        from scoring.engine import classifiers

        explained = self._contributions(cut, artifact, f"customer_id = {literal(row['customer_id'])}")
        return [classifiers.explanation(explained, artifact)]

    def source_loads(self, cut: ChurnCut, row: dict[str, Any]) -> list[int]:
        from scoring.store import known

        variables = self.variables(cut)
        snapshots = cut.loads.by_date("customers", cut.as_of)
        used = {
            day: part
            for day, part in snapshots.items()
            if day in (variables["snapshot_date"], variables["earlier_snapshot_date"])
        }
        rows = known.customer_rows(cut.warehouse, used)
        return cut.warehouse.column(
            f"select distinct load_id from ({rows}) where customer_id = ?", [row["customer_id"]]
        )

    def evaluate(self, cut: ChurnCut, sweep: bool) -> list[Table]:
        from scoring.churn import evaluation, examples

        return evaluation.compare(examples.training_set(cut).examples, cut.threads)

    def section(self, cut: ChurnCut, artifact: Json, scores: str) -> Section:
        from scoring.churn import charts

        return charts.section(cut, artifact, scores)


def _inputs_present(cut: ChurnCut, artifact: Json, snapshot: date) -> Check:
    snapshots = cut.loads.by_date("customers", cut.as_of)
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


def _campaign_effect(cut: ChurnCut, rows: str) -> dict[str, float]:
    """Churn among the labelled customers who could be contacted, beside that in the control group."""
    groups = {
        is_holdout: (rate, count)
        for is_holdout, rate, count in cut.warehouse.rows(
            f"select is_holdout, avg(y::integer), count(*) from ({rows}) where label group by is_holdout"
        )
    }
    if len(groups) < 2:
        return {}
    return {
        "realised_contacted_rate": groups[False][0],
        "realised_control_rate": groups[True][0],
        "realised_saved_share": groups[True][0] - groups[False][0],
        "realised_saved_share_error": float(np.sqrt(sum(rate * (1 - rate) / count for rate, count in groups.values()))),
    }
