"""The peers of commands.py: each work as someone would write it for speed, importing only what it needs."""

import json
import shutil
from pathlib import Path

import duckdb


def read(sql):
    return duckdb.connect("ws/results.duckdb", read_only=True).sql(sql)


def change(sql):
    duckdb.connect("ws/warehouse.duckdb").execute(sql).close()


def store(file):
    duckdb.connect("plain.duckdb").execute(f"create table t as from '{file}'").close()


def store_workbook():
    import pandas as pd

    connection = duckdb.connect("plain.duckdb")
    connection.from_df(pd.read_excel("customers.xlsx", engine="calamine")).create("t")
    connection.close()


def _matrix(frame):
    import polars as pl

    levels = json.loads(Path("levels.json").read_text())
    codes = (pl.col(name).cast(pl.Enum(values), strict=False).to_physical() for name, values in levels["text"].items())
    return frame.select(levels["inputs"]).with_columns(codes).cast(pl.Float32).to_numpy(order="c")


def _history():
    import polars as pl

    frame = pl.read_csv("history.csv")
    inputs = frame.drop("customer_id", "churned")
    text = {name: sorted(inputs[name].drop_nulls().unique()) for name in inputs.select(pl.col(pl.String)).columns}
    Path("levels.json").write_text(json.dumps({"inputs": inputs.columns, "text": text}))
    return _matrix(frame), frame["churned"].cast(pl.String).is_in(["Yes", "true", "1"]).to_numpy()


def train():
    """The rounds are chosen on five folds, which also give a figure to trust."""
    import xgboost

    rows, settings = xgboost.DMatrix(*_history()), {"objective": "binary:logistic", "max_depth": 3, "eta": 0.05}
    rounds = len(xgboost.cv(settings, rows, 1500, nfold=5, early_stopping_rounds=30))
    xgboost.train(settings, rows, rounds).save_model("model.json")


def evaluate():
    """Four of the seven methods, with no intervals."""
    import numpy as np
    from sklearn import decomposition, ensemble, linear_model, metrics, model_selection, pipeline, preprocessing
    from xgboost import XGBClassifier

    x, y = _history()
    x = preprocessing.scale(np.nan_to_num(x))
    x, held_x, y, held_y = model_selection.train_test_split(x, y, test_size=0.4, stratify=y, random_state=0)
    for model in (
        XGBClassifier(),
        pipeline.make_pipeline(decomposition.PCA(0.9), XGBClassifier(n_estimators=200, max_depth=5)),
        ensemble.RandomForestClassifier(200, min_samples_leaf=2, n_jobs=-1),
        linear_model.LogisticRegression(max_iter=2000),
    ):
        print(metrics.roc_auc_score(held_y, model.fit(x, y).predict_proba(held_x)[:, 1]))


def _scores(file="customers.parquet"):
    import polars as pl
    import xgboost

    frame = pl.read_csv(file) if file.endswith(".csv") else pl.read_parquet(file)
    return frame.select("customer_id", p=xgboost.Booster(model_file="model.json").inplace_predict(_matrix(frame)))


def score(file="customers.parquet"):
    connection = duckdb.connect("plain.duckdb")
    connection.from_arrow(_scores(file)).create("scores")
    connection.close()


def replay():
    connection = duckdb.connect("ws/results.duckdb", read_only=True)
    connection.register("again", _scores())
    connection.sql("select max(abs(p - probability)) from again full join churn_scores using (customer_id)").fetchall()


def explain(customer):
    import polars as pl
    import xgboost

    row = xgboost.DMatrix(_matrix(pl.scan_parquet("customers.parquet").filter(customer_id=customer).collect()))
    print(xgboost.Booster(model_file="model.json").predict(row, pred_contribs=True))


def diff():
    old, new = (f"(from churn_scores_history where run_id = {run})" for run in (1, 2))
    read(f"""select count(*) filter (old.label <> new.label), max(abs(old.probability - new.probability))
        from {old} as old full join {new} as new using (customer_id)""").fetchall()


def copy(target, format_, order=""):
    connection = duckdb.connect("ws/results.duckdb", read_only=True)
    connection.execute(f"copy (from churn_scores {order}) to '{target}' (format {format_})").close()


def write_workbook(where):
    read(f"from churn_scores where {where} order by probability desc").pl().write_excel("plain.xlsx")


def report():
    tables = (
        "select round(probability, 1), count(*) from churn_scores group by 1",
        "from jobs",
        "from metrics",
        "from checks",
    )
    Path("plain.html").write_text("".join(read(sql).df().to_html() for sql in tables))


def publish():
    change("""
        attach 'plain.duckdb' as published (storage_version 'v1.0.0');
        create table published.scores as from results.churn_scores where run_id = 2;
        copy (from results.churn_scores where run_id = 1) to 'plain.1.parquet';
        copy (from results.churn_scores where run_id = 2) to 'plain.2.parquet'""")


def backup():
    shutil.copytree("ws", "copy")


def rewrite(sql):
    """A deleted row stays in DuckDB's file, and takes room, until the database is copied."""
    change(f"{sql}; attach 'plain.duckdb' as fresh; copy from database warehouse to fresh")


def erase(customer):
    rewrite(
        "; ".join(
            f"delete from {table} where customer_id = '{customer}'"
            for table in ("raw.customers", "results.churn_scores")
        )
    )
    Path("plain.duckdb").unlink()
    publish()
