"""Whether a customer file's label says who has left by its row's date, or who leaves after it."""

from collections.abc import Sequence
from datetime import date

from scoring.base.errors import ScoringError, adding
from scoring.base.sqltext import Relation, literal
from scoring.sources import labels
from scoring.sources.staging import StagedLoad


def label_means(staged: StagedLoad, rows: Relation, dates: Sequence[date]) -> str:
    """'left' or 'leaves-next': as given, else as in the last such file, else as the rows show."""
    if staged.learnt.get("label_is_date"):
        return "left"
    if said := staged.options.label_means or staged.remembered.get("label_means"):
        return str(said)
    # A status such as `cancelled` is the state on the row's date, even where the customer is then dropped.
    if len(dates) == 1 or labels.is_status(staged, staged.roles["label"]):
        return "left"
    # Of the leavers marked before the last date: all, those marked again, and those still marked on the last date.
    ((marked, again, to_the_end),) = staged.warehouse.rows(f"""
        select count(*), count(*) filter (last > first), count(*) filter (last = {literal(dates[-1])})
        from (select min(snapshot_date) as first, max(snapshot_date) as last from {rows} where churned group by
            customer_id)
        where first < {literal(dates[-1])}""")
    if marked and to_the_end >= 0.8 * marked:
        return "left"
    if again > marked / 2:
        raise ScoringError(
            "Its leavers are marked on several dates in a row. If the label says who has left by the row's date, add "
            "--label-means left. If it says who leaves within the horizon after it, add --label-means leaves-next.",
            adding("If it says who has left", "--label-means", "left"),
            adding("If it says who leaves next", "--label-means", "leaves-next"),
        )
    # Who leaves after the last date cannot be known until as long again has passed.
    is_too_soon = staged.arrival_date - dates[-1] < 0.5 * (dates[-1] - dates[-2]) and dates[-1] <= staged.arrival_date
    newest = staged.warehouse.count(f"{rows} where churned and snapshot_date = {literal(dates[-1])}")
    return "left" if is_too_soon and newest > 0.5 * marked / (len(dates) - 1) else "leaves-next"
