"""A workspace with short ways to load, run and look."""

import json
import re
import shutil
import subprocess
import sys
from datetime import date, timedelta
from itertools import count
from unittest import mock

import duckdb
import pandas as pd
import pytest
import time_machine

import scoring
from scoring.base import calendar
from scoring.operations import inbox

ZONE = "Asia/Shanghai"
DAY = date(2025, 3, 1)
COMMAND = [sys.executable, "-m", "scoring"]
_numbers = count()


def day(offset):
    return DAY + timedelta(days=offset)


def command(*arguments, expect=0, **options):
    """Run the real command, require its exit code and no traceback, and return the finished process."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def run_of(ws, job, as_of=DAY):
    return ws.value(f"select run_id from runs where job = '{job}' and as_of = '{as_of}' and is_current")


def holders(ws, id_):
    return [file for file in ws.path.rglob("*") if file.is_file() and id_.encode() in file.read_bytes()]


def _toml(value):
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(own)}' for key, own in value.items())} }}"
    return json.dumps(value, ensure_ascii=False)


def killed_after(function, ws, *arguments):
    """Run the real command, and kill it as that function first returns."""
    script = f"""
import os, pkgutil
from scoring.cli.main import main
module, name = pkgutil.resolve_name({function.rpartition(".")[0]!r}), {function.rpartition(".")[2]!r}
real = getattr(module, name)
setattr(module, name, lambda *given, **named: (real(*given, **named), os.kill(os.getpid(), 9)))
main()"""
    assert subprocess.run([sys.executable, "-c", script, "-w", ws.path, *arguments]).returncode == -9


def refusal(ws, kind, content, **options):
    """The message with which a load is refused, having stored nothing."""

    def stored():
        tables = ws.frame("from duckdb_tables() where schema_name = 'raw'", "warehouse.duckdb").table_name
        return ws.count("loads"), {table: ws.count(f'raw."{table}"') for table in tables}

    before = stored()
    with pytest.raises(scoring.ScoringError) as refused:
        ws.load(kind, content, **options)
    assert stored() == before
    return str(refused.value)


def load_business(ws, tables, on):
    ws.set("churn", horizon="30 days")
    for name, table in tables.items():
        ws.load(name, table, date=on) if name == "subscriptions" else ws.table(name, table)


class Bench:
    def __init__(self, path):
        self.path = path

    @property
    def workspace(self):
        """Opened anew, as by each command, so that edited settings count."""
        return scoring.Workspace.open(self.path)

    def copy(self, path):
        return Bench(shutil.copytree(self.path, path))

    def file(self, content, name=None):
        path = self.path.parent / (name or f"file{next(_numbers)}.csv")
        if isinstance(content, pd.DataFrame):
            content.to_csv(path, index=False)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load(self, kind, content, **options):
        path = content if hasattr(content, "exists") else self.file(content)
        (loaded,) = scoring.load(self.workspace, kind, path, options=scoring.LoadOptions(**options))
        return loaded

    def table(self, name, content, **options):
        """Load an own table. Options named after a role give its column."""
        roles = {role: options.pop(role) for role in ("customer", "item", "time", "key") if role in options}
        return self.load("table", content, name=name, columns=roles, **options)

    def on(self, today):
        return time_machine.travel(calendar.start_of(today, ZONE).timestamp())

    def night(self, through=DAY):
        with mock.patch.object(inbox, "PAUSE_SECONDS", 0), self.on(through):
            return scoring.nightly(self.workspace)

    def connect(self, table, /, **settings):
        """Add a pull or a delivery."""
        with (self.path / "scoring.toml").open("a") as file:
            file.write("\n".join([f"\n[{table}]", *(f"{key} = {_toml(value)}" for key, value in settings.items()), ""]))

    def write_sql(self, name, text):
        (self.path / f"sql/features/{name}.sql").write_text(text)

    def run(self, job, as_of=DAY, expect="succeeded", **options):
        (outcome,) = scoring.run(self.workspace, [job], as_of, **options)
        assert outcome.status == expect, outcome.message
        return outcome

    def fails(self, job, as_of=DAY, **options):
        return self.run(job, as_of, "failed", **options).message

    def cli(self, *arguments, expect=0):
        done = command("-w", self.path, *arguments, expect=expect)
        return done.stdout + done.stderr

    def frame(self, sql, file="results.duckdb"):
        """Read as an analyst would, with DuckDB alone."""
        with duckdb.connect(self.path / file, read_only=True) as connection:
            return connection.execute(f"set timezone = '{ZONE}'").sql(sql).df()

    def rows(self, sql):
        file = "warehouse.duckdb" if re.search(r"\b(raw|audit|results)\.", sql) else "results.duckdb"
        with duckdb.connect(self.path / file, read_only=True) as connection:
            return connection.execute(f"set timezone = '{ZONE}'").execute(sql).fetchall()

    def column(self, sql):
        return [row[0] for row in self.rows(sql)]

    def value(self, sql):
        return self.column(sql)[0]

    def count(self, source):
        return self.value(f"select count(*) from {source}")

    def known(self, sql, as_of=DAY):
        return scoring.query(self.workspace, sql, as_of=as_of).rows

    def set(self, file, **settings):
        """Set keys in scoring.toml, or in a job's file."""
        path = self.path / (f"{file}.toml" if file == "scoring" else f"jobs/{file}.toml")
        kept = [line for line in path.read_text().splitlines() if line.split(" = ")[0] not in settings]
        path.write_text(
            "\n".join([*(f"{key} = {_toml(value)}" for key, value in settings.items() if value is not None), *kept, ""])
        )

    def edit_sql(self, name, old, new):
        path = self.path / f"sql/features/{name}.sql"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
