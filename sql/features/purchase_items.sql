-- One row per item, over all users in the look-back. The main query reads it as shared.items.
select
    item_id,
    count(*) as event_count,
    count(case when event_at >= getvariable('as_of_at') - interval 24 hours then 1 end) as event_1d_count,
    count(case when behavior = 'buy' then 1 end) as buy_count,
    100 * (buy_count + 1) / (event_count + 50) as buys_per_100_events
from known.events
group by item_id
