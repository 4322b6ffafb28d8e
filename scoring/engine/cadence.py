"""Which days a job that runs daily, weekly or monthly is due on."""

from collections.abc import Collection, Sequence
from datetime import date
from pathlib import Path
from typing import get_args

from scoring.base.calendar import Cadence, period_start
from scoring.engine import jobs
from scoring.workspace.job_files import unvalidated


def of_job(file: Path) -> Cadence:
    """The job's cadence. A broken job is tried daily, so that it is reported."""
    kind = jobs.declared_kind(file)
    found = unvalidated(file).get("cadence", kind.settings_type.model_fields["cadence"].default if kind else "daily")
    return next((each for each in get_args(Cadence) if each == found), "daily")


def firsts(days: Sequence[date], cadence: Cadence, scored: Collection[date]) -> list[date]:
    """Of these sorted days, the first in each period that has no scores."""
    done = {period_start(day, cadence) for day in scored}
    periods = {period_start(day, cadence): day for day in reversed(days)}
    return sorted(day for start, day in periods.items() if start not in done)
