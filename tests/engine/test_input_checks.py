"""Inputs that break fail the run; inputs that age or wobble raise nothing."""

import numpy as np
import pandas as pd
import pytest
import time_machine
from helpers import DAY, ZONE, day

import scoring
from scoring.base import calendar
from scoring.synthetic import data


@pytest.mark.parametrize(
    ("column", "change", "check"),
    [
        ("support_calls", lambda values: 0, "constant_inputs"),
        ("data_gb", lambda values: values.where(values.index % 5 == 0, -1), "constant_inputs"),
        ("has_autopay", lambda values: "No", "constant_inputs"),
        ("contract", lambda values: values.astype(str).replace("Month-to-month", "Monthly"), "constant_inputs"),
        ("data_gb", lambda values: values * 1024, "input_units"),
        ("tenure_months", lambda values: values * 30, "input_units"),
        ("tenure_months", lambda values: values / 12, "input_units"),
    ],
)
def test_a_broken_input_keeps_the_old_scores_until_it_is_accepted(scored, customers, column, change, check):
    scored.load(
        "customers", customers.drop(columns="churned").assign(**{column: change(customers[column])}), date=day(1)
    )
    message = scored.fails("churn", day(1))
    assert f"Check {check} failed" in message and f"'{column}'" in message
    assert scored.column("select distinct as_of from churn_scores") == [DAY]
    scored.run("churn", day(1), accept=["constant_inputs", "input_units"], reason="Real")
    scored.run("churn", day(2))


@pytest.mark.parametrize("size", [250, 1500])
def test_a_healthy_year_with_inputs_that_age_raises_nothing(ws, size):
    months = [calendar.month_end(2024 * 12 + number) for number in range(16)]
    panel = data.customer_panel(size, months, seed=size)
    first_seen = pd.to_datetime(panel.groupby("customer_id").snapshot_date.transform("min"))
    panel["signed_up"] = first_seen - pd.to_timedelta(
        panel.groupby("customer_id").tenure_months.transform("min") * 30, "D"
    )
    panel["days_as_customer"] = (pd.to_datetime(panel.snapshot_date) - panel.signed_up).dt.days
    panel["total_spend"] = panel.groupby("customer_id").monthly_charge.cumsum()
    panel["month_number"] = pd.to_datetime(panel.snapshot_date).dt.month
    ws.set("churn", retrain_days=180, reason_count=0)
    ws.load("customers", panel)
    for month in months[4:]:
        ws.run("churn", month)
    assert ws.rows("select run_id, seen from checks where not passed and name <> 'chance'") == []


def test_status_names_restate_only_for_data_that_bears_on_the_scores(scored, customers, events):
    def states():
        with time_machine.travel(calendar.start_of(DAY, ZONE).timestamp()):
            return {job.job: job.state for job in scoring.status(scored.workspace).jobs}

    tomorrow = events.iloc[:9].assign(event_time=np.datetime64(day(1)))
    scored.load("events", pd.concat([events, tomorrow]))
    scored.load("customers", customers, date=day(1))
    assert set(states().values()) == {"ok"}
    scored.load("customers", customers.assign(data_gb=customers.data_gb + 1), date=day(-1))
    assert states() == {"churn": "outdated", "mortality": "ok", "purchase": "ok"}
    assert f"scoring run churn --as-of {DAY} --restate" in scored.cli("status", expect=1)
    scored.run("churn", restate=True)
    assert set(states().values()) == {"ok"}


@pytest.mark.parametrize(
    ("change", "check"),
    [(np.random.default_rng(0).permutation, "rows_aligned"), (lambda logins: logins * 0.55, "risk_jump")],
)
def test_a_strong_input_that_is_sorted_or_shrunk_fails(ws, change, check):
    random, months = np.random.default_rng(5), [calendar.month_end(2024 * 12 + number) for number in range(5)]
    habit = pd.Series(random.gamma(4, 10, 3000))
    panel = pd.concat(
        pd.DataFrame({"snapshot_date": month, "logins": habit + random.normal(0, 3, 3000)}) for month in months
    )
    panel = panel.assign(customer_id=panel.index, churn=random.random(len(panel)) < 0.6 * np.exp(-panel.logins / 12))
    is_last = panel.snapshot_date == months[-1]
    ws.load("customers", panel[~is_last], label_means="leaves-next")
    ws.run("churn", months[-1])
    ws.load("customers", panel[is_last].drop(columns="churn").assign(logins=lambda rows: change(rows.logins)))
    assert f"Check {check} failed" in ws.fails("churn", months[-1] + calendar.DAY)
