"""The loads that a run can see."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import sqlalchemy as sa

from scoring.store import tables
from scoring.store.warehouse import Warehouse


@dataclass(frozen=True)
class Load:
    load_id: int
    # The name of its source.
    kind: str
    file_name: str
    file_hash: str
    given_date: date | None
    header_hash: str
    mapping: dict[str, Any]
    row_count: int
    # What the load covers: for an outcomes file that can be more than its own dates.
    data_from: date
    data_through: date
    # The snapshot dates of customers, or the last days of the years of mortality.
    dates: tuple[date, ...]
    label_means: str | None
    is_replacement: bool
    is_withdrawn: bool

    @property
    def columns(self) -> dict[str, str]:
        """The user's own columns, with the type each was read as."""
        return dict(self.mapping.get("columns", {}))

    @property
    def column_names(self) -> list[str]:
        """The columns that had a role, and the user's own."""
        return [name for name in (*self.mapping["roles"].values(), *self.columns) if name]


@dataclass(frozen=True)
class Loads:
    """Every load up to some moment, oldest first."""

    every: tuple[Load, ...]

    @classmethod
    def current(cls, warehouse: Warehouse) -> Loads:
        rows = warehouse.fetch(sa.select(tables.loads).order_by(tables.loads.c.load_id))
        return cls(tuple(_load(row) for row in rows))

    def as_they_were(self, newest_id: int, withdrawn_ids: Collection[int]) -> Loads:
        """The loads as a run or a model saw them, which recorded the newest one and those withdrawn."""
        seen = (load for load in self.every if load.load_id <= newest_id)
        return Loads(tuple(replace(load, is_withdrawn=load.load_id in withdrawn_ids) for load in seen))

    @property
    def newest_id(self) -> int:
        return self.every[-1].load_id if self.every else 0

    @property
    def withdrawn_ids(self) -> list[int]:
        return [load.load_id for load in self.every if load.is_withdrawn]

    def of(self, source: str) -> list[Load]:
        """The source's loads and those that are stored with them, withdrawn ones included."""
        return [load for load in self.every if source in (load.kind, load.mapping.get("stored_with"))]

    def active(self, source: str) -> list[Load]:
        return [load for load in self.of(source) if not load.is_withdrawn]

    def by_date(self, source: str, through: date) -> dict[date, list[Load]]:
        """The loads that make up each date of a source of snapshots, in order of date."""
        parts: dict[date, list[Load]] = {}
        for load in self.active(source):
            for day in load.dates:
                if day <= through:
                    parts[day] = [load] if load.is_replacement else [*parts.get(day, []), load]
        return dict(sorted(parts.items()))

    def touching(self, source: str, first: date, last: date) -> list[Load]:
        return [load for load in self.active(source) if load.data_from <= last and load.data_through >= first]


def own_columns(loads: Iterable[Load]) -> dict[str, str]:
    """The user's columns across loads, each with the type that the newest of them gave it."""
    types: dict[str, str] = {}
    for load in sorted(loads, key=lambda load: load.load_id):
        for column, type_ in load.columns.items():
            if type_ != "blank" or column not in types:
                types[column] = type_
    return types


def unsuperseded(loads: Sequence[Load]) -> list[Load]:
    """The loads less those whose every row another has again, so that a nightly full export is read once."""
    superseded = {load_id for load in loads for load_id in load.mapping.get("supersedes", ())}
    return [load for load in loads if load.load_id not in superseded]


def ids(loads: Iterable[Load]) -> list[int]:
    return sorted({load.load_id for load in loads})


def _load(row: Any) -> Load:
    fields = {name: value for name, value in row._asdict().items() if name in Load.__dataclass_fields__}
    fields["dates"] = tuple(map(date.fromisoformat, row.dates))
    return Load(**fields, is_withdrawn=row.withdrawn_at is not None)
