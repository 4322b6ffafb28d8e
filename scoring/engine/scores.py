"""Computing a day's result rows with a model, as a run and a replay both do."""

from typing import Any

from scoring.engine import features
from scoring.engine.cut import Cut
from scoring.engine.kind import Scored
from scoring.errors import ScoringError
from scoring.learning.arrays import Json
from scoring.progress import working
from scoring.sqltext import name, names, same_key
from scoring.store.tables import metadata

_RUN_COLUMNS = ("job", "run_id", "as_of", "model_id", "is_current")


def compute(cut: Cut[Any], artifact: Json) -> tuple[Scored, list[tuple[str, str]]]:
    """Define the view `scores`. Also returns the names and types of its kept columns."""
    kind = cut.job.kind
    kept = _kept_columns(cut)
    with working(f"Scoring {cut.job.name}"):
        scored = kind.score(cut, artifact)
    query = scored.query
    if kept:
        source, columns = kind.source_rows(cut), [column for column, _ in kept]
        # The values break ties in the order, so that the order of a file's rows cannot.
        newest = ", ".join(
            f"arg_max_null({name(column)}, ({source.order}, {names(columns)})) as {name(column)}" for column in columns
        )
        cut.warehouse.execute(
            f"create or replace temp table kept as select {names(source.key)}, {newest} from ({source.query}) "
            "group by all"
        )
        own = ", ".join(f"kept.{name(column)}" for column in columns)
        query = f"select new.*, {own} from ({query}) as new left join kept on {same_key(source.key, 'new', 'kept')}"
    cut.warehouse.execute(f"create or replace temp view scores as {query}")
    return scored, kept


def _kept_columns(cut: Cut[Any]) -> list[tuple[str, str]]:
    if not cut.settings.keep_columns:
        return []
    types = cut.warehouse.types(f"({cut.job.kind.source_rows(cut).query})")
    columns = list(
        dict.fromkeys(features.source_column(cut, wanted, "keep_columns") for wanted in cut.settings.keep_columns)
    )
    taken = [*_RUN_COLUMNS, *metadata.tables[f"results.{cut.job.kind.table}"].columns.keys()]
    for column in columns:
        if column.lower() in taken:
            raise ScoringError(
                f"keep_columns cannot have '{column}': {cut.job.kind.table} has its own column of that name."
            )
    return [(column, types[column]) for column in columns]


def stored_rows(kept: list[tuple[str, str]]) -> str:
    """The view `scores` with its kept columns packed into one list, as the result tables hold them."""
    if not kept:
        return "select *, null::varchar[] as kept from scores"
    packed = ", ".join(f"{name(column)}::varchar" for column, _ in kept)
    return f"select * exclude ({names(column for column, _ in kept)}), [{packed}] as kept from scores"
