"""The contract between the engine and a kind of job: what a kind declares and does, and the context it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any, ClassVar

import duckdb

from scoring.base.calendar import DAY, Horizon
from scoring.base.errors import ScoringError, unknown
from scoring.base.sqltext import literal, name
from scoring.base.table import Table
from scoring.engine import parsing
from scoring.engine.charts import Answer, Section
from scoring.engine.findings import AutomaticFeatures, Freshness, Scored, SourceRows, Trained
from scoring.engine.job_settings import JobSettings
from scoring.engine.outputs import Output, ScoreTable, View
from scoring.sources import catalog
from scoring.sources.source import PointInTime, Source
from scoring.store.loads import Load, Loads
from scoring.store.models import Model, ModelSummary
from scoring.store.runs import Run

Artifact = dict[str, Any]
Row = Mapping[str, Any]
# Among a job's queries, the one that its kind wrote to run in place of the default.
AUTOMATIC = "(automatic features)"
# The part of `training_data` that says which tables and columns there were to write that query from.
TABLES = "tables"


class JobKind[S: JobSettings](ABC):
    """A kind of job, found by the entry point group `scoring.kinds`. Only `train` and `score` have no default."""

    name: ClassVar[str]
    settings_type: type[S]
    # Its main source, unless `main_source` chooses another.
    source: ClassVar[str]
    # Where its labels come from, if not from that source.
    label_source: ClassVar[str | None] = None
    scores: ClassVar[ScoreTable]
    summaries: ClassVar[tuple[Output, ...]] = ()
    views: ClassVar[tuple[View, ...]] = ()
    # What the feature SQL must return.
    feature_columns: ClassVar[tuple[str, ...]]
    # Feature SQL that the kind ships, and that is known never to compare one person with another.
    separable_sql: ClassVar[str | None] = None
    # Source rows in one partition of the work; None where the feature SQL streams.
    partition_rows: ClassVar[int | None] = None
    # What must not halve from one run to the next, in the plural.
    counted: ClassVar[str | None] = None
    # What `explain` adds when a key has no score.
    why_not_scored: ClassVar[str] = ""
    can_sweep: ClassVar[bool] = False
    # Whether `training_data` notices every change in `source` that bears on training.
    tracks_source: ClassVar[bool] = True
    # Raise this when the artifact's layout changes, and convert older ones in `upgraded`.
    format_version: ClassVar[int] = 1
    # Raise a method's version, from 1, when the same data would give another model.
    method_versions: ClassVar[Mapping[str, int]] = {}
    # Raise this when the rules for who is scored, or for which window, change.
    rules_version: ClassVar[int] = 1
    # Whether scoring fits part of the model afresh, so that a changed method changes a stored model's scores.
    refits_to_score: ClassVar[bool] = False

    def main_source(self, settings: Mapping[str, Any], loads: Loads) -> str:
        """The source that makes a job with these settings run, that its `where` filters, and that is partitioned."""
        return self.source

    def own_sources(self, context: JobContext[S]) -> tuple[str, ...]:
        """The sources whose loads the kind follows itself. The engine follows any other by its rows."""
        return (self.source, self.label_source) if self.label_source else (self.source,)

    def further_sources(self, context: JobContext[S]) -> tuple[str, ...]:
        """The sources that a run reads besides its own and those of its SQL."""
        return ()

    @property
    def outputs(self) -> tuple[Output, ...]:
        return self.scores, *self.summaries

    def method_version(self, method: str) -> int:
        return self.method_versions.get(method, 1)

    def upgraded(self, artifact: Artifact, format_version: int) -> Artifact:
        """An artifact of an older format in today's, such that it scores as it did."""
        raise ScoringError(f"This release of the kind {self.name} cannot read models of format {format_version}.")

    def label_horizon(self, settings: S) -> Horizon:
        """How long after the day of its features a label is known."""
        return Horizon()

    def variables(self, context: JobContext[S]) -> dict[str, object]:
        """What feature SQL can read with getvariable, besides `as_of`."""
        return {}

    def chosen_settings(self, context: JobContext[S]) -> dict[str, Any]:
        """Training settings chosen from the data known on the day, such as those left at "auto". A model keeps them."""
        return {}

    def candidate_sources(self, context: JobContext[S]) -> list[str]:
        """The sources that automatic features could come from."""
        return []

    def automatic_features(self, context: JobContext[S]) -> AutomaticFeatures:
        """Feature SQL written from the tables known on the day, which a job runs while its own is the default."""
        return AutomaticFeatures()

    def feature_source(self, context: JobContext[S]) -> str:
        """A query for the part of the known source that feature SQL sees."""
        return context.known(context.main_source)

    def inputs(self, context: JobContext[S]) -> list[Load]:
        """The loads of the kind's own sources that bear on the day."""
        return [load for source in self.own_sources(context) for load in context.source(source).loads_at(context)]

    def freshness(self, context: JobContext[S]) -> Freshness:
        """The newest day in the source, with checks of how recent and how whole it is."""
        if not (loads := context.source(self.source).loads_at(context)):
            raise ScoringError(
                f"{self.source} has no rows known on {context.as_of}. Load some, or run for a later day."
            )
        return Freshness(min(max(load.data_through for load in loads), context.as_of - DAY))

    def training_data(self, context: JobContext[S]) -> dict[str, str]:
        """A fingerprint of each part of the training data. A changed part is a correction, a further one new data."""
        return {f"load {load.load_id}": "active" for load in self.inputs(context)}

    def last_training_day(self, context: JobContext[S]) -> date:
        """The latest day as of which training computes features."""
        return self.label_horizon(context.settings).before(context.as_of)

    @abstractmethod
    def train(self, context: JobContext[S], live: Model | None) -> Trained:
        """A new model, compared with `live` if that is given."""

    @abstractmethod
    def score(self, context: JobContext[S], artifact: Artifact) -> Scored: ...

    def source_rows(self, context: JobContext[S]) -> SourceRows:
        """The rows that `keep_columns` copies from."""
        time_column = context.source(context.main_source).time_column
        return SourceRows(self.feature_source(context), self.scores.key[:1], name(time_column) if time_column else "0")

    def realised(self, context: JobContext[S], runs: Sequence[Run]) -> dict[int, dict[str, float]]:
        """Figures by run id, for those of the earlier runs whose outcomes are known by now."""
        return {}

    def explain(self, context: JobContext[S], artifact: Artifact, row: Row) -> list[Table]:
        """Tables of the inputs of one result row, and what moved it."""
        return []

    def source_loads(self, context: JobContext[S], row: Row) -> list[int]:
        """The ids of the loads of `source` that hold a result row's own data."""
        return context.loads_behind(context.main_source, row)

    def evaluate(self, context: JobContext[S], sweep: bool) -> list[Table]:
        """Tables that compare the kind's methods and baselines."""
        raise ScoringError(f"The kind {self.name} has no methods to compare.")

    def answer(self, context: JobContext[S], model: Model, run: Run) -> Answer:
        """What the run found, which `run` prints and the report opens with."""
        return Answer(
            f"{run.row_count:,}", f"rows are in {self.scores.name}", query=f"from {self.scores.name} limit 10"
        )

    def section(self, context: JobContext[S], model: Model, run: Run) -> Section:
        """The kind's part of the report."""
        return Section()

    def without_people(self, artifact: Artifact, scrubbed: Callable[[str], str]) -> Artifact:
        """The artifact after an erasure. `scrubbed` gives a text with the erased ids taken out."""
        return scrub_levels(artifact, scrubbed)


