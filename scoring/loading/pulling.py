"""Loading from the databases that scoring.toml names."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

import sqlalchemy as sa

from scoring.base import calendar
from scoring.base.errors import ScoringError, describe, is_interruption, is_out_of_room, listed, unknown
from scoring.base.progress import working
from scoring.connections import addresses, queries
from scoring.ingest.file_dates import FileDate
from scoring.ingest.options import LoadOptions
from scoring.ingest.readers.databases import read_query
from scoring.loading import cursors
from scoring.loading.loading import Loader
from scoring.loading.recording import Loaded
from scoring.loading.refusal import Refusal
from scoring.loading.screening import NoRows
from scoring.sources import catalog
from scoring.sources.staging import Pulled
from scoring.store import tables
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace.connections import Pull


@dataclass(frozen=True)
class PullOutcome:
    name: str
    status: Literal["succeeded", "unchanged", "failed"]
    loaded: Loaded | None = None
    message: str = ""
    # The message without any of the rows' values, as it is stored and sent.
    record: str | None = None


def pull_each(warehouse: Warehouse, wanted: Sequence[str] = (), *, dry_run: bool = False) -> list[PullOutcome]:
    """The outcome of each pull, by default all, in the order of the settings. One's failure stops no other."""
    pulls = warehouse.workspace.settings.pull
    if missing := [name for name in wanted if name not in pulls]:
        raise unknown("pull in scoring.toml", missing[0], pulls)
    outcomes = []
    for name in dict.fromkeys(wanted or pulls):
        try:
            loaded = _pull(warehouse, name, pulls[name], dry_run)
            outcome = PullOutcome(name, "succeeded" if loaded else "unchanged", loaded)
        except Exception as error:
            if is_interruption(error) or is_out_of_room(error):
                raise
            record = error.record if isinstance(error, Refusal) else describe(error)
            outcome = PullOutcome(
                name, "failed", None, f"The pull {name} failed. {_as_settings(describe(error))}", record
            )
        # A pull that loads is recorded with its load.
        if not dry_run and not outcome.loaded and (outcome.record or _has_failed(warehouse, name)):
            _record(warehouse, outcome)
        outcomes.append(outcome)
    if any(outcome.loaded for outcome in outcomes):
        catalog.make_inbox(warehouse.workspace, Loads.current(warehouse))
    return outcomes


def _pull(warehouse: Warehouse, name: str, pull: Pull, dry_run: bool) -> Loaded | None:
    """What was loaded; None if nothing is new."""
    loads, today = Loads.current(warehouse), warehouse.workspace.today()
    kind, options = _destination(loads, name, pull, dry_run)
    url, query = addresses.from_environment(pull.url_env), queries.one_select(pull.query)
    source = catalog.to_load(loads, kind, options.name)
    # A whole pull takes the place of its own earlier one of the same day, as when it is retried after a correction.
    todays = [
        load.mapping.get("pull", {}).get("name") for load in loads.active(source.name) if load.given_date == today
    ]
    if source.is_dated_by_load and not pull.cursor and set(todays) == {name}:
        options = replace(options, replace=True)
    loader = Loader(warehouse, kind, options, FileDate(today))
    with loader.reading() as reading:
        with working(f"Pulling {name}"), queries.opened(url) as reader:
            header = [column for column, _ in reader.columns(query)] if pull.cursor else []
            # Another query, or a column more or less, makes the rows that were fetched earlier incomplete.
            definition = _digest(url.database, " ".join(query.split()), pull.cursor, header, source.name)
            last = cursors.last_load(loads, name, definition)
            before = last.mapping["pull"] if last else {}
            window = cursors.window(reader, query, pull, header, before) if pull.cursor else None
            sheet = read_query(reader, window.query if window else query, reading)
        again = f"{sheet.cell(sheet.header[-1])} = 'y'" if window else "true"
        if window:
            sheet.header = sheet.header[:-1]
        fetched, kept = sheet.fingerprints("true", again)
        is_same = fetched == before.get("fingerprint") or (
            window is not None and sheet.is_empty and not source.is_dated_by_load
        )
        if is_same and not (source.is_dated_by_load and before.get("day") != str(today)):
            return None
        is_increment = bool(window and before.get("start"))
        facts = {
            "name": name,
            "day": str(today),
            "definition": definition,
            "after": last.load_id if last and is_increment else None,
            "cursor": pull.cursor,
            "start": window.next_start if window else None,
            "gaps": window.gaps if window else [],
            "is_serial": bool(window and window.is_serial),
            "fingerprint": kept,
        }
        pulled = Pulled(facts, calendar.as_day(before["day"]) if is_increment else None)
        origin = f"pull {name} from {addresses.public_name(url)}"
        with loader.refusing(origin):
            try:
                with warehouse.transaction(commit=not dry_run):
                    loaded = loader.add_query(origin, _digest(fetched, facts), sheet, pulled)
                    if loaded.is_new:
                        _record(warehouse, PullOutcome(name, "succeeded", loaded))
            except NoRows:
                # The changes may all be of no use, such as returns, or about someone who was erased.
                if not is_increment:
                    raise
                return None
    return loaded if loaded.is_new else None


def _as_settings(message: str) -> str:
    """A refusal, whose advice names options of `load`, with how a pull says those."""
    hint = ' In a pull, options are settings: --col id=X is columns = { id = "X" }, and --text X is text = ["X"].'
    return message + hint * (" --" in message)


def _digest(*parts: object) -> str:
    return hashlib.sha256(str(parts).encode()).hexdigest()


def _destination(loads: Loads, name: str, pull: Pull, dry_run: bool) -> tuple[str, LoadOptions]:
    """The kind of load, and its options. A name makes an own table only on purpose."""
    kind, known, table = (pull.into or name).lower(), catalog.sources(loads), None
    if kind == catalog.OWN_TABLE:
        table = name
    elif kind not in known:
        near = get_close_matches(kind, known, n=2, cutoff=0.8)
        if pull.columns is None or near:
            needs = 'into = "table"' if near else 'its roles, as in columns = { key = "id", time = "created_at" }'
            guess = f" Did you mean {listed(near, 'or')}?" if near else ""
            raise ScoringError(
                f"There is no kind of data or table '{kind}'.{guess} To make a table of your own, give the pull "
                f"{needs}."
            )
        kind, table = catalog.OWN_TABLE, kind
    return kind, LoadOptions(
        name=table,
        columns=pull.columns or {},
        replace=pull.replace,
        planned=tuple(pull.planned),
        text_columns=tuple(pull.text),
        churned_value=pull.churned,
        label_means=pull.label_means,
        behaviors=pull.behaviors,
        date_order=pull.date_order,
        decimal=pull.decimal,
        per=pull.per,
        dry_run=dry_run,
    )


def _has_failed(warehouse: Warehouse, name: str) -> bool:
    pulls = tables.pulls.c
    last = warehouse.first(sa.select(pulls.status).where(pulls.name == name).order_by(pulls.pull_id.desc()))
    return bool(last and last.status == "failed")


def _record(warehouse: Warehouse, outcome: PullOutcome) -> None:
    warehouse.add(
        tables.pulls,
        name=outcome.name,
        status=outcome.status,
        load_id=outcome.loaded and outcome.loaded.load_id,
        row_count=outcome.loaded and outcome.loaded.row_count,
        error=outcome.record,
        finished_at=calendar.now(),
    )
