"""Running a command in a real process that meets a fault at its nth step.

A step is the moment before or after anything that writes to disk, and the start of training.
"""

import errno
import multiprocessing
import os
import re
import resource
import signal
import sys
from pathlib import Path

from duckdb_sqlalchemy import ConnectionWrapper

from scoring.cli.main import main
from scoring.engine import lifecycle
from scoring.store.database import Database

_WRITES = re.compile(r"\s*(insert into (raw|results)|alter|checkpoint|copy|create table published.runs|commit)")
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [
        "scoring.loading.loading",
        "scoring.operations.running",
        "scoring.operations.erasing",
        "scoring.mortality.series",
        "scoring.mortality.panel_model",
        "scoring.mortality.training",
        "scoring.mortality.results",
        "scoring.churn.kind",
        "scoring.purchase.kind",
        "scoring.cli.main",
        "alembic.command",
    ]
)
NO_FAULT = 77


def _strike(fault):
    if fault == "disk":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if fault == "full":
        # From here on, the kernel refuses every write to a file.
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    else:
        os.kill(os.getpid(), {"kill": signal.SIGKILL, "ctrl-c": signal.SIGINT}[fault])


def _child(arguments, fault, step, messages):
    steps = 0

    def reach():
        nonlocal steps
        steps += 1
        if steps == step:
            _strike(fault)

    def watch(owner, name, applies=lambda *arguments: True, after=False):
        original = getattr(owner, name)

        def watched(*arguments, **options):
            if applies(*arguments):
                reach()
            result = original(*arguments, **options)
            if after:
                reach()
            return result

        setattr(owner, name, watched)

    for method in ("execute", "rows"):
        watch(Database, method, lambda self, sql, *rest: _WRITES.match(sql))
    watch(ConnectionWrapper, "commit", after=True)
    watch(Path, "replace", after=True)
    watch(lifecycle, "fit")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.dup2(messages.fileno(), 2)
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1)
    sys.argv = ["scoring", *arguments]
    try:
        main()
    except SystemExit as ended:
        sys.exit(NO_FAULT if steps < step and not ended.code else ended.code)


def run_with_fault(arguments, fault, step):
    """The exit code, which is NO_FAULT once `step` is past the last, and what was printed."""
    ours, theirs = _processes.Pipe(duplex=False)
    process = _processes.Process(target=_child, args=(list(map(str, arguments)), fault, step, theirs))
    process.start()
    theirs.close()
    with os.fdopen(os.dup(ours.fileno())) as stream:
        printed = stream.read()
    process.join()
    return process.exitcode, printed
