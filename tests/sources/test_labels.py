"""Who counts as a leaver: labels, statuses, leaving dates, and the days that an outcomes file covers."""

from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import DAY, day, refusal
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.base import calendar
from scoring.sources.leaving_words import yes_means
from scoring.sources.outcome_span import covered_span


def table(**columns):
    """Eight customers, of whom the first two have left."""
    return pd.DataFrame(
        {"customer_id": range(8), **{name: [left] * 2 + [stayed] * 6 for name, (left, stayed) in columns.items()}}
    )


def leavers(ws, source="customers"):
    return ws.column(f"select distinct customer_id from raw.{source} where churned order by 1")


@pytest.mark.parametrize(
    ("name", "means"),
    [
        *(
            (name, "stayed")
            for name in (
                "is_active",
                "Retained",
                "not_churned",
                "isActive",
                "isactive",
                "non-churner",
                "是否在网",
                "未流失",
            )
        ),
        *(
            (name, "left")
            for name in ("Churn?", "Churned (Yes/No)", "churn_or_not", "inactive", "not_renewed", "是否流失")
        ),
        ("active_churn", "both"),
        ("target", None),
    ],
)
def test_what_a_yes_means(name, means):
    assert yes_means(name) == means


@pytest.mark.parametrize(
    ("column", "values", "is_named"),
    [
        ("is_active", (0, 1), True),
        ("Retained", ("No", "Yes"), True),
        ("flag", ("true", "false"), True),
        ("Churn?", ("True.", "False."), False),
        ("Churn Y/N", ("Y", "N"), False),
        ("Account Status", ("Expired", "Active"), False),
        ("cancel_date", ("2025-01-05", ""), False),
        ("Cancelled At (UTC)", ("05.01.2025 10:00", "01.01.1900 00:00"), False),
        ("churn_date", (20250105, 0), False),
        ("canceled_at", (1736035200, 0), False),
        ("churn", ("2025-01-05", "No"), False),
        ("bye", ("2025-01-05", "0001-01-01"), True),
    ],
)
@pytest.mark.parametrize("source", ["customers", "outcomes"])
def test_a_label_is_read_by_its_meaning(ws, source, column, values, is_named):
    ws.load(source, table(**{column: values}), date=DAY, columns={"label": column} if is_named else {})
    assert leavers(ws, source) == ["0", "1"]
    assert source == "outcomes" or ws.count("raw.customers where not churned") == 6


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (table(flag=(0, 1)), {"columns": {"label": "flag"}}, "--churned 1 or --churned 0"),
        (table(status=("canceled", "paused")), {}, "--churned canceled"),
        (table(status=("canceled", "paused")), {"churned_value": "cancelled"}, "spelling"),
        (table(cancel_date=("2025-01-05", ""), closed_on=("2025-01-09", "")), {}, "--col label="),
    ],
)
def test_a_label_that_could_be_read_two_ways_is_refused(ws, frame, options, cause):
    assert cause in refusal(ws, "customers", frame, **options)


def test_a_reading_goes_with_its_column_and_a_new_value_is_not_guessed(ws):
    export = table(state=("canceled", "active"), seats=(1, 2))
    export.loc[[1, 7], "state"] = ["frozen", "paused"]
    ws.cli("load", "customers", ws.file(export), "--col", "label=state", "--churned", "Canceled", "--churned", "frozen")
    ws.load("customers", export.drop(columns="seats").assign(a=1, b=2, c=3), date=DAY)
    assert ws.count("raw.customers where churned") == 4
    assert "new value 'suspended'" in refusal(ws, "customers", export.replace("paused", "suspended"), date=day(1))
    ws.load("customers", table(churn=(1, 0)), date=day(2))
    assert leavers(ws) == ["0", "1"]


def test_a_rare_yes_that_becomes_the_majority_keeps_its_meaning(ws):
    ws.load("customers", table(flag=(1, 0)), date=day(-1), columns={"label": "flag"})
    ws.load("customers", table(flag=(1, 0)).iloc[:3], date=DAY)
    assert leavers(ws) == ["0", "1"]


def test_outcomes_take_the_leaving_date_among_others(ws):
    frame = table(
        date=("2020-01-01", "2020-01-01"), signup=("2020-01-01", "2020-01-01"), terminated=("2025-02-03", "9999-12-31")
    )
    ws.load("outcomes", frame)
    assert ws.rows("select outcome_date, count(*) from raw.outcomes group by 1") == [(date(2025, 2, 3), 2)]
    assert "--col date=" in refusal(ws, "outcomes", "id,created\na,2020-01-01\n")


