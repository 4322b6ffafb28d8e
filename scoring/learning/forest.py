"""Predicting from XGBoost's saved trees, 64 rows at a time.

XGBoost walks each row down each tree. Here each distinct split is tested once on a whole column and kept as one bit
for each row, and bitwise logic then finds the leaves. The margins are the same, in a fraction of the time.
"""

from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array, Json

# Smaller steps would suit the processor's cache, but threads then spend more time on passing Python's lock.
_ROWS_AT_ONCE, _TREES_AT_ONCE = 98_304, 16
# With many splits a step has fewer rows, so that their bits take at most 8 MB.
_BITS_AT_ONCE = 2**26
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
    # For each tree and each byte, the values of the leaves that the byte numbers. It numbers several of a shallow tree.
    leaves: Array
    base: np.float32

    @classmethod
    def from_xgboost(cls, saved: Json) -> Forest:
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
        return cls(splits, levels, value[nodes.T[:, _leaves_by_byte(len(levels))]].copy(), -np.log(1 / share - 1))

    def margin(self, x: Array) -> Array:
        """The log-odds of each row."""
        x = np.asfortranarray(x, dtype=np.float32)
        total, split_count = np.empty(len(x)), sum(len(thresholds) for *_, thresholds in self.splits)
        step = min(_ROWS_AT_ONCE, _BITS_AT_ONCE // max(split_count, 1))
        for start in range(0, len(x), step):
            rows = x[start : start + step]
            total[start : start + len(rows)] = self._sums(self._goes_right(rows))[: len(rows)]
        return total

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
        return np.concatenate(bits) if bits else np.packbits(np.zeros((0, len(x)), dtype=bool), axis=1)

    def _turns(self, goes_right: Array, trees: slice) -> list[Array]:
        """For each depth and each of the trees, a bit for each row that is set if the row turns right there."""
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
        return turns

    def _sums(self, goes_right: Array) -> Array:
        """The base and each tree's leaf, added in XGBoost's order, for each row and a few spare ones.

        Looking leaves up is the dear part. So the rows are cut into equal parts, and one lookup serves a row of each.
        """
        together = self.leaves.shape[2]
        goes_right = np.pad(goes_right, ((0, 0), (0, -goes_right.shape[1] % together)))
        size = goes_right.shape[1] // together
        total = np.full((8 * size, together), self.base)
        for first in range(0, len(self.leaves), _TREES_AT_ONCE):
            trees = slice(first, first + _TREES_AT_ONCE)
            turns = self._turns(goes_right, trees)
            numbers = np.zeros((len(self.leaves[trees]), len(total)), dtype=np.uint8)
            for part in reversed(range(together)):
                for turn in reversed(turns):
                    numbers += numbers
                    numbers += np.unpackbits(turn[:, part * size : (part + 1) * size], axis=1)
            for values, reached in zip(self.leaves[trees], numbers, strict=True):
                total += values.take(reached, axis=0, mode="wrap")
        return total.T.ravel()


def _leaves_by_byte(depth: int) -> Array:
    """For each byte, the numbers of the leaves that are packed into it, from its lowest bits up."""
    together = _DEEPEST // max(depth, 2)
    return np.asarray(np.arange(2 ** (depth * together))[:, None] >> depth * np.arange(together) & 2**depth - 1)
