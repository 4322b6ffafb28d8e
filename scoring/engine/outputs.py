"""What a kind of job declares about the tables that it writes and the views that it publishes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from scoring.store.database import Database
from scoring.store.erased import CUSTOMER, USER


@dataclass(frozen=True)
class Column:
    type: str
    # Its comment in the published copy. A column that many tables have takes its own from sql/results/comments.toml.
    about: str = ""
    # Its values seldom repeat, so the published copy saves the time of compressing them.
    is_unique: bool = False


@dataclass(frozen=True)
class Output:
    """A table `results.<name>`, whose rows each belong to a run. The latest run's are published."""

    name: str
    about: str
    columns: Mapping[str, Column]
    # What makes a row unique within a run.
    key: tuple[str, ...]
    # For a table that gathers the rows of many runs, the query on the warehouse to publish. It is never pruned.
    gathered_by: str | None = None
    # For a table that `replay` recomputes beside the scores, the column whose differences it shows.
    replayed_column: str | None = None

    @property
    def stored_columns(self) -> dict[str, str]:
        return {"run_id": "integer"} | {name: column.type for name, column in self.columns.items()}

    @property
    def comments(self) -> dict[str, str]:
        return {name: column.about for name, column in self.columns.items() if column.about}

    def create(self, database: Database) -> None:
        database.create_table(f"results.{self.name}", self.stored_columns)


@dataclass(frozen=True)
class ScoreTable(Output):
    """A kind's main output. It can carry `keep_columns`, and every run's rows are published as its history."""

    # The column that `diff` compares, and those that `explain` shows for earlier days.
    value_column: str = "probability"
    shown_columns: tuple[str, ...] = ("probability", "label")
    # What every row must satisfy to be published.
    sound_row: str = "probability between 0 and 1 and label is not null"
    # Whether the rows are best read with the highest value first, and not by key.
    is_ranked: bool = True

    @property
    def stored_columns(self) -> dict[str, str]:
        return super().stored_columns | {"kept": "varchar[]"}

    @property
    def person_column(self) -> str | None:
        return self.key[0] if self.key[0] in (CUSTOMER, USER) else None

    @property
    def order(self) -> str:
        return ", ".join([f"{self.value_column} desc", *self.key] if self.is_ranked else self.key)


@dataclass(frozen=True)
class View:
    """A query on the published tables, published beside them."""

    name: str
    about: str
    sql: str
    comments: Mapping[str, str] = field(default_factory=dict)
