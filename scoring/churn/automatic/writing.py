"""The whole feature query of a churn job: its cohort, and then each related table."""

from datetime import date

from scoring.base.calendar import DAY
from scoring.base.errors import listed
from scoring.base.sqltext import name
from scoring.churn.automatic import log_features
from scoring.churn.automatic.query import AS_OF, Query
from scoring.churn.automatic.tables import Survey
from scoring.churn.cohorts.choice import cohort_of
from scoring.churn.settings import ChurnContext
from scoring.engine.findings import AutomaticFeatures
from scoring.ingest import headers
from scoring.sources.builtin.subscriptions import SOURCE as SUBSCRIPTIONS
from scoring.sources.subscription_prices import monthly_price
from scoring.store.loads import own_columns
from scoring.workspace.bundled import bundled_sql, without_heading

_HEADING = """\
-- One row per customer to be scored. Every column but customer_id and snapshot_date is offered to the model, which
-- turns dates into ages at snapshot_date. Read only known.*. For training, this same query runs as of each past day.
--
-- Its variables:
--   as_of          the day being scored
--   horizon_start  the day one horizon before it
--   <table>_until  the same as as_of, or the day after the table's last if that is earlier
--
-- It never compares one customer with another, so a job that uses a copy of it can set separable = true."""


def survey_of(context: ChurnContext) -> Survey:
    last = max((load.data_through for load in context.loads.every if not load.is_withdrawn), default=context.as_of)
    end = max(context.as_of, min(last, context.warehouse.workspace.today()) + DAY)
    return Survey(cohort_of(context), cohort_of(context.at(end)))


def write(context: ChurnContext) -> AutomaticFeatures:
    """The query for the tables known on the day, with notes on what it uses and leaves out."""
    cohort, query = cohort_of(context), Query()
    days, is_snapshots = cohort.training_days(), context.main_source == "customers"
    if not days:
        # Leavers in an extract have stopped acting, which any log would give away.
        return AutomaticFeatures()
    survey = survey_of(context)
    tables = survey.tables()
    if is_snapshots and not tables:
        return AutomaticFeatures(notes=survey.notes)
    if is_snapshots:
        query.of_the_day.queries["cohort"] = without_heading(bundled_sql("features/churn.sql"))
        query.taken += [
            each for column in own_columns(context.loads.active("customers")) for each in (column, f"{column}_change")
        ]
    elif context.settings.activity:
        _add_active(query, context)
    else:
        survey.notes += _add_subscribers(query, context, days)
    for table in tables:
        if table.first_day:
            log_features.LogFeatures(table, context.settings.horizon_days).add_to(query)
        else:
            log_features.add_list(query, table)
    used = (
        f"Made {len(query.origins)} features from {listed(dict.fromkeys(query.origins.values()))}. To print "
        f"their SQL: scoring features {context.job.name}"
    )
    return query.written(_HEADING, [used, *survey.notes], is_cohort_bare=not is_snapshots)


def _add_active(query: Query, context: ChurnContext) -> None:
    source = context.source(context.main_source)
    person, time = str(source.person_column), str(source.time_column)
    query.of_the_day.queries["cohort"] = (
        f"select distinct {person} as customer_id, {AS_OF} as snapshot_date\nfrom known.{name(source.name)}\n"
        f"where {name(time)} >= getvariable('horizon_start')"
    )
    log_features.add_tenure(query, source.name, person, time)


def _add_subscribers(query: Query, context: ChurnContext, days: list[date]) -> list[str]:
    """Add the cohort and its subscriptions' features, and return notes on the columns left out."""
    loads = context.loads.active("subscriptions")
    # With exports from most training days, each of those has its own values.
    has_exports = min(load.data_through for load in loads) <= days[len(days) // 2]
    left_out = {} if has_exports else SUBSCRIPTIONS.hindsight(context)
    types = {
        column: type_
        for column, type_ in own_columns(loads).items()
        if column not in left_out and not headers.find(column, context.settings.exclude)
    }
    is_running = f"coalesce(ended_on >= {AS_OF}, true)"
    query.of_the_day.queries["cohort"] = (
        f"select distinct customer_id, {AS_OF} as snapshot_date\nfrom known.subscriptions\nwhere {is_running}"
    )
    running, newest = 'filter ("is running")', 'max(started_on) filter ("is running")'
    features = {
        "days as a customer": f"{AS_OF} - min(started_on)",
        "days on newest subscription": f"{AS_OF} - {newest}",
        "days until its anniversary": f"365 - ({AS_OF} - {newest}) % 365",
        "running subscriptions": f"count(*) {running}",
        "ended subscriptions": 'count(*) filter (not "is running")',
        "days since a subscription ended": f'{AS_OF} - max(ended_on) filter (not "is running")',
        "subscriptions with no notice given": 'count(*) filter ("is running" and notice_on is null)',
        "days since notice": f"{AS_OF} - max(notice_on) {running}",
        "days until the planned end": f"max(ended_on) {running} - {AS_OF}",
    }
    if price := monthly_price(types):
        exact = f"try_cast({price} as decimal(18, 4))"
        features["monthly value"] = f"sum({exact}) {running}"
        features["change in monthly value"] = (
            f'sum({exact}) {running} - arg_max({exact}, (ended_on, {exact})) filter (not "is running")'
        )
    own = {column: f"arg_max_null({name(column)}, (started_on, {name(column)})) {running}" for column in types}
    query.add_features(
        query.of_the_day,
        "subscriptions",
        "subscriptions_features",
        features | own,
        f'from (select *, {is_running} as "is running" from known.subscriptions)\n'
        "where customer_id in (select customer_id from cohort)",
    )
    return [
        f"Left out '{column}' of subscriptions, which is as of the export: {why}." for column, why in left_out.items()
    ]
