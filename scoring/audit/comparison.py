"""`replay` and `diff`: result rows side by side."""

from dataclasses import dataclass, field
from typing import Any

from scoring.audit.past_runs import cut_of, run_with_rows
from scoring.engine import jobs, ledger, registry, scores
from scoring.engine.kind import JobKind
from scoring.errors import ScoringError, counted, listed
from scoring.sqltext import same_key
from scoring.store import session
from scoring.store.loads import Loads, ids
from scoring.store.warehouse import Warehouse
from scoring.table import Table
from scoring.workspace import Workspace

TOLERANCE = 1e-5
_EXAMPLES = 10


@dataclass(frozen=True)
class Differences:
    compared: int
    added: int
    gone: int
    moved: int
    relabelled: int
    # Rows that differ only in another column, such as their reasons or window.
    otherwise_changed: int
    largest: Table
    notes: list[str] = field(default_factory=list)

    @property
    def is_identical(self) -> bool:
        return not (self.added or self.gone or self.moved or self.relabelled or self.otherwise_changed)


def _compare(
    warehouse: Warehouse, kind: JobKind[Any], old: str, new: str, ignored: tuple[str, ...] = ()
) -> Differences:
    types = {
        column: type_
        for column, type_ in warehouse.types(f"({old})").items()
        if column not in (*kind.key, "run_id", *ignored)
    }
    moved = " or ".join(
        f"not coalesce(abs(old.{column} - new.{column}) <= {TOLERANCE} * greatest(1, abs(old.{column})), false)"
        for column, type_ in types.items()
        if type_ == "DOUBLE"
    )
    others = " or ".join(
        f"old.{column} is distinct from new.{column}"
        for column, type_ in types.items()
        if type_ != "DOUBLE" and column != "label"
    )
    relabelled = "old.label is distinct from new.label" if "label" in types else "false"
    first, value = kind.key[0], kind.value_column
    warehouse.execute(f"""
        create or replace temp view compared as
        select {", ".join(f"coalesce(old.{column}, new.{column}) as {column}" for column in kind.key)},
            old.{value} as old_{value}, new.{value} as new_{value},
            old.{first} is null as is_added, new.{first} is null as is_gone, not (is_added or is_gone) as is_in_both,
            is_in_both and ({moved}) as is_moved, is_in_both and {relabelled} as is_relabelled,
            is_in_both and not is_moved and not is_relabelled and ({others or "false"}) as is_changed
        from ({old}) as old full join ({new}) as new on {same_key(kind.key, "old", "new")}""")
    flags = ("is_in_both", "is_added", "is_gone", "is_moved", "is_relabelled", "is_changed")
    (counts,) = warehouse.rows(f"select {', '.join(f'count(*) filter ({flag})' for flag in flags)} from compared")
    largest = warehouse.table(f"""
        select * exclude ({", ".join(flags)}),
            concat_ws(', ', {", ".join(f"case when {flag} then '{flag[3:]}' end" for flag in flags[1:])}) as change
        from compared where change <> ''
        order by abs(new_{value} - old_{value}) desc nulls last, {", ".join(kind.key)} limit {_EXAMPLES}""")
    compared, added, gone, moved_count, relabelled_count, changed = counts
    return Differences(
        compared, added, gone, moved_count, relabelled_count, changed, largest.titled("The largest differences")
    )


def _stored(kind: JobKind[Any], run: Any) -> str:
    return f"from results.{kind.table} where run_id = {run.run_id}"


def replay(workspace: Workspace, run_id: int) -> Differences:
    """Recompute a run from what it used, and compare that with what it stored."""
    with session.reading(workspace, f"replay {run_id}") as warehouse:
        run = run_with_rows(warehouse, run_id)
        cut, model = cut_of(warehouse, run)
        kind = cut.job.kind
        has_lost_people = bool(
            warehouse.value(
                "select count(*) from audit.erasures where id_column = ? and erased_at >= ?",
                [kind.key[0], run.started_at],
            )
        )
        _, kept = scores.compute(cut, model.artifact)
        # With someone gone, the next customer moves into the riskiest and gets reasons.
        ignored = ("reasons", "main_reason") if has_lost_people else ()
        found = _compare(warehouse, kind, _stored(kind, run), scores.stored_rows(kept), ignored)
    if run.erased_count:
        found.notes.append(
            f"{counted(run.erased_count, 'row')} of this run were erased since, and can no longer be compared."
        )
    if has_lost_people and not found.is_identical:
        found.notes.append(
            "People were erased after this run. Their rows fed the figures over all users and the top-N ranks, "
            "so scores that used those can no longer be compared exactly."
        )
    if not found.is_identical and run.versions != (now := ledger.versions()):
        older = (f"{name} {was}" for name, was in run.versions.items() if now.get(name) != was)
        found.notes.append(f"The run was made with {listed(older)}.")
    return found


def diff(workspace: Workspace, old_run_id: int, new_run_id: int) -> Differences:
    """Compare two runs of one kind. The notes give the causes."""
    with session.reading(workspace, "diff") as warehouse:
        old, new = run_with_rows(warehouse, old_run_id), run_with_rows(warehouse, new_run_id)
        if old.kind != new.kind:
            raise ScoringError(
                f"Run {old.run_id} is of {old.kind} and run {new.run_id} of {new.kind}. Compare runs of one kind."
            )
        kind = jobs.kind_named(old.kind)
        found = _compare(warehouse, kind, _stored(kind, old), _stored(kind, new), ("window_start", "window_end"))
        found.notes.extend(
            _causes(warehouse, old, new) or ["Cause: none; both had the same data, model, SQL and settings."]
        )
    return found


def _causes(warehouse: Warehouse, old: Any, new: Any) -> list[str]:
    causes = []
    if old.as_of != new.as_of:
        causes.append(
            f"the day: {old.as_of}, with data through {old.data_through}, then {new.as_of}, "
            f"with data through {new.data_through}"
        )
    cuts = [cut_of(warehouse, run)[0] for run in (old, new)]
    before, after = (set(ids(cut.job.kind.inputs(cut))) for cut in cuts)
    files = {load.load_id: f"load {load.load_id} ({load.file_name})" for load in Loads.current(warehouse).every}
    for verb, load_ids in (("added", after - before), ("no longer used", before - after)):
        if load_ids:
            causes.append(f"data {verb}: {listed(files[load_id] for load_id in sorted(load_ids))}")
    if old.model_id != new.model_id:
        causes.append(
            f"model: {old.model_id}, then {new.model_id}, trained as "
            f"{registry.summary(warehouse, new.model_id).trained_because}"
        )
    old_sql, new_sql = (cut.job.sql for cut in cuts)
    if old_sql != new_sql:
        causes.append(
            f"SQL: {listed(path for path in old_sql | new_sql if old_sql.get(path) != new_sql.get(path))} changed"
        )
    if changed := [
        f"{key} from {old.settings.get(key)!r} to {value!r}"
        for key, value in new.settings.items()
        if old.settings.get(key) != value
    ]:
        causes.append(f"settings: {listed(changed)}")
    return [f"Cause: {cause}." for cause in causes]
