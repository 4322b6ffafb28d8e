"""The rows that a churn model learns from: features as they were on each labelled date, and what happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import compress

import numpy as np

from scoring.base.errors import ScoringError, counted, unknown
from scoring.base.sqltext import Relation, is_in, literal, name, stable_share
from scoring.churn import labels, outcome_checks, population, windows
from scoring.churn.fitting import Examples
from scoring.churn.labels import CUSTOMER_HASH, ChurnContext
from scoring.churn.leaks import leaky_together, why_leaky
from scoring.engine import features, inputs
from scoring.engine.inputs import Input
from scoring.ingest import headers
from scoring.learning.arrays import Array
from scoring.learning.trees import Rows

FEWEST_OF_EACH = 10
_KEY = ("customer_id", "snapshot_date")
# The spaces keep these apart from the user's columns.
_LABEL, _PERIOD = '" churned"', '" period"'
ORDER = f"order by {CUSTOMER_HASH}, customer_id, {_PERIOD}"


@dataclass(frozen=True)
class TrainingSet:
    examples: Examples
    # The same rows in SQL, when read in `ORDER`.
    rows: Relation
    inputs: list[Input]
    dates: list[date]
    # True for labels that say who left after the snapshot; false for resemblance to those who had left.
    has_windows: bool
    left_out: dict[str, str]
    notes: list[str]
    # The share of leavers whose ids seem not to match.
    unmatched_share: float
    # The share of lost customers who have no outcome.
    unexplained_share: float


def training_set(context: ChurnContext) -> TrainingSet:
    """The labelled rows known on the as-of day, and the inputs chosen from their columns.

    Labels come from ended windows, or from labelled extracts if the windows have too few.
    """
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
    labelled = _label_windows(context, ended)
    if _is_unfinished(context, labelled, len(ended) - 1):
        notes.append(
            f"Left out the window from {ended.pop().start}: it has next to no leavers, so they are not in yet."
        )
        warehouse.execute(f"delete from {labelled} where {_PERIOD} = {len(ended)}")
    has_windows = not extracts or min(_class_counts(context, labelled)) >= FEWEST_OF_EACH
    if not has_windows:
        labelled = _label_extracts(context, extracts)
    dates = [window.start for window in ended] if has_windows else extracts
    rows = _sample_features(context, labelled, dates, has_windows)

    left, stayed = _class_counts(context, rows)
    if min(left, stayed) < FEWEST_OF_EACH:
        if not (match := outcome_checks.match_check(unmatched, 0)).passed:
            raise ScoringError(f"{match.seen} {match.fix}")
        problem = "The labels have only one class" if not min(left, stayed) else "There are too few labels"
        raise ScoringError(
            f"{problem}: {counted(left, 'leaver')} and {counted(stayed, 'stayer')}, and training needs at least "
            f"{FEWEST_OF_EACH} of each. Load more labelled history, or check the label column."
        )
    frame = warehouse.arrow(f"select {_LABEL} as y, {_PERIOD} as period, {CUSTOMER_HASH} as hash from {rows} {ORDER}")
    y, period, hashes = (frame[column].to_numpy() for column in frame.column_names)
    left_out = _left_out(context, rows, y, period, has_windows)
    chosen = inputs.discover(warehouse, rows, skip=[*_KEY, *left_out], ages_at="snapshot_date", person="customer_id")
    if not chosen:
        why = "".join(f" '{column}' was left out: {reason}." for column, reason in left_out.items() if reason)
        raise ScoringError(f"No column is left to learn from.{why} Load customers with more columns that vary.")
    x = inputs.read_matrix(warehouse, rows, chosen, ORDER)
    left_out |= _leaky_together(context, chosen, x, y, has_windows)
    is_kept = [each.column not in left_out for each in chosen]
    chosen, x = list(compress(chosen, is_kept)), np.asfortranarray(x[:, is_kept])
    examples = Examples(Rows(x, y, np.ones(len(y))), [each.size for each in chosen], hashes, period)
    unexplained = outcome_checks.unexplained_share(context, ended)
    return TrainingSet(examples, rows, chosen, dates, has_windows, left_out, notes, unmatched, unexplained)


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


def _class_counts(context: ChurnContext, table: str) -> tuple[int, int]:
    """The numbers of leavers and of stayers."""
    return context.warehouse.count(f"{table} where {_LABEL}"), context.warehouse.count(f"{table} where not {_LABEL}")


def _label_windows(context: ChurnContext, ended: Sequence[windows.Window]) -> Relation:
    """A table of each customer's label in each window."""
    labelled = context.warehouse.temp_table(
        "labelled", f"select '' as customer_id, 0 as {_PERIOD}, true as {_LABEL} limit 0"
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
        f"select {_PERIOD} = {last}, count(*), avg({_LABEL}::integer) from {labelled} group by {_PERIOD} order by 1, 3"
    )
    if len(periods) < 3 or not periods[-1][0]:
        return False
    lowest, (_, count, rate) = periods[0][2], periods[-1]
    return bool(lowest * count >= 2 * FEWEST_OF_EACH and rate < 0.2 * lowest)


