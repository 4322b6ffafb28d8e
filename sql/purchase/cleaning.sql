-- One row per training row that the paper's cleaning drops, with the first rule that drops it.
-- It sees only events before the cutoff, so it cannot look at the label.
with users as (
    select user_id, count(*) as event_count, count(distinct category_id) as category_count, bool_and(behavior = 'pv') as only_views
    from events
    group by user_id
),

pairs as (
    select
        user_id,
        case when getvariable('grain') = 'item' then item_id end as pair_item_id,
        case when getvariable('grain') = 'category' then category_id end as pair_category_id,
        bool_or(behavior = 'buy') and not bool_or(behavior = 'pv') as is_bought_unseen
    from events
    group by user_id, pair_item_id, pair_category_id
)

select
    user_id,
    pair_item_id as item_id,
    pair_category_id as category_id,
    case
        -- In a log of orders alone, nothing was seen first.
        when is_bought_unseen and getvariable('has_clicks') then 1
        when only_views and event_count < getvariable('fewest_events') and category_count <= 1 then 2
        when only_views and event_count < getvariable('fewest_events') then 3
    end as rule
from pairs
join users using (user_id)
where rule is not null
