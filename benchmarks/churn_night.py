"""A night's churn scoring beside a Polars and a pandas script, taking turns. Usage: churn_night.py [CUSTOMERS]"""

import os
import shutil
import sys
from pathlib import Path
from statistics import median

from measure import DAY, cost, customers_file, new_workspace, scoring, scratch, show, training_file

ROUNDS = 3
# For each script: our run's time, our load's and run's time, and our peak memory, over the script's.
TARGETS = {"Polars": (0.6, 1.25, 1 / 2), "pandas": (0.5, 1, 1 / 3)}
HERE = Path(__file__).parent.resolve()
PANDAS = [sys.executable, HERE / "churn_script.py"]
os.environ["PYTHONPATH"] = str(HERE)


def plain(call):
    return cost(sys.executable, "-c", f"from plain_ways import *; {call}")


def one_round(folder, trained, tonight):
    peers = {"Polars": plain(f"score('{tonight.name}')"), "pandas": cost(*PANDAS, "score", tonight, folder)}
    workspace = shutil.copytree(trained, folder / "night")
    os.sync()
    load = scoring(workspace, "load", "customers", tonight, "--date", DAY)
    run = scoring(workspace, "run", "--as-of", DAY)
    print(*(f"{name}: {each}." for name, each in (peers | {"Load": load, "Run": run}).items()), flush=True)
    shutil.rmtree(workspace)
    for file in folder.glob("*.duckdb"):
        file.unlink()
    night, peak = load.seconds + run.seconds, max(load.megabytes, run.megabytes)
    return {
        name: (run.seconds / peer.seconds, night / peer.seconds, peak / peer.megabytes) for name, peer in peers.items()
    }


count = int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000
with scratch() as folder:
    os.chdir(folder)
    history, tonight = training_file(folder / "history.csv"), customers_file(folder / "tonight.csv", count)
    trained = new_workspace(folder / "ws")
    scoring(trained, "load", "customers", history, "--date", "2025-02-28")
    scoring(trained, "train", "churn", "--as-of", "2025-02-28")
    cost(*PANDAS, "train", history, folder)
    plain("train()")
    rounds = [one_round(folder, trained, tonight) for _ in range(ROUNDS)]
    for name, targets in TARGETS.items():
        for position, what in enumerate(("run", "load and run", "peak memory")):
            show(f"{what} / {name}", median(each[name][position] for each in rounds), targets[position])
    os.chdir(folder.parent)
