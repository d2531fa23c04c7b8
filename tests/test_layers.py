"""Imports and includes point down, as docs/architecture.md draws the layers."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python/softwarp"

# From the bottom. What shares a row must not use each other.
PYTHON = [
    ["_native", "gradcheck"],
    ["_core"],
    ["_operations"],
    ["_adapters"],
    ["_functions"],
    ["_tools"],
    ["bands", "estimators", "keras", "plot", "torch"],
    ["__init__"],
    ["_selfcheck"],
    ["__main__"],
]
NATIVE = [["softwarp"], ["kernel"], ["core"], ["cpu", "cuda"], ["api"], ["bindings"]]


def points_up(rows, user, used):
    height = {layer: k for k, row in enumerate(rows) for layer in row}
    return used != user and height[used] >= height[user]


def layers_imported(source):
    """Anywhere in a file. A public name counts as the package's ``__init__``."""
    modules = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level > 0:
            assert node.level == 1, "an import from a folder above must name its layer"
        elif isinstance(node, ast.ImportFrom):
            modules += [f"{node.module}.{alias.name}" for alias in node.names]
    known = {layer for row in PYTHON for layer in row}
    parts = [[*module.split("."), ""] for module in modules]
    return {part[1] if part[1] in known else "__init__" for part in parts if part[0] == "softwarp"}


def layers_included(source):
    return {path.split("/")[0] for path in re.findall(r'#include "([^"]+)"', source)}


def python_layers():
    return [
        (path, path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for path in PACKAGE.rglob("*.py")
    ]


def native_layers():
    folders = [
        *(ROOT / "native/src").iterdir(),
        ROOT / "native/bindings",
        ROOT / "native/include/softwarp",
    ]
    suffixes = ".h", ".cpp", ".cu", ".cuh"
    return [
        (path, top.name) for top in folders for path in top.rglob("*") if path.suffix in suffixes
    ]


@pytest.mark.parametrize(
    ("rows", "files", "layers_used"),
    [(PYTHON, python_layers, layers_imported), (NATIVE, native_layers, layers_included)],
    ids=["python", "native"],
)
def test_nothing_uses_a_layer_above_or_beside_its_own(rows, files, layers_used):
    uses = [(path, own, used) for path, own in files() for used in layers_used(path.read_text())]
    assert len(uses) > 100
    assert [(path.name, used) for path, own, used in uses if points_up(rows, own, used)] == []


def test_only_the_core_imports_the_compiled_module():
    users = {own for path, own in python_layers() if "_native" in layers_imported(path.read_text())}
    assert users == {"_core"}


def test_the_checker_knows_nothing_of_soft_dtw():
    used = [layers_imported(path.read_text()) for path in PACKAGE.glob("gradcheck/**/*.py")]
    assert len(used) > 1
    assert set().union(*used) <= {"gradcheck"}


def test_imports_point_down_within_the_checker():
    parts = "_report _libraries _function _measure _verdict _reference _orders _check __init__"
    height = {part: k for k, part in enumerate(parts.split())}
    for path in PACKAGE.glob("gradcheck/**/*.py"):
        own = path.relative_to(PACKAGE).parts[1].removesuffix(".py")
        used = re.findall(r"^from (?:softwarp\.gradcheck)?\.(_\w+)", path.read_text(), re.MULTILINE)
        assert [part for part in used if height[part] >= height[own]] == [], path


@pytest.mark.parametrize("layer", ["_core", "_operations", "_adapters", "_functions", "_tools"])
def test_the_tests_of_a_layer_import_nothing_private_from_above(layer):
    files = list(ROOT.glob(f"tests/{layer.removeprefix('_')}/*.py"))
    used = set().union(*[layers_imported(path.read_text()) for path in files])
    private = used - {"__init__", "bands", "estimators", "keras", "plot", "torch"}
    assert files
    assert [name for name in private if points_up(PYTHON, layer, name)] == []


@pytest.mark.parametrize(
    "source",
    [
        "import softwarp",
        "from softwarp import soft_dtw",
        "from softwarp import _tools",
        "def f():\n    from softwarp._functions.series import alignment",
    ],
)
def test_each_way_to_import_upwards_is_seen(source):
    assert any(points_up(PYTHON, "_adapters", used) for used in layers_imported(source))


def test_one_back_end_may_not_include_the_other():
    (used,) = layers_included('#include <array>\n#include "cuda/plan.h"')
    assert points_up(NATIVE, "cpu", used)
