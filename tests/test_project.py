"""The manual's examples run, and imports go one way."""

import ast
import doctest
import graphlib
import importlib.util
import re

import pytest

from tests import processes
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


@pytest.mark.parametrize(
    "module", [module_name(path) for path in SOURCES if ">>>" in path.read_text("utf-8")]
)
def test_docstring_examples(module):
    if module.startswith("gpuhaus.torch"):
        pytest.importorskip("torch")
    results = doctest.testmod(importlib.import_module(module))
    assert results.attempted
    assert not results.failed


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)


def test_the_readme_example():
    (code,) = python_blocks(ROOT / "README.md")
    assert processes.python(code).stdout.strip() == code.rpartition("# ")[2].strip()


@pytest.mark.parametrize(
    "page", [p for p in sorted(ROOT.glob("docs/*.md")) if python_blocks(p)], ids=lambda p: p.name
)
def test_the_manuals_examples(page, tmp_path):
    code = "\n".join(python_blocks(page))
    skip_without_its_imports(code)
    processes.python(code, cwd=tmp_path)


def skip_without_its_imports(code):
    for name in re.findall(r"^(?:import|from) (\w+)", code, re.M):
        if not importlib.util.find_spec(name):
            pytest.skip(f"needs {name}")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples(path, tmp_path, request):
    skip_without_its_imports(path.read_text("utf-8"))
    data_set = {
        "pedestrians": "osu-thermal-pedestrian",
        "thermal_and_visible": "tno-sequences/Nato_camp_sequence",
    }
    args = (
        [request.getfixturevalue("data").resolve() / data_set[path.stem]]
        if path.stem in data_set
        else []
    )
    result = processes.finish(processes.start(path, *args, cwd=tmp_path))
    assert result.returncode == 0, result.stderr
    assert result.stdout
    if path.stem == "train_segmenter":
        dice, distance = re.findall(r"Dice ([\d.]+), HD95 ([\d.]+)", result.stdout)[-1]
        assert float(dice) > 0.8
        assert float(distance) < 3
    if path.stem == "pedestrians":
        rates = re.findall(r"mutual_information.* ([\d.]+) +([\d.]+)\n", result.stdout)
        assert len(rates) == 2, result.stdout
        for precision, recall in rates:
            assert float(precision) >= 0.95
            assert round(float(recall), 2) >= 0.98
