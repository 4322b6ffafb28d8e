"""Checks that tonight's snapshot has the model's columns, and that their values still go with their customers."""

from datetime import date

from scoring.base.errors import listed
from scoring.base.sqltext import is_in, name, stable_share
from scoring.churn.settings import ChurnContext
from scoring.churn.snapshots import labels
from scoring.engine.findings import Check
from scoring.learning.arrays import Json
from scoring.sources.snapshots import snapshot_size
from scoring.store.loads import own_columns

_SAMPLE_CUSTOMERS, _FEWEST_CUSTOMERS = 20_000, 200
_IMPORTANT = 0.1


def inputs_present(context: ChurnContext, artifact: Json, snapshot: date) -> Check:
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
