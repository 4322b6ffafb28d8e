"""A run by sex and single age with life tables and valuations, beside a release that forecasts each series alone.

Usage: mortality_night.py PEER, where PEER is the `scoring` command of release 0.1.0.
"""

import shutil
import statistics
import sys

from measure import DAY, SCORING, cost, scratch, show, write_csv

from scoring.synthetic.lives import lives

ROUNDS = 5


def loaded(command, workspace, regions, horizon):
    table = lives(regions, 60, DAY.year - 1).drop(columns="true_rate")
    cost(*command, "init", workspace, "--timezone", "UTC")
    cost(*command, "-w", workspace, "load", "mortality", write_csv(workspace / "lives.csv", [table]))
    job = workspace / "jobs/mortality.toml"
    job.write_text(job.read_text().replace("horizon_years = 3", f"horizon_years = {horizon}"))
    return workspace


def first_run(command, workspace):
    copy = shutil.copytree(workspace, workspace.with_name("copy"))
    try:
        return cost(*command, "-w", copy, "run", "--as-of", DAY)
    finally:
        shutil.rmtree(copy)


with scratch() as folder:
    commands = {"ours": SCORING, "peer": [sys.argv[1]]}
    workspaces = {name: loaded(command, folder / name, 1, 50) for name, command in commands.items()}
    rounds = [[first_run(command, workspaces[name]) for name, command in commands.items()] for _ in range(ROUNDS)]
    for ours, peer in rounds:
        print(f"One country, 50 years ahead. Ours: {ours}. The peer: {peer}.")
    show("ours / the peer", statistics.median(ours.seconds / peer.seconds for ours, peer in rounds), 1)

    few, many = (first_run(SCORING, loaded(SCORING, folder / str(count), count, 50)) for count in (5, 50))
    print(f"5 regions: {few}. 50 regions: {many}.")
    show("ten times the regions / once", many.seconds / few.seconds, 10)
    show("peak memory / the 3 GB limit", many.megabytes / 3000, 1)
