"""A purchase night's scoring on two local Dask workers beside the embedded engine. Usage: cluster.py [EVENTS]"""

import os
import shutil
import sys

from distributed import LocalCluster
from measure import DAY, events_file, new_workspace, scoring, scratch

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    with scratch() as folder:
        embedded = new_workspace(folder / "embedded")
        scoring(embedded, "load", "events", events_file(folder / "events.csv", count))
        print(f"Training, which stays on one machine: {scoring(embedded, 'train', 'purchase', '--as-of', DAY)}")
        spread = shutil.copytree(embedded, folder / "spread")
        alone = scoring(embedded, "run", "--as-of", DAY)
        # The docs' advice for workers.
        os.environ |= {"MALLOC_TRIM_THRESHOLD_": "268435456", "MALLOC_MMAP_THRESHOLD_": "33554432"}
        with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
            with (spread / "scoring.toml").open("a") as settings:
                settings.write(f'dask_scheduler = "{cluster.scheduler_address}"\n')
            together = scoring(spread, "run", "--as-of", DAY)
        print(f"Embedded: {alone}. With two workers: {together}. Ratio: {together.seconds / alone.seconds:.2f}")
        print(f"Processor time left on this machine / embedded: {together.cpu_seconds / alone.cpu_seconds:.2f}")
