"""The tables that a purchase job writes, and the views on them."""

from scoring.engine.outputs import Column, Output, ScoreTable, View
from scoring.workspace.bundled import bundled_sql

SCORES = ScoreTable(
    "purchase_scores",
    "Each purchase job's latest scores: one row per user and item in the job's window, or per its grain.",
    {
        "user_id": Column("varchar"),
        "item_id": Column("varchar", is_unique=True),
        "category_id": Column("varchar"),
        "probability": Column("double", is_unique=True),
        "label": Column("boolean"),
        "furthest_behavior": Column(
            "varchar",
            "The furthest step taken: pv, fav, cart or buy. Null for a user idle for longer than the look-back.",
        ),
        "window_start": Column("date", "The first day on which a buy counts: the as-of day."),
        "window_end": Column("date", "The day at whose start the window closes."),
    },
    key=("user_id", "item_id", "category_id"),
)
FUNNEL = Output(
    "purchase_funnel",
    "Events by day, for the days that purchase runs have looked at.",
    {
        "day": Column("date", "The day, in the workspace's zone."),
        "user_count": Column("bigint", "Users with any event."),
        "view_count": Column("bigint", "Views."),
        "favourite_count": Column("bigint", "Items made a favourite."),
        "cart_count": Column("bigint", "Items put in the cart."),
        "buy_count": Column("bigint", "Buys."),
    },
    key=("day",),
    gathered_by=bundled_sql("results/purchase_funnel.sql"),
)
RECOMMENDATIONS = Output(
    "purchase_recommendations",
    "Ten items, or categories at that grain, for every known user: their likeliest, filled up with what is selling "
    "now.",
    {
        "user_id": Column("varchar"),
        "rank": Column("bigint", "1 for the user's likeliest."),
        "item_id": Column("varchar"),
        "category_id": Column("varchar"),
        "probability": Column("double", "The chance of a buy, as in purchase_scores. Null for a best seller."),
        "label": Column("boolean"),
        "source": Column("varchar", "Why it is there: 'bought before', 'browsed' or 'best seller'."),
    },
    key=("user_id", "item_id", "category_id"),
)
SEGMENTS = Output(
    "user_segments",
    "One row per purchase job and known user, with their group.",
    {
        "user_id": Column("varchar"),
        "recency": Column("bigint", "Days since the user's last buy. Null if they have none."),
        "frequency": Column("bigint", "On how many days they have bought."),
        "value": Column("double", "The amount of all their buys. Null where the log has no amounts."),
        "likelihood": Column("double", "The chance of any buy within the job's horizon."),
        "segment": Column("varchar", "loyal, regular, slipping, new, bought once, lapsed, browsing or guests."),
    },
    key=("user_id",),
)
VIEWS = (
    View(
        "purchase_segments",
        "The users in the latest scores, grouped by behaviour and likelihood to buy.",
        bundled_sql("results/purchase_segments.sql"),
        {
            "behavior": "The furthest step that the user lately took on any item.",
            "likelihood": (
                "'likely' with a labelled row, 'possible' with at least the mean expected buys, else 'unlikely'."
            ),
            "user_count": "How many users the group has.",
            "expected_buys": "The sum of their probabilities.",
        },
    ),
)
