"""Making a published table plain: packed keys apart, flags off, only the chosen rows, and the keys that titles give."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from scoring.base.errors import ScoringError, listed, unknown
from scoring.base.sqltext import is_in
from scoring.ingest import headers
from scoring.sources.mortality.ages import span_of
from scoring.sources.staging import StagedLoad

_HMD_TITLE = re.compile(
    r"(.+?)(?:, Total(?: National)? Population)?, *(Deaths|Exposure to risk|Death rates|Life tables|Population size)"
    r" *\((cohort)?",
    re.IGNORECASE,
)
_SEXES = {"female": "females?|women|女性?", "male": "males?|men|男性?", "total": "total|both|persons|合计"}
_WORDS_OF_ROLE = {
    "region": ("state", "county", "region", "province", "country"),
    "age": ("ages?",),
    "deaths": ("deaths",),
    "exposure": ("exposures?", "exposed", "population"),
}
_OTHER_WORDS = ("code", "rates?", "adjusted", "mean", "median", "expected", "per", "percent", "amounts?")
# WONDER's notes say what its query was limited to.
_LIMITS = {
    "region": re.compile(r"(?:Residence |Occurrence )?States?: (.+?)(?: \(\d+\))?"),
    "sex": re.compile(r"(?:Sex|Gender): (Female|Male)"),
}
_CAUSE = re.compile(r"(?:\w+ - )?(?:ICD-\d+ [\w -]+|Cause of death): (.+)")
_ALL_CAUSES = re.compile(r"(?i)all\b|total|any\b|A-R_V-Y|A00-Y89|全")


def make_plain(staged: StagedLoad) -> None:
    """Rewrite the sheet where it needs it. This comes first, since the roles are found on the result."""
    sheet = staged.sheet
    if packed := headers.PACKED_KEYS.fullmatch(sheet.header[0]):
        keys = {key: f"split_part(c0, ',', {place})" for place, key in enumerate(packed[1].split(","), 1)}
        # A flag, such as p for provisional, follows its value after a space.
        sheet.rewrite(keys | {column: f"split_part({sheet.cell(column)}, ' ', 1)" for column in sheet.header[1:]})
    only = _chosen(staged)
    if only:
        tests = [is_in(f"lower({sheet.cell(column)})", map(str.lower, values)) for column, values in only.items()]
        sheet.rewrite({column: sheet.cell(column) for column in sheet.header}, " and ".join(tests))
        shown = " ".join(f"--only {column}={value}" for column, values in only.items() for value in values)
        cause = "" if staged.options.only else f", as in the last such file; --only {next(iter(only))}= reads them all"
        staged.notes.append(f"Only the rows of {shown} are read{cause}.")
        if not staged.warehouse.count(sheet.cells):
            raise ScoringError(f"No row has all of {shown}.")
        staged.learnt["only"] = only


def _chosen(staged: StagedLoad) -> dict[str, list[str]]:
    """The values to keep, by column."""
    sheet, found = staged.sheet, dict[str, list[str]]()
    # A table's years move on, so its other columns say which earlier file it is like.
    keys = staged.facts["key_columns"] = sorted(column for column in sheet.header if not year_of(column))
    alike = [load.mapping for load in staged.loads.active(staged.kind) if load.mapping.get("key_columns") == keys]
    remembered = alike[-1].get("only", {}) if alike else {}
    for wanted, given in (staged.options.only or remembered).items():
        if not (column := headers.find(wanted, sheet.header)):
            raise unknown("column", wanted, sheet.header)
        present = staged.warehouse.column(f"select text from ({sheet.value_counts(sheet.cell(column))}) order by 1")
        values = sorted(filter(None, [given] if isinstance(given, str) else given))
        if missing := [value for value in values if value.lower() not in map(str.lower, present)]:
            raise ScoringError(f"No row has '{missing[0]}' in '{column}', which holds {listed(present, most=30)}.")
        found |= {column: values} if values else {}
    return found


def year_of(column: str) -> int | None:
    """The year that a column is named for, with or without a remark after it."""
    return headers.year_of(re.sub(r"\s*\(.*\)$|\*$", "", column))


def spread_columns(staged: StagedLoad) -> tuple[str, dict[str, str]]:
    """Where a table has a column for each year, age or sex: which of these, and each such column's label."""
    roles, header = staged.roles, staged.sheet.header
    if roles.get("year") and (roles.get("rate") or roles.get("deaths")):
        return "", {}
    if years := {column: column for column in header if year_of(column)}:
        return "year", years
    sexes = {
        column: sex for column in header for sex, names in _SEXES.items() if re.fullmatch(names, headers.key(column))
    }
    if len(sexes) > 1 and not roles.get("sex"):
        return "sex", sexes
    ages = {column: column for column in header if span_of(column) and not column.startswith("column_")}
    return ("age", ages) if len(ages) > 2 and not roles.get("age") else ("", {})


