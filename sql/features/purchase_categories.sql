-- One row per category, over all users in the look-back. The main query reads it as shared.categories.
select
    category_id,
    count(*) as event_count,
    100 * (count(*) filter (behavior = 'buy') + 1) / (event_count + 50) as buys_per_100_events
from known.events
group by category_id
