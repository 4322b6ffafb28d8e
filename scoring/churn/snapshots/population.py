"""Who in the newest snapshot has left, and who is back."""

from dataclasses import dataclass
from datetime import date

from scoring.base.sqltext import Relation, literal, with_inputs
from scoring.churn.settings import ChurnContext
from scoring.churn.snapshots.labels import outcomes_since, snapshot_dates
from scoring.workspace.bundled import bundled_sql

# A span with few leavers is judged as if it had this many more, listed as often as all leavers are.
_PRIOR_LEAVERS = 2


@dataclass(frozen=True)
class Leavers:
    # The `customer_id` of those in the newest snapshot who have left and are not back.
    rows: Relation
    # Whether the export keeps listing customers after they leave.
    stay_listed: bool


def leavers(context: ChurnContext) -> Leavers:
    """The known leavers who are still listed. Where the export drops leavers, one who is in it is back."""
    warehouse, newest, customers = context.warehouse, snapshot_dates(context)[-1], f"({context.known('customers')})"
    tonight = f"(select customer_id from {customers} where snapshot_date = {literal(newest)})"
    # Where tonight's file labels everyone, older labels need not be read.
    recent = f"(from {outcomes_since(context, newest)} where churned is not null)"
    is_settled = warehouse.count(recent) and not warehouse.count(f"{tonight} anti join {recent} using (customer_id)")
    outcomes = recent if is_settled else outcomes_since(context, date.min)
    last_left = warehouse.temp_table("last left", with_inputs(bundled_sql("churn/last_left.sql"), outcomes=outcomes))
    listed = warehouse.temp_table("leavers", f"from {last_left} semi join {tonight} using (customer_id)")
    if not warehouse.count(f"{listed} where left_on < {literal(newest)}"):
        return Leavers(f"(select customer_id from {listed})", stay_listed=False)
    dropped_after = _days_until_dropped(context, customers, last_left)
    is_gone = f"{literal(newest)} - left_on < {dropped_after}" if dropped_after else "true"
    return Leavers(f"(select customer_id from {listed} where {is_gone})", stay_listed=not dropped_after)


def _days_until_dropped(context: ChurnContext, customers: Relation, last_left: Relation) -> int | None:
    """From how many days after leaving most leavers are missing from the newest snapshot; None if they stay in it."""
    warehouse, dates = context.warehouse, snapshot_dates(context)
    if len(dates) < 2:
        return None
    warehouse.set_variables({"newest_date": dates[-1]})
    spans = warehouse.rows(
        with_inputs(bundled_sql("churn/leavers_listed.sql"), customers=customers, last_left=last_left)
    )
    # A partial file lacks leavers and stayers alike, so leavers are measured against stayers.
    stayers_listed = warehouse.value(f"""
        select avg((customer_id in (select customer_id from {customers} where snapshot_date =
            {literal(dates[-1])}))::integer)
        from {customers} anti join {last_left} using (customer_id) where snapshot_date = {literal(dates[-2])}""")
    overall = sum(listed for _, _, listed in spans) / sum(count for _, count, _ in spans)
    for days_since, count, listed in spans:
        if (listed + _PRIOR_LEAVERS * overall) / (count + _PRIOR_LEAVERS) < (stayers_listed or 0) / 2:
            return int(days_since)
    return None
