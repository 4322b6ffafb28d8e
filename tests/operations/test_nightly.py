"""Nights, the schedule, status, the webhook and collisions."""

import json
import os
import signal
import subprocess
import threading
import time
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from zoneinfo import ZoneInfo

import pytest
import time_machine
from helpers import COMMAND, DAY, ZONE, day

import scoring
from scoring.base import calendar
from scoring.operations import inbox
from scoring.operations.schedule import Schedule
from scoring.publishing import session
from scoring.store.lock import current_writer
from scoring.synthetic import data


@pytest.fixture
def no_pause(monkeypatch):
    monkeypatch.setattr(inbox, "PAUSE_SECONDS", 0)


def on(some_day, hour=2, zone=ZONE):
    return time_machine.travel(datetime(*some_day.timetuple()[:3], hour, tzinfo=ZoneInfo(zone)).astimezone(UTC))


def night(ws, some_day):
    with on(some_day):
        return scoring.nightly(ws.workspace)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_night_loads_the_inbox_catches_up_and_is_then_done(ws, customers, no_pause):
    ws.load("customers", customers, date=day(-20))
    ws.run("churn", day(-20))
    current = customers.query("churned == 'No'").drop(columns="churned")
    current.iloc[:-10].to_csv(ws.path / f"inbox/customers/export {day(-1)}.csv", index=False)
    current.iloc[:-20].to_csv(undated := ws.path / "inbox/customers/export.csv", index=False)
    os.utime(undated, (0, calendar.start_of(DAY, ZONE).timestamp()))
    (ws.path / "inbox/events/junk.csv").write_text("a,b\n1,2\n")
    (ws.path / "inbox/events/coming.csv.part").write_text("user")

    first = night(ws, DAY)
    assert [outcome.as_of for outcome in first.outcomes] == calendar.days(day(-13), DAY)
    assert first.older_holes == {"churn": calendar.days(day(-19), day(-14))}
    assert first.has_failed
    assert ws.column("select row_count from runs order by as_of desc limit 3") == [
        len(current) - 20,
        len(current) - 10,
        len(current),
    ]
    folders = sorted(str(file.parent.relative_to(ws.path / "inbox")) for file in (ws.path / "inbox").rglob("*.*"))
    assert folders == ["events", "loaded/customers", "loaded/customers", "refused/events"]
    assert "junk.csv" in scoring.status(ws.workspace).alerts[0]

    before = (ws.path / "results.duckdb").stat().st_mtime_ns
    assert not night(ws, DAY).has_failed
    assert (ws.path / "results.duckdb").stat().st_mtime_ns == before


def test_a_growing_file_is_left_for_next_time(ws, rates):
    rates.to_csv(file := ws.path / "inbox/mortality/rates.csv", index=False)
    with subprocess.Popen(["sh", "-c", f"while :; do echo >> '{file}'; sleep 0.1; done"]) as writer:
        assert night(ws, DAY).inbox.loaded == []
        writer.kill()
    assert [outcome.as_of for outcome in night(ws, DAY).outcomes] == [DAY]


def test_a_gap_blocks_no_later_day_and_is_retried_only_when_that_could_help(ws, customers, no_pause):
    current = customers.drop(columns="churned")
    ws.load("customers", customers, date=day(-2))
    night(ws, day(-2))
    ws.load("customers", current.assign(contract=""), date=day(-1))
    ws.load("customers", current, date=DAY)
    assert [outcome.status for outcome in night(ws, DAY).outcomes] == ["failed", "succeeded"]
    assert "contract" in ws.value("select cause from gaps")
    again = night(ws, DAY)
    assert ([outcome.status for outcome in again.outcomes], again.has_failed, ws.count("runs")) == (["gap"], False, 3)
    ws.load("customers", current, date=day(-1), replace=True)
    assert [outcome.status for outcome in night(ws, DAY).outcomes] == ["succeeded"]
    assert ws.count("gaps") == 0


def test_status(ws, rates):
    def state(some_day):
        with on(some_day):
            found = scoring.status(ws.workspace)
        return [job.state for job in found.jobs], found.is_healthy

    assert state(DAY) == ([], True)
    ws.set("mortality", cadence="daily")
    ws.load("mortality", rates)
    assert state(DAY) == (["not scored"], False)
    ws.run("mortality")
    ws.fails("mortality", date(2001, 1, 1))
    assert (state(day(1)), state(day(2))) == ((["ok"], True), (["stale"], False))
    ws.set("mortality", method="best")
    ws.fails("mortality", day(1))
    assert state(day(1)) == (["failing"], False)
    (job,) = json.loads(ws.cli("status", "--format", "json", expect=1))["jobs"]
    assert (job["scored_through"], job["live_model"]["model_id"], job["gaps"][-1]) == (str(DAY), 1, str(day(1)))


