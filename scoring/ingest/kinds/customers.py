"""Customer snapshots: an extract of one date, or a panel of several."""

import re

from scoring.errors import ScoringError, listed
from scoring.ingest import headers
from scoring.ingest.draft import Coverage, Draft, Shape
from scoring.ingest.kinds.churn_columns import date_from_columns, drop_date_roles, label
from scoring.sqltext import literal

_ID_NAME = re.compile(r"(?i:(^|[\s_.-])(id|uuid|guid)$|^id[\s_.-]|编号$)|[a-z](Id|ID)$")
# In a panel, at least this share of rows belongs to customers who are seen on another date too.
_PANEL_SHARE = 0.2
_DATE_ADVICE = "Give the snapshot's date with --date, or its column with --col date=COLUMN."


def shape(draft: Draft) -> Shape:
    _refuse_other_kinds(draft)
    roles = draft.roles
    if "id" not in roles and (column := _unique_id_column(draft)):
        roles["id"] = column
    columns = {"customer_id": draft.identifier("id")}
    faults = [draft.unreadable("id", "customer_id"), draft.rounded("id")] if roles.get("id") else []
    if not roles.get("id"):
        columns["customer_id"] = f"'load{draft.load_id}-line' || line"
        draft.notes.append(
            f"It has no id column, so its customers are numbered by load and row (load{draft.load_id}-line2, ...) and "
            "match none in another file. If it has one, unload it and name the column with --col id=COLUMN."
        )

    given_date = draft.options.date
    try:
        dated = None if given_date else date_from_columns(draft)
    except ScoringError as error:
        raise ScoringError(f"{error} If that is not the snapshot's date, give it with --date.") from None
    if dated and not _is_snapshot_date(draft, columns["customer_id"], *dated):
        dated = None
    if dated:
        columns["snapshot_date"] = dated[1]
        faults.append(draft.unreadable(dated[0], "snapshot_date"))
    else:
        drop_date_roles(draft)
        given_date = given_date or draft.default_date
        columns["snapshot_date"] = literal(given_date)
    columns["churned"] = label(draft) if roles.get("label") else "null::boolean"
    return Shape(columns, faults, key=("customer_id", "snapshot_date"), keeps_own_columns=True, given_date=given_date)


def _refuse_other_kinds(draft: Draft) -> None:
    header = draft.sheet.header
    if draft.options.columns or draft.predecessor:
        return
    if not draft.sheet.has_header:
        raise ScoringError("It has no header row. Add one, or name columns by position, as in --col id=column_1.")
    if draft.roles.get("label"):
        return
    if all(headers.usual_matches("events", role, header) for role in ("user", "item", "behavior", "time")):
        raise ScoringError("It looks like events. Use `load events`, or --col id=COLUMN if these are customers.")
    has_rates = any(headers.usual_matches("mortality", role, header) for role in ("rate", "deaths"))
    is_by_year = (has_rates and headers.usual_matches("mortality", "year", header)) or sum(
        map(bool, map(headers.year_of, header))
    ) > 2
    if is_by_year and not draft.roles.get("id"):
        raise ScoringError("It looks like mortality. Use `load mortality`, or --col id=COLUMN if these are customers.")


def _unique_id_column(draft: Draft) -> str | None:
    for column in filter(_ID_NAME.search, draft.sheet.header):
        distinct_share = draft.warehouse.value(
            f"select count(distinct {draft.sheet.cell(column)}) / count(*) from cells"
        )
        if distinct_share > 0.98:
            return column
    return None


def _is_snapshot_date(draft: Draft, customer_id: str, role: str, day: str) -> bool:
    """True for one date, or for dates across which customers repeat. Otherwise refused, unless seen before."""
    column = draft.roles[role]
    ((date_count, read_share),) = draft.warehouse.rows(
        f"select count(distinct day), count(day) / count(*) from (select {day} as day from cells)"
    )
    if read_share > 0.5:
        repeating = "select count(distinct day) as date_count from (select {} as id, {} as day from cells) group by id"
        if date_count == 1 or draft.warehouse.value(
            f"select sum(date_count) filter (date_count > 1) / sum(date_count) >= {_PANEL_SHARE} "
            f"from ({repeating.format(customer_id, day)})"
        ):
            return True
    if "date" not in draft.options.columns and headers.find(column, draft.remembered.get("columns", {})):
        return False
    if read_share <= 0.5:
        raise ScoringError(f"'{column}' does not hold dates. {_DATE_ADVICE}")
    raise ScoringError(
        f"'{column}' has {date_count:,} dates, but customers do not repeat across them, so it is no snapshot date "
        f"(is it a sign-up date?). {_DATE_ADVICE}"
    )


def coverage(draft: Draft) -> Coverage:
    ((dates, left, stayed),) = draft.warehouse.rows(
        "select list(distinct snapshot_date), count(*) filter (churned), count(*) filter (not churned) from accepted"
    )
    dates = sorted(dates)
    if dates[-1] > draft.warehouse.workspace.today():
        draft.notes.append(f"{dates[-1]} is in the future, so runs will not see that snapshot until then.")
    earlier = draft.remembered.get("label_means")
    means = draft.options.label_means or earlier or ("leaves-next" if len(dates) > 1 else "left")
    draft.learnt["label_means"] = means if draft.roles.get("label") else earlier
    draft.notes.append(
        f"A panel of {len(dates)} dates: {listed(dates)}." if len(dates) > 1 else f"A snapshot dated {dates[0]}."
    )
    if not left + stayed:
        draft.notes.append("It has no labels.")
        return Coverage(dates[0], dates[-1], dates)
    reading = {
        "left": "as in an extract, the label says who has left by the row's date",
        "leaves-next": "as in a panel, the label says who left within the horizon after the row's date",
    }[means]
    draft.notes.append(f"{left:,} leavers and {stayed:,} stayers: {reading} (--label-means {means}).")
    return Coverage(dates[0], dates[-1], dates, means)
