"""Which sort of cohort a job has."""

from collections.abc import Mapping
from typing import Any

from scoring.churn.cohorts.activity import Active
from scoring.churn.cohorts.cohort import Cohort
from scoring.churn.cohorts.subscribers import Subscribers
from scoring.churn.settings import ChurnContext
from scoring.churn.snapshots.cohort import Snapshots
from scoring.store.loads import Loads


def main_source(settings: Mapping[str, Any], loads: Loads) -> str:
    """The job's `activity`, else subscriptions where there are any, else snapshots."""
    if activity := settings.get("activity"):
        return str(activity).lower()
    has_subscriptions = loads.active("subscriptions") or (loads.of("subscriptions") and not loads.active("customers"))
    return "subscriptions" if has_subscriptions else "customers"


def cohort_of(context: ChurnContext) -> Cohort:
    if context.settings.activity:
        return Active(context)
    return Subscribers(context) if context.main_source == "subscriptions" else Snapshots(context)
