import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import bhrlab as bl

PACKAGE = Path(bl.__file__).parent
# A file imports only from its own layer and from earlier ones. The engines serve the definitions
# and are built from them, so the two share a layer; within it, no two files import each other.
LAYERS = [
    {"messages", "checks", "columns", "options"},
    {"results", "distributions", "repeat", "statuses", "outcome", "groups"},
    {"risk_sets", "terms"},
    {"engines", "metrics", "cutoffs", "models", "data"},
    {"show", "course"},
]
APPLICATION = ("analysis", "commands", "cli", "web", "__main__", "show.report", "show.exhibits")
FILES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
    for path in sorted(PACKAGE.rglob("*.py"))
    if path.stem != "__init__"
}


def imports_of(name):
    names = set()
    for node in ast.walk(ast.parse(FILES[name].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    return {one for one in FILES if f"bhrlab.{one}" in names}


def layer_of(name):
    if name.startswith(APPLICATION):
        return len(LAYERS)
    (layer,) = (number for number, parts in enumerate(LAYERS) if name.split(".")[0] in parts)
    return layer


@pytest.mark.parametrize("name", FILES)
def test_imports_flow_one_way(name):
    assert [used for used in imports_of(name) if layer_of(used) > layer_of(name)] == []


def test_no_files_import_each_other_in_a_circle():
    order = TopologicalSorter({name: imports_of(name) for name in FILES}).static_order()
    assert set(order) == set(FILES)


def test_the_statistics_load_no_heavy_library():
    code = (
        "import sys, bhrlab as bl; c = bl.load('gbsg'); bl.best_cutoff(c.y, c.X['nodes']);"
        "print(*{'lifelines', 'matplotlib', 'sklearn', 'ipywidgets'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.parametrize("name", bl.__all__)
def test_each_public_name_is_documented_and_in_the_api_reference(name):
    assert getattr(bl, name).__doc__
    assert f"bhrlab.{name}" in (Path(__file__).parents[1] / "book" / "api.md").read_text("utf-8")
