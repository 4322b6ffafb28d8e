-- One row per job and day, week or month that has no scores, between the job's first and last run.
with tries as (
    select
        job,
        as_of,
        bool_or(is_current) as is_scored,
        max(run_id) as run_id,
        arg_max(error, run_id) as error,
        arg_max(coalesce(settings ->> 'cadence', 'daily'), run_id) filter (settings ->> 'kind' is not null) as cadence
    from runs
    group by job, as_of
),

offsets as (
    select job, min(as_of) as first_day, unnest(range(max(as_of) - min(as_of) + 1)) as day_number from tries group by job
),

days as (
    select
        offsets.job,
        first_day + day_number::integer as as_of,
        is_scored,
        run_id,
        error,
        -- A day keeps to the cadence of the last run before it.
        last(cadence ignore nulls) over (partition by offsets.job order by day_number) as cadence_then
    from offsets
    left join tries on tries.job = offsets.job and tries.as_of = first_day + day_number::integer
)

select
    job,
    min(as_of) as as_of,
    max(run_id) as run_id,
    coalesce(arg_max(error, run_id), 'No run was made for this day.') as cause
from days
group by job, date_trunc(case cadence_then when 'weekly' then 'week' when 'monthly' then 'month' else 'day' end, as_of)
having not coalesce(bool_or(is_scored), false)
