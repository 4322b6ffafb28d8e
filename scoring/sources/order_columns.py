"""An order export's roles, and each line's quantity, price and amount as SQL on its cells."""

from scoring.base.errors import ScoringError, swapping
from scoring.ingest import headers
from scoring.sources import event_columns
from scoring.sources.roles import CATEGORY_ID, ITEM_ID, PERSON_NAMES, Role
from scoring.sources.staging import StagedLoad

ROLES = {
    "user": Role(f"{PERSON_NAMES} buyer_id customer_email email email_address", is_text=True),
    "item": Role(f"{ITEM_ID.usual_names} stock_code product_code item_code article_id lineitem_sku", is_text=True),
    "category": CATEGORY_ID,
    "time": Role(
        f"""order_date ordered_at ordered_on order_time order_timestamp order_datetime invoice_date purchase_date
        purchased_at placed_at transaction_timestamp transaction_date transaction_time sale_date 下单时间 订单日期
            订单时间
        {event_columns.TIME.usual_names} created date_created"""
    ),
    "order": Role(
        """order_id order_number order_no invoice_no invoice_id invoice_number invoice basket_id transaction_id
        receipt_id order_# order_ref order 订单号 订单编号""",
        is_text=True,
    ),
    "quantity": Role("quantity qty units quantity_ordered order_quantity lineitem_quantity 数量 购买数量"),
    "price": Role("unit_price price item_price price_each item_cost lineitem_price 单价"),
    "amount": Role("""line_total line_amount amount sales_value sales sales_amount revenue net_amount total_price
        total_amount order_value order_total order_total_amount dollar_value value total 金额 实付金额"""),
}


def refuse_clicks(staged: StagedLoad) -> None:
    """Refuse an event log, whose views would all be taken for buys."""
    if "events" in staged.lookalikes and not (staged.options.columns or staged.predecessor):
        column = event_columns.BEHAVIOR.matches(staged.sheet.header)[0]
        if event_columns.has_views(staged, staged.sheet.cell(column)):
            raise ScoringError(
                f"By '{column}', not all of its rows are buys. Use `scoring load events`.",
                swapping("To load it as events", "orders", "events"),
            )


def figures(staged: StagedLoad) -> dict[str, str]:
    """SQL for whichever of `quantity`, `price` and `amount` the file gives. The amount may name the other two."""
    roles = staged.roles
    found = {role: staged.values.number(roles[role]) for role in ("quantity", "price", "amount") if roles.get(role)}
    if "amount" in found and _is_total_of_order(staged, found["amount"]):
        staged.notes.append(f"'{roles['amount']}' is the total of the whole order, and is counted once.")
        over = f"over (partition by {_order(staged)})"
        found["amount"] = f"max({found['amount']}) {over} / count(*) {over}"
    elif "amount" not in found and "price" in found:
        found["amount"] = "price * quantity" if "quantity" in found else "price"
    return found


def _order(staged: StagedLoad) -> str:
    """SQL for what the lines of one order share: its customer, and its number or else its time."""
    roles, cell = staged.roles, staged.sheet.cell
    return f"({cell(roles['user'])}, coalesce({staged.identifier('order')}, {cell(roles['time'])}))"


def _is_total_of_order(staged: StagedLoad, amount: str) -> bool:
    """Whether the orders of several lines have one amount, repeated on each or given on the first."""
    # With neither items nor numbers, each row is an order.
    if not {"order", "item", "price"} & staged.roles.keys() or headers.has_word(staged.roles["amount"], "line|item"):
        return False
    ((orders, alike, amounts),) = staged.warehouse.rows(f"""
        select count(*), count(*) filter (low = high), count(distinct low) from (
            select min(amount) as low, max(amount) as high
            from (select {_order(staged)} as id, {amount} as amount from {staged.sheet.cells} limit 50000)
            group by id having count(*) > 1)""")
    # A night's few orders cannot show it, and are read as the earlier ones were.
    is_shown = orders >= 5 and amounts > 1
    was_total = staged.remembered_about("amount").get("is_order_total", False) and alike == orders
    staged.facts["is_order_total"] = is_total = bool(alike >= 0.95 * orders if is_shown else was_total)
    return is_total
