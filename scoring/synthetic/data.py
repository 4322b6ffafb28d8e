"""Generators of synthetic customers, events and mortality."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from scoring.base.calendar import DAY
from scoring.learning.arrays import Array, sigmoid

_CONTRACTS = ("Month-to-month", "One year", "Two year")
_PAYMENTS = ("Bank transfer", "Card", "Cheque", "Wallet")
_REGIONS = (
    "North",
    "East",
    "South",
    "West",
    "Coast",
    "Highlands",
    "Lakes",
    "Plains",
    "Delta",
    "Islands",
    "Valley",
    "Capital",
)
_HOURLY_TRAFFIC = np.array([3, 2, 1, 1, 1, 1, 2, 3, 4, 5, 5, 5, 5, 5, 5, 5, 5, 5, 6, 7, 8, 9, 8, 5])


def customers(count: int, seed: int = 0, first_id: int = 0) -> pd.DataFrame:
    """An extract of `count` customers, with a `churned` column."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"customer_id": pd.Series(np.arange(first_id, first_id + count)).astype(str).str.zfill(5).radd("C")}
    )
    frame["region"] = pd.Categorical.from_codes(random.integers(6, size=count), _REGIONS[:6])
    frame["contract"] = pd.Categorical.from_codes(random.choice(3, count, p=[0.5, 0.3, 0.2]), _CONTRACTS)
    frame["payment"] = pd.Categorical.from_codes(random.integers(4, size=count), _PAYMENTS)
    frame["has_autopay"] = np.where(random.random(count) < 0.45, "Yes", "No")
    frame["tenure_months"] = random.integers(1, 73, count)
    frame["monthly_charge"] = random.gamma(8, 8, count).round(2)
    frame["data_gb"] = random.gamma(2, 6, count).round(1)
    frame["support_calls"] = random.poisson(0.9, count)
    frame["churned"] = np.where(_leaves(frame, random, -1.6), "Yes", "No")
    return frame


def _leaves(frame: pd.DataFrame, random: np.random.Generator, base: float) -> Array:
    odds = (
        base
        + 1.4 * (frame.contract == _CONTRACTS[0])
        - 0.7 * (frame.has_autopay == "Yes")
        + 1.8 * np.exp(-frame.tenure_months / 10)
        + 0.9 * (frame.support_calls - 1).clip(lower=0)
        + 0.5 * np.log(frame.monthly_charge / (frame.data_gb + 1) / 6)
        - 1
    )
    return np.asarray(random.random(len(frame)) < sigmoid(odds.to_numpy()))


def customer_panel(count: int, dates: Sequence[date], seed: int = 0) -> pd.DataFrame:
    """A snapshot on each date. `churned` says who is gone by the next, and is blank on the last."""
    random, snapshots = np.random.default_rng(seed), []
    current, next_id = customers(count, seed).drop(columns="churned"), count
    for day in dates:
        leaves = _leaves(current, random, -2.6)
        snapshots.append(
            current.assign(snapshot_date=day, churned=np.where(leaves, "Yes", "No") if day != dates[-1] else "")
        )
        stayers = current[~leaves]
        stayers = stayers.assign(
            tenure_months=stayers.tenure_months + 1,
            data_gb=(stayers.data_gb * random.lognormal(0, 0.15, len(stayers))).round(1),
            support_calls=random.poisson(0.9, len(stayers)),
        )
        joiners = customers(int(leaves.sum()), int(random.integers(2**31)), next_id).drop(columns="churned")
        current, next_id = pd.concat([stayers, joiners], ignore_index=True), next_id + len(joiners)
    return pd.concat(snapshots, ignore_index=True)


def events(users: int, day_count: int, end: date, seed: int = 0, first_user: int = 0, items: int = 0) -> pd.DataFrame:
    """About ten events for each user and day before `end`, with local times.

    Interest shows as views, then a cart, then a buy.
    """
    random, lead = np.random.default_rng(seed), 3
    count = 5 * users * (day_count + lead)
    activity, keenness = random.gamma(2, 1, users), random.normal(0, 0.7, users)
    user = random.choice(users, count, p=activity / activity.sum())
    item = ((items or max(500, 4 * users)) * random.random(count) ** 2).astype(np.int64)
    hour = random.choice(24, count, p=_HOURLY_TRAFFIC / _HOURLY_TRAFFIC.sum())
    start = (24 * random.integers(-lead, day_count, count) + hour + random.random(count)) * 3600
    interest = random.normal(0, 1, count) + keenness[user] + 0.6 * np.sin(item % 40)
    is_carted = random.random(count) < sigmoid(1.2 * interest - 3)
    carted_at = start + random.exponential(4 * 3600, count)
    steps = [
        ("pv", np.ones(count, dtype=bool), start),
        *(
            (
                "pv",
                random.random(count) < sigmoid(interest - 0.5 * number),
                start + random.exponential(number * 4 * 3600, count),
            )
            for number in (1, 2, 3)
        ),
        ("fav", random.random(count) < sigmoid(0.8 * interest - 3.3), start + 60),
        ("cart", is_carted, carted_at),
        (
            "buy",
            random.random(count) < np.where(is_carted, sigmoid(0.6 * interest - 1), 0.004),
            carted_at + random.exponential(20 * 3600, count),
        ),
    ]
    behaviors = ["pv", "fav", "cart", "buy"]
    rows = np.concatenate([np.flatnonzero(happens) for _, happens, _ in steps])
    code = np.concatenate([np.full(happens.sum(), behaviors.index(name), dtype=np.int8) for name, happens, _ in steps])
    seconds = np.concatenate([at[happens] for _, happens, at in steps]).astype(np.int64)
    kept = np.flatnonzero((seconds >= 0) & (seconds < day_count * 86400))
    kept = kept[np.argsort(seconds[kept], kind="stable")]
    return pd.DataFrame(
        {
            "user_id": user[rows[kept]] + first_user + 100_000,
            "item_id": item[rows[kept]] + 5_000_000,
            "category_id": item[rows[kept]] % 40 + 1,
            "behavior": pd.Categorical.from_codes(code[kept], behaviors),
            "event_time": np.datetime64(end - day_count * DAY, "s") + seconds[kept].astype("m8[s]"),
        }
    )


def region_names(count: int) -> list[str]:
    return [_REGIONS[number] if count <= len(_REGIONS) else f"Region {number + 1:05}" for number in range(count)]


def mortality(series: int, year_count: int, last_year: int, seed: int = 0) -> pd.DataFrame:
    """Deaths and exposure by region and year: a national path, each region's own wandering about it, and chance."""
    random = np.random.default_rng(seed)
    national = np.cumsum(random.normal(-0.008, 0.01, year_count))
    own = np.cumsum(random.normal(0, 0.008, (series, year_count)) + random.normal(0, 0.004, (series, 1)), axis=1)
    rate = 8 * np.exp(random.normal(0, 0.15, (series, 1)) + national + own + random.normal(0, 0.008, own.shape))
    exposure = (random.lognormal(13.5, 1, (series, 1)) * 1.005 ** np.arange(year_count)).round()
    return pd.DataFrame(
        {
            "region": np.repeat(region_names(series), year_count),
            "year": np.tile(np.arange(last_year - year_count + 1, last_year + 1), series),
            "deaths": random.poisson(rate * exposure / 1000).ravel(),
            "exposure": exposure.ravel().astype(np.int64),
        }
    )
