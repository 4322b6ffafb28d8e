"""The time zone that a column's name gives, as in `Timestamp (UTC)`."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from scoring.base.errors import ScoringError

_UTC = re.compile(
    r"(?i:(?:^|(?<=[\W_])|(?<=time)|(?<=date))(?:utc|gmt)(?=$|[^a-z]|time|date))|(?<=[a-z])(?:UTC|Utc|GMT)"
)
_OFFSET = re.compile(r"(?i)(?:utc|gmt) ?([+−–-]) ?(\d\d?)(?::?(\d\d))?")


def zone_in_name(column: str) -> str | None:
    """The zone that the name gives as UTC, as a whole number of hours from it, or by its full name."""
    if (named := re.search(r"[A-Z][a-z]+/[A-Z][\w/-]+", column)) and named[0] in available_timezones():
        return named[0]
    if offset := _OFFSET.search(column):
        # These zones' names have the opposite sign.
        zone = f"Etc/GMT{'-' if offset[1] == '+' else '+'}{int(offset[2])}"
        return zone if not int(offset[3] or 0) and zone in available_timezones() else None
    return "UTC" if _UTC.search(column) else None


def refuse_unclear_zone(column: str, own_zone: str) -> None:
    """Refuse a name with an abbreviation, such as CST, or an odd offset, unless it is the workspace's own."""
    offset, short = _OFFSET.search(column), re.search(r"[(\[ _]([A-Z]{1,3}T)[)\]]|[ _]([A-Z][SDE]S?T)$", column)
    if zone_in_name(column) or not (offset or short):
        return
    seasons = [datetime(2025, month, 1, tzinfo=ZoneInfo(own_zone)) for month in (1, 7)]
    if offset:
        written = f"{'+' if offset[1] == '+' else '-'}{offset[2]:0>2}{offset[3] or '00'}"
    else:
        written = next(filter(None, short.groups())) if short else ""
    # 'PT' stands for PST and PDT.
    own = {
        text for moment in seasons for text in (f"{moment:%z}", f"{moment:%Z}", re.sub("[SD]T$", "T", f"{moment:%Z}"))
    }
    if written not in own:
        raise ScoringError(
            f"'{column}' names a zone that is not the workspace's, and could be several. Write its full name in the "
            "header, as in: time (America/New_York)."
        )
