"""Each command and its Python function, on a small and a large workspace, beside the fastest plain way to do the same.

Usage: commands.py [small|large] [WORD...], where the words choose among the works. A command and its peer are
processes, imports included. A function and its peer are timed in a process that has done the same on a small workspace.
The peers check nothing and keep no audit trail. Pulls and deliveries are in connections.py.
"""

import os
import shlex
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from measure import (
    DAY,
    SCORING,
    business_files,
    cost,
    customers_file,
    events_file,
    new_workspace,
    scoring,
    scratch,
    training_file,
    write_csv,
)

from scoring.synthetic import data, shop

SIZES = {"small": 5_000, "large": 1_000_000}
SOMEONE, EARLIER = "C1000007", DAY - timedelta(days=3)
# Each work's command, its function on the workspace `ws`, and its peer in plain_ways.py.
WORKS = {
    "load customers, CSV": (f"load customers customers.csv --date {DAY}", None, "store('customers.csv')"),
    "load customers, Parquet": (f"load customers customers.parquet --date {DAY}", None, "store('customers.parquet')"),
    "load customers, workbook": (f"load customers customers.xlsx --date {DAY}", None, "store_workbook()"),
    "load customers, amounts": (f"load customers amounts.csv --date {DAY}", None, "store('amounts.csv')"),
    "load events": ("load events events.csv", None, "store('events.csv')"),
    "load orders": ("load orders orders.csv", None, "store('orders.csv')"),
    "load subscriptions": (f"load subscriptions subscriptions.csv --date {DAY}", None, "store('subscriptions.csv')"),
    "load table": (
        "load table invoices.csv --name invoices",
        "load(ws, 'table', 'invoices.csv', options=LoadOptions(name='invoices'))",
        "store('invoices.csv')",
    ),
    "load mortality": ("load mortality mortality.csv", None, "store('mortality.csv')"),
    "unload": ("unload 2", "unload(ws, 2)", "change('update audit.loads set withdrawn_at = now() where load_id = 2')"),
    "train": (f"train churn --as-of {EARLIER}", f"train(ws, 'churn', '{EARLIER}')", "train()"),
    "evaluate": (f"evaluate churn --as-of {EARLIER}", f"evaluate(ws, 'churn', '{EARLIER}')", "evaluate()"),
    "run": (f"run churn --as-of {DAY}", f"run(ws, 'churn', '{DAY}')", "score()"),
    "explain": (f"explain churn {SOMEONE}", f"explain(ws, 'churn', '{SOMEONE}')", f"explain('{SOMEONE}')"),
    "replay": ("replay 2", "replay(ws, 2)", "replay()"),
    "diff": ("diff 1 2", "diff(ws, 1, 2)", "diff()"),
    "query to CSV": ("query 'from churn_scores' --format csv", None, "copy('/dev/stdout', 'csv')"),
    "query to JSON": ("query 'from churn_scores' --format json", None, "copy('/dev/stdout', 'json, array')"),
    "query to a frame": (None, "query(ws, 'from churn_scores').df()", "read('from churn_scores').df()"),
    "export to CSV": (
        "export churn --output out.csv",
        "export(ws, 'churn', 'out.csv')",
        "copy('out.csv', 'csv', 'order by probability desc')",
    ),
    "export to Parquet": (
        "export churn --output out.parquet",
        "export(ws, 'churn', 'out.parquet')",
        "copy('out.parquet', 'parquet', 'order by probability desc')",
    ),
    "export to a workbook": (
        "export churn --output out.xlsx --where 'probability > 0.6'",
        "export(ws, 'churn', 'out.xlsx', 'probability > 0.6')",
        "write_workbook('probability > 0.6')",
    ),
    "status": ("status", "status(ws)", "read('from jobs').fetchall()"),
    "models": ("models", "models(ws)", "read('from models').fetchall()"),
    "report": ("report", "report(ws)", "report()"),
    "publish": ("publish", "publish(ws)", "publish()"),
    "backup": ("backup copy", "backup(ws, 'copy')", "backup()"),
    "prune": (
        "prune --retention-days 1 --yes",
        "prune(ws, 1)",
        "rewrite('delete from results.churn_scores where run_id = 1')",
    ),
    "erase": (f"erase --customer {SOMEONE} --yes", f"erase(ws, '{SOMEONE}')", f"erase('{SOMEONE}')"),
}
_IN_PYTHON = """
import os, sys, time
from {} import *
for folder in sys.argv[2:]:
    os.chdir(folder)
    ws = Workspace.open("ws") if "Workspace" in globals() else None
    started = time.perf_counter()
    eval(sys.argv[1])
print(time.perf_counter() - started, file=sys.stderr)
"""
os.environ["PYTHONPATH"] = str(Path(__file__).parent.resolve())


