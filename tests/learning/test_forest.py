"""Prediction and Shapley values from saved trees, against XGBoost's own."""

import json

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.learning.forest import Forest
from scoring.learning.shapley import Shapley


def inputs(random, count):
    """Few distinct values, so that many rows fall exactly on a threshold."""
    x = (random.normal(size=(count, 5)) * [1, 3, 1e-3, 1e9, 1]).round(1).astype(np.float32)
    x[:, 2:][random.random((count, 3)) < 0.2] = np.nan
    return x


def fitted(random, rounds, **parameters):
    x = inputs(random, 2000)
    y = np.nansum(np.sin(x), axis=1) + np.isnan(x[:, 4]) + random.normal(size=len(x)) > 1
    return xgboost.train({"objective": "binary:logistic", "nthread": 1, **parameters}, xgboost.DMatrix(x, y), rounds)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 99),
    depth=st.integers(1, 8),
    rounds=st.integers(1, 40),
    # The larger ones leave lopsided trees, and trees that are one leaf.
    gamma=st.sampled_from([0, 3, 30, 1e9]),
    count=st.sampled_from([0, 1, 7, 64, 1001, 20_000, 100_003]),
)
def test_margins_are_xgboosts(seed, depth, rounds, gamma, count):
    random = np.random.default_rng(seed)
    booster, x = fitted(random, rounds, max_depth=depth, gamma=gamma), inputs(random, count)
    margins = Forest.from_xgboost(json.loads(booster.save_raw("json"))).margin(x)
    expected = booster.inplace_predict(x, predict_type="margin") if count else np.zeros(0)
    np.testing.assert_allclose(margins, expected, rtol=0, atol=2e-6)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 99),
    depth=st.integers(1, 8),
    gamma=st.sampled_from([0, 3, 1e9]),
    count=st.sampled_from([1, 300]),
)
def test_shapley_values_are_xgboosts(seed, depth, gamma, count):
    random = np.random.default_rng(seed)
    booster, x = fitted(random, 20, max_depth=depth, gamma=gamma, subsample=0.8), inputs(random, count)
    values = Shapley.from_xgboost(json.loads(booster.save_raw("json"))).values(x)
    np.testing.assert_allclose(values, booster.predict(xgboost.DMatrix(x), pred_contribs=True)[:, :-1], atol=1e-5)


def test_trees_too_deep_for_it_are_refused():
    booster = fitted(np.random.default_rng(0), 2, max_depth=9, min_child_weight=0)
    with pytest.raises(ValueError, match="at most 8 deep"):
        Forest.from_xgboost(json.loads(booster.save_raw("json")))
