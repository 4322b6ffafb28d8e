"""A list of ten for every known user, and how well such lists did."""

import duckdb

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, literal, with_inputs
from scoring.engine import features, lineage, parsing
from scoring.purchase import days
from scoring.purchase.days import PurchaseContext
from scoring.workspace.bundled import bundled_sql

LENGTH = 10
# Most lists are filled from the first few best sellers. Only those still short are tried against more.
_BEST_SELLERS = (2 * LENGTH, 200, 5_000)


def recommendations(context: PurchaseContext, scores: Relation, users: Relation) -> Relation:
    """A table of each user's likeliest rows of `scores`, filled up with what is selling now."""
    warehouse, settings = context.warehouse, context.settings
    thing = settings.row_key[-1]
    is_offered = f"{thing} is not null"
    if settings.unavailable_items:
        is_offered += f" and {thing} not in (from {_unavailable(context)})"
    bought = (
        f"(select user_id, {thing} from ({context.known('events')}) where behavior = 'buy' and "
        f"{literal(not settings.recommend_bought)})"
    )
    bought = warehouse.temp_table("bought", f"select distinct * from {bought}")
    offered = f"(from {scores} anti join {bought} using (user_id, {thing}) where {is_offered})"
    # Only the rows that can be among a user's first are sorted.
    least = f"(select user_id, max(probability, {LENGTH})[-1] as least from {offered} group by user_id)"
    listed = warehouse.temp_table(
        "lists",
        f"""select user_id, row_number() over (partition by user_id order by probability desc, item_id,
            category_id) as rank,
            item_id, category_id, probability, label, if(furthest_behavior = 'buy', 'bought before', 'browsed') as
                source
        from {offered} join {least} using (user_id) where probability >= least qualify rank <= {LENGTH}""",
    )
    selling = warehouse.temp_table("best sellers", _best_sellers(context, thing, is_offered))
    for count in _BEST_SELLERS:
        short = warehouse.temp_table(
            "short lists",
            f"""select user_id, count(rank) as length from {users} left join {listed} using (user_id)
            group by user_id having length < {LENGTH}""",
        )
        if not warehouse.count(short):
            break
        warehouse.execute(f"""
            insert into {listed} by name
            select user_id, length + row_number() over (partition by user_id order by place) as rank, item_id,
                category_id,
                false as label, 'best seller' as source
            from (from {short}, {selling} where place <= {count})
            anti join {listed} using (user_id, {thing}) anti join {bought} using (user_id, {thing})
            qualify length + row_number() over (partition by user_id order by place) <= {LENGTH}""")
        if warehouse.count(selling) <= count:
            break
    return listed


def _best_sellers(context: PurchaseContext, thing: str, is_offered: str) -> str:
    """A query for items or categories with their `place`: by buyers lately, where a buy fades over a week."""
    events = days.events_between(context, context.as_of - 91 * DAY, context.as_of)
    age = "(epoch(getvariable('as_of_at')) - epoch(event_at)) / 86400"
    context.warehouse.set_variables(context.variables())
    ids = "item_id, max(category_id) as category_id" if thing == "item_id" else "null::varchar as item_id, category_id"
    return f"""
        select * exclude (heat), row_number() over (order by heat desc, {thing}) as place from (
            select {ids}, round(sum(heat), 9) as heat from (
                select user_id, item_id, max(category_id) as category_id, max(exp(-{age} / 7)) as heat
                from {events} where behavior = 'buy' group by user_id, item_id)
            where {is_offered} group by {thing})
        qualify place <= {_BEST_SELLERS[-1]}"""


def _unavailable(context: PurchaseContext) -> Relation:
    """A table of the ids that the job's `unavailable_items` gives."""
    query, where = str(context.settings.unavailable_items), f"`unavailable_items` in jobs/{context.job.name}.toml"
    parsing.vet(query, where, features.known_tables(context))
    context.expose(lineage.sources_read(context, [query]))
    try:
        return context.warehouse.temp_table(
            "unavailable",
            f"select id::varchar from ({query.strip().removesuffix(';')}\n) as items(id) where id is not null",
        )
    except duckdb.ProgrammingError as error:
        cause = str(error).partition("\n\nLINE")[0]
        raise ScoringError(f"{where} failed: {cause}\nIn a table of products, the id is called item_id.") from None


def measured(context: PurchaseContext, lists: Relation, buys: Relation, users: Relation) -> dict[str, float]:
    """Recall and NDCG at ten, as means over those of the `users` who bought, each with their `weight`."""
    thing = context.settings.row_key[-1]
    query = with_inputs(
        bundled_sql("purchase/list_figures.sql"),
        lists=f"(select user_id, {thing} as thing, rank from {lists})",
        buys=f"(select user_id, {thing} as thing from {buys})",
        users=users,
    )
    (found,) = context.warehouse.table(query).records()
    return {name: value for name, value in found.items() if value is not None}
