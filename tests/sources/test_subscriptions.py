"""Exports of subscriptions, as billing systems and people write them."""

from datetime import date

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import DAY, day, refusal
from leaks import with_blind_names

import scoring
from scoring.sources.subscription_prices import monthly_price
from scoring.synthetic.business import Business

SPANS = "select customer_id, started_on::varchar, ended_on::varchar from known.subscriptions order by all"
STRIPE = """\
id,Customer ID,Plan,Quantity,Interval,Amount,Status,Created (UTC),Start (UTC),Start Date (UTC),Current Period End (UTC),\
Trial End (UTC),Canceled At (UTC),Cancel At Period End,Ended At (UTC)
sub_1,cus_a,pro,2,year,600.00,active,2024-01-05 09:00,2024-11-01 09:00,2024-01-05 09:00,2026-01-05 09:00,,,false,
sub_1,cus_a,addon,1,year,120.00,active,2024-01-05 09:00,2024-11-01 09:00,2024-01-05 09:00,2026-01-05 09:00,,,false,
sub_2,cus_b,basic,1,month,10.00,canceled,2024-03-10 20:00,2024-03-10 20:00,2024-03-10 20:00,2025-01-10 20:00,,2024-12-20 08:00,true,2025-01-10 20:00
sub_3,cus_c,basic,1,month,10.00,active,2024-06-15 01:00,2024-06-15 01:00,2024-06-15 01:00,2025-03-15 01:00,,2025-02-20 08:00,true,
sub_4,cus_d,basic,1,month,10.00,trialing,2025-02-25 01:00,2025-02-25 01:00,2025-02-25 01:00,2025-03-11 01:00,2025-03-11 01:00,,false,
sub_5,cus_e,basic,1,month,10.00,incomplete_expired,2025-02-01 01:00,2025-02-01 01:00,2025-02-01 01:00,2025-03-01 01:00,,,false,2025-02-02 00:00
"""  # noqa: E501
CHARGEBEE = """\
subscriptions.id,subscriptions.plan_id,subscriptions.status,subscriptions.start_date,subscriptions.created_at,\
subscriptions.started_at,subscriptions.cancelled_at,subscriptions.mrr,customers.id
s1,basic,active,,05-Jan-2024 10:00,05-Jan-2024 10:00,,10,a
s2,basic,cancelled,,06-Feb-2024 10:00,06-Feb-2024 10:00,06-Dec-2024 10:00,0,b
s3,basic,non_renewing,,07-Mar-2024 10:00,07-Mar-2024 10:00,07-Mar-2025 10:00,10,c
s4,basic,future,01-Apr-2025 00:00,20-Feb-2025 10:00,,,0,d
""" + "".join(f"t{n},pro,in_trial,,27-Feb-2025 10:00,27-Feb-2025 10:00,,0,x{n}\n" for n in range(9))
STRIPE_SPANS = [
    ("cus_a", "2024-01-05", None),
    ("cus_a", "2024-01-05", None),
    ("cus_b", "2024-03-11", "2025-01-11"),
    ("cus_c", "2024-06-15", None),
    ("cus_d", "2025-02-25", None),
]


def test_stripes_export_ends_when_the_service_does_and_keeps_the_notice(ws):
    ws.load("subscriptions", STRIPE, date=DAY)
    assert ws.known(SPANS) == STRIPE_SPANS
    of_b = """select ended_on, notice_on, "Status", "Current Period End (UTC)" from known.subscriptions
        where customer_id = 'cus_b'"""
    assert ws.known(of_b, date(2024, 12, 20)) == [(None, None, None, None)]
    assert ws.known(of_b, date(2024, 12, 21)) == [(None, date(2024, 12, 20), None, None)]
    assert ws.known('select max("Trial End (UTC)")::date from known.subscriptions', day(-2)) == [(date(2025, 3, 11),)]


def test_with_no_column_of_ends_a_cancellation_runs_to_the_end_of_its_period(ws):
    without = "".join(line.rpartition(",")[0] + "\n" for line in STRIPE.splitlines() if "expired" not in line)
    ws.load("subscriptions", without, date=DAY)
    assert ws.known(SPANS) == STRIPE_SPANS


def test_chargebees_export_and_an_end_after_its_date(ws):
    ws.load("subscriptions", CHARGEBEE, date=DAY)
    expected = [("a", "2024-01-05", None), ("b", "2024-02-06", "2024-12-06"), ("c", "2024-03-07", None)]
    assert ws.known(SPANS)[:3] == ws.known(SPANS, day(20))[:3] == expected


