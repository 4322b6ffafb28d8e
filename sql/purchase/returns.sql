-- One row: the days within which 19 in 20 buys follow the user's last event on that item, and their last buy of any.
with days as (
    select user_id, item_id, epoch_us(event_at) // 86400000000 as day, bool_or(behavior = 'buy') as has_bought
    from events
    group by all
),

to_item as (
    select has_bought, day - lag(day) over (partition by user_id, item_id order by day) as wait from days
),

to_shop as (
    select day - lag(day) over (partition by user_id order by day) as wait
    from (select distinct user_id, day from days where has_bought)
)

select
    (select quantile_disc(wait, 0.95) from to_item where has_bought),
    (select quantile_disc(wait, 0.95) from to_shop)
