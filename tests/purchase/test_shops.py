"""Purchases from a long history of orders."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import DAY, day

import scoring
from scoring.purchase import bgnbd
from scoring.purchase.kind import Purchase
from scoring.synthetic import data, shop

SCORES = "select user_id, item_id, probability, label from purchase_scores order by 1, 2"


@pytest.fixture(scope="module")
def orders():
    return shop.orders(400, 200, day(14)).astype({"customer_id": str, "product_id": str})


@pytest.fixture(scope="module")
def shop_once(empty, tmp_path_factory, orders):
    bench = empty.copy(tmp_path_factory.mktemp("shop") / "ws")
    bench.set("purchase", horizon_days=7, retrain_days=30)
    bench.load("orders", orders)
    bench.run("purchase")
    return bench


@pytest.fixture
def shopped(shop_once, tmp_path):
    bench = shop_once.copy(tmp_path / "shop")
    scoring.publish(bench.workspace)
    return bench


def before(orders, on=DAY):
    return orders[orders.order_date < str(on)]


def bought_next_week(orders):
    rows = orders[orders.order_date.between(str(DAY), str(day(7)), "left")]
    return rows[["customer_id", "product_id"]].drop_duplicates().set_axis(["user_id", "item_id"], axis=1)


def chosen(ws):
    return json.loads(ws.value("select settings from models order by model_id desc"))


def test_the_windows_follow_the_shop_and_stay_with_the_model(shopped, scored):
    assert (chosen(shopped)["window_days"], chosen(shopped)["as_written"]["window_days"]) == (182, "auto")
    assert "Chose window_days = 182" in shopped.value("select notes::varchar from models")
    assert scored.value("select settings ->> 'lookback_days' from models where kind = 'purchase'") == "7"
    shopped.run("purchase", expect="unchanged")
    shopped.run("purchase", day(1))
    assert shopped.count("models") == 1
    assert scoring.replay(shopped.workspace, 1).is_identical


def test_a_short_window_keeps_its_meaning_and_gets_the_long_look_back(shopped, orders):
    shopped.set("purchase", window_days=10)
    shopped.run("purchase", restate=True)
    recent = before(orders)[lambda rows: rows.order_date >= str(day(-10))]
    assert {row[:2] for row in shopped.rows(SCORES)} == set(zip(recent.customer_id, recent.product_id, strict=True))
    assert shopped.known("select max(days_since_first_buy) from features.purchase")[0][0] > 150
    assert shopped.count("user_segments where likelihood between 0 and 1") == before(orders).customer_id.nunique()


def test_realised_figures_count_every_buy(shopped, orders):
    lists, scores = shopped.frame("from purchase_recommendations"), shopped.frame("from purchase_scores")
    shopped.run("purchase", day(7))
    realised = dict(shopped.rows("select name[10:], value from metrics where run_id = 1 and name like 'realised%'"))
    buys, gain = bought_next_week(orders), 1 / np.log2(np.arange(10) + 2)
    hits = scores.merge(buys)
    assert realised["f1"] == pytest.approx(2 * hits.label.sum() / (scores.label.sum() + len(buys)))
    assert realised["recall"] == pytest.approx(hits.label.sum() / len(buys))
    counts = buys[buys.user_id.isin(lists.user_id)].groupby("user_id").size()
    found = lists.merge(buys).assign(gain=lambda rows: gain[rows["rank"] - 1]).groupby("user_id").gain
    assert realised["recall_at_10"] == pytest.approx((found.size() / counts).fillna(0).mean())
    assert realised["ndcg_at_10"] == pytest.approx(
        (found.sum().reindex(counts.index, fill_value=0) / gain.cumsum()[counts.clip(upper=10) - 1]).mean()
    )
    assert realised["recall_at_10"] > 0.3
    assert realised["calibration"] == pytest.approx(scores.probability.sum() / len(hits), rel=1e-3)


def test_every_known_user_has_ten_items_and_a_group(shopped, orders):
    lists, past = shopped.frame("from purchase_recommendations order by user_id, rank"), before(orders)
    assert lists.groupby("user_id")["rank"].agg(list).to_dict() == {user: [*range(1, 11)] for user in past.customer_id}
    assert not lists.duplicated(["user_id", "item_id"]).any()
    assert (lists.probability.isna() == (lists.source == "best seller")).all()
    assert set(lists.source) == {"bought before", "best seller"}
    users, by_user = shopped.frame("from user_segments").set_index("user_id"), past.groupby("customer_id")
    assert (users.recency == (pd.Timestamp(DAY) - by_user.order_date.max().dt.normalize()).dt.days[users.index]).all()
    assert np.allclose(users.value, (past.quantity * past.unit_price).groupby(past.customer_id).sum()[users.index])
    likelihood = users.groupby("segment").likelihood.mean()
    assert likelihood.loyal > likelihood.regular > likelihood.lapsed
    scoring.erase(shopped.workspace, users=[users.index[0]])
    assert not shopped.count(f"user_segments where user_id = '{users.index[0]}'")
    assert not shopped.count(f"purchase_recommendations where user_id = '{users.index[0]}'")


def test_lists_can_leave_out_what_is_gone_and_what_was_bought(shopped, orders):
    shopped.table("stock", shop.products().assign(left=lambda rows: rows.index % 3))
    shopped.set(
        "purchase", recommend_bought=False, unavailable_items='select item_id from known.stock where "left" = 0;'
    )
    shopped.run("purchase", restate=True)
    lists, past = shopped.frame("from purchase_recommendations"), before(orders)
    assert len(lists) == 10 * past.customer_id.nunique()
    assert lists.merge(past, left_on=["user_id", "item_id"], right_on=["customer_id", "product_id"]).empty
    assert ((lists.item_id.astype(int) - 5_000_000) % 3 > 0).all()
    shopped.set("purchase", unavailable_items="select sku from known.stock")
    assert "`unavailable_items` in jobs/purchase.toml failed" in shopped.fails("purchase", restate=True)


def test_lists_of_products_and_users_are_used_less_their_hindsight(shopped, orders):
    last_sold = orders.groupby("product_id").order_date.max()
    products = (
        shop.products()
        .astype(str)
        .assign(units_sold=lambda rows: rows.product_id.map(orders.product_id.value_counts()))
    )
    shopped.table("products", products.assign(flag=products.product_id.map(last_sold) > str(day(-35))))
    people = orders.groupby("customer_id").order_date.max().reset_index()
    people = people.assign(
        tier=(people.pop("order_date") > str(day(-35))).map({True: "A", False: "B"}), age=20 + people.index % 50
    )
    shopped.table("people", people)
    shopped.run("purchase", restate=True)
    used = {name for name in shopped.column("select feature from feature_importance where model_id = 2") if " " in name}
    assert {name.partition(":")[0] for name in used} == {"products aisle", "people age"}
    printed = scoring.features(shopped.workspace, "purchase", DAY)
    expected = shopped.frame(SCORES)
    shopped.write_sql("purchase", printed)
    shopped.run("purchase", restate=True)
    pd.testing.assert_frame_equal(shopped.frame(SCORES), expected, atol=1e-6)


def test_partitions_and_the_order_of_rows_change_no_score(ws, shopped, orders, monkeypatch):
    monkeypatch.setattr(Purchase, "partition_rows", 3000)
    ws.set("purchase", horizon_days=7, retrain_days=30)
    ws.load("orders", before(orders).sample(frac=1, random_state=0))
    ws.run("purchase")
    for query in (SCORES, "from purchase_recommendations order by all", "from user_segments order by all"):
        pd.testing.assert_frame_equal(ws.frame(query), shopped.frame(query), atol=1e-9)


@pytest.mark.parametrize("guest", ["0", "C-99999"])
def test_one_id_for_all_guests_is_scored_but_never_labelled(ws, orders, guest):
    ws.set("purchase", horizon_days=7, training_days=3)
    ws.load("orders", orders.assign(customer_id=orders.customer_id.mask(orders.order_id % 4 == 0, guest)))
    ws.run("purchase")
    assert ws.rows(f"select count(*) > 0, bool_or(label) from purchase_scores where user_id = '{guest}'") == [
        (True, False)
    ]
    assert ws.count("purchase_scores where label") > 0
    assert ws.column("select user_id from user_segments where segment = 'guests'") == [guest]
    ws.set("churn", activity="orders", max_training_rows=3000)
    ws.run("churn")
    assert not ws.count(f"churn_scores where customer_id = '{guest}'")
    assert ws.count(f"models where notes::varchar like '%all guests: {guest}%'") == 2


@pytest.mark.parametrize("lookback_days", ["auto", 28])
def test_with_no_items_every_known_user_is_scored(ws, orders, lookback_days):
    ws.set("purchase", horizon_days=7, lookback_days=lookback_days)
    ws.load("orders", orders.drop(columns="product_id"))
    ws.run("purchase")
    scores = ws.frame("from purchase_scores")
    assert sorted(scores.user_id) == sorted(set(before(orders).customer_id))
    assert 0.1 < scores.label.mean() < 0.8
    weekly_buyers = orders.groupby(pd.Grouper(key="order_date", freq="7D")).customer_id.nunique()[-7:-1].mean()
    assert scores.probability.sum() == pytest.approx(weekly_buyers, rel=0.15)
    assert scoring.explain(ws.workspace, "purchase", scores.sort_values("probability").user_id.iloc[0])
    assert scoring.replay(ws.workspace, 1).is_identical


def test_evaluate_beats_the_baselines_and_the_papers_method_runs(shopped):
    shopped.set("purchase", training_days=3, training_step_days=7)
    methods, _, buyers, _, sweep = scoring.evaluate(shopped.workspace, "purchase", DAY, sweep=True)
    recall = {row["method"]: row["recall_at_10"] for row in methods.records()}
    assert recall["default"] > recall["buy again"] - 0.02 > recall["popularity"] > 0
    assert recall["paper"] > 0
    assert [float(row["roc_auc"].split()[0]) > 0.6 for row in buyers.records()] == [True] * 3
    assert len(sweep.rows) == 24


def test_months_of_clicks_keep_a_short_window_and_gain_their_history(ws):
    ws.load("events", data.events(40, 45, day(1)))
    scoring.backfill(ws.workspace, [], DAY, day(1))
    assert chosen(ws)["window_days"] < chosen(ws)["lookback_days"]
    assert {"hours_since_cart", "user_orders_fading_80d"} <= set(ws.column("select feature from feature_importance"))
    assert ws.value("select value from metrics where name = 'realised_roc_auc'") > 0.85


def test_bg_nbd_recovers_the_chances_of_its_own_process():
    random, count, age, horizon = np.random.default_rng(0), 6000, 300.0, 30
    rate, leaving = random.gamma(0.8, 1 / 25, count), random.beta(0.8, 4, count)
    times = random.exponential(1 / rate[:, None], (count, 120)).cumsum(axis=1)
    times[np.arange(120) >= random.geometric(leaving.clip(min=1e-9))[:, None]] = np.inf
    seen = times < age
    chance = bgnbd.chance_of_buying(
        seen.sum(axis=1), np.where(seen, times, 0).max(axis=1), np.full(count, age), np.ones(count), horizon
    )
    bought = (~seen & (times < age + horizon)).any(axis=1)
    for side in (chance < 0.3, chance >= 0.3):
        assert chance[side].mean() == pytest.approx(bought[side].mean(), abs=0.025)


def test_a_large_account_with_its_own_items_is_no_guest(ws, orders):
    days = pd.date_range(end=day(-1), periods=150)
    own = orders.iloc[[0] * 450].assign(
        customer_id="ACME", order_date=days.repeat(3), product_id=list(orders.product_id.unique()[:3]) * 150
    )
    ws.set("purchase", horizon_days=7, training_days=4)
    ws.load("orders", pd.concat([orders.astype({"order_date": "datetime64[ns]"}), own]))
    ws.run("purchase")
    assert ws.column("select segment from user_segments where user_id = 'ACME'") == ["loyal"]
    assert ws.column("select label from purchase_scores where user_id = 'ACME'") == [True] * 3
    ws.set("purchase", guest_ids=["ACME"])
    ws.run("purchase", restate=True)
    assert ws.column("select user_id from user_segments where segment = 'guests'") == ["ACME"]
    assert ws.count("models where notes::varchar like '%all guests: ACME%'") == 1


def test_nobody_is_expected_on_a_weekday_when_the_shop_is_closed(ws, orders):
    ws.set("purchase", training_days=5, retrain_days=30)
    ws.load("orders", orders[pd.to_datetime(orders.order_date).dt.day_of_week != DAY.weekday()])
    found = {}
    for as_of in (day(-1), DAY, day(1)):
        ws.run("purchase", as_of)
        (found[as_of],) = ws.rows("select sum(probability), count_if(label) from purchase_scores")
        assert ws.count("purchase_recommendations where source = 'bought before'") > 1000
    assert found[DAY][0] < 0.03 * min(found[day(-1)][0], found[day(1)][0])
    assert found[DAY][1] == 0


def test_a_quiet_shop_trains_on_more_days(ws, orders):
    ws.load("orders", orders[orders.customer_id.isin(orders.customer_id.unique()[:25])])
    ws.run("purchase")
    assert json.loads(ws.column("select settings from models")[0])["training_days"] > 14


def test_the_report_counts_buys_that_were_not_scored(shopped):
    found = json.loads(shopped.column("select validation from models")[0])
    assert found["share_of_buys_covered"] < 0.95
    share = found["lift"] / 10 * found["share_of_buys_covered"]
    assert f"held {share:.0%} of them" in scoring.report(shopped.workspace).read_text()
