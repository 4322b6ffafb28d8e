"""The checks that stand between new scores and the commit."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath
from typing import Any

from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation, names, with_inputs
from scoring.engine import features, lineage, parsing
from scoring.engine.findings import Check
from scoring.engine.kind import JobContext
from scoring.store import runs
from scoring.store.runs import Metric

# No reason makes such scores usable.
_NEVER_ACCEPTED = ("has_rows", "unique_keys", "value_ranges")


def is_accepted(check: Check, accepted: Collection[str]) -> bool:
    return not check.passed and not check.is_warning and check.name in accepted and check.name not in _NEVER_ACCEPTED


def stopping(checks: Sequence[Check], accepted: Collection[str]) -> list[Check]:
    return [check for check in checks if not (check.passed or check.is_warning or is_accepted(check, accepted))]


def can_be_accepted(failed: Sequence[Check]) -> bool:
    return not any(check.name in _NEVER_ACCEPTED for check in failed)


def stop_on_failure(checks: Sequence[Check], accepted: Collection[str]) -> None:
    if not (failed := stopping(checks, accepted)):
        return
    lines = [f"Check {check.name} failed. {check.seen} {check.fix}".strip() for check in failed]
    if can_be_accepted(failed):
        options = " ".join(f"--accept {check.name}" for check in failed)
        lines.append(f'If the change is real, run again with {options} --reason "why".')
    raise ScoringError("\n".join(lines))


def check_scores(context: JobContext[Any], scores: Relation, count: int | None) -> tuple[list[Check], list[Metric]]:
    """The checks and metrics of any kind's scores. `count` is of what the kind counts, if that is not its rows."""
    warehouse, kind = context.warehouse, context.job.kind
    key = names(kind.scores.key)
    ((rows, unsound),) = warehouse.rows(f"""
        select count(*), count(*) filter (({kind.scores.sound_row}
            and {kind.scores.key[0]} is not null) is not true)
        from {scores}""")
    repeated = (
        rows - warehouse.count(f"(select distinct {key} from {scores})")
        if warehouse.repeated_hashes(key, scores, rows)
        else 0
    )
    fix = f"Check sql/{context.settings.features} and the job's `where`."
    checks = [
        Check("has_rows", rows > 0, f"There are {counted(rows, 'row')} to publish.", fix),
        Check(
            "unique_keys", not repeated, f"{counted(repeated, 'row')} repeat a key ({', '.join(kind.scores.key)}).", fix
        ),
        Check("value_ranges", not unsound, f"{counted(unsound, 'row')} have a blank key or an impossible value.", fix),
    ]
    metrics = [Metric("row_count", rows)]
    if kind.counted:
        plural, count = kind.counted, rows if count is None else count
        before = runs.previous_metrics(warehouse, context.job.name, context.as_of, f"{plural}_count").get(None)
        seen = f"The count of {plural} is {count:,}" + (f", against {before:,.0f} in the last run." if before else ".")
        checks.append(
            Check(
                "row_count",
                count >= context.settings.min_count_share * (before or 0),
                seen,
                "Check that the export is whole.",
            )
        )
        metrics.append(Metric(f"{plural}_count", count))
    return [*checks, *_own_checks(context, scores)], metrics


def _own_checks(context: JobContext[Any], scores: Relation) -> Iterator[Check]:
    context.expose(lineage.sources_read(context, context.job.checks.values()))
    for path, sql in context.job.checks.items():
        parsing.vet(sql, f"sql/{path}", {*features.known_tables(context), "scores"})
        query = with_inputs(sql, scores=scores)
        with features.explaining_errors(context, path):
            count = context.warehouse.count(f"({query})")
        # Only the count: messages go to the report and the webhook, and outlive an erasure.
        yield Check(PurePath(path).stem, not count, f"sql/{path} returned {counted(count, 'row')}.")
