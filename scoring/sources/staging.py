"""A load that is read but not yet stored, and what a source says about its rows."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, literal
from scoring.ingest import headers
from scoring.ingest.file_dates import FileDate
from scoring.ingest.options import LoadOptions
from scoring.ingest.sheet import Sheet
from scoring.ingest.spellings import matches
from scoring.ingest.values import Values
from scoring.sources.roles import Role, find_roles
from scoring.store.loads import Load, Loads
from scoring.store.warehouse import Warehouse


class HalfATable(ScoringError):
    """A file that needs another of the same command. The message refuses it if none comes."""

    def __init__(self, message: str, file_name: str, rows: Any) -> None:
        super().__init__(message)
        self.file_name = file_name
        # Whatever its source keeps of it meanwhile.
        self.rows = rows


@dataclass(frozen=True)
class Pulled:
    """What is known of rows that a pull fetched."""

    # They join the load's mapping as `pull`. Among them are its `name` and `cursor`.
    facts: Mapping[str, Any]
    # If the rows are only those that changed, the day of the pull that they follow.
    since: date | None


@dataclass
class StagedLoad:
    warehouse: Warehouse
    # The name of its source, and that source's roles.
    kind: str
    declared_roles: Mapping[str, Role]
    load_id: int
    file_name: str
    file_hash: str
    sheet: Sheet
    options: LoadOptions
    loads: Loads
    # Only a file from the inbox, or a pull, has one.
    file_date: FileDate | None
    # The other sources whose files have such a header.
    lookalikes: Sequence[str]
    # The command's earlier files that still lack their other half. A source removes the one that it uses.
    waiting: list[HalfATable]
    pulled: Pulled | None
    # Whether it supersedes the earlier loads of its dates. It is settled once its coverage is known.
    is_replacement: bool = False
    notes: list[str] = field(default_factory=list)
    # The type of each of the user's columns that has no role, by its stored name, once they are read.
    own_types: dict[str, str] = field(default_factory=dict)
    # What to remember, besides roles and types, for the next file with this header.
    learnt: dict[str, Any] = field(default_factory=dict)
    # The same for what no option chose. Unlike `learnt`, it does not tell two readings of one file apart.
    facts: dict[str, Any] = field(default_factory=dict)

    def also_hash(self, text: str) -> None:
        """Make something besides the file part of what tells this load from another."""
        self.file_hash = hashlib.sha256(f"{self.file_hash}{text}".encode()).hexdigest()

    @property
    def cursor(self) -> str | None:
        """The column by which a pull fetches only what changed."""
        return headers.find(self.pulled.facts["cursor"] or "", self.sheet.header) if self.pulled else None

    @property
    def is_increment(self) -> bool:
        """Whether its rows are known to be only the latest changes, and no export of everything."""
        return bool(self.pulled and self.pulled.since)

    @property
    def are_rows_added_only(self) -> bool:
        """Whether its cursor is a serial id, so that a row is either new or exactly one that came before."""
        return bool(self.pulled and self.pulled.facts["is_serial"])

    @property
    def is_dated(self) -> bool:
        """Whether --date, or its name in the inbox, says which day the file is of."""
        return bool(self.options.date or (self.file_date and self.file_date.is_named))

    @property
    def default_date(self) -> date:
        """The date of rows that have none of their own and were given none."""
        if self.file_date and self.file_date.is_unclear:
            raise ScoringError("The date in its name could be read in two ways. Write it whole, as in 2025-04-28.")
        return self.arrival_date

    @property
    def arrival_date(self) -> date:
        """The day on which the file was made, as near as is known."""
        return self.file_date.day if self.file_date else self.warehouse.workspace.today()

    @cached_property
    def header_hash(self) -> str:
        return headers.fingerprint(self.sheet.header)

    @property
    def _earlier_of_kind(self) -> list[Load]:
        """The active loads that had the same roles to fill."""
        return [load for load in self.loads.active(self.kind) if load.kind == self.kind]

    @cached_property
    def predecessor(self) -> Load | None:
        """The last active load with the same header, else the last that shares most of its columns."""
        earlier, own = self._earlier_of_kind[::-1], set(map(headers.key, self.sheet.header))

        def is_alike(load: Load) -> bool:
            its = set(map(headers.key, load.column_names))
            # A source that keeps no own columns has recorded only those with roles.
            return len(own & its) > len(own | its) / 2 or (len(its) > 1 and not load.columns and its <= own)

        same = (load for load in earlier if load.header_hash == self.header_hash)
        return next(same, None) or next(filter(is_alike, earlier if self.sheet.has_header else ()), None)

    @property
    def remembered(self) -> dict[str, Any]:
        return self.predecessor.mapping if self.predecessor else {}

    @cached_property
    def roles(self) -> dict[str, str]:
        """The column that plays each role. A source's `read` may change it."""
        earlier = {role: column for load in self._earlier_of_kind for role, column in load.mapping["roles"].items()}
        used_before = earlier if self.sheet.has_header else {}
        remembered = dict(self.remembered.get("roles", {}))
        if self.predecessor and self.predecessor.header_hash != self.header_hash:
            # That no column has a role was said of the columns that were there.
            new = [column for column in self.sheet.header if not headers.find(column, self.predecessor.columns)]
            for role in [role for role, column in remembered.items() if not column and self.predecessor.columns]:
                if self.declared_roles[role].matches(new):
                    del remembered[role]
        return find_roles(self.declared_roles, self.sheet.header, self.options.columns, remembered, used_before)

    @property
    def free_columns(self) -> list[str]:
        """The columns that have no role so far."""
        return [column for column in self.sheet.header if column not in self.roles.values()]

    @cached_property
    def values(self) -> Values:
        id_columns = [self.roles.get(name, "") for name, role in self.declared_roles.items() if role.is_text]
        return Values(self.sheet, self.options, self.remembered, id_columns, self.warehouse.workspace.today())

    def remembered_about(self, role: str) -> dict[str, Any]:
        """The mapping of the last active load in which the same column had this role."""
        column, earlier = self.roles[role], self.loads.active(self.kind)[::-1]
        return next(
            (load.mapping for load in earlier if headers.find(column, [load.mapping["roles"].get(role, "")])), {}
        )

    def identifier(self, role: str) -> str:
        """SQL for the id in the column that has this role; null if none has."""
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
        if not (self.sheet.survey(cell).has_letters and self.sheet.survey(cell).has_plus):
            return "false", "null"
        test = f"case when contains({cell}, '+') then {matches(cell, '[0-9]([.,][0-9]+)?[eE][+][0-9]+')} else false end"
        return test, f"'the id ' || {cell} || ' has lost digits in a spreadsheet; export it as text'"


