"""A peer: the default purchase features, sampling and model in pandas.

Usage: purchase_pandas.py PARQUET DAY OUTPUT
"""

import sys

import duckdb
import numpy as np
import pandas as pd
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

DAY = pd.Timedelta(days=1)
random = np.random.default_rng(0)
events = pd.read_parquet(sys.argv[1]).sort_values("event_time", ascending=False, ignore_index=True)
events["code"] = events.pop("behavior").map({"pv": 1, "fav": 2, "cart": 3, "buy": 4}).astype("int8")
today = pd.Timestamp(sys.argv[2])


def between(start, end):
    return events[(events.event_time >= start) & (events.event_time < end)]


def features(log, day, users=None):
    log = log.assign(age=(day - log.event_time).dt.total_seconds() / 3600, buys=log.code == 4)
    log["last_1d"] = log.age <= 24
    items = log.groupby("item_id").agg(events=("code", "size"), last_1d=("last_1d", "sum"), buys=("buys", "sum"))
    categories = log.groupby("category_id").agg(events=("code", "size"), buys=("buys", "sum"))
    for table in (items, categories):
        table["rate"] = 100 * (table.buys + 1) / (table.events + 50)
    if users is not None:
        log = log[log.user_id.isin(users)]
    log = log.assign(
        views=log.code == 1, favs=log.code == 2, carts=log.code == 3, last_3d=log.age <= 72,
        buys_3d=log.buys & (log.age <= 72), decayed=np.exp(-log.age / 34.6), fav_age=log.age.where(log.code == 2),
        cart_age=log.age.where(log.code == 3), buy_age=log.age.where(log.buys), day=(log.age // 24).astype("int8"),
    )  # fmt: skip
    sums = ["views", "favs", "carts", "buys", "last_1d", "last_3d", "buys_3d", "decayed"]
    grouped = log.groupby(["user_id", "item_id"], sort=False)
    pairs = grouped[sums].sum().join(grouped[["age", "fav_age", "cart_age", "buy_age", "category_id"]].min())
    pairs["interest"], pairs["days"] = grouped.age.max() - pairs.age, grouped.day.nunique()
    position, sequence = grouped.cumcount().to_numpy(), np.full((len(pairs), 10), np.nan, dtype="float32")
    sequence[grouped.ngroup().to_numpy()[position < 10], position[position < 10]] = log.code[position < 10]
    pairs[[f"behavior_{number}" for number in range(10)]] = sequence
    pairs = pairs.reset_index()

    by_category = pairs.groupby(["user_id", "category_id"], sort=False).agg(
        items=("age", "size"), carts=("carts", "sum"), buys=("buys", "sum"), decayed=("decayed", "sum"),
        age=("age", "min"), buy_age=("buy_age", "min"),
    )  # fmt: skip
    by_user = log.groupby("user_id").agg(
        events=("code", "size"), days=("day", "nunique"), age=("age", "min"), buy_age=("buy_age", "min"),
        **{name: (name, "sum") for name in sums[2:]},
    )  # fmt: skip
    by_user["rate"] = 100 * (by_user.buys + 1) / (by_user.events + 50)
    by_user["rate_3d"] = 100 * (by_user.pop("buys_3d") + 1) / (by_user.pop("last_3d") + 50)
    by_user["cart_rate"] = 100 * (by_user.buys + 1) / (by_user.carts + 3)
    pairs = (
        pairs.join(by_category.add_prefix("own_"), on=["user_id", "category_id"])
        .join(by_user.add_prefix("user_"), on="user_id")
        .join(items.add_prefix("item_"), on="item_id")
        .join(categories.drop(columns="buys").add_prefix("category_"), on="category_id")
    )
    pairs["in_cart"] = pairs.cart_age < pairs.buy_age.fillna(1e9)
    pairs["before_left"] = pairs.age - pairs.user_age
    pairs["user_share"] = 100 * pairs.decayed / pairs.pop("user_decayed")
    pairs["category_share"] = 100 * pairs.decayed / pairs.own_decayed
    pairs["bought_since"] = pairs.pop("own_buy_age") <= pairs.age
    return pairs.drop(columns=["buys_3d", "category_id"]).set_index(["user_id", "item_id"]).astype("float32")


def examples(day):
    """Buyers and other users are sampled apart, as in the product."""
    log, bought = between(day - 7 * DAY, day), between(day, day + DAY).query("code == 4")
    everyone, buyers = log.user_id.unique(), bought.user_id.unique()
    user_share, buyer_share = (min(1, 100_000 / count) for count in (len(log), log.user_id.isin(buyers).sum()))
    others, buyers = (
        everyone[random.random(len(everyone)) < user_share],
        buyers[random.random(len(buyers)) < buyer_share],
    )
    x = features(log, day, np.union1d(others, buyers))
    y, user = x.index.isin(pd.MultiIndex.from_frame(bought[["user_id", "item_id"]])), x.index.get_level_values(0)
    is_negative = ~y & user.isin(others)
    row_share = min(1, 20_000 / is_negative.sum())
    kept = (y & user.isin(buyers)) | (is_negative & (random.random(len(x)) < row_share))
    return x[kept], y[kept], np.log(user_share * row_share / buyer_share)


def logs(x):
    amounts = x.drop(columns=x.filter(like="behavior_").columns)
    return np.hstack([np.log1p(amounts).fillna(0), amounts.filter(like="_age").isna()], dtype="float32")


def fit(parts):
    x, y = pd.concat(part[0] for part in parts), np.concatenate([part[1] for part in parts])
    share = min(1, max(30_000, 5 * y.sum()) / (~y).sum())
    kept = y | (random.random(len(y)) < share)
    x, y = x[kept], y[kept]
    trees = xgboost.XGBClassifier(
        n_estimators=120, max_depth=5 if y.sum() >= 2000 else 3, learning_rate=0.06, reg_lambda=10, subsample=0.8,
        colsample_bynode=0.3, max_bin=64,
    ).fit(x, y)  # fmt: skip
    linear, correction = (
        LogisticRegression(C=0.02, max_iter=200).fit(logs(x), y),
        np.mean([part[2] for part in parts]) + np.log(share),
    )
    return lambda x: (trees.predict(x, output_margin=True) + linear.decision_function(logs(x))) / 2 + correction


days = [examples(today - back * DAY) for back in range(7, 0, -1)]
precision, recall, thresholds = precision_recall_curve(days[-1][1], fit(days[:-1])(days[-1][0]))
threshold = thresholds[np.nanargmax((precision * recall / (precision + recall + 1e-12))[:-1])]
tonight = features(between(today - 7 * DAY, today), today)
margin = fit(days)(tonight)
scores = tonight.index.to_frame(index=False).assign(probability=1 / (1 + np.exp(-margin)), label=margin >= threshold)
duckdb.connect(sys.argv[3]).execute("create table scores as from scores")
