"""An event log's time and behaviour columns, as SQL on its cells."""

from scoring.base.errors import ScoringError, listed, unknown
from scoring.base.sqltext import is_in, literal
from scoring.ingest import headers
from scoring.ingest.named_zones import refuse_unclear_zone, zone_in_name
from scoring.sources.roles import Role
from scoring.sources.staging import StagedLoad

_BEHAVIORS = {
    "pv": "pv 1 view click page_view view_item product_view detail browse 浏览 点击",
    "fav": "fav 2 favorite favourite like collect wishlist add_to_wishlist 收藏",
    "cart": "cart 3 add_to_cart add_cart basket add_to_basket 加购 加购物车 加入购物车 购物车",
    "buy": "buy 4 purchase purchased order transaction pay payment alipay 购买 支付 下单",
}
_MOST_BEHAVIORS = 1_000
TIME = Role("""event_at event_time timestamp event_timestamp datetime time_stamp ts occurred_at created_at time
    event_date date day 时间戳 行为时间 时间 日期""")
BEHAVIOR = Role(
    """behavior behaviour behavior_type behaviour_type event_type action_type event_name event action type
    行为类型 行为 事件类型""",
    is_text=True,
)


def event_time(staged: StagedLoad) -> str:
    """The time column; where it has only a time of day, joined to the date column."""
    sheet, column = staged.sheet, staged.roles["time"]
    cell = sheet.cell(column)
    first = staged.warehouse.value(
        f"select regexp_full_match({cell}, '[0-9]+:[0-9:.]+') from {sheet.cells} where {cell} is not null limit 1"
    )
    refuse_unclear_zone(column, staged.warehouse.workspace.settings.timezone)
    zone = _zone(staged)
    days = [other for other in TIME.matches(sheet.header) if other != column]
    if first and days:
        staged.roles["day"] = days[0]
        local = f"{staged.values.moment(days[0], 'date')} + try_cast({cell} as time)"
        zone = zone_in_name(column) or zone_in_name(days[0]) or zone
        return f"timezone({literal(zone)}, {local})" if zone else f"({local})::timestamptz"
    return staged.values.moment(column, zone=zone)


def _zone(staged: StagedLoad) -> str | None:
    """The zone in which such files' times were read before, if the workspace has since changed its own."""
    own = staged.warehouse.workspace.settings.timezone
    staged.facts["zone"] = zone = staged.remembered.get("zone", own)
    if zone == own:
        return None
    staged.notes.append(f"Times with no zone are read in {zone}, as in earlier files. To change that, unload those.")
    return str(zone)


def _key(spelling: str) -> str:
    return headers.key(spelling.removesuffix(".0"))


def has_views(staged: StagedLoad, cell: str) -> bool:
    """Whether a column has a usual name for a view."""
    words = staged.warehouse.column(f"select distinct {cell} from {staged.sheet.cells} limit {_MOST_BEHAVIORS}")
    return not {_key(word) for word in words if word}.isdisjoint(map(_key, _BEHAVIORS["pv"].split()))


def behavior(staged: StagedLoad, cell: str) -> str:
    """SQL for each row's behaviour; null for one of no use, such as a search."""
    for meaning in staged.options.behaviors.values():
        if meaning not in (*_BEHAVIORS, "skip"):
            raise unknown("behaviour", meaning, (*_BEHAVIORS, "skip"))
    own = staged.remembered.get("behaviors", {}) | {
        _key(word): meaning for word, meaning in staged.options.behaviors.items()
    }
    staged.learnt["behaviors"] = own
    # Once a user maps any code, the Tianchi codes cannot be assumed for the rest.
    has_own_codes = any(word.isdigit() for word in own)
    usual = {
        _key(word): meaning
        for meaning, words in _BEHAVIORS.items()
        for word in words.split()
        if not (has_own_codes and word.isdigit())
    }
    found = staged.warehouse.column(
        f"select distinct {cell} from {staged.sheet.cells} where {cell} is not null order by 1 limit {_MOST_BEHAVIORS}"
    )
    meanings = {word: (usual | own).get(_key(word)) for word in found}
    counts_from_zero = "0" in map(_key, found) and not has_own_codes
    if counts_from_zero or len(found) == _MOST_BEHAVIORS or not (any(meanings.values()) or staged.is_increment):
        raise ScoringError(
            f"The behaviours in '{staged.roles['behavior']}' are not known ones: "
            f"{listed(map(repr, found)) or 'it is blank'}. Map each with --behavior VALUE=pv|fav|cart|buy."
        )
    cases = (
        f"when {is_in(cell, [word for word in found if meanings[word] == name])} then '{name}'" for name in _BEHAVIORS
    )
    return f"case {' '.join(cases)} end"