@dataclass(frozen=True)
class RowRules:
    """How a sheet's cells become rows. Expressions are SQL on the cells, and may use the names of earlier columns."""

    columns: dict[str, str]
    # (condition, reason) for bad rows, and for rows that are sound but of no use.
    faults: Sequence[tuple[str, str]]
    skips: Sequence[tuple[str, str]] = ()
    # The columns that must not repeat within the file, and whether the last or the first repeat is kept.
    unique: Sequence[str] = ()
    keeps_last: bool = False
    # What stands in for the cells, where the source has rearranged them.
    cells: Relation | None = None
    # Those of `columns` that are stored under a name of the user's: that name, and the type.
    renamed: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    given_date: date | None = None


@dataclass(frozen=True)
class Coverage:
    """The days that a load speaks for."""

    first: date
    last: date
    dates: Sequence[date] = ()
    label_means: str | None = None
    # For rows that hold on every day, such as a product list with no date.
    is_timeless: bool = False

    @classmethod
    def of_times(cls, warehouse: Warehouse, rows: Relation, column: str) -> Coverage:
        # Placeholders such as 9999-12-31 would overflow arithmetic on days.
        ((first, last),) = warehouse.rows(
            f"select greatest(min({column})::date, '1000-01-01'), least(max({column})::date, '9000-01-01') from {rows}"
        )
        return cls(first, last)
