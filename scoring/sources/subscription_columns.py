"""Which columns of a subscriptions export say when each began and ended, as SQL on its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from shlex import quote

from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import is_in, literal
from scoring.ingest import headers, spellings
from scoring.sources import leaving_dates, leaving_words
from scoring.sources.roles import PERSON_NAMES, Role, require
from scoring.sources.staging import StagedLoad


def prefixed_role(usual_names: str, *, is_text: bool = False) -> Role:
    """A role whose names may follow the table's, as in Chargebee's `subscriptions.started_at`."""
    prefixes = ("", "subscription_", "subscriptions_", "membership_", "contract_")
    return Role(" ".join(prefix + name for name in usual_names.split() for prefix in prefixes), is_text=is_text)


_ENDED = prefixed_role("""ended_at ended_on ended end_date end_at ends_at ends_on end date_ended valid_to
    churn_date churned_at
    churned_on left_on termination_date terminated_at 结束日期 终止日期""")
_CANCELLED = prefixed_role("""canceled_at cancelled_at canceled_on cancelled_on cancel_date cancellation_date
    canceled_date
    cancelled_date notice_date notice_on notice_given_on 取消日期 退订日期""")
_PAID_THROUGH = prefixed_role("""current_period_end current_term_end period_end term_end paid_through paid_until
    valid_until
    expires_at expires_on expiry_date expiration_date 到期日期""")
_AT_PERIOD_END = prefixed_role("cancel_at_period_end cancels_at_period_end")
_STATUS = prefixed_role("status state 状态")
ROLES = {
    "customer": Role(f"{PERSON_NAMES} customers_id subscriptions_customer_id customer_email email", is_text=True),
    # Stripe's `Start` is the day of the last change, so it comes after `Created`.
    "start": prefixed_role("""start_date started_at started_on start_at starts_at starts_on date_started valid_from
        begin_date
        subscribed_at subscribed_on created created_at created_on created_date start started activated_at signup_date
        signed_up_at join_date joined_at joined_on joined 开始日期 订阅日期 开通日期"""),
    "end": Role(f"{_ENDED.usual_names} {_CANCELLED.usual_names} {_PAID_THROUGH.usual_names}"),
    "notice": Role(may_share=True),
    "key": Role("subscription_id subscriptions_id sub_id contract_id membership_id id 订阅id 订阅编号", is_text=True),
}
_RUNNING = (
    *leaving_words.STAYED_VALUES, "trial", "trialing", "in_trial", "in trial", "past_due", "past due", "non_renewing",
    "non renewing", "paused", "unpaid",
)  # fmt: skip
_OVER = (*leaving_words.LEFT_VALUES, "inactive")
_NEVER_BEGUN = ("future", "incomplete", "incomplete_expired")


@dataclass(frozen=True)
class Span:
    """SQL on the cells for a subscription's days, and the rules for rows that give none."""

    start: str
    end: str
    notice: str
    faults: list[tuple[str, str]] = field(default_factory=list)
    skips: list[tuple[str, str]] = field(default_factory=list)