def scrub_levels(artifact: Artifact, scrubbed: Callable[[str], str]) -> Artifact:
    """The artifact with each category level as the erased rows now spell it. Every level keeps its code."""
    for each in artifact.get("inputs", ()):
        for position, level in enumerate(each["levels"]):
            if (text := scrubbed(level)) != level:
                while text in each["levels"]:
                    text += " "
                each["levels"][position] = text
    return artifact


@dataclass(frozen=True)
class Job[S: JobSettings]:
    name: str
    kind: JobKind[S]
    settings: S
    # The text of each file, by its path under sql/.
    sql: dict[str, str]
    checks: dict[str, str]
    # What the kind found while it wrote the automatic features. Only a job that is about to be trained has it.
    automatic: AutomaticFeatures | None = None
    # Likewise, the settings that the kind has chosen, as the job's file has them.
    as_written: Mapping[str, Any] = field(default_factory=dict)

    @property
    def feature_query(self) -> str:
        return self.sql.get(AUTOMATIC) or self.sql[self.settings.features]

    def under(self, model: ModelSummary) -> Job[S]:
        """The job as this model scores it: with the SQL and training settings that the model keeps."""
        return replace(self.with_settings(**self.settings.completed(model.settings)), sql=model.sql)

    def with_settings(self, **changes: Any) -> Job[S]:
        return replace(self, settings=self.settings.model_copy(update=changes))

    @property
    def panel_horizon(self) -> Horizon | None:
        """How far ahead it takes a panel's labels to look, if it learns from them."""
        return self.kind.label_horizon(self.settings) if self.kind.label_source == "outcomes" else None


