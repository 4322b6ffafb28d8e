"""Night 365 beside night 30, and a 30-day backfill beside 30 runs, with 100,000 scores a night.

A full snapshot arrives weekly, and on each timed night.
"""

import shutil
from datetime import timedelta
from statistics import median

from measure import DAY, customers_file, new_workspace, scoring, scratch, show, training_file

import scoring as api


def night(number):
    return DAY + timedelta(days=number - 1)


def load(workspace, file, number):
    api.load(api.Workspace(workspace), "customers", file, options=api.LoadOptions(date=night(number)))


with scratch(gigabytes=6) as folder:
    workspace, file = new_workspace(folder / "ws"), customers_file(folder / "tonight.csv", 100_000)
    load(workspace, training_file(folder / "history.csv"), 0)
    scoring(workspace, "train", "churn", "--as-of", night(0))
    for number in range(1, 366, 7):
        load(workspace, file, number)
        if number == 29:
            single, together = (shutil.copytree(workspace, folder / name) for name in ("single", "together"))
            runs = sum(scoring(single, "run", "--as-of", night(day)).seconds for day in range(1, 31))
            backfill = scoring(together, "backfill", "--from", night(1), "--to", night(30)).seconds
            show(f"backfill ({backfill:.0f} s) / 30 runs ({runs:.0f} s)", backfill / runs, 1)

    scoring(workspace, "backfill", "--from", night(1), "--to", night(364))
    written = {path: path.stat().st_mtime_ns for path in (workspace / "history").rglob("*.parquet")}
    # The two workspaces take turns, so that a busy moment on the machine hits both.
    seconds = {together: [], workspace: []}
    for offset in range(5):
        for path, first in ((together, 31), (workspace, 365)):
            load(path, file, first + offset)
            seconds[path].append(scoring(path, "run", "--as-of", night(first + offset)).seconds)
    early, late = map(median, seconds.values())
    show(f"night 365 ({late:.1f} s) / night 30 ({early:.1f} s)", late / early, 1.3)
    print(f"History files rewritten: {sum(path.stat().st_mtime_ns != then for path, then in written.items())}")
