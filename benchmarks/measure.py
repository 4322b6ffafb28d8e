"""What the benchmarks share: timing a process, and synthetic files."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from scoring.synthetic import data
from scoring.synthetic.business import Business

DAY = date(2025, 3, 1)
SCORING = [str(Path(sys.executable).with_name("scoring"))]
_EVENTS_PER_USER = 100
# A child's peak memory starts from its parent's, so a small go-between starts it.
_GO_BETWEEN = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - started, peak, used.ru_utime + used.ru_stime)
sys.exit(code)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def cost(*command, allowed=(0,)):
    done = subprocess.run([sys.executable, "-c", _GO_BETWEEN, *map(str, command)], text=True, capture_output=True)
    if done.returncode not in allowed:
        sys.exit(done.stderr[-3000:])
    return Cost(*map(float, done.stdout.split()))


def scoring(workspace, *arguments):
    return cost(*SCORING, "-w", workspace, *arguments)


def new_workspace(path):
    cost(*SCORING, "init", path, "--timezone", "UTC")
    return path


@contextmanager
def scratch(gigabytes=2):
    """A temporary folder, after checking that the disk has room."""
    free = shutil.disk_usage(tempfile.gettempdir()).free / 1e9
    if free < gigabytes:
        sys.exit(f"This needs {gigabytes} GB in {tempfile.gettempdir()}, which has {free:.0f}. Set TMPDIR.")
    print(f"{os.cpu_count()} cores")
    with tempfile.TemporaryDirectory(prefix="scoring-benchmark-") as folder:
        yield Path(folder)


def write_csv(file, frames, append=False):
    with file.open("ab" if append else "wb") as stream:
        for number, frame in enumerate(frames):
            options = pyarrow.csv.WriteOptions(include_header=number == 0 and not append, quoting_style="none")
            pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), stream, options)
    return file


def _telecom_customers(count, seed, first_id):
    """The synthetic customers with eleven services more, for the 19 inputs of a usual telecom export."""
    random, answers = np.random.default_rng(seed + 1), ["No", "Yes", "No internet service"]
    services = {
        f"service_{number}": pd.Categorical.from_codes(random.integers(3, size=count), answers) for number in range(11)
    }
    return data.customers(count, seed, first_id).assign(**services)


def customers_file(file, count):
    """Unlabelled customers, none of whom is in `training_file`."""
    starts = range(0, count, 500_000)
    frames = (_telecom_customers(min(500_000, count - start), 1 + start, 10**6 + start) for start in starts)
    return write_csv(file, (frame.drop(columns="churned") for frame in frames))


def training_file(file):
    return write_csv(file, [_telecom_customers(7_000, 0, 0)])


def events_file(file, count):
    """Nine days, like the Taobao log."""
    users = count // _EVENTS_PER_USER
    starts = range(0, users, 50_000)
    return write_csv(
        file, (data.events(min(50_000, users - start), 9, DAY, start, start, 4 * users) for start in starts)
    )


def business_files(folder, count):
    """A year of a subscription business by table, with about 30 related rows for each customer."""
    files = {}
    for start in range(0, count, 100_000):
        business = Business(min(100_000, count - start), DAY, 52, start, start, weekly_logins=0.58)
        for name, frame in business.export(DAY).items():
            files[name] = folder / f"{name}.csv"
            dates = frame.select_dtypes("datetime").astype("date32[pyarrow]")
            write_csv(files[name], [frame.assign(**dates)], append=start > 0)
    return files


def show(what, ratio, target):
    print(f"{what}: {ratio:.2f} ({'meets' if ratio <= target else 'MISSES'} {target:.2f})", flush=True)
