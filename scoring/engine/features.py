"""Running a job's feature SQL, as the view `features`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from scoring import bundled_files, sqltext
from scoring.engine import guard
from scoring.engine.cut import Cut
from scoring.errors import ScoringError, is_interruption, is_machine_fault, listed, unknown
from scoring.ingest import headers
from scoring.progress import log
from scoring.sqltext import name

_PROBE_ROWS = 50_000


@contextmanager
def explaining_errors(cut: Cut[Any], path: str | None = None) -> Iterator[None]:
    """Blame the user's file for an error in running it."""
    try:
        yield
    except duckdb.Error as error:
        if is_machine_fault(error) or is_interruption(error):
            raise
        cause = str(error).partition("\n\nLINE")[0]
        raise ScoringError(
            f"sql/{path or cut.settings.features} failed: {cause}\nCorrect the file and run again."
        ) from None


def tables_read(cut: Cut[Any]) -> set[str]:
    """Vet the job's SQL, and name the tables that its main query reads."""
    settings, allowed = cut.settings, set(guard.KNOWN_TABLES)
    for shared, path in settings.shared_features.items():
        guard.tables_read(cut.warehouse, cut.job.sql[path], f"sql/{path}", allowed)
        allowed.add(f"shared.{shared.lower()}")
    return guard.tables_read(cut.warehouse, cut.job.sql[settings.features], f"sql/{settings.features}", allowed)


def define(cut: Cut[Any]) -> None:
    """Expose the cut, compute the shared features over everyone, and define `features`."""
    warehouse, kind = cut.warehouse, cut.job.kind
    tables_read(cut)
    cut.expose({kind.sources[0]: kind.feature_source(cut)})
    for shared, path in cut.settings.shared_features.items():
        with explaining_errors(cut, path):
            share(cut, shared, cut.job.sql[path])
    with explaining_errors(cut):
        warehouse.execute(f"create or replace temp view features as {cut.job.sql[cut.settings.features]}")
    if missing := [column for column in kind.feature_columns if column not in warehouse.types("features")]:
        raise ScoringError(f"sql/{cut.settings.features} must return {listed(missing)}.")


def share(cut: Cut[Any], shared: str, query: str) -> None:
    """Store a query's rows as `shared.<name>`, which every partition sees whole."""
    file = shared_file(cut, shared)
    cut.warehouse.write_parquet(query, file, "compression uncompressed, dictionary_size_limit 0")
    cut.warehouse.execute(f"create or replace view shared.{name(shared)} as from {sqltext.parquet(file)}")


def shared_file(cut: Cut[Any], shared: str) -> Path:
    return cut.warehouse.workspace.scratch / f"shared_{shared.encode().hex()}.parquet"


def narrow(cut: Cut[Any], condition: str) -> None:
    """After `define`, let `features` see only the customers or users who meet a condition."""
    kind = cut.job.kind
    for source in kind.sources:
        query = kind.feature_source(cut) if source == kind.sources[0] else cut.known(source)
        cut.warehouse.execute(f"create or replace view known.{source} as from ({query}) where {condition}")


def is_separable(cut: Cut[Any]) -> bool:
    """After `define`, whether each customer's or user's features depend on their own rows alone.

    Edited SQL is tried on two small groups, apart and together.
    If it compares people, splitting the work would change it.
    """
    path, warehouse, kind = cut.settings.features, cut.warehouse, cut.job.kind
    if cut.job.sql[path] == bundled_files.bundled_sql(f"features/{kind.name}.sql"):
        return True
    groups = max(2, warehouse.count(f"({kind.feature_source(cut)})") // _PROBE_ROWS)
    types = warehouse.types("features")
    # Sums of floats differ in their last bits with the order of rows.
    cells = ", ".join(
        f"{name(column)}::float" if type_ == "DOUBLE" else name(column) for column, type_ in types.items()
    )
    totals = []
    for test in ("= 0", "= 1", "< 2"):
        narrow(cut, f"hash({kind.key[0]}) % {groups} {test}")
        with explaining_errors(cut):
            totals.append(warehouse.value(f"select coalesce(sum(hash({cells})::hugeint), 0) from features"))
    narrow(cut, "true")
    if totals[0] + totals[1] != totals[2]:
        log.info(
            "sql/%s compares people with each other, so it runs in one piece. shared_features would let it be split.",
            path,
        )
    return bool(totals[0] + totals[1] == totals[2])


def source_column(cut: Cut[Any], wanted: str, setting: str) -> str:
    """The source column that a setting names, whatever its case or spacing."""
    columns = cut.warehouse.types(f"({cut.job.kind.source_rows(cut).query})")
    if found := headers.find(wanted, columns):
        return found
    raise unknown(f"column (for {setting} in jobs/{cut.job.name}.toml)", wanted, columns)
