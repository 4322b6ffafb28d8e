"""Each churn method beside default CatBoost, on the same 60/40 splits of four public sets, with training times.

Usage: churn_quality.py FOLDER, where FOLDER has the files that docs/measurements.md lists.
"""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
from measure import new_workspace, scoring, scratch
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import scoring as api

METHODS = ("default", "raw", "paper")


def public_sets(folder):
    """Each with an `id` and a `churn` column, and the number of splits to average."""
    blanks = {"na_values": [" ", "Unknown"]}
    telco = pd.read_csv(folder / "Telco-Customer-Churn.csv", **blanks).rename(columns={"customerID": "id"})
    cell2cell = pd.read_csv(folder / "cell2celltrain.csv.zip", **blanks).rename(columns={"CustomerID": "id"})
    iranian = pd.read_csv(folder / "iranian_customer_churn.csv").rename_axis("id").reset_index()
    usage = pd.read_csv(folder / "customer_usage.csv").query("month == 8").drop(columns=["year", "month"])
    prepaid = usage.merge(pd.read_csv(folder / "customer_churn.csv")[["user_account_id", "churn"]])
    for name, frame in {"Telco": telco, "Iranian": iranian, "Prepaid": prepaid, "Cell2Cell": cell2cell}.items():
        frame = frame.rename(columns={"Churn": "churn", "user_account_id": "id"})
        yield (
            name,
            frame.assign(id=frame.id.astype(str), churn=frame.churn.isin(["Yes", 1])),
            1 if len(frame) > 20_000 else 3,
        )


def product(folder, train, test):
    workspace, found = new_workspace(folder), {}
    for frame, day in ((train, "2025-01-01"), (test.drop(columns="churn"), "2025-01-02")):
        frame.to_csv(folder / "rows.csv", index=False)
        scoring(workspace, "load", "customers", folder / "rows.csv", "--date", day)
    for method in METHODS:
        (workspace / f"jobs/{method}.toml").write_text(f'kind = "churn"\nmethod = "{method}"\n')
    found["train seconds"] = scoring(workspace, "train", "default", "--as-of", "2025-01-01").seconds
    scoring(workspace, "run", *METHODS, "--as-of", "2025-01-02")
    for method in METHODS:
        scores = api.query(
            api.Workspace(workspace), f"select customer_id, probability from churn_scores where job = '{method}'"
        )
        found[method] = roc_auc_score(test.churn, test.id.map(dict(scores.rows)))
    return found


def catboost(folder, train, test):
    files = folder / "train.parquet", folder / "test.parquet"
    for frame, file in zip((train, test), files, strict=True):
        frame.to_parquet(file)
    script = Path(__file__).with_name("catboost_peer.py")
    found = json.loads(subprocess.check_output(["uv", "run", "--quiet", "--script", script, *files]))
    return {"CatBoost": roc_auc_score(test.churn, found["probability"]), "CatBoost seconds": found["seconds"]}


with scratch() as work:
    rows = []
    for name, frame, splits in public_sets(Path(sys.argv[1])):
        for seed in range(splits):
            train, test = train_test_split(frame, test_size=0.4, stratify=frame.churn, random_state=seed)
            rows.append({"set": name, **product(work / f"{name}{seed}", train, test), **catboost(work, train, test)})
    means = pd.DataFrame(rows).groupby("set", sort=False).mean()
    print(pd.concat([means, means.mean().to_frame("Mean").T]).round(4).to_string())
