"""A purchase night, with training, on two local Dask workers and on none. Usage: cluster.py [EVENTS]"""

import os
import shutil
import sys
import time

from distributed import LocalCluster
from measure import DAY, events_file, new_workspace, scoring, scratch, show

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    with scratch() as folder:
        embedded = new_workspace(folder / "embedded")
        scoring(embedded, "load", "events", events_file(folder / "events.csv", count))
        spread = shutil.copytree(embedded, folder / "spread")
        alone = scoring(embedded, "run", "--as-of", DAY)
        # The docs' advice for workers.
        os.environ |= {"MALLOC_TRIM_THRESHOLD_": "268435456", "MALLOC_MMAP_THRESHOLD_": "33554432"}
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
            cluster.get_client() as client,
        ):
            with (spread / "scoring.toml").open("a") as settings:
                settings.write(f'dask_scheduler = "{cluster.scheduler_address}"\n')
            before = sum(client.run(time.process_time).values())
            together = scoring(spread, "run", "--as-of", DAY)
            workers = sum(client.run(time.process_time).values()) - before
        print(f"Embedded: {alone}. With two workers: {together}. Ratio: {together.seconds / alone.seconds:.2f}")
        print(f"The command's processor time / the embedded one's: {together.cpu_seconds / alone.cpu_seconds:.2f}")
        show("Its share beside the workers'", together.cpu_seconds / (together.cpu_seconds + workers), 0.2)
