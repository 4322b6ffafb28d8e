"""Scoring a job's features in bounded memory: whole, or in partitions here or on a cluster."""

import math
import shutil
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from scoring.base import progress, sqltext
from scoring.base.sqltext import Relation
from scoring.engine import features, inputs, lineage, partition
from scoring.engine.kind import AUTOMATIC, JobContext
from scoring.engine.partition import Files, Task, Worker
from scoring.engine.scorer import Scorer
from scoring.learning.arrays import Array, Json, in_parallel
from scoring.workspace.settings import Settings
lazy from scoring.engine import remote_features
lazy from scoring.engine.cluster import connected, unpack

# A kind's partition size is for a worker with this much memory.
_WORKER_BYTES = 450 * 10**6
_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Plan:
    """What a job kind asks to have scored: the model, the rows, and the columns to keep."""

    # Has `from_json`, whose result has `probability(x, *arguments)`.
    model_type: Any
    artifact: Json
    # Expressions on `rows`: to copy to the output, and to pass to the model after its inputs.
    carried: Sequence[str]
    arguments: Sequence[str] = ()
    # What to score, where `features` is the feature SQL's result.
    rows: str = "features"
    # Tables, by the name under `shared` that `rows` reads them by.
    shared: Mapping[str, Relation] = field(default_factory=dict)
    # Further columns to write. The model then has `probabilities`, which gives a list with `probability` first.
    further: Sequence[str] = ()


@dataclass(frozen=True)
class Predicted:
    # The carried columns and `probability`.
    rows: Relation
    # The inputs and, last, the score of all rows, or of a random sample of a large run's.
    sample: Array


def score(context: JobContext[Any], plan: Plan) -> Predicted:
    """The probability of each of the plan's rows, with sample for the drift checks."""
    warehouse, kind, settings = context.warehouse, context.job.kind, context.warehouse.workspace.settings
    defined = features.define(context, is_outline=bool(settings.dask_scheduler and features.is_separable(context)))
    for shared, table in plan.shared.items():
        features.share(context, shared, f"from {table}")
    columns = inputs.select_list(inputs.from_json(plan.artifact["inputs"]), warehouse.types(defined))
    query = sqltext.with_inputs(
        f"select {', '.join([columns, *plan.arguments, *plan.carried])} from {plan.rows}",
        features=f"({context.job.feature_query})",
    )
    scorer = Scorer(plan.model_type, plan.artifact, query, len(plan.arguments), plan.further)
    folder = warehouse.workspace.scratch / "partitions"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()

    workers, memory = _local_workers(settings)
    size = kind.partition_rows and kind.partition_rows * min(4, memory / _WORKER_BYTES)
    count = math.ceil(_source_row_count(context) / size) if size else 1
    task = Task(scorer, context.variables(), context.zone, _split_by(context), _SAMPLE_ROWS)
    is_split = bool(settings.dask_scheduler or count > 1)
    if is_split and not features.is_separable(context):
        is_split = False
        progress.log.info(
            "sql/%s is edited, so it runs in one piece on this machine. If it never compares one person's rows of %s "
            "with another's, set separable = true in jobs/%s.toml.",
            *(context.settings.features, context.main_source, context.job.name),
        )
    with features.explaining_errors(context), warehouse.unordered():
        if not is_split:
            samples = [scorer.write(warehouse, folder / "scored_0.parquet", context.threads, _SAMPLE_ROWS)]
        elif settings.dask_scheduler:
            samples = _score_on_cluster(context, plan, task, folder, settings.dask_scheduler)
        else:
            samples = _score_here(context, plan, task, folder, workers * math.ceil(count / workers))
    rows = warehouse.temp_view("predictions", f"from {sqltext.parquet(*sorted(folder.glob('scored_*')))}")
    return Predicted(rows, np.vstack(samples))


def _source_row_count(context: JobContext[Any]) -> int:
    return context.warehouse.count(f"({context.job.kind.feature_source(context)})")


def _shared_out(task: Task, count: int) -> Task:
    """The task for one of so many partitions, which draws only its share of the sample."""
    return replace(task, sample_rows=math.ceil(task.sample_rows / count))


