"""The package's imports, against the order that the manual gives."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
FILES = {".".join(file.relative_to(ROOT).with_suffix("").parts): file for file in ROOT.glob("scoring/*/**/*.py")}


def imported(module):
    """The package's modules that one imports, also inside functions."""
    nodes = [node for node in ast.walk(ast.parse(FILES[module].read_text())) if isinstance(node, ast.ImportFrom)]
    return {
        name for node in nodes for alias in node.names for name in (node.module, f"{node.module}.{alias.name}")
    } & FILES.keys()


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter({module: imported(module) for module in FILES}).static_order())) == len(FILES)


def test_each_package_imports_only_those_below_it():
    table = (ROOT / "docs/architecture.md").read_text().split("| Package |")[1].split("\n\n")[0]
    depth = {
        name: number
        for number, row in enumerate(table.splitlines())
        for name in re.findall(r"`(\w+)`", row.split("|")[1])
    }
    pairs = {(module.split(".")[1], other.split(".")[1]) for module in FILES for other in imported(module)}
    assert {(own, other) for own, other in pairs if own != other and depth[other] <= depth[own]} == set()
    assert [pair for pair in pairs if pair[0] != pair[1] and pair[1] in ("churn", "purchase", "mortality")] == []
