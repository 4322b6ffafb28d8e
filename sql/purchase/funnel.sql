-- One row per recent day. Quarter-hours come first, since a zone's days are dear to find for each event.
with days as (
    select quarter, to_timestamp(quarter * 900)::date as day
    from range(
        epoch_ms(getvariable('recent_start_at')) // 900000, epoch_ms(getvariable('as_of_at')) // 900000 + 1
    ) as quarters(quarter)
)

select
    day,
    count(distinct user_id) as user_count,
    count(*) filter (behavior = 'pv') as view_count,
    count(*) filter (behavior = 'fav') as favourite_count,
    count(*) filter (behavior = 'cart') as cart_count,
    count(*) filter (behavior = 'buy') as buy_count
from events
join days on quarter = epoch_us(event_at) // 900000000
where event_at >= getvariable('recent_start_at')
group by day
