"""Install gpuhaus outside the checkout, and run it from there.

    python ci/check_install.py wheel                          # with this Python's own packages
    python ci/check_install.py wheel sdist git --python PATH  # in new environments

The install is made read-only, and the home cannot be written. `git` takes the last commit.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SMOKE = """
import sys, pathlib, numpy as np, gpuhaus as gh
package = pathlib.Path(gh.__file__).parent
assert package.is_relative_to(sys.argv[1]), package
missing = [name for name in sys.argv[2:] if not (package / name).is_file()]
assert not missing, missing
np.save("prints.npy", gh.synthetic.prints(20))
if __import__("importlib.util").util.find_spec("cupy"):
    gh._backend.device.cuda_module("runtime")
    from gpuhaus._backend.cuda import launch
    assert launch.KERNELS.is_relative_to(package) and "count_planes" in launch.source("pairs.cu")
"""


def run(*args: object, **options) -> str:
    return subprocess.check_output(list(map(str, args)), text=True, **options)


def check(form: str, python: str | None, work: Path) -> None:
    tracked = run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines()
    source: object = f"git+{ROOT.as_uri()}"
    if form != "git":  # from a copy, so that nothing left by an earlier build gets in
        for name in filter(lambda name: (ROOT / name).is_file(), tracked):
            (work / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, work / "tree" / name)
        run(
            sys.executable,
            "-m",
            "build",
            f"--{form}",
            "--installer=uv",
            "--outdir",
            work / "dist",
            work / "tree",
            stderr=subprocess.STDOUT,
        )
        (source,) = (work / "dist").iterdir()
    site, env = work / "site", {"PATH": os.environ["PATH"], "HOME": "/dev/null/home"}
    if python:
        run(python, "-m", "venv", site)
        python = str(site / "bin/python")
        run(python, "-m", "pip", "install", "--quiet", source)
    else:
        python, env["PYTHONPATH"] = sys.executable, str(site)
        run(python, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source)
    run("chmod", "-R", "a-w", site)
    before = set(site.rglob("*"))  # root can write all the same

    options = {"cwd": work, "env": env | {"PYTHONDONTWRITEBYTECODE": "1"}}
    shipped = [
        name.removeprefix("gpuhaus/")
        for name in tracked
        if name.startswith(("gpuhaus/", "kernels/"))
    ]
    run(python, "-c", SMOKE, site, *shipped, **options)
    table = run(
        site / "bin/gpuhaus",
        "pairs",
        "prints.npy",
        "--top",
        "1",
        "--store",
        "s",
        "--out",
        "-",
        **options,
    )
    assert [line.split(",")[2] for line in table.splitlines()[1:]] == [
        str(i ^ 1) for i in range(20)
    ]
    print(run(site / "bin/gpuhaus", "info", **options))
    assert set(site.rglob("*")) == before
    run("chmod", "-R", "u+w", site)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="+", choices=["wheel", "sdist", "git"])
    parser.add_argument("--python", help="make a new environment with this interpreter")
    arguments = parser.parse_args()
    for each in arguments.forms:
        with tempfile.TemporaryDirectory() as folder:
            check(each, arguments.python, Path(folder))
        print(f"{each}: passed")
