"""The forecasts to beat. Each takes log rates, series by years, and gives means and variances, series by steps."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from scoring.learning.arrays import Array
from scoring.mortality import lags

Baseline = Callable[[Array, int], tuple[Array, Array]]
_FEWEST_YEARS = 6


def _random_walk(series: Array, steps: int, has_drift: bool) -> tuple[Array, Array]:
    changes, ahead = np.diff(series) if len(series) > 1 else np.zeros(1), np.arange(1, steps + 1)
    drift = changes.mean() if has_drift else 0
    return series[-1] + drift * ahead, np.mean((changes - drift) ** 2) * ahead * (1 + has_drift * ahead / len(changes))


def _arima(series: Array, steps: int) -> tuple[Array, Array]:
    """Means and variances from the ARIMA order with the best corrected AIC."""
    candidates = [((0, 1, 0), "n"), ((0, 1, 1), "n"), ((0, 1, 1), "t"), ((1, 1, 0), "t")]
    # In percent, since the optimiser stalls on tiny variances.
    fits = [ARIMA(100 * series, order=order, trend=trend).fit() for order, trend in candidates]
    forecast = min(fits, key=lambda fit: fit.aicc).get_forecast(steps)
    return forecast.predicted_mean / 100, forecast.var_pred_mean / 100**2


def _ets(series: Array, steps: int) -> tuple[Array, Array]:
    """Means and variances from exponential smoothing, simple or with a damped trend, by the corrected AIC."""
    fits = [
        ETSModel(pd.Series(100 * series), trend=trend, damped_trend=bool(trend)).fit(disp=False)
        for trend in (None, "add")
    ]
    forecast = min(fits, key=lambda fit: fit.aicc).get_prediction(len(series), len(series) + steps - 1)
    return np.asarray(forecast.predicted_mean) / 100, np.asarray(forecast.var_pred_mean) / 100**2


def _single_gp(series: Array, steps: int) -> tuple[Array, Array]:
    years = np.arange(len(series) + steps)[:, None]
    model = GaussianProcessRegressor(ConstantKernel() * RBF(5, (1, 100)) + WhiteKernel(0.1), normalize_y=True)
    mean, deviation = model.fit(years[: len(series)], series).predict(years[len(series) :], return_std=True)
    return mean, deviation**2


def _each_series(method: Callable[[Array, int], tuple[Array, Array]]) -> Baseline:
    def forecast(log_rate: Array, steps: int) -> tuple[Array, Array]:
        all_series = [pd.Series(row).interpolate().dropna().to_numpy() for row in log_rate]
        with warnings.catch_warnings(action="ignore"):
            results = [
                method(series, steps) if len(series) >= _FEWEST_YEARS else _random_walk(series, steps, False)
                for series in all_series
            ]
        means, variances = np.array(results).transpose(1, 0, 2)
        return means, variances

    return forecast


def _on_lags(regressor: Any) -> Baseline:
    """A baseline that fits one regressor to the lagged rates of all series.

    Its intervals come from its errors on the last three years, held out.
    """

    def forecast(log_rate: Array, steps: int) -> tuple[Array, Array]:
        lagged, changes, _, position = lags.lag_rows(log_rate)
        is_late = position > max(position.max() - 3, np.median(position))
        misses = regressor.fit(lagged[~is_late], changes[~is_late]).predict(lagged[is_late]) - changes[is_late]
        regressor.fit(lagged, changes)
        deviation = np.full(len(log_rate), np.sqrt(np.mean(misses**2)))
        return lags.roll_forward(log_rate, steps, lambda x: (regressor.predict(x), deviation))

    return forecast


def baselines() -> dict[str, Baseline]:
    return {
        "last value": _each_series(lambda series, steps: _random_walk(series, steps, has_drift=False)),
        "drift": _each_series(lambda series, steps: _random_walk(series, steps, has_drift=True)),
        "ARIMA": _each_series(_arima),
        "ETS": _each_series(_ets),
        "single GP": _each_series(_single_gp),
        "random forest": _on_lags(RandomForestRegressor(min_samples_leaf=5, random_state=0)),
        "GBDT": _on_lags(GradientBoostingRegressor(random_state=0)),
        "XGBoost": _on_lags(xgboost.XGBRegressor(n_jobs=1)),
    }
