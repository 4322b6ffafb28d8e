"""Jobs that run weekly or monthly."""

from datetime import date

import scoring

DAYS = "select as_of from runs where is_current order by 1"


def state(ws, on):
    with ws.on(on):
        return scoring.status(ws.workspace).jobs[0].state


def test_mortality_is_scored_once_a_month_and_when_its_rates_change(ws, rates):
    ws.load("mortality", rates)
    for night in (date(2025, 1, 15), date(2025, 1, 16), date(2025, 2, 1), date(2025, 2, 27)):
        assert not ws.night(night).has_failed
    assert ws.column(DAYS) == [date(2025, 1, 15), date(2025, 2, 1)]
    assert [state(ws, date(2025, 3, each)) for each in (1, 2)] == ["ok", "stale"]
    ws.load("mortality", rates.query("year == 2024").eval("deaths = deaths + 1"))
    ws.night(date(2025, 2, 28))
    assert ws.count("gaps") == ws.value("select gap_count from jobs") == 0

    night = ws.night(date(2025, 5, 20))
    assert ws.column(DAYS)[2:] == [date(2025, 2, 28), date(2025, 5, 20)]
    assert night.older_holes == {"mortality": ws.column("select as_of from gaps order by 1")}
    assert ws.value("select gap_count from jobs") == 2
    scoring.backfill(ws.workspace, [], "2025-01-01", "2025-05-20")
    assert ws.column(DAYS)[3:5] == [date(2025, 3, 1), date(2025, 4, 1)]
    assert (ws.count("gaps"), len(ws.column(DAYS))) == (0, 6)


def test_a_week_whose_monday_failed_is_scored_later_and_a_change_of_cadence_makes_no_gaps(ws, rates):
    ws.set("mortality", cadence="weekly")
    ws.load("mortality", rates)
    ws.night(date(2025, 1, 8))
    ws.night(date(2025, 1, 21))
    (check := ws.path / "sql/checks/mortality/fails.sql").parent.mkdir(exist_ok=True)
    check.write_text("select 1")
    assert ws.night(date(2025, 1, 27)).has_failed
    assert ws.column("select as_of from gaps") == [date(2025, 1, 27)]
    check.unlink()
    ws.night(date(2025, 1, 29))
    assert ws.column(DAYS) == [date(2025, 1, each) for each in (8, 13, 20, 29)]
    assert [state(ws, date(2025, 2, each)) for each in (3, 4)] == ["ok", "stale"]
    ws.set("mortality", cadence="daily")
    assert ws.night(date(2025, 1, 30)).older_holes == {}
    assert (ws.count("gaps"), len(ws.column(DAYS))) == (0, 5)
