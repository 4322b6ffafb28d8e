"""The purchase part of the report."""

from scoring.engine import classifiers
from scoring.engine.charts import Bars, Chart, Line, Lines, Section
from scoring.learning.arrays import Json
from scoring.purchase.days import PurchaseContext

_STEPS = {"view_count": "Views", "favourite_count": "Favourites", "cart_count": "Carts", "buy_count": "Buys"}


def section(context: PurchaseContext, artifact: Json, scores: str) -> Section:
    warehouse = context.warehouse
    ((total, labelled, users, expected),) = warehouse.rows(
        "select count(*), count(*) filter (label), count(distinct user_id) filter (label), sum(probability) "
        f"from {scores}"
    )
    funnel = warehouse.table(
        f"from results.purchase_funnel where run_id = (select any_value(run_id) from {scores}) order by day"
    ).records()
    ordinals = [day["day"].toordinal() for day in funnel]
    by_day = [Line(title, ordinals, [day[step] for day in funnel]) for step, title in list(_STEPS.items())[1:]]
    charts: list[Chart] = [
        Bars(
            f"The funnel, last {context.settings.recent_days} days",
            [(title, sum(day[step] for day in funnel)) for step, title in _STEPS.items()],
        ),
        Lines("Favourites, carts and buys by day", "", "Events", by_day, x_format="day"),
        classifiers.curve_chart(artifact, "precision_recall"),
        classifiers.importance_chart(artifact),
    ]
    when = "the day" if context.settings.horizon_days == 1 else f"{context.settings.horizon_days} days"
    detail = f"{labelled:,} of {total:,} rows are labelled; about {expected:,.0f} buys are expected among all of them."
    return Section(f"{users:,}", f"shoppers are the likeliest to buy within {when}", detail, charts)
