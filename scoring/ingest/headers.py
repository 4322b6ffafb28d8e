"""Column names: how they are compared, found and made unique."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

_UNIT_SUFFIX = re.compile(r"\(.*\)$|\[.*\]$|per\d.*$|perthousand$|[‰%]$|(?<=...)(utc|gmt)$|(y/n|yes/no|0/1|1/0)$")
_PUNCTUATION = re.compile(r"""[?¿!:*/'"]""")
# Eurostat names the keys of its first column, then a backslash and what the other columns are.
PACKED_KEYS = re.compile(r"((?:\w+,)*\w+)\\(?:time|time_period)", re.IGNORECASE)
_YEAR_NAME = re.compile(r"(?:y|yr|x)?((?:18|19|20|21)\d\d)(?:年|\[.*\])?")


def key(name: str) -> str:
    """A name without its case or spacing."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", name).casefold())


def _bare_key(name: str) -> str:
    """A name's key without a unit after it, or the punctuation of a question or a form."""
    return _PUNCTUATION.sub("", _UNIT_SUFFIX.sub("", key(name).rstrip("?:*")))


def usual_matches(usual_names: str, header: Sequence[str]) -> list[str]:
    """The columns that have one of these space-separated names, likeliest first. A unit after a name is ignored."""
    keys = {name: _bare_key(name) for name in header}
    return [name for usual in usual_names.split() for name in header if keys[name] == key(usual)]


def words(name: str) -> list[str]:
    """A name's words in lower case, whether spaces, punctuation or capitals part them."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name)).casefold())


def has_word(name: str, *patterns: str) -> bool:
    """Whether one of a name's words matches one of these regular expressions."""
    return any(re.fullmatch("|".join(patterns), word) for word in words(name))


def year_of(name: str) -> int | None:
    """The year that a column name such as '2020' or 'Y2020' stands for, or None."""
    match = _YEAR_NAME.fullmatch(key(name))
    return int(match[1]) if match else None


def find(name: str, among: Iterable[str]) -> str | None:
    """The name in `among` that matches, or None. An exact match wins; otherwise case and spacing are ignored."""
    names = list(among)
    return name if name in names else next((other for other in names if key(other) == key(name)), None)


def unique(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Names that SQL can tell apart: a blank one is named by position, and a repeat gets a number."""
    seen, result = {name.casefold() for name in taken}, []
    for position, written in enumerate(names, 1):
        base = unicodedata.normalize("NFC", " ".join(written.replace("\0", "").split())) or f"column_{position}"
        name, number = base, 1
        while name.casefold() in seen:
            number += 1
            name = f"{base}_{number}"
        seen.add(name.casefold())
        result.append(name)
    return result


def fingerprint(header: Sequence[str]) -> str:
    """A short hash of the column names that ignores their order, case and spacing."""
    return hashlib.sha256("\n".join(sorted(map(key, header))).encode()).hexdigest()[:16]


class Vocabulary:
    """Counts the cells of a row that look like a source's column names, to find the header."""

    def __init__(self, names: Iterable[str], *, counts_years: bool = False) -> None:
        self._counts_years = counts_years
        self._keys = set(map(key, names)) - {""}

    def count(self, cells: Sequence[str]) -> int:
        """How many of the cells look like column names."""
        names = sum(key(cell) in self._keys or _bare_key(cell) in self._keys for cell in cells)
        if self._counts_years and cells and PACKED_KEYS.fullmatch(cells[0]):
            names += cells[0].count(",") + 1
        years = sum(year_of(cell) is not None for cell in cells) if self._counts_years else 0
        return names + (years if names or years > 1 else 0)
