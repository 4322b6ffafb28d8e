"""A peer: the default purchase features, sampling and model in Polars.

Usage: purchase_polars.py PARQUET DAY OUTPUT
"""

import sys
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import xgboost
from polars import col
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

DAY, PAIR = timedelta(days=1), ["user_id", "item_id"]
random = np.random.default_rng(0)
codes = col("behavior").replace_strict({"pv": 1, "fav": 2, "cart": 3, "buy": 4}, return_dtype=pl.Int8)
events = pl.read_parquet(sys.argv[1]).with_columns(behavior=codes).sort("event_time", descending=True)
today, code, age = datetime.fromisoformat(sys.argv[2]), col("behavior"), col("age")
is_buy = code == 4


def between(start, end):
    return events.filter(col("event_time").is_between(start, end, closed="left"))


def rate(buys, count, prior=50):
    return 100 * (col(buys) + 1) / (col(count) + prior)


def features(log, day, users=None):
    log = log.lazy().with_columns(age=(day - col("event_time")).dt.total_seconds() / 3600)
    items = log.group_by("item_id").agg(item_events=pl.len(), item_1d=(age <= 24).sum(), item_buys=is_buy.sum())
    categories = log.group_by("category_id").agg(category_events=pl.len(), category_buys=is_buy.sum())
    if users is not None:
        log = log.filter(col("user_id").is_in(users))
    counts = {
        "views": code == 1, "favs": code == 2, "carts": code == 3, "buys": is_buy, "last_1d": age <= 24,
        "last_3d": age <= 72, "buys_3d": is_buy & (age <= 72), "decayed": (-age / 34.6).exp(),
    }  # fmt: skip
    ages = {f"{name}_age": pl.when(code == number).then(age) for number, name in enumerate(("fav", "cart", "buy"), 2)}
    log = log.with_columns(**counts, **ages, day=pl.lit(2, pl.Int64).pow((age // 24).cast(pl.Int32)))
    pairs = log.group_by(PAIR).agg(
        col(*counts).sum(), col("age", *ages, "category_id").min(), col("day").bitwise_or(), code,
        events=pl.len(), first_age=age.max(),
    )  # fmt: skip
    own = pairs.group_by("user_id", "category_id").agg(
        col("carts", "buys", "decayed").sum().name.prefix("own_"),
        col("age", "buy_age").min().name.prefix("own_"),
        own_items=pl.len(),
    )
    by_user = pairs.group_by("user_id").agg(
        col("events", *list(counts)[2:]).sum().name.prefix("user_"),
        col("age", "buy_age").min().name.prefix("user_"),
        user_days=col("day").bitwise_or().bitwise_count_ones(),
    )
    joined = pairs.join(own, ["user_id", "category_id"]).join(by_user, "user_id")
    joined = joined.join(items, "item_id").join(categories, "category_id")
    derived = joined.with_columns(
        *(code.list.get(number, null_on_oob=True).alias(f"behavior_{number}") for number in range(10)),
        day=col("day").bitwise_count_ones(),
        interest=col("first_age") - age,
        in_cart=(col("cart_age") < col("buy_age").fill_null(1e9)).fill_null(False),
        before_left=age - col("user_age"),
        user_share=100 * col("decayed") / col("user_decayed"),
        category_share=100 * col("decayed") / col("own_decayed"),
        bought_since=(col("own_buy_age") <= age).fill_null(False),
        user_rate=rate("user_buys", "user_events"),
        user_rate_3d=rate("user_buys_3d", "user_last_3d"),
        user_cart_rate=rate("user_buys", "user_carts", 3),
        item_rate=rate("item_buys", "item_events"),
        category_rate=rate("category_buys", "category_events"),
    )
    unused = ("behavior", "events", "first_age", "buys_3d", "category_id", "own_buy_age", "category_buys")
    inputs = derived.drop(*unused, "user_decayed", "user_buys_3d", "user_last_3d")
    return inputs.with_columns(pl.exclude(PAIR).cast(pl.Float32)).collect()


def examples(day):
    """Buyers and other users are sampled apart, as in the product."""
    log, bought = between(day - 7 * DAY, day), between(day, day + DAY).filter(is_buy).select(PAIR).unique()
    everyone, buyers = (rows["user_id"].unique().to_numpy() for rows in (log, bought))
    user_share, buyer_share = (min(1, 100_000 / count) for count in (len(log), log["user_id"].is_in(buyers).sum()))
    others, buyers = (
        ids[random.random(len(ids)) < share] for ids, share in ((everyone, user_share), (buyers, buyer_share))
    )
    x = features(log, day, np.union1d(others, buyers)).join(bought.with_columns(y=True), PAIR, "left")
    y, user = x["y"].is_not_null().to_numpy(), x["user_id"].to_numpy()
    is_negative = ~y & np.isin(user, others)
    row_share = min(1, 20_000 / is_negative.sum())
    kept = (y & np.isin(user, buyers)) | (is_negative & (random.random(len(x)) < row_share))
    return x.filter(kept).drop(*PAIR, "y"), y[kept], np.log(user_share * row_share / buyer_share)


def logs(x):
    amounts = pl.exclude("^behavior_.*$").log1p().fill_null(0)
    return x.select(amounts, col("^.*_age$").is_null().cast(pl.Float32).name.suffix("_blank")).to_numpy()


def fit(parts):
    x, y = pl.concat(part[0] for part in parts), np.concatenate([part[1] for part in parts])
    share = min(1, max(30_000, 5 * y.sum()) / (~y).sum())
    kept = y | (random.random(len(y)) < share)
    x, y = x.filter(kept), y[kept]
    trees = xgboost.XGBClassifier(
        n_estimators=120, max_depth=5 if y.sum() >= 2000 else 3, learning_rate=0.06, reg_lambda=10, subsample=0.8,
        colsample_bynode=0.3, max_bin=64,
    ).fit(x.to_numpy(order="c"), y)  # fmt: skip
    linear = LogisticRegression(C=0.02, max_iter=200).fit(logs(x), y)
    correction = np.mean([part[2] for part in parts]) + np.log(share)

    def margin(x):
        both = trees.predict(x.to_numpy(order="c"), output_margin=True) + linear.decision_function(logs(x))
        return both / 2 + correction

    return margin


days = [examples(today - back * DAY) for back in range(7, 0, -1)]
precision, recall, thresholds = precision_recall_curve(days[-1][1], fit(days[:-1])(days[-1][0]))
threshold = thresholds[np.nanargmax((precision * recall / (precision + recall + 1e-12))[:-1])]
tonight = features(between(today - 7 * DAY, today), today)
margin = fit(days)(tonight.drop(PAIR))
scores = tonight.select(*PAIR, probability=1 / (1 + np.exp(-margin)), label=margin >= threshold)
duckdb.connect(sys.argv[3]).execute("create table scores as from scores")
