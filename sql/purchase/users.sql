-- One row per known user, over their whole history.
with moments as (
    select user_id, event_at, sum(try_cast(amount as double)) as amount
    from (from events union all by name select null as amount where false)
    where behavior = 'buy'
    group by user_id, event_at
),

buyers as (
    select
        user_id,
        getvariable('as_of') - max(event_at)::date as recency,
        getvariable('as_of') - min(event_at)::date as days_since_first_buy,
        count(distinct event_at::date) as frequency,
        round(sum(amount), 6) as value
    from moments
    group by user_id
)

select user_id, last_event_at, recency, days_since_first_buy, coalesce(frequency, 0) as frequency, value
from (select user_id, max(event_at) as last_event_at from events group by user_id)
left join buyers using (user_id)
