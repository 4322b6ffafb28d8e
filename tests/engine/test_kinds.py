"""A kind of job from another package, and a source in one new file."""

import os
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from helpers import DAY, command, day, holders

import scoring
from scoring.sources import builtin, catalog

PACKAGE = Path(__file__).with_name("fourth_kind")


@pytest.fixture
def site(tmp_path):
    """A folder in which the package is installed, with the entry points that its pyproject.toml declares."""
    (metadata := tmp_path / "site/spend_kind-1.0.dist-info").mkdir(parents=True)
    points = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]["entry-points"]["scoring.kinds"]
    (metadata / "METADATA").write_text("Name: spend-kind\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[scoring.kinds]\n" + "".join(f"{key} = {value}\n" for key, value in points.items())
    )
    shutil.copy(PACKAGE / "spend_kind.py", metadata.parent)
    return metadata.parent


@pytest.fixture
def run(ws, site):
    def with_the_kind(*arguments, expect=0):
        done = command("-w", ws.path, *arguments, expect=expect, env={**os.environ, "PYTHONPATH": str(site)})
        return done.stdout + done.stderr

    rows = [(f"payer-{number}", day(-back), number) for number in (1, 2, 3) for back in range(1, 29)]
    ws.table("payments", ws.file(pd.DataFrame(rows, columns=["customer", "paid_on", "amount"]), "payments.csv"))
    (ws.path / "jobs/weekly.toml").write_text('kind = "spend"\n')
    ws.write_sql(
        "spend",
        "select customer_id, sum(amount) as recent_spend from known.payments "
        "where paid_on >= getvariable('as_of') - 14 group by customer_id",
    )
    return with_the_kind


def test_a_fourth_kind_works_with_every_command(ws, run, tmp_path):
    assert "never run" in run("status", expect=1)
    run("backfill", "--from", day(-1), "--to", DAY)
    assert ws.rows("select customer_id, spend from spend_forecasts order by 1") == [
        (f"payer-{n}", 7 * n) for n in (1, 2, 3)
    ]
    assert (ws.value("select total from spend_totals"), ws.count("spend_forecasts_history")) == (42, 6)
    assert ws.value("select comment from duckdb_columns() where column_name = 'spend'") == "The expected amount."
    assert run("replay", 1) == "identical\n"
    assert "the day" in run("diff", 1, 2)
    assert "payments.csv" in run("explain", "weekly", "payer-2")
    run("export", "weekly", "--output", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").spend.tolist() == [21, 14, 7]
    run("report")
    assert "rows are in spend_forecasts" in (ws.path / "report.html").read_text()
    run("prune", "--retention-days", 0, "--yes")
    run("erase", "--customer", "payer-2", "--yes")
    assert (ws.count("spend_forecasts_history"), holders(ws, "payer-2")) == (2, [])


def test_a_kind_that_is_missing_or_broken_loses_nothing_and_stops_no_other(ws, run, site, rates):
    run("run", "--as-of", DAY)
    ws.load("mortality", rates)
    assert [outcome.status for outcome in scoring.run(ws.workspace, [], DAY)] == ["succeeded", "failed"]
    scoring.erase(ws.workspace, ["payer-2"])
    assert holders(ws, "payer-2") == []
    run("publish")
    assert ws.count("spend_forecasts_history") == 2
    (site / "spend_kind.py").write_text("import nowhere")
    assert "spend cannot be loaded" in run("run", "--as-of", day(1), expect=1)
    assert ws.column("select distinct as_of from mortality_forecasts") == [day(1)]


def test_the_manuals_new_source_is_one_file(ws, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/contributing.md").read_text()
    (tmp_path / "complaints.py").write_text(manual.split("```python\n")[1].split("```")[0])
    monkeypatch.setattr(builtin, "__path__", [*builtin.__path__, str(tmp_path)])
    monkeypatch.setattr(catalog, "built_in", catalog.built_in.__wrapped__)
    assert ws.known("from known.complaints") == []
    ws.load("complaints", "customer,date\nperson-1,2025-02-01\n")
    (ws.path / "inbox/complaints/more.csv").write_text("customer,date\nperson-2,2025-02-01\nperson-3,2025-03-01\n")
    ws.night()
    scoring.erase(ws.workspace, ["person-2"])
    assert ws.known("select customer_id from known.complaints") == [("person-1",)]
    assert holders(ws, "person-2") == []
    assert [source.source for source in scoring.status(ws.workspace).sources] == ["complaints"]
