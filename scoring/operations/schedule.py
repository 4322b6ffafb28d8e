"""Staying up, and doing `nightly` on the workspace's schedule."""

import logging
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from apscheduler.schedulers.background import BackgroundScheduler

from scoring.base import calendar
from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError
from scoring.base.progress import log
from scoring.publishing.reader import open_published
from scoring.workspace.cron import cron_trigger
from scoring.workspace.paths import Workspace

# A sleeping thread does not notice that the machine was suspended, so the scheduler is woken to look at the clock.
_WAKE_SECONDS = 30
_STOP_SECONDS = 20


class Schedule:
    """Runs `nightly` at the times that the workspace's cron expression gives.

    The trigger only says when to look. The runs table decides what is due, so firing twice or late is harmless.
    """

    def __init__(self, workspace: Workspace, run_night: Callable[[date], bool] | None = None) -> None:
        self._workspace, self._settings = workspace, workspace.settings
        self._run_night = run_night or self._run_in_child
        self._trigger = cron_trigger(self._settings.schedule, self._settings.timezone)
        self._scheduler = BackgroundScheduler(timezone=self._settings.timezone)
        self._is_due, self._is_stopping = threading.Event(), threading.Event()

    def serve(self) -> None:
        """Catch up, then run each night until `stop`."""
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        self._scheduler.add_job(self._is_due.set, self._trigger, misfire_grace_time=None, coalesce=True)
        self._scheduler.start()
        try:
            while not self._is_stopping.is_set():
                self._is_due.clear()
                self._night_with_retries()
                if not self._is_stopping.is_set():
                    log.info("The next night is at %s.", self._next_after(calendar.now()))
                self._wait(float("inf"))
        finally:
            self._scheduler.shutdown(wait=False)
        log.info("Stopped.")

    def stop(self) -> None:
        self._is_stopping.set()

    def _wait(self, seconds: float) -> None:
        """Wait until that much time has passed, the next night is due, or it is time to stop."""
        started, woken = calendar.now(), calendar.now()
        while (
            (calendar.now() - started).total_seconds() < seconds
            and not self._is_due.is_set()
            and not self._is_stopping.wait(0.2)
        ):
            if abs((calendar.now() - woken).total_seconds()) > _WAKE_SECONDS:
                self._scheduler.wakeup()
                woken = calendar.now()

    def _next_after(self, moment: datetime) -> Any:
        return self._trigger.get_next_fire_time(None, moment.astimezone(ZoneInfo(self._settings.timezone)))

    def last_due_day(self) -> date:
        """The last day to score: today, or yesterday if today's first scheduled time is still to come.

        Before that time, today's files may not have arrived.
        """
        today, zone = self._workspace.today(), self._settings.timezone
        first = self._next_after(calendar.start_of(today, zone))
        return today - DAY if first and first.date() == today and first > calendar.now() else today

    def _night_with_retries(self) -> None:
        for retries_left in range(self._settings.retries, -1, -1):
            if self._run_night(self.last_due_day()) or self._is_stopping.is_set():
                return
            if not retries_left:
                log.warning("The night failed, and is not tried again before the next one.")
                return
            log.warning(
                "The night failed. Trying again in %g minutes (%d left).", self._settings.retry_minutes, retries_left
            )
            self._wait(60 * self._settings.retry_minutes)
            if self._is_stopping.is_set() or self._is_due.is_set():
                return

    def _run_in_child(self, through: date) -> bool:
        """Whether `nightly` succeeded, run in a process of its own.

        That way no lock or memory is held afterwards, and edited settings are read.
        """
        command = [
            sys.executable,
            "-P",
            "-m",
            "scoring",
            "-w",
            str(self._workspace.path),
            "nightly",
            "--through",
            str(through),
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as child:
            while child.poll() is None:
                if self._is_stopping.wait(0.2):
                    child.terminate()
                    try:
                        child.wait(_STOP_SECONDS)
                    except subprocess.TimeoutExpired:
                        child.kill()
        return child.returncode == 0


def schedule(workspace: Workspace) -> None:
    """Run until SIGTERM or Ctrl-C. A night that is under way is interrupted, and finished at the next start."""
    # This migrates an older workspace, whose settings may not be valid until then.
    with suppress(ScoringError):
        open_published(workspace, repair=False, upgrade=True).close()
    running = Schedule(workspace)
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread, since the handler may interrupt a wait that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=running.stop).start())
    running.serve()
