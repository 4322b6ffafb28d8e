"""The checks that stand between new scores and the commit."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scoring.cells import shown
from scoring.engine import features, guard, ledger
from scoring.engine.cut import Cut
from scoring.engine.kind import Metric
from scoring.errors import ScoringError, counted
from scoring.sqltext import names

# No reason makes such scores usable.
_NEVER_ACCEPTED = ("has_rows", "unique_keys", "value_ranges")


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    seen: str
    fix: str = ""
    is_warning: bool = False

    def is_accepted(self, accepted: Collection[str]) -> bool:
        return not self.passed and not self.is_warning and self.name in accepted and self.name not in _NEVER_ACCEPTED


def stop_on_failure(checks: Sequence[Check], accepted: Collection[str]) -> None:
    failed = [check for check in checks if not (check.passed or check.is_warning or check.is_accepted(accepted))]
    if not failed:
        return
    lines = [f"Check {check.name} failed. {check.seen} {check.fix}".strip() for check in failed]
    if not any(check.name in _NEVER_ACCEPTED for check in failed):
        options = " ".join(f"--accept {check.name}" for check in failed)
        lines.append(f'If the change is real, run again with {options} --reason "why".')
    raise ScoringError("\n".join(lines))


def check_scores(cut: Cut[Any]) -> tuple[list[Check], list[Metric]]:
    """Check the view `scores`."""
    warehouse, kind = cut.warehouse, cut.job.kind
    key = names(kind.key)
    ((rows, unsound, hashes),) = warehouse.rows(f"""
        select count(*), count(*) filter (({kind.sound_row}
            and {kind.key[0]} is not null) is not true), count(distinct hash({key}))
        from scores""")
    repeated = 0 if hashes == rows else rows - warehouse.count(f"(select distinct {key} from scores)")
    fix = f"Check sql/{cut.settings.features} and the job's `where`."
    checks = [
        Check("has_rows", rows > 0, f"There are {counted(rows, 'row')} to publish.", fix),
        Check("unique_keys", not repeated, f"{counted(repeated, 'row')} repeat a key ({', '.join(kind.key)}).", fix),
        Check("value_ranges", not unsound, f"{counted(unsound, 'row')} have a blank key or an impossible value.", fix),
    ]
    metrics = [Metric("row_count", rows)]
    if kind.counted:
        plural, query = kind.counted
        count = warehouse.value(query)
        before = ledger.previous_metrics(warehouse, cut.job.name, cut.as_of, f"{plural}_count").get(None)
        seen = f"The count of {plural} is {count:,}" + (f", against {before:,.0f} in the last run." if before else ".")
        checks.append(
            Check(
                "row_count",
                count >= cut.settings.min_count_share * (before or 0),
                seen,
                "Check that the export is whole.",
            )
        )
        metrics.append(Metric(f"{plural}_count", count))
    return [*checks, *_own_checks(cut)], metrics


def _own_checks(cut: Cut[Any]) -> Iterator[Check]:
    cut.expose()
    for path, sql in cut.job.checks.items():
        guard.tables_read(cut.warehouse, sql, f"sql/{path}", {*guard.KNOWN_TABLES, "scores"})
        with features.explaining_errors(cut, path):
            count = cut.warehouse.count(f"({sql})")
            first = cut.warehouse.table(f"from ({sql}) limit 1").records() if count else []
        example = "".join(
            f" The first: {', '.join(f'{column} = {shown(value)}' for column, value in row.items())}." for row in first
        )
        yield Check(
            path.rpartition("/")[2].removesuffix(".sql"),
            not count,
            f"sql/{path} returned {counted(count, 'row')}.{example}",
        )
