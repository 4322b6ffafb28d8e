"""What a table's numbers measure, and how many people a rate is for."""

import math
import re
import unicodedata
from collections.abc import Iterable
from statistics import linear_regression, median
from typing import Literal

from scoring.base.errors import ScoringError, adding
from scoring.base.sqltext import Relation, literal
from scoring.ingest import headers
from scoring.sources.mortality import layout
from scoring.sources.mortality.ages import span_of, spans_of, usual_rate
from scoring.sources.staging import StagedLoad

# 'counts' are deaths or exposures, and nothing says which.
Measure = Literal["rates", "probabilities", "deaths", "exposures", "counts"]

_UNITS = (
    (r"十万|10万|per\W*(100\W?000|100k|hundred.thousand)|/\s*100\W?000", 100_000),
    (r"万分|/万|per\W*(10\W?000|10k)|/\s*10\W?000", 10_000),
    (r"‰|千分|per\W*(1\W?000(?!\W?\d)|1k|thousand|mille)|/\s*1\W?000|^gdeathrt$|^1\W?000\W*[mq]", 1_000),
    (r"%(?! *(ci|conf))|per\W*(cent|100\b)", 100),
    (r"^n?[mq]\W?x\W?$|per.person|^probdeath$", 1),
)
# Words, and Eurostat's codes, in the order in which they settle it.
_MEASURES: tuple[tuple[str, Measure], ...] = (
    (r"\b((1000 ?)?n?q ?x|probabilit\w+|probs?|probdeath)\b|死亡概率", "probabilities"),
    (r"\b(\w*rates?|n?mx|\w*deathrt|rt|cdr)\b|死亡率", "rates"),
    (
        r"\b(exposures?|person years|populations?|pop|pjan|[fm]?avg|ex[tc]?)\b|暴露|人口数|常住人口|平均人口",
        "exposures",
    ),
    (r"\b([fm]?deaths?|magec|dxt?)\b|死亡(人数|数|人口)", "deaths"),
    (r"^(nr|number)$", "counts"),
)
_FOOTNOTE = re.compile(r"\W*(source|note|注|(数据|资料)来源)", re.IGNORECASE)
# Among adults, rates rise by about a tenth with each year of age. Counts never keep that up.
_LEAST_RISE = 0.055


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("_", " ")


def _named_unit(texts: Iterable[str]) -> int | None:
    return next((per for text in texts for pattern, per in _UNITS if re.search(pattern, _plain(text))), None)


def _descriptions(staged: StagedLoad) -> list[str]:
    """What the file says of its numbers, the surest first: a column that is the same on every row, titles and names."""
    sheet = staged.sheet
    cells = [sheet.cell(column) for column in staged.free_columns if not layout.year_of(column) and not span_of(column)]
    same = ", ".join(f"case when count(distinct {cell}) = 1 then max({cell}) end" for cell in cells[:20])
    (values,) = staged.warehouse.rows(f"select {same or 'max(null)'} from {sheet.cells}")
    return [*filter(None, values), *sheet.captions, sheet.description, staged.file_name]


def measure(staged: StagedLoad, stated: Relation) -> Measure:
    roles = staged.roles
    has_deaths, has_exposure = bool(roles.get("deaths")), bool(roles.get("exposure"))
    if not roles.get("rate") and has_deaths != has_exposure:
        return "deaths" if has_deaths else "exposures"
    if (column := roles.get("rate")) and not headers.has_word(column, "value"):
        return "probabilities" if _said_in(column, may_be_exposures=False) == "probabilities" else "rates"
    if has_deaths and has_exposure:
        return "rates"
    found = _judged(staged, stated)
    if found != "probabilities" and (staged.options.per or staged.remembered.get("rates_despite") == found):
        staged.facts["rates_despite"] = found
        return "rates"
    return found


def _judged(staged: StagedLoad, stated: Relation) -> Measure:
    """The measure of numbers that no column names, by what the file says and by the numbers themselves."""
    texts = [hmd[2]] if (hmd := layout.hmd_title(staged)) else _descriptions(staged)
    ((middle, whole, spread),) = staged.warehouse.rows(f"""
        select median(stated_rate), avg((stated_rate % 1 = 0)::integer),
            quantile_cont(stated_rate, 0.95) / quantile_cont(stated_rate, 0.05)
        from {stated} where stated_rate > 0""")
    # A title may well speak of a population, but none is this small.
    said = [each for text in texts if (each := _said_in(text, may_be_exposures=bool(hmd) or (middle or 0) > 100))]
    named = next((found for found in said if found != "counts"), said[0] if said else None)
    if named == "probabilities" or middle is None:
        return named or "rates"
    if _named_unit(texts) or (named == "rates" and (hmd or staged.roles.get("rate"))):
        return "rates"
    if named and named != "rates":
        return named
    by_age = _by_age(staged, stated)
    is_counted = _rises_too_slowly(by_age) if by_age else whole > 0.95 and spread > 5 and not named
    return "counts" if is_counted else "rates"


