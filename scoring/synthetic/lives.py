"""Synthetic deaths and exposure by region, sex, single age and year."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scoring.synthetic.data import region_names

_AGES = np.arange(105)


def lives(
    regions: int,
    year_count: int,
    last_year: int,
    seed: int = 0,
    births: float = 50_000,
    shocks: Mapping[int, float] | None = None,
) -> pd.DataFrame:
    """A schedule that improves fastest at young ages, with wandering, bad winters, regional levels and chance.

    `births` is a usual region's, for each sex and year. `shocks` adds to the log rates of some years. `true_rate` is
    per 1,000, before chance.
    """
    random, years = np.random.default_rng(seed), np.arange(last_year - year_count + 1, last_year + 1)
    age, is_male = _AGES[:, None], np.array([0, 1])[:, None, None]
    hump = 0.0003 * (0.3 + is_male) * np.exp(-((np.log((age + 1) / 23)) ** 2) * 8)
    old = 0.00001 * (1 + 0.6 * is_male) * np.exp(0.108 * age)
    schedule = 0.003 * (1 + 0.2 * is_male) * (age + 1.0) ** -2.5 + 0.00008 + hump + old / (1 + old)
    walk = np.cumsum(random.normal(-1, 0.7, year_count))
    winters = random.normal(0, 0.012, year_count) + [(shocks or {}).get(year, 0) for year in years.tolist()]
    national = np.log(schedule) + 0.025 * (1 - age / 110) * (walk - walk[-1]) + winters
    own = random.normal(0, 0.1, (regions, 1)) + np.cumsum(random.normal(0, 0.005, (regions, year_count)), axis=1)
    rate = np.exp(national + (own * (regions > 1))[:, None, None] * (1 - age / 110))
    sizes = births * random.lognormal(0, 0.8 * (regions > 1), (regions, 1, 1, 1))
    exposure = (sizes * np.exp(rate / 2 - np.cumsum(rate, axis=2))).round(2)
    keys = [region_names(regions), ["female", "male"], _AGES, years]
    frame = pd.MultiIndex.from_product(keys, names=["region", "sex", "age", "year"]).to_frame(index=False)
    deaths = random.poisson(rate * exposure)
    return frame.assign(deaths=deaths.ravel(), exposure=exposure.ravel(), true_rate=1000 * rate.ravel())
