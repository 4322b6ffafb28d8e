"""The report's part about the data: each source, what was left out, and the pulls and deliveries."""

import re
from datetime import date
from zoneinfo import ZoneInfo

from scoring.base.errors import counted
from scoring.base.table import Table
from scoring.ingest.sheet import VALUE_BLANKED
from scoring.operations.status import Status
from scoring.store.models import Model
from scoring.store.warehouse import Warehouse

# Of a model's notes, only these are about columns and tables. Others may name an id.
_LEFT_OUT = re.compile(r"Left out ((?:'|the table |the days ).*?)(?:: (.*))?\.", re.DOTALL)


def tables(warehouse: Warehouse, status: Status, models: dict[str, Model]) -> list[Table]:
    today = warehouse.workspace.today()
    return [
        _sources(status, today),
        _rows_left_out(warehouse),
        _columns_left_out(models),
        _transfers(warehouse, status),
    ]


def _sources(status: Status, today: date) -> Table:
    rows = [
        [each.source, str(each.data_through), _age(each.data_through, today), ", ".join(each.read_by) or "no job"]
        for each in status.sources
    ]
    note = "The newest day in each source, and the jobs whose latest scores read it."
    return Table(["Source", "Data through", "Age", "Read by"], rows, "Sources", note)


def _age(day: date, today: date) -> str:
    days = (today - day).days
    return "in the future" if days < 0 else "today" if not days else counted(days, "day")


def _rows_left_out(warehouse: Warehouse) -> Table:
    """Counts alone, since the reasons of single rows quote their values."""
    found = warehouse.rows(f"""
        select kind, sum(row_count), sum(rejected_count), sum(skipped_count), coalesce(sum(blanked), 0)
        from audit.loads left join (
            select load_id, count(*) as blanked from raw.set_aside where treatment = '{VALUE_BLANKED}' group by 1
        ) using (load_id)
        where withdrawn_at is null group by 1 order by 1""")
    rows = [[source, *(f"{count:,}" for count in counts)] for source, *counts in found if any(counts[1:])]
    note = (
        "A bad row could not be read, or repeats a key. A skipped one is sound but of no use, as a return or a guest's "
        "order is. A blanked value was not of its column's type. The table raw.set_aside has the bad and the blanked."
    )
    return Table(["Source", "Loaded", "Bad", "Skipped", "Values blanked"], rows, "Rows left out", note)


def _columns_left_out(models: dict[str, Model]) -> Table:
    rows = [
        [job, found[1], found[2] or ""]
        for job, model in models.items()
        for note in model.notes
        if (found := _LEFT_OUT.fullmatch(note))
    ]
    note = "These would have told a model the future, or had nothing to teach it."
    return Table(["Job", "Left out", "Why"], rows, "Columns and tables left out", note)


def _transfers(warehouse: Warehouse, status: Status) -> Table:
    settings = warehouse.workspace.settings
    last = {(each.step, each.name): each for each in status.transfers}
    rows = []
    for step, name in [*(("pull", name) for name in settings.pull), *(("delivery", name) for name in settings.deliver)]:
        if not (each := last.get((step, name))):
            rows.append([f"{step} {name}", "has not run", "", ""])
            continue
        when = f"{each.finished_at.astimezone(ZoneInfo(settings.timezone)):%Y-%m-%d %H:%M}" if each.finished_at else ""
        rows.append([f"{step} {name}", each.status, when, "" if each.row_count is None else f"{each.row_count:,}"])
    note = "The last attempt of each that brought or sent rows, failed or recovered."
    return Table(["Step", "Result", "When", "Rows"], rows, "Pulls and deliveries", note)
