"""Scoring a job's features in bounded memory: whole, a partition at a time, or on a cluster."""

import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from scoring import sqltext
from scoring.engine import features, inputs
from scoring.engine.cut import Cut
from scoring.engine.partition import Scorer, Task
from scoring.learning.arrays import Array, Json
from scoring.progress import track

# A kind's partition size is for this memory limit, and scales with the workspace's.
_USUAL_MEMORY = 3 * 10**9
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

    size = kind.partition_rows and kind.partition_rows * min(4, settings.memory_limit / _USUAL_MEMORY)
    count = math.ceil(warehouse.count(f"known.{kind.sources[0]}") / size) if size else 1
    with features.explaining_errors(cut), warehouse.unordered():
        if settings.dask_scheduler and features.is_separable(cut):
            histograms = _score_on_cluster(cut, plan, scorer, folder, settings.dask_scheduler)
        elif count > 1 and features.is_separable(cut):
            histograms = _score_in_turn(cut, scorer, folder, count)
        else:
            histograms = [scorer.write(warehouse, folder / "scored_0.parquet", cut.threads)]
    warehouse.execute(f"create or replace temp view scored as from {sqltext.parquet(*sorted(folder.glob('scored_*')))}")
    return np.asarray(sum(histograms))


def _split(cut: Cut[Any], source: str, folder: Path, count: int) -> list[Path]:
    """Write a known table as one file for each partition, in one pass."""
    warehouse, target = cut.warehouse, folder / source
    rows = f"select *, hash({cut.job.kind.key[0]}) % {count} as _part from known.{source}"
    warehouse.execute(f"set partitioned_write_max_open_files = {count + 1}")
    warehouse.write_parquet(rows, target, "partition_by (_part), row_group_size 30000, compression uncompressed")
    files = []
    for number in range(count):
        file, written = folder / f"{source}_{number}.parquet", sorted(target.glob(f"_part={number}/*"))
        if len(written) == 1:
            written[0].rename(file)
        else:
            warehouse.write_parquet(
                f"from {sqltext.parquet(*written)}" if written else f"from known.{source} limit 0", file
            )
        files.append(file)
    return files


def _score_in_turn(cut: Cut[Any], scorer: Scorer, folder: Path, count: int) -> list[Array]:
    source = cut.job.kind.sources[0]
    files, histograms = _split(cut, source, folder, count), []
    for number in track(range(count), f"Scoring {cut.job.name}"):
        cut.warehouse.execute(f"create or replace view known.{source} as from {sqltext.parquet(files[number])}")
        histograms.append(scorer.write(cut.warehouse, folder / f"scored_{number}.parquet", cut.threads))
        files[number].unlink()
    cut.expose()
    return histograms


def _score_on_cluster(cut: Cut[Any], plan: Plan, scorer: Scorer, folder: Path, address: str) -> list[Array]:
    from scoring.engine import cluster

    warehouse, kind = cut.warehouse, cut.job.kind
    with cluster.connected(address) as client:
        count = max(
            2 * cluster.thread_count(client),
            math.ceil(warehouse.count(f"known.{kind.sources[0]}") / _CLUSTER_PARTITION_ROWS),
        )
        common = {
            f"shared.{shared}": features.shared_file(cut, shared)
            for shared in (*cut.settings.shared_features, *plan.shared)
        }
        own = {}
        for table in sorted(features.tables_read(cut)):
            schema, source = table.split(".", 1)
            if schema == "known" and source in kind.sources:
                own[table] = _split(cut, source, folder, count)
            elif schema == "known":
                common[table] = folder / f"{source}.parquet"
                warehouse.write_parquet(f"from {table}", common[table])
        task = Task(scorer, cut.job.sql[cut.settings.features], cut.variables(), cut.zone)
        partitions = [{table: files[number] for table, files in own.items()} for number in range(count)]
        histograms = []
        for number, (scored, counts) in enumerate(cluster.score_partitions(client, task, partitions, common)):
            (folder / f"scored_{number}.parquet").write_bytes(scored)
            histograms.append(counts)
    return histograms
