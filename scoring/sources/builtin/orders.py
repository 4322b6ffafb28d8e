"""Order exports, whose lines are stored as buys among the events."""

from collections.abc import Sequence

from scoring.base.sqltext import Relation
from scoring.sources import customer_ids, event_columns, order_columns
from scoring.sources.builtin.events import SOURCE as EVENTS
from scoring.sources.roles import require
from scoring.sources.source import PointInTime, Source, Stored
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.loads import Load


class Orders(Source):
    """Each line with a customer and a quantity above zero is a buy. `known.orders` has the buys of every load."""

    name = "orders"
    roles = order_columns.ROLES
    columns, key, time_column = EVENTS.columns, EVENTS.key, EVENTS.time_column
    person_column, person_role = EVENTS.person_column, "user"
    options = ("planned",)
    keeps_own_columns = is_log = True

    @property
    def stored_with(self) -> str:
        return EVENTS.name

    @property
    def tables(self) -> tuple[str, ...]:
        return EVENTS.tables

    def recognises(self, header: Sequence[str]) -> bool:
        has = {role for role, declared in self.roles.items() if declared.matches(header)}
        return {"user", "time"} <= has and bool(has & {"order", "quantity"}) and not EVENTS.recognises(header)

    def read(self, staged: StagedLoad) -> RowRules:
        roles = staged.roles
        require(self.name, roles, staged.sheet.header, "user", "time")
        order_columns.refuse_clicks(staged)
        staged.facts["stored_with"] = self.stored_with
        figures = order_columns.figures(staged)
        columns = {
            "user_id": customer_ids.with_one_spelling(staged, self, "user"),
            "item_id": staged.identifier("item"),
            "category_id": staged.identifier("category"),
            "behavior": "'buy'",
            "event_at": event_columns.event_time(staged),
            **({"order_id": staged.identifier("order")} if roles.get("order") else {}),
            **figures,
        }
        skips, faults = [("user_id is null", "'no customer'")], [staged.unreadable("time", "event_at")]
        if "quantity" in figures:
            skips += [("quantity < 0", "'a negative quantity (returns)'"), ("quantity = 0", "'a quantity of zero'")]
            skips.append((f"{staged.sheet.cell(roles['quantity'])} is null", "'no quantity'"))
            faults.append(staged.unreadable("quantity", "quantity"))
        elif "amount" in figures:
            skips.append(("amount < 0", "'a negative amount (returns)'"))
        faults += [staged.rounded(role) for role in ("user", "item") if roles.get(role)]
        renamed = {column: (column, "number") for column in figures}
        renamed |= {"order_id": ("order_id", "text")} if "order_id" in columns else {}
        return RowRules(columns, faults, skips, renamed=renamed)

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        return EVENTS.coverage(staged, rows)

    def store(self, staged: StagedLoad, rows: str, coverage: Coverage) -> Stored:
        return EVENTS.store(staged, rows, coverage)

    def loads_at(self, point: PointInTime) -> list[Load]:
        return EVENTS.loads_at(point)

    def rows(self, point: PointInTime) -> str:
        return f"select * exclude (behavior) from ({EVENTS.rows(point)}) where behavior = 'buy'"


SOURCE = Orders()
