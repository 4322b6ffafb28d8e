"""One quick look at a column's bytes, which spares later queries the cleaning and the tests that cannot apply."""

import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from scoring.base.errors import ScoringError

PADDING = " \t\n\r\0\u00a0\u3000\ufeff"
_SPACE = ord(" ")


class Cleaning(IntEnum):
    """The most that any value of a column needs."""

    NONE = 0
    # It is empty, or has spaces around it.
    SPACES = 1
    # It has other padding, or accents that are apart from their letters.
    ALL = 2


@dataclass(frozen=True)
class Survey:
    """What a column's text may have. By default, anything."""

    cleaning: Cleaning = Cleaning.ALL
    has_letters: bool = True
    has_nulls: bool = True
    has_plus: bool = True

    @property
    def is_always_filled(self) -> bool:
        return not self.cleaning and not self.has_nulls

    def including(self, column: Any) -> Survey:
        """The survey with more of the column's values, which are Arrow data."""
        cleaning, has_letters, has_plus = self.cleaning, self.has_letters, self.has_plus
        for chunk in getattr(column, "chunks", [column]):
            values = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
            if values.type in (pa.string(), pa.large_string()):
                # Signed, so that every byte beyond ASCII is below a space, as control characters are.
                lowest = _bytes(values, np.int8)[slice(*_ends(values)[[0, -1]])].min(initial=127)
                cleaning, has_plus = max(cleaning, _cleaning_for(values, lowest)), has_plus or lowest <= ord("+")
                has_letters = has_letters or _bytes(values, np.uint8).max(initial=0) >= ord("A")
            else:
                has_letters = has_plus = has_letters or has_plus or not pa.types.is_integer(values.type)
                is_bare = pa.types.is_primitive(values.type) or pa.types.is_decimal(values.type)
                cleaning = cleaning if is_bare else Cleaning.ALL
        return Survey(cleaning, bool(has_letters), self.has_nulls or column.null_count > 0, bool(has_plus))


# The survey of no values.
NOTHING = Survey(Cleaning.NONE, has_letters=False, has_nulls=False, has_plus=False)


def _bytes(texts: Any, type_: Any) -> Any:
    return np.frombuffer(texts.buffers()[2] or b"", type_)


def _ends(texts: Any) -> Any:
    """Where each text starts among the bytes, and where the last ends."""
    type_ = np.int64 if pa.types.is_large_string(texts.type) else np.int32
    if not len(texts):
        return np.zeros(1, type_)
    return np.frombuffer(texts.buffers()[1], type_)[texts.offset : texts.offset + len(texts) + 1]


def _cleaning_for(texts: Any, lowest: int) -> Cleaning:
    if texts.null_count == len(texts):
        return Cleaning.NONE
    ends, every = _ends(texts), _bytes(texts, np.int8)
    used = every[ends[0] : ends[-1]]
    if lowest < _SPACE:
        try:
            is_composed = unicodedata.is_normalized("NFC", used.tobytes().decode())
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 10].decode(errors="replace")
            raise ScoringError(f"It has text that is not UTF-8, near '{near}'. Correct it at its source.") from None
        if not is_composed or not pc.utf8_trim(texts, PADDING).equals(pc.ascii_trim(texts, " ")):
            return Cleaning.ALL
    if pc.min(pc.binary_length(texts)).as_py() == 0:
        return Cleaning.SPACES
    edges = (every.take(places, mode="clip") for places in (ends[:-1], ends[1:] - 1))
    return Cleaning.SPACES if lowest <= _SPACE and any(_SPACE in each for each in edges) else Cleaning.NONE
