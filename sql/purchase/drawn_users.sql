-- One row per cutoff and user drawn for training. Buyers give the buys, and a draw of all users the other rows.
-- A weight is all events over those drawn, which is steadier than the chance of the draw when a few users are very busy.
with users as (
    select seen_users.*, buyers.user_id is not null as is_buyer
    from seen_users
    left join (select distinct user_id, " cutoff" as cutoff from buys) as buyers using (user_id, cutoff)
),

totals as (
    select cutoff, sum(event_count) as all_events, sum(event_count) filter (is_buyer) as buyers_events
    from users
    group by cutoff
),

draws as (
    select
        *,
        draw < getvariable('events_per_day') / all_events as is_drawn,
        is_buyer and draw < getvariable('events_per_day') / buyers_events as is_drawn_as_buyer
    from users
    join totals using (cutoff)
)

select
    cutoff,
    user_id,
    case when is_drawn then all_events / sum(event_count) filter (is_drawn) over day end as user_weight,
    case when is_drawn_as_buyer then buyers_events / sum(event_count) filter (is_drawn_as_buyer) over day end as buyer_weight
from draws
where is_drawn or is_drawn_as_buyer
window day as (partition by cutoff)
