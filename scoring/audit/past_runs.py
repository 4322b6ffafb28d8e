"""A committed run that still has its rows."""

from scoring.base.errors import ScoringError
from scoring.store import runs
from scoring.store.runs import Run
from scoring.store.warehouse import Warehouse


def run_with_rows(warehouse: Warehouse, run_id: int) -> Run:
    """The run, or an error if it has no rows stored."""
    run = runs.get(warehouse, run_id)
    if run.status != "succeeded":
        raise ScoringError(
            f"Run {run_id} has no scores: it {'failed' if run.status == 'failed' else 'was interrupted'}. {run.error}"
        )
    if run.pruned_at:
        raise ScoringError(
            f"The {run.row_count:,} rows of run {run_id} were pruned on {run.pruned_at:%Y-%m-%d}, and can no longer "
            "be compared. A backup from before then has them."
        )
    return run
