"""Withdrawing a bad load."""

import sqlalchemy as sa

from scoring.base import calendar
from scoring.base.errors import unknown
from scoring.publishing import session
from scoring.store import tables
from scoring.store.loads import Loads
from scoring.workspace.paths import Workspace


def unload(workspace: Workspace, load_id: int) -> bool:
    """Withdraw a load from future runs; its rows stay for `replay`. False if it was withdrawn already."""
    with session.writing(workspace, "unload") as warehouse:
        every = {load.load_id: load for load in Loads.current(warehouse).every}
        if load_id not in every:
            raise unknown("load", str(load_id), map(str, every))
        if every[load_id].is_withdrawn:
            return False
        with warehouse.transaction():
            warehouse.change(
                sa.update(tables.loads).where(tables.loads.c.load_id == load_id).values(withdrawn_at=calendar.now())
            )
            warehouse.record("unload", f"load {load_id}", every[load_id].file_name)
        return True
