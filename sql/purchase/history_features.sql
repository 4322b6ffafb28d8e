-- Quantities and amounts are blank in a log that has none.
with log as (
    select
        user_id,
        case when getvariable('grain') = 'item' then item_id end as pair_item_id,
        case when getvariable('grain') = 'category' then category_id end as pair_category_id,
        case when getvariable('grain') <> 'user' then category_id end as category_id,
        case behavior when 'pv' then 1 when 'fav' then 2 when 'cart' then 3 else 4 end as code,
        -- 1 for the day before the as-of day.
        (epoch_ms(getvariable('as_of_at')) - epoch_ms(event_at) - 1) // 86400000 + 1 as age,
        event_at >= getvariable('window_start_at') as is_in_window,
        try_cast(quantity as double) as quantity,
        try_cast(amount as double) as amount
    from (from known.events union all by name select null as quantity, null as amount where false)
),

pair_days as (
    select
        user_id,
        pair_item_id,
        pair_category_id,
        age,
        max(category_id) as category_id,
        max(code) as code,
        bool_or(is_in_window) as is_in_window,
        count(*) as event_count,
        count(case when code = 4 then 1 end) as line_count,
        sum(case when code = 4 then quantity end) as quantity,
        round(sum(case when code = 4 then amount end), 6) as amount
    from log
    group by user_id, pair_item_id, pair_category_id, age
),

-- All that a user buys on one day is an order.
orders as (
    select
        user_id,
        age,
        sum(line_count)::bigint as line_count,
        round(sum(amount), 6) as amount,
        row_number() over newest_first as orders_ago,
        lead(age) over newest_first - age as gap
    from pair_days
    where code = 4
    group by user_id, age
    window newest_first as (partition by user_id order by age)
),

-- In a sum of exp(-age / 20), a buy counts a third as much after 20 days.
pairs as (
    select
        pair_days.user_id,
        pair_item_id,
        pair_category_id,
        max(category_id) as category_id,
        max(code) as furthest_code,
        bool_or(is_in_window) as is_candidate,
        count(orders_ago) as order_count,
        min(orders.age) as days_since_buy,
        max(orders.age) as days_since_first_buy,
        min(orders_ago) as orders_since_buy,
        max(orders_ago) as orders_since_first_buy,
        coalesce(sum(exp(-orders.age / 20)), 0) as buys_20d,
        coalesce(sum(exp(-orders.age / 80)), 0) as buys_80d,
        coalesce(sum(exp(-orders.age / 300)), 0) as buys_300d,
        coalesce(sum(exp(-orders_ago / 3)), 0) as buys_3_orders,
        coalesce(sum(exp(-orders_ago / 12)), 0) as buys_12_orders,
        arg_min(pair_days.quantity, pair_days.age) as last_quantity,
        sum(pair_days.quantity) as quantity,
        round(sum(pair_days.amount), 6) as amount,
        min(pair_days.age) as days_since_event,
        sum(event_count - pair_days.line_count)::bigint as click_count,
        sum(case when code < 4 then code * exp(-pair_days.age / 20) else 0 end) as clicks_20d
    from pair_days
    left join orders on orders.user_id = pair_days.user_id and orders.age = pair_days.age and code = 4
    group by pair_days.user_id, pair_item_id, pair_category_id
),

buyers as (
    select
        user_id,
        count(*) as order_count,
        min(age) as days_since_order,
        max(age) as days_since_first_order,
        avg(gap) as usual_gap,
        round(sqrt(greatest(avg(gap * gap) - avg(gap) ** 2, 0)), 6) as gap_spread,
        arg_min(gap, age) as last_gap,
        count(case when age % 7 = 0 then 1 end) as same_weekday_count,
        sum(exp(-age / 7)) as orders_7d,
        sum(exp(-age / 20)) as orders_20d,
        sum(exp(-age / 80)) as orders_80d,
        sum(exp(-age / 300)) as orders_300d,
        sum(exp(-orders_ago / 3)) as orders_3,
        sum(exp(-orders_ago / 12)) as orders_12,
        avg(line_count) as basket_size,
        arg_min(line_count, age) as last_basket_size,
        sum(line_count * exp(-age / 80)) as lines_80d,
        round(sum(amount), 6) as amount
    from orders
    group by user_id
),

shoppers as (
    select
        user_id,
        count(*) as item_count,
        1 - count(days_since_buy) / nullif(sum(order_count), 0) as repeat_share,
        min(days_since_event) as days_since_event,
        sum(click_count)::bigint as click_count,
        sum(clicks_20d) as clicks_20d
    from pairs
    group by user_id
),

