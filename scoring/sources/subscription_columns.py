"""Which columns of a subscriptions export say when each began and ended, as SQL on its cells."""

from dataclasses import dataclass, field
from datetime import date
from shlex import quote

from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import is_in, literal
from scoring.ingest import headers, spellings
from scoring.ingest.profiles import DATE_FORMS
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
    "customer": Role(
        f"{PERSON_NAMES} customers_id subscriptions_customer_id customer_email email email_address", is_text=True
    ),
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
    status = _Status.of(staged)
    start, written = staged.values.moment(roles["start"], "date"), _leaving_date(staged, roles["end"])
    terms = [column for column in _PAID_THROUGH.matches(sheet.header) if leaving_dates.holds_dates(staged, column)]
    term_end = _leaving_date(staged, terms[0]).day if terms else "null::date"

    end = written.day
    if "end" in staged.options.columns or staged.remembered.get("is_end_named"):
        staged.facts["is_end_named"] = True
    is_notice = terms and _CANCELLED.matches([roles["end"]]) and "is_end_named" not in staged.facts
    if is_notice and (runs_on := _runs_to_end_of_term(staged, end, term_end, status, exported)):
        roles.setdefault("notice", roles["end"])
        end = f"case when {runs_on} then {term_end} else {end} end"
        staged.notes.append(f"A cancelled subscription runs until its '{terms[0]}'.")
    notice = _leaving_date(staged, roles["notice"]).day if roles.get("notice") else "null::date"
    # A status may be the customer's, so it speaks only for their newest subscription.
    is_newest = f"{start} = max({start}) over (partition by {staged.identifier('customer')})"
    outlives_end = f"{status.is_running} and {end} < {literal(exported)} and {is_newest}"
    if not _ENDED.matches([roles["end"]]):
        end = f"case when not coalesce({outlives_end}, false) then {end} end"
    elif status.column and "end" not in staged.options.columns and not staged.predecessor:
        _refuse_passed_ends(staged, outlives_end, written.day, status.column)
    if status.column:
        end = f"coalesce({end}, case when {status.is_over} then coalesce({notice}, {term_end}) end)"
    else:
        end = f"coalesce({', '.join([end, *_other_ends(staged, written.day, notice, term_end, exported)])})"
    return Span(
        start,
        end,
        notice,
        faults=[
            staged.unreadable("start", "started_on"),
            (f"({written.day}) is null and not {written.is_none}", staged.unreadable("end", "")[1]),
            (
                f"ended_on is null and {status.is_over}",
                literal(f"'{status.column}' says that it is over, but it has no end"),
            ),
        ],
        skips=[
            (f"{status.has_not_begun} and (started_on is null or ended_on is not null)", "'no start yet, or ever'"),
            ("ended_on < started_on", "'an end before the start'"),
        ],
    )


@dataclass(frozen=True)
class _Status:
    """The column that says whether a subscription runs, if there is one, and SQL for what it says."""

    column: str | None = None
    is_running: str = "false"
    is_over: str = "false"
    has_not_begun: str = "false"

    @classmethod
    def of(cls, staged: StagedLoad) -> _Status:
        for column in _STATUS.matches(staged.free_columns):
            word = f"regexp_replace({spellings.word(staged.sheet.cell(column))}, '^wc-', '')"
            tests = [f"coalesce({is_in(word, values)}, false)" for values in (_RUNNING, _OVER, _NEVER_BEGUN)]
            # `state` may as well be part of an address.
            if staged.warehouse.count(f"{staged.sheet.cells} where {' or '.join(tests)}"):
                return cls(column, *tests)
        for column in filter(leaving_words.names_only_state, staged.free_columns):
            profile = staged.values.profile(column)
            if not profile.count(DATE_FORMS):
                yes, no = (f"coalesce({staged.values.yes_no(column)} = {each}, false)" for each in ("true", "false"))
                return cls(column, *((yes, no) if leaving_words.yes_means(column) == "stayed" else (no, yes)))
        return cls()


def _runs_to_end_of_term(
    staged: StagedLoad, cancelled: str, term_end: str, status: _Status, exported: date
) -> str | None:
    """SQL for whether a cancelled row is served until its term ends; None where cancelling ends it at once."""
    if flags := _AT_PERIOD_END.matches(staged.sheet.header):
        return staged.values.yes_no(flags[0])
    if "runs_to_end_of_term" in staged.remembered:
        runs_on = staged.remembered["runs_to_end_of_term"]
    else:
        runs_on = staged.warehouse.value(f"""
            select count(*) filter ({status.is_over}) <= count(*) / 2 from {staged.sheet.cells}
            where {cancelled} < {literal(exported)} and {term_end} > {literal(exported)}""")
    staged.facts["runs_to_end_of_term"] = runs_on
    return f"{term_end} >= {cancelled}" if runs_on else None


def _other_ends(staged: StagedLoad, end: str, notice: str, term_end: str, exported: date) -> list[str]:
    """With no status to say, SQL for the other dates that end a row whose own end is blank."""
    ((notices_end, terms_roll),) = staged.warehouse.rows(f"""
        select count(*) filter ({notice} is not null and {end} is not null) < count({notice}) / 2,
            avg(({term_end} >= {literal(exported)})::integer) filter ({end} is null) > 0.5
        from {staged.sheet.cells}""")
    # Where most terms have been moved on by renewals, one that has passed has lapsed.
    lapsed = f"case when {term_end} < {literal(exported)} then {term_end} end"
    return [*([notice] if notices_end else []), *([lapsed] if terms_roll else [])]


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
    if "notice" not in roles and (others := [each for each in _CANCELLED.matches(header) if each != roles["end"]]):
        roles["notice"] = others[0]


def _filled(staged: StagedLoad, column: str) -> int:
    return staged.values.profile(column).filled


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
