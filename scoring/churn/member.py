"""One fitted churn model: how inputs become the trees' columns, the trees, and the additive model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from scoring.churn.additive import Additive
from scoring.churn.encoding import Components, fit_mipca, slots
from scoring.learning.arrays import Array, Json
from scoring.learning.trees import Rows, Trees, gain_ranking

# A category with more levels is encoded for each training row without that row's own label.
_FEW_LEVELS = 12
_PRIOR_ROWS = 30
_RATIO_INPUTS, _RATIOS = 12, 16
_SCREENING = {"max_depth": 4, "eta": 0.3, "subsample": 0.8, "colsample_bytree": 0.6, "reg_lambda": 3, "max_bin": 64}
_SCREENING_ROWS, _SCREENING_ROUNDS = 30_000, 30


@dataclass(frozen=True)
class Columns:
    """The trees' columns: each input (a category as its log-odds), large categories' codes, ratios, components."""

    sizes: Sequence[int]
    # None for the paper's method, whose trees see components alone.
    log_odds: Sequence[Array] | None
    ratios: Sequence[tuple[int, int]]
    components: Components

    @property
    def large_categories(self) -> list[int]:
        return [position for position, size in enumerate(self.sizes) if size > _FEW_LEVELS]

    def transform(self, x: Array) -> Array:
        """The trees' columns for a matrix of inputs."""
        if self.log_odds is None:
            return self.components.project(x).astype(np.float32)
        large, width = self.large_categories, len(self.sizes)
        out = np.empty((len(x), width + len(large) + len(self.ratios) + self.components.count), np.float32, order="F")
        for position, size in enumerate(self.sizes):
            out[:, position] = self.log_odds[position].take(slots(x[:, position], size)) if size else x[:, position]
        out[:, width : width + len(large)] = x[:, large]
        start = width + len(large)
        out[:, start : start + len(self.ratios)] = _ratios(x, self.ratios)
        out[:, start + len(self.ratios) :] = self.components.project(x)
        return out

    def to_inputs(self, x: Array, contributions: Array) -> Array:
        """Contributions of the trees' columns as contributions of the inputs, with the same sum."""
        count = self.components.count
        total = np.zeros(x.shape)
        if count:
            total += self.components.shared_out(x, contributions[:, -count:])
        if self.log_odds is not None:
            sources = [*([position] for position in (*range(len(self.sizes)), *self.large_categories)), *self.ratios]
            for column, inputs in enumerate(sources):
                total[:, list(inputs)] += contributions[:, [column]] / len(inputs)
        return total


def _ratios(x: Array, pairs: Sequence[tuple[int, int]]) -> Array:
    with np.errstate(all="ignore"):
        ratios = x[:, [top for top, _ in pairs]] / x[:, [bottom for _, bottom in pairs]]
    return np.where(np.isfinite(ratios), ratios, np.nan)


def _log_odds(rows: Rows, position: int, size: int) -> Array:
    """The log-odds of leaving for each level of a category, drawn toward the overall rate."""
    slot, overall = slots(rows.x[:, position], size), np.average(rows.y, weights=rows.weight).clip(1e-4, 1 - 1e-4)
    left, total = (np.bincount(slot, weights, size + 1) for weights in (rows.weight * rows.y, rows.weight))
    rate = (left + _PRIOR_ROWS * overall) / (total + _PRIOR_ROWS)
    return np.asarray(np.log(rate / (1 - rate)), dtype=np.float32)


@dataclass(frozen=True)
class Prepared:
    """All of a member that does not depend on the trees' settings, with its training rows as the trees see them."""

    columns: Columns
    rows: Rows
    additive: Additive | None

    @classmethod
    def fit(
        cls, rows: Rows, sizes: Sequence[int], method: str, components: Components, *, with_ratios: bool = True
    ) -> Prepared:
        if method == "paper":
            columns = Columns(sizes, None, [], components)
            return cls(columns, rows.with_x(columns.transform(rows.x)), None)

        log_odds = [_log_odds(rows, position, size) if size else np.zeros(0) for position, size in enumerate(sizes)]
        columns = Columns(sizes, log_odds, [], components.leading(0))
        plain = columns.transform(rows.x)
        fold = np.arange(len(rows)) % 5
        for position in columns.large_categories:
            for held in range(5):
                table = _log_odds(rows[fold != held], position, sizes[position])
                plain[fold == held, position] = table[slots(rows.x[fold == held, position], sizes[position])]
        additive = Additive.fit(rows.with_x(plain[:, : len(sizes)]), [size > 0 for size in sizes])
        ratios = _useful_ratios(rows.with_x(plain), sizes) if with_ratios else []
        components = components.leading(0 if method == "raw" else 16)
        x = np.hstack([plain, _ratios(rows.x, ratios), components.project(rows.x)], dtype=np.float32)
        return cls(Columns(sizes, log_odds, ratios, components), rows.with_x(x), additive)

    def with_components(self, count: int) -> Prepared:
        """A copy that keeps only the first `count` components."""
        dropped = max(0, self.columns.components.count - count)
        columns = replace(self.columns, components=self.columns.components.leading(count))
        return replace(self, columns=columns, rows=self.rows.with_x(self.rows.x[:, : self.rows.x.shape[1] - dropped]))


