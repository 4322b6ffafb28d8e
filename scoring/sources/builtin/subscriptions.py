"""Subscriptions: who subscribed when, and until when, as a billing system exports them."""

from collections.abc import Sequence
from datetime import date

from scoring.base.calendar import DAY, is_silent
from scoring.base.errors import ScoringError, adding
from scoring.base.sqltext import Relation, is_in, literal, select_list
from scoring.ingest import headers
from scoring.sources import customer_ids, later_dates, subscription_columns, subscription_exports, subscription_prices
from scoring.sources.source import PointInTime, Source, Stored
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.sources.subscription_exports import SUBSCRIPTION
from scoring.store.column_types import DATE_TYPES
from scoring.store.erased import CUSTOMER
from scoring.store.loads import Load, ids, own_columns, unsuperseded


class Subscriptions(Source):
    """A subscription is known from the day after its start, and its end from the day after that.

    Its start and end come from the newest export that has it. Its other columns come from the export that was current
    on the day. Before the first export they come from that one, less the columns that are as of the export.
    """

    name = "subscriptions"
    roles = subscription_columns.ROLES
    # `part` numbers the rows of one subscription, such as its items or its plans.
    columns = {
        **dict.fromkeys(("customer_id", "subscription_id"), "varchar"),
        **dict.fromkeys(("started_on", "ended_on", "notice_on"), "date"),
        **dict.fromkeys(("load_id", "part"), "integer"),
    }
    key = ("customer_id", "subscription_id")
    time_column = "started_on"
    person_column, person_role = CUSTOMER, "customer"
    options = ("date", "replace", "planned")
    keeps_own_columns = True
    is_feed = False
    is_dated_by_load = True

    def read(self, staged: StagedLoad) -> RowRules:
        exported = staged.options.date or staged.default_date
        span = subscription_columns.read_span(staged, exported)
        if not staged.is_dated and (made := _day_made(staged, span, exported)) != exported:
            span, exported = subscription_columns.read_span(staged, made), made
        columns = {
            "customer_id": customer_ids.with_one_spelling(staged, self, "customer"),
            "subscription_id": staged.identifier("key"),
            "started_on": span.start,
            "ended_on": span.end,
            "notice_on": span.notice,
            "part": f"row_number() over (partition by customer_id, {SUBSCRIPTION} order by started_on, "
            f"{staged.sheet.row_text})",
        }
        faults = [staged.unreadable("customer", "customer_id"), staged.rounded("customer"), *span.faults]
        if staged.remembered.get("has_planned_ends") or any(
            headers.find(column, [staged.roles["end"]]) for column in staged.options.planned
        ):
            staged.learnt["has_planned_ends"] = True
        staged.facts["exported"] = str(exported)
        return RowRules(columns, faults, span.skips, given_date=exported)

    def check(self, staged: StagedLoad, rows: Relation) -> None:
        """Refuse planned ends that move on with each renewal, since a leaver's would be the only one in sight."""
        if not staged.learnt.get("has_planned_ends"):
            return
        term = f"(select max(ended_on) - {literal(date.fromisoformat(staged.facts['exported']))} from {rows})"
        if staged.warehouse.value(
            f"select {term} > 0 and avg((ended_on - started_on > 1.2 * {term} + 7)::integer) > 0.1 from {rows}"
        ):
            raise ScoringError(
                f"Many rows span several terms, so '{staged.roles['end']}' moves at each renewal and was not known in "
                "advance. Load it without --planned."
            )

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        exported = date.fromisoformat(staged.facts["exported"])
        ((first, customers, active),) = staged.warehouse.rows(f"""
            select min(started_on), count(distinct customer_id),
                count(distinct customer_id) filter (coalesce(ended_on >= {literal(exported)}, true))
            from {rows}""")
        staged.notes.append(
            f"An export of {exported}, with {customers:,} customers since {first}, of whom {customers - active:,} "
            "have left."
        )
        return Coverage(min(first, exported), exported, [exported])

    def store(self, staged: StagedLoad, rows: str, coverage: Coverage) -> Stored:
        super().store(staged, rows, coverage)
        raw, active = self.raw(staged.warehouse), staged.loads.active(self.name)
        facts = subscription_exports.compare(staged, raw, coverage.last)
        if staged.pulled and subscription_exports.moves_any(staged, raw):
            facts["moves"] = True
            staged.notes.append("It gives a subscription to another customer.")
        # The running and the ended may come in two files. A list of changes is no fair sample of the customers.
        parts = [
            load.load_id
            for load in active
            if load.data_through == coverage.last and load.load_id not in facts["covers"]
        ]
        is_sample = (
            parts or facts["is_whole"] or not facts["overlaps"] or staged.own_types.keys() - own_columns(active).keys()
        )
        if is_sample and not staged.is_increment:
            export = f"(from {raw} where {is_in('load_id', [*parts, staged.load_id])})"
            facts["hindsight"] = subscription_exports.screen(staged, export, coverage.last)
        before = [load.mapping for load in active]
        said, found = map(subscription_exports.hindsight_columns, (before, [*before, facts]))
        if found.keys() - said.keys():
            staged.notes.append(subscription_exports.hindsight_note(found))
        if not active:
            staged.notes.append(subscription_prices.note(staged.own_types))
        return Stored(facts=facts)

    def hindsight(self, point: PointInTime) -> dict[str, str]:
        """The columns that are blank before their export's day, each with the reason."""
        found = subscription_exports.hindsight_columns([load.mapping for load in point.loads.active(self.name)])
        return {column: why for column, why in found.items() if not headers.find(column, point.trusted_columns)}

    def loads_at(self, point: PointInTime) -> list[Load]:
        return list({load.load_id: load for load in (*self._versions(point), *self._newest(point))}.values())

    def version(self, point: PointInTime) -> object:
        return super().version(point), self.hindsight(point).keys()

    def _newest(self, point: PointInTime) -> list[Load]:
        """The exports that have the last word on some subscription, the weightiest last."""
        return sorted(unsuperseded(point.loads.active(self.name)), key=_age)

    def _versions(self, point: PointInTime) -> list[Load]:
        """The exports that give a subscription's own columns on the day, the weightiest first."""
        active = sorted(point.loads.active(self.name), key=_age)
        current = unsuperseded([load for load in active if load.data_through <= point.as_of])
        later = [load for load in active if load.data_through > point.as_of]
        following = unsuperseded([load for load in later if load.data_through == later[0].data_through])
        return [*current[::-1], *following[::-1], *(load for load in self._newest(point) if load in later)]

    def as_exported(self, point: PointInTime) -> str:
        """A query for every subscription as its newest export has it, whatever the day."""
        raw, loads = self.raw(point.warehouse), self._newest(point)
        rows = f'select *, {SUBSCRIPTION} as " subscription" from {raw} where {is_in("load_id", ids(loads))}'
        if len(loads) < 2:
            return rows
        for load in loads:
            wholes = (
                each
                for each in loads[::-1]
                if load.load_id in each.mapping["covers"] or each.load_id in load.mapping["covered_by"]
            )
            if whole := next(wholes, None):
                rows += f""" and not (load_id = {load.load_id}
                    and customer_id in (select customer_id from {raw} where load_id = {whole.load_id}))"""
        moves = any(load.mapping.get("moves") for load in loads)
        owner = "case when subscription_id is null then customer_id end" if moves else "customer_id"
        return f"{rows} qualify rank() over (partition by {owner}, {SUBSCRIPTION} order by {_place(loads)} desc) = 1"

    def rows(self, point: PointInTime) -> str:
        active, day = point.loads.active(self.name), literal(point.as_of)
        rows, versions = f"({self.as_exported(point)})", self._versions(point)
        is_confirmed = " or ".join(
            [
                "false",
                *(
                    f"(load_id = {load.load_id} and ended_on <= '{_confirmed_on(load, active)}')"
                    for load in self._newest(point)
                ),
            ]
        )
        is_planned = any(load.mapping.get("has_planned_ends") for load in active)
        span = {
            "started_on": "started_on",
            "ended_on": f"case when ended_on < {day} then (case when {is_confirmed} then ended_on end) "
            f"when {literal(is_planned)} then ended_on end",
            "notice_on": f"case when notice_on < {day} then notice_on end",
        }
        # One that renews yesterday's end is known on its first day, or all who renew together would vanish on it.
        is_renewal = (
            f"started_on = {day} and customer_id in (select customer_id from {rows} where ended_on = {day} - 1)"
        )
        rows = f"(select * replace ({select_list(span)}) from {rows} where started_on < {day} or ({is_renewal}))"
        if len({load.data_through for load in active}) > 1 and any(load.data_through > point.as_of for load in active):
            rows = f"""(
                select version.* replace (newest.started_on as started_on, newest.ended_on as ended_on,
                    newest.notice_on as notice_on)
                from {rows} as newest
                join (
                    select *, {SUBSCRIPTION} as " subscription" from {self.raw(point.warehouse)}
                    where {is_in("load_id", ids(versions))}
                    qualify row_number() over (partition by customer_id, {SUBSCRIPTION}, part order by
                        {_place(versions)}) = 1
                ) as version using (customer_id, " subscription", part))"""
        fixed = {column: column for column in self.columns if column != "part"}
        return f"select {select_list(fixed | self._own_columns_on(point, versions))} from {rows}"

    def _own_columns_on(self, point: PointInTime, versions: Sequence[Load]) -> dict[str, str]:
        """SQL for each of the user's columns, blank where the day could not have known it."""
        active = point.loads.active(self.name)
        columns, types, planned = (
            self.own_columns(point.warehouse, active),
            own_columns(active),
            later_dates.planned(active),
        )
        was_exported = is_in("load_id", ids(load for load in versions if load.data_through <= point.as_of))
        for column, value in columns.items():
            # A trial's end is set when it starts.
            if types[column] in DATE_TYPES and column not in planned and not headers.has_word(column, "trial"):
                columns[column] = f"case when {value} < {literal(point.as_of)} then {value} end"
        for column in self.hindsight(point):
            columns[column] = f"case when {was_exported} then {columns[column]} end"
        return columns


