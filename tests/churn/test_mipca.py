import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.decomposition import PCA
from sklearn.metrics import mutual_info_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from scoring import MIPCA
from scoring.churn.encoding import Standardised


@parametrize_with_checks([MIPCA()])
def test_it_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)


def test_its_matrix_is_mutual_information_with_entropy_on_the_diagonal():
    random = np.random.default_rng(0)
    base = random.integers(5, size=20_000)
    x = np.column_stack([base, (base + random.integers(2, size=len(base))) % 4, random.integers(3, size=len(base))])
    mipca = MIPCA(3).fit(x)
    expected = [[mutual_info_score(one, other) for one in x.T] for other in x.T]
    np.testing.assert_allclose(mipca.mutual_information_, expected, atol=1e-9)
    assert mipca.mutual_information_[0, 0] == pytest.approx(entropy(np.bincount(base)))
    np.testing.assert_allclose(mipca.eigenvalues_, np.linalg.eigvalsh(expected)[::-1], atol=1e-9)
    np.testing.assert_allclose(mipca.cumulative_contribution_, np.cumsum(mipca.eigenvalues_) / np.trace(expected))


def test_it_finds_a_dependence_that_pca_misses():
    random = np.random.default_rng(0)
    base = random.normal(size=20_000)
    x = np.column_stack([base, base**2, random.normal(size=len(base))])
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    mipca = MIPCA().fit(x)
    assert PCA().fit(x).explained_variance_ratio_[0] < 0.35
    assert mipca.cumulative_contribution_[0] > 0.5
    np.testing.assert_allclose(mipca.components_[0], [0.707, 0.707, 0], atol=0.02)


def test_it_keeps_the_fewest_components_that_reach_the_share():
    x = np.random.default_rng(0).normal(size=(500, 12))
    mipca = MIPCA(0.6).fit(x)
    assert (
        mipca.cumulative_contribution_[mipca.n_components_ - 2]
        < 0.6
        <= mipca.cumulative_contribution_[mipca.n_components_ - 1]
    )
    np.testing.assert_allclose(mipca.transform(x + 1), (x + 1 - x.mean(axis=0)) @ mipca.components_.T)


def test_the_papers_preparation_scales_only_continuous_columns():
    x = np.column_stack([np.arange(100.0) * 7, np.arange(100) % 10 == 0, np.arange(100) % 4 == 0])
    prepared = Standardised(x, [0, 0, 2], 10, scales_all=False).transform(x)
    assert prepared[:, 0].std() == pytest.approx(1)
    assert np.ptp(prepared[:, 1:], axis=0) == pytest.approx(1)
