"""Computing a day's result rows with a model, as a run and a replay both do."""

from dataclasses import dataclass
from typing import Any

from scoring.base.errors import ScoringError
from scoring.base.progress import working
from scoring.base.sqltext import Relation, name, names, same_key
from scoring.engine import features
from scoring.engine.findings import Scored
from scoring.engine.kind import Artifact, JobContext

_RUN_COLUMNS = ("job", "as_of", "model_id", "is_current")


@dataclass(frozen=True)
class Scores:
    rows: Relation
    # The name and SQL type of each column copied by `keep_columns`.
    kept: list[tuple[str, str]]
    from_kind: Scored

    @property
    def as_stored(self) -> str:
        """A query for the rows with their kept columns packed into one list, as the result tables hold them."""
        if not self.kept:
            return f"select *, null::varchar[] as kept from {self.rows}"
        columns = [column for column, _ in self.kept]
        packed = ", ".join(f"{name(column)}::varchar" for column in columns)
        return f"select * exclude ({names(columns)}), [{packed}] as kept from {self.rows}"


def compute(context: JobContext[Any], artifact: Artifact) -> Scores:
    warehouse, kind, kept = context.warehouse, context.job.kind, _kept_columns(context)
    with working(f"Scoring {context.job.name}"):
        scored = kind.score(context, artifact)
    query = scored.query
    if kept:
        source, columns = kind.source_rows(context), [column for column, _ in kept]
        # The values break ties in the order, so that the order of a file's rows cannot.
        newest = ", ".join(
            f"arg_max_null({name(column)}, ({source.order}, {names(columns)})) as {name(column)}" for column in columns
        )
        values = warehouse.temp_table(
            "kept", f"select {names(source.key)}, {newest} from ({source.query}) group by all"
        )
        own = ", ".join(f"kept.{name(column)}" for column in columns)
        query = f"""select new.*, {own} from ({query}) as new
            left join {values} as kept on {same_key(source.key, "new", "kept")}"""
    return Scores(warehouse.temp_view("scores", query), kept, scored)


def _kept_columns(context: JobContext[Any]) -> list[tuple[str, str]]:
    kind, wanted = context.job.kind, context.settings.keep_columns
    if not wanted:
        return []
    types = context.warehouse.types(f"({kind.source_rows(context).query})")
    columns = list(dict.fromkeys(features.source_column(context, each, "keep_columns") for each in wanted))
    for column in columns:
        if column.lower() in (*_RUN_COLUMNS, *kind.scores.stored_columns):
            raise ScoringError(
                f"keep_columns cannot have '{column}': {kind.scores.name} has its own column of that name."
            )
    return [(column, types[column]) for column in columns]
