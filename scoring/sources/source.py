"""What a source declares: its roles, columns and key, how it is read, cut at a day, and corrected."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from scoring.base.calendar import Horizon
from scoring.base.sqltext import Relation, name, qualified
from scoring.sources.roles import Role
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.column_types import SQL_TYPES, converted
from scoring.store.loads import Load, Loads, ids, own_columns
from scoring.store.warehouse import Warehouse


@dataclass(frozen=True)
class PointInTime:
    """The start of one day, and the loads through which it is seen."""

    warehouse: Warehouse
    loads: Loads
    as_of: date
    zone: str
    # How far past its row's date a panel's label looks. A function, since it may have to read other jobs' files.
    label_horizons: Callable[[], Sequence[Horizon]]

    @property
    def trusted_columns(self) -> Sequence[str]:
        """The columns that the user says were known beforehand, whatever they look like."""
        return ()


@dataclass(frozen=True)
class Stored:
    # How many of the rows an earlier load holds too.
    repeated_count: int = 0
    # What the source needs to know of this load later. It joins the load's mapping.
    # `overlaps` lists the earlier loads of which it overrides a row; without it, that is all those of its days.
    facts: Mapping[str, Any] = field(default_factory=dict)
    # The first day of the earlier rows that it takes away, if any. It speaks for that day too.
    removes_from: date | None = None


class Source(ABC):
    """One kind of data. It is stored as `raw.<name>`, and feature SQL reads it as `known.<name>`."""

    name: str
    # What `--col` can name.
    roles: Mapping[str, Role]
    # The stored columns that every load has, with their SQL types. `load_id` is among them.
    columns: Mapping[str, str]
    # The stored columns that tell one row from another.
    key: tuple[str, ...]
    # The column that says when a row became known.
    time_column: str | None = None
    # The column that names a person, and the role that it is read from.
    person_column: str | None = None
    person_role: str | None = None
    # The options of `load` that it takes, besides those about the file's format.
    options: tuple[str, ...] = ()
    keeps_own_columns = False
    # Whether its rows keep coming, so that a long silence is a fault.
    is_feed = True
    # Whether each row is something that a person did at its time.
    is_log = False
    # Whether a row is replaced by later versions of itself, each known from its own time.
    has_versions = False
    # Whether its ids are matched with the customers' despite lost zeros, case or punctuation.
    mends_ids = False
    may_have_years_as_columns = False
    # Whether the same rows on a later day still say something: that nothing has changed up to it.
    is_dated_by_load = False

    @property
    def stored_with(self) -> str:
        """The source whose tables hold its rows."""
        return self.name

    @property
    def tables(self) -> tuple[str, ...]:
        """The tables that hold its rows, the main one first."""
        return (f"raw.{self.stored_with}",)

    @property
    def named_person(self) -> str | None:
        """The column of `known.<name>` that names a person, if its rows are about people."""
        return self.person_column

    def id_spaces(self, loads: Loads) -> tuple[str, ...]:
        """Whose erasure reaches its rows: that of customers, of users, or both."""
        return (self.person_column,) if self.person_column else ()

    def recognises(self, header: Sequence[str]) -> bool:
        """Whether a header is plainly this source's, so that loading it as another is likely a slip."""
        return False

    @abstractmethod
    def read(self, staged: StagedLoad) -> RowRules:
        """How the staged cells become rows, and which rows are bad or of no use."""

    def check(self, staged: StagedLoad, rows: Relation) -> None:  # noqa: B027
        """Refuse a load whose sound rows contradict each other or earlier loads."""

    @abstractmethod
    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        """The days that the accepted rows speak for."""

    def coverage_when_empty(self, staged: StagedLoad) -> Coverage | None:
        """The days on which a file with only a header says that nothing happened; None if it says nothing."""
        return None

    def store(self, staged: StagedLoad, rows: str, coverage: Coverage) -> Stored:
        """Append a query's rows, which have the stored names and types."""
        staged.warehouse.execute(f"insert into {qualified(self.tables[0])} by name {rows}")
        return Stored()

    @abstractmethod
    def loads_at(self, point: PointInTime) -> list[Load]:
        """The loads that bear on what is known at that point."""

    @abstractmethod
    def rows(self, point: PointInTime) -> str:
        """A query for what is known at that point, after corrections, with each row's `load_id`."""

    def known(self, point: PointInTime) -> str:
        """The query behind `known.<name>`."""
        return f"select * exclude (load_id) from ({self.rows(point)})"

    def version(self, point: PointInTime) -> object:
        """A value that is equal for two points on one day only if they know the same rows."""
        return ids(self.loads_at(point))

    def raw(self, warehouse: Warehouse, table: str | None = None) -> Relation:
        """One of its tables, under a name that also holds inside the views of `known`."""
        return f"{name(warehouse.catalog)}.{qualified(table or self.tables[0])}"

    def own_columns(self, warehouse: Warehouse, loads: Sequence[Load]) -> dict[str, str]:
        """SQL for each of the user's columns in these loads, in the type that they read it as."""
        stored = warehouse.types(self.raw(warehouse))
        return {
            column: converted(name(column), stored[column], SQL_TYPES[type_])
            for column, type_ in own_columns(loads).items()
        }