@dataclass(frozen=True)
class JobContext[S: JobSettings](PointInTime):
    """A job, and the data as known at the start of one day."""

    job: Job[S]

    @property
    def settings(self) -> S:
        return self.job.settings

    @property
    def threads(self) -> int:
        return self.warehouse.workspace.settings.thread_count

    @property
    def trusted_columns(self) -> Sequence[str]:
        return self.settings.trusted_columns

    @cached_property
    def main_source(self) -> str:
        return self.job.kind.main_source(self.settings.model_dump(), self.loads)

    @cached_property
    def sources(self) -> dict[str, Source]:
        return catalog.sources(self.loads)

    def source(self, source_name: str) -> Source:
        if source_name not in self.sources:
            raise unknown("table", source_name, self.sources)
        return self.sources[source_name]

    def at(self, day: date) -> JobContext[S]:
        return replace(self, as_of=day)

    def of(self, job: Job[S]) -> JobContext[S]:
        own = job.panel_horizon
        return replace(self, job=job, label_horizons=(lambda: [own]) if own else self.label_horizons)

    def as_seen_by(self, record: Run | ModelSummary) -> JobContext[S]:
        """The context with the loads and horizons that a run or a model had, whatever came since."""
        loads = self.loads.as_they_were(record.newest_load_id, record.withdrawn_load_ids)
        return replace(self, loads=loads, label_horizons=lambda: list(map(Horizon.parse, record.label_horizons)))

    def known(self, source: str) -> str:
        """The query behind a known table, with the job's `where` on its own source."""
        query, condition = catalog.known(self.source(source), self), self.settings.where
        if not condition or source != self.main_source:
            return query
        where = f"`where` in jobs/{self.job.name}.toml"
        parsing.vet(f"select 1 where ({condition}\n)", where, allowed=())
        query = f"select * from ({query}) where ({condition}\n)"
        try:
            self.warehouse.types(f"({query})")
        except duckdb.ProgrammingError as error:
            raise ScoringError(f"{where} cannot be applied to {source}: {error}".partition("\n\nLINE")[0]) from None
        return query

    def variables(self) -> dict[str, object]:
        return {"as_of": self.as_of, **self.job.kind.variables(self)}

    def expose(self, sources: Iterable[str], stand_ins: Mapping[str, str] | None = None) -> None:
        """Set the zone and the variables, and define these sources in `known`, some by the queries given."""
        self.warehouse.set_zone(self.zone)
        self.warehouse.set_variables(self.variables())
        for source in sources:
            query = (stand_ins or {}).get(source) or self.known(source)
            self.warehouse.execute(f"create or replace view known.{name(source)} as {query}")

    def loads_behind(self, source_name: str, row: Row) -> list[int]:
        """The ids of a source's loads that hold the row's person, else of all that bear on the day."""
        source, person = self.source(source_name), self.job.kind.scores.person_column
        every = [load.load_id for load in source.loads_at(self)]
        if not (every and person and source.person_column in self.warehouse.types(rows := f"({source.rows(self)})")):
            return every
        own = f"select distinct load_id from {rows} where {source.person_column} = {literal(row[person])}"
        return self.warehouse.column(own) or every
