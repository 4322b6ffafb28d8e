"""Checks that need an earlier night: the overall risk has not jumped, and the values still go with their customers."""

from scoring.base.errors import listed
from scoring.base.sqltext import is_in, name, stable_share
from scoring.churn import labels
from scoring.churn.labels import ChurnContext
from scoring.engine.findings import Check
from scoring.engine.input_checks import DRIFT_LIMIT
from scoring.learning.arrays import Array, Json
from scoring.sources.snapshots import snapshot_size
from scoring.store import runs
from scoring.store.runs import Metric

_JUMP = 1.5
_SAMPLE_CUSTOMERS, _FEWEST_CUSTOMERS = 20_000, 200
_IMPORTANT = 0.1


def risk_jump(context: ChurnContext, artifact: Json, probability: Array, drifts: list[Metric]) -> tuple[Check, Metric]:
    """The check `risk_jump`, and the mean risk behind it. `drifts` has the inputs' and the score's drift."""
    mean = float(probability.mean()) if len(probability) else 0
    before = runs.previous_metrics(context.warehouse, context.job.name, context.as_of, "mean_probability").get(None)
    has_shifted = any(each.name == "score_drift" and each.value > DRIFT_LIMIT for each in drifts)
    # With an extract, a new file of customers may rightly be riskier than the stayers of the last.
    is_judged = artifact["has_windows"] and has_shifted and len(probability) >= _FEWEST_CUSTOMERS
    # A new model may rightly see another risk than the last one did, so its own training rows count too.
    usual = (before, artifact.get("mean_probability", before))
    passed = not (is_judged and before) or any(each and 1 / _JUMP < mean / each < _JUMP for each in usual)
    seen = f"The mean risk is {mean:.1%}" + (f", against {before:.1%} in the last run." if before else ".")
    moved = [repr(each.feature) for each in drifts if each.name == "drift" and each.value > DRIFT_LIMIT]
    fix = f"Check {listed(moved) or 'the inputs'} in the export. One that starts again each year belongs in `exclude`."
    return Check("risk_jump", passed, seen, fix), Metric("mean_probability", mean)


def rows_aligned(context: ChurnContext, importance: dict[str, float]) -> list[Check]:
    """The check `rows_aligned`: a number that used to follow its customer still does, unlike one sorted by itself."""
    warehouse, customers = context.warehouse, f"({context.known('customers')})"
    dates = labels.snapshot_dates(context)[-3:]
    if len(dates) < 3:
        return []
    types = warehouse.types(customers)
    columns = [column for column, share in importance.items() if share >= _IMPORTANT and types.get(column) == "DOUBLE"]
    if not columns:
        return []
    size = snapshot_size(context.loads.by_date("customers", context.as_of)[dates[-1]])
    sample = warehouse.temp_table(
        "followed customers",
        f"""select customer_id, snapshot_date, {", ".join(map(name, columns))} from {customers}
        where {is_in("snapshot_date", dates)} and {stable_share("customer_id", "aligned")} <
            {_SAMPLE_CUSTOMERS / size}""",
    )
    scrambled = []
    for column in columns:
        ranks = f"""(select customer_id, snapshot_date, percent_rank() over (partition by snapshot_date order by
            {name(column)}) as rank
            from {sample} where {name(column)} is not null)"""
        ((usual, tonight, count),) = warehouse.rows(f"""
            select corr(ranks[1], ranks[2]), corr(ranks[2], ranks[3]), count(*)
            from (select list(rank order by snapshot_date) as ranks from {ranks} group by customer_id having
                count(*) = 3)""")
        if count >= _FEWEST_CUSTOMERS and (usual or 0) > 0.5 and abs(tonight or 0) < 0.2 * usual:
            scrambled.append(repr(column))
    seen = (
        f"The values of {listed(scrambled)} no longer go with their customers."
        if scrambled
        else "Values go with their customers."
    )
    return [Check("rows_aligned", not scrambled, seen, "Check whether a column was sorted by itself.")]
