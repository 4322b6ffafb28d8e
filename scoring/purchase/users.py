"""Every known user: what they have bought, how likely they are to buy, and their group."""

from datetime import date

from scoring.base.calendar import start_of
from scoring.base.sqltext import Relation, is_in, literal, with_inputs
from scoring.purchase import days
from scoring.purchase.days import PurchaseContext
from scoring.workspace.bundled import bundled_sql

# So many users' worth of the band before steady a band's rate.
_PRIOR_USERS = 10
_BANDS = 14


def _idle_band(context: PurchaseContext, last_event_at: str) -> str:
    """SQL for a position from 1, which rises each time that the days since a user's last event double."""
    idle_days = f"(epoch({literal(start_of(context.as_of, context.zone))}) - epoch({last_event_at})) / 86400"
    return f"least(floor(log2({idle_days} + 1))::integer + 1, {_BANDS})"


def idle_rates(context: PurchaseContext, cutoff: date) -> list[float]:
    """For each band of idle days, the share of users who bought in the window after a past day.

    It is the likelihood of those who have been idle for too long to have a row of features.
    """
    then = context.at(cutoff)
    buyers = days.buys(context, cutoff, context.settings.horizon_days, ["user_id"], ())
    counts = {
        band: (bought, total)
        for band, bought, total in context.warehouse.rows(f"""
            select {_idle_band(then, "last_event_at")}, count_if(user_id in ({buyers})), count(*)
            from (select user_id, max(event_at) as last_event_at from ({then.known("events")}) group by 1) group by
                1""")
    }
    rate, rates = (
        (sum(bought for bought, _ in counts.values()) + 0.5) / (sum(total for _, total in counts.values()) + 1),
        [],
    )
    for band in range(1, _BANDS + 1):
        bought, total = counts.get(band, (0, 0))
        own = (bought + _PRIOR_USERS * rate * (0.7 if band > max(counts, default=0) else 1)) / (total + _PRIOR_USERS)
        rate = float(min(own, rate) if band > 4 else own)
        rates.append(rate)
    return rates


def known_users(context: PurchaseContext, rates: list[float] | None) -> Relation:
    """A table of each user's `recency`, `frequency`, `value` and `idle_likelihood`."""
    context.warehouse.set_variables({"as_of": context.as_of})
    query = with_inputs(bundled_sql("purchase/users.sql"), events=f"({context.known('events')})")
    likelihood = f"{literal(rates)}[{_idle_band(context, 'last_event_at')}]" if rates else "null::double"
    return context.warehouse.temp_table("known users", f"select *, {likelihood} as idle_likelihood from ({query})")


def segments(known: Relation, predictions: Relation, guests: list[str]) -> str:
    """A query for `user_segments`. `predictions` has each row's `probability` and `user_probability`."""
    users = f"(select *, {is_in('user_id', guests)} as is_guest from {known})"
    return with_inputs(bundled_sql("purchase/segments.sql"), users=users, predictions=predictions)
