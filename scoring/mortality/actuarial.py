"""The arithmetic of life tables. A force is deaths per person-year, constant within an age. Its last axis is age."""

import numpy as np

from scoring.learning.arrays import Array

PRODUCTS = ("annuity_due", "term_assurance", "pure_endowment")
# None is for life.
TERMS = (10, 20, 30, None)


def survival(force: Array, *, is_closed: bool) -> Array:
    """The chance of reaching each birthday, from 1 for the first. In a closed table nobody outlives the last age."""
    alive = np.exp(-np.cumsum(np.insert(force, 0, 0, axis=-1), axis=-1))
    alive[..., -1] *= not is_closed
    return np.asarray(alive)


def life_expectancy(force: Array) -> Array:
    """The years still to live at each age of a closed table."""
    alive = survival(force, is_closed=True)
    lived = -np.diff(alive) / force
    return np.asarray(np.cumsum(lived[..., ::-1], axis=-1)[..., ::-1] / np.maximum(alive[..., :-1], 1e-300))


def cash_flows(product: str, term: int | None, years: int, interest_rate: float) -> Array:
    """The weights on `survival` over so many years whose sum is a product's present value, for a benefit of 1."""
    time = np.arange(years + 1)
    discount, is_running = (1 + interest_rate) ** -time.astype(float), time < min(term or years, years)
    if product == "annuity_due":
        return np.asarray(discount * is_running)
    if product == "pure_endowment":
        return np.asarray(discount * (time == term))
    # Those who die in a year, paid at its end, are the living at its start less the living at its end.
    paid = discount / (1 + interest_rate) * is_running
    return np.asarray(paid - np.append(0, paid[:-1]))
