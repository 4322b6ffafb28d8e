"""Principal components of mutual information (Chen, 2023)."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from scoring.learning.arrays import Array

_CHUNK_ROWS = 8192


class MIPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """PCA with the covariance matrix replaced by pairwise mutual information, which also sees nonlinear dependence.

    Columns are centred and not scaled, so standardise them first, as for PCA.

    Parameters
    ----------
    n_components : int, or float between 0 and 1
        How many components to keep, or the cumulative contribution that they should reach.
    n_bins : int
        A column with more distinct values is cut into this many bins of equal count.

    Attributes
    ----------
    mutual_information_ : the matrix, in nats, with each column's entropy on the diagonal.
    eigenvalues_, cumulative_contribution_ : of all components, largest first.
    components_, n_components_ : the kept eigenvectors, one to a row, and their number.
    mean_ : each column's mean.
    """

    def __init__(self, n_components: float = 0.9, n_bins: int = 10) -> None:
        self.n_components = n_components
        self.n_bins = n_bins

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        is_count = isinstance(self.n_components, int | np.integer)
        if not (1 <= self.n_components <= X.shape[1] if is_count else 0 < self.n_components <= 1):
            raise ValueError(f"n_components should be a share in (0, 1] or a count up to n_features={X.shape[1]}.")
        if self.n_bins < 2:
            raise ValueError("n_bins should be at least 2.")
        self.mean_ = X.mean(axis=0, dtype=np.float64)
        self.mutual_information_ = _mutual_information([_binned(column, self.n_bins) for column in X.T])
        values, vectors = np.linalg.eigh(self.mutual_information_)
        self.eigenvalues_ = values[::-1].clip(min=0)
        total = self.eigenvalues_.sum()
        self.cumulative_contribution_ = np.cumsum(self.eigenvalues_) / total if total else np.ones(len(values))
        reaching = int(np.searchsorted(self.cumulative_contribution_, self.n_components - 1e-12)) + 1
        self.n_components_ = int(self.n_components if is_count else min(reaching, len(values)))
        kept = vectors.T[::-1][: self.n_components_]
        # An eigenvector's sign is arbitrary, so fix it.
        self.components_ = kept * np.sign(np.take_along_axis(kept, np.abs(kept).argmax(axis=1)[:, None], axis=1))
        self._n_features_out = self.n_components_
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return np.asarray((X - self.mean_) @ self.components_.T)


def _binned(column: Array, bins: int) -> Array:
    values, codes = np.unique(column, return_inverse=True)
    if len(values) > bins:
        edges = np.unique(np.quantile(column, np.arange(1, bins) / bins, method="lower"))
        codes = np.unique(np.searchsorted(edges, column), return_inverse=True)[1]
    return codes


def _mutual_information(columns: list[Array]) -> Array:
    """The matrix of mutual information between every pair of binned columns.

    The product of the bins' indicator matrix with itself gives all the joint counts at once.
    """
    sizes = np.array([codes.max() + 1 for codes in columns])
    starts = np.cumsum(sizes) - sizes
    cells = np.column_stack(columns) + starts
    joint = np.zeros((sizes.sum(), sizes.sum()))
    for first in range(0, len(cells), _CHUNK_ROWS):
        chunk = cells[first : first + _CHUNK_ROWS]
        indicators = np.zeros((len(chunk), sizes.sum()), dtype=np.float32)
        np.put_along_axis(indicators, chunk, 1, axis=1)
        joint += indicators.T @ indicators
    joint /= len(cells)
    marginal = joint.diagonal()
    terms = joint * np.log(np.where(joint > 0, joint, 1) / np.outer(marginal, marginal))
    return np.add.reduceat(np.add.reduceat(terms, starts, axis=0), starts, axis=1)
