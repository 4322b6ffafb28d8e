"""A share of the customers or users, scored with no warehouse: by a thread here, or by a cluster's worker."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from scoring import sqltext
from scoring.engine.scorer import Scorer
from scoring.learning.arrays import Array
from scoring.store.database import Database

_SPLIT_ROWS = 250_000


@dataclass(frozen=True)
class Task:
    """What every partition has in common."""

    scorer: Scorer
    features_sql: str
    variables: Mapping[str, object]
    zone: str


def split(database: Database, table: str, key: str, folder: Path, count: int) -> list[Path]:
    """Write a table as one Arrow stream for each partition, in one pass. Parquet takes twice as long."""
    reader = database.batches(f"select (hash({key}) % {count})::usmallint, * from {table}", _SPLIT_ROWS)
    files = [folder / f"{table}_{number}.arrows" for number in range(count)]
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


def score_files(
    task: Task, own: Mapping[str, Path], common: Mapping[str, Path], output: Path, threads: int, **config: Any
) -> Array:
    """`own` has the partition's streams and `common` the Parquet files that all partitions read, by table name."""
    with Database(threads=threads, temp_directory=f"{output.with_name('spill')}_{output.stem}", **config) as database:
        database.set_zone(task.zone)
        database.set_variables(task.variables)
        database.execute("create schema known; create schema shared; set preserve_insertion_order = false")
        for table, file in common.items():
            database.execute(f"create view {sqltext.qualified(table)} as from {sqltext.parquet(file)}")
        # A table, unlike a stream, gives DuckDB the statistics to plan with, and can be read twice.
        for table, file in own.items():
            with pa.OSFile(str(file)) as stream, database.registered("incoming", pa.ipc.open_stream(stream)):
                database.execute(f"create table {sqltext.qualified(table)} as from incoming")
        database.execute(f"create temp view features as {task.features_sql}")
        return task.scorer.write(database, output, threads)


def score_bytes(task: Task, own: Mapping[str, bytes], common: Mapping[str, bytes]) -> tuple[bytes, Array]:
    """The same on a machine that shares no disk with this one."""
    with tempfile.TemporaryDirectory() as folder:
        files = {table: Path(folder, str(number)) for number, table in enumerate([*own, *common])}
        for table, data in {**own, **common}.items():
            files[table].write_bytes(data)
        output = Path(folder, "scored.parquet")
        own_files, common_files = ({table: files[table] for table in tables} for tables in (own, common))
        histograms = score_files(task, own_files, common_files, output, threads=1)
        return output.read_bytes(), histograms