def test_a_home_made_file_with_placeholders_and_a_paid_through_date(ws):
    ws.load("subscriptions", "id,Joined,Churn date\n007,1/13/2024,9999-12-31\n008,2/1/2024,3/14/2024\n", date=DAY)
    assert ws.known(SPANS) == [("007", "2024-01-13", None), ("008", "2024-02-01", "2024-03-14")]
    scoring.unload(ws.workspace, 1)
    text = "member_id,start,paid_through,status\na,2024-01-01,2025-02-20,past_due\nb,2024-01-01,2024-07-01,expired\n"
    ws.load("subscriptions", text, date=DAY)
    assert ws.known(SPANS) == [("a", "2024-01-01", None), ("b", "2024-01-01", "2024-07-01")]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("{n},2023-01-01,2024-01-01,active", "running although their 'end_date' has passed"),
        ("{n},2023-01-01,,cancelled", "it is over, but it has no end"),
        ("{n},2023-01-01,last spring,cancelled", "'end_date' is unreadable"),
    ],
)
def test_ends_that_cannot_be_right_are_refused(ws, rows, cause):
    text = "customer_id,start_date,end_date,status\n" + "".join(rows.format(n=n) + "\n" for n in range(30))
    assert cause in refusal(ws, "subscriptions", text, date=DAY)


def test_an_old_export_with_no_date_is_not_taken_for_months_without_a_leaver(ws):
    table = Business(600, DAY, 30).export(DAY)["subscriptions"]
    ws.load("subscriptions", table)
    assert day(-3) <= ws.value("select data_through from loads") <= DAY
    later = table.assign(ended_at=table.ended_at.fillna(table.start_date + 500 * (day(1) - DAY)))
    assert "--date" in refusal(ws, "subscriptions", later.drop(columns="status"))


@pytest.mark.parametrize("key", ["", "subscription_id"])
def test_a_newer_export_corrects_spans_and_leaves_earlier_days_their_own_columns(ws, key):
    def export(rows, on):
        lines = [f"c{n},2024-01-01,,basic,s{n}" for n in range(3, 20)]
        ws.load(
            "subscriptions",
            "\n".join([f"customer_id,start_date,end_date,plan,{key or 'note'}", *rows, *lines]),
            date=on,
        )

    export(["a,2024-01-01,,basic,s0", "b,2024-02-02,,basic,s1", "c,2024-03-03,2024-06-01,basic,s2"], day(-10))
    export(["a,2024-01-01,,pro,s0", "b,2024-02-01,2025-02-10,basic,s1", "c,2024-03-03,,basic,s2"], DAY)
    # Loaded late, an older export overrules nothing.
    export(["a,2024-01-01,,free,s0", "b,2024-02-02,,basic,s1", "c,2024-03-03,,basic,s2"], day(-20))
    expected = [("a", "2024-01-01", None), ("b", "2024-02-01", "2025-02-10"), ("c", "2024-03-03", None)]
    assert ws.known(SPANS)[:3] == ws.known(SPANS, day(-5))[:3] == expected
    plans = [
        ws.known("select plan from known.subscriptions where customer_id = 'a'", day(n)) for n in (-30, -15, -5, 0)
    ]
    assert plans == [[("free",)], [("free",)], [("basic",)], [("pro",)]]
    scoring.unload(ws.workspace, 2)
    assert ws.known(SPANS)[1:3] == [("b", "2024-02-02", None), ("c", "2024-03-03", "2024-06-01")]


def test_a_list_of_changes_adds_to_the_export_before(ws):
    header = "customer_id,start_date,end_date\n"
    ws.load("subscriptions", header + "a,2023-01-01,2023-06-01\na,2024-01-01,\nb,2024-01-01,\n", date=day(-1))
    ws.load("subscriptions", header + "a,2024-01-01,2025-02-28\nc,2025-02-28,\n", date=DAY)
    assert ws.known(SPANS) == [
        ("a", "2023-01-01", "2023-06-01"),
        ("a", "2024-01-01", "2025-02-28"),
        ("b", "2024-01-01", None),
        ("c", "2025-02-28", None),
    ]


def blank_before_the_export(ws, columns):
    counts = ", ".join(f'count("{column}")' for column in columns)
    (row,) = ws.known(f"select {counts} from known.subscriptions", day(-100))
    return {column for column, count in zip(columns, row, strict=True) if not count}