def read_span(staged: StagedLoad, exported: date) -> Span:
    """The span of each row, after completing the load's roles. Its rules name `started_on` and `ended_on`."""
    roles, sheet = staged.roles, staged.sheet
    _complete_roles(staged)
    status = next(iter(_STATUS.matches(staged.free_columns)), None)
    word = spellings.word(sheet.cell(status)) if status else "null::varchar"
    is_running, is_over = (f"coalesce({is_in(word, values)}, false)" for values in (_RUNNING, _OVER))
    start, written = staged.values.moment(roles["start"], "date"), _leaving_date(staged, roles["end"])
    notice = _leaving_date(staged, roles["notice"]).day if roles.get("notice") else "null::date"
    terms = [column for column in _PAID_THROUGH.matches(sheet.header) if leaving_dates.holds_dates(staged, column)]
    term_end = _leaving_date(staged, terms[0]).day if terms else "null::date"

    end = written.day
    if roles["end"] == roles.get("notice") and terms and (flags := _AT_PERIOD_END.matches(sheet.header)):
        end = f"case when {staged.values.yes_no(flags[0])} then {term_end} else {end} end"
        staged.notes.append(f"A subscription marked '{flags[0]}' ends on its '{terms[0]}'.")
    # A status may be the customer's, so it speaks only for their newest subscription.
    is_newest = f"{start} = max({start}) over (partition by {staged.identifier('customer')})"
    outlives_end = f"{is_running} and {end} < {literal(exported)} and {is_newest}"
    if not _ENDED.matches([roles["end"]]):
        end = f"case when not coalesce({outlives_end}, false) then {end} end"
    elif status and "end" not in staged.options.columns and not staged.predecessor:
        _refuse_passed_ends(staged, outlives_end, written.day, status)
    # A notice with no end is still running, unless nothing ever gets an end after its notice.
    is_final = is_over if status else literal(_notice_is_end(staged, written.day, notice))
    end = f"coalesce({end}, case when {is_final} then coalesce({notice}, {term_end}) end)"
    return Span(
        start,
        end,
        notice,
        faults=[
            staged.unreadable("start", "started_on"),
            (f"({written.day}) is null and not {written.is_none}", staged.unreadable("end", "")[1]),
            (f"ended_on is null and {is_over}", literal("its status says that it is over, but it has no end")),
        ],
        skips=[
            (
                f"{is_in(word, _NEVER_BEGUN)} and (started_on is null or ended_on is not null)",
                "'no start yet, or ever'",
            ),
            ("ended_on < started_on", "'an end before the start'"),
        ],
    )


def _leaving_date(staged: StagedLoad, column: str) -> leaving_dates.LeavingDate:
    return leaving_dates.read(staged, column, staged.values.moment(column, "date"))


def _complete_roles(staged: StagedLoad) -> None:
    """Choose among the likely columns by what they hold, unless an option or an earlier file has chosen."""
    roles, header = staged.roles, staged.sheet.header
    settled = {*staged.options.columns, *staged.remembered.get("roles", ())}
    if not roles.get("customer") and "key" not in staged.options.columns and headers.key(roles.get("key", "")) == "id":
        roles["customer"] = roles.pop("key")
    if "start" not in settled:
        total = staged.warehouse.count(staged.sheet.cells)
        if whole := [each for each in ROLES["start"].matches(header) if _filled(staged, each) >= 0.9 * total]:
            roles["start"] = whole[0]
    leaving = [column for column in header if leaving_words.names_leaving_date(column)]
    ends = [
        column
        for column in dict.fromkeys([*_ENDED.matches(header), *_CANCELLED.matches(header), *leaving])
        if _filled(staged, column)
    ]
    if "end" not in settled and ends:
        roles["end"] = ends[0]
    elif "end" not in roles and leaving:
        roles["end"] = leaving[0]
    require("subscriptions", roles, header, "customer", "start", "end")
    if "notice" not in roles:
        _find_notice(staged, _CANCELLED.matches(header))


def _filled(staged: StagedLoad, column: str) -> int:
    return staged.values.profile(column).filled


def _find_notice(staged: StagedLoad, cancelled: Sequence[str]) -> None:
    roles = staged.roles
    others = [column for column in cancelled if column != roles["end"]]
    if others or (cancelled and _AT_PERIOD_END.matches(staged.sheet.header)):
        roles["notice"] = (others or cancelled)[0]


def _notice_is_end(staged: StagedLoad, end: str, notice: str) -> bool:
    return bool(
        staged.warehouse.value(
            f"select count({end}) < count(*) / 2 from {staged.sheet.cells} where {notice} is not null"
        )
    )


def _refuse_passed_ends(staged: StagedLoad, outlives_end: str, end: str, status: str) -> None:
    """Refuse an end that many running subscriptions have passed, such as that of a first term."""
    ((running, ended),) = staged.warehouse.rows(f"""
        select count(*) filter (is_running), count(day)
        from (select {outlives_end} as is_running, {end} as day from {staged.sheet.cells})""")
    if running > max(5, 0.05 * ended):
        column = staged.roles["end"]
        others = [each for each in ROLES["end"].matches(staged.sheet.header) if each != column]
        raise ScoringError(
            f"By '{status}', {running:,} subscriptions are running although their '{column}' has passed. "
            f"Name the day of leaving with --col end={listed(map(quote, others), 'or') or 'COLUMN'}. If the export is "
            f"an old one, give its --date; if the status is wrong, add --col end={quote(column)}."
        )
