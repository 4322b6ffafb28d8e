"""What an export of subscriptions shows beside the earlier ones: which it stands for, and which columns change."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any

from scoring.base.calendar import DAY
from scoring.base.errors import listed
from scoring.base.sqltext import Relation, is_in, literal, name
from scoring.sources import later_dates
from scoring.sources.staging import StagedLoad
from scoring.store.loads import Load, ids, unsuperseded
lazy from scoring.sources import hindsight

# With the customer, what two exports' rows of one subscription share.
SUBSCRIPTION = "coalesce(subscription_id, started_on::varchar)"
# An export is a whole one, and no list of changes, if it repeats this share of an earlier one's rows.
_WHOLE_SHARE = 0.8
_FEWEST_CHANGES, _FEWEST_TO_CLEAR, _MONTH_DAYS = 5, 20, 30


def compare(staged: StagedLoad, raw: Relation, exported: date) -> dict[str, Any]:
    """What the load, once stored, records about the other exports that are still in use.

    `overlaps` lists the older ones with which it shares a subscription. It has most of the rows of those that it
    `covers`, and so corrects all the rows of its customers there; newer ones do that to it in `covered_by`. Those that
    it `supersedes` need not be read again. It `is_whole` if it has most of an older one's running subscriptions.
    """
    active = staged.loads.active(staged.kind)
    older = {load.load_id: load for load in unsuperseded([load for load in active if load.data_through <= exported])}
    new = f"(from {raw} where load_id = {staged.load_id})"
    facts: dict[str, Any] = {"overlaps": [], "covers": [], "supersedes": [], "covered_by": [], "is_whole": False}
    # A pull's changes may happen to repeat most of its last ones, and the rest still stand.
    whole_share = 1 if staged.is_increment else _WHOLE_SHARE
    for load_id, repeated, running, has_every_customer in staged.warehouse.rows(f"""
        select load_id, avg(is_repeated), avg(is_repeated) filter (ended_on is null), bool_and(has_customer) from (
            select *, {_is_among(new)}::integer as is_repeated, customer_id in (select customer_id from {new}) as
                has_customer
            from {raw} where {is_in("load_id", older)})
        group by load_id order by load_id"""):
        family, covers = [load_id, *older[load_id].mapping["supersedes"]], repeated >= whole_share
        facts["overlaps"] += family if repeated else []
        facts["covers"] += family if covers else []
        facts["supersedes"] += family if staged.is_replacement or (covers and has_every_customer) else []
        facts["is_whole"] |= not staged.is_increment and (covers or (running or 0) >= _WHOLE_SHARE)
    for load in unsuperseded([load for load in active if load.data_through > exported]):
        newer = f"(from {raw} where load_id = {load.load_id})"
        if staged.warehouse.value(f"select avg({_is_among(newer)}::integer) from {new}") >= _WHOLE_SHARE:
            facts["covered_by"].append(load.load_id)
    if staged.is_increment:
        return facts
    if before := [load for load in older.values() if load.load_id in facts["covers"] and load.data_through < exported]:
        facts["changes"] = _changes(staged, new, raw, max(before, key=lambda load: load.data_through), exported)
    return facts


def moves_any(staged: StagedLoad, raw: Relation) -> bool:
    """Whether the load, once stored, has a subscription that was another customer's.

    That can be told only if no export has one id for two customers, as it would where each customer's are numbered.
    """
    loads = [staged.load_id, *ids(unsuperseded(staged.loads.active(staged.kind)))]
    owners = f"""select subscription_id, load_id, min(customer_id) as low, max(customer_id) as high from {raw}
        where {is_in("load_id", loads)} and subscription_id is not null group by all"""
    return bool(
        len(loads) > 1
        and staged.warehouse.value(f"""
            select bool_and(is_one_s) and count(*) >= {_FEWEST_TO_CLEAR} and bool_or(is_new and has_moved) from (
                select bool_and(low = high) as is_one_s, max(load_id) = {staged.load_id} as is_new,
                    min(low) < max(high) as has_moved
                from ({owners}) group by subscription_id)""")
    )


def _is_among(rows: Relation) -> str:
    """SQL for whether a row's subscription is in another export, by its key or by its start."""
    tests = (
        f"(customer_id, {each}) in (select (customer_id, {each}) from {rows})" for each in (SUBSCRIPTION, "started_on")
    )
    return f"({' or '.join(tests)})"


