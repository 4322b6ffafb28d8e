"""Order exports, as buys among the events."""

import pytest
from helpers import day, holders, refusal

import scoring

LINES = """\
InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID,Country
1,A,2,2025-02-01 10:00,1.50,00017850,UK
1,A,2,2025-02-01 10:00,1.50,00017850,UK
1,B,1,2025-02-01 10:00,0,00017850,UK
C2,A,-2,2025-02-03 10:00,1.50,00017850,UK
3,A,1,2025-02-04 10:00,1.50,,UK
4,A,0,2025-02-04 11:00,1.50,other-buyer,FR
5,B,3,2025-02-05 11:00,2,other-buyer,FR
"""
BUYS = "select user_id, item_id, order_id, quantity, amount from known.orders order by all"


def test_free_repeated_and_returned_lines_are_buys_and_the_rest_are_counted(ws):
    said = " ".join(ws.load("orders", LINES).notes)
    assert ws.known(BUYS) == [
        *[("00017850", "A", "1", 2, 3)] * 2,
        ("00017850", "B", "1", 1, 0),
        ("other-buyer", "B", "5", 3, 6),
    ]
    assert ws.count("raw.events where behavior = 'buy'") == 4
    assert all(f"1 with {why}" in said for why in ("no customer", "a negative quantity", "a quantity of zero"))


def test_orders_with_no_items_overlap_without_counting_twice(ws):
    ws.load("orders", "customer,date,total\na,2025-02-01,5\na,2025-02-02,6\na,2025-02-02,-6\n")
    ws.load("orders", "customer,date,total\na,2025-02-02,6\nb,2025-02-03,7\n")
    assert ws.known("select user_id, amount from known.orders order by all") == [("a", 5), ("a", 6), ("b", 7)]
    scoring.unload(ws.workspace, 1)
    assert ws.known("select sum(amount) from known.orders") == [(13,)]


@pytest.mark.parametrize(("later_lines", "order"), [("{total}", "order_id"), ("", "order_id"), ("{total}", "Name")])
def test_the_total_of_a_whole_order_counts_once(ws, later_lines, order):
    rows = (
        f"{n},c{n},2025-02-01,A,{10 * n}\n{n},c{n},2025-02-01,B,{later_lines.format(total=10 * n)}\n"
        for n in range(1, 7)
    )
    ws.load("orders", f"{order},customer_id,created_at,sku,total\n" + "".join(rows))
    assert ws.known("select sum(amount) from known.orders") == [(210,)]


def test_orders_and_clicks_share_a_table_but_not_their_roles(ws):
    ws.load("orders", LINES)
    clicks = "user_id,item_id,behavior,time,Quantity\nu,A,pv,2025-02-06,7\nu,A,buy,2025-02-07,1\n"
    assert "load events" in refusal(ws, "orders", clicks)
    ws.load("events", clicks)
    assert ws.known("select count(*), sum(quantity) from known.events") == [(6, 16)]
    assert ws.known("select count(*) from known.orders") == [(5,)]
    assert "load orders" in refusal(ws, "events", LINES)


def test_a_buyer_is_erased_as_a_customer_and_stays_out(ws):
    (ws.path / "inbox/orders/orders.csv").write_text(LINES)
    ws.night(day(-20))
    scoring.erase(ws.workspace, customers=["other-buyer"])
    ws.load("orders", LINES.replace("2025-02", "2025-01"))
    assert holders(ws, "other-buyer") == []
    assert ws.count("raw.events") == 6


def test_an_email_address_in_another_case_is_the_same_customer(ws):
    ws.load("orders", "email,date\nAnn@x.org,2025-02-01\nbo@x.org,2025-02-01\nBO@x.org,2025-02-02\n")
    ws.load("orders", "email,date\nann@x.org,2025-02-03\n")
    assert ws.known("select user_id, count(*) from known.orders group by 1 order by 1") == [
        ("Ann@x.org", 2),
        ("bo@x.org", 2),
    ]
