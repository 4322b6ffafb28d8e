"""Values made safe to show: text stays text in a terminal and in a spreadsheet."""

import re
from datetime import datetime

# A signed number, such as a phone number, cannot call anything, and stays exact.
FORMULA_PATTERN = r"^\s*[=@]|^[\t\r]|^\s*[+-].*[^0-9 .]"
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """The text for a CSV cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{text}" if re.search(FORMULA_PATTERN, text, re.DOTALL) else text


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
