"""A plain table as one row for each series and year, with its numbers as they are stated."""

from collections.abc import Mapping

from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import Relation, is_in, literal, select_list
from scoring.ingest import headers
from scoring.ingest.spellings import is_blank, narrow
from scoring.sources.mortality import counts, layout
from scoring.sources.roles import require
from scoring.sources.staging import StagedLoad

KEY = ("stated_region", "stated_sex", "stated_age", "stated_year")
_NUMBERS = ("rate", "deaths", "exposure")
# What CDC WONDER prints in place of a number.
_WITHHELD = ("suppressed", "unreliable", "not applicable", "not available")
_PARTIAL = "(?i)partial|incomplete|to date|ytd"
_YEAR = r"^(?i:y|yr|x)?((?:18|19|20|21)\d\d)(?:[.,]0+|\s*年|[-/]\d+[-/]\d+.*|\s*[(\[].*|\s*[*p])?$"


def stated(staged: StagedLoad) -> Relation:
    """A table of `line`, the key, `stated_rate`, `stated_deaths` and `stated_exposure`, `written` and `left_out`.

    The numbers of a table with years, ages or sexes as columns are in `stated_rate`, whatever they measure.
    """
    spread, columns = layout.spread_columns(staged)
    layout.find_keys(staged, spread, columns)
    roles, sheet = staged.roles, staged.sheet
    needed = [] if spread or any(map(roles.get, _NUMBERS)) else ["rate"]
    require("mortality", roles, sheet.header, *["year"] * (spread != "year"), *needed)
    constants = layout.constants(staged, spread)
    keys = {role: staged.identifier(role) for role in ("region", "sex", "age")}
    keys["year"] = sheet.cell(roles["year"]) if roles.get("year") else ""
    keys |= {} if roles.get("region") else {"region": "'all'"}
    keys |= {role: literal(value) for role, value in constants.items()} | ({spread: "label"} if spread else {})
    # A spreadsheet may give a year a thousands separator.
    year = rf"regexp_replace({narrow(keys['year'])}, '^(\d)[,. ](\d\d\d)', '\1\2')"
    notes = headers.find("notes", staged.free_columns)
    reasons = {
        f"lower({sheet.cell(notes)}) = 'total'" if notes else "false": "'the total of other rows'",
        f"regexp_matches({keys['year']}, {literal(_PARTIAL)})": f"'a partial year, ' || left({keys['year']}, 4)",
        "contains(lower(written), 'suppressed')": "'a suppressed value'",
    }
    found = {
        **{f"stated_{role}": keys[role] for role in ("region", "sex", "age")},
        "stated_year": f"try_cast(regexp_extract({year}, {literal(_YEAR)}, 1) as integer)",
        "is_provisional": f"regexp_matches({keys['year']}, '(?i)provisional|\\dp$')",
        "left_out": f"case {' '.join(f'when {test} then {reason}' for test, reason in reasons.items())} end",
    }
    numbers = _spread(staged, spread, columns) if spread else _long(staged)
    rows = staged.warehouse.temp_table(
        "stated rates",
        f"""select line, {select_list(found)}, stated_rate, stated_deaths, stated_exposure,
            case when not {is_in("lower(written)", _WITHHELD)} then written end as written
        from ({numbers})""",
    )
    rows = counts.with_open_ages_named(staged, rows)
    unused = [column for column in staged.free_columns if column not in columns]
    staged.notes += [f"Not used: {listed(map(repr, unused))}."] if unused else []
    if years := staged.warehouse.column(
        f"select distinct stated_year from {rows} where is_provisional and left_out is null order by 1"
    ):
        staged.notes.append(f"Provisional, and loaded as they stand: {listed(years)}.")
    _refuse_several_values(staged, rows, unused)
    return rows


def _written(cell: str) -> str:
    return f"case when not {is_blank(cell)} then {cell} end"


def _spread(staged: StagedLoad, spread: str, columns: Mapping[str, str]) -> str:
    labels = sorted(columns.values()) if spread == "year" else list(columns.values())
    staged.notes.append(f"Its columns are by {spread}, from {labels[0]} to {labels[-1]}.")
    values = ", ".join(
        f"({literal(label)}, {staged.values.number(column, scales_percent=False)}, "
        f"{_written(staged.sheet.cell(column))})"
        for column, label in columns.items()
    )
    fields = "struct(label varchar, stated_rate double, written varchar)[]"
    return f"""select *, null::double as stated_deaths, null::double as stated_exposure
        from (select *, unnest([{values}]::{fields}, recursive := true) from {staged.sheet.cells})"""


def _long(staged: StagedLoad) -> str:
    roles, sheet = staged.roles, staged.sheet
    numbers = {
        f"stated_{role}": staged.values.number(roles[role], scales_percent=False) if roles.get(role) else "null::double"
        for role in _NUMBERS
    }
    for role in filter(roles.get, ("deaths", "exposure")):
        numbers[f"stated_{role}"] += f" * {counts.scale(staged, roles[role])!r}::double"
    if roles.get("deaths") and headers.has_word(roles.get("exposure", ""), "initial"):
        staged.notes.append("Its exposure is initial, so half a year is taken off for each death.")
        numbers["stated_exposure"] += f" - coalesce({numbers['stated_deaths']}, 0) / 2"
    needed = ["rate"] if roles.get("rate") else [role for role in _NUMBERS if roles.get(role)]
    cells = [_written(sheet.cell(roles[role])) for role in needed]
    # A count that is withheld stands for the row.
    withheld = " ".join(f"when {is_in(f'lower({cell})', _WITHHELD)} then {cell}" for cell in cells)
    written = f"""case {withheld} else {" || ' / ' || ".join(cells)} end"""
    return f"select *, {select_list(numbers)}, {written} as written from {sheet.cells}"


def _refuse_several_values(staged: StagedLoad, rows: Relation, unused: list[str]) -> None:
    warehouse, sheet, key = staged.warehouse, staged.sheet, ", ".join(KEY)
    valued = f"""(select *, coalesce(stated_rate, stated_deaths / nullif(stated_exposure, 0), stated_deaths,
        stated_exposure) as value from {rows} where left_out is null and stated_year is not null and value is not
            null)"""
    differing = f"from {valued} group by {key} having min(value) < max(value)"
    if not warehouse.count(f"(select 1 {differing})"):
        return
    several = warehouse.rows(
        f"select concat_ws(' ', {key}), list(line order by line) {differing} order by min(line), stated_year limit 5"
    )
    hints = []
    for column in unused:
        values = warehouse.column(
            f"select distinct {sheet.cell(column)} from {sheet.cells} where {is_in('line', several[0][1])} order by 1"
        )
        if len(values := list(filter(None, values))) > 1:
            hints.append(f"--only {column}=VALUE, where '{column}' holds {listed(values, most=30)}")
    places = [f"{name} (lines {', '.join(map(str, own[:4]))})" for name, own in several]
    fix = f"Choose one with {hints[0]}. Or" if hints else "Keep one row for each region, sex, age group and year, or"
    raise ScoringError(
        f"It has several different values for {', '.join(places[: 2 if hints else 4])}. {fix} name what tells them "
        "apart with --col region=COLUMN, --col sex=COLUMN or --col age=COLUMN."
    )
