"""Columns that give the label away, and models that know nothing."""

import numpy as np
import pandas as pd
import pytest
from helpers import DAY, day

import scoring


def near_copy(left, random):
    return {"vip_lost": left ^ (random.random(len(left)) < 0.04)}


def exit_survey(left, random):
    return {"survey_sent": left & (random.random(len(left)) < 0.4)}


def months_of_service(left, random):
    days = random.integers(400, 2500, len(left))
    return {
        "months": (days - left * random.integers(20, 300, len(left))) // 30,
        "start": pd.Timestamp(DAY) - pd.to_timedelta(days, "D"),
    }


def lifetime_total(left, random):
    columns, price = months_of_service(left, random), random.choice([9, 19, 49, 99], len(left))
    return {"total": columns["months"] * price, "start": columns["start"], "price": price}


@pytest.mark.parametrize("leak", [near_copy, exit_survey, months_of_service, lifetime_total])
def test_a_leak_is_left_out_and_the_risk_stays_true(ws, customers, leak):
    left = (customers.churned == "Yes").to_numpy()
    columns = leak(left, np.random.default_rng(0))
    ws.load("customers", customers.assign(**columns), date=DAY)
    ws.run("churn")
    assert set(columns) - set(ws.column("select feature from feature_importance")) == {next(iter(columns))}
    assert ws.value("select avg(probability) from churn_scores") > 0.7 * left.mean()


def test_columns_that_together_spell_the_label_fail_by_name(ws, customers):
    random, left = np.random.default_rng(0), (customers.churned == "Yes").to_numpy()
    channel = random.integers(0, 2, len(left))
    fees = {
        name: (random.random(len(left)) + left * (channel == number)).round(2)
        for number, name in enumerate(["shop_fee", "web_fee"])
    }
    ws.load("customers", customers.assign(**fees), date=DAY)
    message = ws.fails("churn")
    assert "'shop_fee'" in message and "'web_fee'" in message
    ws.set("churn", exclude=list(fees))
    ws.run("churn")


def test_a_model_at_chance_says_so_each_night_and_labels_no_more_than_the_base_rate(ws, customers):
    ws.load("customers", customers.assign(churned=np.random.default_rng(0).permutation(customers.churned)), date=DAY)
    ws.run("churn")
    assert "chance" in ws.cli("run", "--as-of", day(1))
    assert 0 < ws.value("select avg(label::integer) from churn_scores") <= 1.05 * (customers.churned == "Yes").mean()
    assert "no better than chance" in scoring.report(ws.workspace).read_text()
