import json
import re
from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import DAY, day
from sklearn.metrics import roc_auc_score

import scoring
from scoring.churn import fitting
from scoring.churn.leaks import why_leaky
from scoring.learning.trees import Rows
from scoring.synthetic import data

MONTHS = [date(2024, 11, 30), date(2024, 12, 31), date(2025, 1, 31), date(2025, 2, 28)]


def notes(ws):
    return " ".join(json.loads(ws.value("select notes from models order by model_id desc")))


def inputs(ws):
    return set(ws.column("select feature from feature_importance where model_id = (select max(model_id) from models)"))


@pytest.mark.parametrize(("method", "least_auc"), [("default", 0.74), ("raw", 0.74), ("paper", 0.68)])
def test_each_method_gives_calibrated_scores_on_new_customers(ws, method, least_auc):
    current = data.customers(3000, seed=1, first_id=50_000)
    ws.set("churn", method=method)
    ws.load("customers", data.customers(3000), date=day(-1))
    ws.load("customers", current.drop(columns="churned"), date=DAY)
    ws.run("churn")
    scores, truth = ws.frame("from churn_scores order by customer_id"), current.churned == "Yes"
    assert roc_auc_score(truth, scores.probability) > least_auc
    assert scores.probability.mean() == pytest.approx(truth.mean(), abs=0.025)
    assert scores.window_start.isna().all()
    assert (ws.value("select (validation ->> 'components')::integer from models") > 0) == (method != "raw")
    assert ws.value("select sum(importance) from feature_importance") == pytest.approx(1)


def test_training_customers_are_scored_out_of_fold(ws, customers):
    ws.set("churn", method="paper")
    ws.load("customers", customers, date=day(-1))
    # The same people, the leavers among them back, and with their labels withheld.
    ws.load("customers", customers.drop(columns="churned"), date=DAY)
    ws.load("outcomes", customers[["customer_id"]].assign(churned="No"), date=DAY)
    ws.run("churn")
    recalled = roc_auc_score(customers.churned == "Yes", ws.frame("from churn_scores order by customer_id").probability)
    assert recalled == pytest.approx(ws.value("select (validation ->> 'roc_auc')::double from models"), abs=1e-6)
    assert recalled < 0.85


def test_any_columns(ws, customers):
    random = np.random.default_rng(41)
    leaves = customers.churned == "Yes"
    age = random.integers(0, 400, len(customers)) + 200 * leaves
    frame = customers.assign(
        **{
            'a "b"; select [1]': random.normal(size=len(customers)),
            "order": random.choice(["x", "it's", ""], len(customers)),
        },
        town=[f"town {number}" for number in random.integers(300, size=len(customers))],
        last_call=pd.Timestamp(day(-30)) - pd.to_timedelta(age, "D"),
        nothing="",
        sparse=np.where(random.random(len(customers)) < 0.7, np.nan, 1.5),
    )
    ws.load("customers", frame, date=day(-30))
    tonight = frame[~leaves].drop(columns="churned").assign(customer_id=lambda rows: rows.customer_id + "n")
    ws.load("customers", tonight, date=day(-29))
    ws.load("customers", tonight.assign(last_call=tonight.last_call + pd.Timedelta(days=29), town="new town"), date=DAY)
    ws.load("customers", tonight.assign(town="other new town"), date=day(-29), replace=True)
    ws.run("churn", day(-29), accept=["constant_inputs"], reason="All moved")
    ws.run("churn")
    assert inputs(ws) == set(frame) - {"customer_id", "churned", "nothing"}
    assert ws.count("(select distinct customer_id, probability from churn_scores_history)") == len(tonight)
    assert ws.count("churn_scores where reasons like '%last call was % days ago%'") > 0


