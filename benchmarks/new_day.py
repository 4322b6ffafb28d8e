"""A night that loads and scores one new day: on two years of events, and on only the days that the job looks at."""

import shutil
from datetime import timedelta
from statistics import median

import pandas as pd
from measure import DAY, new_workspace, scoring, scratch, show, write_csv

from scoring.synthetic import data

USERS, STRETCH, ROUNDS = 5_000, 30, 3
LAST_NIGHT = DAY - timedelta(days=1)


def night(workspace, file):
    saved = shutil.copytree(workspace, workspace.with_name("saved"))
    seconds = scoring(workspace, "load", "events", file).seconds + scoring(workspace, "run", "--as-of", DAY).seconds
    shutil.rmtree(workspace)
    saved.rename(workspace)
    return seconds


with scratch(gigabytes=5) as folder:
    # The same users throughout, a month at a time.
    latest, *older = (data.events(USERS, STRETCH, DAY - timedelta(days=STRETCH * back), back) for back in range(24))
    is_new = latest.event_time >= pd.Timestamp(LAST_NIGHT)
    new_day, workspaces = write_csv(folder / "new.csv", [latest[is_new]]), []
    for name, frames in (("long", [*older[::-1], latest[~is_new]]), ("short", [latest[~is_new]])):
        workspaces.append(workspace := new_workspace(folder / name))
        (workspace / "jobs/purchase.toml").write_text('kind = "purchase"\nlookback_days = 7\n')
        scoring(workspace, "load", "events", write_csv(folder / "history.csv", frames))
        scoring(workspace, "run", "--as-of", LAST_NIGHT)
        print(f"{sum(map(len, frames)):,} events")
    rounds = [[night(workspace, new_day) for workspace in workspaces] for _ in range(ROUNDS)]
    show(f"two years ({rounds[-1][0]:.1f} s) / one month", median(long / short for long, short in rounds), 1.5)
