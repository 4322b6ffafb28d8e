"""Each shortcut in reading must give what the careful reading gives."""

import csv
import io
import json
from contextlib import ExitStack
from datetime import UTC, date, datetime
from decimal import Decimal
from unittest import mock

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scoring import LoadOptions, ScoringError
from scoring.ingest import cells, headers, profiles, surveys
from scoring.ingest.moments import as_instants
from scoring.ingest.readers import archives, blocks, files, parquet
from scoring.ingest.sheet import Reading
from scoring.store.database import Database

TEXTS = st.sampled_from(
    [
        "a",
        "7",
        "1.50",
        "",
        " ",
        " a",
        "a ",
        "a b",
        "a,b",
        'a"b',
        "a\nb",
        "a\r\nb",
        "\ta",
        "é",
        "e\u0301",
        "中\u3000",
        "{",
        "N/A",
    ]
)
VALUES = st.one_of(TEXTS, st.sampled_from([None, True, 3, 1.5, 10**25, [1, "a"], {"x": 1}, {"x": {"y": "b"}}, {}]))


def carefully():
    """No block is regular, no column keeps a type, and nothing is known of any."""
    stack = ExitStack()
    stack.enter_context(mock.patch.object(blocks, "line_breaks", side_effect=blocks.Irregular))
    stack.enter_context(mock.patch.object(surveys.Survey, "including", return_value=surveys.Survey()))
    stack.enter_context(mock.patch.object(parquet, "kept_type", return_value=None))
    stack.enter_context(mock.patch.object(cells, "_time_type", return_value=None))
    return stack


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read_text(text):
        file = tmp_path_factory.mktemp("quick") / "file"
        file.write_bytes(text.encode())
        reading = Reading(database, file.parent, LoadOptions(encoding="utf-8"), headers.Vocabulary(["id"]))
        try:
            sheet = files.read_part(archives.Part("file", file), reading)
        except ScoringError as error:
            return str(error)
        return sheet.header, sorted(sheet.text_rows()), database.rows(f"from {sheet.aside} order by line")

    with Database() as database, mock.patch.object(blocks, "BLOCK_BYTES", 40):
        yield read_text


@settings(max_examples=60)
@given(
    st.lists(st.one_of(*[st.lists(TEXTS, min_size=3, max_size=3)] * 5, st.lists(TEXTS, max_size=5)), max_size=20),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "x,y,z", 'x,y,"z', "x,y"]),
)
def test_delimited_text_gives_the_same_rows_and_lines(read, rows, ending, last):
    csv.writer(text := io.StringIO(), lineterminator=ending).writerows(
        [["id", "b", "c"], *[["1", "x", "y"]] * 30, *rows]
    )
    with carefully():
        careful = read(text.getvalue() + last)
    assert read(text.getvalue() + last) == careful


@settings(max_examples=40)
@given(
    st.lists(st.dictionaries(st.sampled_from(["id", "b", "n", "B", "new"]), VALUES, max_size=2), max_size=3),
    st.sampled_from(["", "", "", "\n", "null\n", '{"id": 1']),
)
@example([{"id": " a", "b": 10**25, "n": {"x": [1, "a"]}}, {}, {"n": None}], "")
@example([{"n": {"x": 1, "late": 2}}], "")
@example([{"b": {"x": 1}}], "")
def test_json_lines_give_the_same_rows_and_lines(read, records, last):
    usual = [{"id": "a", "b": 1.5, "n": {"x": None}}] * 12
    text = "".join(f"{json.dumps(record)}\n" for record in [*usual, *records]) + last
    with (
        mock.patch("scoring.ingest.readers.json_records._SAMPLE_LINES", 1),
        mock.patch.object(blocks, "BLOCK_BYTES", 80),
    ):
        with carefully():
            careful = read(text)
        assert read(text) == careful


AMOUNTS = st.one_of(
    st.from_regex(r"[-+]?[019]{0,4}([.,][019]{0,4})?", fullmatch=True),
    st.from_regex(r"-?[01]{14,17}", fullmatch=True),
    st.sampled_from(["1e3", " 7", "N/A", "1.2.3", "1,234.5", "$5", "01.02.2024", "yes", "１２"]),
)