def test_a_home_made_placeholder_is_not_guessed(ws):
    frame = pd.DataFrame({"id": range(40), "left_on": ["2000-01-01"] * 30 + [day(-back) for back in range(10)]})
    assert "2000-01-01 on 30 rows" in refusal(ws, "outcomes", frame)
    assert ws.load("outcomes", frame, columns={"label": ""}).row_count == 40


@pytest.mark.parametrize(("loaded", "written"), [("000123", "123"), ("AB-12", "ab12"), ("0077", "77.0")])
def test_ids_that_a_spreadsheet_changed_are_matched(ws, loaded, written):
    ws.load("customers", f"id,x\n{loaded},1\n", date=day(-1))
    ws.load("outcomes", f"id,churn_date\n{written},2025-02-01\n")
    assert leavers(ws, "outcomes") == [loaded]


def test_a_snapshot_gets_its_zeros_back_unless_short_ids_are_other_customers(ws):
    ws.load("customers", "id,x\n007,1\n123,1\n", date=day(-2))
    ws.load("customers", "id,x\n7,1\n123,1\n", date=day(-1))
    ws.load("customers", "id,x\n07,1\n7,1\n", date=DAY)
    assert ws.column("select list(customer_id order by customer_id) from raw.customers group by load_id order by "
"load_id") == [
        ["007", "123"], ["007", "123"], ["07", "7"],
    ]  # fmt: skip


@settings(max_examples=60)
@given(
    seed=st.integers(0, 999),
    monthly=st.sampled_from([15, 60, 400]),
    strays=st.lists(st.integers(120, 3000) | st.integers(-400, -120), max_size=2, unique_by=lambda back: back // 90),
)
def test_stray_dates_stretch_no_coverage(seed, monthly, strays):
    random, real = np.random.default_rng(seed), calendar.days(date(2024, 10, 1), date(2025, 1, 31))
    counts = Counter(random.choice(real, 4 * monthly))
    first, last = covered_span(counts + Counter(real[0 if back > 0 else -1] - back * calendar.DAY for back in strays))
    assert real[0] <= first <= min(counts)
    assert last == max(counts)


def test_coverage_by_months_and_quarters_and_from_the_middle_of_a_month():
    assert covered_span(dict.fromkeys([date(2024, 6, 30), date(2024, 9, 30), date(2024, 12, 31)], 90))[0] == date(
        2024, 6, 1
    )
    assert covered_span(dict.fromkeys(calendar.days(date(2025, 1, 15), DAY), 9))[0] == date(2025, 1, 15)


def test_leavers_marked_for_a_few_months_need_their_meaning_given(ws):
    rows = [
        (customer, f"2024-0{month}", customer < 4 and month > 1)
        for customer in range(9)
        for month in range(1, 4 if customer < 4 else 7)
    ]
    assert "--label-means" in refusal(ws, "customers", pd.DataFrame(rows, columns=["id", "month", "churn"]))


@pytest.mark.parametrize(
    ("column", "offset", "is_refused"),
    [
        ("last_login", 20, True),
        ("cancel_date", 20, True),
        ("visit", 20, True),
        ("renewal_date", 20, False),
        ("visit", 1, False),
        ("visit", 9000, False),
    ],
)
def test_a_table_whose_own_dates_are_later_than_it_is_refused(ws, column, offset, is_refused):
    frame = table(**{column: (day(offset), day(-5))})
    if is_refused:
        assert f"--planned {column}" in refusal(ws, "customers", frame, date=DAY)
    assert ws.load("customers", frame, date=DAY, planned=(column,) * is_refused).row_count == 8


def test_tables_of_one_date_are_joined_unless_their_ids_differ(ws, customers):
    billing, addons = customers[["customer_id", "monthly_charge", "churned"]], customers[["customer_id", "data_gb"]]
    ws.load("customers", billing, date=DAY)
    ws.load("customers", addons[:900], date=DAY)
    ws.load("customers", billing[:5].assign(monthly_charge=None), date=DAY)
    assert ws.known("select count(*), count(monthly_charge), count(data_gb) from known.customers") == [
        (1200, 1195, 900)
    ]
    assert ws.known("select count(*) from known.outcomes where churned is not null") == [(1200,)]
    assert "cannot be joined" in refusal(ws, "customers", pd.DataFrame({"id": range(900), "seats": 1}), date=DAY)
