"""Array types, and work spread over threads."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
Json = dict[str, Any]


def sigmoid(margin: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(margin, -30, 30))))


def blended(margins: Array, blend: Sequence[float]) -> Array:
    """The probability from two columns of log-odds, given their weights and an intercept."""
    return sigmoid(margins[:, 0] * blend[0] + margins[:, 1] * blend[1] + blend[2])


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """The result of `work` for each item, in order.

    Each item gets one thread, so that results do not depend on how many threads there are.
    """
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(work, items))
        finally:
            pool.shutdown(cancel_futures=True)
