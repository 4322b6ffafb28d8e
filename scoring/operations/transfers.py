"""`pull` and `deliver`: one step of a night by itself."""

from collections.abc import Sequence

from scoring.base.arguments import Names, as_names
from scoring.base.errors import ScoringError
from scoring.operations import webhook
from scoring.publishing import draft, session
from scoring.workspace.paths import Workspace
lazy from scoring.loading.pulling import PullOutcome, pull_each
lazy from scoring.operations.delivering import DeliveryOutcome, deliver_each


def pull(workspace: Workspace, names: Names = (), *, dry_run: bool = False) -> list[PullOutcome]:
    """The outcome of each of these pulls, by default all. A failure is returned, and not raised."""
    with session.writing(workspace, "pull") as warehouse:
        if not workspace.settings.pull:
            raise ScoringError("scoring.toml has no [pull.NAME] table. Add one, with url_env and query.")
        outcomes = pull_each(warehouse, as_names(names), dry_run=dry_run)
    if not dry_run:
        webhook.notify(workspace, problems(outcomes, []))
    return outcomes


def deliver(workspace: Workspace, names: Names = (), *, again: bool = False) -> list[DeliveryOutcome]:
    """The outcome of each of these deliveries, by default all. `again` also sends what was delivered already."""
    with session.writing(workspace, "deliver") as warehouse:
        if not workspace.settings.deliver:
            raise ScoringError("scoring.toml has no [deliver.NAME] table. Add one, with a job and a table or file.")
        outcomes = deliver_each(warehouse, as_names(names), again=again)
        draft.publish_table(warehouse, "deliveries")
    webhook.notify(workspace, problems([], outcomes))
    return outcomes


def problems(pulls: Sequence[PullOutcome], deliveries: Sequence[DeliveryOutcome]) -> dict[str, str | None]:
    """For the webhook: why each failed, or None if it did not."""
    return {f"pull {each.name}": each.record for each in pulls} | {
        f"delivery {each.name}": each.message if each.status == "failed" else None for each in deliveries
    }
