"""Event logs: who did what to which item, and when."""

from collections.abc import Sequence
from datetime import date

from scoring.base.calendar import DAY, start_of
from scoring.base.errors import ScoringError, swapping
from scoring.base.sqltext import Relation, is_in, literal, name, names, same_key, select_list
from scoring.ingest.spellings import is_blank
from scoring.sources import event_columns, later_dates, moved_events, order_columns
from scoring.sources.roles import CATEGORY_ID, ITEM_ID, Role, require
from scoring.sources.shifted_events import refuse_shifted_copies
from scoring.sources.source import PointInTime, Source, Stored
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.erased import USER
from scoring.store.loads import Load, Loads, ids
from scoring.store.warehouse import Warehouse

_TAOBAO_ORDER = ("user", "item", "category", "behavior", "time")
_REPEATS = "raw.repeated_events"
# A log that spans more is stored in order of time, so that a night can skip what lies before its window.
_UNSORTED_SPAN = 14 * DAY


class Events(Source):
    """An event is known from the start of the next day. It counts as often as the export that has it most."""

    name = "events"
    roles = {
        "user": Role("user_id user uid visitor_id customer_id member_id 用户id 用户编号 用户", is_text=True),
        "item": ITEM_ID,
        "category": CATEGORY_ID,
        "behavior": event_columns.BEHAVIOR,
        "time": event_columns.TIME,
    }
    columns = {
        **dict.fromkeys(("user_id", "item_id", "category_id", "behavior"), "varchar"),
        "event_at": "timestamptz",
        "load_id": "integer",
    }
    key = ("user_id", "item_id", "behavior", "event_at")
    time_column = "event_at"
    person_column, person_role = USER, "user"
    options = ("behaviors", "planned")
    keeps_own_columns = is_log = True

    @property
    def tables(self) -> tuple[str, ...]:
        return "raw.events", _REPEATS

    def recognises(self, header: Sequence[str]) -> bool:
        return all(self.roles[role].matches(header) for role in ("user", "item", "behavior", "time"))

    def read(self, staged: StagedLoad) -> RowRules:
        roles, sheet = staged.roles, staged.sheet
        if not sheet.has_header and len(sheet.header) == len(_TAOBAO_ORDER) and not roles:
            roles.update(zip(_TAOBAO_ORDER, sheet.header, strict=True))
            staged.notes.append(
                f"It has no header, so its columns are taken in Taobao's order: {', '.join(_TAOBAO_ORDER)}."
            )
        if "orders" in staged.lookalikes and (
            not roles.get("behavior") or order_columns.ROLES["quantity"].matches([roles["behavior"]])
        ):
            raise ScoringError(
                "It looks like orders, with no column of behaviours. Use `scoring load orders`.",
                swapping("To load it as orders", "events", "orders"),
            )
        require("events", roles, sheet.header, "user", "item", "behavior", "time")
        behavior_cell = sheet.cell(roles["behavior"])
        columns = {
            "user_id": staged.identifier("user"),
            "item_id": staged.identifier("item"),
            "category_id": staged.identifier("category"),
            "behavior": event_columns.behavior(staged, behavior_cell),
            "event_at": event_columns.event_time(staged),
        }
        skips = [
            ("user_id is null", "'no user'"),
            (
                f"behavior is null and not {is_blank(behavior_cell)}",
                f"'behaviour ''' || {behavior_cell} || ''' (--behavior maps it)'",
            ),
        ]
        faults = [
            staged.unreadable("item", "item_id"),
            staged.unreadable("behavior", "behavior"),
            staged.unreadable("time", "event_at"),
            staged.rounded("user"),
            staged.rounded("item"),
        ]
        return RowRules(columns, faults, skips)

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        coverage, zone = (
            Coverage.of_times(staged.warehouse, rows, "event_at"),
            staged.warehouse.workspace.settings.timezone,
        )
        staged.notes.append(f"Events from {coverage.first} to {coverage.last}, in {zone}.")
        return coverage

    def store(self, staged: StagedLoad, rows: str, coverage: Coverage) -> Stored:
        warehouse, repeated, corrected = staged.warehouse, 0, None
        order = " order by event_at" if coverage.last - coverage.first > _UNSORTED_SPAN else ""
        refuse_shifted_copies(staged, rows, self._each_once(warehouse, staged.loads), coverage)
        key = self._matched_by(staged, coverage)
        if held := self._held_copies(staged, rows, coverage, key):
            # Of an event's n copies in this file, as many as are held already are repeats; the rest are new.
            compared = warehouse.temp_table(
                "compared events",
                f"""select new.*, row_number() over (partition by {", ".join(f"new.{name(column)}" for column in key)})
                    <= coalesce(held." copies", 0) as " is held"
                from ({rows}) as new left join {held} as held on {same_key(key, "new", "held")}""",
            )
            for table, test in zip(self.tables, ('not " is held"', '" is held"'), strict=True):
                warehouse.execute(
                    f'insert into {table} by name select * exclude (" is held") from {compared} where {test}{order}'
                )
            repeated = warehouse.count(f'{compared} where " is held"')
            corrected = (
                None
                if staged.is_increment and staged.are_rows_added_only
                else self._corrected_days(staged, compared, held, key)
            )
        else:
            warehouse.execute(f"insert into raw.events by name {rows}{order}")
        stored = f"(from raw.events where load_id = {staged.load_id})"
        facts: dict[str, object] = {**later_dates.find(staged, stored, "event_at"), "overlaps": []}
        if repeated:
            facts["new_from"] = str(warehouse.value(f"select min(event_at)::date from {stored}") or date.max)
        if corrected:
            first, last = corrected
            staged.notes.append(f"It corrects events from {first} to {last}.")
            facts |= {
                "corrects": [str(first), str(last)],
                "new_from": min(str(first), str(facts["new_from"])),
                "overlaps": ids(staged.loads.touching(self.name, first, last)),
            }
        held_rows = self._each_once(warehouse, staged.loads)
        nearby = f"from ({held_rows}) where {_is_within(coverage)}"
        identity = moved_events.identity(staged, rows, nearby, self.key)
        moved_from = moved_events.earliest_moved(staged, held_rows, self.raw(warehouse), identity, self.key)
        if moved_from:
            staged.notes.append(f"It gives earlier rows, from {moved_from} on, another user, item or time.")
            new_from = min(str(moved_from), str(facts.get("new_from", coverage.first)))
            facts |= {"moves_from": str(moved_from), "new_from": new_from}
        facts |= {"identity": identity, "matched_by": key[len(self.key) :]} if staged.pulled else {}
        return Stored(repeated, facts, moved_from)

    def _matched_by(self, staged: StagedLoad, coverage: Coverage) -> tuple[str, ...]:
        """What a repeat shares with its event. A pull's changes hold only some of its copies, so ids count too."""
        earlier = staged.loads.touching(self.name, coverage.first - DAY, coverage.last + DAY)
        named = {"order_id", staged.cursor if staged.are_rows_added_only else None} if staged.is_increment else set()
        return *self.key, *(
            each for each in sorted(filter(None, named)) if earlier and all(each in load.columns for load in earlier)
        )

    def _corrected_days(
        self, staged: StagedLoad, new: Relation, held: Relation, key: Sequence[str]
    ) -> tuple[date, date] | None:
        """The first and last day on which the file repeats an event with another category or other own values."""
        differs = " or ".join(
            f"(new.{column} is not null and not coalesce(list_contains(held.{column}, new.{column}), false))"
            for column in _details(staged, key)
        )
        pairs = f"{new} as new join {held} as held on {same_key(key, 'new', 'held')}"
        ((first, last),) = staged.warehouse.rows(
            f"select min(new.event_at)::date, max(new.event_at)::date from {pairs} where {differs}"
        )
        return (first, last) if first else None

    def _held_copies(self, staged: StagedLoad, rows: str, coverage: Coverage, key: Sequence[str]) -> Relation | None:
        """A table of the count and the details of the stored copies of this file's events, if there are any."""
        warehouse = staged.warehouse
        if not staged.loads.touching(self.name, coverage.first - DAY, coverage.last + DAY):
            return None
        details = ", ".join(f"list({column}) as {column}" for column in _details(staged, key))
        held = warehouse.temp_table(
            "held events",
            f"""select {names(key)}, count(*) as " copies",
                {details}
            from ({self._each_once(warehouse, staged.loads)}) as old
            semi join ({rows}) as new on {same_key(key, "old", "new")}
            where {_is_within(coverage)}
            group by all""",
        )
        return held if warehouse.count(held) else None

    def _each_once(self, warehouse: Warehouse, loads: Loads) -> str:
        """A query for every active event, as stored."""
        rows = self._unrepeated(warehouse, loads)
        return moved_events.without_moved(rows, self.raw(warehouse), loads.active(self.name), self.key)

    def _unrepeated(self, warehouse: Warehouse, loads: Loads) -> str:
        active = loads.active(self.name)
        named = {column for load in active for column in load.mapping.get("matched_by", ())}
        shared = sorted(column for column in named if all(column in load.columns for load in active))
        is_active, key = is_in("load_id", ids(active)), names([*self.key, *shared])
        correcting = [load for load in active if "corrects" in load.mapping]
        # An event that a withdrawn load brought first is still held by any later load that repeated it.
        contested = [
            (load.data_from, load.data_through)
            for load in loads.of(self.name)
            if load.is_withdrawn
            and any(
                later.load_id > load.load_id for later in loads.touching(self.name, load.data_from, load.data_through)
            )
        ]
        spans = " or ".join(
            f"(event_at >= {literal(first - DAY)} and event_at < {literal(last + 2 * DAY)})"
            for first, last in (*contested, *(map(date.fromisoformat, load.mapping["corrects"]) for load in correcting))
        )
        newest_correction_first = f"case when {is_in('load_id', ids(correcting))} then -load_id else load_id end"
        plain = f"select * from {self.raw(warehouse)} where {is_active}"
        if not spans:
            return plain
        return f"""
            {plain} and not ({spans})
            union all
            select * exclude (" copies") from (
                select *, count(*) over (partition by {key}, load_id) as " copies"
                from ({plain} union all by name from {self.raw(warehouse, _REPEATS)} where {is_active})
                where {spans}
            )
            qualify rank() over (partition by {key} order by " copies" desc, {newest_correction_first}) = 1"""

    def loads_at(self, point: PointInTime) -> list[Load]:
        return point.loads.touching(self.name, date.min, point.as_of - DAY)

    def rows(self, point: PointInTime) -> str:
        loads = self.loads_at(point)
        own = later_dates.hidden(self.own_columns(point.warehouse, loads), loads, point.as_of)
        return f"""
            select {select_list({column: column for column in self.columns} | own)}
            from ({self._each_once(point.warehouse, point.loads)})
            where event_at < {literal(start_of(point.as_of, point.zone))}"""


SOURCE = Events()


def _is_within(coverage: Coverage) -> str:
    return f"event_at >= {literal(coverage.first)} and event_at < {literal(coverage.last + DAY)}"


def _details(staged: StagedLoad, key: Sequence[str]) -> list[str]:
    """The columns, quoted, that say more about an event than which one it is."""
    return [name(column) for column in ("category_id", *staged.own_types) if column not in key]
