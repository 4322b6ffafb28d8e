"""One quick look at a column's bytes, which spares later queries the cleaning and the tests that cannot apply."""

import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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

    @property
    def is_always_filled(self) -> bool:
        return not self.cleaning and not self.has_nulls

    def including(self, column: Any) -> "Survey":
        """The survey with more of the column's values, which are Arrow data."""
        cleaning, has_letters = self.cleaning, self.has_letters
        for chunk in getattr(column, "chunks", [column]):
            values = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
            if values.type in (pa.string(), pa.large_string()):
                cleaning = max(cleaning, _cleaning_for(values))
                has_letters = has_letters or _bytes(values, np.uint8).max(initial=0) >= ord("A")
            else:
                has_letters |= not pa.types.is_integer(values.type)
                is_bare = pa.types.is_primitive(values.type) or pa.types.is_decimal(values.type)
                cleaning = cleaning if is_bare else Cleaning.ALL
        return Survey(cleaning, bool(has_letters), self.has_nulls or column.null_count > 0)


# The survey of no values.
NOTHING = Survey(Cleaning.NONE, has_letters=False, has_nulls=False)


def _bytes(texts: Any, type_: Any) -> Any:
    return np.frombuffer(texts.buffers()[2] or b"", type_)


def _cleaning_for(texts: Any) -> Cleaning:
    if texts.null_count == len(texts):
        return Cleaning.NONE
    offset_type = np.int64 if pa.types.is_large_string(texts.type) else np.int32
    ends: Any = np.frombuffer(texts.buffers()[1], offset_type)[texts.offset : texts.offset + len(texts) + 1]
    # Signed, so that every byte beyond ASCII is below a space, as control characters are.
    every = _bytes(texts, np.int8)
    used = every[ends[0] : ends[-1]]
    lowest = used.min(initial=127)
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
