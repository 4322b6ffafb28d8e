"""Files as people and programs save them."""

import csv
import gzip
import io
import json
import os
import sqlite3
import zipfile
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest
import xlwt
from helpers import DAY
from hypothesis import given, settings
from hypothesis import strategies as st

import scoring

HEADER = ["id", "town", "fee", "joined", "vip"]
ROWS = [
    ["007", "Köln, Süd", 1234.5, date(2024, 1, 31), True],
    ["008", "Besançon près de l'église", -0.25, date(2023, 2, 1), False],
    ["009", None, None, None, None],
    ["010", "Málaga", 7.0, date(2022, 12, 13), True],
]
STORED = "select columns(* exclude (snapshot_date, load_id, churned)) from raw.customers order by customer_id"


def delimited(rows, separator=",", ending="\n", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=ending, **options).writerows(rows)
    return stream.getvalue()


def xlsx(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{number}")
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("s")
    for line, row in enumerate(rows):
        for position, value in enumerate(row):
            sheet.write(
                line,
                position,
                value,
                xlwt.easyxf(num_format_str="yyyy-mm-dd" if isinstance(value, date) else "general"),
            )
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def zipped(**members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


FORMATS = {
    "csv": delimited,
    "tsv": lambda rows: delimited(rows, "\t", "\r\n").encode("utf-16"),
    "bars": lambda rows: delimited(rows, "|", quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "gzip": lambda rows: gzip.compress(delimited(rows).encode()),
    "zip": lambda rows: zipped(data=delimited(rows), README="About"),
    "parquet": lambda rows: pd.DataFrame(records(rows)).to_parquet(),
    "json": lambda rows: json.dumps(records(rows), default=str, indent=1),
    "json lines": lambda rows: "".join(
        json.dumps(row, default=str, ensure_ascii=False) + "\n" for row in records(rows)
    ),
    "xlsx": xlsx,
    "xls": xls,
}
SAVED = {
    **FORMATS,
    "wrapped json": lambda rows: json.dumps({"count": 4, "data": records(rows)}, default=str),
    "cp1252": lambda rows: delimited(rows, ";").encode("cp1252"),
    "utf-16be": lambda rows: delimited(rows).encode("utf-16-be"),
    "old mac": lambda rows: delimited(rows, ending="\r"),
    "sep line": lambda rows: "sep=;\n" + delimited(rows, ";"),
    "titles and notes": lambda rows: delimited(
        [["Customers", "", "", "", ""], ["Made:", "2025-01-01"], [], *rows, [], ["Source: billing"]]
    ),
    "empty rows": lambda rows: delimited([*rows[:2], [], [""] * 5, ["  "], *rows[2:], [""] * 5]),
    "header again": lambda rows: delimited([*rows[:3], rows[0], *rows[3:]]),
    "trailing separator": lambda rows: delimited([rows[0], *([*row, ""] for row in rows[1:])]),
    "spaces": lambda rows: "\n".join(", ".join("" if cell is None else f'"{cell}"' for cell in row) for row in rows),
    "workbook with a cover": lambda rows: xlsx(
        [["Read me"]], [[], [None, "Customers"], *([None, *row] for row in rows)]
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(ws, name):
    assert ws.load("customers", SAVED[name]([HEADER, *ROWS])).rejected_count == 0
    assert ws.rows(STORED) == list(map(tuple, ROWS))


@pytest.mark.parametrize("name", [*FORMATS, "titles and notes"])
def test_an_own_table_comes_through_every_reader(ws, name):
    ws.table("towns", SAVED[name]([HEADER, *ROWS]), time="")
    assert ws.rows("select id, town, fee, joined, vip from raw.towns order by id") == list(map(tuple, ROWS))


texts = st.text(
    st.characters(categories=["Lu", "Ll"], max_codepoint=0x17F) | st.sampled_from("中文 ,;|\"'\n\\=<"), max_size=8
).map(lambda text: f"t{text}x")
cells = st.tuples(
    st.none() | texts,
    st.none() | st.floats(-1e9, 1e9).map(lambda value: round(value, 4)),
    st.none() | st.dates(date(1950, 1, 1), date(2049, 1, 1)),
    st.none() | st.booleans(),
)


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=5)
@given(table=st.dictionaries(st.from_regex(r"[0-9]{1,19}", fullmatch=True), cells, min_size=3, max_size=15))
def test_random_tables_read_back(empty, tmp_path_factory, name, table):
    bench, rows = (
        empty.copy(tmp_path_factory.mktemp("random") / "ws"),
        sorted((id_, *values) for id_, values in table.items()),
    )
    bench.load("customers", FORMATS[name]([HEADER, *map(list, rows)]))
    assert bench.rows(STORED) == rows


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("gbk", "北京市朝阳区的客户"), ("cp932", "東京都の契約者データ①"), ("cp1252", "Chèque posté – 5 €")],
)
def test_encodings(ws, encoding, text):
    content = f"id,note\na,{text}\nb,{text}\n".encode(encoding)
    ws.load("customers", content)
    assert ws.column("select distinct note from raw.customers") == [text]
    with pytest.raises(scoring.ScoringError, match="--encoding"):
        ws.load("customers", content, encoding="utf-8")


def test_spellings_of_values(ws):
    columns = {
        "point": (["1,234.50", "$12", "(3.5)", "1e3", "N/A"], [1234.5, 12, -3.5, 1000, None]),
        "comma": (["1.234,5", "12,5 €", "1\u00a0000", "3-", "2.000"], [1234.5, 12.5, 1000, -3, 2000]),
        "share": (["12.3%", "５%", "−1 %", "-", "Unknown"], [0.123, 0.05, -0.01, None, None]),
        "flag": (["Y", "no", "TRUE", "是", " "], [True, False, True, True, None]),
        "country": (["NA", "None", "NULL", "no", "0012"], ["NA", "None", None, "no", "0012"]),
        "written": (
            ["31 Jan 2024", "January 31, 2024", "2024/1/31", "2024年1月31日", "31/01/24"],
            [date(2024, 1, 31)] * 5,
        ),
        "end_date": (["45322"] * 5, [date(2024, 1, 31)] * 5),
        "seen": (["1/31/2024 1:05 PM"] * 5, [datetime(2024, 1, 31, 13, 5)] * 5),
    }
    ws.load(
        "customers",
        delimited([["id", *columns], *zip("abcde", *(written for written, _ in columns.values()), strict=True)], ";"),
    )
    assert ws.rows(STORED) == list(zip("abcde", *(read for _, read in columns.values()), strict=True))


@pytest.mark.parametrize(
    "written",
    [
        "1511546400", "1511546400000", "1511546400.0", "2017-11-25 02", "2017-11-25\u00a002:00:00",
        "2017-11-24 18:00:00 UTC",
        "2017-11-24T18:00:00Z", "2017-11-24T13:00-05:00", "25.11.2017 02:00", "11/25/2017 2:00:00 AM", "20171125020000",
        "43064.083333333", "Sat, 25 Nov 2017 02:00:00 +0800",
    ],
)  # fmt: skip
def test_spellings_of_times(ws, written):
    ws.load("events", delimited([["用户ID", "商品ID", "行为类型", "时间戳"], ["u", "i", "pv", written]]))
    assert ws.column("select event_at::varchar from raw.events") == ["2017-11-25 02:00:00+08"]


def test_a_headerless_log_with_a_cut_last_line(ws):
    loaded = ws.load("events", "1,20,300,pv,1511546400\n1,20,300,pv,1511546400\n2,21,301,bu")
    assert (loaded.row_count, loaded.rejected_count) == (2, 1)
    assert ws.rows("select distinct user_id, item_id, category_id from raw.events") == [("1", "20", "300")]


def test_nested_objects_are_flattened_and_a_cut_line_is_set_aside(ws):
    rows = [
        {"id": "a", "plan": {"name": "x", "fee": {"net": 2}}, "tags": [1, 2]},
        {"id": "b", "plan": None, "tags": None},
    ]
    ws.load("customers", "".join(json.dumps(row) + "\n" for row in rows) + '{"id": "c", "pl', date=DAY)
    ws.load("customers", pd.DataFrame(rows).to_parquet(), date=DAY)
    assert (
        ws.rows("""select "plan.name", "plan.fee.net" from raw.customers where customer_id = 'a'""") == [("x", 2)] * 2
    )
    assert ws.rows("select line, reason from raw.set_aside") == [(3, "not a whole JSON object")]


def test_two_sheets_need_a_choice(ws):
    book = ws.file(xlsx([["id", "churn"], ["a", 0]], [["id", "churn"], ["b", 1]]), "book.xlsx")
    with pytest.raises(scoring.ScoringError, match="--sheet"):
        ws.load("customers", book)
    ws.load("customers", book, sheet="S1")
    ws.load("customers", book, sheet="s0")
    assert ws.column("select customer_id from raw.customers") == ["b", "a"]


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "id,x\na," + "x" * 3_000_000, "limit of 1 MB"),
        (lambda: "id,x\n" + "a,1\n" * 900_000 + 'b,"' + "x" * 20_000_000, "limit of 1 MB"),
        (lambda: ",".join(f"c{number}" for number in range(2001)) + "\n" + "1," * 2001, "2,000 columns"),
        (lambda: json.dumps([{f"k{number}": 1} for number in range(3000)]), "2,000 columns"),
        (lambda: "[" + '{"a":' * 50_000 + "1" + "}" * 50_000 + "]", "nested"),
        (lambda: gzip.compress(b"0" * 300_000_000, 1), "unpacks to over"),
        (far_cell, "cells"),
        (lambda: gzip.compress(b"id,x\n" + os.urandom(5000).hex().encode())[:-99], "damaged"),
        (lambda: xlsx([HEADER])[:-99], "damaged"),
        (lambda: b"PAR1 and no more", "Parquet"),
        (lambda: '[{"id": 1}, {"id": ', "not valid JSON"),
    ],
)
def test_input_past_a_limit_or_damaged_is_refused(ws, make, cause):
    assert cause in ws.cli("load", "customers", ws.file(make()), expect=1)
    assert ws.count("loads") == 0


