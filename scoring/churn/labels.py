"""Who has left, and who left in a window."""

from datetime import date

from scoring.bundled_files import bundled_sql
from scoring.churn.settings import ChurnSettings
from scoring.churn.windows import Window
from scoring.engine.cut import Cut
from scoring.sqltext import is_in, literal, stable_hash

ChurnCut = Cut[ChurnSettings]
# Decides a customer's fold, and tells a model whom it was trained on.
CUSTOMER_HASH = stable_hash("customer_id")


def snapshot_dates(cut: ChurnCut) -> list[date]:
    return list(cut.loads.by_date("customers", cut.as_of))


def leavers(cut: ChurnCut) -> str:
    """A table of the customers in the newest snapshot who are known to have left."""
    warehouse, dates = cut.warehouse, snapshot_dates(cut)
    # Where tonight's file labels everyone, years of older labels need not be read.
    recent = cut.known("outcomes", since=dates[-1])
    is_settled = warehouse.count(f"({recent}) where churned is not null") and not warehouse.count(f"""
        ({cut.known("customers")}) anti join (from ({recent}) where churned is not null) using (customer_id)
        where snapshot_date = {literal(dates[-1])}""")
    cut.expose({"outcomes": recent} if is_settled else {})
    warehouse.set_variables({"snapshot_dates": dates})
    warehouse.execute(f"create or replace temp table last_left as {bundled_sql('churn/last_left.sql')}")
    warehouse.set_variables({"first_left_on": warehouse.value("select min(left_on) from last_left") or dates[-1]})
    warehouse.execute(f"create or replace temp table leavers as {bundled_sql('churn/leavers.sql')}")
    return "leavers"


def window_labels(cut: ChurnCut, window: Window) -> str:
    """A table of `customer_id` and `churned` for the window's snapshot. Unknown labels are left out."""
    cut.expose({"outcomes": cut.known("outcomes", since=window.start)})
    cut.warehouse.set_variables(
        {"window_start": window.start, "window_end": window.end, "is_covered": window.is_covered}
    )
    cut.warehouse.execute(f"create or replace temp table window_labels as {bundled_sql('churn/window_labels.sql')}")
    return "window_labels"


def campaign_weights(cut: ChurnCut, window: Window) -> str:
    """A query for `customer_id` and `weight` that keeps a campaign from misleading the next model.

    Contacted customers may have stayed because of it, so they count for nothing, and the control group stands in.
    """
    shares = dict(
        cut.warehouse.rows(
            """select run_id, (settings ->> 'holdout_share')::double as share from audit.runs
            where job = ? and is_current and as_of >= ? and as_of < ? and share > 0""",
            [cut.job.name, window.start, window.end],
        )
    )
    return f"""
        select customer_id, case when bool_and(is_holdout) then {1 / min(shares.values(), default=1)}
            else 0 end as weight
        from results.churn_scores where {is_in("run_id", shares)} and label group by customer_id"""
