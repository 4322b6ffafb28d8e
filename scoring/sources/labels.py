"""The label, as customer and outcome files both have it: which of its values mean that a customer left."""

from collections import Counter
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from shlex import quote

from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import is_in
from scoring.ingest import headers, spellings
from scoring.sources import leaving_words
from scoring.sources.leaving_words import LEFT_VALUES, STAYED_VALUES
from scoring.sources.roles import Role
from scoring.sources.staging import StagedLoad

LABEL = Role(
    """churn churned is_churn is_churned has_churned churn_label churn_value churn_flag exited attrition attrition_flag
    attrited left has_left 是否流失 流失 流失标签 流失标记 客户流失""",
    must_be_certain=True,
)
_YES, _NO = (*spellings.YES, "1", "1.0", "1,0"), (*spellings.NO, "0", "0.0", "0,0")
_MOST_VALUES = 30


def value_counts(staged: StagedLoad, column: str) -> Counter[str]:
    """How many rows have each value, whatever its case. It stops just past the most that a label can have."""
    counts = staged.sheet.value_counts(staged.sheet.cell(column))
    return Counter(
        dict(
            staged.warehouse.rows(
                f"select {spellings.word('text')}, sum(row_count) from ({counts}) where not "
                f"{spellings.is_blank('text')} group by 1 order by 1 limit {_MOST_VALUES + 1}"
            )
        )
    )


def is_status(staged: StagedLoad, column: str) -> bool:
    """Whether the column is the customer's own status, and says of some that they have left."""
    return leaving_words.names_status(column) and bool(set(LEFT_VALUES) & value_counts(staged, column).keys())


def says_who_left(staged: StagedLoad, column: str) -> bool:
    """Whether the column tells leavers from stayers, by its values or as a yes or no under a telling name."""
    values = value_counts(staged, column).keys()
    if values and values <= {*_YES, *_NO}:
        # `cancelled_by_phone` is about leavers, and does not tell who is one.
        return leaving_words.names_only_state(column)
    return bool(values & set(LEFT_VALUES) and (values & set(STAYED_VALUES) or leaving_words.names_status(column)))


def may_say_who_left(staged: StagedLoad, column: str) -> bool:
    """Whether the column could be a label, or as well tell busy customers from idle ones, as `is_active` could."""
    if leaving_words.names_only_state(column):
        return len(values := value_counts(staged, column)) > 1 and values.keys() <= {*_YES, *_NO}
    return leaving_words.names_status(column) and any(map(leaving_words.has_leaving_word, value_counts(staged, column)))


def names_kinds_of_change(staged: StagedLoad, column: str) -> bool:
    """Whether the column says what each row is, and only some are leavings, as with `cancellation` and `upgrade`."""
    if not headers.has_word(column, "type|kind|event|action|movement|change|activity|类型") or headers.has_word(
        column, "reason|churn|cancel\\w*"
    ):
        return False
    return len({leaving_words.has_leaving_word(value) for value in value_counts(staged, column)}) == 2


def label(staged: StagedLoad) -> str:
    """SQL for whether each row's label says 'left'. A blank label is unknown."""
    column = staged.roles["label"]
    counts = value_counts(staged, column)
    if len(counts) > _MOST_VALUES:
        raise ScoringError(
            f"The label '{column}' has over {_MOST_VALUES} values, such as {_quoted(list(counts)[:3])}. It should say "
            "whether or when a customer left. Choose another column with --col label=COLUMN."
        )
    remembered = staged.remembered_about("label")
    if staged.options.churned_value:
        left, stayed = _as_given(staged, column, counts), []
    elif remembered.get("churned_value"):
        left, stayed = _normalised(staged, remembered["churned_value"]), remembered.get("stayed_values", [])
        _refuse_new_values(column, counts, left, stayed)
    else:
        left = _by_words(staged, column, counts, remembered.get("yes_means"))
    if staged.options.churned_value or remembered.get("churned_value"):
        # The same values keep the spelling that they were stored in, so that the file is known again.
        earlier = remembered.get("churned_value")
        staged.learnt["churned_value"] = earlier if earlier and _normalised(staged, earlier) == left else left
        staged.facts["stayed_values"] = sorted({*stayed, *counts} - set(left))
    if counts:
        sides = (_quoted([value for value in counts if (value in left) == side]) or "none" for side in (True, False))
        staged.notes.append(f"In '{column}', leavers have {next(sides)}, and stayers {next(sides)}.")
    is_left = is_in(spellings.word("text"), left)
    value = staged.values.yes_no(column, f"case when not {spellings.is_blank('text')} then {is_left} end")
    if counts and counts.keys() <= set(left) and counts.total() < staged.warehouse.count(staged.sheet.cells) / 2:
        staged.notes.append(f"'{column}' marks only leavers, so a blank is a stayer.")
        return f"coalesce({value}, false)"
    return value


