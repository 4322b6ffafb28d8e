"""Where a pull goes on from. The position is kept in its loads, so it commits with them and `unload` winds it back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Any

from scoring.base import calendar
from scoring.base.errors import ScoringError, unknown
from scoring.connections.queries import Reader
from scoring.ingest import headers
from scoring.sources.roles import is_about_change
from scoring.store.loads import Load, Loads
from scoring.workspace.connections import Pull

# A row is stamped when its transaction starts, and seen when that commits.
_LOOK_BACK = "1 hour"
_MOST_GAPS = 200


def last_load(loads: Loads, pull_name: str, definition: str) -> Load | None:
    """The pull's latest load that follows unbroken from a whole one, of the same query and columns."""
    last = None
    for load in loads.every:
        facts = load.mapping.get("pull", {})
        if facts.get("name") == pull_name and not load.is_withdrawn and facts["after"] in (None, last and last.load_id):
            last = load
    return last if last and last.mapping["pull"]["definition"] == definition else None


@dataclass(frozen=True)
class Window:
    # The rows to fetch, each with a last column that says whether the next pull will fetch it again.
    query: str
    # A literal in the source's dialect: where the next pull starts. None while no row has a value.
    next_start: str | None
    # The spans of serial ids below that which had no row yet, and are asked for again.
    gaps: Sequence[Sequence[int]]
    # Whether the cursor numbers the rows, and does not say when they changed.
    is_serial: bool


def window(reader: Reader, query: str, pull: Pull, header: list[str], before: Mapping[str, Any]) -> Window:
    """The rows from where the pull `before` left off. Those at that value come again, since more may have joined."""
    if not (column := headers.find(str(pull.cursor), header)):
        raise unknown("column for the cursor", str(pull.cursor), header)
    cursor, source = f"pulled.{reader.quoted(column)}", f"({query}\n) pulled"
    start, gaps = before.get("start"), before.get("gaps", [])

    def since(value: str | None, spans: Sequence[Sequence[int]]) -> str:
        late = "".join(f" or {cursor} between {low} and {high}" for low, high in spans)
        # A row with no value could have come at any time.
        return f"({cursor} >= {value} or {cursor} is null{late})" if value else "1 = 1"

    rows = f"from {source} where {since(start, gaps)}"
    # Asked first, so that whatever changes during the fetch lies after it.
    newest = reader.value(f"select max({cursor}) {rows}")
    is_serial = isinstance(newest, int | Decimal) and not is_about_change(column)
    if is_serial and pull.look_back is None:
        # Only the ids that are missing are sought again. A row that was edited since would pass for a new one.
        lowest = int(newest) - _usual_step_back(newest, column)
        present = reader.values(f"select distinct {cursor} from {source} where {cursor} >= {lowest} order by 1 desc")
        edges = [*(int(each) for each in present if each <= newest), lowest - 1]
        gaps = [[low + 1, high - 1] for high, low in pairwise(edges) if high - low > 1][:_MOST_GAPS]
        start = reader.literal(newest)
    elif newest is not None:
        start, gaps = reader.literal(_looking_back(newest, pull)), []
    marked = f"select pulled.*, cast(case when {since(start, gaps)} then 'y' end as char(1)) as comes_again {rows}"
    return Window(marked, start, gaps, is_serial)


def _looking_back(newest: Any, pull: Pull) -> object:
    is_number = isinstance(newest, int | float | Decimal) and not isinstance(newest, bool)
    if pull.look_back and is_number == isinstance(pull.look_back, str):
        example = "a number, such as 1000" if is_number else 'a time, such as "2 hours"'
        raise ScoringError(f"With the cursor {pull.cursor}, look_back should be {example}.")
    if is_number:
        return newest - (_usual_step_back(newest, str(pull.cursor)) if pull.look_back is None else pull.look_back)
    span = timedelta() if pull.look_back == 0 else calendar.duration(str(pull.look_back or _LOOK_BACK))
    if isinstance(newest, datetime):
        return _not_in_future(newest) - span
    if isinstance(newest, date):
        return (_not_in_future(datetime.combine(newest, time())) - span).date()
    if not (written := re.match(r"(\d{4}-\d\d-\d\d)(?:([ T])(\d\d:\d\d))?", str(newest))):
        raise ScoringError(
            f"The cursor {pull.cursor} should hold numbers, or times such as 2025-01-31 12:00. Other text does not "
            "sort in the order of time, so changes would be missed."
        )
    earlier = _not_in_future(datetime.fromisoformat(f"{written[1]} {written[3] or '00:00'}")) - span
    # Text is compared letter by letter. A space sorts before a T, so either spelling of a later time is fetched.
    return f"{earlier:%Y-%m-%d %H:%M}" if written[2] == " " else f"{earlier:%Y-%m-%d}"


def _usual_step_back(newest: Any, column: str) -> int:
    """A serial id is drawn before its row commits, as a time is. The number of a period is not."""
    if headers.has_word(column, "year|quarter|month|week|day|date|period") and newest < 10**8:
        return 0
    # An hour, if it may be Unix time in milliseconds or seconds.
    return 3_600_000 if newest >= 10**12 else 3_600 if newest >= 10**9 else 1_000


def _not_in_future(moment: datetime) -> datetime:
    """One row stamped years ahead would hide every change until then. A source's clock may be in any zone."""
    now = calendar.now() if moment.tzinfo else calendar.now().astimezone(UTC).replace(tzinfo=None)
    leeway = timedelta(minutes=5) if moment.tzinfo else timedelta(hours=14)
    return moment if moment <= now + leeway else now - leeway
