"""Event logs: who did what to which item, and when."""

from scoring.errors import ScoringError, listed, unknown
from scoring.ingest import headers
from scoring.ingest.draft import Coverage, Draft, Shape
from scoring.ingest.roles import require
from scoring.ingest.spellings import is_blank
from scoring.sqltext import is_in

_BEHAVIORS = {
    "pv": "pv 1 view click page_view view_item product_view detail browse 浏览 点击",
    "fav": "fav 2 favorite favourite like collect wishlist add_to_wishlist 收藏",
    "cart": "cart 3 add_to_cart add_cart basket add_to_basket 加购 加购物车 加入购物车 购物车",
    "buy": "buy 4 purchase purchased order transaction pay payment alipay 购买 支付 下单",
}
_TAOBAO_ORDER = ("user", "item", "category", "behavior", "time")
_MOST_BEHAVIORS = 1_000


def shape(draft: Draft) -> Shape:
    roles, sheet = draft.roles, draft.sheet
    if not sheet.has_header and len(sheet.header) == len(_TAOBAO_ORDER) and not roles:
        roles.update(zip(_TAOBAO_ORDER, sheet.header, strict=True))
        draft.notes.append(f"It has no header, so its columns are taken in Taobao's order: {', '.join(_TAOBAO_ORDER)}.")
    require("events", roles, sheet.header, "user", "item", "behavior", "time")
    behavior_cell = sheet.cell(roles["behavior"])
    columns = {
        "user_id": draft.identifier("user"),
        "item_id": draft.identifier("item"),
        "category_id": draft.identifier("category"),
        "behavior": _behavior(draft, behavior_cell),
        "event_at": _time(draft),
    }
    skips = [
        ("user_id is null", "'no user'"),
        (
            f"behavior is null and not {is_blank(behavior_cell)}",
            f"'behaviour ''' || {behavior_cell} || ''' (--behavior maps it)'",
        ),
    ]
    faults = [
        draft.unreadable("item", "item_id"),
        draft.unreadable("behavior", "behavior"),
        draft.unreadable("time", "event_at"),
        draft.rounded("user"),
        draft.rounded("item"),
    ]
    return Shape(columns, faults, skips, keeps_own_columns=True)


def _time(draft: Draft) -> str:
    """The time column; where it has only a time of day, joined to the date column."""
    sheet, column = draft.sheet, draft.roles["time"]
    cell = sheet.cell(column)
    first = draft.warehouse.value(
        f"select regexp_full_match({cell}, '[0-9]+:[0-9:.]+') from cells where {cell} is not null limit 1"
    )
    days = [other for other in headers.usual_matches("events", "time", sheet.header) if other != column]
    if first and days:
        draft.roles["day"] = days[0]
        return f"({draft.values.moment(days[0], 'date')} + try_cast({cell} as time))::timestamptz"
    return draft.values.moment(column)


def _key(spelling: str) -> str:
    return headers.key(spelling.removesuffix(".0"))


def _behavior(draft: Draft, cell: str) -> str:
    for meaning in draft.options.behaviors.values():
        if meaning not in (*_BEHAVIORS, "skip"):
            raise unknown("behaviour", meaning, (*_BEHAVIORS, "skip"))
    own = draft.remembered.get("behaviors", {}) | {
        _key(word): meaning for word, meaning in draft.options.behaviors.items()
    }
    draft.learnt["behaviors"] = own
    # Once a user maps any code, the Tianchi codes cannot be assumed for the rest.
    has_own_codes = any(word.isdigit() for word in own)
    usual = {
        _key(word): meaning
        for meaning, words in _BEHAVIORS.items()
        for word in words.split()
        if not (has_own_codes and word.isdigit())
    }
    found = draft.warehouse.column(
        f"select distinct {cell} from cells where {cell} is not null order by 1 limit {_MOST_BEHAVIORS}"
    )
    meanings = {word: (usual | own).get(_key(word)) for word in found}
    counts_from_zero = "0" in map(_key, found) and not has_own_codes
    if counts_from_zero or len(found) == _MOST_BEHAVIORS or not any(meanings.values()):
        raise ScoringError(
            f"The behaviours in '{draft.roles['behavior']}' are not known ones: "
            f"{listed(map(repr, found)) or 'it is blank'}. Map each with --behavior VALUE=pv|fav|cart|buy."
        )
    cases = (
        f"when {is_in(cell, [word for word in found if meanings[word] == behavior])} then '{behavior}'"
        for behavior in _BEHAVIORS
    )
    return f"case {' '.join(cases)} end"


def coverage(draft: Draft) -> Coverage:
    ((first, last),) = draft.warehouse.rows(
        # Placeholders such as 9999-12-31 would overflow arithmetic on days.
        "select greatest(min(event_at)::date, '1000-01-01'), least(max(event_at)::date, '9000-01-01') from accepted"
    )
    draft.notes.append(f"Events from {first} to {last}, in {draft.warehouse.workspace.settings.timezone}.")
    return Coverage(first, last)
