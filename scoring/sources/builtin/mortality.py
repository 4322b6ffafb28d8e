"""Mortality tables: a row for each year, or years as columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import date

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import Relation, is_in, literal, same_key
from scoring.ingest import headers
from scoring.ingest.spellings import is_blank, narrow
from scoring.sources import snapshots
from scoring.sources.roles import CUSTOMER_ID, YEAR, Role, require
from scoring.sources.source import PointInTime, Source
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.loads import Load, Loads
from scoring.store.warehouse import Warehouse

SERIES = ("region", "sex", "age_group")
_UNITS = (
    (r"十万|10万|per\W*(100\W?000|100k|hundred.thousand)|/\s*100\W?000", 100_000),
    (r"万分|/万|per\W*(10\W?000|10k)|/\s*10\W?000", 10_000),
    (r"‰|千分|per\W*(1\W?000(?!\W?\d)|1k|thousand|mille)|/\s*1\W?000", 1_000),
    (r"%|per\W*(cent|100\b)", 100),
    (r"^mx$|per.person", 1),
)
_ROW = "concat_ws(' ', region, sex, age_group, year)"


class Mortality(Source):
    """A year is known once it has ended. A later value for a series and year corrects the earlier one."""

    name = "mortality"
    roles = {
        "region": Role(
            "region province state area country location geo entity country_name 地区 省份 省 省市 区域", is_text=True
        ),
        "sex": Role("sex gender 性别", is_text=True),
        "age": Role("age_group age age_band 年龄组 年龄段 年龄", is_text=True),
        "year": Role(f"{YEAR.usual_names} time period time_period date 时间"),
        "rate": Role("""rate death_rate mortality_rate mortality crude_death_rate crude_rate age_adjusted_death_rate mx
            value 人口死亡率 死亡率"""),
        "deaths": Role("deaths death_count number_of_deaths 死亡人数 死亡数 死亡人口"),
        "exposure": Role("exposure exposures person_years population pop 暴露数 平均人口 人口数 人口"),
    }
    columns = {
        **dict.fromkeys(SERIES, "varchar"),
        "year": "integer",
        **dict.fromkeys(("rate", "deaths", "exposure"), "double"),
        "load_id": "integer",
    }
    key = (*SERIES, "year")
    options = ("replace", "per")
    may_have_years_as_columns = True

    def recognises(self, header: Sequence[str]) -> bool:
        rate, deaths, year = (self.roles[role].matches(header) for role in ("rate", "deaths", "year"))
        is_by_year = ((rate or deaths) and year) or sum(map(bool, map(headers.year_of, header))) > 2
        return bool(is_by_year) and not CUSTOMER_ID.matches(header)

    def read(self, staged: StagedLoad) -> RowRules:
        roles, header = staged.roles, staged.sheet.header
        years = {column: year for column in header if (year := headers.year_of(column))}
        is_wide = bool(years) and not (roles.get("year") and (roles.get("rate") or roles.get("deaths")))
        if is_wide:
            for role in ("year", "rate", "deaths", "exposure"):
                roles.pop(role, None)
            labels = [column for column in header if column not in years and column not in roles.values()]
            if "region" not in roles and labels:
                roles["region"] = labels[0]
        elif not (roles.get("deaths") and roles.get("exposure") and roles.get("year")):
            require("mortality", roles, header, "year", "rate")
        columns = {
            "region": staged.identifier("region") if roles.get("region") else "'all'",
            "sex": staged.identifier("sex"),
            "age_group": staged.identifier("age"),
        }
        faults = [staged.unreadable("region", "region")] if roles.get("region") else []
        stated = staged.warehouse.temp_table(
            "stated rates", _years_as_rows(staged, years) if is_wide else _rows(staged)
        )
        per = _unit(staged, stated)
        columns |= {
            "year": "stated_year",
            "deaths": "stated_deaths",
            "exposure": "stated_exposure",
            "rate": f"coalesce(stated_rate * {1000 / per!r}, 1000 * deaths / nullif(exposure, 0))",
        }
        faults += [staged.unreadable("year", "year")] if roles.get("year") else []
        faults.append(("rate is null", "'the value for ' || year || ' is unreadable: ' || written"))
        if unused := [column for column in header if column not in years and column not in roles.values()]:
            staged.notes.append(f"Not used: {listed(map(repr, unused))}.")
        skips = [("rate is null and (written is null or exposure = 0)", "'no value'")]
        return RowRules(columns, faults, skips, unique=self.key, cells=stated)

    def check(self, staged: StagedLoad, rows: Relation) -> None:
        _refuse_contradictions(staged, rows)
        _refuse_change_of_unit(staged, rows, self._rows(staged.warehouse, staged.loads, date.max))

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        ((years, regions),) = staged.warehouse.rows(f"select list(distinct year), count(distinct region) from {rows}")
        staged.notes.append(f"{regions:,} regions, from {min(years)} to {max(years)}.")
        earlier = staged.warehouse.column(
            f"select distinct region from ({self._rows(staged.warehouse, staged.loads, date.max)})"
        )
        own = staged.warehouse.column(f"select distinct region from {rows} order by 1")
        if earlier and (new := sorted(set(own) - set(earlier))):
            staged.notes.append(f"Regions that no earlier load has (are they spelt differently?): {listed(new)}.")
        spelt = Counter(map(headers.key, {*own, *earlier}))
        alike = [region for region in sorted({*own, *earlier}) if spelt[headers.key(region)] > 1]
        if set(alike) & set(own) - set(earlier):
            raise ScoringError(
                f"The regions {listed(map(repr, alike))} differ only in case or spacing. Spell each one way."
            )
        ends = [date(year, 12, 31) for year in sorted(years)]
        return Coverage(ends[0], ends[-1], ends)

    def loads_at(self, point: PointInTime) -> list[Load]:
        return snapshots.loads_in(point.loads.by_date(self.name, point.as_of - DAY))

    def rows(self, point: PointInTime) -> str:
        return self._rows(point.warehouse, point.loads, point.as_of - DAY)

    def _rows(self, warehouse: Warehouse, loads: Loads, through: date) -> str:
        years = loads.by_date(self.name, through)
        return snapshots.newest_rows(self.raw(warehouse), years, "make_date(year, 12, 31)", self.key)


SOURCE = Mortality()


def _written(cell: str) -> str:
    return f"case when not {is_blank(cell)} then {cell} end"


def _years_as_rows(staged: StagedLoad, years: dict[str, int]) -> str:
    staged.notes.append(f"Its years are columns, from {min(years.values())} to {max(years.values())}.")
    values = ", ".join(
        f"({year}, {staged.values.number(column, scales_percent=False)}, {_written(staged.sheet.cell(column))})"
        for column, year in years.items()
    )
    fields = "struct(stated_year integer, stated_rate double, written varchar)[]"
    return f"""select *, null::double as stated_deaths, null::double as stated_exposure
        from (select *, unnest([{values}]::{fields}, recursive := true) from {staged.sheet.cells})"""


def _rows(staged: StagedLoad) -> str:
    roles, sheet = staged.roles, staged.sheet
    numbers = {
        role: staged.values.number(roles[role], scales_percent=False) if roles.get(role) else "null::double"
        for role in ("rate", "deaths", "exposure")
    }
    needed = ["rate"] if roles.get("rate") else ["deaths", "exposure"]
    written = " || ' / ' || ".join(_written(sheet.cell(roles[role])) for role in needed)
    # A spreadsheet may give a year a thousands separator.
    digits = rf"regexp_replace({narrow(sheet.cell(roles['year']))}, '^(\d)[,. ](\d\d\d)', '\1\2')"
    pattern = literal(r"^((?:18|19|20|21)\d\d)(?:[.,]0+|\s*年|[-/]\d+[-/]\d+.*)?$")
    year = f"try_cast(regexp_extract({digits}, {pattern}, 1) as integer)"
    stated = ", ".join(f"{number} as stated_{role}" for role, number in numbers.items())
    return f"select *, {year} as stated_year, {stated}, {written} as written from {staged.sheet.cells}"


def _unit(staged: StagedLoad, stated: Relation) -> float:
    """How many people a stated rate is for: by the option, the header, the values' signs, the titles or the counts."""
    ((median, example, implied),) = staged.warehouse.rows(f"""
        select median(stated_rate), min(written), median(stated_rate * stated_exposure / nullif(stated_deaths, 0))
        from {stated} where stated_rate > 0""")
    if median is None:
        return 1000
    texts = [staged.roles.get("rate", ""), example, *staged.sheet.captions]
    plain = [unicodedata.normalize("NFKC", text).lower().replace("_", " ") for text in texts]
    named = next((per for text in plain for pattern, per in _UNITS if re.search(pattern, text)), None)
    counted = next((per for _, per in _UNITS if implied and 0.5 < implied / per < 2), None)
    per = staged.options.per or named or counted or staged.remembered.get("per")
    if per is None and not (0.02 if staged.roles.get("age") else 0.1) < median < (
        300 if staged.roles.get("age") else 100
    ):
        raise ScoringError(
            f"Its rates are about {median:g}, which is unlikely for deaths per 1,000. "
            "If the unit differs from that, give it with --per, as in --per 100000; if not, add --per 1000."
        )
    staged.learnt["per"] = per
    staged.notes.append(f"Its rates are read as deaths per {per or 1000:,g}.")
    return per or 1000


