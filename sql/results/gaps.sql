-- One row per job and day that has no scores, between the job's first and last run.
with spans as (
    select job, min(as_of) as first_day, max(as_of) as last_day from runs group by job
),

offsets as (
    select job, first_day, unnest(range(last_day - first_day + 1)) as day_number from spans
),

days as (
    select job, first_day + day_number::integer as as_of from offsets
),

tries as (
    select job, as_of, bool_or(is_current) as is_scored, max(run_id) as run_id, arg_max(error, run_id) as error
    from runs
    group by job, as_of
)

select days.job, days.as_of, tries.run_id, coalesce(tries.error, 'No run was made for this day.') as cause
from days
left join tries on tries.job = days.job and tries.as_of = days.as_of
where not coalesce(tries.is_scored, false)