def _normalised(staged: StagedLoad, values: str | Sequence[str]) -> list[str]:
    """The values as `value_counts` spells them, with the other spellings of a yes or a no."""
    given = [values] if isinstance(values, str) else list(values)
    words = staged.warehouse.column(f"select {spellings.word('text')} from (select unnest(?) as text)", [given])
    return sorted({*words, *(spelling for side in (_YES, _NO) if set(words) & set(side) for spelling in side)})


def _as_given(staged: StagedLoad, column: str, counts: Counter[str]) -> list[str]:
    left = _normalised(staged, staged.options.churned_value or ())
    others = [value for value in counts if value not in left]
    misspelt = [
        value
        for value in left
        if value not in counts and len(value) > 3 and get_close_matches(value, others, cutoff=0.85)
    ]
    if misspelt or len(others) == len(counts) > 1:
        raise ScoringError(
            f"--churned names a value that '{column}' does not have. It has {_quoted(counts)}. Check the spelling."
        )
    return left


def _refuse_new_values(column: str, counts: Counter[str], left: Sequence[str], stayed: Sequence[str]) -> None:
    """Refuse a value that no earlier file had, since it could be a new way to leave."""
    others = [value for value in counts if value not in left]
    new = [value for value in others if value not in (*stayed, *STAYED_VALUES, *_YES, *_NO)]
    if new and (stayed or len(others) > 1 or new[0] in LEFT_VALUES):
        shown = [value for value in left if value in counts or value not in (*_YES, *_NO)]
        raise ScoringError(
            f"The label '{column}' has the new value {_quoted(new)}. Load it by hand, naming every value that marks a "
            f"leaver: {_options(shown)}, and more if need be."
        )


def _by_words(staged: StagedLoad, column: str, counts: Counter[str], meant_before: str | None) -> list[str]:
    """The values that mark a leaver, by what they and the column's name say."""
    if counts.keys() - {*_YES, *_NO, *LEFT_VALUES, *STAYED_VALUES}:
        likely = [value for value in counts if value in LEFT_VALUES]
        raise ScoringError(
            f"The label '{column}' has {_quoted(counts)}. Name each value that marks a leaver, as in "
            f"{_options(likely or ['VALUE'])}; the others then mark stayers."
        )
    yes, no = ([value for value in counts if value in side] for side in (_YES, _NO))
    if not yes and not no:
        return list(LEFT_VALUES)
    means = meant_before or leaving_words.yes_means(column)
    # Under a name that says neither, such as `flag`, only a rare yes can be taken for leaving.
    if means == "both" or (not means and sum(counts[value] for value in yes) >= counts.total() / 2):
        raise ScoringError(
            f"It is not clear whether {_quoted(yes or no)} in '{column}' marks those who left or those who stayed. "
            f"Name the leavers' value: {_options((yes or ['1'])[:1])} or {_options((no or ['0'])[:1])}."
        )
    staged.facts["yes_means"] = means or "left"
    return [*LEFT_VALUES, *(_NO if means == "stayed" else _YES)]


def _options(values: Collection[str]) -> str:
    return " ".join(f"--churned {quote(value)}" for value in values)


def _quoted(values: Collection[str]) -> str:
    return listed(map(repr, values), most=12)
