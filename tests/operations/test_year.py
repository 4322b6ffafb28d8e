"""A year of nights on a controlled clock."""

import random
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import time_machine

import scoring
from scoring.base import calendar
from scoring.operations import inbox
from scoring.synthetic import data


def test_every_day_of_a_year_is_scored_once_or_is_a_gap_with_its_cause(ws, monkeypatch):
    monkeypatch.setattr(inbox, "PAUSE_SECONDS", 0)
    ws.set("scoring", timezone="Europe/Berlin")
    ws.set("churn", retrain_days=75, reason_count=5)
    months = [calendar.month_end(2024 * 12 + 9 + number) for number in range(15)]
    panel, chance = data.customer_panel(400, months), random.Random(0)
    arrivals = {}
    for month, rows in panel.groupby("snapshot_date"):
        customers = rows.drop(columns=["snapshot_date", "churned"])
        # April's file is three weeks late, and August's comes first with a blank column and then as junk.
        arrivals.setdefault(month + timedelta(days=22 if month.month == 4 else 1), []).append(
            (f"customers/{month}.csv", customers)
        )
        if month.month == 8:
            arrivals[month + timedelta(days=1)][-1] = (f"customers/{month}.csv", customers.assign(contract=""))
            arrivals[month + timedelta(days=10)] = [("customers/junk.csv", customers.iloc[:0])]
            arrivals[month + timedelta(days=20)] = [(f"customers/{month} again.csv", customers)]
        end = calendar.month_end(calendar.month_number(month) + 1)
        leavers = rows.query("churned == 'Yes'")[["customer_id"]].assign(date=end)
        arrivals.setdefault(end + timedelta(days=3), []).append((f"outcomes/{end}.csv", leavers))

    year = calendar.days(date(2025, 1, 1), date(2025, 12, 31))
    clock_changes, outage = (date(2025, 3, 30), date(2025, 10, 26)), calendar.days(date(2025, 7, 5), date(2025, 7, 24))
    for day in calendar.days(months[0], year[-1]):
        for name, frame in arrivals.get(day, []):
            frame.to_csv(ws.path / "inbox" / name, index=False)
        if day in (year[0], year[-1], date(2025, 7, 4), date(2025, 7, 25), *clock_changes) or (
            day in year and day not in outage and chance.random() < 0.3
        ):
            for fold in (0, 1) if day in clock_changes else (0,):
                with time_machine.travel(
                    datetime.combine(day, time(2, 30, fold=fold), ZoneInfo("Europe/Berlin")).timestamp()
                ):
                    scoring.nightly(ws.workspace)

    scored, gaps = (
        ws.column("select as_of from runs where status = 'succeeded'"),
        dict(ws.rows("select as_of, cause from gaps")),
    )
    assert sorted([*scored, *gaps]) == year
    assert {cause.split(".")[0] for cause in gaps.values()} == {
        "No run was made for this day",
        "Check blank_inputs failed",
    }
    assert sorted(day for day in gaps if day.month == 7) == outage[:7]
    assert ws.count("runs where error like '%freshness%' and as_of between '2025-05-16' and '2025-05-22'") > 0
    assert ws.count("models where trained_because = 'there was new training data'") >= 3
    assert ws.count("runs join models using (model_id) where cutoff > as_of") == 0
    assert ws.count("actions where action = 'refused file'") == 1
    assert ws.count("metrics where name = 'realised_roc_auc'") > 250
    assert ws.count("churn_scores_history") == ws.value("select sum(row_count) from runs")
