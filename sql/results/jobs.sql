-- One row per job that has ever run.
with scored as (
    select job, max(as_of) as as_of, arg_max(run_id, as_of) as run_id, arg_max(model_id, as_of) as model_id
    from audit.runs
    where is_current
    group by job
),

measured as (
    select run_id, true as is_measured from audit.metrics where name = 'realised_row_count'
)

select
    job,
    arg_max(runs.kind, runs.run_id) as kind,
    any_value(scored.as_of) as as_of,
    any_value(scored.run_id) as run_id,
    any_value(scored.model_id) as model_id,
    -- A failed backfill of an old day is a gap, not a failing job.
    max(runs.run_id) filter (scored.as_of is null or runs.as_of >= scored.as_of) as last_run_id,
    (select count(*) from gaps where gaps.job = runs.job) as gap_count,
    arg_max(runs.run_id, runs.as_of) filter (is_current and is_measured) as measured_run_id,
    coalesce(any_value(corrections.changed_sources), []) as changed_sources
from audit.runs
left join scored using (job)
left join corrections using (job)
left join measured on measured.run_id = runs.run_id
group by job
order by job
