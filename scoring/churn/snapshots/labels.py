"""The known outcomes, and who left in a window."""

from datetime import date

from scoring.base.sqltext import Relation, with_inputs
from scoring.churn.settings import ChurnContext
from scoring.churn.snapshots.windows import Window
from scoring.sources.builtin.outcomes import SOURCE as OUTCOMES
from scoring.workspace.bundled import bundled_sql


def snapshot_dates(context: ChurnContext) -> list[date]:
    """The dates of the customer snapshots up to the as-of day, oldest first."""
    return list(context.loads.by_date("customers", context.as_of))


def outcomes_since(context: ChurnContext, day: date) -> Relation:
    """The known outcomes from a day on. Starting there spares reading years of older ones."""
    return f"({OUTCOMES.rows(context, day)})"


def window_labels(context: ChurnContext, window: Window, snapshot: date | None = None) -> Relation:
    """A table of `customer_id` and `churned` for a snapshot, by default the window's first day's.

    Unknown labels are left out.
    """
    context.warehouse.set_variables(
        {
            "snapshot_day": snapshot or window.start,
            "window_start": window.start,
            "window_end": window.end,
            "is_covered": window.is_covered,
        }
    )
    query = with_inputs(
        bundled_sql("churn/window_labels.sql"),
        customers=f"({context.known('customers')})",
        outcomes=outcomes_since(context, window.start),
    )
    return context.warehouse.temp_table("window labels", query)
