"""What a purchase run found, and its part of the report."""

from statistics import mean

from scoring.base.calendar import DAY, ranges
from scoring.base.errors import counted, listed
from scoring.base.sqltext import literal
from scoring.base.table import Table
from scoring.engine import classifiers
from scoring.engine.charts import Answer, Bars, Chart, Line, Lines, Section
from scoring.purchase import realised
from scoring.purchase.days import PurchaseContext
from scoring.store import runs
from scoring.store.models import Model
from scoring.store.runs import Run

_STEPS = {"view_count": "Views", "favourite_count": "Favourites", "cart_count": "Carts", "buy_count": "Buys"}
_GROUPS = {
    "loyal": "buy most often",
    "regular": "keep coming back",
    "slipping": "are overdue",
    "new": "first bought lately",
    "bought once": "have not come back",
    "lapsed": "stopped long ago",
    "browsing": "have never bought",
}
_COMPARED_RUNS = 3


def answer(context: PurchaseContext, model: Model, run: Run) -> Answer:
    warehouse, of_run, horizon = context.warehouse, f"where run_id = {run.run_id}", context.settings.horizon_days
    ((known, buyers),) = warehouse.rows(
        f"select count(*), sum(likelihood) from results.user_segments {of_run} and segment <> 'guests'"
    )
    labelled = warehouse.value(f"select count(distinct user_id) from results.purchase_scores {of_run} and label")
    when, trust = f"on {run.as_of}" if horizon == 1 else f"within {horizon} days", classifiers.trust(model, "buys")
    table, order = ("purchase_scores", "probability desc")
    if context.settings.grain != "user":
        table, order = "purchase_recommendations", "user_id, rank"
    query = f"from {table} where job = {literal(run.job)} order by {order} limit 10"
    if buyers is None:
        return Answer(f"{labelled:,}", f"users are labelled as likely to buy {when}", "", trust, query)
    detail = f"The labels, which weigh a miss against a false alarm, pick out {counted(labelled, 'user')}."
    return Answer(f"{buyers:,.0f}", f"of {known:,} known users are expected to buy {when}", detail, trust, query)


def section(context: PurchaseContext, model: Model, run: Run) -> Section:
    diagnostics: list[Chart] = [
        *_activity(context, run),
        classifiers.curve_chart(model.artifact, "precision_recall"),
        classifiers.importance_chart(model.artifact),
    ]
    if context.settings.grain == "user":
        return Section([_groups(context, run)], diagnostics)
    if lists := _lists(context, run):
        return Section([_groups(context, run), lists], diagnostics)
    waiting = (
        f'The lists are set beside "buy again" and popularity once their window has ended, from the run of '
        f"{run.as_of + context.settings.horizon_days * DAY} on. `scoring evaluate` compares them on past days now."
    )
    return Section([_groups(context, run)], diagnostics, notes=[waiting])


def _groups(context: PurchaseContext, run: Run) -> Table:
    found = context.warehouse.rows(f"""
        select segment, count(*), coalesce(sum(likelihood), 0), sum(value) / nullif(sum(sum(value)) over (), 0)
        from results.user_segments where run_id = {run.run_id} and segment <> 'guests'
        group by 1 order by list_position({literal(list(_GROUPS))}, segment)""")
    rows = [
        {"Group": f"{group.capitalize()}: {_GROUPS[group]}", "Users": f"{count:,}", "Expected buyers": f"{buyers:,.0f}"}
        | ({} if share is None else {"Past spend": f"{share:.0%}"})
        for group, count, buyers, share in found
    ]
    note = "".join(
        f"The {top[0]} group has the most expected buyers." for top in sorted(found, key=lambda row: row[2])[-1:]
    )
    if slipping := sum(count for group, count, *_ in found if group == "slipping"):
        note += f" The {slipping:,} who are slipping used to come back, and are the first to win back."
    return Table.of(rows, "Consumer groups", note)


def _lists(context: PurchaseContext, run: Run) -> Bars | None:
    """The recall of the latest lists whose windows have ended, beside two simple rules for the same users."""
    measured = context.warehouse.column(
        f"""select run_id from audit.runs semi join (from audit.metrics where name = 'realised_recall_at_10')
            using (run_id)
        where job = ? and is_current and pruned_at is null and settings ->> 'grain' = ?
            and as_of + (settings ->> 'horizon_days')::integer <= ?
        order by as_of desc limit {_COMPARED_RUNS}""",
        [run.job, context.settings.grain, run.as_of],
    )
    earlier = [runs.get(context.warehouse, run_id) for run_id in measured]
    if not (found := [each for past in earlier if (each := realised.recall_beside_rules(context, past))]):
        return None
    ours, again, popular = (mean(each[name] for each in found) for name in ("ours", "buy again", "popularity"))
    note = (
        f"On {listed(ranges(past.as_of for past in earlier))}, our ten held {ours:.1%} of what a buyer went on to buy. "
        f"Their ten most bought held {again:.1%}, and the ten best sellers {popular:.1%}."
    )
    bars = [("Our lists", ours), ("Buy again", again), ("Popularity", popular)]
    return Bars("Our lists beside simple rules", bars, "percent", note=note)


def _activity(context: PurchaseContext, run: Run) -> list[Chart]:
    days = context.warehouse.table(f"from results.purchase_funnel where run_id = {run.run_id} order by day").records()
    totals = {step: total for step in _STEPS if (total := sum(day[step] for day in days))}
    ordinals = [day["day"].toordinal() for day in days]
    by_day = [Line(_STEPS[step], ordinals, [day[step] for day in days]) for step in totals if step != "view_count"]
    steps = [(_STEPS[step], total) for step, total in totals.items()] if len(totals) > 1 else []
    title = f"{listed(line.name.lower() for line in by_day).capitalize()} by day"
    return [
        Bars(f"The funnel, last {context.settings.recent_days} days", steps, note="How many events each step had."),
        Lines(title, "", "Events", by_day, x_format="day", note="A sudden drop may be an export that lacks rows."),
    ]
