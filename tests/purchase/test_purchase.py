import json

import numpy as np
import pandas as pd
import pytest
from helpers import DAY, day
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import scoring
from scoring.purchase import sampling
from scoring.synthetic import data

KEYS = {"item": ["user_id", "item_id"], "category": ["user_id", "category_id"], "user": ["user_id"]}
SCORES = "select user_id, item_id, probability, label from purchase_scores order by 1, 2"


def between(events, first, end):
    return events[events.event_time.between(pd.Timestamp(day(first)), pd.Timestamp(day(end)), "left")]


def keys(frame, key):
    return list(frame[key].astype(str).itertuples(index=False, name=None))


@pytest.mark.parametrize("grain", KEYS)
@pytest.mark.parametrize("method", ["default", "paper"])
def test_each_method_and_grain(ws, events, method, grain):
    ws.set("purchase", method=method, grain=grain, window_days=4, horizon_days=2)
    ws.load("events", events)
    ws.run("purchase")
    scores, key = ws.frame("from purchase_scores"), KEYS[grain]
    assert sorted(keys(scores, key)) == sorted(set(keys(between(events, -99 if grain == "user" else -4, 0), key)))
    bought = set(keys(between(events, 0, 2).query("behavior == 'buy'"), key))
    truth = np.array([each in bought for each in keys(scores, key)])
    assert roc_auc_score(truth, scores.probability) > (0.85 if grain == "item" else 0.6)
    assert 0.6 < scores.probability.mean() / truth.mean() < 1.6
    assert ws.rows("select distinct window_start, window_end from purchase_scores") == [(DAY, day(2))]


def test_the_papers_cleaning_counts_each_rule(ws, events):
    at = str(day(-4))
    odd = [(1, 1, 1, "buy"), (2, 1, 1, "pv"), (2, 2, 1, "pv"), (3, 1, 1, "pv"), (3, 2, 2, "pv"), (3, 3, 3, "pv")]
    busy = events[events.groupby("user_id").user_id.transform("size") > 120]
    viewed = (
        busy[["user_id", "item_id", "category_id"]]
        .drop_duplicates()
        .assign(behavior="pv", event_time=pd.Timestamp(day(-7)))
    )
    ws.set("purchase", method="paper", training_days=2)
    # Five copies of an event are one event, so these users still have too few.
    ws.load(
        "events",
        pd.concat(
            [
                viewed,
                between(busy, -7, 0),
                pd.DataFrame([(*row, pd.Timestamp(at)) for row in odd * 5], columns=events.columns),
            ]
        ),
    )
    ws.run("purchase")
    assert list(json.loads(ws.value("select validation from models"))["dropped_by_cleaning"].values()) == [2, 4, 6]


def test_features_by_hand(ws):
    ws.load(
        "events",
        """user,item,category,behavior,time
        u,a,c,pv,2025-02-21 23:59:59
        u,a,c,pv,2025-02-26 00:00:00
        u,a,c,fav,2025-02-28 00:00:00
        u,a,c,cart,2025-02-28 18:00:00
        u,b,c,buy,2025-02-28 22:00:00
        v,a,c,buy,2025-02-27 00:00:00
        u,a,c,buy,2025-03-01 00:00:00""",
    )
    columns = (
        "view_count, buy_count, hours_since_cart, behavior, is_in_cart, has_bought_in_category_since, "
        "user_event_count, item_buy_count"
    )
    assert ws.known(
        f"select {columns}, round(decayed_events, 1) from features.purchase where user_id = 'u' and item_id = 'a'"
    ) == [(1, 0, 6, [3, 2, 1], True, True, 4, 1, 1.5)]


@settings(max_examples=4)
@given(seed=st.integers(0, 1000), kept=st.floats(0, 1), shift=st.integers(0, 10**7))
def test_the_future_changes_no_feature_model_or_score(empty, scored_once, events, tmp_path_factory, seed, kept, shift):
    random, future = np.random.default_rng(seed), between(events, 0, 9).sample(frac=kept, random_state=seed)
    changed = future.assign(
        behavior=random.choice(["buy", "pv"], len(future)),
        category_id=7,
        event_time=future.event_time + pd.Timedelta(seconds=shift),
    )
    added = events.sample(300, random_state=seed).assign(behavior="buy", event_time=pd.Timestamp(DAY))
    bench = empty.copy(tmp_path_factory.mktemp("future") / "ws")
    bench.load("events", pd.concat([between(events, -99, 0), changed, added]))
    bench.run("purchase")
    features = (
        "select columns(* exclude (behavior, user_id, item_id, furthest_behavior, category_id))::float, behavior "
        "from features.purchase order by user_id, item_id"
    )
    assert bench.known(features) == scored_once.known(features)
    model = f"select artifact -> 'model' from audit.models where job = 'purchase' and cutoff = '{DAY}'"
    assert bench.value(model) == scored_once.value(model)
    pd.testing.assert_frame_equal(bench.frame(SCORES), scored_once.frame(SCORES))


