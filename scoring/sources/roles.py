"""Which column plays which role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scoring.base.errors import ScoringError, adding, listed, unknown
from scoring.ingest import headers


@dataclass(frozen=True)
class Role:
    # The column names that usually have this role, likeliest first and separated by spaces.
    usual_names: str = ""
    # Its values are ids or words, and never read as numbers or dates.
    is_text: bool = False
    # A wrong guess would go unseen, so two likely columns refuse the file.
    must_be_certain: bool = False
    # Its column may have another role as well.
    may_share: bool = False

    def matches(self, header: Sequence[str]) -> list[str]:
        """The columns with a usual name for it, likeliest first."""
        return headers.usual_matches(self.usual_names, header)


YEAR, MONTH = Role("year 年 年份 年度"), Role("month 月 月份")
CUSTOMER_ID = Role(
    """customer_id cust_id customer_number customer_no customer_code customer_key client_id client_number clientnum
    subscriber_id user_account_id account_id account_number account_no member_id user_id id customer client msisdn
    客户id 客户编号 客户号 客户编码 用户id 用户编号 会员id 编号 客户""",
    is_text=True,
)
# In a table of anything but customers, a bare `id` is the row's own.
OWN_ID = ("id", "编号")
PERSON_NAMES = " ".join(
    [
        *(name for name in CUSTOMER_ID.usual_names.split() if name not in OWN_ID),
        "member_no member_number account user uid visitor_id household_id 用户",
    ]
)
ITEM_ID = Role("item_id product_id sku_id sku goods_id item product 商品id 商品编号 商品", is_text=True)
CATEGORY_ID = Role(
    """category_id item_category cat_id cate_id category product_category category_code
    商品类目id 类目id 商品类别 商品类目 品类 类目 类别""",
    is_text=True,
)


def is_about_change(column: str) -> bool:
    """Whether a column is named for when a row last changed, as `updated_at` is."""
    return headers.has_word(column, "updated?|modified|changed?|(row)?version")


def find_roles(
    declared: Mapping[str, Role],
    header: Sequence[str],
    given: Mapping[str, str],
    remembered: Mapping[str, str],
    used_before: Mapping[str, str],
) -> dict[str, str]:
    """The column of each role: as given, else as in the last file with this header or the last file, else by its name.

    A role given as an empty name stays empty.
    """
    roles = {}
    for role, wanted in given.items():
        if role not in declared:
            raise unknown("role", role, declared)
        column = wanted and headers.find(wanted, header)
        if column is None:
            raise unknown("column", wanted, header)
        roles[role] = column

    def taken() -> list[str]:
        return [
            column for role, column in roles.items() if column and not (role in declared and declared[role].may_share)
        ]

    named = taken()
    if len(set(named)) < len(named):
        raise ScoringError("--col gives one column two roles.")
    for earlier in (remembered, {role: column for role, column in used_before.items() if column and role != "date"}):
        for role, wanted in earlier.items():
            column = wanted and headers.find(wanted, header)
            may_share = role in declared and declared[role].may_share
            if role not in roles and column is not None and (may_share or column not in taken()):
                roles[role] = column
    for role in declared:
        if role not in roles:
            found = [column for column in declared[role].matches(header) if column not in taken()]
            # A repeated name was numbered, and is as good a candidate as the first.
            found += [column for column in header if found and column == f"{found[0]}_2"]
            if declared[role].must_be_certain and len(found) > 1:
                raise ScoringError(
                    f"{listed(map(repr, found))} could each be the {role}. Choose with --col {role}=COLUMN.",
                    *(adding("One of", "--col", f"{role}={column}") for column in found),
                )
            if found:
                roles[role] = found[0]
    return roles


def require(kind: str, roles: Mapping[str, str], header: Sequence[str], *needed: str) -> None:
    """Refuse a file that has no column for one of the needed roles."""
    if missing := [role for role in needed if not roles.get(role)]:
        options = " ".join(f"--col {role}=COLUMN" for role in missing)
        raise ScoringError(
            f"It does not look like {kind}: no column was found for {listed(missing)}. "
            f"Its columns are {listed(header, most=40)}. If it is the right file, add {options}."
        )
