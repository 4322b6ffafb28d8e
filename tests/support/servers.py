"""Real databases for a test: servers of its own on loopback, which it may stop, and SQLite files."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from glob import glob
from itertools import count
from pathlib import Path

import pytest
import sqlalchemy as sa

_numbers = count()


def _program(pattern):
    found = sorted(glob(pattern)) or [shutil.which(Path(pattern).name)]  # noqa: PTH207
    if not found[-1]:
        assert "SCORING_TEST_SERVERS" not in os.environ, f"{pattern} is missing"
        pytest.skip(f"{Path(pattern).name} is not installed")
    return found[-1]


class Db:
    """One database, as its owner uses it."""

    def __init__(self, url, server=None):
        self.url, self.server = url, server
        self.engine = sa.create_engine(url.replace("mysql:", "mysql+pymysql:"), poolclass=sa.NullPool)
        self.family = self.engine.name

    def run(self, *statements):
        """The last statement's rows."""
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT", no_parameters=True) as connection:
            results = [connection.exec_driver_sql(statement) for statement in statements]
            return list(map(tuple, results[-1])) if results[-1].returns_rows else None


class Server:
    def __init__(self, family):
        self.family, self.password, self._process = family, f"p@ss/{secrets.token_hex(8)}", None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        # Neither will run as root.
        self._user = {"postgresql": "postgres", "mysql": "mysql"}[family] if os.geteuid() == 0 else None
        program = _program("/usr/lib/postgresql/*/bin/initdb" if family == "postgresql" else "/usr/sbin/mariadbd")
        self.folder = folder = Path(tempfile.mkdtemp(prefix="scoring-server-"))
        if family == "postgresql":
            (folder / "password").write_text(self.password)
            made = [
                program,
                "-D",
                "data",
                "-U",
                "tester",
                "--pwfile",
                "password",
                "-A",
                "scram-sha-256",
                "-E",
                "utf8",
                "-N",
            ]
            self._command = [
                Path(program).with_name("postgres"),
                "-D",
                "data",
                "-h",
                "127.0.0.1",
                "-p",
                self.port,
                "-k",
                folder,
            ]
        else:
            user = "tester@'127.0.0.1'"
            (folder / "users.sql").write_text(
                f"create or replace user {user} identified by '{self.password}';\ngrant all on *.* to {user} with "
                f"grant option;\n"
            )
            own = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=16M"]
            made = [_program("/usr/bin/mariadb-install-db"), *own, "--skip-test-db"]
            self._command = [program, *own, f"--port={self.port}", "--bind-address=127.0.0.1", "--skip-name-resolve"]
            self._command += [
                f"--socket={folder}/socket",
                f"--init-file={folder}/users.sql",
                "--default-time-zone=-05:00",
            ]
        if self._user:
            shutil.chown(folder, self._user)
        subprocess.run(made, cwd=folder, user=self._user, check=True, capture_output=True)

    def url(self, database=None):
        database = database or {"postgresql": "postgres", "mysql": "mysql"}[self.family]
        return sa.URL.create(self.family, "tester", self.password, "127.0.0.1", self.port, database).render_as_string(
            False
        )

    def start(self):
        if self._process:
            return
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(list(map(str, self._command)), cwd=self.folder, user=self._user, **quiet)
        for _ in range(600):
            with suppress(sa.exc.OperationalError):
                Db(self.url()).run("select 1")
                return
            time.sleep(0.1)
        raise TimeoutError(f"{self.family} did not start")

    def crash(self):
        """Stop at once, as on a power cut."""
        if self._process:
            self._process.send_signal(3 if self.family == "postgresql" else 9)
            self._process.wait()
            self._process = None

    def new_database(self):
        self.start()
        name = f"db{next(_numbers)}"
        Db(self.url()).run(f"create database {name}" + " character set utf8mb4" * (self.family == "mysql"))
        return Db(self.url(name), self)

    def crash_once_busy(self, marker):
        """Crash as soon as a statement with this text in it is sleeping."""
        sleeping = {
            "postgresql": "select query from pg_stat_activity where wait_event = 'PgSleep'",
            "mysql": "select info from information_schema.processlist where state = 'User sleep'",
        }[self.family]
        for _ in range(600):
            if any(marker in text.lower() for (text,) in Db(self.url()).run(sleeping)):
                break
            time.sleep(0.05)
        self.crash()


@contextmanager
def server(family):
    made = Server(family)
    try:
        yield made
    finally:
        made.crash()
        shutil.rmtree(made.folder)
