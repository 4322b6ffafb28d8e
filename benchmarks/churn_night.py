"""A night's churn scoring beside a pandas script. Usage: churn_night.py [CUSTOMERS]"""

import sys
from pathlib import Path

import joblib
from measure import DAY, cost, customers_file, new_workspace, scoring, scratch, show, training_file

count = int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000
script = [sys.executable, Path(__file__).with_name("churn_script.py")]
with scratch() as folder:
    history, tonight = training_file(folder / "history.csv"), customers_file(folder / "tonight.csv", count)
    workspace = new_workspace(folder / "ws")
    scoring(workspace, "load", "customers", history, "--date", "2025-02-28")
    scoring(workspace, "train", "churn", "--as-of", "2025-02-28")
    cost(*script, "train", history, folder)

    peer = cost(*script, "score", tonight, folder)
    load = scoring(workspace, "load", "customers", tonight, "--date", DAY)
    run = scoring(workspace, "run", "--as-of", DAY)
    print(f"{count:,} customers. Script: {peer}. Load: {load}. Run: {run}.")
    show("run / script", run.seconds / peer.seconds, 0.5)
    show("load and run / script", (load.seconds + run.seconds) / peer.seconds, 1)
    show("peak memory / script", max(load.megabytes, run.megabytes) / peer.megabytes, 1 / 3)
    show("run / XGBoost's bare prediction", run.seconds / joblib.load(folder / "prediction_seconds"), 2)
