"""Contacts, and what they achieved beside the holdout."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import DAY, day, refusal

import scoring
from scoring.churn import fitting

COUNT = 12_000


def leaving(random, is_risky):
    return random.geometric(np.where(is_risky, 0.012, 0.001))


@pytest.fixture
def campaign(ws):
    """Half of the risky are called, which keeps most of them. The other half get a letter, which does nothing."""
    random, ids = np.random.default_rng(0), np.array([f"c{number}" for number in range(COUNT)])
    is_risky, start = random.random(COUNT) < 0.5, random.integers(-150, -1, COUNT)
    end = start + leaving(random, is_risky)

    def export(today):
        ends = [day(int(each)) if each < today else None for each in end]
        table = {"customer_id": ids, "plan": np.where(is_risky, "monthly", "yearly"), "end_date": ends}
        ws.load(
            "subscriptions", pd.DataFrame(table | {"start_date": [day(int(each)) for each in start]}), date=day(today)
        )

    export(0)
    ws.set("churn", horizon="30 days", holdout_share=0.3, max_training_rows=30_000)
    ws.run("churn")
    picked = np.isin(ids, ws.column("select customer_id from churn_scores where label and not is_holdout"))
    is_called = picked & (random.random(COUNT) < 0.5) & (end >= 2)
    is_written_to = picked & ~is_called & (end >= 2)
    saved = is_called & (end < 32) & (random.random(COUNT) < 0.7)
    end[saved] = 999
    export(34)
    ws.load("contacts", pd.DataFrame({"customer_id": ids[is_called], "campaign": "call", "called_on": day(2)}))
    ws.load("contacts", pd.DataFrame({"customer_id": ids[is_written_to], "campaign": "letter"}), date=day(2))
    return saved.sum() / is_called.sum(), is_called.sum()


def test_the_interval_holds_the_true_effect_and_training_is_not_misled(ws, campaign):
    saved_share, called = campaign
    ws.run("churn", day(20))
    assert ws.rows(
        "select contacted_count, measured_count, saved_share from campaign_results where campaign = 'call'"
    ) == [(called, 0, None)]
    with mock.patch.object(fitting, "fit", wraps=fitting.fit) as fit:
        ws.run("churn", day(34))
    found = ws.frame("from campaign_results").set_index("campaign")
    assert f">{found.customers_saved['call']:,.0f} (" in scoring.report(ws.workspace).read_text(encoding="utf-8")
    assert 0 < found.saved_share_lower.call < saved_share < found.saved_share_upper.call < saved_share + 0.08
    assert found.saved_share_lower.letter < 0 < found.saved_share_upper.letter
    assert "contacted in 'call' to leave" in ws.value("select notes::varchar from models order by model_id desc")
    # The risky of the newest training day were called. As weighted, they leave as often as they would have otherwise.
    examples, true_rate = fit.call_args.args[0], 1 - 0.988**30
    is_risky = examples.rows.x[:, np.flatnonzero(examples.sizes)[0]] == 1
    rows = examples.rows[is_risky & (examples.period == examples.period.max())]
    assert rows.y.mean() < 0.85 * true_rate
    assert np.average(rows.y, weights=rows.weight) == pytest.approx(true_rate, rel=0.06)
    # The scores also follow chance differences by tenure, which move their mean by 5% from seed to seed.
    assert ws.value("select avg(probability) from churn_scores where label") == pytest.approx(true_rate, rel=0.15)


def test_a_list_of_people_with_no_date_is_no_list_of_contacts(ws):
    assert "--col time=COLUMN" in refusal(ws, "contacts", "customer_id,phone\na,123\n")
    ws.load("contacts", "customer_id,date\na,2025-02-01\na,2025-02-01\nb,2025-03-01\n")
    assert ws.known("select customer_id, campaign from known.contacts", DAY) == [("a", "(unnamed)")]


def test_contacts_that_name_no_customer_are_pointed_out(subscribed):
    subscribed.load("contacts", "email,date\na@x.org,2025-02-01\n")
    subscribed.run("churn", restate=True)
    assert subscribed.column("select name from checks where not passed") == ["contacts_match"]
