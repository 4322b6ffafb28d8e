"""Churn as no longer showing up."""

import pandas as pd
import pytest
from helpers import DAY, day, holders

import scoring


@pytest.fixture(scope="module")
def orders(business):
    logins = business.export(day(40))["logins"]
    times = logins.logged_in_on + pd.to_timedelta(logins.index % 24, "h")
    return pd.DataFrame({"customer_id": logins.customer_id, "order_date": times, "amount": logins.minutes})


def seen(orders, first, end):
    return set(orders.customer_id[orders.order_date.between(str(first), str(end), "left")])


@pytest.mark.parametrize("activity", ["orders", "events", "visits"])
def test_those_seen_in_the_last_horizon_are_scored_and_leave_if_unseen_in_the_next(ws, orders, activity):
    ws.table("visits", orders) if activity == "visits" else ws.load("orders", orders)
    ws.set("churn", activity=activity, horizon="4 weeks", max_training_rows=10_000)
    ws.run("churn")
    found = ws.frame("from churn_scores").set_index("customer_id")
    assert set(found.index) == seen(orders, day(-28), DAY)
    leavers = len(set(found.index) - seen(orders, DAY, day(28)))
    assert found.probability.sum() == pytest.approx(leavers, rel=0.2)
    spent = orders[orders.order_date.between(str(day(-28)), str(DAY), "left")].groupby("customer_id").amount.sum()
    assert (found.revenue_at_risk / found.probability - spent).abs().max() < 1e-6
    ws.run("churn", day(28))
    realised = dict(ws.rows("select name, value from metrics where run_id = 1"))
    assert (realised["realised_positive_count"], realised["realised_roc_auc"] > 0.7) == (leavers, True)
    assert scoring.replay(ws.workspace, 1).is_identical
    scoring.erase(ws.workspace, users=[found.index[0]])
    assert holders(ws, found.index[0]) == []


def test_later_rows_change_no_score(ws, orders):
    other = ws.copy(ws.path.with_name("other"))
    for each, rows in ((ws, orders), (other, orders[orders.order_date < str(DAY)].sample(frac=1, random_state=0))):
        each.load("orders", rows)
        each.set("churn", activity="orders", max_training_rows=5000)
        each.run("churn")
    query = "select customer_id, probability, reasons from churn_scores order by 1"
    assert ws.rows(query) == other.rows(query)


def test_a_missing_month_makes_no_leavers(ws, orders):
    ws.load("orders", orders[~orders.order_date.between(str(day(-150)), str(day(-115)))])
    ws.set("churn", activity="orders", horizon="4 weeks", max_training_rows=10_000)
    ws.run("churn")
    assert "around the gap in orders" in ws.value("select notes::varchar from models")
    leavers = seen(orders, day(-28), DAY) - seen(orders, DAY, day(28))
    assert ws.value("select sum(probability) from churn_scores") == pytest.approx(len(leavers), rel=0.2)
    assert "orders has no rows between" in ws.fails("churn", day(-110))
    assert "orders has no rows after" in ws.fails("churn", day(60))


def test_the_messages_for_a_job_that_cannot_run_yet(ws, orders):
    ws.load("orders", orders[orders.order_date >= str(day(-50))])
    assert 'activity = "orders"' in ws.fails("churn")
    ws.set("churn", activity="order")
    assert "Did you mean orders" in ws.fails("churn")
    ws.set("churn", activity="mortality")
    assert "has a customer and a time" in ws.fails("churn")
    ws.set("churn", activity="orders", horizon="30 days")
    assert '10 more days would be enough. Set horizon = "25 days"' in ws.fails("churn")
    ws.set("churn", horizon="25 days")
    ws.run("churn")
