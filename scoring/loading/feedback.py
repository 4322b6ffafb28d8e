"""What a load says about its columns and its rows."""

from collections.abc import Iterator

from scoring.base.errors import counted, listed
from scoring.loading import screening
from scoring.sources.staging import StagedLoad
from scoring.store.loads import own_columns as column_types


def changes(staged: StagedLoad, types: dict[str, str], is_joined: bool) -> Iterator[str]:
    """How the columns differ from those of the last load of this kind."""
    earlier = staged.loads.active(staged.kind)
    if not earlier:
        return
    last, known_types = earlier[-1], column_types(earlier)
    if added := [column for column in types if column not in last.columns]:
        yield f"New since load {last.load_id}: {listed(map(repr, added))}."
    if not is_joined and (missing := [column for column in last.columns if column not in types]):
        yield f"Missing since load {last.load_id}, and stored as blank: {listed(map(repr, missing))}."
    for column, type_ in types.items():
        if known_types.get(column, "blank") not in (type_, "blank"):
            yield f"'{column}' was {known_types[column]} and is now {type_}."


def tally(staged: StagedLoad, counts: screening.Screened, repeated: int) -> Iterator[str]:
    """What became of the rows that were not simply added."""
    if repeated:
        yield f"In an earlier load too, and counted once: {counted(repeated, 'row')}."
    if counts.skipped:
        yield f"Skipped: {listed(f'{count:,} with {reason}' for reason, count in counts.skipped.items())}."
    aside = staged.warehouse.rows(
        f"select treatment, count(*), min(line), arg_min(reason, line) from {staged.sheet.aside} group by 1 order by 1"
    )
    for treatment, count, line, reason in aside:
        yield f"Set aside as {treatment}: {count:,}, first on line {line:,} ({reason})."
    if aside and not staged.options.dry_run:
        yield f'See them with: scoring query --warehouse "from raw.set_aside where load_id = {staged.load_id}"'