def _said_in(text: str, *, may_be_exposures: bool) -> Measure | None:
    words = "" if _FOOTNOTE.match(text) else " ".join(headers.words(text))
    said = [
        found
        for pattern, found in _MEASURES
        if re.search(pattern, words) and (may_be_exposures or found != "exposures")
    ]
    return "counts" if said[:2] == ["exposures", "deaths"] else next(iter(said), None)


def _by_age(staged: StagedLoad, stated: Relation) -> dict[float, float]:
    """The usual stated number at the middle of each age group."""
    rows = staged.warehouse.rows(
        f"select stated_age, median(stated_rate) from {stated} where stated_rate > 0 and stated_age is not null "
        f"group by 1"
    )
    spans = ((span_of(label), value) for label, value in rows)
    return {
        (span.start + min(span.end, span.start + 10)) / 2: value for span, value in spans if span and span.start < 100
    }


def _rises_too_slowly(by_age: dict[float, float]) -> bool:
    ages = sorted(age for age in by_age if age >= max(35, max(by_age) - 25))
    return len(ages) > 1 and linear_regression(ages, [math.log(by_age[age]) for age in ages]).slope < _LEAST_RISE


def unit(staged: StagedLoad, stated: Relation) -> float:
    """How many people a stated rate is for. It is always said, with how it was known."""
    ((middle, example, implied),) = staged.warehouse.rows(f"""
        select median(stated_rate), min(written), median(stated_rate * stated_exposure / nullif(stated_deaths, 0))
        from {stated} where stated_rate > 0""")
    if middle is None:
        return 1000
    # A column named qx or mx may still be printed per 1,000.
    named = _named_unit([example, staged.roles.get("rate", "")])
    named = None if named == 1 and middle > 1 else named
    evidence = {
        "as --per says": staged.options.per,
        "as it says": named or (1 if layout.hmd_title(staged) else None),
        "as its counts show": next((per for _, per in _UNITS if implied and 0.5 < implied / per < 2), None),
        "as its title or name says": _named_unit(_descriptions(staged)),
        "as in the last such file": staged.remembered.get("per"),
    }
    why, per = next(((why, per) for why, per in evidence.items() if per), ("", None))
    staged.learnt["per"] = per
    if not per:
        why, per = (
            "since nothing names a unit and their size fits that one; if not, give --per",
            _by_size(staged, stated, middle),
        )
    staged.notes.append(f"Its rates are read as deaths per {per:,g}, {why}.")
    return float(per)


def from_chances(staged: StagedLoad, stated: Relation, per: float) -> tuple[str, str]:
    """SQL for the rate per 1,000 that gives each stated chance of dying, if it is below 1, and for its ages."""
    spans = spans_of(staged.warehouse.column(f"select distinct stated_age from {stated} where stated_age is not null"))
    widths = {label: span.end - span.start for label, span in spans.items() if 1 < span.end - span.start < math.inf}
    # An abridged life table's chance is of dying within the whole group, and shows by being that much larger.
    votes = [
        -math.log1p(-chance / per) / usual_rate(spans[label].start + widths[label] / 2) > math.sqrt(widths[label]) * 0.6
        for label, chance in staged.warehouse.rows(f"select stated_age, median(stated_rate) from {stated} group by 1")
        if label in widths and chance and chance < per
    ]
    is_abridged = sum(votes) > len(votes) / 2
    staged.notes.append(
        f"They are chances of dying within {'each age group' if is_abridged else 'a year'}, and are stored as the "
        f"rates that give them."
    )
    years = " ".join(f"when {literal(label)} then {width}" for label, width in widths.items())
    chance = f"case when stated_rate < {per!r} then stated_rate / {per!r} end"
    if not is_abridged:
        return f"-1000 * ln(1 - {chance})", "stated_age"
    # Without the open group, whose chance is 1, the last of 0, 1, 5 and so on would pass for open.
    labels = " ".join(f"when {literal(label)} then '{spans[label].start}-{spans[label].end - 1}'" for label in widths)
    return (
        f"-1000 * ln(1 - {chance}) / case stated_age {years} else 1 end",
        f"case stated_age {labels} else stated_age end",
    )


def _by_size(staged: StagedLoad, stated: Relation, middle: float) -> float:
    """The one unit in which the rates are like those of people. The usual units are a hundredfold apart."""
    by_age = _by_age(staged, stated)
    # Old people's rates differ least between places and times.
    ratios = [by_age[age] / usual_rate(age) for age in by_age if age >= max(by_age) - 25]
    ratio = median(ratios) if ratios else middle / 0.008
    units = {1: (0.25, 4), 1000: (0.15, 8), 100_000: (0.25, 4)} if ratios else {1000: (0.0125, 12.5)}
    if found := [per for per, (least, most) in units.items() if least < ratio / per < most]:
        return found[0]
    raise ScoringError(
        f"Its numbers are about {middle:g}, which is unlikely for deaths per 1,000. If they are rates, give their unit "
        "with --per, as in --per 100000 or --per 1000. If they are counts, name the file for deaths and give it "
        "together with one of exposures.",
        *(adding(f"If they are per {per:,}", "--per", per) for per in (1_000, 100_000)),
    )
