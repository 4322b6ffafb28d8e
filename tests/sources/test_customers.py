"""Customer snapshots: their dates, and loads of one date."""

from datetime import date

import pytest
from helpers import DAY, day, refusal

import scoring


def test_files_of_a_date_add_up_and_the_later_wins(ws):
    first = ws.file("id,x\na,1\nb,2\n")
    ws.load("customers", first, date=DAY)
    ws.load("customers", "id,x\nb,3\nc,4\n", date=DAY)
    assert ws.known("select customer_id, x from known.customers order by 1") == [("a", 1), ("b", 3), ("c", 4)]
    assert ws.load("customers", first, date=DAY).is_new
    ws.load("customers", "id,x\nd,5\n", date=DAY)
    assert not ws.load("customers", first, date=DAY).is_new
    assert ws.known("select x from known.customers order by customer_id") == [(1,), (2,), (4,), (5,)]
    ws.load("customers", first, date=DAY, replace=True)
    assert ws.known("select customer_id, x from known.customers order by 1") == [("a", 1), ("b", 2)]
    assert not ws.load("customers", first, date=DAY, replace=True).is_new
    assert "read differently" in refusal(ws, "customers", first, date=DAY, columns={"id": "x"})
    assert ws.load("customers", first, date=day(1)).is_new
    scoring.unload(ws.workspace, 6)
    assert ws.load("customers", first, date=day(1)).is_new


def test_a_file_with_no_ids_matches_no_other(ws):
    assert "numbered by load and row" in " ".join(ws.load("customers", "x,churn\n1,0\n1,0\n", date=DAY).notes)
    ws.load("customers", "x,churn\n1,0\n2,1\n", date=DAY)
    assert ws.known("select count(distinct customer_id) from known.customers") == [(4,)]


@pytest.mark.parametrize(
    "dated",
    [
        "year,month\na,2024,1\na,2024,2",
        "年月\na,2024年1月\na,2024年2月",
        "period\na,202401\na,202402",
        "month\na,Jan 2024\na,2024-02",
    ],
)
def test_a_bare_month_is_its_last_day(ws, dated):
    ws.load("customers", f"id,{dated}\n")
    assert ws.column("select snapshot_date from raw.customers order by 1") == [date(2024, 1, 31), date(2024, 2, 29)]
