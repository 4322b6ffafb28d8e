"""Sorting a shaped sheet's rows into accepted, skipped and bad. The accepted ones are the view `accepted`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scoring.errors import ScoringError, counted, listed
from scoring.ingest.draft import Draft, Shape
from scoring.ingest.kinds import mortality
from scoring.ingest.own_columns import OwnColumn
from scoring.ingest.sheet import BAD_ROW
from scoring.sqltext import is_in, literal, name, names
from scoring.store import erased

ID_COLUMNS = {"customers": "customer_id", "outcomes": "customer_id", "events": "user_id"}
_ERASED = "an erased person"


@dataclass(frozen=True)
class Counts:
    accepted: int
    bad: int
    skipped: dict[str, int]
    erased_ids: list[str]


def _first_reason(rules: Sequence[tuple[str, str]]) -> str:
    cases = " ".join(f"when {condition} then {reason}" for condition, reason in rules)
    return f"case {cases} end" if cases else "null::varchar"


def screen(draft: Draft, shape: Shape) -> Counts:
    warehouse, id_column = draft.warehouse, ID_COLUMNS.get(draft.kind)
    skips, erased_ids = list(shape.skips), []
    shaped = shape.source
    for column, expression in shape.columns.items():
        shaped = f"(select *, {expression} as {column} from {shaped})"
    if id_column and (is_erased := erased.condition(warehouse, id_column, "id")):
        erased_ids = warehouse.column(
            f"with ids as materialized (select distinct {id_column} as id from {shaped}) from ids where {is_erased}"
        )
        skips.insert(0, (f"list_contains({literal(erased_ids)}::varchar[], {id_column})", literal(_ERASED)))
    warehouse.execute(f"""
        create or replace temp view judged as
        select *, {_first_reason(skips)} as skip, {_first_reason(shape.faults)} as fault from {shaped}""")
    tally = warehouse.rows("select skip, fault is not null, count(*) from judged group by all order by 3 desc, 1")
    skipped: dict[str, int] = {}
    for reason, _, count in tally:
        if reason:
            skipped[reason] = skipped.get(reason, 0) + count
    sound, faulty = (
        sum(count for reason, fault, count in tally if not reason and fault == wanted) for wanted in (False, True)
    )
    if faulty:
        warehouse.execute(
            f"insert into set_aside select line, '{BAD_ROW}', fault, {draft.sheet.row_text} from judged "
            "where skip is null and fault is not null"
        )
    # Most files are clean, and then nothing needs filtering again.
    sound_rows = "judged where skip is null and fault is null" if faulty or skipped else shaped
    warehouse.execute(f"create or replace temp view accepted as from {sound_rows}")
    if draft.kind == "mortality":
        mortality.refuse_contradictions(draft)
    repeats = _set_repeats_aside(draft, shape.key, sound_rows) if shape.key else 0
    bad = warehouse.count(f"set_aside where treatment = '{BAD_ROW}'")
    _refuse_too_many(draft, bad, sound - repeats + sum(skipped.values()))
    if sound == 0:
        why = f" All were skipped: {listed(skipped)}." if skipped else ""
        raise ScoringError(f"It has no rows to load.{why}")
    if id_column:
        erased_ids += erased.drop_mentions(warehouse, id_column, "set_aside", erased_ids)
    return Counts(sound - repeats, bad, skipped, erased_ids)


def _set_repeats_aside(draft: Draft, key: Sequence[str], sound_rows: str) -> int:
    """Keep the first row with each key."""
    warehouse, columns = draft.warehouse, names(key)
    warehouse.execute(
        f"create or replace temp table repeated_keys as select hash({columns}) as key_hash from accepted group by 1 "
        "having count(*) > 1"
    )
    if not warehouse.count("repeated_keys"):
        return 0
    warehouse.execute(f"""
        create or replace temp table repeats as
        select line, {columns}, min(line) over (partition by {columns}) as first_line, {draft.sheet.row_text} as content
        from accepted where hash({columns}) in (from repeated_keys)
        qualify line > first_line""")
    warehouse.execute(
        f"insert into set_aside select line, '{BAD_ROW}', 'repeats the key of line ' || first_line, content "
        "from repeats"
    )
    warehouse.execute(f"""
        create or replace temp view accepted as from (from {sound_rows})
        where hash(line, {columns}) not in (select hash(line, {columns}) from repeats)""")
    return warehouse.count("repeats")


def _refuse_too_many(draft: Draft, bad: int, others: int) -> None:
    share = draft.warehouse.workspace.settings.max_bad_row_share
    if bad > max(1, share * (bad + others)) or (bad and not others):
        examples = draft.warehouse.column(
            f"select 'line ' || line || ': ' || reason from set_aside where treatment = '{BAD_ROW}' "
            "order by line limit 5"
        )
        raise ScoringError(
            f"{bad:,} of its {counted(bad + others, 'row')} are bad, more than the {share:.1%} that max_bad_row_share "
            "allows. Correct them, or check the roles with --col.\n  " + "\n  ".join(examples)
        )


def without_erased(draft: Draft, own: Sequence[OwnColumn]) -> tuple[list[OwnColumn], list[str]]:
    """The columns with erased ids taken out of other people's rows, such as a 'referred by', and those ids."""
    id_column = ID_COLUMNS.get(draft.kind)
    is_erased = id_column and erased.condition(draft.warehouse, id_column, "text")
    columns, found = [], []
    for column in own:
        texts = f"with texts as materialized (select distinct {column.expression} as text from cells) from texts"
        if (
            is_erased
            and column.type == "text"
            and (ids := erased.distinctive(draft.warehouse.column(f"{texts} where {is_erased}")))
        ):
            found += ids
            column = replace(
                column,
                expression=f"case when {is_in(column.expression, ids)} then 'erased' else {column.expression} end",
            )
        columns.append(column)
    return columns, found


def typed_rows(shape: Shape, own: Sequence[OwnColumn]) -> str:
    """A query for the accepted rows under their stored names."""
    columns = [*shape.columns, *(f"{column.expression} as {name(column.stored_name)}" for column in own)]
    return f"select {', '.join(columns)} from accepted"
