"""The schema, and warehouses of other revisions."""

import os
import subprocess
import sys
from pathlib import Path

import duckdb
from helpers import DAY, day
from old_schema import downgrade

import scoring
from scoring.base.version import REVISION
from scoring.engine import kinds
from scoring.sources import catalog
from scoring.store import tables
from scoring.store.database import Database
from scoring.store.warehouse import alchemy_connection


def test_plain_alembic_builds_the_tables_that_the_code_expects(tmp_path):
    environment = {**os.environ, "SCORING_WORKSPACE": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-m", "alembic", "upgrade", "head"],
        cwd=Path(__file__).parents[2],
        env=environment,
        check=True,
    )
    columns = """select table_schema, table_name, column_name, data_type, is_nullable from information_schema.columns
        where table_schema <> 'main' order by 1, 2, 3"""
    with Database(tmp_path / "warehouse.duckdb") as migrated, Database() as declared:
        declared.execute("create schema raw; create schema results; create schema audit")
        with alchemy_connection(declared) as connection:
            tables.metadata.create_all(connection)
            for source in catalog.built_in().values():
                for table in source.tables:
                    declared.create_table(table, source.columns)
            for output in (output for kind in kinds.installed() for output in kind.outputs):
                output.create(declared)
            # Other tables are made by their first load or run.
            made = {row[:2] for row in migrated.rows(columns)} | {
                row[:2] for row in declared.rows(columns) if row[0] == "audit"
            }
            assert migrated.rows(columns) == [row for row in declared.rows(columns) if row[:2] in made]
        assert migrated.value("from alembic_version") == REVISION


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
