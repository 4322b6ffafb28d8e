"""Workspaces of earlier releases: frozen by `freeze.py`, opened by this one."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import duckdb
import pytest
from helpers import DAY, Bench, day, run_of

import scoring
from scoring.base.version import REVISION
from scoring.churn.kind import Churn
from scoring.mortality.forecast import Forecast
from scoring.mortality.kind import Mortality
from scoring.store import migrate
from scoring.workspace import bundled

ROOT = Path(__file__).parents[2]
RELEASES = {"0.1.0": "0002", "0.2.0": "0006"}
RENAMING = f"""
revision, down_revision = "9000", "{REVISION}"
renamed_settings = {{"churn": {{"old_horizon": "horizon"}}, "workspace": {{"cores": "threads"}}}}

def upgrade():
    pass
"""


def unpacked(revision, folder):
    with tarfile.open(Path(__file__).with_name(f"revision_{revision}.tar.xz")) as archive:
        archive.extractall(folder)
    return Bench(folder / "ws")


@pytest.fixture
def frozen(tmp_path):
    return unpacked(RELEASES["0.1.0"], tmp_path)


def contents(file, columns=None):
    """The rows of each table, and which columns were read."""
    with duckdb.connect(file, read_only=True) as connection:
        columns = columns or dict(
            connection.sql("""select schema_name || '.' || table_name, string_agg('"' || column_name || '"')
                from duckdb_columns() where not internal and schema_name <> 'main' group by 1""").fetchall()
        )
        return {
            table: connection.sql(f"select ({names})::varchar from (select {names} from {table}) order by 1").fetchall()
            for table, names in columns.items()
        }, columns


def test_every_stored_value_opens_and_every_run_replays(frozen):
    before, columns = contents(frozen.path / "warehouse.duckdb")
    scores = frozen.rows("from churn_scores order by all")
    assert len(scoring.status(frozen.workspace).jobs) == 4
    assert frozen.frame("from alembic_version", "warehouse.duckdb").iloc[0, 0] == REVISION
    assert contents(frozen.path / "warehouse.duckdb", columns)[0] == before
    assert frozen.rows("select * exclude (revenue_at_risk) from churn_scores order by all") == scores
    assert frozen.count("churn_scores_history where revenue_at_risk is null") == frozen.count("churn_scores_history")
    runs = frozen.rows("select run_id, kind from runs where status = 'succeeded'")
    assert len(runs) == 15
    for run_id, kind in runs:
        found = scoring.replay(frozen.workspace, run_id)
        # Mortality is fitted afresh to score, by methods that have changed.
        assert found.has_method_changed if kind == "mortality" else found.is_identical
    assert scoring.explain(frozen.workspace, "mortality", "North")
    assert frozen.value("select read_by from sources where source = 'outcomes'") == ["churn", "purchase"]
    assert scoring.explain(frozen.workspace, "purchase", frozen.value("select user_id from purchase_scores"))
    assert (
        scoring.diff(frozen.workspace, 6, 9).notes[0] == "Cause: data no longer used in mortality: load 6 (wrong.csv)."
    )
    assert scoring.report(frozen.workspace).is_file()


def test_a_workspace_of_0_2_0_opens_whole_and_replays(tmp_path):
    frozen = unpacked(RELEASES["0.2.0"], tmp_path)
    before, columns = contents(frozen.path / "warehouse.duckdb")
    assert len(scoring.status(frozen.workspace).jobs) == 4
    assert contents(frozen.path / "warehouse.duckdb", columns)[0] == before
    for run_id in frozen.column("select max(run_id) from runs where status = 'succeeded' group by job"):
        assert scoring.replay(frozen.workspace, run_id).is_identical


def test_the_nights_go_on_with_the_same_models_pins_and_erasures(frozen):
    statuses = {outcome.job: outcome.status for outcome in scoring.run(frozen.workspace, [], day(1))}
    # The purchase job had seen the panel's labels a month early, and the mortality methods have changed.
    assert statuses == {"churn": "unchanged", "mortality": "outdated", "north": "outdated", "purchase": "outdated"}
    assert {outcome.status for outcome in scoring.run(frozen.workspace, [], day(2))} == {"succeeded"}
    assert frozen.column(f"select model_id from runs where as_of = '{day(2)}' order by job") == [1, 12, 13, 14]
    assert (
        frozen.load("events", "user_id,item_id,behavior,time\nC00003,1,pv,2025-03-03\nC1,1,pv,2025-03-03\n").row_count
        == 1
    )


@pytest.mark.parametrize("by_alembic", [False, True])
def test_untouched_defaults_are_replaced_and_edited_files_kept(frozen, by_alembic):
    def read(folder, path):
        return (folder / path).read_bytes()

    edited = {
        path: read(frozen.path, path) for path in ("jobs/churn.toml", "sql/features/purchase.sql", "scoring.toml")
    }
    old_default = read(frozen.path, "jobs/purchase.toml")
    if by_alembic:
        environment = {**os.environ, "SCORING_WORKSPACE": str(frozen.path)}
        subprocess.run([sys.executable, "-m", "alembic", "upgrade", "head"], cwd=ROOT, env=environment, check=True)
    scoring.publish(frozen.workspace)
    assert {path: read(frozen.path, path) for path in edited} == edited
    assert read(frozen.path, "jobs/purchase.toml") == read(ROOT, "jobs/purchase.toml") != old_default
    assert read(frozen.path, "backups/schema_0002/jobs/purchase.toml") == old_default


@pytest.mark.parametrize("release", RELEASES)
def test_the_recorded_hashes_are_those_of_the_released_files(release, tmp_path):
    frozen = unpacked(RELEASES[release], tmp_path)
    released = tomllib.loads((ROOT / "migrations/released_defaults.toml").read_text())[release]
    differing = {
        path
        for path, digest in released.items()
        if hashlib.sha256((frozen.path / path).read_bytes()).hexdigest() != digest
    }
    assert differing == {"jobs/churn.toml", "sql/features/churn.sql", "sql/features/purchase.sql"}


def test_a_revision_renames_a_setting_in_files_runs_and_models(scored, tmp_path, monkeypatch):
    job, settings = scored.path / "jobs/churn.toml", scored.path / "scoring.toml"
    expected = job.read_bytes().replace(b"\n", b"\r\n"), settings.read_bytes()
    job.write_bytes(expected[0].replace(b"\nhorizon =", b'\n"old_horizon" ='))
    settings.write_bytes(expected[1].replace(b"threads =", b"cores ="))
    with duckdb.connect(scored.path / "warehouse.duckdb") as connection:
        for table in ("runs", "models"):
            connection.execute(
                f"""update audit.{table} set settings = replace(settings, '"horizon"', '"old_horizon"')"""
            )
    for folder in ("migrations", "sql", "jobs"):
        shutil.copytree(ROOT / folder, tmp_path / "next" / folder)
    (tmp_path / "next/migrations/versions/9000_renaming.py").write_text(RENAMING)
    monkeypatch.setattr(bundled, "ROOT", tmp_path / "next")
    monkeypatch.setattr(migrate, "REVISION", "9000")

    scored.run("churn", expect="unchanged")
    assert (job.read_bytes(), settings.read_bytes()) == expected
    assert scoring.replay(scored.workspace, run_of(scored, "churn")).is_identical


def test_a_changed_method_retrains_and_replay_says_so_where_it_is_refitted(scored, monkeypatch):
    bounds = Forecast.bounds
    for kind in (Churn, Mortality):
        monkeypatch.setattr(kind, "method_versions", {"default": 99})
    monkeypatch.setattr(Forecast, "bounds", lambda self, level: bounds(self, level / 2))
    assert scoring.replay(scored.workspace, run_of(scored, "churn")).is_identical
    found = scoring.replay(scored.workspace, run_of(scored, "mortality"))
    assert (found.has_method_changed, found.is_identical, found.largest.rows) == (True, False, [])
    scored.run("churn", day(1))
    assert scored.rows("select trained_because, method_version from models order by model_id desc limit 1") == [
        ("its method changed", 99)
    ]


def test_a_model_of_another_format_is_converted_or_refused(scored, monkeypatch):
    with duckdb.connect(scored.path / "warehouse.duckdb") as connection:
        connection.execute(
            "update audit.models set artifact = json_object('old', artifact), format_version = 0 where kind = 'churn'"
        )
        connection.execute("update audit.models set format_version = 99 where kind = 'mortality'")
    monkeypatch.setattr(Churn, "upgraded", lambda self, artifact, format_version: artifact["old"])
    assert scoring.replay(scored.workspace, run_of(scored, "churn")).is_identical
    assert "has format 99" in scored.fails("mortality", day(1))
    assert scored.column("select distinct as_of from mortality_forecasts") == [DAY]


@pytest.mark.parametrize(
    ("kind", "content", "options", "as_released"),
    [
        ("events", "user,item,behavior,time\nu,i,got,2025-01-01\n", {"behaviors": {"got": "buy"}}, {"zone": None}),
        (
            "customers",
            "id,churn\na,X\nb,Y\n",
            {"churned_value": "X"},
            {"churned_value": "X", "stayed_values": None},
        ),
    ],
)
def test_a_file_that_revision_0002_loaded_is_known_again_with_its_options(ws, kind, content, options, as_released):
    ws.load(kind, content, **options)
    with duckdb.connect(ws.path / "warehouse.duckdb") as warehouse:
        warehouse.execute("update audit.loads set mapping = json_merge_patch(mapping, ?)", [json.dumps(as_released)])
    assert not ws.load(kind, content, **options).is_new
