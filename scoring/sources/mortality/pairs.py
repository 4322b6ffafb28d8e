"""Joining a file of deaths to its file of exposures, which come apart."""

from dataclasses import dataclass

from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import Relation, literal, same_key
from scoring.sources.mortality import counts
from scoring.sources.mortality.cells import KEY
from scoring.sources.mortality.units import Measure
from scoring.sources.staging import HalfATable, StagedLoad

_COUNT = "coalesce(stated_rate, stated_deaths, stated_exposure)"


@dataclass(frozen=True)
class _Counts:
    file_name: str
    file_hash: str
    measure: Measure
    rows: Relation
    aside: Relation


def with_partner(staged: StagedLoad, rows: Relation, measure: Measure) -> Relation:
    """The rows with both counts. If their other half has not come yet, they wait for it."""
    warehouse, label = staged.warehouse, f"{len(staged.waiting)} {staged.file_hash}"
    # A long table's column has said its own scale.
    titles = [] if {"deaths", "exposure"} & staged.roles.keys() else staged.sheet.captions[:2]
    scale = counts.scale(staged, " ".join([*titles, staged.file_name]))
    own = _Counts(
        staged.file_name,
        staged.file_hash,
        measure,
        warehouse.temp_table(f"counts {label}", f"select *, {_COUNT} * {scale!r}::double as count from {rows}"),
        warehouse.temp_table(f"set aside {label}", f"from {staged.sheet.aside}"),
    )
    fits = [(waiting, ratio) for waiting in staged.waiting if (ratio := _ratio(staged, own, waiting.rows))]
    if len(fits) > 1:
        names = listed(waiting.rows.file_name for waiting, _ in fits)
        raise ScoringError(f"It could be the other half of {names}. Load one pair at a time, with --set region=NAME.")
    if not fits:
        other = {"deaths": "exposures", "exposures": "deaths"}.get(measure, "deaths or exposures")
        raise HalfATable(
            f"It holds {measure}, and a rate needs both deaths and exposure. Give it together with its file of {other} "
            "for the same regions, ages and years, in one command. If it does hold rates, give their unit with "
            "--per; if it has "
            "both counts, name them with --col deaths=COLUMN and --col exposure=COLUMN.",
            own.file_name,
            own,
        )
    ((waiting, ratio),) = fits
    staged.waiting.remove(waiting)
    other_half = waiting.rows
    deaths, exposures = (own, other_half) if ratio < 1 else (other_half, own)
    staged.file_name, staged.file_hash = f"{deaths.file_name} + {exposures.file_name}", deaths.file_hash
    staged.also_hash(exposures.file_hash)
    staged.notes.append(f"Deaths are from {deaths.file_name}, and exposure from {exposures.file_name}.")
    place = literal(f", in {other_half.file_name}")
    warehouse.execute(
        f"insert into {staged.sheet.aside} select line, treatment, reason || {place}, content from {other_half.aside}"
    )
    died = counts.topped_like(staged, deaths.rows, exposures.rows, is_other_exposure=True)
    lived = counts.topped_like(staged, exposures.rows, deaths.rows, is_other_exposure=False)
    keys = ", ".join(KEY)
    once = (f"(select distinct on ({keys}) * from {each} order by count, line)" for each in (died, lived))
    # A cell that only the earlier file has is given a line of this one, from which its columns are read.
    return warehouse.temp_table(
        "paired counts",
        f"""select coalesce({"died" if deaths is own else "lived"}.line, (select min(line) from {own.rows})) as line,
            {", ".join(f"coalesce(died.{column}, lived.{column}) as {column}" for column in KEY)},
            null::double as stated_rate, died.count as stated_deaths, lived.count as stated_exposure,
            died.written || ' / ' || lived.written as written, coalesce(died.left_out, lived.left_out) as left_out
        from {next(once)} as died full join {next(once)} as lived on {same_key(KEY, "died", "lived")}""",
    )


def _ratio(staged: StagedLoad, own: _Counts, other: _Counts) -> float | None:
    """How the one's counts compare with the other's, if they can be deaths and exposures of the same people."""
    warehouse = staged.warehouse
    ((shared, ratio),) = warehouse.rows(f"""
        select count(*), sum(own.count) / nullif(sum(other.count), 0)
        from {own.rows} as own join {other.rows} as other on {same_key(KEY, "own", "other")}
        where own.count is not null and other.count is not null""")
    fewer = min(warehouse.count(f"{each.rows} where count is not null") for each in (own, other))
    if not ratio or shared < fewer / 4 or 0.5 < ratio < 2:
        return None
    smaller, larger = (own, other) if ratio < 1 else (other, own)
    return float(ratio) if smaller.measure != "exposures" and larger.measure != "deaths" else None
