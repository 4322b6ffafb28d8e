"""What a load means: roles, dates, labels, repeats, bad rows and change over time."""

import re
from datetime import date

import pandas as pd
import pytest
from helpers import DAY, day, refusal

import scoring

EVENTS = "user_id,item_id,behavior,time\n"
MANY = "id,amount\n" + "".join(f"c{number},{number}\n" for number in range(300))


@pytest.mark.parametrize(
    ("kind", "content", "cause", "settling"),
    [
        ("customers", "id,joined\na,01/02/2024\nb,03/04/2024\n", "--date-order", {"date_order": "dmy"}),
        ("customers", "id;amount\na;1.234\nb;2.500\n", "--decimal", {"decimal": ","}),
        ("customers", "id,churn,exited\na,1,0\nb,0,0\n", "--col label=", {"columns": {"label": "Exited"}}),
        ("customers", "id,churn\na,gone\nb,here\n", "--churned", {"churned_value": "Gone"}),
        ("customers", "id,date\na,2024-01-05\nb,2024-03-09\n", "--date, or its column with --col date=", {"date": DAY}),
        ("customers", "id,month\na,6\na,7\n", "--year", {"year": 2024}),
        ("customers", "7,3.5\n8,4.5\n", "no header", {"columns": {"id": "column_1"}}),
        ("events", EVENTS + "u,i,pv,Nov 25 10:00\n", "--year", {"year": 2017}),
        (
            "events",
            EVENTS + "u,i,0,2024-01-01\nu,i,2,2024-01-01\n",
            "--behavior",
            {"behaviors": {"0": "pv", "2": "buy"}},
        ),
        ("events", "who,item,action,time\nu,i,pv,2024-01-01\n", "--col user=", {"columns": {"user": "who"}}),
        ("mortality", "region,year,rate\nA,2020,812\nA,2021,830\n", "--per", {"per": 100_000}),
        ("mortality", "Land,year,rate\nA,2020,8\nB,2020,9\n", "--col region=", {"columns": {"region": "land"}}),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(ws, kind, content, cause, settling):
    assert cause in refusal(ws, kind, content)
    assert ws.load(kind, content, **settling).row_count == content.count("\n") - ("column_1" not in str(settling))


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("customers", "", "empty"),
        ("customers", "id,amount\n", "no rows"),
        ("customers", "id,churn\na,yes\nb,no\nc,maybe\n", "has 'maybe', 'no' and 'yes'"),
        ("customers", "id,x\n1.23457E+18,1\n1.23458E+18,2\n", "lost digits"),
        ("customers", MANY + "c1,1\nc2,2\nc3\n,4\n", "4 of its 304 rows are bad"),
        ("customers", 'id,a,b\nc1,1,"open\nc2,2,x\nc3,3,y"\nc4,4,z\n', "not closed"),
        ("customers", EVENTS + "u,i,pv,2024-01-01\n", "looks like events"),
        ("customers", "region,year,rate\nA,2020,7\n", "looks like mortality"),
        ("customers", b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "not text"),
        ("events", MANY, "does not look like events"),
        ("mortality", "region,year,rate\nNorth,2020,7\nNORTH,2021,7\n", "Spell each one way"),
        ("customers", '# export\n{"id": 1}\n{"id": 2}\n```\n', "not a whole JSON object"),
        ("mortality", MANY, "does not look like mortality"),
        ("mortality", "region,year,rate\nA,2020,7\nA,2021,-7\nB,2020,7\n", "line 3 (A 2021)"),
        ("mortality", "region,year,cause,rate\nA,2020,heart,2\nA,2020,cancer,3\n", "A 2020 (lines 2, 3)"),
    ],
)
def test_bad_files_are_refused_whole(ws, kind, content, cause):
    assert cause in refusal(ws, kind, content)


def test_bad_rows_are_set_aside_with_their_line(ws):
    content = (
        "Export\n\n"
        + MANY.replace("c1,1\n", '"c\n1",1\n\nshort\n').replace("c7,7", "c7,about 7")
        + "c2,9\n,5\nTotal,44850\n"
    )
    loaded = ws.load("customers", content)
    assert (loaded.row_count, loaded.rejected_count) == (300, 3)
    assert ws.rows("select line, treatment, content from raw.set_aside order by line") == [
        (8, "bad row", "short"),
        (14, "value blanked", "c7,about 7"),
        (307, "bad row", "c2,9"),
        (308, "bad row", ",5"),
        (309, "not data", "Total,44850"),
    ]
    assert ws.rows("select amount from raw.customers where customer_id in ('c2', 'c7') order by customer_id") == [
        (2,),
        (None,),
    ]


