"""The part of `evaluate` about whether a user buys at all: the job's own answer beside BG/NBD and recency."""

from datetime import date

import numpy as np

from scoring.base.calendar import DAY
from scoring.base.sqltext import Relation, is_in, stable_share
from scoring.base.table import Table
from scoring.learning.figures import Predictions, with_intervals
from scoring.purchase import bgnbd, days, users
from scoring.purchase.days import PurchaseContext

_MOST_USERS = 100_000


def compare(context: PurchaseContext, day: date, trained_at: date, predictions: Relation, drawn: Relation) -> Table:
    """A table of figures for the window after a past day, over every known user.

    `predictions` are the default's for the rows of the `drawn` users, who each have a `weight`.
    """
    warehouse, then, horizon = context.warehouse, context.at(day), context.settings.horizon_days
    guests, known = days.guests(context), users.known_users(then, users.idle_rates(then, trained_at))
    seen = days.events_between(then, day - context.settings.scored_days * DAY, day)
    share = min(1, _MOST_USERS / warehouse.count(known))
    # The drawn stand for all who have rows. The idle have none, and are sampled here.
    table = warehouse.arrow(f"""
        select likelihood, frequency, coalesce(recency, 1e6), coalesce(days_since_first_buy, 0), coalesce(weight, 1
            / {share}),
            user_id in ({days.buys(context, day, horizon, ["user_id"], guests)})
        from ({users.segments(known, predictions, guests)})
        join (select user_id, days_since_first_buy from {known}) using (user_id) left join {drawn} using (user_id)
        where not {is_in("user_id", guests)}
            and (weight is not null or (user_id not in (select user_id from {seen}) and
                {stable_share("user_id", "idle")} < {share}))
        order by user_id""")
    likelihood, frequency, recency, age, weight = (column.to_numpy().astype(float) for column in table.columns[:5])
    y, has_bought, by_bgnbd = table.column(5).to_numpy(), frequency > 0, np.zeros(len(weight))
    repeats, last = (frequency - 1)[has_bought], (age - recency)[has_bought]
    by_bgnbd[has_bought] = bgnbd.chance_of_buying(repeats, last, age[has_bought], weight[has_bought], horizon)
    rows = [
        {"method": method, **with_intervals(Predictions(score, y, y, weight), figures, np.arange(len(y)))}
        for method, score, figures in (
            ("default", likelihood, ("roc_auc", "calibration")),
            ("BG/NBD", by_bgnbd, ("roc_auc", "calibration")),
            ("recency", 1 / (1 + recency), ("roc_auc",)),
        )
    ]
    note = f"Over every user known on {day}. Calibration is predicted over actual buyers."
    return Table.of(rows, "Whether a user buys at all", note)
