"""Churn from subscriptions and related tables, training included: 1M customers with 30M rows, and a tenth of that."""

import sys

from measure import DAY, business_files, new_workspace, scoring, scratch, show

COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000

with scratch(6) as folder:
    costs = []
    for count in (COUNT // 10, COUNT):
        workspace, files = new_workspace(folder / f"ws{count}"), business_files(folder, count)
        loads = [scoring(workspace, "load", "subscriptions", files.pop("subscriptions"), "--date", DAY)]
        loads += [scoring(workspace, "load", "table", file, "--name", name) for name, file in files.items()]
        run = scoring(workspace, "run", "--as-of", DAY)
        rows = sum(sum(1 for _ in file.open("rb")) - 1 for file in files.values())
        costs.append((sum(each.seconds for each in loads), run.seconds, max(each.megabytes for each in (*loads, run))))
        print(f"{count:,} customers and {rows:,} related rows. Loads: {', then '.join(map(str, loads))}. Run: {run}.")
    (small_load, small_run, _), (load, run, megabytes) = costs
    show("Loads, ten times / once", load / small_load, 12)
    show("Run, ten times / once", run / small_run, 12)
    show("Peak memory / the 3 GB limit", megabytes / 3000, 1)