@settings(max_examples=40)
@given(st.lists(AMOUNTS, min_size=30, max_size=80), st.sampled_from([0, 40]))
def test_amounts_judged_by_their_shapes_have_the_same_forms(tmp_path_factory, amounts, most_apart):
    file = tmp_path_factory.mktemp("amounts") / "file"
    file.write_text("".join(f"{n};{text}\n" for n, text in enumerate(["amount", *"123", *amounts])), encoding="utf-8")
    found = []
    with Database() as database, mock.patch.multiple(profiles, SAMPLE_ROWS=3, _MOST_COLUMNS_APART=most_apart):
        reading = Reading(database, file.parent, LoadOptions(encoding="utf-8"), headers.Vocabulary(["amount"]))
        sheet = files.read_part(archives.Part("file", file), reading)
        for by_shape in (True, False):
            with mock.patch.object(profiles.Profile, "seldom_repeats", by_shape):
                profile = profiles.Profiler(sheet, None).profiles(["c1"])["c1"]
            found.append((profile.counts, profile.examples, profile.is_plain))
    assert found[0] == found[1]
    assert found[0][0].total() == 3 + sum(map(bool, amounts))


def test_typed_columns_store_what_their_text_would(ws):
    columns = {
        "id": pa.array([1, 2, 2**63 + 1], pa.uint64()),
        "made_at": pa.array([1_700_000_000_123_456_789] * 3, pa.timestamp("ns")),
        "count": pa.array([-1, None, 7], pa.int8()),
        "card": [4_000_000_000_000_001, 1, None],
        "share": [1.234, float("nan"), float("inf")],
        "large": [1e300, -0.0, 5e-324],
        "single": pa.array([0.1, 2, None], pa.float32()),
        "price": [Decimal("1.10"), Decimal("20.00"), None],
        "flag": [True, False, None],
        "nothing": pa.nulls(3, pa.float64()),
        "joined_date": [20240131, 20240201, None],
        "born_on": [date(1980, 1, 2), None, date(1990, 3, 4)],
        "ends_on": [date(9999, 12, 31), date(1, 1, 1), date(2024, 3, 4)],
        "seen_at": [datetime(2024, 1, 2, 23, 30, tzinfo=UTC), None, datetime(2024, 7, 2, tzinfo=UTC)],
        "plan": pa.array([" a", "", "NULL"]).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), file := ws.path.parent / "typed.parquet")
    quick = ws.table("quick", file, time="made_at", key="id")
    with carefully():
        careful = ws.table("careful", file, time="made_at", key="id")
    assert quick.types == careful.types
    rows = "select columns(* exclude (load_id, load_row))::varchar from raw.{} order by id"
    assert ws.rows(rows.format("quick")) == ws.rows(rows.format("careful"))


@pytest.mark.parametrize("zone", ["UTC", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "Europe/London"])
def test_local_times_are_placed_as_a_cast_places_them(zone):
    with Database() as database:
        database.set_zone(zone)
        times = "select range as v0 from range(timestamp '2011-01-01', timestamp '2012-06-01', interval 13 minute)"
        rows = database.temp_table("times", f"{times} union all values (null), (timestamp '1895-02-03 04:05:06.7')")
        assert not database.count(f"{rows} where {as_instants(database, 'v0', rows)} is distinct from v0::timestamptz")


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M+0530"])
@pytest.mark.parametrize("last", [None, "2024-02-30", "2024-01-05 02", "5 Jan 2024"])
def test_iso_times_are_read_by_a_cast(ws, monkeypatch, form, last):
    times = pd.date_range("2024-01-01", periods=300, freq="4111s").strftime(form).tolist()
    table = pd.DataFrame({"id": range(301), "made_at": [*times, times[0]], "seen_at": [*times, last]})
    monkeypatch.setattr(profiles, "SAMPLE_ROWS", 50)
    ws.table("quick", table, time="made_at")
    monkeypatch.setattr(profiles.Profiler, "iso_times", lambda self, cell: None)
    ws.table("careful", table, time="made_at")
    quick, careful = (
        ws.rows(f"select id, made_at, seen_at from raw.{name} order by 1") for name in ("quick", "careful")
    )
    assert quick == careful
    assert ws.count("raw.set_aside") == 2 * (last == "2024-02-30")
