"""Imports go one way, and the docstrings' examples run."""

import ast
import doctest
import graphlib
import importlib
import subprocess
import sys

import pytest

from tests.processes import ROOT

# Each may import only from itself and those before it.
LAYERS = """
    errors _backend _core pyramid io scans allpairs distances maps graph thresholding
    detection synthetic
    colour retrieval selfcheck plot evaluation jobs torch __init__ cli __main__
""".split()  # noqa: SIM905
SOURCES = sorted((ROOT / "gpuhaus").rglob("*.py"))
CONFINED = {
    "cupy": "_backend/cuda",
    "numba": "_backend/cpu",
    "llvmlite": "_backend/cpu",
    "typer": "cli",
    "torch": "torch",
}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_layers():
    for path in SOURCES:
        relative = path.relative_to(ROOT / "gpuhaus")
        allowed = LAYERS[: LAYERS.index(relative.with_suffix("").parts[0]) + 1]
        for name in imported_names(path):
            package, *inside = name.replace("__version__", "__init__").split(".")
            assert package != "gpuhaus" or inside[0] in allowed, (relative, name)
            assert relative.is_relative_to(CONFINED.get(package, "")), (relative, name)


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def test_no_import_circle():
    """Counting the imports inside functions too."""
    paths = {module_name(path): path for path in SOURCES}
    imports = {name: set() for name in paths}
    for name, path in paths.items():
        for imported in imported_names(path):
            imports[name] |= {imported if imported in paths else imported.rpartition(".")[0]}
    list(graphlib.TopologicalSorter(imports).static_order())
    assert "gpuhaus.allpairs.saved" in imports["gpuhaus.allpairs.gallery"]


def test_names_that_load_on_first_use_are_listed_before_it():
    program = """
import pydoc, sys
sys.modules["torch"] = None  # as if it were not installed
import gpuhaus
assert {"Collections", "jobs", "retrieval"} <= set(dir(gpuhaus))
assert "gpuhaus.jobs" not in sys.modules
assert set(gpuhaus.retrieval.__all__) <= set(dir(gpuhaus.retrieval))
assert "class Collections" in pydoc.plain(pydoc.render_doc(gpuhaus))
"""
    pytest.importorskip("matplotlib")
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)


@pytest.mark.parametrize(
    "module", [module_name(path) for path in SOURCES if ">>>" in path.read_text("utf-8")]
)
def test_docstring_examples(module):
    if module.startswith("gpuhaus.torch"):
        pytest.importorskip("torch")
    results = doctest.testmod(importlib.import_module(module))
    assert results.attempted
    assert not results.failed
