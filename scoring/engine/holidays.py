"""The days on which a shop may be closed although it usually opens on that weekday."""

from datetime import date
from functools import cache
from importlib.resources import files

import holidays
from dateutil.easter import easter

from scoring.base.calendar import DAY, days

# A shop that keeps holidays may keep those of a market that is not its time zone's.
LARGE_MARKETS = ("CN", "DE", "FR", "GB", "US")
_MOST_REGIONS = 20


@cache
def country_of(zone: str) -> str | None:
    """The code of the country that a time zone lies in, if its holidays are known."""
    rows = (line.split("\t") for line in files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8").splitlines())
    return next((row[0] for row in rows if row[2:3] == [zone] and hasattr(holidays, row[0])), None)


@cache
def kept_nearly_everywhere(year: int) -> frozenset[date]:
    """Christmas to New Year, and Good Friday to Easter Monday."""
    turn = [*days(date(year, 1, 1), date(year, 1, 2)), *days(date(year, 12, 24), date(year, 12, 31))]
    return frozenset([*turn, *days(easter(year) - 2 * DAY, easter(year) + DAY)])


@cache
def public(country: str, year: int, *, with_regions: bool = False) -> frozenset[date]:
    """A country's public holidays, optionally with those of its regions if it has few."""
    national = holidays.country_holidays(country, years=year)
    regions = national.subdivisions if with_regions and len(national.subdivisions) <= _MOST_REGIONS else ()
    return frozenset(national).union(*(holidays.country_holidays(country, region, year) for region in regions))
