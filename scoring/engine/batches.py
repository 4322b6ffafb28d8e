"""Scoring a job's features in bounded memory: whole, or in partitions here or on a cluster."""

import math
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from scoring import progress, sqltext
from scoring.engine import features, inputs, partition
from scoring.engine.cut import Cut
from scoring.engine.partition import Files, Task, Worker
from scoring.engine.scorer import Scorer
from scoring.learning.arrays import Array, Json, in_parallel
from scoring.settings import Settings

# A kind's partition size is for a worker with this much memory.
_WORKER_BYTES = 450 * 10**6
_CLUSTER_PARTITION_ROWS = 500_000


@dataclass(frozen=True)
class Plan:
    # Has `from_json`, whose result has `probability(x, *arguments)`.
    model_type: Any
    artifact: Json
    # Expressions on `rows`: to copy to the output, and to pass to the model after its inputs.
    carried: Sequence[str]
    arguments: Sequence[str] = ()
    rows: str = "features"
    # Tables, by the name under `shared` that `rows` reads them by.
    shared: Mapping[str, str] = field(default_factory=dict)


def score(cut: Cut[Any], plan: Plan) -> Array:
    """Define the view `scored`, and return histograms of the inputs and the score."""
    warehouse, kind, settings = cut.warehouse, cut.job.kind, cut.warehouse.workspace.settings
    features.define(cut)
    for shared, table in plan.shared.items():
        features.share(cut, shared, f"from {table}")
    columns = inputs.select_list(inputs.from_json(plan.artifact["inputs"]), warehouse.types("features"))
    query = f"select {', '.join([columns, *plan.arguments, *plan.carried])} from {plan.rows}"
    scorer = Scorer(plan.model_type, plan.artifact, query, len(plan.arguments))
    folder = warehouse.workspace.scratch / "partitions"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()

    workers, memory = _local_workers(settings)
    size = kind.partition_rows and kind.partition_rows * min(4, memory / _WORKER_BYTES)
    count = math.ceil(warehouse.count(f"known.{kind.sources[0]}") / size) if size else 1
    task = Task(scorer, cut.job.sql[cut.settings.features], cut.variables(), cut.zone, kind.key[0])
    with features.explaining_errors(cut), warehouse.unordered():
        if settings.dask_scheduler and features.is_separable(cut):
            histograms = _score_on_cluster(cut, plan, task, folder, settings.dask_scheduler)
        elif count > 1 and features.is_separable(cut):
            histograms = _score_here(cut, plan, task, folder, workers * math.ceil(count / workers))
        else:
            histograms = [scorer.write(warehouse, folder / "scored_0.parquet", cut.threads)]
    warehouse.execute(f"create or replace temp view scored as from {sqltext.parquet(*sorted(folder.glob('scored_*')))}")
    return np.asarray(sum(histograms))


def _local_workers(settings: Settings) -> tuple[int, int]:
    """How many partitions are scored at once, and the bytes for each.

    Threads that each have their own partition do more than threads that share a query, as far as memory allows.
    """
    workers = max(1, min(settings.thread_count, settings.sql_memory // _WORKER_BYTES))
    return workers, settings.sql_memory // workers


def _write_tables(cut: Cut[Any], plan: Plan, folder: Path, count: int) -> tuple[dict[Path, Files], Files]:
    """What the feature SQL reads, as each partition's files, by the file for its scores, and those common to all."""
    warehouse, kind = cut.warehouse, cut.job.kind
    common = {
        f"shared.{shared}": features.shared_file(cut, shared)
        for shared in (*cut.settings.shared_features, *plan.shared)
    }
    own = {}
    for table in sorted(features.tables_read(cut)):
        schema, source = table.split(".", 1)
        if schema == "known" and source in kind.sources:
            own[table] = partition.split(warehouse, table, kind.key[0], folder, count)
        elif schema == "known":
            common[table] = folder / f"{source}.parquet"
            warehouse.write_parquet(f"from {table}", common[table])
    return {
        folder / f"scored_{number}.parquet": {table: files[number] for table, files in own.items()}
        for number in range(count)
    }, common


def _score_here(cut: Cut[Any], plan: Plan, task: Task, folder: Path, count: int) -> list[Array]:
    partitions, common = _write_tables(cut, plan, folder, count)
    workers, memory = _local_workers(cut.warehouse.workspace.settings)
    threads, idle = math.ceil(cut.threads / workers), SimpleQueue[Worker]()

    def score_one(output: Path) -> Array:
        worker = idle.get()
        try:
            return worker.score(partitions[output], output)
        finally:
            idle.put(worker)
            for file in partitions[output].values():
                file.unlink()
            advance()

    with cut.warehouse.lending_memory(), ExitStack() as stack:
        for number in range(workers):
            worker = Worker(task, common, folder / f"spill_{number}", threads, memory_limit=f"{memory}B")
            idle.put(stack.enter_context(worker))
        advance = stack.enter_context(progress.bar(f"Scoring {cut.job.name}", count))
        return in_parallel(score_one, partitions, workers)


def _score_on_cluster(cut: Cut[Any], plan: Plan, task: Task, folder: Path, address: str) -> list[Array]:
    from scoring.engine import cluster

    with cluster.connected(address) as client:
        rows = cut.warehouse.count(f"known.{cut.job.kind.sources[0]}")
        count = max(2 * cluster.thread_count(client), math.ceil(rows / _CLUSTER_PARTITION_ROWS))
        return cluster.score_partitions(client, task, *_write_tables(cut, plan, folder, count))
