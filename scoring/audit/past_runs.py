"""A committed run, set up again as it was."""

from typing import Any

from scoring.engine import jobs, ledger, registry
from scoring.engine.cut import Cut
from scoring.engine.kind import Model
from scoring.errors import ScoringError
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse


def run_with_rows(warehouse: Warehouse, run_id: int) -> Any:
    run = ledger.get(warehouse, run_id)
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


def cut_of(warehouse: Warehouse, run: Any) -> tuple[Cut[Any], Model]:
    """The loads, SQL, settings and model that the run used, whatever has changed since."""
    model = registry.load(warehouse, run.model_id)
    return Cut(warehouse, Loads.seen_by(warehouse, run), run.as_of, jobs.job_of_run(run, model), run.timezone), model
