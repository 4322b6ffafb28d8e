"""How quickly the reading commands start, beside importing DuckDB."""

import sys
from statistics import median

from measure import SCORING, cost, scratch, show

with scratch() as folder:
    print(f"demo: {cost(*SCORING, 'demo', folder / 'ws')}")
    commands = {
        "import duckdb": [sys.executable, "-c", "import duckdb"],
        "--help": [*SCORING, "--help"],
        "status": [*SCORING, "-w", folder / "ws", "status"],
        "query": [*SCORING, "-w", folder / "ws", "query", "select count(*) from churn_scores"],
    }
    rounds = [{name: cost(*command).seconds for name, command in commands.items()} for _ in range(15)]
    seconds = {name: median(each[name] for each in rounds) for name in commands}
    peer = seconds.pop("import duckdb")
    for name, own in seconds.items():
        show(f"{name} ({own:.2f} s) / import duckdb ({peer:.2f} s)", own / peer, 3)
