"""Whether the outcome files can be trusted: their ids match, they have no holes, and they keep coming."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from scoring.base.calendar import DAY
from scoring.base.errors import counted
from scoring.base.sqltext import Relation, literal
from scoring.churn.settings import ChurnContext
from scoring.churn.snapshots import labels, population, windows
from scoring.churn.snapshots.windows import Window
from scoring.engine.findings import Check
from scoring.sources.builtin.customers import SOURCE as CUSTOMERS
from scoring.sources.customer_ids import loose
from scoring.sources.snapshots import snapshot_size

# Losing this share of the leavers, and this many, would bias the risk.
_BIASING_SHARE, _FEWEST_LOST = 0.08, 5
# Some customers vanish without leaving, as when accounts are merged.
_UNEXPLAINED_SHARE = 0.15
_MONTH_DAYS = 28
_SHORTEST_HOLE_DAYS, _EXPECTED_IN_HOLE = 7, 20


def _file_leavers(context: ChurnContext, since: date) -> Relation:
    return f"(from {labels.outcomes_since(context, since)} where churned and source = 'file')"


def unmatched_share(context: ChurnContext, ended: Sequence[Window]) -> float:
    """The share of the windows' leavers who seem to be customers under another id, and so count as stayers.

    A leaver in no snapshot may simply have come and gone between two. So it also takes a sign: the id is a customer's
    spelt otherwise, customers vanish with no outcome, or the export keeps its leavers and lacks this one.
    """
    warehouse, covered = context.warehouse, [window for window in ended if window.is_covered]
    if not covered:
        return 0
    # The job's `where` must not make strangers of the customers that it leaves out.
    customers, dates = f"({CUSTOMERS.rows(context)})", labels.snapshot_dates(context)
    in_windows = " or ".join(
        f"outcome_date between {literal(each.start + DAY)} and {literal(each.end)}" for each in covered
    )
    left = (
        f"(select customer_id, max(outcome_date) as day from {_file_leavers(context, covered[0].start)} where "
        f"{in_windows} group by 1)"
    )
    strangers = warehouse.temp_table("strangers", f"from {left} anti join {customers} using (customer_id)")
    total, stranger_count = warehouse.count(left), warehouse.count(strangers)
    if stranger_count < max(_FEWEST_LOST, _BIASING_SHARE * total):
        return 0
    known_ids = f"(select distinct customer_id from {customers})"
    respelt = warehouse.count(
        f"{strangers} where {loose('customer_id')} in (select {loose('customer_id')} from {known_ids})"
    )

    # Up to the last snapshot that outcomes cover, each lost leaver shows as a customer who vanished.
    through = windows.outcomes_through(context.loads, covered[-1].start, context.as_of)
    last = max(day for day in dates if day <= through)
    earlier = warehouse.count(f"{strangers} where day <= {literal(last)}")
    if earlier and not population.leavers(context).stay_listed:
        vanished = warehouse.count(f"""(
            select customer_id from {customers} where snapshot_date >= {literal(covered[0].start)} group by 1
            having max(snapshot_date) < {literal(last)}
        ) anti join (from {labels.outcomes_since(context, date.min)} where churned) using (customer_id)""")
        lost = stranger_count * min(1, vanished / earlier)
    elif earlier or stranger_count > total / 3:
        lost = stranger_count
    else:
        lost = warehouse.count(
            f"{strangers} where {_form('customer_id')} not in (select {_form('customer_id')} from {known_ids})"
        )
    lost = max(lost, respelt)
    return lost / (total - stranger_count + lost) if lost >= _FEWEST_LOST else 0


def _form(id_: str) -> str:
    """SQL for an id's form, which is the same for C-017 and C-4."""
    return f"regexp_replace({id_}, '[0-9]+', '9', 'g')"


def match_check(share: float, accepted_share: float) -> Check:
    """The check `outcomes_match`. A share that the live model was accepted with passes again."""
    passed = share < max(_BIASING_SHARE, 1.25 * accepted_share)
    seen = (
        "The leavers' ids match customers."
        if passed
        else f"About {share:.0%} of the leavers in the training windows have ids that match no customer, so they would "
        "count as stayers and the risk would be too low."
    )
    fix = "Export the outcomes with the ids of the customer files, then unload the old ones and load the new."
    return Check("outcomes_match", passed, seen, fix)


