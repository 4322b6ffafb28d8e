"""What contacting customers achieved, measured against the holdout."""

import numpy as np

from scoring.base.errors import listed
from scoring.base.sqltext import Relation, literal, with_inputs
from scoring.churn.cohorts.cohort import LABEL, PERIOD, Cohort, Labelled
from scoring.engine.findings import Check
from scoring.learning.arrays import Array
from scoring.workspace.bundled import bundled_sql


def results(cohort: Cohort) -> Relation | None:
    """A table of each campaign's results so far; None if nobody has been contacted."""
    context, warehouse = cohort.context, cohort.warehouse
    if not context.source("contacts").loads_at(context):
        return None
    contacts = warehouse.temp_table("contacts", context.known("contacts"))
    days = ", ".join(
        f"({literal(day)}, {literal(cohort.horizon.before(day))}, {literal(cohort.horizon.after(day))})"
        for day in warehouse.column(f"select distinct contacted_on from {contacts}")
    )
    if not days:
        return None
    runs = f"""(
        select run_id, as_of from audit.runs
        where job = {literal(context.job.name)} and kind = 'churn' and is_current and pruned_at is null)"""
    compared = warehouse.temp_table(
        "compared customers",
        with_inputs(
            bundled_sql("churn/campaign_groups.sql"),
            contacts=contacts,
            windows=f"(values {days}) as windows(day, since, until)",
            runs=runs,
            scores="results.churn_scores",
        ),
    )
    outcomes = cohort.outcomes(f"(select distinct customer_id, day, until from {compared})")
    query = with_inputs(
        bundled_sql("churn/campaign_results.sql"), contacts=contacts, compared=compared, outcomes=outcomes
    )
    return warehouse.temp_table("campaign results", query)


def match_check(cohort: Cohort) -> list[Check]:
    """The warning `contacts_match`, for contacts that name few customers and so can measure nothing."""
    context = cohort.context
    if not context.source("contacts").loads_at(context):
        return []
    contacted = f"(select distinct customer_id from ({context.known('contacts')}))"
    total = cohort.warehouse.count(contacted)
    matched = cohort.warehouse.count(f"{contacted} semi join {cohort.lifetimes()} using (customer_id)")
    seen = f"{matched:,} of the {total:,} ids in contacts are those of customers."
    return [Check("contacts_match", matched >= total / 2, seen, is_warning=True)]


def training_weights(cohort: Cohort, labelled: Labelled, rows: Relation, order: str) -> tuple[Array, list[str]]:
    """Each training row's weight, in that order, and notes.

    A campaign that works would teach the model that those it picks are safe. So where the holdout shows an effect, the
    contacted are weighted to leave as often as they would have without it. Nobody else's row is touched.
    """
    warehouse, found = cohort.warehouse, results(cohort) if labelled.has_windows else None
    effective = (
        f"{found} where (saved_share_lower > 0 or saved_share_upper < 0) and contacted_rate between 1e-6 and 1 - 1e-6"
    )
    if not found or not (names := warehouse.column(f"select campaign from {effective} order by 1")):
        return np.ones(warehouse.count(rows)), []
    # A contact acts for a horizon, so it bears on a window as far as the two overlap.
    overlap = f"1 - abs(contacted_on - {literal(labelled.days)}[{PERIOD} + 1]) / {cohort.settings.horizon_days}"
    ratio = f"if({LABEL}, holdout_rate / contacted_rate, (1 - holdout_rate) / (1 - contacted_rate))"
    weights = warehouse.arrow(f"""
        select coalesce(weights.weight, 1) from {rows} left join (
            select customer_id, {PERIOD}, arg_max(1 + ({overlap}) * ({ratio} - 1), ({overlap}, campaign)) as weight
            from (select customer_id, {PERIOD}, {LABEL} from {rows})
            join ({cohort.context.known("contacts")}) using (customer_id) join (from {effective}) using (campaign)
            where {overlap} > 0 group by all
        ) as weights using (customer_id, {PERIOD}) {order}""")
    note = f"Weighted those contacted in {listed(map(repr, names))} to leave as often as the holdout did."
    return weights.column(0).to_numpy(), [note]
