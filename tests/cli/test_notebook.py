"""The Python API as a notebook uses it."""

from datetime import date
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import DAY

import scoring

FRAME = pd.DataFrame(
    {
        "customer_id": ["007", "9007199254740993123", "C3"],
        "plan": pd.Categorical(["a", None, "b"]),
        "joined": pd.to_datetime(["2020-01-01", None, "2021-06-01"]),
        "seats": pd.array([1, None, 3], dtype="Int64"),
    }
)
STORED = "select customer_id, plan, joined, seats, snapshot_date from raw.customers order by 1"


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME.set_index("customer_id"), FRAME.iloc[[2, 0, 1]], pl.from_pandas(FRAME), pa.Table.from_pandas(FRAME)],
    ids=["pandas", "indexed", "reordered", "polars", "arrow"],
)
def test_frames_load_as_their_files_do(ws, frame):
    options = scoring.LoadOptions(date=str(DAY))
    scoring.load(ws.workspace, "customers", frame, options=options)
    assert ws.rows(STORED) == [
        ("007", "a", date(2020, 1, 1), 1, DAY),
        ("9007199254740993123", None, None, None, DAY),
        ("C3", "b", date(2021, 6, 1), 3, DAY),
    ]
    assert not scoring.load(ws.workspace, "customers", frame, options=options)[0].is_new


def test_mixed_columns_periods_and_pivots(ws, rates):
    mixed = pd.DataFrame({"id": [1, "B", 3.0], "month": pd.period_range("2024-01", periods=3, freq="M")})
    scoring.load(ws.workspace, "table", mixed, options=scoring.LoadOptions(name="t", columns={"time": "month"}))
    assert ws.rows("select id, month(month) from raw.t order by 2") == [("1", 1), ("B", 2), ("3", 3)]
    scoring.load(
        ws.workspace,
        "mortality",
        rates.eval("r = 1000 * deaths / exposure").pivot(index="region", columns="year", values="r"),
    )
    assert ws.count("raw.mortality") == len(rates)
    with pytest.raises(scoring.ScoringError, match="A dict cannot be loaded"):
        scoring.load(ws.workspace, "customers", {"id": [1]})


def test_a_result_is_what_duckdb_gives_in_each_form(scored):
    sql = """select 2::hugeint as a, 1.50 as a, uuid '123e4567-e89b-12d3-a456-426614174000' as u, interval 2 day as i,
        timestamptz '2025-01-01 00:00+00' as t, [1] as l, map {'k': true} as m, null as n, '{"a": 1}'::json as j"""
    result = scoring.query(scored.workspace, sql)
    assert result.rows == scored.rows(sql)
    assert result.rows[0][:2] == (2, Decimal("1.50"))
    assert list(result.df()) == result.arrow().column_names == list(result.columns) == [*"aauitlmnj"]
    assert scoring.query(scored.workspace, "from churn_scores limit 0").df().probability.dtype == float
    assert scoring.explain(scored.workspace, "mortality", "北京市", 2026)[0].arrow().num_rows > 3


def test_a_result_shows_a_little_and_keeps_text_as_text(scored):
    result = scoring.query(scored.workspace, "select '<b>' || repeat('x', 999) as \"<i>\", * from purchase_scores")
    assert len(repr(result)) < 4000
    assert f"[{len(result.rows):,} rows" in repr(result)
    assert "<b>" not in (page := result._repr_html_())
    assert "&lt;i&gt;" in page


def test_days_as_text_and_edited_settings_with_the_results_open(scored):
    workspace = scored.workspace
    with duckdb.connect(workspace.results_file, read_only=True) as open_:
        (outcome,) = scoring.run(workspace, "churn", "2025-03-02")
        assert (outcome.status, outcome.as_of) == ("succeeded", date(2025, 3, 2))
        assert scoring.query(workspace, "select max(as_of) from churn_scores").rows == [(outcome.as_of,)]
        assert open_.sql("select max(as_of) from churn_scores").fetchall() == [(DAY,)]
    assert scoring.query(workspace, "select count(*) from known.events", as_of=pd.Timestamp(DAY)).rows[0][0]
    with pytest.raises(scoring.ScoringError, match="'1/2/2025' is not a date"):
        scoring.run(workspace, "churn", "1/2/2025")
    scored.connect("deliver.list", job="churn", file="list.csv")
    assert scoring.deliver(workspace, "list")[0].status == "succeeded"
