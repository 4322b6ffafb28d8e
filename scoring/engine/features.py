"""Running a job's feature SQL on what a day knows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from scoring.base import sqltext
from scoring.base.errors import ScoringError, is_interruption, is_machine_fault, listed, unknown
from scoring.base.sqltext import Relation, name
from scoring.engine import lineage, parsing
from scoring.engine.kind import AUTOMATIC, JobContext
from scoring.ingest import headers


@contextmanager
def explaining_errors(context: JobContext[Any], path: str | None = None) -> Iterator[None]:
    """Blame the user's file for an error in running it."""
    try:
        yield
    except duckdb.Error as error:
        if is_machine_fault(error) or is_interruption(error):
            raise
        cause = str(error).partition("\n\nLINE")[0]
        # An error in running, unlike one in binding, can quote a person's value.
        if not isinstance(error, duckdb.BinderException | duckdb.ParserException | duckdb.CatalogException):
            cause = re.sub(r"""(['"]).*\1""", "'…'", cause.partition(" when casting from source column")[0], flags=re.S)
        raise ScoringError(
            f"sql/{path or context.settings.features} failed: {cause}\nCorrect the file and run again."
        ) from None


def known_tables(context: JobContext[Any]) -> set[str]:
    return {f"known.{source}" for source in context.sources}


def vet(context: JobContext[Any]) -> None:
    """Refuse feature SQL that reads anything but `known.*` and the shared features before it."""
    settings, allowed = context.settings, known_tables(context)
    for shared, path in settings.shared_features.items():
        parsing.vet(context.job.sql[path], f"sql/{path}", allowed)
        allowed.add(f"shared.{shared.lower()}")
    parsing.vet(context.job.feature_query, f"sql/{settings.features}", allowed)


def completed(context: JobContext[Any]) -> JobContext[Any]:
    """The context to train in: with the settings that the kind chooses and, unless the SQL is edited, its features."""
    context = with_chosen_settings(context)
    if not is_default(context):
        return context
    job, found = context.job, context.job.kind.automatic_features(context)
    return context.of(replace(job, sql=job.sql | ({AUTOMATIC: found.sql} if found.sql else {}), automatic=found))


def with_chosen_settings(context: JobContext[Any]) -> JobContext[Any]:
    chosen = context.job.kind.chosen_settings(context)
    written = {key: getattr(context.settings, key) for key in chosen}
    return context.of(replace(context.job.with_settings(**chosen), as_written=written))


def define(context: JobContext[Any], some_rows: str | None = None, *, is_outline: bool = False) -> Relation:
    """A view of the day's features, which holds until the next call.

    `some_rows` is a query for the source rows of some people, to stand for all in SQL that `is_separable`.
    The shared features are over everyone in any case. In an outline they are empty, and only its columns count.
    """
    warehouse, kind, settings, main = context.warehouse, context.job.kind, context.settings, context.main_source
    vet(context)
    context.expose(lineage.feature_sources(context), {main: kind.feature_source(context)})
    for shared, path in settings.shared_features.items():
        with explaining_errors(context, path):
            sql = context.job.sql[path]
            share(context, shared, f"from ({sql}) limit 0" if is_outline else sql)
    if some_rows:
        context.expose([main], {main: some_rows})
    with explaining_errors(context):
        features = warehouse.temp_view("features", context.job.feature_query)
    if missing := [column for column in kind.feature_columns if column not in warehouse.types(features)]:
        raise ScoringError(f"sql/{settings.features} must return {listed(missing)}.")
    return features


def share(context: JobContext[Any], shared: str, query: str) -> None:
    """Store a query's rows as `shared.<name>`, which every partition sees whole."""
    file = shared_file(context, shared)
    context.warehouse.write_parquet(query, file, "compression uncompressed, dictionary_size_limit 0")
    context.warehouse.execute(f"create or replace view shared.{name(shared)} as from {sqltext.parquet(file)}")


def shared_file(context: JobContext[Any], shared: str) -> Path:
    return context.warehouse.workspace.scratch / f"shared_{shared.encode().hex()}.parquet"


def is_separable(context: JobContext[Any]) -> bool:
    """Whether a person's features need no other person's rows of the job's source, so that the work can be split.

    No trial can prove that of a query, so it holds only for the kind's own, and where the job says so.
    """
    return bool(context.settings.separable or is_default(context))


def is_default(context: JobContext[Any]) -> bool:
    """Whether the job's feature SQL is the kind's own, as shipped or as written for it."""
    job = context.job
    shipped, own = job.kind.separable_sql, job.sql[context.settings.features]
    return AUTOMATIC in job.sql or bool(shipped and parsing.meaning(own) == parsing.meaning(shipped))


def of_people(context: JobContext[Any], people: Relation) -> Relation:
    """A view of the features of those in a table of one column, which holds until the next call.

    Where the SQL allows, no one else's are computed.
    """
    kind, person = context.job.kind, context.source(context.main_source).person_column
    own = f"from ({kind.feature_source(context)}) where {person} in (from {people})"
    defined = define(context, own if is_separable(context) else None)
    return f"(from {defined} where {kind.scores.key[0]} in (from {people}))"


def source_column(context: JobContext[Any], wanted: str, setting: str) -> str:
    """The source column that a setting names, whatever its case or spacing."""
    columns = context.warehouse.types(f"({context.job.kind.source_rows(context).query})")
    if found := headers.find(wanted, columns):
        return found
    raise unknown(f"column (for {setting} in jobs/{context.job.name}.toml)", wanted, columns)
