"""A run depends on every table that its SQL reads."""

import json
from datetime import date

import pandas as pd
import pytest
from helpers import DAY, day

import scoring
from scoring.synthetic import data

WITH_TICKETS = """
select customers.* exclude (support_calls), coalesce(ticket_count, 0) as ticket_count
from known.customers as customers
left join (select customer_id, count(*) as ticket_count from KNOWN.Tickets group by customer_id) using (customer_id)
where snapshot_date = getvariable('snapshot_date')
"""


@pytest.fixture
def tickets(customers):
    rows = customers.loc[customers.index.repeat(customers.support_calls), ["customer_id"]].reset_index(drop=True)
    return rows.assign(ticket_id=rows.index, opened_on=[day(-2 - row % 20) for row in rows.index])


@pytest.fixture
def joined(ws, customers, tickets):
    ws.load("customers", customers, date=day(-1))
    ws.table("tickets", ws.file(tickets, "first.csv"))
    ws.write_sql("churn", WITH_TICKETS)
    ws.run("churn")
    return ws


def test_a_correction_retrains_restates_and_is_named(joined, tickets):
    stayer = joined.value("select customer_id from churn_scores order by probability desc")
    assert joined.value("select read_by from sources where source = 'tickets'") == ["churn"]
    joined.load(
        "tickets",
        joined.file(tickets.iloc[:100].assign(ticket_id=lambda rows: -1 - rows.index, customer_id=stayer), "late.csv"),
    )
    assert "data (tickets)" in joined.run("churn", expect="outdated").message
    joined.run("churn", restate=True)
    assert "in tickets was" in joined.value("select trained_because from models where model_id = 2")
    assert scoring.diff(joined.workspace, 1, 2).notes[0] == "Cause: data added to tickets: load 3 (late.csv)."
    files = scoring.explain(joined.workspace, "churn", stayer)[-1].records()
    assert [file["file_name"] for file in files if file["source"] == "tickets"] == ["first.csv", "late.csv"]
    for load_id in (2, 3):
        scoring.unload(joined.workspace, load_id)
    assert "Every load of tickets is withdrawn" in joined.fails("churn", day(1))
    assert all(scoring.replay(joined.workspace, run_id).is_identical for run_id in (1, 2))


def test_a_fresh_export_that_only_adds_later_rows_changes_no_past_day(joined, tickets):
    tonight = tickets.iloc[:5].assign(ticket_id=range(-5, 0), opened_on=DAY)
    joined.load("tickets", pd.concat([tickets, tonight]))
    joined.run("churn", expect="unchanged", restate=True)
    joined.run("churn", day(1))
    assert joined.count("models") == 1


def test_a_feed_that_goes_silent_fails_until_it_is_accepted(joined):
    joined.run("churn", day(2))
    assert f"tickets has no rows after {day(-2)}" in joined.fails("churn", day(3))
    joined.run("churn", day(3), accept=["feeds"], reason="The help desk closed")
    joined.run("churn", day(4))


def test_a_night_tries_again_once_the_missing_table_is_loaded(ws, customers, tickets):
    ws.load("customers", customers, date=day(-1))
    ws.write_sql("churn", WITH_TICKETS)
    assert "--name tickets" in ws.night().outcomes[0].message
    assert [outcome.status for outcome in ws.night().outcomes] == ["gap"]
    ws.table("tickets", tickets)
    assert [outcome.status for outcome in ws.night().outcomes] == ["succeeded"]


def test_a_table_read_by_shared_features_counts_too(scored, events):
    scored.table("products", pd.DataFrame({"sku": events.item_id.unique(), "price": 1}))
    scored.edit_sql("purchase_items", "from known.events", "from known.events semi join known.products using (item_id)")
    run_id = scored.run("purchase", restate=True).run_id
    assert json.loads(scored.value(f"select sources from runs where run_id = {run_id}")) == ["events", "products"]
    scored.load("products", "sku,price\n5000001,2\n")
    assert "data (products)" in scored.run("purchase", expect="outdated").message


def test_comments_and_spacing_change_nothing_but_a_string_does(scored):
    for file in scored.path.glob("sql/*/**/*.sql"):
        file.write_text("/* Read. */\n" + file.read_text().replace("select", "SELECT  ") + "; /* All */ -- done")
    assert {outcome.status for outcome in scoring.run(scored.workspace, [], DAY, restate=True)} == {"unchanged"}
    scored.edit_sql("mortality", "from known.mortality", "from known.mortality where region <> 'a  b'")
    scored.run("mortality", restate=True)
    scored.edit_sql("mortality", "a  b", "a b")
    assert "SQL" in scored.run("mortality", expect="outdated").message


def test_other_jobs_see_a_panels_labels_only_after_the_longest_churn_horizon(ws, rates):
    def labelled_dates():
        return ws.known("select max(date_count) from features.mortality")[0][0]

    ws.load("customers", data.customer_panel(50, [date(2024, 11, 30), date(2024, 12, 31), date(2025, 1, 31), DAY]))
    ws.load("mortality", rates)
    ws.write_sql(
        "mortality",
        "select *, (select count(distinct outcome_date) from known.outcomes) as date_count from known.mortality",
    )
    assert labelled_dates() == 3
    run_id = ws.run("mortality").run_id
    (ws.path / "jobs/quarterly.toml").write_text('kind = "churn"\nhorizon = "3 months"')
    assert labelled_dates() == 1
    assert "data (outcomes)" in ws.run("mortality", expect="outdated").message
    assert json.loads(ws.value(f"select label_horizons from runs where run_id = {run_id}")) == ["1 months"]
    for job in ("quarterly", "churn"):
        (ws.path / f"jobs/{job}.toml").unlink()
    assert labelled_dates() == 0
