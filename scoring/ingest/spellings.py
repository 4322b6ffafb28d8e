"""The ways in which people write blanks, yes and no, and numbers, as SQL on text."""

from scoring.base.sqltext import is_in, literal

# In text, words such as 'NA' and 'none' can be real values; among numbers and dates they cannot.
BLANK_TEXT = ("null", "\\n", "n/a", "#n/a", "nan", "<na>", "(null)", "(blank)", "nat")
BLANKS = (
    *BLANK_TEXT, "na", "n.a.", "none", "nil", "unknown", "missing", "?", "-", "--", "–", "—", ".", "..", "...", "…",
    ":", "inf", "-inf", "+inf", "infinity", "-infinity", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
    "0000-00-00", "0000-00-00 00:00:00", "无", "空", "未知", "缺失",
)  # fmt: skip
YES = ("yes", "y", "true", "t", "是", "oui", "ja", "sí", "si", "sim", "wahr", "vrai", "はい")
NO = ("no", "n", "false", "f", "否", "non", "nein", "não", "nao", "falsch", "faux", "いいえ")

_WIDE = "".join(map(chr, range(0xFF01, 0xFF5F))) + "−’\u00a0\u2009\u202f\u3000"
_NARROW = "".join(map(chr, range(0x21, 0x7F))) + "-'    "
_CURRENCY = r"(?i)\s*((US|R|A|C|HK)?\$|[€£¥￥₹₩₽元円%‰]|\b(USD|EUR|GBP|CNY|RMB|JPY|CHF)\b)\s*"
_EXPONENT = r"([eE][+-]?\d+)?"
PLAIN_NUMBER = rf"[+-]?(\d+\.?\d*|\.\d+){_EXPONENT}"
POINT_NUMBER = rf"[+-]?((\d+|[1-9]\d{{0,2}}([, ']\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})(\.\d*)?|\.\d+){_EXPONENT}"
COMMA_NUMBER = rf"[+-]?((\d+|[1-9]\d{{0,2}}([. ']\d{{3}})+)(,\d+)?|,\d+){_EXPONENT}"
# Digits that a number would damage: leading zeros, a phone number, or more than a float holds.
CODE = r"0\d+|\+\d{7,}|\d{16,}"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def narrow(text: str) -> str:
    """SQL for the text with full-width and typographic characters made ordinary."""
    # Translating is slow, and ASCII needs none.
    translated = f"translate({text}, {literal(_WIDE)}, {literal(_NARROW)})"
    return f"(case when strlen({text}) = length({text}) then {text} else {translated} end)"


def word(text: str) -> str:
    """SQL for the text as a keyword: lower case, ordinary width and no final full stop."""
    return f"rtrim(lower({narrow(text)}), '.')"


def is_blank(text: str) -> str:
    """SQL for whether the text means 'no value' in a column of numbers or dates."""
    return f"list_contains({literal(BLANKS)}, lower({text}))"


def is_blank_text(text: str) -> str:
    """SQL for whether the text is a program's spelling of a blank."""
    # 'Nan' and 'Null' are names, so only the spellings that programs write count.
    blanks = {spelling for blank in BLANK_TEXT for spelling in (blank.upper(), blank)} - {"nan", "NAN", "nat", "NAT"}
    # DuckDB makes a join of a long IN, and runs it even where the column is not used.
    return f"list_contains({literal(sorted({*blanks, 'NaN', 'NaT'}))}, {text})"


def text_value(text: str) -> str:
    """SQL for the text, or null where it is a program's spelling of a blank."""
    return f"case when {is_blank_text(text)} then null else {text} end"


def yes_no_value(text: str) -> str:
    """SQL for the text as true or false, or null if it is neither."""
    return (
        f"case when {is_in(word(text), (*YES, '1', '1.0'))} then true "
        f"when {is_in(word(text), (*NO, '0', '0.0'))} then false end"
    )


def bare_number(text: str) -> str:
    """SQL for a number's text without currency or percent signs, and with any minus in front."""
    bare = f"regexp_replace({narrow(text)}, {literal(_CURRENCY)}, '', 'g')"
    return rf"regexp_replace({bare}, '^\((.*)\)$|^(.*\d)-$', '-\1\2')"


def finite(number: str) -> str:
    """SQL for the number, or null if it is infinite or NaN."""
    return f"case when isfinite({number}) then {number} end"


def number_value(text: str, decimal: str, *, scales_percent: bool) -> str:
    """SQL for the text as a number, or null.

    `decimal` is the decimal mark to assume for those, such as 1,234, that could be read either way.
    """
    bare = bare_number(text)
    readings = [
        f"when {matches(bare, POINT_NUMBER)} then regexp_replace({bare}, '[, '']', '', 'g')",
        f"when {matches(bare, COMMA_NUMBER)} then replace(regexp_replace({bare}, '[. '']', '', 'g'), ',', '.')",
    ]
    digits = f"case {' '.join(readings if decimal == '.' else readings[::-1])} end"
    if scales_percent:
        # By the exponent, so that 12.3% is exactly the 0.123 that a workbook would hold.
        digits += (
            f" || case when regexp_matches({text}, '[%％]') then 'e-2' when contains({text}, '‰') then 'e-3' "
            "else '' end"
        )
    return f"coalesce({finite(f'try_cast({digits} as double)')}, ({yes_no_value(text)})::double)"
