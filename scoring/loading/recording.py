"""Entering a load in the audit trail, and telling its caller what it gave."""

from dataclasses import dataclass, field
from typing import Any

from scoring.base import calendar
from scoring.base.errors import ScoringError
from scoring.base.table import Table
from scoring.loading.screening import NoRows
from scoring.sources.source import Source
from scoring.sources.staging import Coverage, StagedLoad
from scoring.store import tables
from scoring.store.warehouse import user_name


@dataclass(frozen=True)
class Loaded:
    """What one file or query gave."""

    name: str
    load_id: int
    # False when an active load already holds the same data.
    is_new: bool
    row_count: int = 0
    rejected_count: int = 0
    roles: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    preview: Table | None = None
    erased_ids: list[str] = field(default_factory=list)


def record(staged: StagedLoad, coverage: Coverage, mapping: dict[str, Any], **values: Any) -> None:
    staged.warehouse.add(
        tables.loads,
        kind=staged.kind,
        file_name=staged.file_name,
        file_hash=staged.file_hash,
        header_hash=staged.header_hash,
        mapping=mapping | staged.facts | staged.sheet.facts,
        data_from=coverage.first,
        data_through=coverage.last,
        dates=[str(day) for day in coverage.dates],
        label_means=coverage.label_means,
        is_replacement=staged.is_replacement,
        loaded_at=calendar.now(),
        loaded_by=user_name(),
        **values,
    )


def record_empty(staged: StagedLoad, source: Source) -> Loaded:
    """The load of a file with only a header, where that says that nothing happened. Otherwise it is refused."""
    first_bad = staged.warehouse.value(
        f"select min(' Line ' || line || ' has ' || reason || '.') from {staged.sheet.aside}"
    )
    coverage = None if first_bad else source.coverage_when_empty(staged)
    if not coverage:
        raise ScoringError(f"It has no rows of data.{first_bad}") if first_bad else NoRows("It has no rows of data.")
    for load in staged.loads.touching(staged.kind, coverage.last, coverage.last):
        if load.file_hash == staged.file_hash:
            return Loaded(staged.file_name, load.load_id, is_new=False)
    # It stands in for the last file, so that the next is read as that one was.
    mapping = {"roles": {}, "columns": {}, **staged.remembered, "read_as": staged.sheet.description, "overlaps": []}
    counts = dict.fromkeys(("row_count", "rejected_count", "skipped_count", "repeated_count"), 0)
    record(staged, coverage, mapping, given_date=coverage.last, **counts)
    return Loaded(staged.file_name, staged.load_id, is_new=True, notes=staged.notes)
