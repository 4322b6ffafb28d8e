"""The rows that a churn model learns from: features as they were on each labelled day, and what happened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from scoring.base.errors import ScoringError, counted, unknown
from scoring.base.sqltext import Relation, name, names
from scoring.churn import campaigns
from scoring.churn.automatic import writing
from scoring.churn.cohorts.choice import cohort_of
from scoring.churn.cohorts.cohort import CUSTOMER_HASH, FEWEST_OF_EACH, LABEL, PERIOD, Cohort, Labelled
from scoring.churn.fitting import Examples
from scoring.churn.leaks import is_id, leaky_together, why_leaky
from scoring.churn.past_features import with_features
from scoring.churn.settings import ChurnContext
from scoring.engine import inputs, lineage
from scoring.engine.inputs import Input
from scoring.ingest import headers
from scoring.learning.arrays import Array
from scoring.learning.trees import Rows
from scoring.store.loads import own_columns
from scoring.store.warehouse import Warehouse

_KEY = ("customer_id", "snapshot_date")
_HALF_LIFE_PERIODS = 9
_COLUMNS_AT_ONCE = 20
ORDER = f"order by {CUSTOMER_HASH}, customer_id, {PERIOD}"


@dataclass(frozen=True)
class TrainingSet:
    examples: Examples
    # The same rows in SQL, when read in `ORDER`.
    rows: Relation
    inputs: list[Input]
    labelled: Labelled
    left_out: dict[str, str]
    notes: list[str]


def training_set(context: ChurnContext) -> TrainingSet:
    """The labelled rows known on the as-of day, and the inputs chosen from their columns."""
    warehouse, cohort = context.warehouse, cohort_of(context)
    labelled = cohort.labelled()
    rows = with_features(context, labelled)
    _require_both_classes(cohort, labelled, rows)
    frame = warehouse.arrow(f"select {LABEL} as y, {PERIOD} as period, {CUSTOMER_HASH} as hash from {rows} {ORDER}")
    y, period, hashes = (frame[column].to_numpy() for column in frame.column_names)
    left_out = _left_out(cohort, labelled, rows, y, period)
    chosen = inputs.discover(warehouse, rows, skip=[*_KEY, *left_out], ages_at="snapshot_date", person="customer_id")
    if not chosen:
        why = "".join(f" '{column}' was left out: {reason}." for column, reason in left_out.items() if reason)
        raise ScoringError(f"No column is left to learn from.{why} Load customers with more columns that vary.")
    x = inputs.read_matrix(warehouse, rows, chosen, ORDER)
    if cohort.has_dated_columns:
        left_out |= _leaky_together(context, chosen, x, y, labelled.has_windows)
    is_kept = [each.column not in left_out for each in chosen]
    chosen, x = list(compress(chosen, is_kept)), np.asfortranarray(x[:, is_kept])
    weight, notes = campaigns.training_weights(cohort, labelled, rows, ORDER)
    examples = Examples(Rows(x, y, weight), [each.size for each in chosen], hashes, period)
    if not cohort.has_dated_columns:
        days = labelled.days
        ended_by = np.array([sum(cohort.horizon.after(day) > later for later in days) for day in days])[period]
        # Customers change, so the newest days count for most.
        fading = 0.5 ** ((len(days) - 1 - period) / _HALF_LIFE_PERIODS)
        examples = replace(examples, rows=Rows(x, y, weight * fading / fading.mean()), ended_by=ended_by)
    return TrainingSet(examples, rows, chosen, labelled, left_out, [*labelled.notes, *notes])


def _require_both_classes(cohort: Cohort, labelled: Labelled, rows: Relation) -> None:
    ((left, stayed),) = cohort.warehouse.rows(
        f"select count(distinct customer_id) filter ({LABEL}), count(distinct customer_id) filter (not {LABEL}) "
        f"from {rows}"
    )
    if min(left, stayed) >= FEWEST_OF_EACH:
        return
    if failed := [check for check in cohort.label_checks(labelled.faults, {}) if not check.passed]:
        raise ScoringError(f"{failed[0].seen} {failed[0].fix}")
    problem = "The labels have only one class" if not min(left, stayed) else "There are too few labels"
    fix = (
        "check the label column" if cohort.has_dated_columns else f"check `horizon` and sql/{cohort.settings.features}"
    )
    raise ScoringError(
        f"{problem}: {counted(left, 'leaver')} and {counted(stayed, 'stayer')}, and training needs at least "
        f"{FEWEST_OF_EACH} of each. Load more labelled history, or {fix}."
    )


def _left_out(cohort: Cohort, labelled: Labelled, rows: Relation, y: Array, period: Array) -> dict[str, str]:
    """The columns that the model must not use, each with the reason."""
    context, warehouse, settings = cohort.context, cohort.warehouse, cohort.settings
    types = warehouse.types(rows)
    columns = [column for column in types if column not in _KEY and not column.startswith(" ")]
    loaded = own_columns(context.loads.active(context.main_source))
    known = [*context.sources, *own_columns(context.loads.every)]

    def resolved(wanted: Sequence[str]) -> list[str]:
        for column in wanted:
            if not headers.find(column, [*columns, *known]):
                raise unknown(f"column (named in jobs/{context.job.name}.toml)", column, columns)
        return [headers.find(column, columns) or column for column in wanted]

    included = resolved(settings.include)
    left_out = dict.fromkeys(resolved(settings.exclude), "the job's settings exclude it")
    for load in context.loads.active("customers"):
        # A status is stored as a column for as long as it shows no leavers.
        if label := headers.find(load.mapping["roles"].get("label") or "", columns):
            left_out.setdefault(label, "it is the label in other files")
    automatic = context.job.automatic.origins if context.job.automatic else {}
    if not labelled.has_windows:
        left_out |= dict.fromkeys(automatic, "")
    elif not context.job.automatic:
        left_out |= {
            column: why for column, why in _rewritten(context).items() if column in columns and column not in loaded
        }
    judged = [each for each in columns if each not in automatic and "[" not in types[each]]
    values = _reader(warehouse, rows, judged)
    for column in columns:
        source = column.removesuffix("_change") if column not in loaded else column
        if column in left_out or column in included or "[" in types[column]:
            continue
        # A `_change` column is left out, with no note, when its own column is. With extracts it always is, since
        # a leaver's change would be the leaving itself.
        if source != column and (source in left_out or not labelled.has_windows):
            left_out[column] = ""
        elif cohort.has_dated_columns and column not in automatic:
            if reason := why_leaky(column, values(column), y, period, is_extract=not labelled.has_windows):
                left_out[column] = reason
        elif column in known and is_id(
            column,
            warehouse.frame(f"select {name(column)} from {rows} where {PERIOD} = {period.max()}").iloc[:, 0].dropna(),
        ):
            left_out[column] = "it is an id"
    return left_out


def _reader(warehouse: Warehouse, rows: Relation, columns: Sequence[str]) -> Callable[[str], Any]:
    """A function that gives a column as a series. Each query sorts the rows, so it reads the next few columns too."""

    @lru_cache(maxsize=1)
    def some(part: int) -> Any:
        wanted = columns[part * _COLUMNS_AT_ONCE :][:_COLUMNS_AT_ONCE]
        return warehouse.frame(f"select {names(wanted)} from {rows} {ORDER}")

    return lambda column: some(columns.index(column) // _COLUMNS_AT_ONCE)[column]


def _rewritten(context: ChurnContext) -> dict[str, str]:
    """The columns that are as of their export, in the tables that edited SQL reads."""
    survey = writing.survey_of(context)
    survey.tables(only=lineage.feature_sources(context))
    return survey.rewritten


def _leaky_together(
    context: ChurnContext, chosen: Sequence[Input], x: Array, y: Array, has_windows: bool
) -> dict[str, str]:
    """The columns that give the label away beside others, each with the reason."""
    automatic = context.job.automatic.origins if context.job.automatic else {}
    is_amount = [each.type in ("number", "age") and each.column not in automatic for each in chosen]
    amounts = list(compress(chosen, is_amount))
    found = leaky_together(x[:, is_amount], y, [each.type == "age" for each in amounts], is_extract=not has_windows)
    return {
        amounts[position].column: f"beside '{amounts[partner].name}' it gives the label away"
        for position, partner in found.items()
        if not headers.find(amounts[position].column, context.settings.include)
    }
