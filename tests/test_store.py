"""The schema, migrations and the published copy."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from helpers import DAY, Bench, day
from old_schema import downgrade

import scoring
from scoring.store import tables
from scoring.store.database import Database
from scoring.store.warehouse import alchemy_connection


def test_plain_alembic_builds_the_tables_that_the_code_expects(tmp_path):
    environment = {**os.environ, "SCORING_WORKSPACE": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-m", "alembic", "upgrade", "head"],
        cwd=Path(__file__).parent.parent,
        env=environment,
        check=True,
    )
    columns = """select table_schema, table_name, column_name, data_type, is_nullable from information_schema.columns
        where table_schema <> 'main' order by 1, 2, ordinal_position"""
    with Database(tmp_path / "warehouse.duckdb") as migrated, Database() as declared:
        declared.execute("create schema raw; create schema results; create schema audit")
        with alchemy_connection(declared) as connection:
            tables.metadata.create_all(connection)
            assert migrated.rows(columns) == declared.rows(columns)
        assert migrated.value("from alembic_version") == tables.REVISION


def test_an_older_workspace_is_backed_up_and_migrated_whole(scored):
    before = scored.rows("from churn_scores_history order by all")
    downgrade(scored.path)
    scored.run("churn", day(1))
    assert scored.rows(f"from churn_scores_history where as_of <= '{DAY}' order by all") == before
    assert scoring.replay(scored.workspace, 1).is_identical
    assert scored.frame("from alembic_version", "backups/schema_0001.duckdb").iloc[0, 0] == "0001"


def test_a_newer_workspace_is_refused_untouched(scored):
    with duckdb.connect(scored.path / "warehouse.duckdb") as connection:
        connection.execute("update alembic_version set version_num = '9999'")
    before = {path: path.read_bytes() for path in scored.path.glob("*.duckdb")}
    assert "newer release" in scored.cli("run", expect=1)
    assert {path: path.read_bytes() for path in scored.path.glob("*.duckdb")} == before


def test_every_published_table_exists_when_empty_and_has_comments(ws):
    names = ws.column("show tables")
    assert {"churn_scores_history", "purchase_funnel", "mortality_pricing", "runs", "metrics"} <= set(names)
    assert all(ws.count(name) == 0 for name in names if name != "publication")
    assert (
        ws.count("duckdb_tables() where comment is null")
        + ws.count("duckdb_views() where comment is null and not internal")
        == 0
    )
    assert (
        ws.rows(
            "select table_name, column_name from duckdb_columns() where not internal "
            "and coalesce(comment, 'keep_columns') like 'Copied%'"
        )
        == []
    )
    assert ws.count("duckdb_columns() where not internal and comment is null") == 0


def test_the_published_file_is_read_only_old_format_and_useful_alone(scored, tmp_path):
    assert (scored.path / "results.duckdb").stat().st_mode & 0o222 == 0
    assert scored.value("select tags['storage_version'] from duckdb_databases() where not internal").startswith(
        "v1.0.0"
    )
    alone = Bench(tmp_path)
    shutil.move(scored.path / "results.duckdb", tmp_path)
    shutil.rmtree(scored.path)
    assert (
        min(alone.count(table) for table in ("churn_scores", "churn_segments", "purchase_recommendations", "runs")) > 0
    )


@pytest.mark.parametrize("name", ["moved [1] a=b", "移动 it's"])
def test_a_moved_workspace_republishes(scored, tmp_path, name):
    count = scored.count("churn_scores_history")
    moved = Bench(scored.path.rename(tmp_path / name))
    assert scoring.query(moved.workspace, "select count(*) from churn_scores_history").rows == [(count,)]
    moved.run("purchase", day(1))


def test_an_analyst_blocks_no_run_and_publishing_leaves_history_alone(scored):
    written = {path: path.stat().st_mtime_ns for path in scored.path.rglob("*.parquet")}
    with duckdb.connect(scored.path / "results.duckdb", read_only=True) as analyst:
        scored.cli("run", "mortality", "--as-of", day(1))
        assert analyst.execute("select max(as_of) from mortality_forecasts").fetchall() == [(DAY,)]
    assert scored.value("select max(as_of) from mortality_forecasts") == day(1)
    assert {path: path.stat().st_mtime_ns for path in written} == written


@pytest.mark.parametrize("target", ["results.duckdb", "history/churn/*.parquet"])
@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda path: path.write_bytes(b"junk"), lambda path: os.truncate(path, path.stat().st_size // 2)],
)
def test_the_next_command_mends_a_lost_or_damaged_copy(scored, target, damage):
    before = scored.rows("from churn_scores_history order by all")
    file = next(scored.path.glob(target))
    file.chmod(0o644)
    damage(file)
    assert not scoring.status(scored.workspace).is_published
    scored.run("churn", expect="unchanged")
    assert scored.rows("from churn_scores_history order by all") == before


def test_a_backup_restores_and_runs(scored, tmp_path):
    before = scored.rows("from purchase_scores_history order by all")
    copy = scoring.backup(scored.workspace, tmp_path / "copy")
    with pytest.raises(scoring.ScoringError, match="already exists"):
        scoring.backup(scored.workspace, copy)
    shutil.rmtree(scored.path)
    shutil.copytree(copy, scored.path)
    scored.run("purchase", day(1))
    assert scored.rows(f"from purchase_scores_history where as_of <= '{DAY}' order by all") == before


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
