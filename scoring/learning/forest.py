"""Predicting from XGBoost's saved trees, 64 rows at a time.

XGBoost walks each row down each tree. Here each distinct split is tested once on a whole column and kept as one bit
for each row, and bitwise logic then finds the leaves. The margins are the same, in a fraction of the time.
"""

from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array, Json

# Steps this small stay in the processor's cache.
_ROWS_AT_ONCE, _TREES_AT_ONCE = 16_384, 16
# A leaf's number must fit in a byte.
_DEEPEST = 8


@dataclass(frozen=True)
class Forest:
    """Trees laid out for bitwise prediction, each filled out to the same depth.

    A node's number is its turns as bits, the first turn lowest.
    """

    # The distinct splits, in order: a column, whether blanks go right, and those thresholds.
    splits: list[tuple[int, bool, Array]]
    # For each depth, the split of each node (rows) in each tree (columns).
    levels: list[Array]
    # For each tree, the value of each leaf.
    leaves: Array
    base: np.float32

    @classmethod
    def from_xgboost(cls, saved: Json) -> "Forest":
        trees = saved["learner"]["gradient_booster"]["model"]["trees"]
        sizes = [len(tree["left_children"]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        left, right, column, blank_goes_left, value = (
            np.concatenate([tree[part] for tree in trees])
            for part in ("left_children", "right_children", "split_indices", "default_left", "split_conditions")
        )
        # `value` is a threshold or, in a leaf, the prediction. Both turns from a leaf lead back to it.
        is_leaf, value = left < 0, value.astype(np.float32)
        children = np.where(is_leaf, np.arange(len(left)), np.stack([left, right]) + np.repeat(roots, sizes))
        distinct, numbers = np.unique(
            np.column_stack([column, blank_goes_left == 0, value])[~is_leaf], axis=0, return_inverse=True
        )
        split_of_node = np.zeros(len(left), dtype=np.intp)
        split_of_node[~is_leaf] = numbers
        nodes, levels = roots[np.newaxis], []
        while not is_leaf[nodes].all():
            levels.append(split_of_node[nodes])
            nodes = np.concatenate(children[:, nodes])
        if len(levels) > _DEEPEST:
            raise ValueError(f"Trees can be at most {_DEEPEST} deep.")
        splits = [
            (int(kind[0]), bool(kind[1]), distinct[(distinct[:, :2] == kind).all(axis=1), 2:].astype(np.float32))
            for kind in np.unique(distinct[:, :2], axis=0)
        ]
        share = np.float32(saved["learner"]["learner_model_param"]["base_score"].strip("[]"))
        return cls(splits, levels, value[nodes.T].copy(), -np.log(1 / share - 1))

    def margin(self, x: Array) -> Array:
        """The log-odds of each row."""
        x = np.asfortranarray(x, dtype=np.float32)
        total = np.full(len(x), self.base)
        for start in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            self._add_leaves(self._goes_right(x[rows]), total[rows])
        return total.astype(np.float64)

    def _goes_right(self, x: Array) -> Array:
        """For each split, a bit for each row that is set if the row goes right.

        A comparison with a blank is false, so the test is inverted where blanks go right.
        """
        bits = [
            ~np.packbits(x[:, column] < thresholds, axis=1)
            if blank_goes_right
            else np.packbits(x[:, column] >= thresholds, axis=1)
            for column, blank_goes_right, thresholds in self.splits
        ]
        return np.concatenate(bits) if bits else np.empty(0)

    def _add_leaves(self, goes_right: Array, total: Array) -> None:
        for first in range(0, len(self.leaves), _TREES_AT_ONCE):
            trees = slice(first, first + _TREES_AT_ONCE)
            turns: list[Array] = []
            for level in self.levels:
                reachable = goes_right[level[:, trees]]
                # Each earlier turn rules out half of the level's nodes, until each row is left with its own.
                for turn in reversed(turns):
                    reachable, after_right = reachable[: len(reachable) // 2], reachable[len(reachable) // 2 :]
                    after_right ^= reachable
                    after_right &= turn
                    reachable ^= after_right
                turns.append(reachable[0])
            leaf = np.zeros((len(self.leaves[trees]), len(total)), dtype=np.uint8)
            for turn in reversed(turns):
                leaf += leaf
                leaf += np.unpackbits(turn, axis=1, count=len(total))
            for values, reached in zip(self.leaves[trees], leaf, strict=True):
                total += values.take(reached, mode="wrap")