def _changes(staged: StagedLoad, new: Relation, raw: Relation, before: Load, exported: date) -> dict[str, Any]:
    """For each column, how often it changed since an export, on those that were over, have ended since, or run on."""
    columns = [column for column in staged.own_types if column in before.columns]
    rows = [
        f"(select *, {SUBSCRIPTION} as subscription from {own})"
        for own in (new, f"{raw} where load_id = {before.load_id}")
    ]
    changed = ", ".join(f"count(*) filter (new.{name(each)} is distinct from old.{name(each)})" for each in columns)
    counts: dict[str, dict[str, int]] = {column: {"days": (exported - before.data_through).days} for column in columns}
    for side, count, changes in staged.warehouse.rows(f"""
        select
            case when old.ended_on < {literal(before.data_through)} then 'over'
                when new.ended_on < {literal(exported)} then 'ended' else 'running' end,
            count(*), [{changed}]
        from {rows[0]} as new join {rows[1]} as old using (customer_id, subscription, part) group by 1"""):
        for column, change_count in zip(columns, changes, strict=True):
            counts[column] |= {side: count, f"{side} changed": change_count}
    for own in counts.values():
        own["running days"] = own.get("running", 0) * own["days"]
    return counts


def screen(staged: StagedLoad, rows: Relation, exported: date) -> dict[str, str]:
    """The columns that this export alone shows to be as of its own day, each with the reason."""
    has_ended, last = f"coalesce(ended_on <= {literal(exported)}, false)", literal(exported - DAY)
    newest = f"""(
        select *, started_on as " start", least(ended_on, {last}) as " end", {has_ended} as " left"
        from {rows} where started_on <= {last}
        qualify row_number() over (partition by customer_id order by {has_ended}, started_on desc, {SUBSCRIPTION},
            part) = 1
    )"""
    planned = {*later_dates.planned(staged.loads.active(staged.kind)), *staged.learnt.get("planned", ())}
    return hindsight.find(staged.warehouse, newest, staged.own_types, planned)


def hindsight_columns(mappings: Sequence[dict[str, Any]]) -> dict[str, str]:
    """The columns that are as of their export's day, each with the reason, from what these loads recorded.

    Where exports of several days show whether a column changes, that settles it.
    """
    found = {column: why for mapping in reversed(mappings) for column, why in mapping.get("hindsight", {}).items()}
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for mapping in mappings:
        for column, counts in mapping.get("changes", {}).items():
            totals[column].update(counts)
    for column, total in totals.items():
        # Some systems tidy up only days after the end.
        ended, running = total["ended changed"] + total["over changed"], total["running changed"]
        monthly_share = running * _MONTH_DAYS / max(total["running days"], 1)
        # Judged over a month or more, since a price list changes for everyone in one night.
        if total["days"] >= _MONTH_DAYS and running >= _FEWEST_CHANGES and monthly_share > 0.2:
            found.setdefault(column, "it changes from one export to the next")
        elif ended >= max(_FEWEST_CHANGES, 0.3 * total["ended"]) and running < 0.1 * total["running"]:
            found.setdefault(column, "it changes when a subscription ends")
        elif total["days"] >= _MONTH_DAYS and total["ended"] >= _FEWEST_TO_CLEAR and not ended and monthly_share < 0.02:
            found.pop(column, None)
    return found


def hindsight_note(found: dict[str, str]) -> str:
    return (
        f"As of the export, and so blank on earlier days: {listed(map(repr, found), most=20)}. "
        "If one never changes, list it in the churn job's `include`."
    )