@pytest.mark.parametrize("seed", range(8))
def test_columns_as_of_the_export_are_found_whatever_their_names(ws, seed):
    table, names, rewritten = with_blind_names(Business(1200 + 400 * seed, DAY, 60 + 5 * seed, seed), DAY, seed)
    loaded = ws.load("subscriptions", table, date=DAY)
    found = blank_before_the_export(ws, names)
    assert {names[column] for column in found} == rewritten
    assert all(repr(column) in " ".join(loaded.notes) for column in found)


def test_exports_of_several_days_settle_which_columns_change(ws):
    business = Business(2000, DAY, 60)
    for on in (day(-60), DAY):
        table = business.export(on)["subscriptions"][["customer_id", "start_date", "ended_at"]]
        # One gives nothing away by itself, and the other only looks as if it had been written late.
        table = table.assign(
            mood=(table.index * 7919 + on.day * table.index) % 101, kind=business.end[table.index] < 10**6
        )
        ws.load("subscriptions", table, date=on)
        assert blank_before_the_export(ws, ["mood", "kind"]) == {"mood" if on == DAY else "kind"}


def test_a_column_that_is_rewritten_days_after_the_end_stays_out(ws):
    business = Business(2000, DAY, 60)
    for on in (day(-60), day(-30), DAY):
        table = business.export(on)["subscriptions"][["customer_id", "start_date", "ended_at"]]
        is_tidied = table.ended_at < str(on - 35 * (day(1) - DAY))
        ws.load("subscriptions", table.assign(owner=is_tidied.map({True: "nobody", False: "sales"})), date=on)
    assert blank_before_the_export(ws, ["owner"]) == {"owner"}


def test_a_cancellation_beside_a_paid_through_date_is_a_notice_and_a_passed_term_has_lapsed(ws):
    rows = ["a,2024-01-01,2025-02-10,2025-03-10", "b,2024-01-01,2024-05-10,2024-06-01", "c,2024-01-01,,2024-09-01"]
    rows += [f"x{n},2024-01-01,,2025-03-20" for n in range(3)]
    ws.load("subscriptions", "\n".join(["Member No,joined,cancelled_on,paid_until", *rows]), date=DAY)
    assert ws.known("select ended_on::varchar, notice_on::varchar from known.subscriptions order by customer_id")[
        :4
    ] == [
        (None, "2025-02-10"),
        ("2024-06-01", "2024-05-10"),
        ("2024-09-01", None),
        (None, None),
    ]


def test_an_inactive_row_with_no_end_and_a_planned_end_that_moves_are_refused(ws):
    rows = "".join(f"{n},2023-01-01,,{'Yes' if n % 2 else 'No'}\n" for n in range(20))
    assert "'Active' says that it is over" in refusal(ws, "subscriptions", "id,start,end,Active\n" + rows, date=DAY)
    rows = "".join(f"{n},{2020 + n % 5}-06-01,2025-06-01\n" for n in range(20))
    assert "moves at each renewal" in refusal(ws, "subscriptions", "id,start,end\n" + rows, date=DAY, planned=("end",))


def test_a_cheap_plan_that_leaves_sooner_is_no_running_total(ws):
    random = np.random.default_rng(0)
    price, start = (
        random.choice([9, 29, 99], 4000),
        pd.Timestamp(DAY) - pd.to_timedelta(random.integers(1, 900, 4000), "D"),
    )
    end = pd.Series(start + pd.to_timedelta(random.exponential(60 * price**0.6).round(), "D"))
    table = {"id": range(4000), "start": start, "end": end.where(end < str(DAY)), "price": price, "order_total": price}
    ws.load("subscriptions", pd.DataFrame(table), date=DAY)
    assert blank_before_the_export(ws, ["price", "order_total"]) == set()


@pytest.mark.parametrize(
    ("interval", "price"),
    [
        ("month", 10),
        ("3 months", 30),
        ("Every 6 Months", 60),
        ("2 years", 240),
        ("Annual", 120),
        ("Fortnightly", 120 / 26),
        ("semi-annual", 60),
    ],
)
def test_a_price_is_by_the_month(interval, price):
    sql = monthly_price({"Amount": "number", "Billing": "text"})
    row = duckdb.execute(f'select {sql} from (select ? as "Amount", ? as "Billing")', [price, interval]).fetchall()
    assert row[0][0] == pytest.approx(10)
