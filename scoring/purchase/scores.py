"""A day's purchase scores, with their labels, lists, groups and checks."""

import re
from functools import cache

from scoring.base.calendar import DAY, start_of
from scoring.base.sqltext import Relation, is_in, literal, with_inputs
from scoring.engine import batches, classifiers, decisions, input_checks
from scoring.engine.findings import Scored
from scoring.learning.arrays import Json
from scoring.purchase import days, lists, outputs, users
from scoring.purchase.days import PurchaseContext
from scoring.purchase.model import PurchaseModel
from scoring.workspace.bundled import bundled_sql

_CARRIED = (*outputs.SCORES.key, "furthest_behavior")


def score(context: PurchaseContext, artifact: Json) -> Scored:
    settings, guests = context.settings, days.guests(context)
    carried = [f"{column}::varchar as {column}" for column in _CARRIED]
    predicted = batches.score(context, batches.Plan(PurchaseModel, artifact, carried, further=["user_probability"]))
    # The model learns from windows in which the shop was open.
    chance = days.chance_open(context)
    rates = [chance * rate for rate in artifact.get("idle_rates", ())]
    known = cache(lambda: users.known_users(context, rates))
    scaled = ", ".join(f"{column} * {chance}::double as {column}" for column in ("probability", "user_probability"))
    rows = predicted.rows if chance == 1 else f"(select * replace ({scaled}) from {predicted.rows})"
    if settings.grain == "user" and "idle_rates" in artifact:
        rows = f"""(from {rows} union all by name
            select user_id, idle_likelihood as probability from {known()} anti join {rows} using (user_id))"""
    is_guest = is_in("user_id", guests)
    label = decisions.label_sql(
        context.warehouse, f"(from {rows} where not {is_guest})", settings, outputs.SCORES.key, artifact
    )
    end = context.as_of + settings.horizon_days * DAY
    query = f"""
        select * exclude (user_probability), {label} and not {is_guest} as label, {literal(context.as_of)} as
            window_start,
            {literal(end)} as window_end
        from {rows}"""

    def summaries(scores: Relation) -> dict[str, str]:
        found = {outputs.FUNNEL.name: _funnel(context)}
        if settings.grain != "user":
            found[outputs.RECOMMENDATIONS.name] = f"from {lists.recommendations(context, scores, known())}"
        return found | {outputs.SEGMENTS.name: users.segments(known(), rows, guests)}

    # What the shipped SQL derives from behaviour swings with sales and weekdays, and is checked on the log itself.
    shipped = (
        bundled_sql(path).rpartition("\nselect\n")[2]
        for path in ("features/purchase.sql", "purchase/history_features.sql")
    )
    derived = set(re.findall(r"\w+", " ".join(shipped)))
    checks, metrics = input_checks.check_inputs(
        context,
        artifact,
        predicted.sample,
        lambda each: "free" if each.column in derived or "user's" in each.column else "steady",
    )
    return Scored(query, [*checks, classifiers.chance_check(artifact)], metrics, summaries=summaries)


def _funnel(context: PurchaseContext) -> str:
    start = start_of(context.as_of - context.settings.recent_days * DAY, context.zone)
    context.warehouse.set_variables(context.variables() | {"recent_start_at": start})
    return with_inputs(bundled_sql("purchase/funnel.sql"), events=f"({context.known('events')})")
