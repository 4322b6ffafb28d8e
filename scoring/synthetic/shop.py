"""The order lines of a synthetic shop whose customers have habits."""

from datetime import date

import numpy as np
import pandas as pd

_FAVOURITES, _AISLES = 40, 25


def orders(
    users: int, day_count: int, end: date, seed: int = 0, first_user: int = 0, items: int = 2_000
) -> pd.DataFrame:
    """The lines of the days before `end`, about eight to an order, with local times.

    A user orders every two weeks or so until they drift away, and mostly from a list of their own.
    """
    random = np.random.default_rng(seed)
    first = random.uniform(-day_count, day_count, users).clip(min=0)
    last = np.minimum(first + random.exponential(2 * day_count, users), day_count)
    user = np.repeat(np.arange(users), random.poisson(random.gamma(1.5, 1 / 21, users) * (last - first)))
    seconds = np.floor(random.uniform(first[user], last[user])) * 86400 + random.integers(
        8 * 3600, 20 * 3600, len(user)
    )
    order = np.repeat(np.arange(len(user)), 1 + random.poisson(7, len(user)))
    order = order[np.argsort(seconds[order], kind="stable")]

    def popular(size: tuple[int, ...]) -> np.ndarray:
        return (items * random.random(size) ** 3).astype(np.int64)

    favourite = popular((users, _FAVOURITES))[user[order], (_FAVOURITES * random.random(len(order)) ** 2.5).astype(int)]
    item = np.where(random.random(len(order)) < 0.7, favourite, popular((len(order),)))
    return pd.DataFrame(
        {
            "order_id": order + 100 * first_user,
            "customer_id": user[order] + first_user + 100_000,
            "product_id": item + 5_000_000,
            "order_date": np.datetime64(end, "s") + (seconds[order] - 86400 * day_count).astype("m8[s]"),
            "quantity": random.geometric(0.6, len(order)),
            "unit_price": 1 + item * 7 % 190 / 10,
        }
    )


def products(items: int = 2_000) -> pd.DataFrame:
    item = np.arange(items)
    return pd.DataFrame({"product_id": item + 5_000_000, "aisle": [f"Aisle {each % _AISLES + 1}" for each in item]})
