"""How a churn input may move in a healthy feed, judged from the same customers at two dates."""

from collections.abc import Mapping
from datetime import date

from scoring.base.sqltext import literal, name
from scoring.churn.settings import ChurnContext
from scoring.churn.snapshots import labels
from scoring.engine.input_checks import Movement
from scoring.engine.inputs import Input
from scoring.ingest import headers


def movement(context: ChurnContext, trained_on: date, input_: Input) -> Movement:
    """Whether the input ages, as tenure does, or adds up, as a lifetime total does, since the model's last snapshot."""
    # A total for the year to date starts again each year.
    if input_.type == "age" or headers.has_word(input_.column, "ytd|qtd|mtd"):
        return "counts"
    customers, newest = f"({context.known('customers')})", labels.snapshot_dates(context)[-1]
    types = context.warehouse.types(customers)
    column = input_.column
    # A change swings with the seasons, and its own column is checked.
    if column not in types and column.removesuffix("_change") in types:
        return "counts"
    if types.get(column) != "DOUBLE":
        return "steady"
    then, now = (
        f"(select customer_id, {name(column)} as value from {customers} where snapshot_date = {literal(day)})"
        for day in (trained_on, newest)
    )
    ((fell, rose, steps, ratios),) = context.warehouse.rows(f"""
        select
            avg((now.value < before.value)::integer),
            avg((now.value > before.value)::integer),
            quantile_cont(now.value - before.value, [0.1, 0.9]),
            quantile_cont(now.value / nullif(before.value, 0), [0.1, 0.9])
        from {now} as now join {then} as before using (customer_id)""")
    if fell is None or fell > 0.02 or rose < 0.5:
        return "steady"
    if steps[1] - steps[0] <= max(1, 0.1 * steps[0]) and steps[0] > 0:
        return "counts"
    # One factor for everyone is a new price list or unit, and no total.
    return "steady" if ratios and ratios[1] < 1.05 * ratios[0] else "grows"


def with_changes_credited(importance: Mapping[str, float]) -> dict[str, float]:
    """Each input's importance, with that of its change added."""
    return {name: share + importance.get(f"{name}_change", 0) for name, share in importance.items()}
