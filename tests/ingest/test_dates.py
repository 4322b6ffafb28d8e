"""Dates in cells and in files' names, and the zone that they are in."""

from datetime import date

import pandas as pd
import pytest
from helpers import DAY, refusal

from scoring.ingest.file_dates import file_date


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Wednesday, January 31st, 2024", "2024-01-31"), ("31-JAN-24", "2024-01-31"), ("31JAN2024", "2024-01-31"),
        ("Sept. 3, 2024", "2024-09-03"), ("2024-Feb-03", "2024-02-03"), ("3.2.2024", "2024-02-03"),
        ("2024.2.3", "2024-02-03"), ("20240203", "2024-02-03"), ("２０２４年２月３日", "2024-02-03"),
        ("2024-02", "2024-02-29"), ("02/2024", "2024-02-29"), ("Feb 2024", "2024-02-29"), ("2024M02", "2024-02-29"),
        ("202402", "2024-02-29"), ("2024年2月", "2024-02-29"), ("1 Mar 2024", "2024-03-01"),
        ("3. Januar 2024", "2024-01-03"), ("24年1月3日", "2024-01-03"), ("1/13/2024 24:00", "2024-01-14"),
        ("20240103 10", "2024-01-03"), ("2024010310", "2024-01-03"), ("1/13/2024 13:30 p.m.", "2024-01-13"),
        ("2024-02-03 23:30 GMT+1", "2024-02-04"), ("2024-02-03 11:30:00.25 pm", "2024-02-03"),
    ],
)  # fmt: skip
def test_spellings_of_a_day(ws, written, meant):
    ws.load("outcomes", pd.DataFrame({"customer_id": ["a"], "left_on": [written]}))
    assert ws.column("select outcome_date::varchar from raw.outcomes") == [meant]


@pytest.mark.parametrize(
    "written", ["2024-13-01", "31/31/2024", "30 Feb 2024", "2024", "2024-02-03 25:00", "2024-02-03 10:00 XYZ"]
)
def test_what_is_no_date_is_not_made_one(ws, written):
    assert "unreadable" in refusal(
        ws, "events", pd.DataFrame({"user": "u", "item": "i", "behavior": "pv", "time": [written] * 3})
    )


def test_dates_with_no_year_need_one(ws):
    log = pd.DataFrame({"user": "u", "item": "i", "behavior": "pv", "time": ["1111", "11月12日 09:30", "13 Nov"]})
    assert "--year" in refusal(ws, "events", log)
    ws.load("events", log, year=2014)
    assert ws.column("select day(event_at) from raw.events where year(event_at) = 2014 order by 1") == [11, 12, 13]


def test_two_digit_years_stay_in_the_past_only_where_the_column_reaches_far_back(ws):
    columns = {"dob": ["3/13/31", "3/13/01"], "naissance": ["3/13/44", "3/13/61"], "expires": ["3/13/31", "3/13/24"]}
    ws.load("customers", pd.DataFrame({"id": ["a", "b"], **columns}), date=DAY)
    assert ws.rows("select year(dob), year(naissance), year(expires) from raw.customers order by customer_id") == [
        (1931, 1944, 2031),
        (2001, 1961, 2024),
    ]


@pytest.mark.parametrize(
    ("header", "written"),
    [
        ("Timestamp (UTC)", "2025-01-01 02:00:00"), ("time_utc", "1/1/2025 2:00 AM"),
        ("Time (GMT-5)", "2024-12-31 21:00"),
        ("time (America/New_York)", "2024-12-31 21:00"), ("time (CST)", "2025-01-01 10:00"),
        ("Timestamp (UTC)", "2025-01-01T03:00:00+01:00"),
    ],
)  # fmt: skip
def test_a_zone_in_the_columns_name(ws, header, written):
    ws.load("events", f"user,item,behavior,{header}\nu,i,pv,{written}\n")
    assert ws.value("select event_at::varchar from raw.events") == "2025-01-01 10:00:00+08"


def test_the_cut_is_at_the_midnight_that_the_events_were_placed_by(ws):
    ws.set("scoring", timezone="America/Vancouver")
    ws.load("events", "user,item,behavior,time\nu,i,pv,2026-12-14 23:30\nu,i,buy,2026-12-15 00:30\n")
    assert ws.known("select behavior from known.events", date(2026, 12, 15)) == [("pv",)]


def test_an_overlap_after_a_change_of_zone_doubles_nothing(ws, events):
    ws.load("events", events[:500])
    ws.set("scoring", timezone="Europe/Paris")
    ws.load("events", events[:600])
    assert ws.count("raw.events") == 600


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("x_2025_04_28.csv", "04-28"), ("x 2025.4.28.csv", "04-28"), ("x20250428120000.csv", "04-28"),
        ("2025-04-01_to_2025-04-28.csv", "04-28"), ("20250401-20250428.csv", "04-28"), ("x-2025-03.csv", "03-31"),
        ("x_202503.csv", "03-31"), ("March 2025.xlsx", "03-31"), ("28-04-2025.csv", "04-28"),
        ("x 28Apr2025.csv", "04-28"),
        ("客户2025年4月28日.csv", "04-28"), ("x_05_04_2025.csv", "05-04"), ("x-2025-04-28_0130.csv", "04-28"),
        ("marketing 2025.csv", "05-05"), ("part-00017.csv", "05-05"), ("x_01-02-2025.csv", None),
        ("c_20250428_202512.csv", "04-28"), ("28th_April_2025", "04-28"), ("top10_2025", "05-05"),
        ("2025-04-01_to_04-28", None), ("2025_Jan-Mar", None), ("2025年4月1日-4月28日", None),
    ],
)  # fmt: skip
def test_the_date_in_a_files_name(name, meant):
    found = file_date(name, modified=date(2025, 5, 5))
    assert (None if found.is_unclear else f"{found.day:%m-%d}") == meant


@pytest.mark.parametrize("header", ["time (PST)", "time (UTC+05:30)", "time (UTC+15)"])
def test_an_unclear_zone_is_refused(ws, header):
    assert "full name" in refusal(ws, "events", f"user,item,behavior,{header}\nu,i,pv,2025-01-01 10:00\n")


def test_text_that_only_resembles_dates_stays_text(ws):
    texts = [
        "1.2.3",
        "17.1.2",
        "4010-03",
        "12-3456",
        "10/1000",
        "4-4-2",
        "1 2 3",
        "MAR1001",
        "1st 2024",
        "2024-01-03 10:20:99",
    ]
    loaded = ws.load("customers", pd.DataFrame({"id": ["a", "b"], **{f"c{at}": text for at, text in enumerate(texts)}}))
    assert set(loaded.types.values()) == {"text"}
