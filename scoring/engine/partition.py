"""Work on files, with no warehouse: by a thread here, or by a cluster's worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from scoring.base import sqltext
from scoring.engine.scorer import Scorer
from scoring.learning.arrays import Array
from scoring.store.database import Database

# Files by the name of the table that they stand for.
Files = Mapping[str, Path]
_SPLIT_ROWS = 250_000


@dataclass(frozen=True)
class Task:
    """What every partition has in common."""

    scorer: Scorer
    variables: Mapping[str, object]
    zone: str
    # For each table that is split, the column that names the customer or user.
    keys: Mapping[str, str]
    # How many of its rows each partition returns for the checks on inputs.
    sample_rows: int


def split(database: Database, table: sqltext.Relation, key: str, stem: Path, count: int) -> list[Path]:
    """One Arrow stream file for each partition of the table, named after `stem`.

    They are written in one pass. Parquet would take twice as long.
    """
    reader = database.batches(f"select (hash({key}) % {count})::usmallint, * from {table}", _SPLIT_ROWS)
    files = [stem.with_suffix(f".{number}.arrows") for number in range(count)]
    for file in files:
        file.write_bytes(reader.schema.remove(0).serialize())
    for batch in reader:
        part = batch.column(0).to_numpy()
        in_order, sizes = (
            batch.remove_column(0).take(np.argsort(part, kind="stable")),
            np.bincount(part, minlength=count),
        )
        for file, end, size in zip(files, np.cumsum(sizes), sizes, strict=True):
            # Opened each time, since there may be more partitions than a process can hold files.
            with file.open("ab") as stream:
                stream.write(in_order[end - size : end].serialize())
    return files


def as_parquet(stream: Path, file: Path) -> None:
    with (
        Database(threads=1) as database,
        pa.OSFile(str(stream)) as source,
        database.registered("incoming", pa.ipc.open_stream(source)),
    ):
        database.write_parquet("from incoming", file, "compression uncompressed")


class _FeatureDatabase(Database):
    """A database in memory in which feature SQL runs as it does in the warehouse."""

    def __init__(self, zone: str, variables: Mapping[str, object], spill_folder: Path, **config: Any) -> None:
        super().__init__(temp_directory=str(spill_folder), preserve_insertion_order=False, **config)
        self.set_zone(zone)
        self.set_variables(variables)
        self.execute("create schema known; create schema shared; create schema held")

    def add_views(self, views: Mapping[str, str]) -> None:
        for table, query in views.items():
            self.execute(f"create view {sqltext.qualified(table)} as {query}")


@dataclass(frozen=True)
class Query:
    """A query on Parquet files, with the `views` on them that it reads."""

    sql: str
    variables: Mapping[str, object]
    zone: str
    views: Mapping[str, str]

    def write(self, tables: Mapping[str, Sequence[Path]], output: Path, spill_folder: Path) -> None:
        files = {table: f"from {sqltext.parquet(*parts)}" for table, parts in tables.items()}
        with _FeatureDatabase(self.zone, self.variables, spill_folder, threads=1) as database:
            database.add_views({**files, **self.views})
            database.write_parquet(self.sql, output, "compression uncompressed")


class Worker(_FeatureDatabase):
    """A database in memory that scores one partition after another. `common` has the files that they all read."""

    def __init__(self, task: Task, common: Files, spill_folder: Path, threads: int, **config: Any) -> None:
        super().__init__(task.zone, task.variables, spill_folder, threads=threads, **config)
        self._task, self._threads = task, threads
        self.add_views({table: f"from {sqltext.parquet(file)}" for table, file in common.items()})

    def score(self, own: Files, output: Path) -> Array:
        """The sample of one partition's inputs and scores, after writing its scores to `output`."""
        # A table, unlike a stream, gives DuckDB the statistics to plan with, and can be read twice.
        # With each person's rows together, grouping and joining stay in the processor's cache.
        for table, file in own.items():
            with pa.OSFile(str(file)) as stream, self.registered("incoming", pa.ipc.open_stream(stream)):
                self.execute(
                    f"create or replace table {sqltext.qualified(table)} as from incoming order by "
                    f"{self._task.keys[table]}"
                )
        return self._task.scorer.write(self, output, self._threads, self._task.sample_rows)
