"""The rows that a churn model learns from: features as they were on each labelled date, and what happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from scoring.churn import labels, windows
from scoring.churn.fitting import Examples
from scoring.churn.labels import CUSTOMER_HASH, ChurnCut
from scoring.churn.leaks import why_leaky
from scoring.engine import features, inputs
from scoring.engine.inputs import Input
from scoring.errors import ScoringError, counted, unknown
from scoring.ingest import headers
from scoring.learning.arrays import Array
from scoring.learning.trees import Rows
from scoring.sqltext import is_in, literal, name, stable_share

FEWEST_OF_EACH = 10
_KEY = ("customer_id", "snapshot_date")
# The spaces keep these apart from the user's columns.
_LABEL, _WEIGHT, _PERIOD = '" churned"', '" weight"', '" period"'
ORDER = f"order by {CUSTOMER_HASH}, customer_id, {_PERIOD}"


@dataclass(frozen=True)
class TrainingSet:
    """Its rows are also the table `examples`, read in `ORDER`."""

    examples: Examples
    inputs: list[Input]
    dates: list[date]
    # True for labels that say who left after the snapshot; false for resemblance to those who had left.
    has_windows: bool
    left_out: dict[str, str]


def training_set(cut: ChurnCut) -> TrainingSet:
    warehouse, settings = cut.warehouse, cut.settings
    ended = windows.training_windows(cut.loads, cut.as_of, settings.outcome_horizon)
    extracts = list(windows.training_extracts(cut.loads, cut.as_of))
    if not ended and not extracts:
        raise ScoringError(_no_labels(cut))
    _label_windows(cut, ended)
    has_windows = not extracts or min(_class_counts(cut, "labelled")) >= FEWEST_OF_EACH
    if not has_windows:
        _label_extracts(cut, extracts)
    dates = [window.start for window in ended] if has_windows else extracts
    _sample_features(cut, dates, has_windows)

    left, stayed = _class_counts(cut, "examples")
    if min(left, stayed) < FEWEST_OF_EACH:
        problem = "The labels have only one class" if not min(left, stayed) else "There are too few labels"
        raise ScoringError(
            f"{problem}: {counted(left, 'leaver')} and {counted(stayed, 'stayer')}, and training needs at least "
            f"{FEWEST_OF_EACH} of each. Load more labelled history, or check the label column."
        )
    frame = warehouse.arrow(
        f"select {_LABEL} as y, {_WEIGHT}::double as weight, {_PERIOD} as period, {CUSTOMER_HASH} as hash "
        f"from examples {ORDER}"
    )
    y, weight, period, hashes = (frame[column].to_numpy() for column in frame.column_names)
    left_out = _left_out(cut, y, period, has_windows)
    chosen = inputs.discover(warehouse, "examples", skip=[*_KEY, *left_out], ages_at="snapshot_date")
    if not chosen:
        why = "".join(f" '{column}' was left out: {reason}." for column, reason in left_out.items() if reason)
        raise ScoringError(f"No column is left to learn from.{why} Load customers with more columns that vary.")
    x = inputs.read_matrix(warehouse, "examples", chosen, ORDER)
    examples = Examples(Rows(x, y, weight / weight.mean()), [each.size for each in chosen], hashes, period)
    return TrainingSet(examples, chosen, dates, has_windows, left_out)


def _no_labels(cut: ChurnCut) -> str:
    has_labels = any(load.label_means for load in cut.loads.active("customers")) or cut.loads.active("outcomes")
    if not has_labels:
        return (
            "There are no churn labels to learn from. Load customers with a label column (--col label=COLUMN), "
            "or a file of leavers with `scoring load outcomes`."
        )
    first = labels.snapshot_dates(cut)[0]
    return (
        f"No labels are known yet on {cut.as_of}. A snapshot is labelled once its window has ended and outcomes cover "
        f"all of it; the first runs from {first} to {cut.settings.outcome_horizon.after(first)}. Run for a later day, "
        "load older snapshots, or extend an outcome file's coverage with --date."
    )


def _class_counts(cut: ChurnCut, table: str) -> tuple[int, int]:
    return cut.warehouse.count(f"{table} where {_LABEL}"), cut.warehouse.count(f"{table} where not {_LABEL}")


def _label_windows(cut: ChurnCut, ended: Sequence[windows.Window]) -> None:
    cut.warehouse.execute(
        f"create or replace temp table labelled (customer_id varchar, {_PERIOD} integer, {_LABEL} boolean, "
        f"{_WEIGHT} double)"
    )
    for period, window in enumerate(ended):
        gone = labels.leavers(cut.at(window.start))
        cut.warehouse.execute(f"""
            insert into labelled
            select customer_id, {period}, churned, coalesce(weight, 1)
            from {labels.window_labels(cut, window)} anti join {gone} using (customer_id)
            left join ({labels.campaign_weights(cut, window)}) using (customer_id)
            where weight is distinct from 0""")


def _label_extracts(cut: ChurnCut, dates: Sequence[date]) -> None:
    """Each customer once, as in the newest extract that labels them."""
    cut.warehouse.execute(f"""
        create or replace temp table labelled as
        select customer_id, list_position({literal(dates)}, max(outcome_date)) - 1 as {_PERIOD},
            arg_max(churned, outcome_date) as {_LABEL}, 1.0 as {_WEIGHT}
        from ({cut.known("outcomes", since=dates[0])})
        semi join (select customer_id, snapshot_date as outcome_date from ({cut.known("customers")}))
            using (customer_id, outcome_date)
        where {is_in("outcome_date", dates)} and churned is not null
        group by customer_id""")


def _sample_features(cut: ChurnCut, dates: Sequence[date], has_windows: bool) -> None:
    warehouse = cut.warehouse
    share = cut.settings.max_training_rows / max(warehouse.count("labelled"), 1)
    warehouse.execute(f"delete from labelled where {stable_share('customer_id', 'training')} >= {share}")
    for period, day in enumerate(dates):
        features.define(cut.at(day))
        with features.explaining_errors(cut):
            warehouse.execute(f"""
                create or replace temp table examples_{period} as
                select features.*, {_LABEL}, {_WEIGHT}, {period if has_windows else 0} as {_PERIOD}
                from features join labelled using (customer_id) where {_PERIOD} = {period}""")
    parts = " union all by name ".join(f"from examples_{period}" for period in reversed(range(len(dates))))
    warehouse.execute(f"create or replace temp table examples as {parts}")


def _left_out(cut: ChurnCut, y: Array, period: Array, has_windows: bool) -> dict[str, str]:
    warehouse, settings = cut.warehouse, cut.settings
    types = warehouse.types("examples")
    columns = [column for column in types if column not in _KEY and not column.startswith(" ")]
    loaded = list(warehouse.types(f"({cut.known('customers')})"))

    def resolved(wanted: Sequence[str]) -> list[str]:
        for column in wanted:
            if not headers.find(column, [*columns, *loaded]):
                raise unknown(f"column (named in jobs/{cut.job.name}.toml)", column, columns)
        return [headers.find(column, columns) or column for column in wanted]

    included = resolved(settings.include)
    left_out = dict.fromkeys(resolved(settings.exclude), "the job's settings exclude it")
    for column in columns:
        source = column.removesuffix("_change") if column not in loaded else column
        if column in left_out or column in included or "[" in types[column]:
            continue
        # A change goes, unannounced, with its column; and in extracts a leaver's change would be the leaving itself.
        if source != column and (source in left_out or not has_windows):
            left_out[column] = ""
        else:
            values = warehouse.frame(f"select {name(column)} from examples {ORDER}").iloc[:, 0]
            if reason := why_leaky(column, values, y, period):
                left_out[column] = reason
    return left_out
