"""The peer: a pandas and XGBoost script. Usage: churn_script.py train|score FILE FOLDER"""

import sys

import duckdb
import joblib
import pandas as pd
import xgboost
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

step, file, folder = sys.argv[1:]
customers = pd.read_csv(file, index_col="customer_id")
if step == "train":
    texts = make_column_selector(dtype_exclude="number")
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), texts), remainder="passthrough")
    pipeline = make_pipeline(encoder, xgboost.XGBClassifier(n_estimators=200, max_depth=5))
    joblib.dump(pipeline.fit(customers.drop(columns="churned"), customers.churned == "Yes"), f"{folder}/model")
else:
    encoder, model = joblib.load(f"{folder}/model")
    x = encoder.transform(customers)
    scores = pd.DataFrame({"id": customers.index, "probability": model.predict_proba(x)[:, 1]})
    duckdb.connect(f"{folder}/script.duckdb").execute("create table scores as from scores")
