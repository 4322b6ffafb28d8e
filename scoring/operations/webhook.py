"""Telling a webhook of failure and of recovery."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress

from scoring.base import calendar
from scoring.base.progress import log
from scoring.workspace.paths import Workspace
lazy from scoring.engine.requests import RunOutcome
lazy from scoring.operations.posting import post


def by_job(outcomes: Iterable[RunOutcome]) -> dict[str, str | None]:
    """For each job, why its last day failed, or None if that day has scores."""
    return {
        f"job {outcome.job}": f"{outcome.as_of}: {outcome.message}" if outcome.status in ("failed", "gap") else None
        for outcome in outcomes
    }


def notify(workspace: Workspace, problems: Mapping[str, str | None]) -> None:
    """Send each subject's problem once, and a recovery when it has none. What could not be sent is tried next time."""
    url, folder = workspace.settings.webhook_url, workspace.state_folder / "notified"
    if not url:
        return
    for subject, problem in problems.items():
        # A hash, since a problem's text can hold a person's id.
        marker, digest = folder / subject, hashlib.sha256((problem or "").encode()).hexdigest()
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
            if problem and not (marker.exists() and marker.read_text(encoding="utf-8") == digest):
                if _send(workspace, url, "failed", subject, problem):
                    marker.write_text(digest, encoding="utf-8")
            elif not problem and marker.exists() and _send(workspace, url, "recovered", subject, "It works again."):
                marker.unlink()


def _send(workspace: Workspace, url: str, event: str, subject: str, message: str) -> bool:
    """Whether the event was posted to the webhook. A failure is logged, not raised."""
    body = {
        "event": event,
        "subject": subject,
        "message": message,
        "workspace": str(workspace.path),
        "at": calendar.now().isoformat(),
        # Chat services show this field.
        "text": f"batch-scoring: {subject} {event}. {message}",
    }

    if failure := post(url, body):
        log.warning("The webhook could not be told that %s %s (%s).", subject, event, failure)
    return not failure
