"""Customer inputs as the paper prepares them, and their components.

An input matrix has numbers, and categories as codes from 0 by falling frequency. Blanks are NaN.
`sizes` has 0 for a number, and for a category the count of its codes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoring.learning.arrays import Array, Json
lazy from scoring.churn.mipca import MIPCA

_MOST_FITTED_ROWS = 20_000


def slots(column: Array, size: int) -> Array:
    """A category's codes as indexes into a table whose last slot is for blanks."""
    return np.fmin(column, size).astype(np.intp)


class Standardised:
    """A transform that fills blanks with 0, one-hot encodes categories and standardises.

    The paper standardises only continuous columns; with `scales_all`, those of 0 and 1 are too.
    """

    def __init__(self, x: Array, sizes: Sequence[int], most_levels: int, *, scales_all: bool = True) -> None:
        self.widths = [max(1, min(size, most_levels)) for size in sizes]
        self._sizes = sizes
        expanded = self._expanded(x[:: len(x) // _MOST_FITTED_ROWS + 1])
        self.mean, deviation = expanded.mean(axis=0, dtype=np.float64), expanded.std(axis=0, dtype=np.float64)
        is_scaled = (deviation > 0) & (scales_all | ~np.isin(expanded, (0, 1)).all(axis=0))
        self.scale = np.where(is_scaled, deviation, 1)
        self.sample = self._scaled(expanded)

    def _expanded(self, x: Array) -> Array:
        parts = [
            column[:, None] == np.arange(width) if size else np.nan_to_num(column)[:, None]
            for column, size, width in zip(x.T, self._sizes, self.widths, strict=True)
        ]
        return np.hstack(parts, dtype=np.float32)

    def _scaled(self, expanded: Array) -> Array:
        return np.asarray((expanded - self.mean) / self.scale, dtype=np.float32)

    def transform(self, x: Array) -> Array:
        return self._scaled(self._expanded(x))


@dataclass(frozen=True)
class Components:
    """A projection kept as one term per input, so that scoring needs no one-hot matrix.

    A number's table has its value at 0 and its slope; a category's has a row for each slot.
    """

    sizes: Sequence[int]
    tables: Sequence[Array]

    @classmethod
    def of(cls, standardised: Standardised, sizes: Sequence[int], vectors: Array) -> Components:
        """The projection onto `vectors`, with the standardisation folded into its tables."""
        slopes = (vectors / standardised.scale).T
        tables, start = [], 0
        for size, width in zip(sizes, standardised.widths, strict=True):
            own = slice(start, start + width)
            table = np.tile(-standardised.mean[own] @ slopes[own], (size + 1 if size else 2, 1))
            if size:
                table[:width] += slopes[own]
            else:
                table[1] = slopes[start]
            tables.append(table)
            start += width
        return cls(sizes, tables)

    @property
    def count(self) -> int:
        return int(self.tables[0].shape[1])

    def leading(self, count: int) -> Components:
        """The first `count` components."""
        return Components(self.sizes, [table[:, :count] for table in self.tables])

    def term(self, x: Array, position: int) -> Array:
        """What the input at `position` adds to each component, for each row."""
        table, size, column = self.tables[position], self.sizes[position], x[:, position]
        return table.take(slots(column, size), axis=0) if size else table[0] + np.nan_to_num(column)[:, None] * table[1]

    def project(self, x: Array) -> Array:
        total = np.zeros((len(x), self.count))
        for position in range(len(self.sizes) if self.count else 0):
            total += self.term(x, position)
        return total

    def shared_out(self, x: Array, contributions: Array) -> Array:
        """The components' contributions as contributions of the inputs.

        Each is split among the inputs that moved the component in the direction it went.
        """
        direction = np.sign(self.project(x))

        def push(position: int) -> Array:
            return np.asarray(np.maximum(self.term(x, position) * direction, 0) + 1e-12)

        positions = range(len(self.sizes))
        per_push = contributions / sum(map(push, positions))
        return np.column_stack([(push(position) * per_push).sum(axis=1) for position in positions])

    def to_json(self) -> list[Any]:
        return [table.tolist() for table in self.tables]


def fit_mipca(x: Array, sizes: Sequence[int], most_levels: int, *, scales_all: bool = True) -> tuple[Components, Json]:
    """The components that reach 90% of the contribution, and the spectrum beside PCA's."""
    standardised = Standardised(x, sizes, most_levels, scales_all=scales_all)
    mipca = MIPCA().fit(standardised.sample)
    covariance = standardised.sample.T @ standardised.sample / len(standardised.sample)
    spectra = {"mipca": mipca.eigenvalues_.tolist(), "pca": np.linalg.eigvalsh(covariance)[::-1].clip(min=0).tolist()}
    return Components.of(standardised, sizes, mipca.components_), spectra
