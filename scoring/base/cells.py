"""Values made safe to show: text stays text in a terminal and in a spreadsheet."""

import re
from datetime import datetime
from decimal import Decimal

from scoring.base.sqltext import literal

# A signed number, such as a phone number, cannot call anything, and stays exact.
_FORMULA = r"^\s*[=@]|^[\t\r]|^\s*[+-].*[^0-9 .]"
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """The text for a CSV cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{text}" if re.search(_FORMULA, text, re.DOTALL) else text


def inert_sql(text: str) -> str:
    """SQL for the same. Few values start with a character that makes the pattern worth trying."""
    is_formula = f"ascii({text}) <= {ord('@')} and regexp_matches({text}, {literal(_FORMULA)}, 's')"
    return f"case when {is_formula} then '''' || {text} else {text} end"


def printable(text: str) -> str:
    """Text whose control characters are spelt out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shown(value: object) -> str:
    """A value as a person would want to read it."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if value.is_integer() and abs(value) < 1e15:
            return str(int(value))
        case float():
            return f"{value:.4g}" if abs(value) < 10 else f"{value:.2f}"
        case datetime():
            return value.isoformat(" ", "seconds")
    return str(value)


def text_of(value: object) -> str | None:
    """A typed value from a workbook or a database, as a CSV file would have it."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, float) and value.is_integer():
        # Digits are lost by now. In this form the value is refused as an id and still read as a number.
        return f"{value:.16E}"
    if isinstance(value, Decimal):
        # A whole id is often a decimal with ten zeros after it.
        return re.sub(r"\.0*$|(\.\d*?)0+$", r"\1", f"{value:f}")
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return None if value is None else str(value)