def test_sqlite(ws, tmp_path):
    with sqlite3.connect(tmp_path / "crm.db") as connection:
        connection.execute("create table customers (id text, town text, fee real, joined text, vip text)")
        connection.executemany(
            "insert into customers values (?, ?, ?, ?, ?)",
            [[*row[:3], *(cell if cell is None else str(cell) for cell in row[3:])] for row in ROWS],
        )
    source = ("load", "customers", "--from-url", f"sqlite:///{tmp_path}/crm.db", "--query")
    ws.cli(*source, "select * from customers where id not like '%:x'")
    assert ws.rows(STORED) == list(map(tuple, ROWS))
    assert "Nothing changed" in ws.cli(*source, "select * from customers order by id desc")
    ws.cli("load", "table", "--name", "towns", *source[2:], "select id, town from customers")
    assert ws.count("raw.towns") == 4
    assert "no such table" in ws.cli(*source, "select * from nowhere", expect=1)


@pytest.mark.parametrize(
    "url", ["nosuchdb://me:hunter2@127.0.0.1/x", "me:hunter2", "postgresql://me:a@hunter2@127.0.0.1/x"]
)
def test_a_bad_address_never_shows_its_password(ws, url):
    assert "hunter2" not in ws.cli("load", "events", "--from-url", url, "--query", "select 1", expect=1)
