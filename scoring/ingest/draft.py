"""A load in the making: the sheet, what is known about it, and what it turns into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

from scoring.ingest import headers
from scoring.ingest.options import LoadOptions
from scoring.ingest.roles import find_roles
from scoring.ingest.sheet import Sheet
from scoring.ingest.spellings import matches
from scoring.ingest.values import Values
from scoring.sqltext import literal
from scoring.store.loads import Load, Loads
from scoring.store.warehouse import Warehouse

_ID_ROLES = ("id", "user", "item", "category", "region", "sex", "age", "behavior")


@dataclass
class Draft:
    warehouse: Warehouse
    kind: str
    load_id: int
    sheet: Sheet
    options: LoadOptions
    loads: Loads
    # The date of customers or outcomes that have none of their own and were given none.
    default_date: date
    notes: list[str] = field(default_factory=list)
    # What to remember, besides roles and types, for the next file with this header.
    learnt: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def header_hash(self) -> str:
        return headers.fingerprint(self.sheet.header)

    @cached_property
    def predecessor(self) -> Load | None:
        same = [load for load in self.loads.active(self.kind) if load.header_hash == self.header_hash]
        return same[-1] if same else None

    @property
    def remembered(self) -> dict[str, Any]:
        return self.predecessor.mapping if self.predecessor else {}

    @cached_property
    def roles(self) -> dict[str, str]:
        earlier = {
            role: column for load in self.loads.active(self.kind) for role, column in load.mapping["roles"].items()
        }
        used_before = earlier if self.sheet.has_header else {}
        return find_roles(
            self.kind, self.sheet.header, self.options.columns, self.remembered.get("roles", {}), used_before
        )

    @cached_property
    def values(self) -> Values:
        return Values(self.sheet, self.options, self.remembered, [self.roles.get(role, "") for role in _ID_ROLES])

    def identifier(self, role: str) -> str:
        return self.values.identifier(self.roles[role]) if self.roles.get(role) else "null::varchar"

    def unreadable(self, role: str, value: str) -> tuple[str, str]:
        """A fault for rows whose column in this role gave no value."""
        column = self.roles[role]
        return (
            f"{value} is null",
            f"""{literal(f"'{column}' is ")} || coalesce('unreadable: ' || {self.sheet.cell(column)}, 'blank')""",
        )

    def rounded(self, role: str) -> tuple[str, str]:
        """A fault for ids that a spreadsheet has rounded to the likes of 1.23457E+18."""
        cell = self.sheet.cell(self.roles[role])
        test = f"case when contains({cell}, '+') then {matches(cell, '[0-9]([.,][0-9]+)?[eE][+][0-9]+')} else false end"
        return test, f"'the id ' || {cell} || ' has lost digits in a spreadsheet; export it as text'"


@dataclass(frozen=True)
class Shape:
    """A sheet as rows of a raw table. Expressions are SQL on `source`, and may use the names of earlier columns."""

    columns: dict[str, str]
    # (condition, reason) for bad rows, and for rows that are sound but of no use.
    faults: Sequence[tuple[str, str]]
    skips: Sequence[tuple[str, str]] = ()
    key: Sequence[str] = ()
    source: str = "cells"
    keeps_own_columns: bool = False
    given_date: date | None = None


@dataclass(frozen=True)
class Coverage:
    first: date
    last: date
    dates: Sequence[date] = ()
    label_means: str | None = None
