"""A column's dates and times as moments."""

from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from scoring.base.sqltext import Relation, literal
from scoring.ingest import dates
from scoring.store.database import Database


@dataclass(frozen=True)
class DateStyle:
    """What was settled about how a column writes its dates."""

    column: str
    # 'dmy' or 'mdy'.
    order: str
    # What a bare number is: 'digits' such as 20240131, 'unix' or 'serial'.
    numbers: str
    # The year of dates that have none, and the zone of times that have none if it is not the workspace's.
    year: int | None
    zone: str | None
    today: date

    def placed(self, local_time: str) -> str:
        """SQL for the moment of a time that has no zone."""
        return f"timezone({literal(self.zone)}, {local_time})" if self.zone else f"({local_time})::timestamptz"


def as_instants(database: Database, column: str, rows: Relation) -> str:
    """SQL for a column of local times as a cast to TIMESTAMPTZ has them, but faster.

    The zone's offset is looked up by day. Only a day on which the clocks change needs the cast.
    """
    database.execute(f"""
        set variable offsets_{column} = (
            with span as (select min({column})::date as first, max({column})::date as last from {rows}),
            days as (select unnest(generate_series(first, last + 1, interval 1 day)) as day from span),
            offsets as (select day, epoch_us(day) - epoch_us(day::timestamptz) as ahead from days),
            steady as (select day, if(ahead = lead(ahead) over (order by day), ahead, null) as kept from offsets)
            select {{first: epoch_us(min(day)), offsets: list(kept order by day)}} from steady
        )""")
    found, micros = f"getvariable('offsets_{column}')", f"epoch_us({column})"
    offset = f"({found}.offsets)[({micros} - {found}.first) // {86_400 * 10**6} + 1]"
    return f"coalesce(make_timestamptz({micros} - {offset}), {column}::timestamptz)"


def moments_query(database: Database, texts: str, style: DateStyle) -> str:
    """A query for the `moment` of each `text` in the query `texts`."""
    split = database.temp_table("split dates", f"select text, unnest({dates.parts('text')}) from ({texts})")
    written = {text: dates.read_day(text, style.year) for text in database.column(f"select distinct day from {split}")}
    days = {text: found for text, day in written.items() if day and (found := getattr(day, style.order))}
    short = {text for text, day in written.items() if day and text in days and not day.has_century}
    days = dates.in_their_century(days, short, style.column, style.today)
    clocks = [
        {"clock": clock, "suffix": suffix, "since_midnight": found[0], "utc_offset": found[1]}
        for clock, suffix in database.rows(f"select distinct clock, suffix from {split} where clock <> ''")
        if (found := dates.read_clock(clock, suffix))
    ]
    text, span = pa.string(), pa.duration("us")
    schema = pa.schema({"clock": text, "suffix": text, "since_midnight": span, "utc_offset": span})
    read_clocks = database.copy_in("read clocks", pa.Table.from_pylist(clocks, schema))
    read_days = database.copy_in(
        "read days", pa.table({"day": pa.array(days, text), "date": pa.array(days.values(), pa.date32())})
    )
    number, serial = "try_cast(replace(text, ',', '.') as double)", dates.from_serial("number")
    from_number = {
        "unix": dates.from_unix("number"),
        "serial": f"case when number % 1 = 0 then ({serial})::timestamptz else {style.placed(serial)} end",
    }
    return f"""
        select text, case
            when number is not null and {style.numbers in from_number} then {from_number.get(style.numbers, "null")}
            when clock = '' then date::timestamptz
            when utc_offset is null then {style.placed("local_time")}
            else timezone('UTC', local_time - utc_offset)
        end as moment
        from (
            select *, {number} as number,
                date + since_midnight + to_seconds(coalesce(try_cast(replace(seconds, ',', '.') as double), 0)) as
                    local_time
            from {split} left join {read_days} using (day) left join {read_clocks} using (clock, suffix)
        )"""
