import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from scoring import DoubleLayerGP


@parametrize_with_checks([DoubleLayerGP(optimize=False)])
def test_it_is_a_scikit_learn_regressor(estimator, check):
    check(estimator)


def test_it_fits_a_sine_and_knows_what_it_does_not_know():
    random = np.random.default_rng(0)
    x = random.normal(size=(2160, 1))
    y = np.sin(x[:, 0]) + random.normal(0, 0.1, len(x))
    model = DoubleLayerGP().fit(x[:160], y[:160])
    mean, deviation = model.predict(x[160:], return_std=True)
    assert np.mean((mean - y[160:]) ** 2) < 0.0131
    assert 0.92 < np.mean(np.abs(mean - y[160:]) < 1.96 * deviation) < 0.98
    assert model.predict([[9]], return_std=True)[1][0] > 3 * np.median(deviation)


def test_the_second_layer_sees_only_held_out_predictions():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    x, y, kernel = ((x - x.mean()) / x.std())[:, None], (y - y.mean()) / y.std(), RBF(0.3) + WhiteKernel(0.01)
    held_out = cross_val_predict(GaussianProcessRegressor(kernel, optimizer=None), x, y, cv=LeaveOneOut())
    np.testing.assert_allclose(
        DoubleLayerGP([kernel], optimize=False).fit(x, y).second_.X_train_[:, 0], held_out, atol=1e-4
    )
