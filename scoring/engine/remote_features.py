"""Feature SQL on a cluster: the features over all users, and those of the training days."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from scoring.base import progress, sqltext
from scoring.base.sqltext import Relation
from scoring.engine import features, lineage, partition
from scoring.engine.cluster import Cluster, Held, Tables, connected, unpack
from scoring.engine.kind import JobContext
from scoring.engine.partition import Query

PARTITION_ROWS = 500_000
# On a worker: the main source's rows for all the days, and one day's people.
HELD, _PEOPLE = "held.rows", "held.people"


def shared_features(
    cluster: Cluster, context: JobContext[Any], tables: Tables, views: Mapping[str, str]
) -> dict[str, Held]:
    """The job's shared features by table name. `views` has the known tables that are queries on the others."""
    found: dict[str, Held] = {}
    for shared, path in context.settings.shared_features.items():
        query = Query(context.job.sql[path], context.variables(), context.zone, views)
        found[f"shared.{shared}"] = cluster.query(query, {**tables, **_single(found)})
    return found


def check_shared(cluster: Cluster, context: JobContext[Any], shared: Iterable[Held]) -> None:
    """Wait for the shared features, so that an error is blamed on the file that has it."""
    for path, held in zip(context.settings.shared_features.values(), shared, strict=True):
        with features.explaining_errors(context, path):
            cluster.wait(held)


def of_days(
    context: JobContext[Any], span: str, seen: Mapping[date, str], people: Mapping[date, Relation]
) -> dict[date, Relation]:
    """For each day, the features of those in its table of one column. The days are worked out side by side.

    `span` is a query for the main source's rows on all those days, and `seen` has each day's own as a query on `HELD`.
    """
    warehouse, main = context.warehouse, f"known.{context.main_source}"
    folder, key = warehouse.workspace.scratch, str(context.source(context.main_source).person_column)
    features.vet(context)
    with connected(str(warehouse.workspace.settings.dask_scheduler)) as cluster:

        def sent(query: str) -> list[Held]:
            warehouse.write_parquet(query, folder / "sent.parquet")
            return [cluster.send(folder / "sent.parquet")]

        count = max(1, math.ceil(warehouse.count(f"({span})") / PARTITION_ROWS))
        streams = partition.split(warehouse, f"({span})", key, folder / "span", count)
        rows, pending = [cluster.as_parquet(_sent_once(cluster, file)) for file in streams], {}
        for day, own in seen.items():
            then = context.at(day)
            others = {f"known.{each}": sent(then.known(each)) for each in lineage.feature_sources(context)[1:]}
            tables = {HELD: rows, _PEOPLE: sent(f"from {people[day]}"), **others}
            shared = shared_features(cluster, then, tables, {main: own})
            narrowed = f"from ({own}) where {key} in (from {_PEOPLE})" if features.is_separable(context) else own
            query = sqltext.with_inputs(
                f"from features where {context.job.kind.scores.key[0]} in (from {_PEOPLE})",
                features=f"({context.job.feature_query})",
            )
            held = cluster.query(Query(query, then.variables(), then.zone, {main: narrowed}), tables | _single(shared))
            pending[day] = shared, held
        found = {}
        for day, (shared, held) in progress.track(list(pending.items()), "Features on the cluster"):
            check_shared(cluster, context, shared.values())
            with features.explaining_errors(context):
                found[day] = sqltext.parquet(unpack(cluster.result(held), folder / f"features {day}.parquet"))
        return found


def _sent_once(cluster: Cluster, file: Path) -> Held:
    held = cluster.send(file)
    file.unlink()
    return held


def _single(files: Mapping[str, Held]) -> dict[str, list[Held]]:
    return {table: [held] for table, held in files.items()}
