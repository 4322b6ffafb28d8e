"""Refusing an export that repeats loaded events at slightly other times, which would count them twice."""

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError
from scoring.base.sqltext import literal
from scoring.sources.staging import Coverage, StagedLoad

_SAMPLE_ROWS, _FEWEST_SHIFTED = 2_000, 20


def refuse_shifted_copies(staged: StagedLoad, new: str, held: str, coverage: Coverage) -> None:
    """Refuse new events if most of those that overlap the held ones are these in another zone, or rounded."""
    warehouse = staged.warehouse
    peers = staged.loads.touching("events", coverage.first, coverage.last)
    if not peers:
        return
    first = max(coverage.first, min(load.data_from for load in peers))
    end = min(coverage.last, max(load.data_through for load in peers)) + DAY
    sample = warehouse.temp_table(
        "sampled events",
        f"""select user_id, item_id, behavior, event_at
        from (from ({new}) where event_at >= {literal(first)} and event_at < {literal(end)})
        using sample reservoir({_SAMPLE_ROWS} rows) repeatable (0)""",
    )
    found = warehouse.rows(f"""
        select case when abs(shift) between 0.001 and 59.999 then 1 else shift end as seconds, count(distinct row)
        from (
            select new.rowid as row, epoch(new.event_at) - epoch(old.event_at) as shift
            from {sample} as new join ({held}) as old using (user_id, item_id, behavior)
            where old.event_at >= {literal(first - DAY)} and old.event_at < {literal(end + DAY)}
        )
        where abs(shift) < 60 or (shift % 900 = 0 and abs(shift) < 86400)
        group by 1 order by 2 desc, abs(seconds) limit 1""")
    seconds, count = found[0] if found else (0, 0)
    if seconds and count >= max(_FEWEST_SHIFTED, 0.4 * warehouse.count(sample)):
        how = (
            "with their seconds rounded off"
            if seconds == 1
            else f"{abs(seconds) / 3600:g} hours apart, as if in another zone"
        )
        raise ScoringError(
            f"It repeats events that are already loaded, {how}, so they would count twice. Export it as the earlier "
            "files were, or unload those first."
        )
