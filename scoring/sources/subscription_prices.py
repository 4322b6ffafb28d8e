"""What a subscription brings in each month, from whichever of its columns say."""

from collections.abc import Mapping

from scoring.base.errors import listed
from scoring.base.sqltext import name
from scoring.ingest import headers
from scoring.sources.roles import Role
from scoring.sources.subscription_columns import prefixed_role

_PRICE = prefixed_role("""mrr monthly_recurring_revenue mrr_amount monthly_price monthly_fee monthly_amount
    monthly_charge
    monthly_charges 月费 plan_amount amount price plan_price plan_unit_price unit_amount fee recurring_total
        recurring_amount order_total cost 价格 金额 arr annual_price
    annual_fee""")
_QUANTITY = prefixed_role("quantity plan_quantity")
_INTERVAL = prefixed_role(
    "interval plan_interval billing_interval billing_period_unit billing_period billing_cycle billing_frequency "
    "billing frequency cycle"
)
_INTERVAL_COUNT = prefixed_role("interval_count plan_interval_count billing_period")
# A pattern for each interval's name, and its months. The first that matches counts.
_MONTHS = {
    "half|semi|bi-?annu": "6",
    "year|annu|年": "12",
    "quarter|季": "3",
    "fortnight|bi-?week": "12 / 26",
    "week": "12 / 52",
    "da(y|ily)": "12 / 365",
}


def monthly_price(types: Mapping[str, str]) -> str | None:
    """SQL for a row's price by the month, from columns of these types; None if none is a price."""
    if not (prices := _of_type(_PRICE, types, "number")):
        return None
    column, price = prices[0], name(prices[0])
    if headers.has_word(column, "mrr|monthly|月费"):
        return price
    if headers.has_word(column, "arr|annual"):
        return f"{price} / 12"
    # Billing systems give the price of one seat for one period.
    for quantity in _of_type(_QUANTITY, types, "number")[:1]:
        price += f" * coalesce({name(quantity)}, 1)"
    for interval in _of_type(_INTERVAL, types, "text")[:1]:
        cases = " ".join(
            f"when regexp_matches({name(interval)}, '(?i){word}') then {months}" for word, months in _MONTHS.items()
        )
        price += f" / case {cases} else 1 end"
        price += f" / coalesce(try_cast(regexp_extract({name(interval)}, '[1-9][0-9]*') as integer), 1)"
        for count in _of_type(_INTERVAL_COUNT, types, "number")[:1]:
            price += f" / greatest({name(count)}, 1)"
    return price


def note(types: Mapping[str, str]) -> str:
    """What a load says about the columns that give a subscription's value."""
    if not (price := monthly_price(types)):
        return "No column is named as a price. For revenue_at_risk, name one as the churn job's `customer_value`."
    return f"Its monthly value comes from {listed(repr(column) for column in types if name(column) in price)}."


def _of_type(role: Role, types: Mapping[str, str], type_: str) -> list[str]:
    return role.matches([column for column in types if types[column] == type_])
