-- One row per category, over all users in the last 13 weeks of the look-back.
-- The main query reads it as shared.categories.
select
    category_id,
    count(*) as event_count,
    100 * (count(*) filter (behavior = 'buy') + 1) / (event_count + 50) as buys_per_100_events
from known.events
where event_at >= getvariable('as_of_at') - interval 91 days
group by category_id