def _label_extracts(context: ChurnContext, dates: Sequence[date]) -> Relation:
    """A table of each customer's label in the newest extract that has one."""
    return context.warehouse.temp_table(
        "labelled",
        f"""select customer_id, list_position({literal(dates)}, max(outcome_date)) - 1 as {_PERIOD},
            arg_max(churned, outcome_date) as {_LABEL}
        from {labels.outcomes_since(context, dates[0])}
        semi join (select customer_id, snapshot_date as outcome_date from ({context.known("customers")}))
            using (customer_id, outcome_date)
        where {is_in("outcome_date", dates)} and churned is not null
        group by customer_id""",
    )


def _sample_features(context: ChurnContext, labelled: Relation, dates: Sequence[date], has_windows: bool) -> Relation:
    """A table of a repeatable sample of the labelled customers, with their features as of their own dates."""
    warehouse, parts = context.warehouse, list[Relation]()
    share = context.settings.max_training_rows / max(warehouse.count(labelled), 1)
    warehouse.execute(f"delete from {labelled} where {stable_share('customer_id', 'training')} >= {share}")
    for period, day in enumerate(dates):
        query = f"""
            select features.*, {_LABEL}, {period if has_windows else 0} as {_PERIOD}
            from {features.define(context.at(day))} as features join {labelled} using (customer_id)
            where {_PERIOD} = {period}"""
        with features.explaining_errors(context):
            parts.insert(0, warehouse.temp_table(f"examples {period}", query))
    return warehouse.temp_table("examples", " union all by name ".join(f"from {part}" for part in parts))


def _left_out(context: ChurnContext, rows: Relation, y: Array, period: Array, has_windows: bool) -> dict[str, str]:
    """The columns that the model must not use, each with the reason."""
    warehouse, settings = context.warehouse, context.settings
    types = warehouse.types(rows)
    columns = [column for column in types if column not in _KEY and not column.startswith(" ")]
    loaded = list(warehouse.types(f"({context.known('customers')})"))

    def resolved(wanted: Sequence[str]) -> list[str]:
        for column in wanted:
            if not headers.find(column, [*columns, *loaded]):
                raise unknown(f"column (named in jobs/{context.job.name}.toml)", column, columns)
        return [headers.find(column, columns) or column for column in wanted]

    included = resolved(settings.include)
    left_out = dict.fromkeys(resolved(settings.exclude), "the job's settings exclude it")
    for load in context.loads.active("customers"):
        # A status is stored as a column for as long as it shows no leavers.
        if label := headers.find(load.mapping["roles"].get("label") or "", columns):
            left_out.setdefault(label, "it is the label in other files")
    for column in columns:
        source = column.removesuffix("_change") if column not in loaded else column
        if column in left_out or column in included or "[" in types[column]:
            continue
        # A `_change` column is left out, with no note, when its own column is. With extracts it always is, since
        # a leaver's change would be the leaving itself.
        if source != column and (source in left_out or not has_windows):
            left_out[column] = ""
        else:
            values = warehouse.frame(f"select {name(column)} from {rows} {ORDER}").iloc[:, 0]
            if reason := why_leaky(column, values, y, period, is_extract=not has_windows):
                left_out[column] = reason
    return left_out


def _leaky_together(
    context: ChurnContext, chosen: Sequence[Input], x: Array, y: Array, has_windows: bool
) -> dict[str, str]:
    """The columns that give the label away beside others, each with the reason."""
    is_amount = [each.type in ("number", "age") for each in chosen]
    amounts = list(compress(chosen, is_amount))
    found = leaky_together(x[:, is_amount], y, [each.type == "age" for each in amounts], is_extract=not has_windows)
    return {
        amounts[position].column: f"beside '{amounts[partner].name}' it gives the label away"
        for position, partner in found.items()
        if not headers.find(amounts[position].column, context.settings.include)
    }
