-- One row per item, over all users in the last 13 weeks of the look-back. The main query reads it as shared.items.
with items as (
    select
        item_id,
        count(*) as event_count,
        count(case when event_at >= getvariable('as_of_at') - interval 24 hours then 1 end) as event_1d_count,
        count(case when behavior = 'buy' then 1 end) as buy_count
    from known.events
    where event_at >= getvariable('as_of_at') - interval 91 days
    group by item_id
),

-- The rest is for a look-back of over two weeks.
buys as (
    select item_id, user_id, (epoch_ms(getvariable('as_of_at')) - epoch_ms(event_at) - 1) // 86400000 + 1 as age
    from known.events
    where behavior = 'buy' and event_at >= getvariable('as_of_at') - interval 91 days and getvariable('lookback_days') > 14
),

sales as (
    select
        item_id,
        count(case when age <= 2 then 1 end) as buys_2d,
        count(case when age <= 7 then 1 end) as buys_7d,
        count(case when age <= 28 then 1 end) as buys_28d,
        count(distinct user_id) as buyer_count,
        min(age) as days_since_buy
    from buys
    group by item_id
)

select
    items.*,
    100 * (buy_count + 1) / (event_count + 50) as buys_per_100_events,
    1e5 * buys_2d / nullif((select sum(buys_2d) from sales), 0) as buys_2d_per_100k,
    1e5 * buys_7d / nullif((select sum(buys_7d) from sales), 0) as buys_7d_per_100k,
    1e5 * buys_28d / nullif((select sum(buys_28d) from sales), 0) as buys_28d_per_100k,
    days_since_buy,
    (buys_7d + 1) / (buys_28d + 4) as trend_7d,
    (buys_28d + 2) / (buy_count + 6.5) as trend_28d,
    (buy_count + 1) / (buyer_count + 2) as buys_per_buyer
from items
left join sales using (item_id)