def unexplained_share(context: ChurnContext, ended: Sequence[Window]) -> float:
    """The share of the windows' losses that no outcome explains: customers who vanish from the snapshots for good.

    It takes two such windows, since one may end at a file that was cut short.
    """
    warehouse, snapshots = context.warehouse, context.loads.by_date("customers", context.as_of)
    # A panel says of each row whether the customer stayed.
    judged = [
        window
        for window in ended
        if any(abs((day - window.end).days) <= 3 for day in snapshots)
        and not any(load.label_means == "leaves-next" for load in snapshots[window.start])
    ]
    if len(judged) < 2:
        return 0
    last_seen = f"""(select customer_id, max(snapshot_date) as day from ({CUSTOMERS.rows(context)})
        where snapshot_date >= {literal(judged[0].start)} group by 1)"""
    left = f"(from {labels.outcomes_since(context, date.min)} where churned)"
    vanished = dict(
        warehouse.rows(f"select day, count(*) from {last_seen} anti join {left} using (customer_id) group by 1")
    )
    known = dict(
        warehouse.rows(
            f"select day, count(*) from (select min(outcome_date) as day from {left} group by customer_id) group by 1"
        )
    )
    counts = []
    for window in judged:
        lost = sum(count for day, count in vanished.items() if window.start <= day < window.end - 3 * DAY)
        # So many are another population, or a partial file.
        if lost < 0.3 * snapshot_size(snapshots[window.start]):
            counts.append((lost, lost + sum(count for day, count in known.items() if window.start < day <= window.end)))
    if sum(lost >= max(_FEWEST_LOST, _UNEXPLAINED_SHARE * total) for lost, total in counts) < 2:
        return 0
    return float(sum(lost for lost, _ in counts) / sum(total for _, total in counts))


def whole_check(share: float, accepted_share: float) -> Check:
    """The check `outcomes_whole`. A share that the live model was accepted with passes again."""
    if share < max(_UNEXPLAINED_SHARE, 1.25 * accepted_share):
        return Check("outcomes_whole", True, "Outcomes explain the customers who are gone.")
    seen = (
        f"{share:.0%} of the customers who are gone from the snapshots have no outcome, so the risk would be too low."
    )
    return Check("outcomes_whole", False, seen, "Load the missing leavers with `scoring load outcomes`.")


def holes(context: ChurnContext, ended: Sequence[Window]) -> dict[date, tuple[date, date]]:
    """By each window's start, a run of days in it with no leaver, where so long a run means that a file is missing."""
    covered = [window for window in ended if window.is_covered]
    if not covered:
        return {}
    counts = dict(
        context.warehouse.rows(f"""
            select outcome_date, count(*) from {_file_leavers(context, covered[0].start + DAY)}
            where outcome_date <= {literal(covered[-1].end)} group by 1 order by 1""")
    )
    gaps = sorted((later - day).days for day, later in pairwise(counts))
    if len(gaps) < 10:
        return {}
    # Measured against the usual gaps, since leavers may come only on billing days, or only in a month's first weeks.
    usual_gap, daily = (
        gaps[int(0.9 * (len(gaps) - 1))],
        sorted(counts.values())[len(counts) // 2] / gaps[len(gaps) // 2],
    )
    shortest = max(_SHORTEST_HOLE_DAYS, 3 * usual_gap, _EXPECTED_IN_HOLE / daily)
    edges = [covered[0].start, *counts, covered[-1].end + DAY]
    silences = [(day + DAY, later - DAY) for day, later in pairwise(edges) if (later - day).days > shortest]
    found = {
        window.start: (first, last)
        for window in covered
        for first, last in silences
        if (min(last, window.end) - max(first, window.start + DAY)).days + 1 > shortest / 2
    }
    # Silences in most windows are the business's own rhythm.
    return found if len(found) <= max(1, len(covered) / 2) else {}


def freshness_check(context: ChurnContext, newest: date) -> list[Check]:
    """The check `outcomes_fresh`, for a workspace whose newest labels come from outcome files.

    It fails where the export keeps its leavers, who would then be scored. Otherwise the model only ages, and it warns.
    """
    ends = sorted({load.data_through for load in context.loads.touching("outcomes", date.min, context.as_of)})
    snapshots = context.loads.by_date("customers", context.as_of)
    if not ends or any(load.label_means for day, loads in snapshots.items() if day > ends[-1] for load in loads):
        return []
    limit = max([context.settings.max_age_days, *(2 * (later - day).days for day, later in pairwise(ends[-4:]))])
    lag = (newest - ends[-1]).days
    # With monthly snapshots, a month's lag is a whole file missing.
    lacks_month = lag >= _MONTH_DAYS and not any(ends[-1] + 3 * DAY < day < newest for day in snapshots)
    stay_listed = (lag > limit or lacks_month) and population.leavers(context).stay_listed
    if lag <= limit and not stay_listed:
        return [Check("outcomes_fresh", True, f"Outcomes are known through {ends[-1]}.")]
    harm = (
        "Those who left since are still listed, and would be scored."
        if stay_listed
        else "The model learns nothing new."
    )
    seen = f"Outcomes end on {ends[-1]}, {counted(lag, 'day')} before the newest snapshot. {harm}"
    return [Check("outcomes_fresh", False, seen, "Load the newer ones.", is_warning=not stay_listed)]
