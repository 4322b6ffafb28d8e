"""A table beside the earlier loads: what cannot be a correction of them."""

from scoring.base.errors import ScoringError, adding, listed
from scoring.base.sqltext import Relation, is_in, same_key
from scoring.sources.staging import StagedLoad

SERIES = ("region", "sex", "age_group")


def refuse_negatives(staged: StagedLoad, rows: Relation) -> None:
    if negative := staged.warehouse.column(
        f"select 'line ' || line || ' (' || concat_ws(' ', region, sex, age_group, year) || ')' from {rows} "
        "where least(rate, deaths, exposure) < 0 order by line"
    ):
        raise ScoringError(f"It has negative values, on {listed(negative)}. Correct them, or leave them blank.")


def refuse_another_population(staged: StagedLoad, rows: Relation, earlier: str) -> None:
    """A table by age that names no region or no sex would otherwise overwrite another's, as if to correct it."""
    ((count, apart),) = staged.warehouse.rows(f"""
        select count(*), greatest(median(abs(ln(new.rate / old.rate))), median(abs(ln(new.exposure /
            nullif(old.exposure, 0)))))
        from {rows} as new join ({earlier}) as old on {same_key((*SERIES, "year"), "new", "old")}
        where new.rate > 0 and old.rate > 0 and new.age_group is not null and (new.region = 'all' or new.sex is
            null)""")
    if count >= 20 and apart > 0.1 and not staged.options.replace:
        raise ScoringError(
            "Most of its rates or exposures differ widely from those loaded for the same ages and years. If it is "
            "of other people, "
            "name them with --set region=NAME or --set sex=NAME. If it is a correction, add --replace.",
            adding("If it is a correction", "--replace"),
        )


def refuse_change_of_unit(staged: StagedLoad, rows: Relation, earlier: str) -> None:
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
