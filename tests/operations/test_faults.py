"""Kills, full disks and Ctrl-C: readers see the old results or the new, and the next command finishes the work."""

import random
import shutil
import signal
import subprocess
import time
from itertools import count

import pytest
from faults import NO_FAULT, run_with_fault
from helpers import COMMAND, DAY, day
from old_schema import downgrade

import scoring

FORECASTS = "select as_of, region, year, rate from mortality_forecasts_history where is_current order by all"
FAULTS = ["kill", "disk", "full", "ctrl-c"]


def survive(start, arguments, fault, look, finish, record_property):
    """Strike at each step in turn. `look` must give what it gave before the command, or what it gives after."""
    bench = start.copy(start.path.with_name("struck"))
    scoring.status(bench.workspace)
    shutil.rmtree(start.path)
    start = bench.copy(start.path)
    old = look(bench)
    finish(bench)
    new = look(bench)
    assert new != old
    # A kill strikes at every step. The others all unwind as errors, and take turns.
    for step in count(1) if fault == "kill" else count(FAULTS.index(fault), len(FAULTS) - 1):
        shutil.rmtree(bench.path)
        start.copy(bench.path)
        code, printed = run_with_fault(["-w", bench.path, *arguments], fault, step)
        if code == NO_FAULT:
            break
        # A limit that comes after the last write stops nothing.
        assert code in {"kill": [-9], "full": [0, 1]}.get(fault, [1]), (step, printed)
        assert "Traceback" not in printed and "Unexpected" not in printed, (step, printed)
        assert look(bench) in (old, new), step
        finish(bench)
        assert look(bench) == new, step
        assert scoring.status(bench.workspace).is_published
    assert step > 8
    record_property("steps", step - 1)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_load(ws, customers, fault, record_property):
    file = ws.file(customers.iloc[:50, :3])

    def finish(bench):
        bench.load("customers", file, date=DAY)
        assert bench.count("raw.customers") == 50

    survive(
        ws,
        ["load", "customers", file, "--date", DAY],
        fault,
        lambda bench: bench.column("select row_count from loads"),
        finish,
        record_property,
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_training_commit_and_publish(ws, rates, fault, record_property):
    ws.load("mortality", rates.query("year < 2024"))
    ws.run("mortality")
    ws.load("mortality", rates)

    def finish(bench):
        scoring.run(bench.workspace, [], DAY, restate=True)
        assert bench.rows(
            "select count(*), count(*) filter (is_current), max(model_id) from runs where status = 'succeeded'"
        ) == [(2, 1, 2)]
        assert bench.count("runs where status <> 'succeeded' and error is null") == 0

    survive(
        ws, ["run", "--as-of", DAY, "--restate"], fault, lambda bench: bench.rows(FORECASTS), finish, record_property
    )


@pytest.mark.parametrize("fault", FAULTS[:3])
def test_a_migration(ws, rates, fault, record_property):
    ws.load("mortality", rates)
    ws.run("mortality")
    forecasts = ws.rows(FORECASTS)
    ws = ws.copy(ws.path.with_name("struck"))
    scoring.publish(ws.workspace)
    downgrade(ws.path)
    old = ws.copy(ws.path.with_name("old"))
    shutil.rmtree(ws.path)

    def finish(bench):
        scoring.publish(bench.workspace)
        assert bench.rows(FORECASTS) == forecasts
        assert len(bench.frame("from raw.mortality", "backups/schema_0001.duckdb")) == len(rates)

    def look(bench):
        assert bench.rows(FORECASTS) == forecasts
        return bench.frame("from alembic_version", "warehouse.duckdb").iloc[0, 0]

    survive(old, ["publish"], fault, look, finish, record_property)


def test_an_erasure_killed_part_way_loses_no_one_else(ws, customers, record_property):
    ws.load("customers", customers.iloc[:50], date=DAY)
    (ws.path / "inbox/loaded/customers").mkdir(parents=True)
    customers.iloc[:50].to_csv(ws.path / "inbox/loaded/customers/export.csv", index=False)

    def finish(bench):
        scoring.erase(bench.workspace, ["C00007"])
        assert (bench.path / "inbox/loaded/customers/export.csv").read_text().count("\n") == 50
        assert not any(b"C00007" in file.read_bytes() for file in bench.path.rglob("*") if file.is_file())

    survive(
        ws,
        ["erase", "--customer", "C00007", "--yes"],
        "kill",
        lambda bench: bench.rows("from raw.customers order by all"),
        finish,
        record_property,
    )


def test_kills_at_random_moments_of_a_backfill(scored, tmp_path, record_property):
    arguments = ["backfill", "--from", str(DAY), "--to", str(day(2))]
    sizes = (
        "select job, as_of, count(*), round(sum(probability), 6) from (from churn_scores_history union all by name "
        "from purchase_scores_history) group by all"
    )
    reference, started = scored.copy(tmp_path / "reference"), time.monotonic()
    reference.cli(*arguments)
    seconds, expected, moments = time.monotonic() - started, set(reference.rows(sizes)), random.Random(0)
    kills, marker = 0, scored.workspace.unpublished_marker
    for _ in range(8):
        with subprocess.Popen([*COMMAND, "-w", scored.path, *arguments]) as process:
            # The clock starts with the first write, so that the kill falls in the work and not in the imports.
            before = marker.exists() and marker.stat().st_mtime_ns
            while process.poll() is None and (marker.exists() and marker.stat().st_mtime_ns) == before:
                time.sleep(0.005)
            time.sleep(moments.uniform(0, 0.15) * seconds)
            process.kill()
        kills += process.returncode == -signal.SIGKILL
        assert set(scored.rows(sizes)) <= expected
    scored.cli(*arguments)
    assert set(scored.rows(sizes)) == expected
    assert kills >= 3
    assert scored.count("runs where status = 'interrupted'") >= 1
    assert scored.count("runs where status = 'failed'") == 0
    record_property("faults", kills)
