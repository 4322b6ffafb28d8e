"""A purchase night, training included, beside a pandas script. Usage: purchase_night.py [EVENTS]

Past 30 million events the script is not run, and peak memory is held against 4 GB.
"""

import sys
from pathlib import Path

import duckdb
from measure import DAY, cost, events_file, new_workspace, scoring, scratch, show

count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
with scratch(gigabytes=max(2, count // 4_000_000)) as folder:
    file, workspace = events_file(folder / "events.csv", count), new_workspace(folder / "ws")
    load = scoring(workspace, "load", "events", file)
    print(f"Load: {load}.", flush=True)
    run = scoring(workspace, "run", "--as-of", DAY)
    with duckdb.connect(workspace / "results.duckdb", read_only=True) as results:
        ((events, rows),) = results.execute("select loads.row_count, runs.row_count from loads, runs").fetchall()
    print(f"{events:,} events, {rows:,} scores. Night: {run}.", flush=True)
    if count > 30_000_000:
        show("peak memory / 4 GB", max(load.megabytes, run.megabytes) / 4000, 1)
    else:
        # The product's data is loaded already, so the script is spared parsing too.
        duckdb.execute(f"copy (from '{file}') to '{folder}/events.parquet'")
        script = Path(__file__).with_name("purchase_script.py")
        peer = cost(sys.executable, script, folder / "events.parquet", DAY, folder / "script.duckdb")
        print(f"Script: {peer}.")
        show("night / script", run.seconds / peer.seconds, 0.5)
        show("peak memory / script", run.megabytes / peer.megabytes, 1 / 3)
