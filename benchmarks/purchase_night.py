"""A purchase night, training included, beside a script. Usage: purchase_night.py [EVENTS [polars|pandas]]

The two take turns, five times. Past 30 million events the script is not run, and peak memory is held against 4 GB.
"""

import os
import shutil
import sys
from pathlib import Path
from statistics import median

import duckdb
from measure import DAY, cost, events_file, new_workspace, scoring, scratch, show

ROUNDS = 5


def night(workspace):
    # Or the night's commit would also flush the files that the benchmark has just written.
    os.sync()
    run = scoring(workspace, "run", "--as-of", DAY)
    with duckdb.connect(workspace / "results.duckdb", read_only=True) as results:
        ((events, rows),) = results.execute("select loads.row_count, runs.row_count from loads, runs").fetchall()
    print(f"{events:,} events, {rows:,} scores. Night: {run}.", flush=True)
    return run


count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
with scratch(gigabytes=max(5, count // 4_000_000)) as folder:
    file, workspace = events_file(folder / "events.csv", count), new_workspace(folder / "ws")
    load = scoring(workspace, "load", "events", file)
    print(f"Load: {load}.", flush=True)
    if count > 30_000_000:
        show("peak memory / 4 GB", max(load.megabytes, night(workspace).megabytes) / 4000, 1)
    else:
        # The product's data is loaded already, so the script is spared parsing too.
        duckdb.execute(f"copy (from '{file}') to '{folder}/events.parquet'")
        script, rounds = Path(__file__).with_name(f"purchase_{sys.argv[2] if len(sys.argv) > 2 else 'polars'}.py"), []
        for number in range(ROUNDS):
            run = night(shutil.copytree(workspace, folder / f"ws{number}"))
            peer = cost(sys.executable, script, folder / "events.parquet", DAY, folder / f"script{number}.duckdb")
            print(f"Script: {peer}.", flush=True)
            rounds.append((run, peer))
        ratios = [run.seconds / peer.seconds for run, peer in rounds]
        show(f"night / script, from {min(ratios):.2f} to {max(ratios):.2f}", median(ratios), 0.5)
        show("peak memory / script", median(run.megabytes / peer.megabytes for run, peer in rounds), 1 / 3)
