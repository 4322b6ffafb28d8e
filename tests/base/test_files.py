"""What may not be read is never taken for missing."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import scoring
from scoring.engine.jobs import read_job
from scoring.ingest.readers import archives
from scoring.workspace.paths import Workspace

NOBODY = 65534


@contextmanager
def closed(folder, mode):
    """The folder with this mode, seen by a user whom modes bind."""
    user = os.geteuid()
    folder.chmod(mode)
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


@pytest.fixture
def export():
    """A folder of two days, outside pytest's own folders, which only their owner may enter."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        for day in ("monday", "tuesday"):
            Path(name, day).mkdir()
            Path(name, day, "part.csv").write_text("id\n1\n")
        yield Path(name)


@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_a_folder_is_not_loaded_without_a_part_that_may_not_be_read(export, mode):
    assert len(list(archives.unpacked(export, export))) == 2
    with closed(export / "tuesday", mode), pytest.raises(PermissionError, match="tuesday"):
        list(archives.unpacked(export, export))


def test_a_hidden_folder_is_not_entered(export):
    with closed((export / "tuesday").rename(export / ".Trash-1001"), 0o000):
        assert [part.file for part in archives.unpacked(export, export)] == [export / "monday/part.csv"]


@pytest.mark.parametrize(("name", "mode"), [("sql/checks", 0o000), ("sql/checks/churn", 0o444), ("jobs", 0o444)])
def test_a_job_is_not_read_without_the_files_that_may_not_be(export, name, mode):
    scoring.init(export / "ws", timezone="UTC")
    for path in (export / "ws", *(export / "ws").rglob("*")):
        path.chmod(0o755)
    workspace = Workspace.open(export / "ws")
    assert read_job(workspace, "churn").checks
    with closed(workspace.path / name, mode), pytest.raises(PermissionError, match=name):
        read_job(workspace, "churn")


def test_a_closed_workspace_is_not_called_missing(export):
    with closed(export / "monday", 0o000), pytest.raises(PermissionError):
        Workspace.open(export / "monday")
