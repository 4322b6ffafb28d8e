"""Sorting a staged load's rows into accepted, skipped and bad."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scoring.base.errors import ScoringError, counted, listed
from scoring.base.sqltext import Relation, literal, names, select_list
from scoring.ingest.sheet import BAD_ROW
from scoring.sources.own_columns import OwnColumn
from scoring.sources.source import Source
from scoring.sources.staging import RowRules, StagedLoad
from scoring.store import erased

_ERASED = "an erased person"


class NoRows(ScoringError):
    """Nothing is wrong with the rows, but none is of use."""


@dataclass(frozen=True)
class Screened:
    rows: Relation
    accepted: int
    bad: int
    skipped: dict[str, int]
    erased_ids: list[str]


def _first_reason(rules: Sequence[tuple[str, str]]) -> str:
    cases = " ".join(f"when {condition} then {reason}" for condition, reason in rules)
    return f"case {cases} end" if cases else "null::varchar"


def _without_needless_tests(staged: StagedLoad, rules: RowRules) -> RowRules:
    """A column that is a cell as it stands, and has no blank, need not be read to seek one."""
    filled = (column for column, cell in rules.columns.items() if staged.sheet.survey(cell).is_always_filled)
    needless = set() if rules.cells else {f"{column} is null" for column in filled}
    faults, skips = ([rule for rule in each if rule[0] not in needless] for each in (rules.faults, rules.skips))
    return replace(rules, faults=faults, skips=skips)


def screen(staged: StagedLoad, source: Source, rules: RowRules) -> Screened:
    """The accepted rows and the counts. Bad rows are set aside, and too many of them refuse the load."""
    warehouse, aside, id_spaces = staged.warehouse, staged.sheet.aside, source.id_spaces(staged.loads)
    rules = _without_needless_tests(staged, rules)
    skips, erased_ids = list(rules.skips), []
    typed = rules.cells or staged.sheet.cells
    for column, expression in rules.columns.items():
        typed = f"(select *, {expression} as {column} from {typed})"
    if is_erased := erased.condition(warehouse, id_spaces, "id"):
        ids = f"select distinct {source.person_column} as id from {typed}"
        erased_ids = warehouse.column(f"with ids as materialized ({ids}) from ids where {is_erased}")
        skips.insert(0, (f"list_contains({literal(erased_ids)}::varchar[], {source.person_column})", literal(_ERASED)))
    judged = f"(select *, {_first_reason(skips)} as skip, {_first_reason(rules.faults)} as fault from {typed})"
    # Wording the faults would read the text of columns that came typed.
    is_faulty = _first_reason([(condition, "''") for condition, _ in rules.faults]) + " is not null"
    tally = warehouse.rows(f"select skip, {is_faulty}, count(*) from {judged} group by all order by 3 desc, 1")
    skipped: dict[str, int] = {}
    for reason, _, count in tally:
        if reason:
            skipped[reason] = skipped.get(reason, 0) + count
    sound, faulty = (
        sum(count for reason, fault, count in tally if not reason and fault == wanted) for wanted in (False, True)
    )
    if faulty:
        warehouse.execute(
            f"insert into {aside} select line, '{BAD_ROW}', fault, {staged.sheet.row_text} from {judged} "
            "where skip is null and fault is not null"
        )
    # Most files are clean, and then nothing needs filtering again.
    rows = f"(from {judged} where skip is null and fault is null)" if faulty or skipped else typed
    source.check(staged, rows)
    if repeats := _set_repeats_aside(staged, rules, rows, sound):
        key = names(rules.unique)
        rows = f"(from {rows} where hash(line, {key}) not in (select hash(line, {key}) from {repeats}))"
        sound -= warehouse.count(repeats)
    bad = warehouse.count(f"{aside} where treatment = '{BAD_ROW}'")
    _refuse_too_many(staged, bad, sound + sum(skipped.values()))
    if sound == 0:
        why = f" All were skipped: {listed(skipped)}." if skipped else ""
        raise NoRows(f"It has no rows to load.{why}")
    erased_ids += erased.drop_mentions(warehouse, id_spaces, aside, erased_ids)
    return Screened(warehouse.temp_view("accepted rows", f"from {rows}"), sound, bad, skipped, erased_ids)


def _set_repeats_aside(staged: StagedLoad, rules: RowRules, rows: Relation, count: int) -> Relation | None:
    """A table of the rows that lose to another with the same key; None if there are none."""
    warehouse, key = staged.warehouse, names(rules.unique)
    if not key or not (hashes := warehouse.repeated_hashes(key, rows, count)):
        return None
    repeats = warehouse.temp_table(
        "repeats",
        f"""select line, {key}, {"max" if rules.keeps_last else "min"}(line) over (partition by {key}) as kept_line,
            {staged.sheet.row_text} as content
        from {rows} where hash({key}) in (from {hashes})
        qualify line <> kept_line""",
    )
    warehouse.execute(
        f"insert into {staged.sheet.aside} select line, '{BAD_ROW}', 'repeats the key of line ' || kept_line, content "
        f"from {repeats}"
    )
    return repeats


def _refuse_too_many(staged: StagedLoad, bad: int, others: int) -> None:
    share = staged.warehouse.workspace.settings.max_bad_row_share
    if bad > max(1, share * (bad + others)) or (bad and not others):
        examples = staged.warehouse.column(
            f"select 'line ' || line || ': ' || reason from {staged.sheet.aside} where treatment = '{BAD_ROW}' "
            "order by line limit 5"
        )
        raise ScoringError(
            f"{bad:,} of its {counted(bad + others, 'row')} are bad, more than the {share:.1%} that max_bad_row_share "
            "allows. Correct them, or check the roles with --col.\n  " + "\n  ".join(examples)
        )


def without_erased(staged: StagedLoad, source: Source, own: Sequence[OwnColumn]) -> tuple[list[OwnColumn], list[str]]:
    """The columns with erased ids taken out of other people's rows, such as a 'referred by', and those ids."""
    # `erase` takes an id out of every table's text, whether it was a customer's or a user's.
    id_spaces = (erased.CUSTOMER, erased.USER) if source.person_column else ()
    if not erased.condition(staged.warehouse, id_spaces, "anyone"):
        return list(own), []
    columns, found = [], []
    for column in own:
        texts = f"select distinct {column.expression} from {staged.sheet.cells}"
        is_text = column.type == "text" and not column.has_role
        if is_text and (ids := erased.distinctive(erased.mentioned(staged.warehouse, id_spaces, texts))):
            found += ids
            column = replace(column, expression=erased.without_mentions(column.expression, ids))
        columns.append(column)
    return columns, found


def typed_rows(source: Source, rules: RowRules, own: Sequence[OwnColumn], rows: Relation) -> str:
    """A query for the accepted rows under their stored names."""
    columns = {column: column for column in rules.columns if column in source.columns}
    return f"select {select_list(columns | {column.stored_name: column.expression for column in own})} from {rows}"