def test_several_files_load_together_or_not_at_all(ws):
    files = [ws.file("id,x\na,1\n"), ws.file("id,y\nb,2\n")]
    with pytest.raises(scoring.ScoringError):
        scoring.load(ws.workspace, "customers", *files, ws.file(""))
    assert ws.column("describe raw.customers") == ["customer_id", "snapshot_date", "load_id", "churned"]
    ws.load("customers", "id,x\nold,1\n", date=DAY)
    scoring.load(ws.workspace, "customers", *files, options=scoring.LoadOptions(date=DAY, replace=True))
    assert ws.known("select customer_id, x, y from known.customers order by 1") == [("a", 1, None), ("b", None, 2)]


def test_a_dry_run_shows_and_stores_nothing(ws):
    shown = ws.cli("load", "customers", ws.file("Client ID;Joined;Fee\n007;31.01.2024;1,5\n"), "--dry-run")
    for part in ("id = Client ID", "As date: Joined", "007", "2024-01-31", "1.5"):
        assert part in shown
    assert (ws.count("loads"), ws.count("raw.customers")) == (0, 0)


def test_a_mapping_is_remembered(ws):
    ws.load(
        "customers",
        "ref,state,since\na,gone,01/02/2024\nb,here,\n",
        columns={"id": "ref", "label": "state"},
        churned_value="gone",
        date_order="mdy",
    )
    ws.load("customers", "STATE,Ref,Since\ngone,c,03/04/2024\n")
    assert ws.rows("select customer_id, churned, since from raw.customers where load_id = 2") == [
        ("c", True, date(2024, 3, 4))
    ]


def test_columns_that_change_between_loads(ws):
    ws.load("customers", "id,Monthly Fee,zip,vip,later,old\na,1,01234,yes,,x\n", date=day(-1))
    notes = " ".join(
        ws.load("customers", "ZIP,monthly_fee,ID,vip,later,new\n98765,2.5,b,pending,7,y\n", date=DAY).notes
    )
    assert re.search("New since.*'new'.*Missing since.*'old'.*'vip' was yes/no and is now text", notes)
    assert ws.known('select "Monthly Fee", zip, vip, later from known.customers order by 1') == [
        (1, "01234", "Yes", None),
        (2.5, "98765", "pending", 7),
    ]
    assert ws.known("select vip from known.customers", day(-1)) == [(True,)]

    shifted = "id,Monthly Fee\nc,Paris\nd,Rome\n"
    assert "--text 'Monthly Fee'" in refusal(ws, "customers", shifted)
    ws.load("customers", shifted, date=day(1), text_columns=("monthly fee",))
    assert ws.known('select "Monthly Fee" from known.customers order by 1', day(1)) == [
        ("1",),
        ("2.5",),
        ("Paris",),
        ("Rome",),
    ]
    scoring.unload(ws.workspace, 3)
    assert ws.known('select sum("Monthly Fee") from known.customers', day(1)) == [(3.5,)]


def test_odd_headers_and_ids_stay_text(ws):
    ws.load(
        "customers",
        'id,x,X,,"a""b\'; drop table raw.customers; '
        '--",load_id,line\n9007199254740993123,1,2,3,4,5,6\n007,1,2,3,4,5,6\n',
    )
    assert ws.column("describe raw.customers")[4:] == [
        "x",
        "X_2",
        "column_4",
        "a\"b'; drop table raw.customers; --",
        "load_id_2",
        "line",
    ]
    assert ws.column("select customer_id from raw.customers order by 1") == ["007", "9007199254740993123"]


def test_placeholder_dates_stretch_no_coverage(ws):
    ws.load("outcomes", "id,churn_date\na,2025-01-20\nb,9999-12-31\nc,\n")
    assert ws.rows("select data_from, data_through from loads") == [(date(2025, 1, 1), date(2025, 1, 20))]
    for item in "ab":
        ws.load("events", EVENTS + "".join(f"u,{item},pv,{at}\n" for at in ("0001-01-01", "2025-01-01", "9999-12-31")))
    assert ws.count("raw.events") == 6


def test_types_come_from_all_rows(ws):
    frame = pd.DataFrame({"id": range(100_001), "amount": 1, "note": "plain", "zip": "12345"}).astype(str)
    frame.iloc[-1, 1:] = ["2.5", "Chèque, posté", "01234"]
    ws.load("customers", frame.to_csv(index=False).encode("cp1252"), date=DAY)
    ws.load(
        "customers",
        ws.file(frame[["id"]].iloc[:-1].to_json(orient="records", lines=True) + '{"id": "x", "late": {"field": 1}}\n'),
        date=day(1),
    )
    assert ws.rows("select amount, note, zip from raw.customers where customer_id = '100000'") == [
        (2.5, "Chèque, posté", "01234")
    ]
    assert ws.column("""select "late.field" from raw.customers where customer_id = 'x'""") == [1]
