"""The manual's examples run, and imports go one way."""

import ast
import doctest
import importlib.util
import re
import sys

import pytest

import gpuhaus as gh
from tests import processes
from tests.processes import ROOT

# Each may import only from itself and those before it.
LAYERS = """
    errors _backend _core pyramid io allpairs distances maps graph thresholding detection synthetic
    colour retrieval selfcheck plot evaluation jobs __init__ cli __main__
""".split()  # noqa: SIM905
CONFINED = {
    "cupy": "_backend/cuda",
    "numba": "_backend/cpu",
    "llvmlite": "_backend/cpu",
    "typer": "cli",
}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_layers():
    for path in (ROOT / "gpuhaus").rglob("*.py"):
        relative = path.relative_to(ROOT / "gpuhaus")
        allowed = LAYERS[: LAYERS.index(relative.with_suffix("").parts[0]) + 1]
        for name in imported_names(path):
            package, *inside = name.replace("__version__", "__init__").split(".")
            assert package != "gpuhaus" or inside[0] in allowed, (relative, name)
            assert relative.is_relative_to(CONFINED.get(package, "")), (relative, name)


@pytest.mark.parametrize(
    "module",
    sorted(
        {
            getattr(getattr(package, name), "__module__", "gpuhaus")
            for package in (
                gh,
                gh.thresholding,
                gh.detection,
                gh.graph,
                gh.retrieval,
                gh.colour,
                gh.jobs,
            )
            for name in package.__all__
        }
    ),
)
def test_docstring_examples(module):
    assert doctest.testmod(sys.modules[module]).failed == 0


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


def test_the_manuals_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in {
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                }, (page, anchor)


def test_the_api_reference_is_current():
    import api_reference

    assert (ROOT / "docs/api.md").read_text("utf-8") == api_reference.page()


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
    for precision, recall in re.findall(
        r"mutual_information.* ([\d.]+) +([\d.]+)\n", result.stdout
    ):
        assert float(precision) >= 0.95 and round(float(recall), 2) >= 0.98
