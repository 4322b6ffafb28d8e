"""Backups and pruning."""

import shutil

import duckdb
import pytest
from helpers import DAY, day

import scoring


def test_a_backup_restores_and_runs(scored, tmp_path):
    before = scored.rows("from purchase_scores_history order by all")
    copy = scoring.backup(scored.workspace, tmp_path / "copy")
    with pytest.raises(scoring.ScoringError, match="already exists"):
        scoring.backup(scored.workspace, copy)
    shutil.rmtree(scored.path)
    shutil.copytree(copy, scored.path)
    scored.run("purchase", day(1))
    assert scored.rows(f"from purchase_scores_history where as_of <= '{DAY}' order by all") == before


def test_a_backups_results_read_its_own_history(scored, tmp_path):
    scored.run("churn", day(1))
    queries = ["from churn_scores order by all", "from churn_scores_history order by all"]
    before = [scored.rows(query) for query in queries]
    copy = scoring.backup(scored.workspace, tmp_path / "copy")
    shutil.rmtree(scored.path)
    with duckdb.connect(copy / "results.duckdb", read_only=True) as results:
        assert [results.execute(query).fetchall() for query in queries] == before
        assert results.execute("select subject from actions").fetchall() == [(str(copy),)]


def test_a_backup_has_the_files_that_jobs_name(ws, tmp_path):
    (ws.path / "maps").mkdir()
    for name in ("maps/regions.geojson", "maps/old.geojson"):
        (ws.path / name).write_text("{}")
    ws.set("mortality", geojson="maps/regions.geojson")
    copy = scoring.backup(ws.workspace, tmp_path / "copy")
    assert list((copy / "maps").iterdir()) == [copy / "maps/regions.geojson"]


def test_prune_shows_first_and_keeps_audit_rows_and_latest_scores(scored):
    latest, runs = scored.rows("from churn_scores order by all"), scored.count("runs")
    assert "Nothing was dropped" in scored.cli("prune", "--retention-days", 30)
    assert scored.count("churn_scores_history") == 2 * len(latest)
    scored.cli("prune", "--retention-days", 30, "--yes")
    assert scored.rows("select * exclude (is_current) from churn_scores_history order by all") == latest
    assert (scored.count("runs"), len(list(scored.path.rglob("*.parquet")))) == (runs, 3)
    with pytest.raises(scoring.ScoringError, match="can no longer be compared"):
        scoring.replay(scored.workspace, 1)
    scored.run("churn", day(-1), expect="unchanged")