def find_keys(staged: StagedLoad, spread: str, spread_over: Mapping[str, str]) -> None:
    """Settle the roles of the key columns whose names are not the usual ones."""
    roles = staged.roles
    if spread:
        for role in ("rate", "deaths", "exposure", spread):
            roles.pop(role, None)

    def free() -> list[str]:
        return [column for column in staged.free_columns if column not in spread_over]

    for role, words in _WORDS_OF_ROLE.items():
        # As in 'Residence State' and 'Ten-Year Age Groups'.
        named = [column for column in free() if headers.has_word(column, *words)]
        named = [column for column in named if not headers.has_word(column, *_OTHER_WORDS)]
        is_count = role in ("deaths", "exposure")
        if named and role not in roles and role != spread and not (is_count and (spread or len(named) > 1)):
            roles[role] = named[0]
    if not spread or not free():
        return
    first = free()[0]
    labels = staged.warehouse.column(f"select text from ({staged.sheet.value_counts(staged.sheet.cell(first))})")
    if spread != "year" and all(map(year_of, labels)):
        roles.setdefault("year", first)
    elif spread != "age" and "age" not in roles and _are_ages(labels):
        roles["age"] = first
    elif len(labels) > 1 or not roles.get("age"):
        roles.setdefault("region", first)


def _are_ages(labels: Sequence[str]) -> bool:
    """Whether they run evenly into old age, as no list of region codes does."""
    spans = sorted(filter(None, map(span_of, labels)))
    if len(spans) < max(3, len(labels) - 2):
        return False
    steps = {after.start - span.start for span, after in pairwise(spans) if span.start >= 5}
    is_numbering = spans[0].start == 1 and steps == {1}
    return any(span.end - span.start > 1 for span in spans) or (
        len(steps) == 1 and spans[-1].start >= 60 and not is_numbering
    )


def constants(staged: StagedLoad, spread: str) -> dict[str, str]:
    """The region and sex of all rows, where no column has them: from --set, the title or the file's name."""
    found, roles, titles = {}, staged.roles, staged.sheet.captions[:1]
    if hmd := hmd_title(staged):
        if hmd[3]:
            raise ScoringError("Its years are years of birth. Load the period files, such as Deaths_1x1.txt, instead.")
        found["region"] = hmd[1].strip()
    for role, pattern in _LIMITS.items():
        for match in filter(None, map(pattern.fullmatch, staged.sheet.captions)):
            found |= {} if match[1] == "All" else {role: match[1]}
    if roles.get("age") or spread == "age":
        for text in (staged.sheet.description, *titles, staged.file_name):
            named = [sex for sex in ("female", "male") if headers.has_word(text, _SEXES[sex])]
            found |= {"sex": named[0]} if len(named) == 1 and "sex" not in found else {}
    for role, value in staged.options.constants.items():
        if role not in ("region", "sex") or not value:
            raise ScoringError("--set takes region=NAME or sex=NAME.")
        if roles.get(role) or role == spread:
            raise ScoringError(f"It gives its own {role}, so --set cannot.")
        found[role] = value
    found = {role: value for role, value in found.items() if not roles.get(role) and role != spread}
    staged.notes += [f"Its {role} is taken to be '{value}'." for role, value in found.items()]
    return found


def note_cause(staged: StagedLoad) -> None:
    """Record it if the deaths are of one cause, by a column or by WONDER's notes. Such rates make no life table."""
    sheet = staged.sheet
    named = [match[1] for match in map(_CAUSE.fullmatch, sheet.captions) if match]
    for column in (column for column in staged.free_columns if headers.has_word(column, "causes?", r"icd\d*", "死因")):
        named += staged.warehouse.column(
            f"select text from ({sheet.value_counts(sheet.cell(column))}) order by 1 limit 5"
        )
    if named and not any(map(_ALL_CAUSES.match, named)):
        staged.facts["cause"] = named[0]
        staged.notes.append(f"Its deaths are of one cause, {named[0]}, so they give no life table.")


def hmd_title(staged: StagedLoad) -> re.Match[str] | None:
    """In a file of the Human Mortality Database: the country, what the file holds, and whether it is by cohort."""
    return _HMD_TITLE.match("".join(staged.sheet.captions[:1]))
