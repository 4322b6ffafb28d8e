"""The feature query for a long look-back, and for a workspace with tables of products or users."""

from textwrap import indent

from scoring.base.errors import listed
from scoring.base.sqltext import name
from scoring.engine.findings import AutomaticFeatures
from scoring.purchase import days, own_tables
from scoring.purchase.days import PurchaseContext
from scoring.workspace.bundled import bundled_sql, without_heading

_HEADING = """\
-- One row per user and item (or category, or user alone, by the job's grain) with an event in the last window_days.
-- Every column but the three ids and furthest_behavior is offered to the model. For training, this same query runs as
-- of earlier days. known.events holds the last lookback_days. The variables are as_of, as_of_at, window_start_at,
-- window_days, lookback_days, horizon_days, grain, sequence_length and max_candidates.
--
-- It never compares one user's events with another's, so a job that uses a copy of it can set separable = true."""
_PRODUCT_GROUPS = 2


def write(context: PurchaseContext) -> AutomaticFeatures:
    """The query for the job's windows and tables; with no SQL if the default says all."""
    default, notes = without_heading(bundled_sql("features/purchase.sql")), list[str]()
    is_long = context.settings.is_long and _has_default_items(context)
    tables = own_tables.survey(context, notes)
    if not is_long and not tables:
        return AutomaticFeatures(notes=notes)
    steps = {"main": bundled_sql("purchase/history_features.sql") if is_long else default}
    columns, joins = ["main.*"], []
    if is_long and days.has_clicks(context):
        # A week of clicks is read as closely as in a short log.
        steps["last_week"] = default.replace(
            "from known.events", "from known.events\n    where event_at >= getvariable('as_of_at') - interval 7 days"
        )
        columns.append("last_week.* exclude (user_id, item_id, category_id, furthest_behavior)")
        joins.append(
            f"left join last_week on "
            f"{' and '.join(f'last_week.{each} = main.{each}' for each in context.settings.row_key)}"
        )
    origins: dict[str, str] = {}
    for table in tables:
        step = f"of_{table.name}"
        steps[step] = table.query
        joins.append(f"left join {step} on {step}.id = main.{table.key}")
        own = {f"{table.name} {column}": f"{step}.{name(column)}" for column in table.columns}
        for group in table.groups[:_PRODUCT_GROUPS] if is_long else ():
            over = f"over (partition by main.user_id, {step}.{name(group)})"
            own[f"{table.name} {group}: user's buys fading 80d"] = f"sum(main.buys_fading_80d) {over}"
            own[f"{table.name} {group}: days since user's buy"] = f"min(main.days_since_buy) {over}"
        columns += [f"{sql} as {name(column)}" for column, sql in own.items()]
        origins |= dict.fromkeys(own, table.name)
        notes.append(f"Used {listed(map(repr, table.columns))} of {table.name}.")
    named = ",\n\n".join(f"{step} as (\n{indent(sql.strip(), '    ')}\n)" for step, sql in steps.items())
    selected = ",\n    ".join(columns)
    return AutomaticFeatures(
        f"{_HEADING}\nwith {named}\n\n" + "\n".join([f"select\n    {selected}", "from main", *joins, ""]),
        notes,
        origins,
    )


def _has_default_items(context: PurchaseContext) -> bool:
    """Whether shared.items has the columns that the history's features read, which an edited one may lack."""
    path = context.settings.shared_features.get("items")
    return path is not None and "buys_per_buyer" in context.job.sql[path]
