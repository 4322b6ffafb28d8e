"""Holes in an event log, told from a shop that is closed or quiet."""

from datetime import date

import pandas as pd
import pytest
from helpers import DAY, day, refusal

from scoring.base.calendar import days
from scoring.engine import jobs
from scoring.publishing import session
from scoring.synthetic import data


def failures(ws, some_days):
    """The checks of the log that fail on each of those days."""
    with session.reading(ws.workspace, "test") as warehouse:
        context = jobs.context_for(warehouse, jobs.read_job(ws.workspace, "purchase"), DAY)
        return {
            (each, check.name)
            for each in some_days
            for check in context.job.kind.freshness(context.at(each)).checks
            if not check.passed
        }


@pytest.fixture(scope="module")
def log():
    return data.events(150, 18, day(2))


def test_a_missing_day_fails_until_it_is_loaded_or_accepted_once(ws, log, tmp_path):
    is_lost = log.event_time.dt.date == day(-3)
    ws.load("events", log[~is_lost])
    assert f"no events on {day(-3)}" in ws.fails("purchase")
    accepting = ws.copy(tmp_path / "accepting")
    accepting.run("purchase", accept=["days_whole"], reason="The site was down")
    accepting.run("purchase", day(1))
    ws.load("events", log[is_lost])
    ws.run("purchase")


@pytest.mark.parametrize("behavior", ["pv", "cart", "buy"])
def test_a_behaviour_that_vanishes_fails_by_name(ws, log, behavior):
    is_renamed = (log.behavior == behavior) & (log.event_time >= pd.Timestamp(day(-2)))
    ws.load("events", log.assign(behavior=log.behavior.astype(str).mask(is_renamed, "other")))
    assert f"{behavior} has vanished, or fallen far too low, on {day(-2)} to {day(-1)}" in ws.fails("purchase")


def test_a_rare_behaviour_and_a_sparse_log_are_healthy(ws):
    ws.load("events", data.events(40, 120, DAY).sample(360, random_state=0))
    assert failures(ws, days(day(-80), DAY)) == set()


def test_a_shop_that_keeps_weekends_and_holidays_is_healthy_but_for_a_lost_day(ws):
    ws.set("scoring", timezone="Europe/London")
    closed = [
        *days(date(2023, 12, 23), date(2024, 1, 2)),
        *days(date(2024, 3, 29), date(2024, 4, 1)),
        date(2024, 5, 6),
        date(2024, 5, 27),
    ]
    lost, log = date(2024, 6, 12), data.events(25, 230, date(2024, 6, 14))
    ws.load("events", log[~log.event_time.dt.date.isin([*closed, lost]) & (log.event_time.dt.day_of_week < 5)])
    assert failures(ws, days(date(2023, 11, 20), date(2024, 6, 14))) == {
        (date(2024, 6, 13), "freshness"),
        (date(2024, 6, 14), "days_whole"),
    }


@pytest.fixture(scope="module")
def busy():
    return data.events(1500, 16, DAY)


@pytest.mark.parametrize(
    ("is_hit", "check"),
    [
        (lambda log: log.event_time.dt.date == day(-1), "days_whole"),
        (lambda log: log.event_time.dt.date == day(-3), "days_whole"),
        (lambda log: (log.event_time.dt.date >= day(-4)) & (log.behavior == "buy"), "behaviors_present"),
    ],
)
def test_a_steady_log_that_loses_most_of_a_day_or_of_its_buys_fails(ws, busy, is_hit, check):
    ws.load("events", busy[~is_hit(busy) | (busy.index % 7 == 0)])
    assert failures(ws, [day(-5), DAY]) == {(DAY, check)}


def test_buys_under_other_ids_fail(ws, busy):
    ids = busy.item_id.astype(str)
    ws.load(
        "events",
        busy.assign(item_id=ids.mask((busy.behavior == "buy") & (busy.event_time.dt.date > day(-4)), "SKU-" + ids)),
    )
    assert failures(ws, [day(-5), DAY]) == {(DAY, "buys_match")}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda times: times.dt.floor("min"), "seconds rounded off"),
        (lambda times: times + pd.Timedelta(hours=2), "2 hours apart"),
    ],
)
def test_an_overlap_at_other_times_is_refused(ws, log, change, cause):
    ws.load("events", log)
    recent = log[log.event_time.dt.date > day(-3)]
    assert cause in refusal(ws, "events", recent.assign(event_time=change(recent.event_time)))