def prepare(folder, count):
    """The files, and a workspace with two days of scores."""
    folder.mkdir()
    frame = pd.read_csv(customers_file(folder / "customers.csv", count), engine="pyarrow")
    frame.to_parquet(folder / "customers.parquet")
    frame[: count // 20].to_excel(folder / "customers.xlsx", index=False)
    amounts = pd.DataFrame(np.random.default_rng(0).lognormal(6, 2, (count, 10)).round(2)).add_prefix("amount_")
    write_csv(folder / "amounts.csv", [frame[["customer_id"]].join(amounts)])
    events_file(folder / "events.csv", 4 * count)
    business_files(folder, count // 5)
    write_csv(folder / "orders.csv", [shop.orders(count // 100, 730, DAY)])
    write_csv(folder / "mortality.csv", [data.mortality(count // 100, 20, DAY.year - 1)])
    workspace, scored = new_workspace(folder / "ws"), [DAY - timedelta(days=back) for back in (2, 1)]
    scoring(workspace, "load", "customers", training_file(folder / "history.csv"), "--date", EARLIER)
    scoring(workspace, "train", "churn", "--as-of", EARLIER)
    scoring(workspace, "load", "customers", folder / "customers.csv", "--date", scored[0])
    scoring(workspace, "backfill", "churn", "--from", scored[0], "--to", scored[1])
    shutil.copytree(workspace, folder / "saved")
    os.chdir(folder)
    cost(sys.executable, "-c", "from plain_ways import *; train()")


def reset(folder):
    os.chdir(folder)
    for name in ("ws", "copy"):
        shutil.rmtree(name, ignore_errors=True)
    for name in Path().glob("plain.*"):
        name.unlink()
    shutil.copytree("saved", "ws")
    os.sync()


def as_process(folder, *command):
    reset(folder)
    # The two days are long past, so `status` finds the job stale.
    return cost("sh", "-c", '"$@" > /dev/null', "sh", *command, allowed=(0, 1) if "status" in command else (0,)).seconds


def as_function(folders, module, call):
    for folder in folders:
        reset(folder)
    command = [sys.executable, "-c", _IN_PYTHON.format(module), call, *folders]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()[-1])


def as_call(command):
    """The function that does what a `load` command does."""
    verb, kind, *rest = shlex.split(command)
    date = f"'{DAY}'" if "--date" in rest else None
    return f"load(ws, '{kind}', '{rest[0]}', options=LoadOptions(date={date}))" if verb == "load" else None


def shown(own, peer):
    return f"{own:6.2f} s {own / peer:5.1f}x"


with scratch(gigabytes=5) as root:
    words = [word for word in sys.argv[1:] if word not in SIZES]
    prepare(warm := root / "warm", SIZES["small"])
    for size in [size for size in SIZES if size in sys.argv] or SIZES:
        prepare(folder := root / size, SIZES[size])
        print(f"{size:26} {'command':>15} {'function':>15}")
        for work, (command, call, peer) in WORKS.items():
            if words and not any(word in work for word in words):
                continue
            cells, call = ["", ""], call or as_call(command)
            if command:
                own = as_process(folder, *SCORING, "-w", "ws", *shlex.split(command))
                cells[0] = shown(own, as_process(folder, sys.executable, "-c", f"from plain_ways import *; {peer}"))
            if call:
                cells[1] = shown(
                    as_function([warm, folder], "scoring", call), as_function([warm, folder], "plain_ways", peer)
                )
            print(f"{work:26} {cells[0]:>15} {cells[1]:>15}", flush=True)
    os.chdir(root.parent)