def test_status_raises_performance_that_has_got_worse(ws):
    panel = data.customer_panel(1500, [date(2024, 12, 31), date(2025, 1, 31), date(2025, 2, 28)])
    is_january = panel.snapshot_date == date(2025, 1, 31)
    panel.loc[is_january, "churned"] = panel.churned[is_january].sample(frac=1, random_state=0).to_numpy()
    ws.load("customers", panel)
    ws.run("churn", date(2025, 2, 27))
    ws.run("churn", date(2025, 2, 28))
    assert "Realised ROC AUC for 2025-02-27" in " ".join(scoring.status(ws.workspace).jobs[0].alerts)


def test_the_webhook_hears_of_failure_once_and_of_recovery(ws, rates):
    heard = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    ws.set("mortality", cadence="daily")
    ws.load("mortality", rates)
    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ws.set("scoring", webhook_url=f"http://127.0.0.1:{server.server_port}/secret")
        for offset, method in ((0, "default"), (1, "best"), (1, "best"), (1, "default"), (2, "default")):
            ws.set("mortality", method=method)
            night(ws, day(offset))
        server.shutdown()
    assert [(each["event"], each["subject"]) for each in heard] == [
        ("failed", "job mortality"),
        ("recovered", "job mortality"),
    ]
    assert "mortality.toml" in heard[0]["message"]

    assert "secret" not in ws.cli("run", "--as-of", "2001-01-01", expect=1)
    ws.run("mortality", day(3))


def test_a_second_writer_waits_and_readers_do_not(scored):
    scored.set("scoring", stale_after_days=100_000)
    with session.writing(scored.workspace, "a long backfill") as warehouse:
        warehouse.record("test", "a change")
        assert "a long backfill" in scored.cli("status")
        assert "6" in scored.cli("query", "select count(*) from runs")
        waiting = subprocess.Popen(
            [*COMMAND, "-w", scored.path, "run", "mortality", "--as-of", str(day(1))], stderr=subprocess.PIPE, text=True
        )
        assert f"`a long backfill` (process {os.getpid()})" in waiting.stderr.readline()
        scored.set("scoring", lock_timeout_seconds=0.3)
        assert "locked by" in scored.cli("publish", expect=1)
    assert waiting.wait() == 0
    waiting.stderr.close()
    assert scored.count("runs") == 7


def test_two_backfills_at_once_score_each_day_once(ws, rates):
    ws.set("mortality", cadence="daily")
    ws.load("mortality", rates)
    processes = [
        subprocess.Popen([*COMMAND, "-w", ws.path, "backfill", "--from", str(DAY), "--to", str(day(3))])
        for _ in range(2)
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert ws.count("runs") == 4


def test_the_schedule_scores_a_night_holds_no_lock_and_stops_on_sigterm(ws):
    today = ws.workspace.today()
    data.mortality(3, 8, today.year - 1).to_csv(ws.path / "inbox/mortality/rates.csv", index=False)
    ws.set("scoring", schedule="0 0 1 1 *")
    with subprocess.Popen([*COMMAND, "-w", ws.path, "schedule"], stderr=subprocess.PIPE, text=True) as process:
        assert "-01-01 00:00:00+08:00" in next(line for line in process.stderr if "next night" in line)
        assert ws.count("mortality_forecasts") == 9
        assert current_writer(ws.workspace) is None
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


@pytest.mark.parametrize(
    ("cron", "start"),
    [("30 1 * * *", datetime(2025, 10, 24, 12, tzinfo=UTC)), ("30 1 * * *", datetime(2025, 3, 28, 12, tzinfo=UTC))],
)
def test_the_schedule_scores_each_day_once_through_clock_changes_and_sleep(ws, rates, cron, start):
    """In London 01:30 comes twice in October and not at all in March."""
    ws.set("scoring", timezone="Europe/London", schedule=cron)
    ws.set("mortality", cadence="daily")
    ws.load("mortality", rates)
    scored = set()

    def run_night(through):
        scored.update(outcome.as_of for outcome in scoring.nightly(ws.workspace, through).outcomes)
        return True

    with time_machine.travel(start) as clock:
        schedule = Schedule(ws.workspace, run_night)
        (thread := threading.Thread(target=schedule.serve)).start()
        try:
            for hours, days_due in ((0, 1), (15, 2), (36.6, 2), (37.6, 3), (39, 3), (111, 6)):
                clock.move_to(start + timedelta(hours=hours))
                wait_for(lambda days_due=days_due: len(scored) >= days_due)
                time.sleep(0.5)
        finally:
            schedule.stop()
            thread.join()
    assert ws.column("select as_of from runs order by 1") == calendar.days(
        start.date(), start.date() + timedelta(days=5)
    )


def test_the_schedule_retries_a_bounded_number_of_times_and_waits_for_todays_hour(ws):
    ws.set("scoring", retries=2, retry_minutes=0.001)
    tries = []
    with on(DAY, hour=1):
        schedule = Schedule(ws.workspace, lambda through: tries.append(through))
        (thread := threading.Thread(target=schedule.serve)).start()
        wait_for(lambda: len(tries) >= 3)
        time.sleep(1)
        schedule.stop()
        thread.join()
    assert tries == [day(-1)] * 3
