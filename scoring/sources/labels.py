"""The label, as customer and outcome files both have it."""

from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import is_in, literal
from scoring.ingest import spellings
from scoring.sources.roles import Role
from scoring.sources.staging import StagedLoad

LABEL = Role(
    """churn churned is_churn is_churned has_churned churn_label churn_value churn_flag exited attrition attrition_flag
    attrited left has_left 是否流失 流失 流失标签 流失标记 客户流失""",
    must_be_certain=True,
)
_LEFT = (
    "churn", "churned", "churner", "left", "lost", "exited", "cancelled", "canceled", "attrited customer",
    "流失", "已流失",
)  # fmt: skip
_STAYED = (
    "no churn", "not churned", "non-churner", "stay", "stayed", "retained", "active", "current", "existing customer",
    "未流失", "留存", "在网",
)  # fmt: skip


def label(staged: StagedLoad) -> str:
    """SQL for whether each row's label says 'left'. A blank label is unknown."""
    column = staged.roles["label"]
    cell = staged.sheet.cell(column)
    word = spellings.word("text")
    words = staged.warehouse.column(
        f"""select distinct {word} from (select distinct {cell} as text from {staged.sheet.cells} where not
            {spellings.is_blank(cell)})
        order by 1 limit 50"""
    )
    if chosen := staged.options.churned_value or staged.remembered.get("churned_value"):
        staged.learnt["churned_value"] = chosen
        wanted = staged.warehouse.value(f"select {word} from (select ? as text)", [chosen])
        if len(words) > 2 or (len(words) == 2 and wanted not in words):
            raise ScoringError(
                f"The label '{column}' should be '{chosen}' or one other value, but it has {_quoted(words)}."
            )
        return staged.values.yes_no(
            column, f"case when not {spellings.is_blank('text')} then {word} = {literal(wanted)} end"
        )
    yes, no = (*spellings.YES, *_LEFT, "1", "1.0", "1,0"), (*spellings.NO, *_STAYED, "0", "0.0", "0,0")
    if set(words) - {*yes, *no}:
        if len(words) > 2:
            raise ScoringError(
                f"The label '{column}' has more than two values: {_quoted(words)}. It should say only whether a "
                "customer left, or be blank. Correct it, or choose another column with --col label=COLUMN."
            )
        raise ScoringError(
            f"The label '{column}' has {_quoted(words)}. Say which value means a leaver with --churned VALUE."
        )
    return staged.values.yes_no(column, f"case when {is_in(word, yes)} then true when {is_in(word, no)} then false end")


def _quoted(words: list[str]) -> str:
    return listed(map(repr, words))
