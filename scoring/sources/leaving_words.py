"""The words for leaving and for staying, in a label's values and in its column's name."""

import re
from typing import Literal

from scoring.ingest import headers

LEFT_VALUES = (
    "churn", "churned", "churner", "left", "lost", "exited", "cancelled", "canceled", "expired", "terminated", "closed",
    "ended", "lapsed", "unsubscribed", "withdrawn", "attrited", "attrited customer", "流失", "已流失", "离网", "已注销",
)  # fmt: skip
STAYED_VALUES = (
    "no churn", "not churned", "non-churner", "stay", "stayed", "retained", "active", "current", "joined", "new",
    "renewed", "subscribed", "existing customer", "未流失", "留存", "在网",
)  # fmt: skip
_LEAVING = (
    r"churn\w*|attrit\w*|exit(ed|s)?|left|leav(e|er|es|ing)|lost|cancel\w*|terminat\w*|clos(ed|ure)|ended|lapsed?|"
    r"unsub\w*|withdr\w*|inactive|deactivat\w*|disconnect\w*|unregist\w*|quit|depart\w*|dropout|gone|"
    r"\w*(流失|离网|注销|退订)\w*"
)
_STAYING = (
    r"active|alive|retain\w*|retention|stay\w*|remain\w*|renew(ed|s)?|current|surviv\w*|kept|subscribed|loyal|"
    r"continu\w*|\w*(留存|在网|活跃|续费)\w*"
)
_NEGATION = r"not?|non|never|without|free|\w*[未非不]\w*"
_DATE_WORDS = {"date", "dt", "at", "on", "time", "timestamp", "datetime", "day", "month", "utc", "of"}
_SUBJECTS = {"customer", "client", "account", "member", "membership", "subscription", "service", "user", "contract"}
_STATUS_WORDS = {"status", "state", "状态", "客户状态"}


def _words(column: str) -> list[str]:
    # As in `isactive` and `nonchurner`.
    return [part for word in headers.words(column) for part in re.split(r"^(is|has|not|non)(?=[a-z]{4})", word) if part]


def _has(column: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in _words(column))


def yes_means(column: str) -> Literal["left", "stayed", "both"] | None:
    """What a yes says in a column of this name; None if the name has no word for leaving or staying."""
    leaving, staying = _has(column, _LEAVING), _has(column, _STAYING)
    if leaving == staying:
        return "both" if leaving else None
    # 'Churned (yes/no)' is a question, and no negation.
    is_negated = _has(re.sub(r"(?i)\(.*\)|yes[\W_]*(or[\W_]*)?no|or[\W_]*not", " ", column), _NEGATION)
    return "left" if leaving != is_negated else "stayed"


def has_leaving_word(column: str) -> bool:
    return _has(column, _LEAVING)


def names_leaving_date(column: str) -> bool:
    """Whether the name says only when a customer left, like `cancel_date` and unlike `order_cancelled_at`."""
    words = _words(column)
    own = [word for word in words if word not in _DATE_WORDS | _SUBJECTS]
    is_dated = bool(_DATE_WORDS.intersection(words)) or column.endswith(("日期", "时间"))
    return is_dated and len(own) == 1 and bool(re.fullmatch(_LEAVING, own[0]))


def names_only_state(column: str) -> bool:
    """Whether the name asks if a customer has left or stayed and nothing else, as `is_active` does."""
    own = [word for word in _words(column) if word not in {"is", "has", "not", "non", "still", "flag", *_SUBJECTS}]
    return len(own) == 1 and bool(re.fullmatch(f"{_LEAVING}|{_STAYING}", own[0]))


def names_status(column: str) -> bool:
    """Whether the name is that of the customer's own status."""
    own = [word for word in headers.words(column) if word not in _SUBJECTS]
    return len(own) == 1 and own[0] in _STATUS_WORDS
