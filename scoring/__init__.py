"""Nightly churn, purchase and mortality scores in DuckDB, with a full audit history.

Each command is a function here. They are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_MODULES = {
    "audit.comparison": ("diff", "replay"),
    "audit.explain": ("explain",),
    "audit.export": ("export",),
    "audit.models": ("evaluate", "features", "models"),
    "audit.query": ("query",),
    "churn.mipca": ("MIPCA",),
    "operations.promoting": ("promote", "release", "train"),
    "base.errors": ("ScoringError",),
    "loading.loading": ("load", "load_query"),
    "loading.unloading": ("unload",),
    "ingest.options": ("LoadOptions",),
    "mortality.double_layer_gp": ("DoubleLayerGP",),
    "operations.erasing": ("erase",),
    "operations.nightly": ("nightly",),
    "operations.running": ("backfill", "run"),
    "operations.schedule": ("schedule",),
    "operations.status": ("status",),
    "operations.transfers": ("deliver", "pull"),
    "operations.upkeep": ("backup", "prune"),
    "reporting.page": ("report",),
    "operations.creation": ("init",),
    "publishing.session": ("publish",),
    "synthetic.demo": ("demo",),
    "synthetic.samples": ("sample",),
    "workspace.paths": ("Workspace",),
}
__all__ = [
    "MIPCA",
    "DoubleLayerGP",
    "LoadOptions",
    "ScoringError",
    "Workspace",
    "backfill",
    "backup",
    "deliver",
    "demo",
    "diff",
    "erase",
    "evaluate",
    "explain",
    "export",
    "features",
    "init",
    "load",
    "load_query",
    "models",
    "nightly",
    "promote",
    "prune",
    "publish",
    "pull",
    "query",
    "release",
    "replay",
    "report",
    "run",
    "sample",
    "schedule",
    "status",
    "train",
    "unload",
]  # fmt: skip

if TYPE_CHECKING:
    from scoring.audit.comparison import diff, replay
    from scoring.audit.explain import explain
    from scoring.audit.export import export
    from scoring.audit.models import evaluate, features, models
    from scoring.audit.query import query
    from scoring.base.errors import ScoringError
    from scoring.churn.mipca import MIPCA
    from scoring.ingest.options import LoadOptions
    from scoring.loading.loading import load, load_query
    from scoring.loading.unloading import unload
    from scoring.mortality.double_layer_gp import DoubleLayerGP
    from scoring.operations.creation import init
    from scoring.operations.erasing import erase
    from scoring.operations.nightly import nightly
    from scoring.operations.promoting import promote, release, train
    from scoring.operations.running import backfill, run
    from scoring.operations.schedule import schedule
    from scoring.operations.status import status
    from scoring.operations.transfers import deliver, pull
    from scoring.operations.upkeep import backup, prune
    from scoring.publishing.session import publish
    from scoring.reporting.page import report
    from scoring.synthetic.demo import demo
    from scoring.synthetic.samples import sample
    from scoring.workspace.paths import Workspace
else:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"scoring.{module}"), name)
        raise AttributeError(f"module 'scoring' has no attribute '{name}'")
