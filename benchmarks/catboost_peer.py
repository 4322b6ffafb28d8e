# /// script
# requires-python = "==3.14.*"
# dependencies = ["catboost>=1.2,<2", "pandas>=3.1,<4", "pyarrow>=27,<28"]
# ///
"""A peer: default CatBoost's predictions, and the time of its fit alone. Usage: catboost_peer.py TRAIN TEST

CatBoost has no build for Python 3.15, so uv runs this in an environment of its own.
"""

import json
import sys
import time

import pandas as pd
from catboost import CatBoostClassifier

train, test = map(pd.read_parquet, sys.argv[1:])
texts = list(train.drop(columns="id").select_dtypes(exclude=["number", "bool"]))
x, held_out = (frame.drop(columns=["id", "churn"]).fillna(dict.fromkeys(texts, "")) for frame in (train, test))
started = time.perf_counter()
model = CatBoostClassifier(verbose=False, allow_writing_files=False).fit(x, train.churn.astype(int), cat_features=texts)
seconds = time.perf_counter() - started
print(json.dumps({"seconds": seconds, "probability": model.predict_proba(held_out)[:, 1].tolist()}))
