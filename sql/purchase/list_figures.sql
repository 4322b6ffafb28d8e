-- One row: recall and NDCG at ten over every buy of the users who bought, whether or not it was on any list.
with buyers as (
    select
        user_id,
        count(*) as buy_count,
        count(rank) as hit_count,
        coalesce(sum(1 / log2(rank + 1)), 0) as gain
    from buys
    left join lists using (user_id, thing)
    group by user_id
)

select
    weighted_avg(hit_count / buy_count, weight) as recall_at_10,
    weighted_avg(gain / list_sum([1 / log2(place + 2) for place in range(least(buy_count, 10))]), weight) as ndcg_at_10
from buyers
join users using (user_id)
