"""What a run or a model depends on, read from its SQL, and whether any of that has changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from scoring.base.sqltext import names
from scoring.engine import parsing
from scoring.engine.kind import AUTOMATIC, JobContext
from scoring.store.loads import Load, ids
from scoring.store.models import ModelSummary
from scoring.store.runs import Run


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def meanings(sql: Mapping[str, str]) -> dict[str, object]:
    """What each file's query means, whatever its comments and spacing."""
    return {path: parsing.meaning(text) for path, text in sql.items() if path != AUTOMATIC}


def sources_read(context: JobContext[Any], queries: Iterable[str]) -> list[str]:
    """The sources that the queries read as `known.*`."""
    read = {table for sql in queries for table in parsing.tables_read(sql, "known")}
    return [source for source in context.sources if source in read]


def feature_sources(context: JobContext[Any]) -> list[str]:
    """The main source, and those that the feature SQL reads."""
    job = context.job
    queries = [job.feature_query, *(job.sql[path] for path in job.settings.shared_features.values())]
    return list(dict.fromkeys([context.main_source, *sources_read(context, queries)]))


def other_sources(context: JobContext[Any]) -> list[str]:
    """The sources that a run reads besides those that its kind follows itself."""
    kind = context.job.kind
    read = dict.fromkeys([*feature_sources(context), *kind.further_sources(context)])
    return [source for source in read if source in context.sources and source not in kind.own_sources(context)]


def all_sources(context: JobContext[Any]) -> list[str]:
    return sorted({*context.job.kind.own_sources(context), *other_sources(context)})


def inputs(context: JobContext[Any]) -> list[Load]:
    """Every load that bears on the day's scores."""
    others = (load for source in other_sources(context) for load in context.source(source).loads_at(context))
    return [*context.job.kind.inputs(context), *others]


def hashes(context: JobContext[Any]) -> dict[str, str]:
    """Hashes of all that decides whether a run succeeds, besides its model."""
    job = context.job
    # Automatic features may come from any table, so any load could make a failed day succeed.
    further = [*sources_read(context, job.checks.values()), *job.kind.candidate_sources(context)]
    checked = (context.source(source).loads_at(context) for source in further)
    return {
        "inputs_hash": fingerprint([ids([*inputs(context), *(load for own in checked for load in own)]), context.zone]),
        "settings_hash": fingerprint(job.settings.model_dump()),
        "sql_hash": fingerprint(meanings(job.sql)),
        "checks_hash": fingerprint(meanings(job.checks)),
    }


def visible_data(context: JobContext[Any]) -> dict[str, Any]:
    """What a run or a model records so that `as_seen_by` can show it the same data again."""
    horizons = context.label_horizons() if "outcomes" in all_sources(context) else []
    return {
        "newest_load_id": context.loads.newest_id,
        "withdrawn_load_ids": context.loads.withdrawn_ids,
        "label_horizons": list(map(str, horizons)),
    }


def has_other_rows(source: str, then: JobContext[Any], now: JobContext[Any]) -> bool:
    """Whether a source knows other rows in two contexts of one day.

    A fresh export that repeats what was known is no change, so rows are compared wherever the loads differ.
    """
    if source not in then.sources:
        return True
    if then.source(source).version(then) == now.source(source).version(now):
        return False
    warehouse, queries = now.warehouse, [f"({context.known(source)})" for context in (then, now)]
    before, after = map(warehouse.types, queries)
    if not before.items() <= after.items():
        return True
    total = f"select count(*), sum(hash({names(before)})::hugeint) from"
    if warehouse.rows(f"{total} {queries[0]}") != warehouse.rows(f"{total} {queries[1]}"):
        return True
    added = [column for column in after if column not in before]
    return any(warehouse.count(f"{queries[1]} where {names([column])} is not null") for column in added)


def changed_since_run(context: JobContext[Any], run: Run) -> list[str]:
    """The sources whose data for the run's day is no longer what the run saw."""
    then, kind = replace(context.as_seen_by(run), zone=run.timezone), context.job.kind
    if then.zone != context.zone or then.main_source not in then.sources:
        return all_sources(context)
    # A load that only repeats earlier ones up to the day changes nothing for it.
    before, after = (
        {load.load_id: load.kind for load in kind.inputs(each) if load.mapping.get("new_from", "") < str(context.as_of)}
        for each in (then, context)
    )
    own = {source for _, source in before.items() ^ after.items()}
    return sorted(own | {source for source in other_sources(context) if has_other_rows(source, then, context)})


def changed_since_training(context: JobContext[Any], model: ModelSummary) -> list[str]:
    """The sources read by the model's SQL whose rows on the training days are no longer those that it saw."""
    kind, now = context.job.kind, context.of(context.job.under(model))
    then = now.at(model.cutoff).as_seen_by(model)
    if not (sources := [each for each in feature_sources(now) if each != kind.source or not kind.tracks_source]):
        return []
    days = dict.fromkeys(sources, kind.last_training_day(then))
    if context.as_of == model.cutoff and now.main_source not in kind.own_sources(now):
        # It holds the labels too. On later days, rows that come in late wait for the next retrain.
        days[now.main_source] = model.cutoff
    return [source for source, day in days.items() if has_other_rows(source, then.at(day), now.at(day))]
