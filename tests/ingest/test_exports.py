"""Files as warehouses, Spark, Windows and spreadsheets write them."""

import gzip
import io
import sqlite3
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import DAY, day, refusal

import scoring


def parquet(table, **options):
    pq.write_table(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def book(sheets, merged=()):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    made.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_decimal_ids_bytes_and_spark_times(ws):
    table = pa.table(
        {
            "user_id": pa.array([Decimal(100)], pa.decimal128(38, 10)),
            "item_id": ["café".encode()],
            "behavior": ["pv"],
            "time": [datetime(2025, 1, 1, 2)],
            "price": pa.array([Decimal("10.50")], pa.decimal128(9, 4)),
        }
    )
    ws.load("events", parquet(table, use_deprecated_int96_timestamps=True))
    assert ws.rows("select user_id, item_id, event_at::varchar, price from raw.events") == [
        ("100", "café", "2025-01-01 10:00:00+08", 10.5)
    ]


def test_a_local_time_that_pandas_wrote_as_int96_stays_local(ws):
    frame = pd.DataFrame({"user_id": ["u"], "time": [datetime(2025, 1, 1, 2)]})
    ws.load("orders", parquet(pa.Table.from_pandas(frame), use_deprecated_int96_timestamps=True))
    assert ws.value("select event_at::varchar from raw.events") == "2025-01-01 02:00:00+08"


@pytest.mark.parametrize("is_zipped", [True, False])
def test_what_spark_and_windows_pack(ws, tmp_path, is_zipped):
    rows = pa.table({"customer_id": ["a"], "seats": [1]})
    members = {
        "out/_SUCCESS": b"",
        "out/_committed_1": b'{"added": []}',
        "out/Thumbs.db": b"\0\1",
        "out/desktop.ini": b"[x]",
        "out/snapshot_date=2025-01-31/.part-0.crc": b"\0",
        "out/snapshot_date=2025-01-31/part-0.parquet": parquet(rows),
        "out/snapshot_date=2025-01-31/part-1.parquet": parquet(rows[:0]),
        "out/snapshot_date=2025-02-28/part-0.csv.gz": gzip.compress(b"customer_id,seats\na,2\n"),
    }
    with zipfile.ZipFile(tmp_path / "out.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        archive.extractall(tmp_path)
    scoring.load(ws.workspace, "customers", tmp_path / ("out.zip" if is_zipped else "out"))
    assert ws.rows("select snapshot_date, seats from raw.customers order by 1") == [
        (date(2025, 1, 31), 1),
        (date(2025, 2, 28), 2),
    ]


def test_merged_cells_below_a_merged_title(ws):
    rows = [
        [],
        [None, "Report"],
        [None, "id", "region", "seats"],
        [None, 1, "N", 3],
        [None, 2, None, None],
        [None, 3, None, 5],
    ]
    ws.load("customers", book({"a": rows}, ["B2:D2", "C4:C5"]))
    assert ws.rows("select region, seats from raw.customers order by customer_id") == [("N", 3), ("N", None), (None, 5)]


@pytest.mark.parametrize(
    "text",
    [
        "id  town      seen                 fee\n--  --------  -------------------  ---\na   New York  2025-01-02 "
        "03:04:05  1,5\nb             2025-01-03 03:04:05  20\n",
        "  id       town                  seen   fee\n   a   New York   2025-01-02 03:04:05   1.5\n   b             "
        " 2025-01-03 03:04:05    20\n",
    ],
)
def test_columns_lined_up_with_spaces(ws, text):
    ws.load("customers", text)
    assert ws.rows("select customer_id, town, seen, fee from raw.customers order by 1") == [
        ("a", "New York", datetime(2025, 1, 2, 3, 4, 5), 1.5),
        ("b", None, datetime(2025, 1, 3, 3, 4, 5), 20),
    ]


def test_a_guess_of_cp1252_for_other_scripts_is_refused_and_a_named_encoding_is_remembered(ws):
    def export(encoding):
        return pd.DataFrame({"id": range(200), "plan": ["Плюс", "Да"] * 100}).to_csv(index=False).encode(encoding)

    assert "--encoding" in refusal(ws, "customers", export("cp1251"))
    ws.load("customers", export("cp1251"), encoding="cp1251", date=DAY)
    for offset, encoding in enumerate(["cp1251", "utf-8", "utf-16", "cp1251"], 1):
        ws.load("customers", export(encoding), date=day(offset))
    assert set(ws.column("select plan from raw.customers")) == {"Плюс", "Да"}


def test_a_named_sheet_is_remembered_until_the_workbook_gains_one(ws):
    sheets = {name: [["id", "seats"], ["a", seats]] for seats, name in enumerate(["old", "new"])}
    ws.load("customers", book(sheets), sheet="new", date=DAY)
    ws.load("customers", book(sheets), date=day(1))
    assert ws.column("select seats from raw.customers") == [1, 1]
    assert "--sheet" in refusal(ws, "customers", book(sheets | {"newer": sheets["old"]}))


@pytest.mark.parametrize(
    "query",
    [
        "drop table people", "with x as (select 1) delete from people returning *", "select 1; drop table people",
        "/* select */ update people set id = 1", "select * into copied from people", "pragma user_version = 7", "",
        "with x as (select 1) replace into people values ('b', 1, 2)", "vacuum",
    ],
)  # fmt: skip
def test_a_source_database_is_only_read(ws, tmp_path, query):
    with sqlite3.connect(source := tmp_path / "source.db") as connection:
        connection.executescript("create table people (id, \"update\", start); insert into people values ('a', 1, 2)")
    before, url = source.read_bytes(), f"sqlite:///{source}"
    with pytest.raises(scoring.ScoringError):
        scoring.load_query(ws.workspace, "customers", url, query)
    assert source.read_bytes() == before
    harmless = "-- drop\nselect id, \"update\", start, replace('drop;', 'x', 'y') as note from people; -- end"
    assert scoring.load_query(ws.workspace, "customers", url, harmless).row_count == 1


def test_aligned_text_with_a_title_a_count_and_names_of_two_words(ws):
    table = (
        "Customer ID  first name  city      plan\nC1           Ann         New York\nC2           Bo          "
        "Rome      gold\n"
    )
    ws.load("customers", f"Report for January\n\n{table}\n(2 rows affected)\n")
    assert ws.rows('select customer_id, "first name", city, plan from raw.customers order by 1') == [
        ("C1", "Ann", "New York", None),
        ("C2", "Bo", "Rome", "gold"),
    ]
    assert "do not line up" in refusal(ws, "customers", f"A report on all of our customers in January\n{table}")


@pytest.mark.parametrize(("word", "encoding"), [("A级", "gbk"), ("男", "cp932"), ("Wrocław", "cp1250")])
def test_a_few_foreign_words_are_read_rightly_or_refused(ws, word, encoding):
    content = pd.DataFrame({"id": range(200), "plan": [word, "basic"] * 100}).to_csv(index=False).encode(encoding)
    try:
        ws.load("customers", content)
    except scoring.ScoringError as error:
        assert "--encoding" in str(error)
    else:
        assert word in ws.column("select plan from raw.customers")


def test_a_frame_as_pandas_prints_it(ws):
    rows = [("C1", "Ann Lee", "New York"), ("C2", "Bo", "Oslo"), ("C3", "Cy de Vil", "Rome")]
    ws.load("customers", pd.DataFrame(rows, columns=["customer_id", "full name", "city"]).to_string(index=False))
    assert ws.rows('select customer_id, "full name", city from raw.customers order by 1') == rows
