"""A day's churn scores, with their labels, reasons and checks."""

from datetime import date

from scoring.base.errors import ScoringError, running
from scoring.base.sqltext import Relation, literal, name, select_list, stable_share
from scoring.churn import campaigns, outputs, score_checks
from scoring.churn.cohorts.choice import cohort_of
from scoring.churn.cohorts.cohort import CUSTOMER_HASH, Cohort
from scoring.churn.model import ChurnModel
from scoring.churn.reasons import reasons
from scoring.churn.settings import ChurnContext
from scoring.churn.snapshots.movement import with_changes_credited
from scoring.engine import batches, classifiers, decisions, features, input_checks
from scoring.engine.findings import Scored
from scoring.engine.inputs import Input
from scoring.learning.arrays import Json


def score(context: ChurnContext, artifact: Json) -> Scored:
    settings, cohort = context.settings, cohort_of(context)
    if (source := artifact.get("source", "customers")) != context.main_source:
        raise ScoringError(
            f"The pinned model learnt from {source}, and the job now scores {context.main_source}. "
            f"Run `scoring promote --release {context.job.name}`.",
            running("To let it retrain", "promote", "--release", context.job.name),
        )
    predicted = batches.score(
        context, batches.Plan(ChurnModel, artifact, ["customer_id"], [CUSTOMER_HASH], *cohort.scored_rows())
    )
    rows, value = _with_values(cohort, predicted.rows)
    if settings.label_rule == "profit":
        label = f"coalesce(probability * {settings.save_rate} * {value} > {settings.offer_cost}, false)"
    else:
        label = decisions.label_sql(context.warehouse, predicted.rows, settings, outputs.SCORES.key, artifact)
    is_holdout = (
        f"{stable_share('customer_id', 'holdout')} < {settings.holdout_share}" if settings.holdout_share else "false"
    )
    start = cohort.window_start()
    window = (start, cohort.horizon.after(start)) if artifact["has_windows"] else (None, None)
    worded, least = _reasons(context, artifact, predicted.rows)
    # Few rows can have a reason, and the others are spared the join each time that they are read.
    with_reasons = f"""(
        from (from {rows} where probability >= {least}) left join {worded} using (customer_id)
        union all by name from {rows} where probability < {least} or probability is null)"""
    query = f"""
        select customer_id, probability, {label} as label, reasons, main_reason, {is_holdout} as is_holdout,
            {literal(window[0])}::date as window_start, {literal(window[1])}::date as window_end,
            (probability * {value})::double as revenue_at_risk
        from {with_reasons}"""

    def movement(input_: Input) -> input_checks.Movement:
        if input_.column in artifact.get("log_features", ()):
            # Counts swing with the seasons, and the logs are checked by themselves. An average keeps its unit.
            return "grows" if input_.column.startswith("average ") else "free"
        return cohort.movement(date.fromisoformat(artifact["last_date"]), input_)

    def summaries(scores: Relation) -> dict[str, str]:
        found = campaigns.results(cohort)
        return {outputs.CAMPAIGNS.name: f"from {found}"} if found else {}

    credited = artifact | {"importance": with_changes_credited(artifact["importance"])}
    checks, metrics = input_checks.check_inputs(context, credited, predicted.sample, movement)
    jump, mean = score_checks.risk_jump(context, artifact, predicted.sample[:, -1], metrics)
    checks = [
        *cohort.input_checks(artifact),
        *checks,
        jump,
        *campaigns.match_check(cohort),
        classifiers.chance_check(artifact),
    ]
    return Scored(query, checks, [*metrics, mean], summaries=summaries)


def _with_values(cohort: Cohort, rows: Relation) -> tuple[Relation, str]:
    """The rows, joined as needed, and SQL for each customer's value: as the job says, else as the data does."""
    given = cohort.settings.customer_value
    if isinstance(given, str):
        source, column = cohort.source_rows(), name(features.source_column(cohort.context, given, "customer_value"))
        values: str | None = f"select customer_id, sum({column}::double) as value from ({source.query}) group by 1"
    else:
        values = cohort.values() if given is None else None
    return (f"{rows} left join ({values}) using (customer_id)", "value") if values else (rows, literal(given))


def _reasons(context: ChurnContext, artifact: Json, predictions: Relation) -> tuple[Relation, str]:
    """A table of `reasons` and `main_reason` for the riskiest customers, and SQL for the least of their scores."""
    warehouse, count = context.warehouse, context.settings.reason_count
    riskiest = warehouse.temp_table(
        "riskiest", f"select customer_id, probability from {predictions} order by 2 desc, 1 limit {count}"
    )
    explained = contributions(context, artifact, f"(select customer_id from {riskiest})")
    customers = [key[0] for key in explained.keys]
    worded = warehouse.temp_table(
        "reasons",
        f"select {select_list(dict.fromkeys(('customer_id', 'reasons', 'main_reason'), 'unnest(?::varchar[])'))}",
        [customers, *reasons(explained.values, explained.x, explained.contributions, artifact)],
    )
    return worded, literal(warehouse.value(f"select coalesce(min(probability), 1) from {riskiest}"))


def contributions(context: ChurnContext, artifact: Json, customers: Relation) -> classifiers.Explained:
    """What each input adds for the customers in a table of one column."""
    model, rows = ChurnModel.from_json(artifact["model"]), features.of_people(context, customers)
    return classifiers.contributions(context, model, artifact, rows, [CUSTOMER_HASH])
