"""The features of labelled customers, each as of their own past day."""

from dataclasses import replace

from scoring.base.sqltext import Relation, literal, with_inputs
from scoring.churn.automatic.query import Written
from scoring.churn.cohorts.cohort import LABEL, PERIOD, Labelled
from scoring.churn.settings import ChurnContext
from scoring.engine import features, lineage
from scoring.engine.kind import AUTOMATIC


def with_features(context: ChurnContext, labelled: Labelled) -> Relation:
    """A table of the labelled rows with their features."""
    warehouse, job = context.warehouse, context.job
    if not isinstance(job.automatic, Written):
        return _day_by_day(context, labelled)
    day = f"{literal(labelled.days)}[{PERIOD} + 1]"
    rows = f"(select *, {day} as snapshot_date from {labelled.rows})"
    if job.automatic.for_each_day:
        rows = _day_by_day(context.of(replace(job, sql=job.sql | {AUTOMATIC: job.automatic.for_each_day})), labelled)
    if not (job.automatic.for_all_days and labelled.has_windows):
        return warehouse.temp_table("examples", f"from {rows}")
    scored = warehouse.temp_table("scored days", f"select customer_id, {day} as as_of from {rows}")
    context.at(labelled.days[-1]).expose(lineage.feature_sources(context))
    # One at a time, and then side by side: joining many tables at once would not fit in memory.
    parts = [f"from {rows} order by customer_id, {day}"] + [
        f"select * exclude (customer_id, as_of) from ({with_inputs(query, scored=scored)}) order by customer_id, as_of"
        for query in job.automatic.for_all_days
    ]
    tables = [warehouse.temp_table(f"examples, part {number}", part) for number, part in enumerate(parts)]
    examples = warehouse.temp_table("examples", f"from {' positional join '.join(tables)}")
    for table in tables:
        warehouse.execute(f"drop table {table}")
    return examples


def _day_by_day(context: ChurnContext, labelled: Labelled) -> Relation:
    warehouse, parts = context.warehouse, list[Relation]()
    for period, day in enumerate(labelled.days):
        own = warehouse.temp_table(
            "labelled customers", f"select customer_id from {labelled.rows} where {PERIOD} = {period}"
        )
        query = f"""
            select features.*, {LABEL}, {period if labelled.has_windows else 0} as {PERIOD}
            from {features.of_people(context.at(day), own)} as features join {labelled.rows} using (customer_id)
            where {PERIOD} = {period}"""
        with features.explaining_errors(context):
            parts.insert(0, warehouse.temp_table(f"examples {period}", query))
    return warehouse.temp_table("examples by day", " union all by name ".join(f"from {part}" for part in parts))
