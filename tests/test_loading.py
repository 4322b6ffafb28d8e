"""What a load means: roles, dates, labels, repeats, bad rows and change over time."""

import re
from datetime import date

import pandas as pd
import pytest
from helpers import DAY, day

import scoring

EVENTS = "user_id,item_id,behavior,time\n"
MANY = "id,amount\n" + "".join(f"c{number},{number}\n" for number in range(300))


def refusal(ws, kind, content, **options):
    before = ws.count(f"raw.{kind}"), ws.count("loads")
    with pytest.raises(scoring.ScoringError) as refused:
        ws.load(kind, content, **options)
    assert (ws.count(f"raw.{kind}"), ws.count("loads")) == before
    return str(refused.value)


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
        ("customers", "id,churn\na,yes\nb,no\nc,maybe\n", "more than two values: 'maybe'"),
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


def test_files_of_a_date_add_up_and_the_later_wins(ws):
    first = ws.file("id,x\na,1\nb,2\n")
    ws.load("customers", first, date=DAY)
    ws.load("customers", "id,x\nb,3\nc,4\n", date=DAY)
    assert not ws.load("customers", first, date=DAY).is_new
    assert ws.known("select customer_id, x from known.customers order by 1") == [("a", 1), ("b", 3), ("c", 4)]
    ws.load("customers", first, date=DAY, replace=True)
    assert ws.known("select customer_id, x from known.customers order by 1") == [("a", 1), ("b", 2)]
    assert not ws.load("customers", first, date=DAY, replace=True).is_new
    assert "read differently" in refusal(ws, "customers", first, date=DAY, columns={"id": "x"})
    assert ws.load("customers", first, date=day(1)).is_new
    scoring.unload(ws.workspace, 4)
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


def test_overlapping_exports_count_once_and_survive_an_unload(ws):
    def held():
        return dict(ws.known("select item_id, count(*) from known.events group by 1"))

    def export(items):
        return EVENTS + "".join(f"u,{item},pv,2025-01-01 10:00\n" for item in items)

    for items in ("aab", "abbc", "ccd"):
        ws.load("events", export(items))
    assert ws.count("raw.events") == 7
    scoring.unload(ws.workspace, 1)
    assert held() == {"a": 1, "b": 2, "c": 2, "d": 1}
    ws.load("events", export("aae"))
    scoring.unload(ws.workspace, 2)
    assert held() == {"a": 2, "c": 2, "d": 1, "e": 1}


def test_placeholder_dates_stretch_no_coverage(ws):
    ws.load("outcomes", "id,churn_date\na,2025-01-20\nb,9999-12-31\nc,\n")
    assert ws.rows("select data_from, data_through from loads") == [(date(2025, 1, 1), date(2025, 1, 20))]
    for item in "ab":
        ws.load("events", EVENTS + "".join(f"u,{item},pv,{at}\n" for at in ("0001-01-01", "2025-01-01", "9999-12-31")))
    assert ws.count("raw.events") == 6


def test_events_of_no_use_are_skipped_and_are_not_bad(ws):
    rows = ["u,i,View", ",i,view", "u,,search", "u,i,remove_from_cart", "u,i,2", "u,i,加购", "u,i,purchase"]
    loaded = ws.load("events", EVENTS + "".join(f"{row},1511544070\n" for row in rows))
    assert (loaded.row_count, loaded.rejected_count) == (4, 0)
    assert "1 with no user" in " ".join(loaded.notes)
    assert ws.column("select behavior from raw.events") == ["pv", "fav", "cart", "buy"]


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("rate", 8),
        ("Deaths per 100,000,rate", None),
        ("rate_per_100k", 800),
        ("死亡率(‰)", 8),
        ("Rate (%)", 0.8),
        ("rate", "0.8%"),
        ("mx", 0.008),
    ],
)
def test_mortality_units(ws, header, value):
    content = f"region,year,{header}\nA,2020,{value}\n" if value else '"Deaths per 100,000"\nregion,2020,2021\nA,800,\n'
    ws.load("mortality", content)
    assert ws.rows("select region, year, round(rate, 9) from raw.mortality") == [("A", 2020, 8)]


def test_a_unit_that_changes_is_refused(ws):
    ws.load("mortality", "region,year,rate\nA,2020,8\nB,2020,9\n")
    assert "A on line 2 (81 against 8)" in refusal(ws, "mortality", "region,year,rate\nA,2021,81\nB,2021,92\n")


def test_a_statistics_bureau_layout(ws):
    text = "数据库：分省年度数据\n指标：人口死亡率(‰)\n地区,2025年,2024年,2023年\n"
    text += "北京市,,6.08,6.13\n天津市,,6.96,--\n注：根据抽样调查推算。\n"
    assert ws.load("mortality", text.encode("gbk")).rejected_count == 0
    assert ws.rows("select region, year, rate from raw.mortality order by all") == [
        ("北京市", 2023, 6.13),
        ("北京市", 2024, 6.08),
        ("天津市", 2024, 6.96),
    ]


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
