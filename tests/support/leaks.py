"""Columns that an export of a synthetic business might have, under names that say nothing."""

import numpy as np
import pandas as pd


def columns_of(business, on, seed):
    """For every customer, the columns that are as of the export, and those that were known from the start."""
    random, today, count = np.random.default_rng(seed), business.day_number(on), len(business.ids)
    left, last = business.end < today, np.minimum(business.end, today - 1)
    served = (last - business.start).clip(min=0)
    price = np.array([12, 35, 120])[business.plan]
    logins = business.logins[business.logins.day < today]

    def per_customer(values, blank=0):
        return values.reindex(range(count), fill_value=blank).to_numpy()

    last_login = per_customer(logins.groupby("who").day.max(), 10**6)
    rewritten = {
        "flag": np.where(left, "B", "A"),
        "noisy flag": np.where(random.random(count) < 0.1, random.random(count) < 0.5, left),
        "stage": np.where(
            left, random.choice(["x", "y"], count), random.choice(["p", "q", "y"], count, p=[0.6, 0.3, 0.1])
        ),
        "periods": served // 30,
        "billed": (served // 30 * price * random.lognormal(0, 0.3, count)).round(2),
        "visits": per_customer(logins.groupby("who").size()) + random.poisson(0.1 * (-business.start).clip(min=0)),
        "visits lately": per_customer(logins[logins.day >= today - 30].groupby("who").size()),
        "calls": random.poisson(served / 150),
        "seen": business.dates(last_login, today),
        "days idle": np.where(last_login < today, today - last_login, np.nan),
        "next bill": business.dates(business.start + 30 * (served // 30 + 1)),
        "price or none": np.where(left, 0, price),
        "why": np.where(left & (random.random(count) < 0.3), random.choice(["cost", "moved"], count), None),
        "plan or free": np.where(left & (random.random(count) < 0.7), "free", business.plan.astype(str)),
    }
    lasting = business.interest.mean(axis=1)
    honest = {
        "country": random.choice(["DE", "FR", "UK", "US"], count),
        "seats": random.poisson(3 + 4 * business.plan) + 1,
        "fit": (lasting + random.normal(0, 0.8, count)).round(2),
        "size": np.take(["S", "M", "L"], business.plan),
        "born": business.dates(-random.integers(7000, 25000, count)),
        "first payment": business.dates(business.start + 14, today),
        "source": np.where(random.random(count) < (business.start + 400) / 1200, "new ads", "search"),
    }
    return pd.DataFrame(rewritten), pd.DataFrame(honest)


def with_blind_names(business, on, seed):
    """The subscriptions with those columns named `c1`, `c2` and so on, and the real name of each."""
    rewritten, honest = columns_of(business, on, seed)
    columns = pd.concat([rewritten, honest], axis=1).sample(frac=1, axis=1, random_state=seed)
    names = {f"c{number}": column for number, column in enumerate(columns)}
    table = business.export(on)["subscriptions"][["customer_id", "start_date", "ended_at"]]
    return table.join(columns.set_axis(list(names), axis=1)), names, set(rewritten)