def _local_workers(settings: Settings) -> tuple[int, int]:
    """How many partitions are scored at once, and the bytes for each.

    Threads that each have their own partition do more than threads that share a query, as far as memory allows.
    """
    workers = max(1, min(settings.thread_count, settings.sql_memory // _WORKER_BYTES))
    return workers, settings.sql_memory // workers


def _write_tables(
    context: JobContext[Any], plan: Plan, sources: Sequence[str], folder: Path, count: int
) -> tuple[dict[Path, Files], Files]:
    """The files written for the feature SQL to read: each partition's own, and the common ones.

    A partition's files are keyed by the path that its scores will be written to.
    """
    warehouse = context.warehouse
    common = {
        f"shared.{shared}": features.shared_file(context, shared)
        for shared in (*context.settings.shared_features, *plan.shared)
    }
    keys, own = _split_by(context), {}
    for source in sources:
        table, stem = f"known.{source}", folder / source.encode().hex()
        if table in keys:
            own[table] = partition.split(warehouse, sqltext.qualified(table), keys[table], stem, count)
        else:
            common[table] = stem.with_suffix(".parquet")
            warehouse.write_parquet(f"from {sqltext.qualified(table)}", common[table])
    return {
        folder / f"scored_{number}.parquet": {table: files[number] for table, files in own.items()}
        for number in range(count)
    }, common


def _scored_sources(context: JobContext[Any]) -> list[str]:
    return list(dict.fromkeys([context.main_source, *lineage.sources_read(context, [context.job.feature_query])]))


def _split_by(context: JobContext[Any]) -> dict[str, str]:
    """The tables that are split among partitions, each with the column that names its people.

    Automatic features join every table on the person. Of any other SQL that is known only for the main source.
    """
    main = context.source(context.main_source)
    others = lineage.feature_sources(context) if AUTOMATIC in context.job.sql else []
    keys = {f"known.{each}": person for each in others if (person := context.source(each).named_person)}
    return keys | {f"known.{main.name}": main.named_person or context.job.kind.scores.key[0]}


def _score_here(context: JobContext[Any], plan: Plan, task: Task, folder: Path, count: int) -> list[Array]:
    partitions, common = _write_tables(context, plan, _scored_sources(context), folder, count)
    workers, memory = _local_workers(context.warehouse.workspace.settings)
    threads, idle = math.ceil(context.threads / workers), SimpleQueue[Worker]()

    def score_one(output: Path) -> Array:
        worker = idle.get()
        try:
            return worker.score(partitions[output], output)
        finally:
            idle.put(worker)
            for file in partitions[output].values():
                file.unlink()
            advance()

    with context.warehouse.lending_memory(), ExitStack() as stack:
        for number in range(workers):
            worker = Worker(
                _shared_out(task, count), common, folder / f"spill_{number}", threads, memory_limit=f"{memory}B"
            )
            idle.put(stack.enter_context(worker))
        advance = stack.enter_context(progress.bar(f"Scoring {context.job.name}", count))
        return in_parallel(score_one, partitions, workers)


def _score_on_cluster(context: JobContext[Any], plan: Plan, task: Task, folder: Path, address: str) -> list[Array]:
    with connected(address) as cluster:
        count = max(2 * cluster.thread_count, math.ceil(_source_row_count(context) / remote_features.PARTITION_ROWS))
        partitions, files = _write_tables(context, plan, lineage.feature_sources(context), folder, count)
        common = {table: cluster.send(file) for table, file in files.items()}
        own = [
            {table: cluster.send(file) for table, file in parts.items()}
            for parts in progress.track(list(partitions.values()), "Sending to the cluster")
        ]
        if context.settings.shared_features:
            whole = {table: [held] for table, held in common.items()}
            whole |= {table: [cluster.as_parquet(parts[table]) for parts in own] for table in own[0]}
            shared = remote_features.shared_features(cluster, context, whole, {})
            remote_features.check_shared(cluster, context, shared.values())
            common |= shared
        pending, samples = deque(cluster.score(_shared_out(task, count), parts, common) for parts in own), []
        for output in progress.track(list(partitions), "Scoring on the cluster"):
            scored, sample = cluster.result(pending.popleft())
            unpack(scored, output)
            samples.append(sample)
        return samples
