"""Who has left, and who left in a window."""

from datetime import date

from scoring.base.sqltext import Relation, is_in, literal, stable_hash, with_inputs
from scoring.churn.settings import ChurnSettings
from scoring.churn.windows import Window
from scoring.engine.kind import JobContext
from scoring.sources.builtin.outcomes import SOURCE as OUTCOMES
from scoring.workspace.bundled import bundled_sql

ChurnContext = JobContext[ChurnSettings]
# Decides a customer's fold, and tells a model whom it was trained on.
CUSTOMER_HASH = stable_hash("customer_id")


def snapshot_dates(context: ChurnContext) -> list[date]:
    """The dates of the customer snapshots up to the as-of day, oldest first."""
    return list(context.loads.by_date("customers", context.as_of))


def outcomes_since(context: ChurnContext, day: date) -> Relation:
    """The known outcomes from a day on. Starting there spares reading years of older ones."""
    return f"({OUTCOMES.rows(context, day)})"


def leavers(context: ChurnContext) -> Relation:
    """A table of the customers in the newest snapshot who are known to have left."""
    warehouse, dates, customers = context.warehouse, snapshot_dates(context), f"({context.known('customers')})"
    # Where tonight's file labels everyone, older labels need not be read.
    recent = f"(from {outcomes_since(context, dates[-1])} where churned is not null)"
    is_settled = warehouse.count(recent) and not warehouse.count(
        f"{customers} anti join {recent} using (customer_id) where snapshot_date = {literal(dates[-1])}"
    )
    outcomes = recent if is_settled else outcomes_since(context, date.min)
    last_left = warehouse.temp_table("last left", with_inputs(bundled_sql("churn/last_left.sql"), outcomes=outcomes))
    first_left_on = warehouse.value(f"select min(left_on) from {last_left}") or dates[-1]
    warehouse.set_variables({"snapshot_dates": dates, "newest_date": dates[-1], "first_left_on": first_left_on})
    return warehouse.temp_table(
        "leavers", with_inputs(bundled_sql("churn/leavers.sql"), customers=customers, last_left=last_left)
    )


def window_labels(context: ChurnContext, window: Window) -> Relation:
    """A table of `customer_id` and `churned` for the window's snapshot. Unknown labels are left out."""
    context.warehouse.set_variables(
        {"window_start": window.start, "window_end": window.end, "is_covered": window.is_covered}
    )
    query = with_inputs(
        bundled_sql("churn/window_labels.sql"),
        customers=f"({context.known('customers')})",
        outcomes=outcomes_since(context, window.start),
    )
    return context.warehouse.temp_table("window labels", query)


def campaign_weights(context: ChurnContext, window: Window) -> str:
    """A query for the `customer_id` and training `weight` of those whom a campaign targeted in the window.

    Contacted customers may have stayed because of it, so they weigh 0, and the control group is weighted up to stand in
    for them.
    """
    shares = dict(
        context.warehouse.rows(
            """select run_id, (settings ->> 'holdout_share')::double as share from audit.runs
            where job = ? and is_current and as_of >= ? and as_of < ? and share > 0""",
            [context.job.name, window.start, window.end],
        )
    )
    return f"""
        select customer_id, case when bool_and(is_holdout) then {1 / min(shares.values(), default=1)}
            else 0 end as weight
        from results.churn_scores where {is_in("run_id", shares)} and label group by customer_id"""
