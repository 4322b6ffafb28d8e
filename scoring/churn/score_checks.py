"""The check that the overall risk has not jumped since the night before."""

from scoring.base.errors import listed
from scoring.churn.settings import ChurnContext
from scoring.engine.findings import Check
from scoring.engine.input_checks import DRIFT_LIMIT
from scoring.learning.arrays import Array, Json
from scoring.store import runs
from scoring.store.runs import Metric

_JUMP = 1.5
_FEWEST_CUSTOMERS = 200


def risk_jump(context: ChurnContext, artifact: Json, probability: Array, drifts: list[Metric]) -> tuple[Check, Metric]:
    """The check `risk_jump`, and the mean risk behind it. `drifts` has the inputs' and the score's drift."""
    mean = float(probability.mean()) if len(probability) else 0
    before = runs.previous_metrics(context.warehouse, context.job.name, context.as_of, "mean_probability").get(None)
    has_shifted = any(each.name == "score_drift" and each.value > DRIFT_LIMIT for each in drifts)
    # With an extract, a new file of customers may rightly be riskier than the stayers of the last.
    is_judged = artifact["has_windows"] and has_shifted and len(probability) >= _FEWEST_CUSTOMERS
    # A new model may rightly see another risk than the last one did, so its own training rows count too.
    usual = (before, artifact.get("mean_probability", before))
    passed = not (is_judged and before) or any(each and 1 / _JUMP < mean / each < _JUMP for each in usual)
    # Where the training days themselves differ that much, as around a day of renewals, so may the nights.
    low, high = artifact.get("risk_range") or (1, 1)
    passed |= high > _JUMP**2 * low and low / _JUMP <= mean <= high * _JUMP
    seen = f"The mean risk is {mean:.1%}" + (f", against {before:.1%} in the last run." if before else ".")
    moved = [repr(each.feature) for each in drifts if each.name == "drift" and each.value > DRIFT_LIMIT]
    fix = f"Check {listed(moved) or 'the inputs'} in the export. One that starts again each year belongs in `exclude`."
    return Check("risk_jump", passed, seen, fix), Metric("mean_probability", mean)
