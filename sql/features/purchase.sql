-- While this file is unedited, a job with a look-back of over two weeks adds features of each user's whole history,
-- and any job those of your tables of products and users. `scoring features` prints that query.
--
-- One row per user and item (or category, or user alone, by the job's grain) with an event in the last window_days.
-- Every column but the three ids and furthest_behavior is offered to the model.
--
-- Read only known.* and shared.*. Here known.events holds the last lookback_days before the as-of day, and for training
-- this same query runs as of earlier days. A large log is split by user, so figures over all users belong in the
-- shared files. The variables:
--   as_of, as_of_at   the day being scored, and the moment that it starts
--   window_start_at   the moment that the last window_days start
--   window_days, lookback_days, horizon_days, grain, sequence_length, max_candidates
with events as (
    select
        user_id,
        item_id,
        category_id,
        case behavior when 'pv' then 1 when 'fav' then 2 when 'cart' then 3 else 4 end as code,
        (epoch_ms(getvariable('as_of_at')) - epoch_ms(event_at)) // 1000 as age_seconds,
        age_seconds / 3600 as age_hours,
        event_at >= getvariable('window_start_at') as is_in_window
    from known.events
),

pairs as (
    select
        user_id,
        case when getvariable('grain') = 'item' then item_id end as pair_item_id,
        case when getvariable('grain') = 'category' then category_id end as pair_category_id,
        case when getvariable('grain') <> 'user' then max(category_id) end as category_id,
        bool_or(is_in_window) as is_candidate,
        max(code) as furthest_code,
        count(*) as event_count,
        count(case when code = 1 then 1 end) as view_count,
        count(case when code = 2 then 1 end) as fav_count,
        count(case when code = 3 then 1 end) as cart_count,
        count(case when code = 4 then 1 end) as buy_count,
        count(case when age_hours <= 24 then 1 end) as event_1d_count,
        count(case when age_hours <= 72 then 1 end) as event_3d_count,
        count(case when code = 4 and age_hours <= 72 then 1 end) as buy_3d_count,
        bit_or(1::bigint << least(age_seconds // 86400, 62)) as day_bits,
        min(age_hours) as hours_since_event,
        max(age_hours) as hours_since_first_event,
        min(case when code = 2 then age_hours end) as hours_since_fav,
        min(case when code = 3 then age_hours end) as hours_since_cart,
        min(case when code = 4 then age_hours end) as hours_since_buy,
        -- An event counts half as much with each day that passes.
        sum(exp(-age_hours / 34.6)) as decayed_events,
        -- The last behaviours, newest first and, within a second, furthest first.
        arg_min(code, age_seconds * 8 - code, getvariable('sequence_length')) as behavior
    from events
    group by user_id, pair_item_id, pair_category_id
),

user_categories as (
    select
        user_id,
        category_id,
        count(*) as pair_count,
        sum(cart_count)::bigint as cart_count,
        sum(buy_count)::bigint as buy_count,
        sum(buy_3d_count)::bigint as buy_3d_count,
        sum(event_count)::bigint as event_count,
        sum(event_1d_count)::bigint as event_1d_count,
        sum(event_3d_count)::bigint as event_3d_count,
        sum(decayed_events) as decayed_events,
        bit_or(day_bits) as day_bits,
        min(hours_since_event) as hours_since_event,
        min(hours_since_buy) as hours_since_buy
    from pairs
    group by user_id, category_id
),

users as (
    select
        user_id,
        sum(pair_count)::bigint as pair_count,
        sum(cart_count)::bigint as cart_count,
        sum(buy_count)::bigint as buy_count,
        sum(buy_3d_count)::bigint as buy_3d_count,
        sum(event_count)::bigint as event_count,
        sum(event_1d_count)::bigint as event_1d_count,
        sum(event_3d_count)::bigint as event_3d_count,
        sum(decayed_events) as decayed_events,
        bit_or(day_bits) as day_bits,
        min(hours_since_event) as hours_since_event,
        min(hours_since_buy) as hours_since_buy
    from user_categories
    group by user_id
)

select
    pairs.user_id,
    pairs.pair_item_id as item_id,
    pairs.category_id,
    ['pv', 'fav', 'cart', 'buy'][pairs.furthest_code] as furthest_behavior,

    pairs.view_count,
    pairs.fav_count,
    pairs.cart_count,
    pairs.buy_count,
    pairs.event_1d_count,
    pairs.event_3d_count,
    bit_count(pairs.day_bits) as active_day_count,
    pairs.hours_since_event,
    pairs.hours_since_first_event - pairs.hours_since_event as hours_of_interest,
    pairs.hours_since_fav,
    pairs.hours_since_cart,
    pairs.hours_since_buy,
    pairs.decayed_events,
    coalesce(pairs.hours_since_cart < coalesce(pairs.hours_since_buy, 1e9), false) as is_in_cart,
    pairs.hours_since_event - users.hours_since_event as hours_before_user_left,
    100 * pairs.decayed_events / users.decayed_events as percent_of_user_activity,
    100 * pairs.decayed_events / user_categories.decayed_events as percent_of_user_category_activity,
    -- 1 view, 2 favourite, 3 cart, 4 buy.
    pairs.behavior,

    user_categories.pair_count as user_category_item_count,
    user_categories.cart_count as user_category_cart_count,
    user_categories.buy_count as user_category_buy_count,
    user_categories.decayed_events as user_category_decayed_events,
    user_categories.hours_since_event as user_category_hours_since_event,
    coalesce(user_categories.hours_since_buy <= pairs.hours_since_event, false) as has_bought_in_category_since,

    users.event_count as user_event_count,
    users.event_1d_count as user_event_1d_count,
    users.cart_count as user_cart_count,
    users.buy_count as user_buy_count,
    bit_count(users.day_bits) as user_active_day_count,
    users.hours_since_event as user_hours_since_event,
    users.hours_since_buy as user_hours_since_buy,
    -- Rates are drawn toward a typical shop's while the counts are small.
    100 * (users.buy_count + 1) / (users.event_count + 50) as user_buys_per_100_events,
    100 * (users.buy_3d_count + 1) / (users.event_3d_count + 50) as user_buys_per_100_events_3d,
    100 * (users.buy_count + 1) / (users.cart_count + 3) as user_buys_per_100_carts,

    items.event_count as item_event_count,
    items.event_1d_count as item_event_1d_count,
    items.buy_count as item_buy_count,
    items.buys_per_100_events as item_buys_per_100_events,
    categories.event_count as category_event_count,
    categories.buys_per_100_events as category_buys_per_100_events
from pairs
join users using (user_id)
join user_categories
    on user_categories.user_id = pairs.user_id and user_categories.category_id is not distinct from pairs.category_id
left join shared.items on items.item_id = pairs.pair_item_id
left join shared.categories on categories.category_id = pairs.category_id
-- The first test is settled before the query runs. It spares a filter that would make DuckDB misjudge the joins.
where getvariable('lookback_days') = getvariable('window_days') or getvariable('grain') = 'user' or pairs.is_candidate