def test_sampled_training_keeps_probabilities_right(ws, monkeypatch):
    ws.set("purchase", window_days=3, lookback_days=3, training_days=3)
    ws.load("events", data.events(2500, 7, day(1)))
    monkeypatch.setattr(sampling, "_EVENTS_PER_DAY", 15_000)
    scoring.backfill(ws.workspace, [], DAY, day(1))
    assert ws.value("select (validation ->> 'row_count')::integer from models") < ws.count("purchase_scores") / 2
    assert ws.value("select value from metrics where name = 'realised_calibration'") == pytest.approx(1, abs=0.25)


def test_label_rules_and_views(scored, events):
    scored.set("purchase", label_rule="top_per_user", top_n=2)
    scored.run("purchase", restate=True)
    ranked = scored.frame("from purchase_recommendations order by user_id, rank")
    assert (ranked.label == ((ranked["rank"] <= 2) & (ranked.source != "best seller"))).all()
    assert (ranked.groupby("user_id").probability.diff().dropna() <= 0).all()
    assert scored.value("select sum(user_count) from purchase_segments") == between(events, -7, 0).user_id.nunique()
    counts = between(events, -1, 0).behavior.value_counts()
    funnel = f"select view_count, favourite_count, cart_count, buy_count from purchase_funnel where day = '{day(-1)}'"
    assert scored.rows(funnel) == [tuple(counts[["pv", "fav", "cart", "buy"]])]


@pytest.mark.parametrize(
    "thin",
    [
        lambda rows: rows.drop(columns="category_id"),
        lambda rows: rows[rows.behavior.isin(["pv", "buy"])],
        lambda rows: rows.assign(event_time=rows.event_time.dt.date),
    ],
)
def test_thinner_logs(ws, events, thin):
    ws.load("events", thin(events))
    scoring.backfill(ws.workspace, [], DAY, day(1))
    assert ws.value("select value from metrics where name = 'realised_roc_auc'") > 0.75


@pytest.fixture(scope="module")
def weeks():
    return data.events(100, 16, DAY)


def test_a_last_day_cut_short_fails_by_name(ws, weeks):
    ws.load("events", weeks[weeks.event_time < pd.Timestamp(day(-1)) + pd.Timedelta(hours=14)])
    assert f"{day(-1)} looks cut short" in ws.fails("purchase")
    ws.load("events", between(weeks, -1, 0))
    ws.run("purchase")


def test_a_quiet_day_and_the_end_of_a_sale_pass(ws, weeks):
    sale = between(data.events(600, 16, DAY, seed=1, first_user=1000), -8, -1)
    ws.load(
        "events", pd.concat([between(weeks, -99, -1), sale, between(weeks, -1, 0).sample(frac=0.4, random_state=0)])
    )
    ws.run("purchase")


def test_a_weekday_that_is_usually_empty_is_not_stale(ws, weeks):
    ws.load("events", weeks[weeks.event_time.dt.day_of_week != day(-1).weekday()])
    ws.run("purchase")
    assert "is needed" in ws.fails("purchase", day(1))


def test_strays_neither_train_nor_look_fresh(ws, events):
    strays = events.iloc[:6].assign(
        behavior="buy", event_time=[pd.Timestamp(day(offset)) for offset in (-400, -20, -19, 4, 99, 4000)]
    )
    ws.load("events", pd.concat([between(events, -5, 0), strays]))
    ws.run("purchase")
    assert f"Learnt from {day(-4)} to {day(-1)}" in ws.value("select notes from models")
    for offset in (5, 100):
        assert f"The newest day with events is {day(-1)}" in ws.fails("purchase", day(offset))


def test_too_little_says_how_much_is_needed(ws, events):
    ws.load("events", between(events, -2, 0))
    assert "2 with events before 2025-03-01, and at least 3" in ws.fails("purchase")
    scoring.unload(ws.workspace, 1)
    ws.load("events", events[events.behavior != "buy"])
    message = ws.fails("purchase")
    assert "0 buys" in message
    assert "at least 10" in message


def test_evaluate_with_the_sweep(ws, events):
    ws.set("purchase", training_days=2, window_days=2, lookback_days=2)
    ws.load("events", events)
    methods, confusion, _, cleaning, sweep = scoring.evaluate(ws.workspace, "purchase", sweep=True)
    areas = {row["method"]: float(row["roc_auc"].split()[0]) for row in methods.records()}
    assert len(areas) == 7
    assert areas["default"] > areas["recency"] > 0.5
    assert len({sum(row[1:5]) for row in confusion.rows}) == 1
    for counts, found in zip(confusion.records(), methods.records(), strict=True):
        hits, wrong = counts["true_positives"], counts["false_positives"] + counts["false_negatives"]
        assert float(found["f1"].split()[0]) == pytest.approx(2 * hits / (2 * hits + wrong), abs=2e-3)
    assert len(cleaning.rows) == 3
    assert [row[0] for row in sweep.rows] == list(range(7, 31))
