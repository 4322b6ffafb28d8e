"""The sources that a churn job could draw features from, going by their loads alone."""

from scoring.churn.settings import ChurnContext
from scoring.ingest import headers
from scoring.sources.own_table import OwnTable
from scoring.store.loads import own_columns


def candidates(context: ChurnContext) -> list[str]:
    """The names of the logs and lists about people that have rows by the day, the job's `activity` first."""
    found = [
        source.name
        for source in context.sources.values()
        if source.is_log or (isinstance(source, OwnTable) and source.named_person) or source.name == "customers"
        if source.loads_at(context) and not headers.find(source.name, context.settings.exclude)
    ]
    # Orders are among the events, so one of the two says all unless there are clicks and order lines.
    kinds = {load.kind for load in context.loads.active("events")}
    redundant = {"orders", "events"} - kinds
    if context.main_source in redundant and kinds == {"orders"}:
        redundant = {"orders"}
    others = [each for each in found if each not in redundant and each != context.main_source]
    return [context.main_source, *others] if context.settings.activity else others


def fingerprint(context: ChurnContext) -> str:
    """A text that changes when a table or a column comes or goes, or when a table is loaded afresh."""
    sources = {*candidates(context), *(["subscriptions"] if context.main_source == "subscriptions" else [])}
    loads = {source: context.loads.active(context.source(source).stored_with) for source in sorted(sources)}
    return "".join(str((source, own[0].load_id, sorted(own_columns(own)))) for source, own in loads.items() if own)
