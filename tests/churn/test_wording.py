"""Reasons as a caller would say them."""

import re

import numpy as np
import pytest

from scoring.churn.reasons import reasons

NAN = float("nan")
# A customer's value of each feature, and its median.
USUAL = {
    "days since last login": (2, 3),
    "usual days between logins": (3, 4),
    "logins in last 30 days": (9, 8),
    "logins a month over 60 days": (9, 8),
    "trend in logins": (1, 1),
    "trend in support tickets": (1, 1),
    "support tickets with topic bug a month over 60 days": (0, 0),
    "trend in invoices": (1, 1),
    "invoices not yet paid": (0, None),
    "days as a customer": (500, 400),
    "data_gb_change": (0, 0),
    "days_since_last_visit": (1, 5),
    "mrr": (12, None),
    "monthly value": (12, None),
}


def said(pushes, values=None):
    """The reasons and the main reason of one customer."""
    own = [(values or {}).get(name, value) for name, (value, _) in USUAL.items()]
    artifact = {
        "inputs": [{"name": name, "column": name, "type": "number"} for name in USUAL],
        "medians": [median for _, median in USUAL.values()],
        "directions": [-1 if name.startswith("logins") else 0 for name in USUAL],
    }
    x = np.array([[NAN if value is None else value for value in own]], dtype=np.float32)
    (text,), (main,) = reasons([own], x, np.array([[pushes.get(name, 0) for name in USUAL]], dtype=float), artifact)
    return text, main


@pytest.mark.parametrize(
    ("name", "value", "text", "main"),
    [
        ("days since last login", 41, "no login for 41 days (usually every 3)", "no recent login"),
        ("days since last login", None, "no login in the last year", "no recent login"),
        ("days since last login", 1, "last login yesterday", "recent login"),
        ("logins in last 30 days", 1, "1 login in the last 30 days (typically 8)", "few logins"),
        ("logins a month over 60 days", 0, "no logins in the last 60 days (typically 8)", "few logins"),
        ("logins in last 30 days", 11, "11 logins in the last 30 days", "few logins"),
        ("trend in logins", 0.3, "fewer logins than before", "fewer logins than before"),
        ("invoices not yet paid", 2, "2 invoices not yet paid", "invoices not yet paid"),
        ("days as a customer", 20, "a customer for 20 days (typically 400)", "a new customer"),
        ("data_gb_change", -3.21, "data gb fell by 3.2", "data gb fell"),
        ("days_since_last_visit", 60, "no visit for 60 days (typically 5)", "no recent visit"),
        ("days_since_last_visit", None, *["days since last visit is blank"] * 2),
        (
            "support tickets with topic bug a month over 60 days",
            1.5,
            "1.5 support tickets with topic bug a month over the last 60 days (typically 0)",
            "many support tickets with topic bug",
        ),
    ],
)
def test_a_feature_is_said_in_words(name, value, text, main):
    assert said({name: 1}, {name: value}) == (text, main)


def test_the_features_of_one_subject_add_up_to_one_reason():
    pushes = {"logins in last 30 days": 0.3, "trend in logins": 0.3, "invoices not yet paid": 0.5}
    values = {"days since last login": 41, "logins in last 30 days": 0, "invoices not yet paid": 1}
    assert said(pushes, values)[0] == "no login for 41 days (usually every 3); 1 invoice not yet paid"


def test_a_value_close_to_the_usual_one_is_no_second_reason():
    assert (
        said(
            {"invoices not yet paid": 1, "days as a customer": 0.5},
            {"invoices not yet paid": 2, "days as a customer": 410},
        )[0]
        == "2 invoices not yet paid"
    )


def test_one_figure_under_two_names_is_said_once():
    assert said({"mrr": 0.3, "monthly value": 0.2})[0] == "mrr is 12"


def test_a_silence_that_is_quoted_is_the_customers_own(subscribed, business):
    last = subscribed.known("select customer_id, date '2025-03-01' - max(logged_in_on) from known.logins group by 1")
    quoted = {
        customer: int(found[1])
        for customer, text in subscribed.rows("select customer_id, reasons from churn_scores where reasons is not null")
        if (found := re.search(r"no login for (\d+) days \(usually every", text))
    }
    assert len(quoted) > 50
    assert quoted.items() <= dict(last).items()
