"""`ci/gpu` does not pass by leaving things out."""

import json
import runpy
from types import SimpleNamespace

import pytest

from tests import processes

PATH = processes.ROOT / "ci/gpu"
script = SimpleNamespace(**runpy.run_path(str(PATH)))


@pytest.mark.parametrize(
    ("code", "one_gpu", "passes"),
    [
        ("def test_other(): pass", False, True),
        ("pytest.importorskip('no_such_package')", True, False),
        ("def test_other(): pytest.skip('JAX has no GPU')", True, False),
        ("def test_other(): pytest.skip('needs two GPUs')", False, False),
        ("def test_other(): pytest.skip('needs two GPUs')", True, True),
    ],
)
def test_a_skip_fails_its_stage(tmp_path, code, one_gpu, passes):
    (tmp_path / "test_one.py").write_text("def test_one(): pass")
    (tmp_path / "test_other.py").write_text(f"import pytest\n{code}")
    no_plugins = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = processes.start("-m", "pytest", "--junitxml=r.xml", cwd=tmp_path, env=no_plugins)
    assert processes.finish(ran).returncode == 0
    report = script.with_tests("passed", tmp_path / "r.xml", one_gpu)
    assert (report["status"] == "passed") == passes
    assert len(report["not run"]) == ("skip" in code)


def test_what_was_never_measured_goes_first():
    done = {"survey": {"status": "passed"}, "images": {"status": "failed: out of time"}}
    order = script.turns(["pairs", "survey", "suite", "images"], done)
    assert order == [["suite"], ["images"], ["pairs"], ["survey"]]


@pytest.mark.simulator
def test_a_stage_replaces_only_its_own_results(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # under which nothing is timed
    pytest.importorskip("pytest_benchmark")
    runs = [{"stage": "pairs"}, {"stage": "million", "case": "stale"}]
    before = {"machine": {}, "stages": {"pairs": {"commit": "old"}}, "runs": runs}
    (tmp_path / "simulator.json").write_text(json.dumps(before))
    ran = processes.start(PATH, "million", "--rehearse", "--out", tmp_path, "--commit", "new")
    result = processes.finish(ran)
    assert result.returncode == 0, result.stdout + result.stderr
    after = json.loads((tmp_path / "simulator.json").read_text())
    assert [report["commit"] for report in after["stages"].values()] == ["old", "new"]
    assert [run["stage"] for run in after["runs"]] == ["pairs", "million"]
    assert after["runs"][1]["seconds"] > 0
