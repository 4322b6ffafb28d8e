-- One row per user drawn for training on a day. Buyers give the buys, and a draw of all users the other rows.
-- A weight is all events over those drawn, which is steadier than the chance of the draw when a few users are very busy.
with totals as (
    select sum(event_count) as all_events, sum(event_count) filter (is_buyer) as buyers_events from seen_users
),

draws as (
    select
        *,
        draw < getvariable('events_per_day') / all_events as is_drawn,
        is_buyer and draw < getvariable('events_per_day') / buyers_events as is_drawn_as_buyer
    from seen_users, totals
)

select
    user_id,
    case when is_drawn then all_events / sum(event_count) filter (is_drawn) over () end as user_weight,
    case when is_drawn_as_buyer then buyers_events / sum(event_count) filter (is_drawn_as_buyer) over () end as buyer_weight
from draws
where is_drawn or is_drawn_as_buyer
