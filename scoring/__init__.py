"""Nightly churn, purchase and mortality scores in DuckDB, with a full audit history.

Each command is a function here. They are imported on first use, so that the command line starts quickly.
"""

lazy from scoring.audit.comparison import diff, replay
lazy from scoring.audit.explain import explain
lazy from scoring.audit.export import export
lazy from scoring.audit.models import evaluate, features, models
lazy from scoring.audit.query import query
lazy from scoring.base.errors import ScoringError
lazy from scoring.churn.mipca import MIPCA
lazy from scoring.ingest.options import LoadOptions
lazy from scoring.loading.loading import load, load_query
lazy from scoring.loading.unloading import unload
lazy from scoring.mortality.double_layer_gp import DoubleLayerGP
lazy from scoring.operations.creation import init
lazy from scoring.operations.erasing import erase
lazy from scoring.operations.nightly import nightly
lazy from scoring.operations.promoting import promote, release, train
lazy from scoring.operations.running import backfill, run
lazy from scoring.operations.schedule import schedule
lazy from scoring.operations.status import status
lazy from scoring.operations.transfers import deliver, pull
lazy from scoring.operations.upkeep import backup, prune
lazy from scoring.publishing.session import publish
lazy from scoring.reporting.page import report
lazy from scoring.synthetic.demo import demo
lazy from scoring.synthetic.samples import sample
lazy from scoring.workspace.paths import Workspace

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
