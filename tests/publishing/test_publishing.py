"""The published copy."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import duckdb
import pytest
from helpers import DAY, Bench, day

import scoring
from scoring.publishing import session
from scoring.store.lock import current_writer


def test_every_published_table_exists_when_empty_and_has_comments(ws):
    names = ws.column("show tables")
    assert {"churn_scores_history", "purchase_funnel", "mortality_pricing", "runs", "metrics"} <= set(names)
    assert all(ws.count(name) == 0 for name in names if name not in ("publication", "kinds", "sources"))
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


def test_publishing_keeps_tight_permissions(scored):
    for path in (scored.path / "results.duckdb", *scored.path.rglob("*.parquet")):
        path.chmod(0o440)
    scored.run("churn", day(1))
    published = [scored.path / "results.duckdb", *scored.path.rglob("*.parquet")]
    assert {path.stat().st_mode & 0o777 for path in published} == {0o440}


def test_the_api_reads_new_results_beside_other_readers_in_its_process(scored):
    sql = "select max(as_of) from churn_scores"
    with duckdb.connect(scored.path / "results.duckdb", read_only=True), ThreadPoolExecutor(4) as pool:
        assert scoring.status(scored.workspace).is_published
        scored.run("churn", day(1))
        assert list(pool.map(lambda _: scoring.query(scored.workspace, sql).rows, range(8))) == [[(day(1),)]] * 8


def test_the_writer_is_named_with_no_right_to_write(ws):
    with session.locked(ws.workspace, "backfill"), mock.patch("os.open", side_effect=PermissionError):
        assert "backfill" in current_writer(ws.workspace)
    assert current_writer(ws.workspace) is None


def test_a_load_republishes_the_audit_trail_beside_the_same_scores(scored, customers):
    def contents():
        tables = scored.column("select table_name from information_schema.tables where table_name <> 'publication'")
        comments = scored.rows("select table_name, column_name, data_type, comment from duckdb_columns() order by all")
        return comments, {table: sorted(map(str, scored.rows(f"from {table}"))) for table in tables}

    loads = scored.count("loads")
    scored.load("customers", customers[:900], date=day(5))
    after_load = contents()
    scoring.publish(scored.workspace)
    assert after_load == contents()
    assert scored.count("loads") == loads + 1
