"""The mortality paper's Monte Carlo experiment: y = sin x + N(0, 0.1²), 200 samples split 80/20.

Usage: gp_simulation.py [REPEATS]
"""

import sys
import warnings

import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from threadpoolctl import threadpool_limits

from scoring import DoubleLayerGP

MODELS = {
    "DoubleLayerGP": DoubleLayerGP(),
    "single GP": GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(0.1)),
    "random forest": RandomForestRegressor(random_state=0),
    "XGBoost": xgboost.XGBRegressor(n_jobs=1),
    "GBDT": GradientBoostingRegressor(random_state=0),
}

rows = []
with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
    for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 100):
        random = np.random.default_rng(seed)
        x = random.normal(size=(200, 1))
        y = np.sin(x[:, 0]) + random.normal(0, 0.1, 200)
        for name, model in MODELS.items():
            miss = np.abs(model.fit(x[:160], y[:160]).predict(x[160:]) - y[160:])
            rows.append(
                {"model": name, "MSE": np.mean(miss**2), "MAE": miss.mean(), "MRE": np.mean(miss / np.abs(y[160:]))}
            )
print(pd.DataFrame(rows).groupby("model", sort=False).agg(["mean", "var"]).to_string(float_format="{:.3g}".format))
