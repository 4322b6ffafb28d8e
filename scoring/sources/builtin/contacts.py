"""Contacts: who was in fact reached by a campaign, and when."""

from datetime import date

from scoring.base.calendar import DAY
from scoring.base.sqltext import Relation, is_in, literal
from scoring.sources import snapshots
from scoring.sources.roles import PERSON_NAMES, Role, require
from scoring.sources.source import PointInTime, Source, Stored
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.erased import CUSTOMER
from scoring.store.loads import Load, ids


class Contacts(Source):
    """A contact is known from the next day. A customer counts once for each campaign and day."""

    name = "contacts"
    roles = {
        "customer": Role(f"{PERSON_NAMES} email email_address", is_text=True),
        "time": Role("""contacted_at contacted_on contact_date contact_time sent_at sent_on send_date called_at
            called_on
            call_date timestamp time date 联系日期 联系时间 日期"""),
        "campaign": Role("campaign campaign_name campaign_id campaign_code offer 活动 活动名称", is_text=True),
    }
    columns = {"customer_id": "varchar", "contacted_on": "date", "campaign": "varchar", "load_id": "integer"}
    key = ("customer_id", "contacted_on")
    time_column = "contacted_on"
    person_column, person_role = CUSTOMER, "customer"
    options = ("date", "replace")
    is_feed = False

    def read(self, staged: StagedLoad) -> RowRules:
        roles = staged.roles
        # A plain list of those who were called is dated by --date, or by its name in the inbox.
        require(self.name, roles, staged.sheet.header, "customer", *([] if staged.is_dated else ["time"]))
        given_date = None if roles.get("time") else staged.options.date or staged.default_date
        columns = {
            "customer_id": staged.identifier("customer"),
            "contacted_on": literal(given_date) if given_date else staged.values.moment(roles["time"], "date"),
            "campaign": f"coalesce({staged.identifier('campaign')}, '(unnamed)')",
        }
        faults = [staged.unreadable("customer", "customer_id"), staged.rounded("customer")]
        faults += [] if given_date else [staged.unreadable("time", "contacted_on")]
        return RowRules(columns, faults, given_date=given_date)

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        coverage = Coverage.of_times(staged.warehouse, rows, "contacted_on")
        staged.notes.append(f"Contacts from {coverage.first} to {coverage.last}.")
        return coverage

    def store(self, staged: StagedLoad, rows: str, coverage: Coverage) -> Stored:
        super().store(staged, rows, coverage)
        return Stored(facts={"overlaps": []})

    def loads_at(self, point: PointInTime) -> list[Load]:
        return point.loads.touching(self.name, date.min, point.as_of - DAY)

    def rows(self, point: PointInTime) -> str:
        return f"""
            select customer_id, contacted_on, campaign, max(load_id) as load_id from {self.raw(point.warehouse)}
            where {is_in("load_id", ids(self.loads_at(point)))} and contacted_on < {literal(point.as_of)}
                and {snapshots.is_not_replaced(point.loads.active(self.name), "contacted_on")}
            group by all"""


SOURCE = Contacts()
