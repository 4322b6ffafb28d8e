"""The labels of past snapshots: who left after each, or else who had left by it."""

from collections.abc import Sequence
from datetime import date

from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, is_in, literal, stable_share
from scoring.churn.cohorts.cohort import FEWEST_OF_EACH, LABEL, PERIOD, Labelled
from scoring.churn.settings import ChurnContext
from scoring.churn.snapshots import labels, outcome_checks, population, windows


def labelled(context: ChurnContext) -> Labelled:
    """Labels from the ended windows, or from labelled extracts if the windows have too few."""
    warehouse, settings = context.warehouse, context.settings
    ended = windows.training_windows(context.loads, context.as_of, settings.outcome_horizon)
    extracts = list(windows.training_extracts(context.loads, context.as_of))
    if not ended and not extracts:
        raise ScoringError(_no_labels(context))
    unmatched, holes = outcome_checks.unmatched_share(context, ended), outcome_checks.holes(context, ended)
    notes = [
        f"Left out the window from {start}: no one left from {first} to {last}, so a file of outcomes is missing."
        for start, (first, last) in holes.items()
    ]
    ended = [window for window in ended if window.start not in holes]
    if not ended and not extracts:
        raise ScoringError(f"{' '.join(notes)} Load it.")
    rows = _label_windows(context, ended)
    if _is_unfinished(context, rows, len(ended) - 1):
        notes.append(
            f"Left out the window from {ended.pop().start}: it has next to no leavers, so they are not in yet."
        )
        warehouse.execute(f"delete from {rows} where {PERIOD} = {len(ended)}")
    has_windows = (
        not extracts or min(warehouse.count(f"{rows} where {no} {LABEL}") for no in ("", "not")) >= FEWEST_OF_EACH
    )
    if not has_windows:
        rows = _label_extracts(context, extracts)
    dates = [window.start for window in ended] if has_windows else extracts
    share = settings.max_training_rows / max(warehouse.count(rows), 1)
    warehouse.execute(f"delete from {rows} where {stable_share('customer_id', 'training')} >= {share}")
    faults = {"unmatched_share": unmatched, "unexplained_share": outcome_checks.unexplained_share(context, ended)}
    return Labelled(rows, dates, has_windows, notes, faults)


def _no_labels(context: ChurnContext) -> str:
    """The message that says why there are no labels to learn from."""
    has_labels = any(load.label_means for load in context.loads.active("customers")) or context.loads.active("outcomes")
    if not has_labels:
        return (
            "There are no churn labels to learn from. Load customers with a label column (--col label=COLUMN), "
            "or a file of leavers with `scoring load outcomes`."
        )
    first = labels.snapshot_dates(context)[0]
    return (
        f"No labels are known yet on {context.as_of}. A snapshot is labelled once its window has ended and outcomes "
        f"cover all of it; the first runs from {first} to {context.settings.outcome_horizon.after(first)}. "
        "Run for a later day, load older snapshots, or extend an outcome file's coverage with --date."
    )


def _label_windows(context: ChurnContext, ended: Sequence[windows.Window]) -> Relation:
    """A table of each customer's label in each window."""
    labelled = context.warehouse.temp_table(
        "labelled", f"select '' as customer_id, 0 as {PERIOD}, true as {LABEL} limit 0"
    )
    for period, window in enumerate(ended):
        gone = population.leavers(context.at(window.start)).rows
        context.warehouse.execute(f"""
            insert into {labelled}
            select customer_id, {period}, churned
            from {labels.window_labels(context, window)} anti join {gone} using (customer_id)""")
    return labelled


def _is_unfinished(context: ChurnContext, labelled: Relation, last: int) -> bool:
    """Whether the last window has under a fifth of the leavers that the quietest other one suggests."""
    periods = context.warehouse.rows(
        f"select {PERIOD} = {last}, count(*), avg({LABEL}::integer) from {labelled} group by {PERIOD} order by 1, 3"
    )
    if len(periods) < 3 or not periods[-1][0]:
        return False
    lowest, (_, count, rate) = periods[0][2], periods[-1]
    return bool(lowest * count >= 2 * FEWEST_OF_EACH and rate < 0.2 * lowest)


def _label_extracts(context: ChurnContext, dates: Sequence[date]) -> Relation:
    """A table of each customer's label in the newest extract that has one."""
    return context.warehouse.temp_table(
        "labelled",
        f"""select customer_id, list_position({literal(dates)}, max(outcome_date)) - 1 as {PERIOD},
            arg_max(churned, outcome_date) as {LABEL}
        from {labels.outcomes_since(context, dates[0])}
        semi join (select customer_id, snapshot_date as outcome_date from ({context.known("customers")}))
            using (customer_id, outcome_date)
        where {is_in("outcome_date", dates)} and churned is not null
        group by customer_id""",
    )