def components_of(rows: Rows, sizes: Sequence[int], method: str) -> tuple[Components, Json]:
    """MIPCA's components, and its spectrum. They see no label, so one fit serves every fold."""
    return fit_mipca(rows.x, sizes, 1000 if method == "paper" else _FEW_LEVELS, scales_all=method != "paper")


def _useful_ratios(rows: Rows, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """The pairs of inputs whose ratio is worth a column, such as minutes per call.

    Trees can only approximate a ratio by themselves. The pairs are drawn from the strongest amounts.
    """
    sample = rows[np.arange(0, len(rows), len(rows) // _SCREENING_ROWS + 1)]
    amounts = [
        position
        for position in gain_ranking(sample, _SCREENING, _SCREENING_ROUNDS)
        if position < len(sizes) and not sizes[position] and len(np.unique(sample.x[:, position])) > _FEW_LEVELS
    ]
    pairs = list(combinations(sorted(amounts[:_RATIO_INPUTS]), 2))
    if len(pairs) <= _RATIOS:
        return pairs
    width = sample.x.shape[1]
    widened = sample.with_x(np.hstack([sample.x, _ratios(sample.x, pairs)]))
    ranking = gain_ranking(widened, _SCREENING, _SCREENING_ROUNDS)
    return [pairs[column - width] for column in ranking if column >= width][:_RATIOS]


@dataclass(frozen=True)
class Member:
    """The trees and the additive model fitted on one set of rows: all of them, or all but one fold."""

    columns: Columns
    trees: Trees
    additive: Additive | None

    @cached_property
    def _category_terms(self) -> list[Array]:
        additive, log_odds = self.additive, self.columns.log_odds
        return (
            [additive.term(table, position) for position, table in enumerate(log_odds)] if additive and log_odds else []
        )

    def _term(self, additive: Additive, x: Array, position: int) -> Array:
        size, column = self.columns.sizes[position], x[:, position]
        return self._category_terms[position].take(slots(column, size)) if size else additive.term(column, position)

    def margins(self, x: Array) -> Array:
        """Log-odds from the trees and from the additive model, as two columns."""
        margin = np.zeros(len(x))
        if self.additive:
            margin += self.additive.intercept
            for position in range(x.shape[1]):
                margin += self._term(self.additive, x, position)
        return np.column_stack([self.trees.margin(self.columns.transform(x)), margin])

    def contributions(self, x: Array, blend: Sequence[float]) -> Array:
        """What each input adds to the blended log-odds of each row."""
        total = blend[0] * self.columns.to_inputs(x, self.trees.contributions(self.columns.transform(x)))
        if self.additive:
            total += blend[1] * np.column_stack(
                [self._term(self.additive, x, position) for position in range(x.shape[1])]
            )
        return total

    def to_json(self) -> Json:
        columns = self.columns
        return {
            "log_odds": columns.log_odds and [table.tolist() for table in columns.log_odds],
            "ratios": columns.ratios,
            "components": columns.components.to_json(),
            "trees": self.trees.saved,
            "additive": self.additive and asdict(self.additive),
        }

    @classmethod
    def from_json(cls, saved: Json, sizes: Sequence[int]) -> Member:
        log_odds = saved["log_odds"] and [np.array(table, dtype=np.float32) for table in saved["log_odds"]]
        components = Components(sizes, [np.array(table) for table in saved["components"]])
        additive = saved["additive"] and Additive(**saved["additive"])
        return cls(Columns(sizes, log_odds, saved["ratios"], components), Trees(saved["trees"]), additive)
