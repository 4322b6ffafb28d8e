-- One row per cutoff and user drawn for training. Those who went on to buy and the others are drawn apart.
-- A weight is all events over those drawn, which is steadier than the chance of the draw when a few users are very busy.
with users as (
    select seen_users.*, buyers.user_id is not null as is_buyer
    from seen_users
    left join (select distinct user_id, " cutoff" as cutoff from buys) as buyers using (user_id, cutoff)
),

totals as (
    select cutoff, is_buyer, sum(event_count) as all_events from users group by all
)

select cutoff, user_id, is_buyer, all_events / sum(event_count) over (partition by cutoff, is_buyer) as weight
from users
join totals using (cutoff, is_buyer)
where draw < getvariable('events_per_day') / all_events
