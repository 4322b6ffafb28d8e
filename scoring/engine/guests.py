"""Finding an id that a shop gives to all its guests, which would otherwise pass for its best customer."""

from scoring.base.sqltext import Relation
from scoring.store.database import Database

_PLACEHOLDERS = {"0", "-1", "guest", "anonymous", "unknown", "none", "walk-in", "游客", "散客"}
_FEWEST_PEOPLE = 30


def guest_ids(database: Database, rows: Relation, person: str, time: str) -> list[str]:
    """Those of the two busiest ids that are a placeholder, or have far more rows than anyone and have them daily."""
    busiest = database.rows(f"""
        select {person}, count(*), sum(count(*)) over (), count(*) over () from {rows}
        where {person} is not null group by 1 order by 2 desc, 1 limit 3""")
    if not busiest or busiest[0][3] < _FEWEST_PEOPLE:
        return []

    def is_daily(id_: str) -> bool:
        day = f"floor(epoch({time}) / 86400)"
        query = f"select count(distinct {day}) filter ({person} = ?) > 0.8 * count(distinct {day}) from {rows}"
        return bool(database.value(query, [id_]))

    return [
        id_
        for id_, count, total, _ in busiest[:2]
        if count > 0.02 * total and (id_.lower() in _PLACEHOLDERS or (count > 4 * busiest[2][1] and is_daily(id_)))
    ]
