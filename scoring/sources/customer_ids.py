"""Customers' ids that a spreadsheet has changed, matched again with those already loaded."""

from scoring.base.sqltext import Relation, is_in
from scoring.sources.source import Source
from scoring.sources.staging import StagedLoad
from scoring.store.loads import ids

_SAMPLE_ROWS = 2_000


def loose(id_: str) -> str:
    """SQL for an id without what a spreadsheet or another system may change: case, punctuation and leading zeros."""
    return rf"ltrim(regexp_replace(regexp_replace(lower({id_}), '\.0$', ''), '[^\pL\pN]', '', 'g'), '0')"


def with_zeros(staged: StagedLoad, customers: Relation) -> str:
    """SQL for each row's id, with the leading zeros that every id loaded so far has and this file has lost."""
    id_, warehouse, earlier = staged.identifier("id"), staged.warehouse, staged.loads.active("customers")
    if not earlier:
        return id_
    has_width = """count(*) > 0 and bool_and(regexp_full_match(customer_id, '[0-9]+'))
        and min(length(customer_id)) = max(length(customer_id))"""
    last = f"{customers} where load_id = {earlier[-1].load_id}"
    if not warehouse.value(f"select {has_width} from (from {last} limit {_SAMPLE_ROWS})"):
        return id_
    width = warehouse.value(
        f"select max(length(customer_id)) from {last} having {has_width} and min(customer_id) < '1'"
    )
    is_short = f"regexp_full_match({id_}, '[0-9]+') and length({id_}) < {width or 0}"
    # Where some short ids have zeros of their own, the short ones are other customers.
    ((short, padded),) = warehouse.rows(
        f"select count(*), count(*) filter ({id_} like '0_%') from {staged.sheet.cells} where {is_short}"
    )
    if not short or padded:
        return id_
    staged.notes.append(f"{short:,} ids had lost their leading zeros, and have {width} digits again.")
    return f"case when {is_short} then lpad({id_}, {width}, '0') else {id_} end"


def as_loaded(staged: StagedLoad, customers: Relation) -> str:
    """SQL for each row's id as the customers' files spell it, where it is one customer's but for case or zeros."""
    id_, warehouse = with_zeros(staged, customers), staged.warehouse
    active = ids(staged.loads.active("customers"))
    if not active:
        return id_
    known = f"(select customer_id from {customers} where {is_in('load_id', active)})"
    strangers = warehouse.temp_table(
        "unknown ids",
        f"from (select distinct {id_} as written from {staged.sheet.cells}) anti join {known} on customer_id = written",
    )
    if not warehouse.count(f"{strangers} where written is not null"):
        return id_
    matches = warehouse.temp_table(
        "respelt ids",
        f"""select written, min(customer_id) as loaded from {strangers}
        join (select distinct customer_id from {known}) on {loose("customer_id")} = {loose("written")}
        group by written having count(*) = 1""",
    )
    # A few chance likenesses among many strangers, such as 1-23 and 12-3, are not one system's spelling.
    if (count := warehouse.count(matches)) < warehouse.count(strangers) / 4 or not count:
        return id_
    staged.notes.append(f"{count:,} ids differ from a customer's only in case, punctuation or zeros, and take that id.")
    return f"coalesce((select loaded from {matches} where written = {id_}), {id_})"


def with_one_spelling(staged: StagedLoad, source: Source, role: str) -> str:
    """SQL for each row's id, where an email address typed in several cases takes the spelling that was stored first."""
    id_, warehouse, cells = staged.identifier(role), staged.warehouse, staged.sheet.cells
    if not warehouse.count(f"(from {cells} limit {_SAMPLE_ROWS}) where contains({id_}, '@')"):
        return id_
    spellings = warehouse.temp_table(
        "spellings",
        f"""select lower(id) as lowered, arg_min(id, (load_id, id <> lower(id), id)) as kept from (
            select distinct {id_} as id, {staged.load_id} as load_id from {cells}
            union all select {source.person_column}, min(load_id) from {source.raw(warehouse)} group by 1
        ) where contains(id, '@') group by 1 having count(distinct id) > 1""",
    )
    if count := warehouse.count(spellings):
        staged.notes.append(f"{count:,} email addresses are typed in several cases, and each is taken as one customer.")
    return f"coalesce((select kept from {spellings} where lowered = lower({id_})), {id_})" if count else id_
