"""A job's view of the data at the start of one day."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Generic

import duckdb

from scoring.engine import guard
from scoring.engine.jobs import Job
from scoring.engine.kind import S
from scoring.errors import ScoringError
from scoring.store import known
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace import SOURCES


@dataclass(frozen=True)
class Cut(Generic[S]):
    warehouse: Warehouse
    loads: Loads
    as_of: date
    job: Job[S]
    zone: str

    @classmethod
    def current(cls, warehouse: Warehouse, job: Job[S], as_of: date) -> "Cut[S]":
        return cls(warehouse, Loads.current(warehouse), as_of, job, warehouse.workspace.settings.timezone)

    @property
    def settings(self) -> S:
        return self.job.settings

    @property
    def threads(self) -> int:
        return self.warehouse.workspace.settings.thread_count

    def at(self, day: date) -> "Cut[S]":
        return replace(self, as_of=day)

    def of(self, job: Job[S]) -> "Cut[S]":
        return replace(self, job=job)

    def known(self, source: str, since: date = date.min) -> str:
        """The query behind a known table, with the job's filter. `since` spares reading older outcomes."""
        query = known.query(
            self.warehouse,
            source,
            self.loads,
            known.Moment(self.as_of, self.zone, self.settings.outcome_horizon, since),
        )
        condition = self.settings.where
        if not condition or source != self.job.kind.sources[0]:
            return query
        where = f"`where` in jobs/{self.job.name}.toml"
        guard.tables_read(self.warehouse, f"select 1 where ({condition}\n)", where, allowed=())
        query = f"select * from ({query}) where ({condition}\n)"
        try:
            self.warehouse.types(f"({query})")
        except duckdb.ProgrammingError as error:
            raise ScoringError(f"{where} cannot be applied to {source}: {error}".partition("\n\nLINE")[0]) from None
        return query

    def variables(self) -> dict[str, object]:
        return {"as_of": self.as_of, **self.job.kind.variables(self)}

    def expose(self, queries: Mapping[str, str] | None = None) -> None:
        """Define `known.*` and the variables. `queries` stand in for some of the tables."""
        self.warehouse.set_zone(self.zone)
        self.warehouse.set_variables(self.variables())
        for source in SOURCES:
            self.warehouse.execute(
                f"create or replace view known.{source} as {(queries or {}).get(source) or self.known(source)}"
            )
