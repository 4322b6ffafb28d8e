"""Column names: how they are compared, and the usual ones for each role."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

_CUSTOMER_ID = """
    customer_id cust_id customer_number customer_no customer_code customer_key client_id client_number clientnum
    subscriber_id user_account_id account_id account_number account_no member_id user_id id customer client msisdn
    客户id 客户编号 客户号 客户编码 用户id 用户编号 会员id 编号 客户"""
_LABEL = """
    churn churned is_churn is_churned has_churned churn_label churn_value churn_flag exited attrition attrition_flag
    attrited left has_left 是否流失 流失 流失标签 流失标记 客户流失"""
_YEAR = "year 年 年份 年度"
_MONTH = "month 月 月份"
_USUAL = {
    "customers": {
        "id": _CUSTOMER_ID,
        "label": _LABEL,
        "date": """snapshot_date snapshot snapshot_month as_of as_of_date report_date extract_date year_month period
            date 快照日期 数据日期 统计日期 账期 年月 日期""",
        "year": _YEAR,
        "month": _MONTH,
    },
    "outcomes": {
        "id": _CUSTOMER_ID,
        "label": _LABEL,
        "date": """outcome_date churn_date churned_at churned_on left_on left_at left_date leave_date exit_date
            cancel_date
            cancellation_date cancelled_at cancelled_on termination_date end_date churn_month year_month period date
            流失日期 离网日期 年月 日期""",
        "year": _YEAR,
        "month": _MONTH,
    },
    "events": {
        "user": "user_id user uid visitor_id customer_id member_id 用户id 用户编号 用户",
        "item": "item_id product_id sku_id sku goods_id item product 商品id 商品编号 商品",
        "category": """category_id item_category cat_id cate_id category product_category category_code
            商品类目id 类目id 商品类别 商品类目 品类 类目 类别""",
        "behavior": """behavior behaviour behavior_type behaviour_type event_type action_type event_name event action
            type 行为类型 行为 事件类型""",
        "time": """event_at event_time timestamp event_timestamp datetime time_stamp ts occurred_at created_at time
            event_date date day 时间戳 行为时间 时间 日期""",
    },
    "mortality": {
        "region": "region province state area country location geo entity country_name 地区 省份 省 省市 区域",
        "sex": "sex gender 性别",
        "age": "age_group age age_band 年龄组 年龄段 年龄",
        "year": f"{_YEAR} time period time_period date 时间",
        "rate": """rate death_rate mortality_rate mortality crude_death_rate crude_rate age_adjusted_death_rate mx value
            人口死亡率 死亡率""",
        "deaths": "deaths death_count number_of_deaths 死亡人数 死亡数 死亡人口",
        "exposure": "exposure exposures person_years population pop 暴露数 平均人口 人口数 人口",
    },
}
_UNIT_SUFFIX = re.compile(r"\(.*\)$|\[.*\]$|per\d.*$|perthousand$|[‰%]$")
_YEAR_NAME = re.compile(r"(?:y|yr|x)?((?:18|19|20|21)\d\d)(?:年|\[.*\])?")


def key(name: str) -> str:
    """A name without its case or spacing."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", name).casefold())


def roles_of(kind: str) -> list[str]:
    return list(_USUAL[kind])


def usual_matches(kind: str, role: str, header: Sequence[str]) -> list[str]:
    """The columns with a usual name for the role, likeliest first. A unit after the name is ignored."""
    keys = {name: _UNIT_SUFFIX.sub("", key(name)) for name in header}
    return [name for usual in _USUAL[kind][role].split() for name in header if keys[name] == key(usual)]


def year_of(name: str) -> int | None:
    match = _YEAR_NAME.fullmatch(key(name))
    return int(match[1]) if match else None


def find(name: str, among: Iterable[str]) -> str | None:
    """The same name among others: exactly if possible, else whatever its case or spacing."""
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
    return hashlib.sha256("\n".join(sorted(map(key, header))).encode()).hexdigest()[:16]


class Vocabulary:
    """Counts the cells of a row that look like column names of a kind, to find the header."""

    def __init__(self, kind: str, other_names: Iterable[str]) -> None:
        self._counts_years = kind == "mortality"
        self._keys = {key(name) for name in [*" ".join(_USUAL[kind].values()).split(), *other_names]} - {""}

    def count(self, cells: Sequence[str]) -> int:
        names = sum(key(cell) in self._keys or _UNIT_SUFFIX.sub("", key(cell)) in self._keys for cell in cells)
        years = sum(year_of(cell) is not None for cell in cells) if self._counts_years else 0
        return names + (years if names or years > 1 else 0)
