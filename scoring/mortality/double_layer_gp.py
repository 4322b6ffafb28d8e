"""Double-layer Gaussian process regression (Wang, 2025)."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_solve
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern, RationalQuadratic, WhiteKernel
from sklearn.utils.validation import check_is_fitted, validate_data

from scoring.learning.arrays import Array

_LENGTHS, _NOISE = (0.1, 100), (1e-6, 10)


def default_kernels() -> list[Any]:
    shapes = (RBF(1, _LENGTHS), Matern(1, _LENGTHS, nu=1.5), RationalQuadratic(1, 1, _LENGTHS, (0.1, 100)))
    return [ConstantKernel(1, (1e-3, 1e3)) * shape + WhiteKernel(0.1, _NOISE) for shape in shapes]


def default_second_kernel() -> Any:
    small = ConstantKernel(0.01, (1e-6, 1))
    return small * RBF(2, (1, 100)) + small * DotProduct(0, "fixed") + WhiteKernel(0.1, _NOISE)


class DoubleLayerGP(RegressorMixin, BaseEstimator):
    """Several base GPs, and a second GP trained on their leave-one-out predictions.

    The second GP's prior mean is the bases' average. Inputs and targets are standardised inside.

    Parameters
    ----------
    kernels : list of scikit-learn kernels, one for each base GP.
    By default RBF, Matérn and rational quadratic, with noise.
    second_kernel : the kernel of the second layer.
    optimize : whether to fit the kernels' parameters, or take them as given.

    Attributes
    ----------
    bases_, second_ : the fitted `GaussianProcessRegressor`s.
    """

    def __init__(self, kernels: Sequence[Any] | None = None, second_kernel: Any = None, optimize: bool = True) -> None:
        self.kernels = kernels
        self.second_kernel = second_kernel
        self.optimize = optimize

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self.x_mean_, self.x_scale_ = X.mean(axis=0), np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
        self.y_mean_, self.y_scale_ = y.mean(), y.std() or 1.0
        X, y = (X - self.x_mean_) / self.x_scale_, (y - self.y_mean_) / self.y_scale_
        self.bases_ = [self._fitted(kernel, X, y) for kernel in self.kernels or default_kernels()]
        # Leave-one-out predictions and variances follow from the inverse covariance, with no refitting.
        precisions = np.column_stack([cho_solve((base.L_, True), np.eye(len(y))).diagonal() for base in self.bases_])
        held_out = y[:, None] - np.column_stack([base.alpha_ for base in self.bases_]) / precisions
        self.usual_variance_ = float(np.mean(1 / precisions))
        self.second_ = self._fitted(self.second_kernel or default_second_kernel(), held_out, y - held_out.mean(axis=1))
        return self

    def _fitted(self, kernel: Any, x: Array, y: Array) -> Any:
        regressor = GaussianProcessRegressor(kernel, alpha=1e-8, optimizer="fmin_l_bfgs_b" if self.optimize else None)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return regressor.fit(x, y)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predicted means and, with `return_std`, their standard deviations.

        A deviation is that of a new observation, noise included.
        """
        check_is_fitted(self)
        X = (validate_data(self, X, dtype=np.float64, reset=False) - self.x_mean_) / self.x_scale_
        means, deviations = np.array([base.predict(X, return_std=True) for base in self.bases_]).transpose(1, 2, 0)
        correction, deviation = self.second_.predict(means, return_std=True)
        mean = (means.mean(axis=1) + correction) * self.y_scale_ + self.y_mean_
        # Far from the data the bases fall back on their prior, which the second layer cannot tell from their means.
        remoteness = np.maximum((deviations**2).mean(axis=1) - self.usual_variance_, 0)
        return (mean, np.sqrt(deviation**2 + remoteness) * self.y_scale_) if return_std else mean
