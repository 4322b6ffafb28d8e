-- One row per item, over all users in the look-back. The main query reads it as shared.items.
select
    item_id,
    count(*) as event_count,
    count(*) filter (epoch_ms(getvariable('as_of_at')) - epoch_ms(event_at) <= 86400000) as event_1d_count,
    count(*) filter (behavior = 'buy') as buy_count,
    100 * (buy_count + 1) / (event_count + 50) as buys_per_100_events
from known.events
group by item_id