def test_leaks_are_left_out_and_settings_override(ws, customers):
    random, leaves = np.random.default_rng(0), (customers.churned == "Yes").to_numpy()
    frame = customers.assign(
        status=np.where(leaves, "Closed", "Open"),
        reason=np.where(leaves & (random.random(len(leaves)) < 0.3), "Price", ""),
        row=np.argsort(np.argsort(leaves)),
        email=customers.customer_id + "@example.com",
        strong=(leaves * 1.7 + random.normal(size=len(leaves))).round(3),
    )
    ws.load("customers", frame, date=DAY)
    ws.run("churn")
    assert dict(re.findall(r"Left out '(\w+)': it is (\w+ \w+)", notes(ws))) == {
        "status": "another spelling", "reason": "filled only", "row": "an id", "email": "an id",
    }  # fmt: skip
    assert ws.value("select feature from feature_importance where rank = 1") == "strong"
    ws.set("churn", include=["Reason"], exclude=["strong"])
    ws.run("churn", restate=True)
    assert inputs(ws) & {"reason", "strong", "status"} == {"reason"}
    ws.set("churn", exclude=["strng"])
    assert "Did you mean strong" in ws.fails("churn", restate=True)


@pytest.mark.parametrize(
    ("name", "make", "is_leak"),
    [
        ("balance_cents", lambda y, random: random.integers(10**8, size=len(y)), False),
        ("account_no", lambda y, random: random.integers(10**8, size=len(y)), True),
        ("plan_id", lambda y, random: random.integers(30, size=len(y)), False),
        ("complained", lambda y, random: np.where(y, random.random(len(y)) < 0.9, random.random(len(y)) < 0.02), False),
        (
            "next_bill",
            lambda y, random: np.where(y & (random.random(len(y)) < 0.8), np.nan, random.random(len(y))),
            True,
        ),
        ("exit_survey", lambda y, random: np.where(y & (random.random(len(y)) < 0.7), "Price", "None"), True),
        ("Churn Score", lambda y, random: y * 2.2 + random.normal(size=len(y)), True),
    ],
)
def test_leak_rules(name, make, is_leak):
    random = np.random.default_rng(0)
    y = random.random(3000) < 0.2
    assert bool(why_leaky(name, pd.Series(make(y, random)), y, np.zeros(len(y)))) == is_leak


def test_a_panel_is_validated_on_later_dates_and_only_on_ended_windows(ws):
    panel = data.customer_panel(1200, MONTHS)
    assert "as in a panel" in " ".join(ws.load("customers", panel).notes)
    assert ws.known("select max(outcome_date) from known.outcomes", date(2025, 2, 27)) == [(MONTHS[2],)]
    assert "No labels are known yet" in ws.fails("churn", date(2024, 12, 30))
    ws.run("churn", date(2025, 2, 27))
    assert "snapshots of 2024-11-30 and 2024-12-31," in notes(ws)
    assert "on the later dates" in notes(ws)
    assert "data_gb_change" in inputs(ws)
    assert ws.rows("select distinct window_start, window_end from churn_scores") == [tuple(MONTHS[2:])]

    ws.run("churn")
    january = panel[panel.snapshot_date == MONTHS[2]].merge(
        ws.frame("from churn_scores_history where as_of = '2025-02-27'")
    )
    realised = ws.value("select value from metrics where name = 'realised_roc_auc'")
    assert realised == pytest.approx(roc_auc_score(january.churned == "Yes", january.probability), abs=1e-3)
    ws.run("churn", day(1))
    assert ws.count("metrics where name = 'realised_roc_auc'") == 1


def test_one_more_month_of_a_panel_is_still_a_panel(ws):
    panel = data.customer_panel(50, MONTHS)
    ws.load("customers", panel[panel.snapshot_date < MONTHS[2]])
    ws.load("customers", panel[panel.snapshot_date == MONTHS[2]])
    ws.load("customers", panel[panel.snapshot_date == MONTHS[0]].iloc[:9], label_means="left")
    assert ws.column("select label_means from loads order by load_id") == ["leaves-next", "leaves-next", "left"]