SOURCE = Subscriptions()


def _confirmed_on(load: Load, active: Sequence[Load]) -> date:
    """The last day on which its rows were known to hold. A later pull with a cursor would have fetched a change."""
    pull = load.mapping.get("pull", {})
    later = (each for each in active if pull.get("cursor") and each.mapping.get("pull", {}).get("name") == pull["name"])
    return max([load.data_through, *(each.data_through for each in later)])


def _age(load: Load) -> tuple[date, int]:
    return load.data_through, load.load_id


def _place(loads: Sequence[Load]) -> str:
    """SQL for the position of a row's load among these."""
    return f"list_position({literal([load.load_id for load in loads])}, load_id)"


def _day_made(staged: StagedLoad, span: subscription_columns.Span, arrived: date) -> date:
    """The export's date: the day that it arrived, unless its starts stop so long before that it must be older."""
    starts, ends = (
        staged.warehouse.column(
            f"from (select distinct {day} as day from {staged.sheet.cells}) where day <= {literal(arrived)} order by 1"
        )
        for day in (span.start, span.end)
    )
    if not is_silent(starts, arrived):
        return arrived
    last: date = max(starts[-1:] + ends[-1:])
    if is_silent(starts, last):
        # Either nobody has joined since, or those ends were set in advance.
        raise ScoringError(
            f"No subscription starts after {starts[-1]}, but some end until {last}. Give the day on which it was "
            "exported with --date.",
            adding("If it was exported when its dates stop", "--date", min(arrived, last + DAY)),
        )
    staged.notes.append(
        f"Nothing starts or ends after {last}, so it is an old export. If not, unload it and give --date."
    )
    return min(arrived, last + DAY)