candidates as (
    from pairs
    where is_candidate or getvariable('grain') = 'user'
    qualify getvariable('max_candidates') = 0
        or row_number() over (
            partition by user_id
            order by round(buys_300d + clicks_20d + exp(-days_since_event / 7), 9) desc, pair_item_id, pair_category_id
        ) <= getvariable('max_candidates')
)

select
    pairs.user_id,
    pairs.pair_item_id as item_id,
    pairs.category_id,
    ['pv', 'fav', 'cart', 'buy'][pairs.furthest_code] as furthest_behavior,

    pairs.order_count as times_bought,
    pairs.days_since_buy,
    pairs.days_since_first_buy,
    pairs.orders_since_buy,
    (pairs.days_since_first_buy - pairs.days_since_buy) / nullif(pairs.order_count - 1, 0) as usual_days_between_buys,
    pairs.days_since_buy / usual_days_between_buys as wait_in_usual_gaps,
    100 * pairs.order_count / buyers.order_count as percent_of_orders,
    100 * (pairs.order_count + 0.2) / (pairs.orders_since_first_buy + 2) as percent_of_orders_since_first_buy,
    pairs.buys_20d as buys_fading_20d,
    pairs.buys_80d as buys_fading_80d,
    pairs.buys_300d as buys_fading_300d,
    100 * pairs.buys_80d / (buyers.orders_80d + 0.5) as percent_of_orders_fading_80d,
    100 * pairs.buys_300d / (buyers.orders_300d + 0.5) as percent_of_orders_fading_300d,
    100 * pairs.buys_3_orders / buyers.orders_3 as percent_of_last_few_orders,
    100 * pairs.buys_12_orders / buyers.orders_12 as percent_of_last_dozen_orders,
    pairs.last_quantity,
    pairs.last_quantity * pairs.order_count / nullif(pairs.quantity, 0) as last_quantity_over_usual,
    pairs.amount / nullif(pairs.quantity, 0) as price_paid,
    100 * pairs.amount / nullif(buyers.amount, 0) as percent_of_spend,
    pairs.days_since_event,
    pairs.click_count,
    pairs.clicks_20d as clicks_fading_20d,

    coalesce(buyers.order_count, 0) as user_order_count,
    buyers.days_since_order as user_days_since_order,
    buyers.days_since_first_order as user_days_since_first_order,
    buyers.usual_gap as user_usual_days_between_orders,
    buyers.last_gap as user_last_days_between_orders,
    buyers.gap_spread / buyers.usual_gap as user_irregularity,
    buyers.days_since_order / buyers.usual_gap as user_wait_in_usual_gaps,
    coalesce(buyers.orders_7d, 0) as user_orders_fading_7d,
    coalesce(buyers.orders_20d, 0) as user_orders_fading_20d,
    coalesce(buyers.orders_80d, 0) as user_orders_fading_80d,
    coalesce(buyers.orders_300d, 0) as user_orders_fading_300d,
    buyers.basket_size as user_basket_size,
    buyers.last_basket_size as user_last_basket_size,
    buyers.lines_80d as user_lines_fading_80d,
    buyers.amount / buyers.order_count as user_order_value,
    shoppers.item_count as user_item_count,
    100 * shoppers.repeat_share as user_percent_bought_again,
    shoppers.days_since_event as user_days_since_event,
    shoppers.click_count as user_click_count,
    shoppers.clicks_20d as user_clicks_fading_20d,
    -- Over a week or more, every weekday comes up.
    case when getvariable('horizon_days') < 7 then isodow(getvariable('as_of')) end as weekday,
    case when getvariable('horizon_days') < 7 then 100 * (buyers.same_weekday_count + 1) / (buyers.order_count + 7) end
        as user_percent_of_orders_on_weekday,

    items.buys_2d_per_100k as item_buys_2d_per_100k,
    items.buys_7d_per_100k as item_buys_7d_per_100k,
    items.buys_28d_per_100k as item_buys_28d_per_100k,
    items.days_since_buy as item_days_since_buy,
    items.trend_7d as item_trend_7d,
    items.trend_28d as item_trend_28d,
    items.buys_per_buyer as item_buys_per_buyer
from candidates as pairs
join shoppers using (user_id)
left join buyers using (user_id)
left join shared.items on items.item_id = pairs.pair_item_id