def test_extracts_a_month_apart_give_outcomes(ws, customers):
    ws.load("customers", customers.assign(churned="No"), date=date(2025, 1, 30))
    ws.load("customers", customers, date=DAY)
    ws.run("churn")
    assert f"snapshots of 2025-01-30, from 1,200 rows with {(customers.churned == 'Yes').sum()} leavers" in notes(ws)
    assert ws.rows("select distinct window_start, window_end from churn_scores") == [(DAY, date(2025, 4, 1))]


def test_outcome_files_label_a_snapshot_once_they_cover_its_window(ws, customers):
    leavers = customers.query("churned == 'Yes'")[["customer_id"]]
    ws.load("customers", customers.drop(columns="churned"), date=date(2025, 1, 20))
    ws.load("outcomes", leavers.iloc[:100].assign(churn_date="2025-01-25"))
    assert "outcomes cover all" in ws.fails("churn")
    ws.load("outcomes", leavers.iloc[100:].assign(churn_date="2025-02-10"), date=date(2025, 2, 28))
    assert "No labels are known yet" in ws.fails("churn", date(2025, 2, 19))
    ws.run("churn")
    assert f"1,200 rows with {len(leavers)} leavers" in notes(ws)
    assert ws.count("churn_scores") == len(customers) - len(leavers)


def test_where_leavers_stay_listed_only_an_outcome_brings_one_back(ws, customers):
    listed, rejoined, skipped = customers.query("churned == 'Yes'").customer_id.iloc[:3]
    current = customers.drop(columns="churned")
    ws.load("customers", customers, date=day(-2))
    ws.load("customers", current[current.customer_id != skipped], date=day(-1))
    ws.load("customers", current, date=DAY)
    ws.load("outcomes", f"customer_id,date,churned\n{rejoined},{day(-1)},no\n")
    ws.run("churn")
    assert set(ws.column("select customer_id from churn_scores")) & {listed, rejoined, skipped} == {rejoined}


def test_label_rules_and_kept_columns(scored, customers):
    def labelled(**settings):
        scored.set("churn", **dict.fromkeys(["threshold", "top_n"]) | settings)
        scored.run("churn", restate=True)
        return scored.frame("from churn_scores order by probability desc, customer_id")

    tuned = scored.frame("from churn_scores")
    assert (
        tuned.label == (tuned.probability >= scored.value("select (validation ->> 'threshold')::double from models"))
    ).all()
    fixed = labelled(label_rule="fixed", threshold=0.6)
    assert (fixed.label == (fixed.probability >= 0.6)).all()
    assert labelled(label_rule="top", top_n=7).label.tolist() == [True] * 7 + [False] * (len(fixed) - 7)
    profit = labelled(
        label_rule="profit",
        customer_value="monthly_charge",
        offer_cost=5,
        save_rate=0.3,
        keep_columns=["monthly_charge", "region"],
    )
    assert (profit.label == (profit.probability * 0.3 * profit.monthly_charge > 5)).all()
    assert len(profit.merge(customers, on=["customer_id", "region", "monthly_charge"])) == len(profit)
    assert scored.count("models where job = 'churn'") == 1


def test_a_holdout_is_stable_and_is_no_sign_of_a_campaign(ws):
    panel = data.customer_panel(3000, MONTHS[:3])
    ws.set("churn", holdout_share=0.3)
    ws.load(
        "customers",
        panel[panel.snapshot_date < MONTHS[2]].assign(
            churned=lambda rows: rows.churned.where(rows.snapshot_date == MONTHS[0], "")
        ),
    )
    ws.run("churn", MONTHS[1])
    scores = ws.frame("from churn_scores")
    assert scores.is_holdout.mean() == pytest.approx(0.3, abs=0.03)
    leavers = panel[(panel.snapshot_date == MONTHS[1]) & (panel.churned == "Yes")]
    ws.load("outcomes", leavers[["customer_id"]].assign(date="2025-01"))
    ws.load("customers", panel[panel.snapshot_date == MONTHS[2]])
    ws.run("churn", MONTHS[2])
    realised = dict(ws.rows("select name, value from metrics where run_id = 1"))
    assert realised["realised_positive_count"] == len(leavers)
    assert not [name for name in realised if "contact" in name or "saved" in name]
    assert "from 6,000 rows" in notes(ws)
    assert ws.count("(select distinct customer_id, is_holdout from churn_scores_history)") == ws.value(
        "select count(distinct customer_id) from churn_scores_history"
    )
    assert ws.value("select avg(probability) from churn_scores") == pytest.approx(scores.probability.mean(), abs=0.03)


