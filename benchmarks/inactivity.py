"""Churn by inactivity on three public order logs: ROC AUC beside RFM and Featuretools, and the time that features take.

Usage: inactivity.py FOLDER, where FOLDER has the files that docs/measurements.md lists.
"""

import subprocess
import sys
import time
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from measure import scratch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import scoring
from scoring.churn.cohorts.choice import cohort_of
from scoring.churn.cohorts.cohort import LABEL, PERIOD, Labelled
from scoring.churn.past_features import with_features
from scoring.engine import features, jobs
from scoring.publishing import session

LOGS = {
    "online_retail.csv.gz": (60, ["2011-06-01", "2011-08-01", "2011-10-01"]),
    "journey_transactions.parquet": (28, ["2017-07-01", "2017-09-01", "2017-11-01"]),
    "CDNOW_master.txt": (90, ["1998-01-01", "1998-04-01"]),
}
PEER = ["uv", "run", "--quiet", "--no-config", "--script", Path(__file__).with_name("featuretools_peer.py")]


def labelled(orders, day, horizon):
    """Those seen in the horizon before a day, with their RFM and whether they are unseen in the one after."""
    day, span = pd.Timestamp(day), pd.Timedelta(days=horizon)
    past = orders[orders.time < day].assign(day=lambda rows: rows.time.dt.normalize())
    rows = past.groupby("customer").agg(last=("time", "max"), frequency=("day", "nunique"), monetary=("amount", "sum"))
    rows = rows[rows["last"] >= day - span].assign(time=day, recency=lambda rows: (day - rows["last"]).dt.days)
    return rows.assign(
        left=~rows.index.isin(orders.customer[orders.time.between(day, day + span, "left")])
    ).reset_index()


def our_features(workspace, day):
    """The training days of a day's model, and the seconds and processor seconds of everyone's features on them all."""
    with session.reading(workspace, "benchmark") as warehouse:
        context = jobs.context_for(warehouse, jobs.read_job(workspace, "churn"), day)
        context, days = features.completed(context), cohort_of(context).training_days()
        cohorts = (
            f"select customer_id, {period} as {PERIOD}, true as {LABEL} from {cohort_of(context.at(each)).members()}"
            for period, each in enumerate([*days, day])
        )
        # Featuretools is handed its customers and cutoffs too.
        rows = Labelled(warehouse.temp_table("cutoffs", " union all ".join(cohorts)), [*days, day])
        wall, processor = time.perf_counter(), time.process_time()
        warehouse.arrow(f"from {with_features(context, rows)}")
        return days, np.array([time.perf_counter() - wall, time.process_time() - processor])


def compare(workspace, orders, day, horizon, folder):
    days, ours = our_features(workspace, day)
    rows = pd.concat(labelled(orders, each, horizon) for each in [*days, day])
    rows[["customer", "time"]].to_parquet(folder / "cutoffs.parquet", index=False)
    files = [folder / f"{name}.parquet" for name in ("orders", "cutoffs", "features")]
    theirs = np.array(subprocess.run([*PEER, *files], check=True, capture_output=True).stdout.split(), float)
    made = pd.read_parquet(files[-1]).astype({"time": rows.time.dtype})
    rows = rows.merge(made)
    train, test = rows[rows.time < pd.Timestamp(day)], rows[rows.time == pd.Timestamp(day)]
    rfm, own = ["recency", "frequency", "monetary"], made.columns.drop(["customer", "time"])
    logistic = LogisticRegression().fit(np.log1p(train[rfm]), train.left)
    trees = XGBClassifier(max_depth=3, learning_rate=0.05, n_estimators=150).fit(train[own].to_numpy(), train.left)

    scoring.run(workspace, ["churn"], day)
    scores = test.customer.map(
        dict(scoring.query(workspace, "select customer_id::bigint, probability from churn_scores").rows)
    )
    return {
        "ours": roc_auc_score(test.left, scores),
        "RFM": roc_auc_score(test.left, logistic.decision_function(np.log1p(test[rfm]))),
        "Featuretools": roc_auc_score(test.left, trees.predict_proba(test[own].to_numpy())[:, 1]),
        "predicted / actual": scores.sum() / test.left.sum(),
        **dict(zip(("times as fast", "in processor time"), theirs / ours, strict=True)),
    }


with scratch() as folder:
    for file, (horizon, days) in LOGS.items():
        workspace = scoring.init(folder / file, "UTC")
        scoring.load(workspace, "orders", Path(sys.argv[1]) / file)
        (workspace.jobs_folder / "churn.toml").write_text(
            f'kind = "churn"\nactivity = "orders"\nhorizon = "{horizon} days"'
        )
        with session.reading(workspace, "benchmark") as warehouse:
            orders = warehouse.frame("""select user_id::bigint as customer, event_at::timestamp as time,
                columns(lambda name: name in ('quantity', 'number_of_cds', 'amount')) from raw.events""")
        orders.to_parquet(folder / "orders.parquet")
        found = pd.DataFrame(compare(workspace, orders, date.fromisoformat(day), horizon, folder) for day in days)
        print(file, ", ".join(f"{name} {value:.3f}" for name, value in found.mean().items()), flush=True)
