-- One row per known user, with the chance of any buy in the horizon, and a group.
with scored as (
    select
        user_id,
        -- With no model of the user, their rows are taken as independent.
        coalesce(nullif(max(user_probability), 'nan'), 1 - exp(round(sum(ln(1 - least(probability, 0.999999))), 9))) as likelihood
    from predictions
    group by user_id
),

everyone as (
    select users.*, coalesce(likelihood, idle_likelihood) as likelihood from users left join scored using (user_id)
),

usual as (
    select
        quantile_disc(frequency, 0.8) filter (frequency > 0) as high_frequency,
        -- How long a customer who has come back usually waits.
        coalesce(median((days_since_first_buy - recency) / (frequency - 1)) filter (frequency > 1), 7) as wait
    from users
)

select
    user_id,
    recency,
    frequency,
    value,
    likelihood,
    case
        when is_guest then 'guests'
        when frequency = 0 then 'browsing'
        when recency > greatest(4 * wait, 3 * (days_since_first_buy - recency) / nullif(frequency - 1, 0))
            then 'lapsed'
        when frequency = 1 then case when recency <= 2 * wait then 'new' else 'bought once' end
        when recency > greatest(wait, 3 * (days_since_first_buy - recency) / (frequency - 1)) then 'slipping'
        when frequency >= greatest(high_frequency, 3) then 'loyal'
        else 'regular'
    end as segment
from everyone, usual