def test_reasons_and_segments(scored, customers):
    scored.set("churn", reason_count=100)
    scored.run("churn", restate=True)
    scores = scored.frame("from churn_scores order by probability desc").merge(customers, on="customer_id")
    assert scores.reasons.notna().tolist() == [True] * 100 + [False] * (len(scores) - 100)
    for row in scores.iloc[:100].to_dict("records"):
        for column, value in re.findall(r"(\w[\w ]*) is (?!blank)([^;(]*[^;( ])", row["reasons"]):
            column = column.replace(" ", "_")
            assert value == row[column] if isinstance(row[column], str) else float(value) == row[column]
    assert scores.reasons.iloc[:100].str.contains("contract is Month-to-month").mean() > 0.7
    assert scored.value("select sum(customer_count) from churn_segments") == scores.label.sum()


@pytest.mark.parametrize("method", ["default", "paper"])
def test_contributions_add_up_to_the_log_odds(method):
    random = np.random.default_rng(0)
    x = np.column_stack(
        [random.gamma(2, size=(800, 3)), random.integers(3, size=800), random.integers(30, size=800)]
    ).astype("f4")
    y = random.random(800) < 1 / (1 + np.exp(2 - x[:, 0] / x[:, 1] - (x[:, 3] == 1)))
    x[::9, 2:4] = np.nan
    examples = fitting.Examples(
        Rows(x, y, np.ones(800)), [0, 0, 0, 4, 31], np.arange(800, dtype="u4"), np.zeros(800, int)
    )
    model, strangers = fitting.fit(examples, method, 1).model, np.arange(1000, 1800, dtype="u4")
    probability = model.probability(x, strangers)
    assert np.ptp(np.log(probability / (1 - probability)) - model.contributions(x, strangers).sum(axis=1)) < 1e-3


def test_training_takes_a_bounded_sample(ws, customers):
    ws.set("churn", max_training_rows=400)
    ws.load("customers", customers, date=DAY)
    ws.run("churn")
    assert 340 < ws.value("select (validation ->> 'row_count')::integer from models") < 460


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.assign(churned="No"), "only one class"),
        (lambda rows: rows.assign(churned=["Yes"] * 4 + ["No"] * 1196), "4 leavers"),
        (lambda rows: rows.drop(columns="churned"), "no churn labels"),
        (lambda rows: rows[["customer_id", "churned"]], "No column is left"),
    ],
)
def test_too_little_to_learn_from(ws, customers, change, cause):
    ws.load("customers", change(customers), date=DAY)
    assert cause in ws.fails("churn")


def test_a_missing_input_is_named_and_the_scores_stay(scored, customers):
    scored.load("customers", customers.drop(columns=["churned", "payment"]), date=day(1))
    assert "lacks the model's input 'payment'" in scored.fails("churn", day(1))
    assert scored.column("select distinct as_of from churn_scores") == [DAY]


def test_evaluate_compares_every_method(scored):
    methods, rates = scoring.evaluate(scored.workspace, "churn")
    assert len(methods.rows) == 7
    for row in methods.records():
        value, low, high = map(float, re.findall(r"[\d.]+", row["roc_auc"]))
        assert 0.55 < low < value < high < 0.9
    assert rates.records()[-1]["mipca_cumulative"] == pytest.approx(1, abs=0.01)
    assert scored.count("runs") == 6
