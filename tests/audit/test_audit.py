"""query, explain, replay, diff and export."""

import re
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import pytest
from helpers import DAY, day, run_of

import scoring

ODD_IDS = ["007", "9007199254740993123", "=HYPERLINK(1)", "+4479460000", "<b>x</b>"]


@pytest.mark.parametrize(
    "sql",
    [
        "delete from audit.runs",
        "copy (select 1) to '{}/scoring.toml'",
        "select 1; copy (select 1) to '{}/x.csv'",
        "explain analyze copy (select 1) to '{}/history/x.csv'",
        "attach '{}/other.duckdb'",
        "set enable_external_access = true",
        "with gone as (delete from audit.runs returning *) from gone",
        "from enable_logging(storage = 'file', storage_path = '{}/history')",
        "from read_text('{}/scoring.toml')",
    ],
)
def test_a_query_cannot_change_the_workspace(scored_once, tmp_path, sql):
    ws = scored_once.copy(tmp_path / "ws")
    scoring.status(ws.workspace)
    before = {file: file.read_bytes() for file in ws.path.rglob("*") if file.is_file() and ".scoring" not in file.parts}
    for warehouse in (False, True):
        with pytest.raises(scoring.ScoringError):
            scoring.query(ws.workspace, sql.format(ws.path), warehouse=warehouse)
    assert {
        file: file.read_bytes() for file in ws.path.rglob("*") if file.is_file() and ".scoring" not in file.parts
    } == before


def test_reading_statements_work(scored):
    for sql in (
        "describe runs",
        "show tables",
        "summarize churn_scores",
        "explain from runs",
        "pivot runs on job using count(*) group by as_of",
        "from runs;",
    ):
        assert scoring.query(scored.workspace, sql).rows


def test_the_recipes_run(scored):
    recipes = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[2] / "docs/analysts.md").read_text(), re.DOTALL)
    assert len(recipes) >= 8
    assert sum(bool(scoring.query(scored.workspace, recipe).rows) for recipe in recipes) >= len(recipes) - 3


@pytest.mark.parametrize(
    ("job", "key", "facts"),
    [
        ("churn", "customer_id from churn_scores", ["contract", "Month-to-month", "customers.csv"]),
        ("purchase", "user_id, item_id from purchase_scores", ["hours_since_cart", "events.csv"]),
        (
            "mortality",
            "region, year::varchar from mortality_forecasts",
            ["national path", "Similar regions", "rates.csv"],
        ),
    ],
)
def test_explain(scored, job, key, facts):
    (parts,) = scored.rows(f"select {key} order by {'probability desc' if job != 'mortality' else '1 desc'} limit 1")
    shown = scored.cli("explain", job, *parts)
    for fact in (*facts, "up", "cutoff", str(day(-1)), "sql_hash"):
        assert fact in shown
    score = dict(scoring.explain(scored.workspace, job, parts[0], as_of=day(-1))[0].rows)
    assert score["as_of"] == day(-1)
    with pytest.raises(scoring.ScoringError, match=f"Near matches: .*{parts[0]}"):
        scoring.explain(scored.workspace, job, parts[0] + "x")


def test_replay_ignores_all_that_came_later(scored, customers, events, rates):
    scored.load(
        "customers", customers.assign(contract="Two year", has_autopay="maybe", extra=1), date=day(-1), replace=True
    )
    scored.load("events", events.assign(behavior="buy"))
    scored.load("mortality", rates.assign(deaths=rates.deaths * 1.2))
    for load_id in (1, 2, 3):
        scoring.unload(scored.workspace, load_id)
    scored.set("scoring", timezone="UTC")
    for file in (*scored.path.glob("jobs/*"), *scored.path.glob("sql/features/*")):
        file.write_text("broken")
    assert all(scoring.replay(scored.workspace, run_id).is_identical for run_id in range(1, 7))
    assert scored.cli("replay", 4) == "identical\n"
    assert scored.count("runs") == 6


def test_replay_fails_on_a_tampered_score(scored):
    run_id, victim = scored.rows("select run_id, customer_id from churn_scores")[0]
    with duckdb.connect(scored.path / "warehouse.duckdb") as connection:
        connection.execute(
            f"update results.churn_scores set probability = probability + 0.001 where customer_id = '{victim}'"
        )
    shown = scored.cli("replay", run_id, expect=1)
    assert "1 moved" in shown
    assert victim in shown


def test_diff_counts_the_rows_and_names_the_cause(scored, customers):
    stayers, old = customers.query("churned == 'No'").drop(columns="churned"), run_of(scored, "churn")
    tonight = pd.concat([stayers.iloc[3:], stayers.iloc[:2].assign(customer_id=["N1", "N2"])])
    tonight.iloc[0, tonight.columns.get_loc("support_calls")] += 4
    scored.load("customers", scored.file(tonight, "tonight.csv"), date=DAY)
    new = scored.run("churn", restate=True).run_id
    found = scoring.diff(scored.workspace, old, new)
    assert (found.added, found.gone, found.moved) == (2, 3, 1)
    assert found.notes == ["Cause: data added to customers: load 4 (tonight.csv)."]
    assert dict(scoring.explain(scored.workspace, "churn", stayers.customer_id.iloc[0])[0].rows)["as_of"] == day(-1)

    scored.set("churn", label_rule="fixed", threshold=0)
    scored.edit_sql("churn", "select newest.*,", "select newest.*, 1 as one,")
    unlabelled = scored.count("churn_scores where not label")
    found = scoring.diff(scored.workspace, new, scored.run("churn", restate=True).run_id)
    assert found.relabelled == unlabelled
    assert [note.split(":")[1].strip() for note in found.notes] == ["model", "SQL", "settings"]
    assert "one kind" in scored.cli("diff", old, run_of(scored, "purchase"), expect=1)


def test_exports_keep_ids_exact_and_formulas_as_text(ws, customers, tmp_path):
    odd = customers.query("churned == 'No'").iloc[:5].assign(customer_id=ODD_IDS, region="@SUM(1)")
    ws.set("churn", keep_columns=["=region"])
    ws.load("customers", pd.concat([customers, odd]).rename(columns={"region": "=region"}), date=DAY)
    ws.run("churn")
    for name in ("out.csv", "out.parquet", "out.xlsx"):
        assert scoring.export(ws.workspace, "churn", tmp_path / name, where="customer_id not like 'C%'") == 5
    assert set(pd.read_parquet(tmp_path / "out.parquet").customer_id) == set(ODD_IDS)
    as_csv = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert set(as_csv.customer_id) == {id_.replace("=", "'=") for id_ in ODD_IDS}
    assert set(as_csv["'=region"]) == {"'@SUM(1)"}
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert {cell.value for cell in cells if cell.data_type == "s"} >= {*ODD_IDS, "=region", "@SUM(1)"}
    assert "no file" not in ws.cli("export", "churn", "-o", tmp_path / "x.csv", "--where", "nonsense", expect=1)
    assert not (tmp_path / "x.csv").exists()
