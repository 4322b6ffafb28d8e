"""All that the engine asks of a kind of job."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from scoring.engine.charts import Section
from scoring.engine.job_settings import JobSettings
from scoring.learning.arrays import Json
from scoring.store.loads import Load
from scoring.store.tables import SCORE_TABLES
from scoring.table import Table

if TYPE_CHECKING:
    from scoring.engine.checks import Check
    from scoring.engine.cut import Cut

S = TypeVar("S", bound=JobSettings)


@dataclass(frozen=True)
class Freshness:
    data_through: date
    checks: list["Check"]


@dataclass(frozen=True)
class Trained:
    # Everything that scoring needs, as JSON.
    artifact: Json
    validation: Json
    importance: dict[str, float]
    notes: list[str]
    # Set when it is worse than the live model that it was compared with.
    why_worse: str | None = None


@dataclass(frozen=True)
class Model:
    model_id: int
    cutoff: date
    settings: Json
    sql: dict[str, str]
    artifact: Json


@dataclass(frozen=True)
class Metric:
    name: str
    value: float
    feature: str | None = None


@dataclass(frozen=True)
class Scored:
    # The columns of the kind's result table, less run_id and kept.
    query: str
    checks: list["Check"] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)


@dataclass(frozen=True)
class SourceRows:
    """The source rows behind the scores. Of those with one key, the last in `order` gives the kept columns."""

    query: str
    key: Sequence[str]
    order: str


class JobKind(ABC, Generic[S]):
    name: ClassVar[str]
    settings_type: type[S]
    # The first is the one that makes the job run, and that its `where` filters.
    sources: ClassVar[tuple[str, ...]]
    # What makes a result row unique. The first column partitions the work.
    key: ClassVar[tuple[str, ...]]
    # What must not halve from one run to the next, and a query that counts it.
    counted: ClassVar[tuple[str, str] | None] = None
    # What the feature SQL must return.
    feature_columns: ClassVar[tuple[str, ...]]
    # The result columns that `diff` compares, and what a sound row satisfies.
    value_column: ClassVar[str] = "probability"
    sound_row: ClassVar[str] = "probability between 0 and 1 and label is not null"
    # Source rows in one partition of the work; None where the feature SQL streams.
    partition_rows: ClassVar[int | None] = None

    @property
    def table(self) -> str:
        return SCORE_TABLES[self.name]

    def variables(self, cut: "Cut[S]") -> dict[str, object]:
        """What feature SQL can read with getvariable, besides `as_of`."""
        return {}

    def feature_source(self, cut: "Cut[S]") -> str:
        """The part of the known source that feature SQL sees."""
        return cut.known(self.sources[0])

    @abstractmethod
    def inputs(self, cut: "Cut[S]") -> list[Load]:
        """The loads that bear on the day."""

    @abstractmethod
    def freshness(self, cut: "Cut[S]") -> Freshness:
        """How recent and how whole the source is."""

    @abstractmethod
    def training_data(self, cut: "Cut[S]") -> dict[str, str]:
        """A fingerprint of each part of the training data. A changed part is a correction, a further one new data."""

    @abstractmethod
    def train(self, cut: "Cut[S]", live: Model | None) -> Trained:
        """Train, and compare with `live` if it is given."""

    @abstractmethod
    def score(self, cut: "Cut[S]", artifact: Json) -> Scored: ...

    @abstractmethod
    def source_rows(self, cut: "Cut[S]") -> SourceRows: ...

    def summaries(self, cut: "Cut[S]", artifact: Json) -> dict[str, str]:
        """Queries for the kind's other result tables. They may read the view `scores`."""
        return {}

    @abstractmethod
    def realised(self, cut: "Cut[S]", runs: Sequence[Any]) -> dict[int, dict[str, float]]:
        """How those of the earlier runs turned out whose outcomes are known by now."""

    @abstractmethod
    def explain(self, cut: "Cut[S]", artifact: Json, row: dict[str, Any]) -> list[Table]:
        """The inputs of one result row, and what moved it."""

    @abstractmethod
    def source_loads(self, cut: "Cut[S]", row: dict[str, Any]) -> list[int]:
        """The loads that hold a result row's own data."""

    @abstractmethod
    def evaluate(self, cut: "Cut[S]", sweep: bool) -> list[Table]: ...

    @abstractmethod
    def section(self, cut: "Cut[S]", artifact: Json, scores: str) -> Section:
        """The kind's part of the report. `scores` is a subquery for the run's rows."""
