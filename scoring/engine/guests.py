"""Finding an id that a shop gives to all its guests, which would otherwise pass for its best customer."""

from collections.abc import Sequence

from scoring.base.errors import listed
from scoring.base.sqltext import Relation
from scoring.store.database import Database

_PLACEHOLDERS = {"0", "-1", "guest", "anonymous", "unknown", "none", "walk-in", "游客", "散客"}
_FEWEST_PEOPLE = 30


def guest_ids(database: Database, rows: Relation, person: str, time: str) -> list[str]:
    """Those of the two busiest ids that are a placeholder, or have far more rows than anyone and act as a crowd."""
    busiest = database.rows(f"""
        select {person}, count(*), sum(count(*)) over (), count(*) over () from {rows}
        where {person} is not null group by 1 order by 2 desc, 1 limit 3""")
    if not busiest or busiest[0][3] < _FEWEST_PEOPLE:
        return []

    def is_crowd(id_: str) -> bool:
        """A crowd comes daily and buys across the range, where one large account keeps to its own items."""
        day, own = f"floor(epoch({time}) / 86400)", f"filter ({person} = $1)"
        tests = [f"count(distinct {day}) {own} > 0.8 * count(distinct {day})"]
        if "item_id" in database.types(rows):
            tests.append(f"count(distinct item_id) {own} >= least(count(*) {own}, count(distinct item_id)) / 4")
        return bool(database.value(f"select {' and '.join(tests)} from {rows}", [id_]))

    return [
        id_
        for id_, count, total, _ in busiest[:2]
        if count > 0.02 * total and (id_.lower() in _PLACEHOLDERS or (count > 4 * busiest[2][1] and is_crowd(id_)))
    ]


def guest_notes(ids: Sequence[str]) -> list[str]:
    note = f"Left out as standing for all guests: {listed(ids)}. If that is a real customer, set guest_ids = []."
    return [note] if ids else []
