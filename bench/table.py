"""Rewrite the tables in docs/benchmarks.md from the results in bench/results/.

    python bench/table.py [NEW.json ...]

The CPU's results in a new file first take the place of those for the same jobs.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
COLUMNS = {
    "baseline": "baseline",
    "cpu": "1 thread",
    "threads": "all threads",
    "cupy": "CuPy",
    "gpu": "GPU",
    "auto": "`auto`",
}
# A heading, and the two columns whose times it divides.
RATIOS = {
    "against the baseline": ("baseline", "cpu"),
    "gain from threads": ("cpu", "threads"),
    "against CuPy": ("cupy", "gpu"),
}


def _time(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def _row(case: str, runs: list[dict]) -> dict[str, str]:
    best: dict[str, float] = {}
    for run in runs:
        column = run["runner"].split()[0]
        seconds = run["seconds"] / run["count"]
        best[column] = min(seconds, best.get(column, seconds))
    peak = "".join(
        f" (peak {run['peak_bytes'] / 1e6:.0f} MB)"
        for run in runs
        if run.get("peak_bytes", 0) > 1e6
    )
    row = {"job": case + peak, "time per": runs[0]["unit"]}
    row |= {COLUMNS[column]: _time(seconds) for column, seconds in best.items()}
    for heading, (slow, fast) in RATIOS.items():
        if slow in best and fast in best:
            row[heading] = f"{best[slow] / best[fast]:.3g}x"
    if (recall := runs[0].get("true_recall", 1)) < 1:
        row["job"] += f" (recall {recall:.3f}, reported as {runs[0]['reported_recall']:.3f})"
    return row


def _table(runs: list[dict]) -> str:
    cases = defaultdict(list)
    for run in runs:
        cases[run["case"]].append(run)
    rows = [_row(case, own) for case, own in cases.items()]
    order = ["job", "time per", *COLUMNS.values(), *RATIOS]
    headings = [name for name in dict.fromkeys(order) if any(name in row for row in rows)]
    lines = [headings, ["---"] * 2 + ["--:"] * (len(headings) - 2)]
    lines += [[row.get(name, "") for name in headings] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def table(results: dict) -> str:
    """One machine's results as Markdown, with a table for each file of benchmarks."""
    files = defaultdict(list)
    machine = results["machine"]
    for run in results["runs"]:
        files[run["file"]].append(run)
    details = "; ".join(f"{name} {value}" for name, value in machine.items())
    parts = [f"## {machine.get('gpu', 'CPU').partition(',')[0]}\n\nMeasured with: {details}.\n"]
    for name, runs in sorted(files.items()) if "stages" in results else files.items():
        commits = {results["stages"][run["stage"]]["commit"] for run in runs if "stage" in run}
        where = f", at commit {' and '.join(sorted(commits))}" if commits else ""
        parts.append(f"`bench/{name}.py`{where}:\n\n{_table(runs)}")
    return "\n".join(parts)


def merge(new: Path) -> None:
    path = ROOT / "bench/results/cpu.json"
    results = json.loads(path.read_text())
    measured = json.loads(new.read_text())["runs"]
    jobs = {run["case"] for run in measured}
    results["runs"] = [run for run in results["runs"] if run["case"] not in jobs] + measured
    path.write_text(json.dumps(results, indent=1) + "\n")


def main() -> None:
    for name in sys.argv[1:]:
        merge(Path(name))
    page = ROOT / "docs/benchmarks.md"
    files = sorted(ROOT.glob("bench/results/*.json"))
    tables = "\n".join(table(json.loads(path.read_text())) for path in files)
    between = re.compile(r"(?<=<!-- bench/table.py -->\n).*(?=<!-- end -->)", re.S)
    page.write_text(between.sub(lambda _: tables, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