def _refuse_contradictions(staged: StagedLoad, rows: Relation) -> None:
    found = staged.warehouse.column
    if negative := found(
        f"select 'line ' || line || ' (' || {_ROW} || ')' from {rows} where least(rate, deaths, exposure) < 0 "
        "order by line"
    ):
        raise ScoringError(f"It has negative values, on {listed(negative)}. Correct them, or leave them blank.")
    if several := found(f"""
        select {_ROW} || ' (lines ' || array_to_string(list(line order by line)[:4], ', ') || ')' from {rows}
        group by region, sex, age_group, year having count(distinct rate) > 1 order by min(line)"""):
        raise ScoringError(
            f"It has several different values for {listed(several, most=4)}. Keep one row for each region, sex, age "
            "group and year (for a table by cause, only the total), or name what tells them apart with --col "
            "region=COLUMN, --col sex=COLUMN or --col age=COLUMN."
        )


def _refuse_change_of_unit(staged: StagedLoad, rows: Relation, earlier: str) -> None:
    warehouse = staged.warehouse
    replaced = warehouse.column(f"select distinct year from {rows}") if staged.options.replace else []
    compared = warehouse.rows(f"""
        with new as (select region, sex, age_group, year, rate, line from {rows} where rate > 0),
        spans as (select region, sex, age_group, median(year) as year, median(rate) as rate, min(line) as line from new
        group by all),
        old as (from ({earlier}) where rate > 0 and not ({is_in("year", replaced)}))
        select concat_ws(' ', spans.region, spans.sex, spans.age_group), line, spans.rate,
            list_median(arg_min(old.rate, abs(old.year - spans.year), 3))
        from spans join old on {same_key(SERIES, "spans", "old")}
        group by all order by line""")
    changes = [
        (max(new / old, old / new), f"{series} on line {line} ({new:g} against {old:g})")
        for series, line, new, old in compared
    ]
    jumped = [text for factor, text in changes if factor > 5]
    if len(jumped) > len(changes) / 2 or any(factor > 50 for factor, _ in changes):
        raise ScoringError(
            f"Its unit seems to differ from that of earlier loads: {listed(jumped, most=4)}. "
            "Give its unit with --per, as in --per 100000, or unload the earlier file if that one is wrong."
        )
