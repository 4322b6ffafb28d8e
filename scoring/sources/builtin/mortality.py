"""Mortality tables: rates, or deaths and exposure, by region, sex, age and year."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError, counted, listed
from scoring.base.sqltext import Relation, same_key
from scoring.ingest import headers
from scoring.sources import snapshots
from scoring.sources.mortality import agreement, cells, counts, layout, pairs, units
from scoring.sources.mortality.agreement import SERIES
from scoring.sources.roles import CUSTOMER_ID, YEAR, Role
from scoring.sources.source import PointInTime, Source, Stored
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.loads import Load, Loads
from scoring.store.warehouse import Warehouse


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
        "rate": Role("""rate death_rate mortality_rate mortality crude_death_rate crude_rate age_adjusted_death_rate
            age_adjusted_rate mx nmx qx nqx q 1000qx death_probability value obs_value 人口死亡率 死亡率"""),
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
    options = ("replace", "per", "only", "constants")
    may_have_years_as_columns = True

    def recognises(self, header: Sequence[str]) -> bool:
        rate, deaths, year = (self.roles[role].matches(header) for role in ("rate", "deaths", "year"))
        is_by_year = ((rate or deaths) and year) or sum(map(bool, map(headers.year_of, header))) > 2
        return bool(is_by_year) and not CUSTOMER_ID.matches(header)

    def read(self, staged: StagedLoad) -> RowRules:
        layout.make_plain(staged)
        stated = cells.stated(staged)
        layout.note_cause(staged)
        measure, rate, age, is_certain = units.measure(staged, stated), "null", "stated_age", "false"
        if measure == "rates":
            rate = f"stated_rate * {1000 / units.unit(staged, stated)!r}"
        elif measure == "probabilities":
            per = units.unit(staged, stated)
            (rate, age), is_certain = units.from_chances(staged, stated, per), f"stated_rate = {per!r}"
        else:
            stated = pairs.with_partner(staged, stated, measure)
        stated = counts.with_zeros(staged, stated)
        counts.refuse_impossible(staged, stated)
        # One file can give several loads.
        if choices := [*staged.learnt.get("only", {}).items(), *sorted(staged.options.constants.items())]:
            staged.also_hash(str(choices))
        columns = {
            **dict(zip(self.key, cells.KEY, strict=True)),
            "age_group": age,
            "deaths": "stated_deaths",
            "exposure": "stated_exposure",
            "rate": f"coalesce({rate}, 1000 * deaths / nullif(exposure, 0))",
        }
        faults = [staged.unreadable(role, role) for role in ("region", "year") if staged.roles.get(role)]
        faults.append(("rate is null", "'the value for ' || year || ' is unreadable: ' || written"))
        skips = [
            ("left_out is not null and (rate is null or not contains(left_out, 'suppressed'))", "left_out"),
            ("exposure = 0", "'no exposure'"),
            (f"rate is null and (written is null or {is_certain})", "'no value'"),
        ]
        return RowRules(
            columns, faults, skips, unique=self.key, cells=f"(from {stated} join {staged.sheet.cells} using (line))"
        )

    def check(self, staged: StagedLoad, rows: Relation) -> None:
        earlier = self._rows(staged.warehouse, staged.loads, date.max)
        agreement.refuse_negatives(staged, rows)
        agreement.refuse_change_of_unit(staged, rows, earlier)
        agreement.refuse_another_population(staged, rows, earlier)

    def store(self, staged: StagedLoad, rows: str, coverage: Coverage) -> Stored:
        """A rate that only repeats a loaded one keeps that one's counts, as when a file of rates follows its pair."""
        earlier = self._rows(staged.warehouse, staged.loads, date.max)
        with_counts = f"""
            select new.* replace (coalesce(new.deaths, old.deaths) as deaths, coalesce(new.exposure, old.exposure)
                as exposure)
            from ({rows}) as new left join ({earlier}) as old
                on {same_key(self.key, "new", "old")} and new.deaths is null and new.exposure is null
                and abs(new.rate - old.rate) <= 0.001 + old.rate / 1000"""
        return super().store(
            staged, with_counts if staged.loads.active(self.name) and not staged.is_replacement else rows, coverage
        )

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        ((years, regions),) = staged.warehouse.rows(f"select list(distinct year), count(distinct region) from {rows}")
        staged.notes.append(f"{counted(regions, 'region')}, from {min(years)} to {max(years)}.")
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
